"""Offering the model typed tools, the same way whether or not its server has native tool calls."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar, Generic, TypeVar

from mas.agents.base import Policy, Turn
from mas.agents.prompting.sections import Section
from mas.agents.prompting.structured_reply import Reply, call_model, introduction, until_usable, validated
from mas.messages.base import digest
from mas.tools.json_form import calls_in, storable
from mas.tools.model import Chat, Completion, ToolCall, ToolSpec


class Tool(Reply):
    """A subclass's docstring tells the model what the tool does, and its fields are the arguments."""

    action: ClassVar[str]
    """The name by which the model calls it."""


T = TypeVar("T", bound=Tool)


@dataclass(frozen=True)
class Choice(Generic[T]):
    message: Chat
    """The model's message. It goes into the history, followed by a `tool_result` for each call."""
    calls: Mapping[str, T]
    """One or more, by id, in the model's order."""


def tool_result(call_id: str, text: str) -> Chat:
    return Chat(role="tool", call_id=call_id, content=text or "Done.")


async def choose(
    turn: Turn,
    policy: Policy,
    job: str,
    sections: Sequence[Section],
    tools: Sequence[type[T]],
    *,
    history: Sequence[Chat] = (),
    repairs: int = 2,
    **options: Any,
) -> Choice[T]:
    """The calls of one reply, all of them valid. Raises ToolFailure."""
    offered = {tool.action: tool for tool in tools}
    specs = tuple(_spec(tool) for tool in offered.values())
    system, earlier = introduction(policy, job), _all_answered(history)

    async def attempt(repair: Sequence[Chat]) -> Completion:
        chats = (*earlier, *repair)
        return await call_model(
            turn, policy, system, sections, chats, reply_name=policy.role, tools=specs, **options
        )

    salt = digest([chat.text for chat in earlier])
    return await until_usable(attempt, lambda said: _read(said, offered, salt), repairs)


def _read(said: Completion, offered: Mapping[str, type[T]], salt: str) -> Choice[T]:
    if not said.calls and "{" not in said.text:
        raise ValueError(f"it takes no action; take one of {', '.join(offered)}")
    thought, written = (said.text, said.calls) if said.calls else calls_in(said.text)
    calls: dict[str, T] = {}
    kept: list[ToolCall] = []
    for number, call in enumerate(written):
        if call.name not in offered:
            raise ValueError(f"there is no action {call.name!r}; there are {', '.join(offered)}")
        # Gemini sends no ids, and Mistral takes only nine letters and digits.
        call_id = call.id if call.id and call.id not in calls else digest([salt, number])[:9]
        calls[call_id] = validated(_arguments(call), offered[call.name])
        arguments = calls[call_id].model_dump_json(exclude_unset=True)
        kept.append(call.model_copy(update={"id": call_id, "arguments": arguments}))
    return Choice(Chat(role="assistant", content=thought, calls=tuple(kept), echo=said.echo), calls)


def _arguments(call: ToolCall) -> dict[str, Any]:
    try:
        arguments = json.loads(call.arguments.strip() or "{}", strict=False)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"the arguments of {call.name} are not valid JSON ({error})") from None
    if not isinstance(arguments, dict):
        raise ValueError(f"the arguments of {call.name} are not an object")
    return storable(arguments)


def _all_answered(history: Sequence[Chat]) -> list[Chat]:
    """Servers refuse a history unless each call is followed by exactly one result."""
    chats: list[Chat] = []
    for index, chat in enumerate(history):
        if chat.role != "tool":
            chats.append(chat)
        results: dict[str, list[str]] = {call.id: [] for call in chat.calls}
        for later in history[index + 1 :]:
            if later.role == "assistant":
                break
            results.get(later.call_id, []).append(later.content)
        chats += [tool_result(call, "\n".join(texts) or "Not run.") for call, texts in results.items()]
    return chats


@cache
def _spec(tool: type[Tool]) -> ToolSpec:
    schema = tool.model_json_schema()
    description = " ".join(schema.pop("description", "").split())
    return ToolSpec(name=tool.action, description=description, parameters=schema)
