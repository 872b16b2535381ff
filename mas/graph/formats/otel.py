"""OpenTelemetry: OTLP, Jaeger and span dumps, with GenAI or OpenInference attributes."""

import re
from collections import defaultdict
from typing import Any

from mas.graph.formats.chats import words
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
)
from mas.graph.formats.spans import Span, traces_of
from mas.graph.steps import Kind, Source, Step, Trace

_ENVELOPES = ("resourceSpans", "resource_spans", "batches")
_SCOPES = ("scopeSpans", "scope_spans", "instrumentationLibrarySpans")
_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("invoke_agent", "create_agent", "AGENT"), "agent"),
    **dict.fromkeys(("chat", "call_llm", "generate_content", "text_completion", "embeddings"), "model"),
    **dict.fromkeys(("LLM", "EMBEDDING"), "model"),
    **dict.fromkeys(("execute_tool", "retrieval", "TOOL", "RETRIEVER", "RERANKER"), "tool"),
    **dict.fromkeys(("unknown", "PROMPT"), "plumbing"),
}
_INPUTS = ("gen_ai.input.messages", "gen_ai.tool.call.arguments", "gen_ai.tool.args", "input.value")
_OUTPUTS = ("gen_ai.output.messages", "gen_ai.tool.call.result", "gen_ai.output", "output.value")
_USAGE = (
    ("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt"),
    ("gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens", "llm.token_count.completion"),
)
_PLACEHOLDER = "OpenAI Agent"  # what the OpenAI Agents instrumentation writes when it has no name
_COSTS = ("gen_ai.usage.input_cost", "gen_ai.usage.output_cost", "llm.cost.total")
_SAID = re.compile(
    r"(?:llm\.input_messages|gen_ai\.prompt)\.(\d{1,6})\.(?:message\.)?(role|content$|contents\..*\.text$)"
)
_CALLED = re.compile(r"(?:llm\.output_messages|gen_ai\.completion)\..*tool_calls\..*\.name")


def is_otlp(record: Json) -> bool:
    return any(dig(record, key, 0, scope) for key in _ENVELOPES for scope in _SCOPES)


def is_span(record: Json) -> bool:
    named = first(record, "span_id", "spanId") or dig(record, "context", "span_id")
    return bool(named and "attributes" in record) or record.keys() >= {"operationName", "spanID"}


def read_otlp(records: list[Found]) -> list[Trace]:
    return traces_of((_span(*found) for found in _unwrapped(records)), "otlp")


def read_spans(records: list[Found]) -> list[Trace]:
    return traces_of(
        (_span(*found) for found in records), "jaeger" if "spanID" in records[0][0] else "otel-spans"
    )


def _unwrapped(records: list[Found]) -> list[Found]:
    for keys in (_ENVELOPES, _SCOPES, ("spans",)):
        records = [
            found for r, source in records for key in keys for found in objects(r.get(key), source.at(key))
        ]
    return records


def _attributes(given: Any) -> Json:
    if isinstance(given, list):
        return {text(item["key"]): _plain(item.get("value")) for item in given}
    return as_object(given)


def _plain(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    if array := first(value, "arrayValue", "array_value"):
        return [_plain(item) for item in array.get("values", ())]
    if pairs := first(value, "kvlistValue", "kvlist_value"):
        return _attributes(pairs.get("values"))
    return next(iter(value.values()), None)


def failure_of(span: Json) -> str:
    status = span.get("status")
    code = first(status, "code", "status_code") or first(span, "status_code", "status")
    if isinstance(code, dict) or (code != 2 and not text(code).upper().endswith("ERROR")):
        return ""
    raised = (_attributes(dig(event, "attributes")) for event in first(span, "events", "span_events") or ())
    said = first(status, "message", "description") or span.get("status_message")
    return text(said or next(filter(None, (event.get("exception.message") for event in raised)), "error"))


def _id(value: Any, digits: int) -> str:
    return f"{value:0{digits}x}" if isinstance(value, int) else text(value).removeprefix("0x")


def _span(record: Json, source: Source) -> Span:
    attributes = _attributes(first(record, "attributes", "tags"))
    ids = record | as_object(record.get("context"))
    references = (r.get("spanID") for r in record.get("references") or () if r.get("refType") == "CHILD_OF")
    parent = first(record, "parentSpanId", "parent_span_id", "parent_id") or dig(record, "parent", "span_id")
    kind = text(first(attributes, "gen_ai.operation.name", "openinference.span.kind"))
    incidental = not kind and any(key.startswith(("http.", "db.", "url.", "rpc.")) for key in attributes)
    start = nanoseconds(first(record, "startTimeUnixNano", "start_time_unix_nano", "start_time", "startTime"))
    end = nanoseconds(first(record, "endTimeUnixNano", "end_time_unix_nano", "end_time", "endTime"))
    if start and not end and "duration" in record:
        end = start + int(amount(record["duration"])) * 1000
    name, metadata = text(first(record, "name", "operationName")), as_object(attributes.get("metadata"))
    node = bool(name) and metadata.get("langgraph_node") == name
    agent = text(first(attributes, "gen_ai.agent.name", "agent.name"))
    step = Step(
        id=_id(first(ids, "spanId", "span_id", "spanID"), 16) or str(source),
        name=name,
        type=kind,
        kind="plumbing" if incidental else _KINDS.get(kind, "agent" if node else "step"),
        subject="" if agent == _PLACEHOLDER else agent,
        parent=_id(parent or next(references, None), 16) or None,
        start=start,
        end=end,
        tokens=int(sum(amount(first(attributes, *keys)) for keys in _USAGE)),
        cost=sum(amount(attributes.get(key)) for key in _COSTS),
        error=failure_of(record)
        or text(attributes.get("error.type"))
        or ("error" if attributes.get("error") else ""),
        system_prompt=words(decoded(attributes.get("gen_ai.system_instructions"))),
        data={
            "input": _messages(attributes) or decoded(first(attributes, *_INPUTS)),
            "output": decoded(first(attributes, *_OUTPUTS)),
        },
        source=source,
        record=record,
    )
    if step.kind == "tool" and (tool := first(attributes, "gen_ai.tool.name", "tool.name")):
        step.tools = [text(tool)]
    elif step.kind == "model":
        step.tools = [text(value) for key, value in attributes.items() if _CALLED.fullmatch(key)]
    model = text(first(attributes, "gen_ai.request.model", "llm.model_name", "gen_ai.response.model"))
    trace = _id(first(ids, "traceId", "trace_id", "traceID"), 32)
    return Span(trace, step, model, metadata.get("langgraph_step") if node else None)


def _messages(attributes: Json) -> list[Json]:
    """The input messages, where they are spread over numbered keys."""
    said: defaultdict[int, Json] = defaultdict(lambda: {"role": "", "content": ""})
    for key, value in attributes.items():
        if found := _SAID.match(key):
            said[int(found[1])]["role" if found[2] == "role" else "content"] += text(value)
    return [said[index] for index in sorted(said)]
