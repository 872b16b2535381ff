"""Replies and tool calls as JSON in plain text, which any model can write."""

import json
import re
from collections.abc import Collection, Sequence
from typing import Any

from mas.tools.model import Chat, Prompt, ToolCall, ToolSpec

Json = dict[str, Any]

REPLY_TITLE = "How to reply"
_HOW_TO_CALL = """Reply with one JSON object and nothing else: \
{"thought": "one or two sentences", "calls": [{"action": "its name", ...its fields}]}. The actions:"""
_OPENING = re.compile(r"""\{\s*+(?:(?://|#).*\n\s*|/\*.*?\*/\s*)*+(?:"([^"\n]*)|'?(\w+)'?\s*:)""")
"""An object up to its first key, also as JavaScript or Python would write it."""


def final_object(text: str, fields: Collection[str]) -> Json:
    """The last object that has one of `fields`, in prose or a code fence too. Raises ValueError.

    A model that corrects itself leaves its draft first, so a broken last object is an error, whatever
    stands before it.
    """
    decoder = json.JSONDecoder(strict=False)  # models put raw line breaks in strings
    final: Json | None = None
    problem, end = "it holds no JSON object", 0
    for brace in _OPENING.finditer(text):
        if brace.start() < end:
            continue
        try:
            found, end = decoder.raw_decode(text, brace.start())
        except (ValueError, RecursionError) as error:
            end = getattr(error, "pos", len(text))
            if final is None or (brace[1] or brace[2]) in fields:
                final, problem = None, f"it is not valid JSON ({error})"
            continue
        if not found.keys().isdisjoint(fields):
            final = found
        elif problem.startswith("it holds"):
            problem = f"it has none of the fields {', '.join(fields)}"
    if final is None:
        raise ValueError(problem)
    return storable(final)


def storable(value: Json) -> Json:
    """Half of an escaped emoji is no text, and could not be stored."""
    whole: Json = json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
    return whole


def calls_in(text: str) -> tuple[str, tuple[ToolCall, ...]]:
    """The thought and the calls of a reply in the JSON form. Raises ValueError."""
    reply = final_object(text, ("calls", "action", "thought", "name"))
    listed = reply.get("calls", [reply])
    if not (isinstance(listed, list) and listed and all(isinstance(call, dict) for call in listed)):
        raise ValueError("calls must be a list of one or more objects")
    return str(reply.get("thought") or ""), tuple(map(_call, listed))


def _call(fields: Json) -> ToolCall:
    if "action" in fields:
        name, arguments = fields["action"], {k: v for k, v in fields.items() if k != "action"}
    elif "name" in fields and "arguments" in fields:
        # How Qwen and SmolLM3 write a native call, which a server without a parser leaves in the text.
        name, arguments = fields["name"], fields["arguments"]
    else:
        raise ValueError("it names no action")
    written = arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)
    return ToolCall(name=str(name), arguments=written)


def without_tools(prompt: Prompt) -> Prompt:
    """The same request for a server without tool calls: tools, calls and results are all plain text."""
    if not prompt.tools:
        return prompt
    messages: list[Chat] = []
    for chat in prompt.messages:
        plain = _plain(chat)
        # The chat templates of Gemma and Mistral refuse two user messages in a row.
        if messages and messages[-1].role == plain.role == "user":
            earlier = messages.pop()
            content, images = f"{earlier.content}\n\n{plain.content}", earlier.images + plain.images
            plain = Chat(role="user", content=content, images=images)
        messages.append(plain)
    # The first user message ends the part that stays the same from step to step.
    first = next(index for index, chat in enumerate(messages) if chat.role == "user")
    if prompt.effort == "low":
        # No other analyst is asked, so the prefix worth caching is the one that all questions share.
        first = 0
    content = f"{messages[first].content}\n\n## {REPLY_TITLE}\n{_describe_tools(prompt.tools)}"
    messages[first] = messages[first].model_copy(update={"content": content})
    changes = {"messages": tuple(messages), "tools": (), "reply_schema": _calls_schema(prompt.tools)}
    return prompt.model_copy(update=changes)


def _plain(chat: Chat) -> Chat:
    if chat.role == "tool":
        return Chat(role="user", content=chat.content)
    if not chat.calls:
        return chat
    calls = [{"action": call.name, **json.loads(call.arguments)} for call in chat.calls]
    reply = json.dumps({"thought": chat.content, "calls": calls}, ensure_ascii=False)
    return Chat(role="assistant", content=reply)


def _describe_tools(tools: Sequence[ToolSpec]) -> str:
    lines = [_HOW_TO_CALL]
    for tool in tools:
        lines += [f"- {tool.name}: {tool.description}", describe_fields(tool.parameters, indent="  ")]
    return "\n".join(filter(None, lines))


def _calls_schema(tools: Sequence[ToolSpec]) -> Json:
    options, definitions = [], {}
    for tool in tools:
        fields = {"action": {"type": "string", "const": tool.name}, **tool.parameters["properties"]}
        options.append({"type": "object", "properties": fields})
        definitions.update(tool.parameters.get("$defs", {}))
    fields = {"thought": {"type": "string"}, "calls": {"type": "array", "items": {"anyOf": options}}}
    schema: Json = undescribed({"type": "object", "properties": fields, "$defs": definitions})
    return schema


def undescribed(node: Any) -> Any:
    """The prompt has the descriptions, since not every server shows the model its schema."""
    if isinstance(node, list):
        return [undescribed(item) for item in node]
    if isinstance(node, dict):
        return {k: undescribed(v) for k, v in node.items() if k != "description" or not isinstance(v, str)}
    return node


def describe_fields(node: Json, root: Json | None = None, indent: str = "") -> str:
    root = root or node
    lines = []
    for name, field in node["properties"].items():
        item = field.get("items", field)
        nested = root["$defs"][item["$ref"].rpartition("/")[2]] if "$ref" in item else None
        shape = " | ".join(map(json.dumps, item["enum"])) if "enum" in item else item.get("type", "object")
        shape = f"list of {shape}" if "items" in field else shape
        meaning = " ".join(field.get("description", "").split())
        lines.append(f"{indent}- {name} ({shape})" + (f": {meaning}" if meaning else ""))
        if nested:
            lines.append(describe_fields(nested, root, indent + "  "))
    return "\n".join(lines)
