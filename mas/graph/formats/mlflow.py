"""MLflow traces, of schema 2 and 3."""

import json
from contextlib import suppress
from typing import Any

from mas.graph.formats.fields import (
    Found,
    Json,
    amount,
    as_object,
    dig,
    first,
    nanoseconds,
    objects,
    text,
    tokens_in,
)
from mas.graph.formats.otel import failure_of
from mas.graph.formats.spans import Span, traces_of
from mas.graph.steps import Kind, Source, Step, Trace

_KINDS: dict[str, Kind] = {
    "AGENT": "agent",
    "LLM": "model",
    "CHAT_MODEL": "model",
    "EMBEDDING": "model",
    "TOOL": "tool",
    "RETRIEVER": "tool",
    "RERANKER": "tool",
    "PARSER": "plumbing",
}


def matches(record: Json) -> bool:
    whole = "info" in record and isinstance(dig(record, "data", "spans"), list)
    return whole or any(
        dig(record, "attributes", key) for key in ("mlflow.traceRequestId", "mlflow.spanType")
    )


def read(records: list[Found]) -> list[Trace]:
    spans = []
    for record, source in records:
        if "info" in record:
            trace = text(first(record["info"], "trace_id", "request_id"))
            spans += [
                _span(*at, trace) for at in objects(record["data"]["spans"], source.at("data", "spans"))
            ]
        else:
            spans.append(_span(record, source, ""))
    return traces_of(spans, "mlflow")


def _once(value: Any) -> Any:
    with suppress(TypeError, ValueError):
        return json.loads(value)
    return value


def _cost(cost: Any) -> float:
    return amount(dig(cost, "total_cost")) or amount(dig(cost, "input_cost")) + amount(
        dig(cost, "output_cost")
    )


def _span(record: Json, source: Source, trace: str) -> Span:
    attributes = {key: _once(value) for key, value in as_object(record.get("attributes")).items()}
    metadata, name = as_object(attributes.get("metadata")), text(record.get("name"))
    node = text(metadata.get("langgraph_node"))
    is_node = bool(node) and node in (name, name.rpartition("_")[0])
    kind, output = text(attributes.get("mlflow.spanType")), attributes.get("mlflow.spanOutputs")
    step = Step(
        id=text(dig(record, "context", "span_id") or record["span_id"]),
        name=name,
        type=kind,
        kind=_KINDS.get(kind, "agent" if is_node else "step"),
        parent=text(first(record, "parent_id", "parent_span_id")) or None,
        start=nanoseconds(first(record, "start_time", "start_time_unix_nano")),
        end=nanoseconds(first(record, "end_time", "end_time_unix_nano")),
        tokens=tokens_in(attributes.get("mlflow.chat.tokenUsage") or dig(output, "usage")),
        cost=_cost(attributes.get("mlflow.llm.cost")),
        error=failure_of(record),
        data={"input": attributes.get("mlflow.spanInputs"), "output": output},
        source=source,
        record=record,
    )
    trace = trace or text(attributes.get("mlflow.traceRequestId"))
    wave = metadata.get("langgraph_step") if is_node else None
    return Span(trace, step, text(attributes.get("mlflow.llm.model")), wave)
