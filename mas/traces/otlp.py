"""A run as OTLP JSON, under the GenAI semantic conventions: a trace for each task, with its children."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import replace
from importlib.metadata import version
from typing import Any, NamedTuple

from mas.journal.history import History
from mas.journal.records import Call, Json, Performed, Record, Turn

SCHEMA = "https://opentelemetry.io/schemas/1.41.1"
_PROVIDER = "openai"  # the conventions name the API's flavour, and every endpoint speaks this one
_INTERNAL, _CLIENT = 1, 3
_ERROR = 2


def export(histories: Iterable[History], *, content: bool = False) -> Json:
    """Without `content`, no question, prompt, reply, query, cell or error text is in it."""
    spans: list[Json] = []
    askers: dict[str, _Asker] = {}
    for history in histories:  # a child task comes after its parent
        trace = _Trace(history, content, askers.get(history.task))
        askers |= trace.children()
        spans += trace.spans()
    return _request(spans)


def spans_of(request: Json) -> list[Json]:
    spans: list[Json] = request["resourceSpans"][0]["scopeSpans"][0]["spans"]
    return spans


def split(request: Json, limit: int) -> Iterator[Json]:
    """Requests of at most `limit` bytes, unless one span is larger. A collector joins the traces again."""
    empty = len(encoded(_request([])))
    spans: list[Json] = []
    size = empty
    for span in spans_of(request):
        length = len(encoded(span)) + 1
        if spans and size + length > limit:
            yield _request(spans)
            spans, size = [], empty
        spans.append(span)
        size += length
    yield _request(spans)


def encoded(value: Json) -> str:
    return json.dumps(value, separators=(",", ":"))


def _request(spans: list[Json]) -> Json:
    about = {"name": "mas", "version": version("mas")}
    resource = {"attributes": _attributes({f"service.{key}": value for key, value in about.items()})}
    scope = {"scope": about, "schemaUrl": SCHEMA, "spans": spans}
    return {"resourceSpans": [{"resource": resource, "scopeSpans": [scope]}]}


class _Asker(NamedTuple):
    trace: str
    span: str


class _Trace:
    """Ids are cut from the journal's hashes, so that exporting twice gives the same spans."""

    def __init__(self, history: History, content: bool, asker: _Asker | None) -> None:
        self._history = history
        self._content = content
        self._asker = asker
        first = history.records[max(history.forks, default=history.header.seq) - history.header.seq]
        self._id = asker.trace if asker else first.hash[:32]

    def children(self) -> dict[str, _Asker]:
        asked = self._history.performed("AskChild")
        return {effect.value["task"]: _Asker(self._id, _span_id(effect)) for effect in asked if effect.value}

    def spans(self) -> Iterator[Json]:
        history = self._history
        root = _span_id(history.records[0])
        yield self._task() | ({"parentSpanId": self._asker.span} if self._asker else {})
        for record in history.records:
            if isinstance(record, Turn):
                yield self._turn(record) | {"parentSpanId": root}
            elif isinstance(record, Call):
                turn = history.turns.get(record.turn)
                span = self._chat(record) if record.tool == "AskModel" else self._tool(record)
                yield span | {"parentSpanId": _span_id(turn) if turn else root}

    def _task(self) -> Json:
        records, final = self._history.records, self._history.final
        facts = {
            "gen_ai.workflow.name": "mas",
            "mas.status": final.get("status", "suspended"),
            "mas.effort": self._history.terms.effort,
            "mas.confidence": (final.get("confidence") or {}).get("overall"),
            "mas.journal.head": self._history.head,
        }
        content = {
            "gen_ai.input.messages": [_said("user", self._history.header.question)],
            "gen_ai.output.messages": [
                _said("assistant", message.payload["text"], finish_reason="stop")
                for message in self._history.of_type("Summary")
            ],
        }
        error = ("failed", final["decision"]["reason"]) if final.get("status") == "failed" else None
        span = self._span(records[0], "invoke_workflow", "mas", facts, content, error)
        return span | {"endTimeUnixNano": _nanoseconds(records[-1].time)}

    def _turn(self, turn: Turn) -> Json:
        history = self._history
        message, sent = history.messages[turn.turn], history.sent_by(turn.turn)
        facts = {
            "gen_ai.provider.name": _PROVIDER,
            "gen_ai.agent.id": turn.agent_id,
            "mas.message.id": message.id,
            "mas.message.type": message.type,
            "mas.message.sender": message.sender,
            "mas.thread": message.thread,
            "mas.routing.reason": history.deliveries[message.id].reason,
            "mas.sent": [f"{onward.type}>{onward.receiver}" for onward in sent],
            "mas.memory.read": turn.reads,
            "mas.memory.written": list(turn.writes),
        }
        payloads = dict.fromkeys(_json(onward.payload) for onward in sent) if self._content else {}
        content = {
            "gen_ai.input.messages": [_said("user", _json(message.payload))] if self._content else None,
            "gen_ai.output.messages": [_said("assistant", text, finish_reason="stop") for text in payloads],
        }
        error = ("crash", turn.crash) if turn.crash else None
        # A turn that began again after an interruption keeps the effects of its first go.
        started = min([turn.started, *(effect.started for effect in history.effects[turn.turn])])
        span = self._span(replace(turn, started=started), "invoke_agent", turn.agent, facts, content, error)
        # The conventions have no hand-off, so a turn links to the turns that caused it.
        links = [history.turns[cause] for cause in message.all_causes if cause in history.turns]
        return span | {"links": [{"traceId": self._id, "spanId": _span_id(cause)} for cause in links]}

    def _chat(self, call: Call) -> Json:
        prompt, said = call.request["prompt"], _value(call)
        model = prompt.get("model") or self._history.terms_at(call).policies[call.agent]["model"]["name"]
        facts = {"gen_ai.provider.name": _PROVIDER, "gen_ai.request.model": model}
        # Not `gen_ai.request`, since the gateway changes or drops these to suit the server.
        facts |= {f"mas.asked.{name}": prompt.get(name) for name in ("temperature", "max_tokens", "seed")}
        content = {"gen_ai.input.messages": [_said(c["role"], c["content"]) for c in prompt["messages"]]}
        if said:
            finish = "length" if said["cut_off"] else "stop"
            facts["gen_ai.response.finish_reasons"] = [finish]
            facts["gen_ai.usage.input_tokens"] = said["prompt_tokens"]
            facts["gen_ai.usage.output_tokens"] = said["completion_tokens"]
            content["gen_ai.output.messages"] = [_said("assistant", said["text"], finish_reason=finish)]
        return self._span(call, "chat", model, facts, content, _failure(call)) | {"kind": _CLIENT}

    def _tool(self, call: Call) -> Json:
        facts = {"gen_ai.tool.name": call.tool, "gen_ai.tool.call.id": f"{call.turn}-{call.key}"}
        content = {
            "gen_ai.tool.call.arguments": call.request,
            "gen_ai.tool.call.result": _value(call),
        }
        return self._span(call, "execute_tool", call.tool, facts, content, _failure(call))

    def _span(
        self,
        record: Record,
        operation: str,
        subject: str,
        facts: Json,
        content: Json,
        error: tuple[str, str] | None,
    ) -> Json:
        top = self._history.header.parent_task if self._asker else self._history.task
        attributes = {
            "gen_ai.operation.name": operation,
            "gen_ai.conversation.id": f"{top}-{self._id[:12]}",
            "mas.task": self._history.task,
            "gen_ai.agent.name": record.agent if isinstance(record, Turn | Call) else None,
            "error.type": error and error[0],
            **facts,
        }
        if self._content:
            attributes |= {name: _json(value) for name, value in content.items() if value is not None}
        span = {
            "traceId": self._id,
            "spanId": _span_id(record),
            "name": f"{operation} {subject}",
            "kind": _INTERNAL,
            "startTimeUnixNano": _nanoseconds(
                record.started if isinstance(record, Turn | Call) else record.time
            ),
            "endTimeUnixNano": _nanoseconds(record.time),
            "attributes": _attributes(attributes),
        }
        if error:
            span["status"] = {"code": _ERROR, "message": _valid(error[1] if self._content else error[0])}
        return span


def _value(call: Call) -> Any:
    return call.value if isinstance(call, Performed) else None


def _failure(call: Call) -> tuple[str, str] | None:
    if not isinstance(call, Performed):
        return "cancelled", "cancelled"
    failure = call.failure
    return (failure["kind"], failure["message"]) if failure else None


def _span_id(record: Record) -> str:
    return record.hash[:16]


def _nanoseconds(seconds: float) -> str:
    return str(round(seconds * 1e6) * 1000)


def _said(role: str, text: str, **more: str) -> Json:
    return {"role": role, "parts": [{"type": "text", "content": text}], **more}


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _valid(text: str) -> str:
    """A collector refuses a whole request for one lone surrogate."""
    return text.encode(errors="replace").decode()


def _attributes(facts: Json) -> list[Json]:
    return [{"key": key, "value": _typed(value)} for key, value in facts.items() if value is not None]


def _typed(value: Any) -> Json:
    match value:
        case int():
            return {"intValue": str(value)}
        case float():
            return {"doubleValue": value}
        case list():
            return {"arrayValue": {"values": [_typed(item) for item in value]}}
    return {"stringValue": _valid(value)}
