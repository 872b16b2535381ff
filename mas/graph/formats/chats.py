"""Prompts and tool calls inside chat messages, in the spellings of OpenAI, LangChain, GenAI and Anthropic."""

from collections.abc import Iterator
from typing import Any

from mas.graph.formats.fields import Json, decoded, dig, first, text

_ROLES = {"human": "user", "developer": "system", "HumanMessage": "user", "SystemMessage": "system"}
_CALLS = ("tool_call", "tool_use", "function_call")
_REPLIES = ("choices", "generations", "message", "kwargs", "output", "parts", "content")


def words(content: Any) -> str:
    """The text of a message's content, which may be a list of parts."""
    if isinstance(content, list):
        return "\n".join(filter(None, map(words, content)))
    if isinstance(content, dict):
        return words(first(content, "text", "content", "parts"))
    return text(content)


def prompts(given: Any) -> tuple[str, str]:
    """The system prompt and the last instruction in a model's input."""
    given = decoded(given)
    said = {"system": words(first(given, "system", "instructions")), "user": ""}
    for role, content in _messages(given):
        if role in said:
            said[role] = words(content) or said[role]
    return said["system"], said["user"]


def _messages(value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, list):
        for item in value:
            yield from _messages(item)
    elif isinstance(value, dict):
        if "kwargs" in value and isinstance(value.get("id"), list) and value["id"]:
            role, value = text(value["id"][-1]), value["kwargs"]
        elif not (role := text(first(value, "role", "type"))):
            yield from _messages(first(value, "messages", "input", "contents"))
        yield _ROLES.get(role, role), first(value, "content", "parts")


def tool_calls(reply: Any) -> list[Json]:
    """The `id` and `name` of each call that a model's output asks for."""
    if isinstance(reply, list):
        return [call for item in reply for call in tool_calls(item)]
    if not isinstance(reply, dict):
        return []
    calls = reply.get("tool_calls")
    if reply.get("type") in _CALLS or "tool.name" in reply:
        calls = [reply]
    elif not calls or not isinstance(calls, list):
        calls = [reply.get("function_call")]
    named = [
        {"id": text(first(call, "call_id", "id")), "name": text(name)}
        for call in calls
        if (name := dig(call, "function", "name") or first(call, "name", "tool.name"))
    ]
    return named or next(filter(None, (tool_calls(reply.get(key)) for key in _REPLIES)), [])


def tools_asked_for(reply: Any) -> list[str]:
    return [call["name"] for call in tool_calls(decoded(reply))]
