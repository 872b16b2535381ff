"""Lists of messages: OpenAI chats, and AutoGen and Magentic-One logs."""

import re
from collections.abc import Iterable

from mas.graph.formats.chats import tool_calls, words
from mas.graph.formats.fields import Found, Json, dig, first, nanoseconds, objects, text, tokens_in
from mas.graph.names import state_of, without_ids
from mas.graph.steps import Step, Trace

_HOLDERS = ("messages", "history", "traj")
_ROLES = ("system", "developer", "user", "assistant", "tool", "function")
_ITEMS = ("function_call", "function_call_output")
_ACT = re.compile(r"([^(]+) \((->)?(.*)\)", re.DOTALL)


def is_message(record: Json) -> bool:
    spoken = isinstance(first(record, "role", "source"), str) and (
        "content" in record or "tool_calls" in record
    )
    return spoken or (record.get("type") in _ITEMS and "call_id" in record)


def is_log(record: Json) -> bool:
    return _holder(record) is not None


def _holder(record: Json) -> str | None:
    heads = ((key, dig(record, key, 0)) for key in _HOLDERS)
    return next((key for key, head in heads if isinstance(head, dict) and is_message(head)), None)


def read_messages(records: list[Found]) -> list[Trace]:
    return [_trace({}, records)]


def read_logs(records: list[Found]) -> list[Trace]:
    held = ((record, source, _holder(record) or "") for record, source in records)
    return [_trace(record, objects(record[key], source.at(key))) for record, source, key in held]


def _trace(log: Json, messages: Iterable[Found]) -> Trace:
    """Only `system_prompt` and an id are read from `log`, which may also hold labels and the answer."""
    steps: list[Step] = []
    unanswered: list[tuple[Json, Step]] = []
    latest: list[str] = []
    system = ""
    for index, (message, source) in enumerate(messages):
        role, content = text(first(message, "role", "source")), message.get("content")
        step = Step(id=str(index), kind="message", type=role, data=content, source=source, record=message)
        _name(step, message, role or ("tool" if "output" in message else "assistant"))
        step.start = nanoseconds(message.get("created_at"))
        step.tokens = tokens_in(first(message, "models_usage", "usage"))
        if role in ("system", "developer"):
            system = words(content)
        if answered := _answered(message, unanswered):
            call, caller = answered
            step.kind, step.tools, step.receiver = "tool", [call["name"]], caller.subject
            step.state, step.after = state_of(caller.subject, call["name"]), [caller.id]
            latest = [other for other in latest if other != caller.id] + [step.id]
        else:
            step.after, latest = latest, [step.id]
            calls = tool_calls(message)
            step.tools = [call["name"] for call in calls]
            unanswered += [(call, step) for call in calls]
            own = text(dig(log, "system_prompt", step.name))
            step.system_prompt = own or (system if role == "assistant" else "")
        steps.append(step)
    team = any(s.type not in (*_ROLES, "") or (s.name != s.type and s.type in _ROLES[2:4]) for s in steps)
    name = text(first(log, "id", "question_ID", "task_id", "instance_id"))
    return Trace(name, "autogen" if team else "openai-chat", steps[0].source.file, steps)


def _name(step: Step, message: Json, role: str) -> None:
    act = _ACT.fullmatch(role)
    named = text(message.get("name")) if "role" in message else ""
    step.name = named or (act[1] if act else role)
    step.subject = without_ids(step.name) or "agent"
    if act and act[2]:
        step.receiver = without_ids(act[3])
        step.state = f"{step.subject} → {step.receiver}"
    else:
        kind = text(message.get("type")) if "source" in message else ""
        step.state = state_of(step.subject, act[3] if act else kind)


def _answered(message: Json, unanswered: list[tuple[Json, Step]]) -> tuple[Json, Step] | None:
    """Call ids may repeat, so a result answers the latest open call that has its id."""
    key = (
        first(message, "tool_call_id")
        or dig(message, "tool_call_ids", 0)
        or dig(message, "content", 0, "tool_use_id")
    )
    if message.get("type") == "function_call_output":
        key = message.get("call_id")
    if not key and message.get("role") not in ("tool", "function"):
        return None
    for position in reversed(range(len(unanswered))):
        if not key or unanswered[position][0]["id"] == text(key):
            return unanswered.pop(position)
    return None
