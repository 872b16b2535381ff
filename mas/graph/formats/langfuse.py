"""Langfuse observations: downloads, API pages, SDK dumps and batch exports."""

from mas.errors import DataError
from mas.graph.formats.fields import (
    Found,
    Json,
    amount,
    as_object,
    decoded,
    dig,
    first,
    nanoseconds,
    objects,
    text,
    tokens_in,
)
from mas.graph.formats.spans import Span, traces_of
from mas.graph.steps import Kind, Source, Step, Trace

_KINDS: dict[str, Kind] = {
    "AGENT": "agent",
    "GENERATION": "model",
    "EMBEDDING": "model",
    "TOOL": "tool",
    "RETRIEVER": "tool",
}


def matches(record: Json) -> bool:
    return (
        "parentObservationId" in record
        or "parent_observation_id" in record
        or record.keys() >= {"traceId", "type", "startTime"}
        or (isinstance(record.get("observations"), list) and bool(record.keys() & {"trace", "id"}))
        or isinstance(dig(record, "trace", "observations"), list)
    )


def read(records: list[Found]) -> list[Trace]:
    spans = []
    for record, source in records:
        if "observations" in record or "trace" in record:
            # The outer list comes first, because the inner copy may lack inputs and outputs.
            outer = objects(record.get("observations"), source.at("observations"))
            inner = objects(dig(record, "trace", "observations"), source.at("trace", "observations"))
            trace = text(dig(record, "trace", "id") or record.get("id"))
            spans += [_span(*found, trace) for found in (*outer, *inner)]
        else:
            spans.append(_span(record, source, ""))
    if not spans:
        raise DataError(
            f"{records[0][1].file} lists Langfuse traces without their observations; export each trace whole"
        )
    return traces_of(spans, "langfuse")


def _span(record: Json, source: Source, trace: str) -> Span:
    metadata, name = as_object(record.get("metadata")), text(record.get("name"))
    attributes = as_object(metadata.get("attributes"))
    node = bool(name) and metadata.get("langgraph_node") == name
    usages = (as_object(first(record, "usageDetails", "usage_details")), record.get("usage"))
    counts = {key: record.get(key) for key in ("inputUsage", "outputUsage")}
    failed = record.get("level") == "ERROR"
    step = Step(
        id=text(record["id"]),
        name=name,
        type=text(record.get("type")),
        kind=_KINDS.get(text(record.get("type")), "agent" if node else "step"),
        subject=text(attributes.get("gen_ai.agent.name") or metadata.get("attributes.gen_ai.agent.name")),
        parent=text(first(record, "parentObservationId", "parent_observation_id")) or None,
        start=nanoseconds(first(record, "startTime", "start_time")),
        end=nanoseconds(first(record, "endTime", "end_time")),
        tokens=next(filter(None, map(tokens_in, (*usages, counts))), 0),
        cost=amount(first(record, "totalCost", "calculatedTotalCost", "calculated_total_cost")),
        error=text(first(record, "statusMessage", "status_message") or "error") if failed else "",
        data={"input": decoded(record.get("input")), "output": decoded(record.get("output"))},
        source=source,
        record=record,
    )
    model = text(first(record, "model", "providedModelName"))
    wave = metadata.get("langgraph_step") if node else None
    return Span(text(first(record, "traceId", "trace_id")) or trace, step, model, wave)
