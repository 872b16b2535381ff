"""The interface of the model gateway."""

import json
import math
from typing import Any, Literal

from pydantic import Field

from mas.messages.base import Effort, Value

ORDINARY_WINDOW = 32768
"""The window for which prompt budgets are stated, and which is assumed where none is known."""
JOB_TITLE = "Your job"
"""Of the section with an analyst's instructions, in a prompt that begins with what several are shown."""


def _optional(default: Any) -> Any:
    """A field that is journaled only when it is set, since most calls have no use for it."""
    return Field(default=default, exclude_if=lambda value: value == default)


class ToolSpec(Value):
    name: str
    description: str
    parameters: dict[str, Any]
    """Pydantic's JSON schema of the arguments."""


class ToolCall(Value):
    id: str = ""
    """Empty in a completion when the server gave none."""
    name: str
    arguments: str
    """As the model wrote them, which may not be JSON."""
    echo: dict[str, Any] = _optional({})
    """Fields that the server wants back with this call, such as Gemini's thought signature."""


class Chat(Value):
    role: Literal["system", "user", "assistant", "tool"]
    content: str
    images: tuple[str, ...] = ()
    """Names of blobs in a journal, and data URLs on the way to the gateway."""
    calls: tuple[ToolCall, ...] = _optional(())
    call_id: str = _optional("")
    """The call whose result a tool message holds."""
    echo: dict[str, Any] = _optional({})
    """See `Completion.echo`."""

    @property
    def text(self) -> str:
        """The content and the calls: all that a model reads of this message."""
        return "\n".join([self.content, *(f"{call.name} {call.arguments}" for call in self.calls)])


class Prompt(Value):
    messages: tuple[Chat, ...]
    reply_name: str = ""
    reply_schema: dict[str, Any] | None = None
    """Pydantic's JSON schema of the reply. The gateway adapts it to the server; the caller validates."""
    tools: tuple[ToolSpec, ...] = _optional(())
    """The reply must call one or more. A server without tool calls is asked for their JSON form instead."""
    grammar: str | None = None
    """GBNF that constrains a plain-text reply on servers that take one, and is dropped elsewhere."""
    model: str | None = None
    """Overrides the endpoint's model."""
    temperature: float | None = None
    seed: int | None = None
    effort: Effort | None = _optional(None)
    """How hard a model that reasons should think."""
    share: str = _optional("")
    """Calls with the same key that are under way at once, in any task of the run, get one reply."""
    max_tokens: int

    @property
    def size(self) -> int:
        """An estimate, in tokens."""
        texts = [chat.text for chat in self.messages]
        texts += [json.dumps(chat.echo) for chat in self.messages if chat.echo]
        texts += [tool.model_dump_json() for tool in self.tools]
        return sum(map(estimate_tokens, texts))


class Spend(Value):
    """What one or more requests to a model used."""

    prompt_tokens: int = 0
    completion_tokens: int = 0
    cached_tokens: int = _optional(0)
    """The part of the prompt tokens that the server had cached."""
    reasoning_tokens: int = _optional(0)
    """The part of the completion tokens that was spent on reasoning."""
    estimated: bool = False
    """The server did not report every count."""
    cost: float | None = _optional(None)
    """In US dollars, at the prices of the time. None if a price is unknown."""
    cost_estimated: bool = _optional(False)
    """A count is an estimate, or the price is that of the same model at its maker's."""

    @property
    def tokens(self) -> int:
        return self.prompt_tokens + self.completion_tokens

    def __add__(self, other: "Spend") -> "Spend":
        costs = [part.cost for part in (self, other) if part.tokens]
        return Spend(
            prompt_tokens=self.prompt_tokens + other.prompt_tokens,
            completion_tokens=self.completion_tokens + other.completion_tokens,
            cached_tokens=self.cached_tokens + other.cached_tokens,
            reasoning_tokens=self.reasoning_tokens + other.reasoning_tokens,
            estimated=self.estimated or other.estimated,
            cost=None if None in costs else round(sum(filter(None, costs)), 10),
            cost_estimated=self.cost_estimated or other.cost_estimated,
        )


class Completion(Spend):
    """A reply, and what was used by all the requests that it took."""

    text: str
    """Without reasoning text. May be empty."""
    calls: tuple[ToolCall, ...] = _optional(())
    echo: dict[str, Any] = _optional({})
    """Fields that the server wants back with these calls, such as DeepSeek's reasoning."""
    cut_off: bool = False
    """The reply is unfinished, so neither its text nor its calls may be acted on."""
    shared: bool = _optional(False)
    """Another task asked the same at the same time, and paid."""


class ModelTraits(Value):
    """What prompts must be built for."""

    name: str
    window: int
    small: bool = False
    """Too weak to follow a protocol of several steps: asked for SQL and nothing else."""
    grammars: bool = False
    blind: bool = False
    """Known to take no images."""
    embedded: bool = _optional(False)
    """It runs on this machine's processor, where every call takes long."""
    tools: bool = _optional(False)
    """The server has native tool calls, as far as is known before the first one."""
    absent: bool = _optional(False)
    """The run has no model, so every analyst works by code."""

    def scaled(self, tokens: int) -> int:
        """A budget that was sized for the ordinary window, grown for a larger one.

        It grows with the square root, because what a prompt shows is paid for again at every step.
        """
        return int(tokens * math.sqrt(max(1, self.window / ORDINARY_WINDOW)))


def estimate_tokens(text: str) -> int:
    """Errs on the high side for prose, and is about right for SQL, numbers and Chinese."""
    wide = (len(text.encode("utf-8", "replace")) - len(text)) // 2
    return (len(text) - wide) // 3 + wide + 1
