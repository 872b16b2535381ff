"""The interface of the model gateway."""

import json
import math
from typing import Any, Literal

from pydantic import Field

from mas.messages.base import Value

ORDINARY_WINDOW = 32768
"""The window for which prompt budgets are stated, and which is assumed where none is known."""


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
    max_tokens: int

    @property
    def size(self) -> int:
        """An estimate, in tokens."""
        texts = [chat.text for chat in self.messages]
        texts += [json.dumps(chat.echo) for chat in self.messages if chat.echo]
        texts += [tool.model_dump_json() for tool in self.tools]
        return sum(map(estimate_tokens, texts))


class Completion(Value):
    text: str
    """Without reasoning text. May be empty."""
    calls: tuple[ToolCall, ...] = _optional(())
    echo: dict[str, Any] = _optional({})
    """Fields that the server wants back with these calls, such as DeepSeek's reasoning."""
    cut_off: bool = False
    """The reply is unfinished, so neither its text nor its calls may be acted on."""
    prompt_tokens: int
    completion_tokens: int
    estimated: bool = False
    """The server reported no counts."""


class ModelTraits(Value):
    """What prompts must be built for."""

    name: str
    window: int
    small: bool = False
    """Too weak to follow a protocol of several steps: asked for SQL and nothing else."""
    grammars: bool = False
    blind: bool = False
    """Known to take no images."""
    tools: bool = _optional(False)
    """The server has native tool calls, as far as is known before the first one."""

    def scaled(self, tokens: int) -> int:
        """A budget that was sized for the ordinary window, grown for a larger one.

        It grows with the square root, because what a prompt shows is paid for again at every step.
        """
        return int(tokens * math.sqrt(max(1, self.window / ORDINARY_WINDOW)))


def estimate_tokens(text: str) -> int:
    """Errs on the high side for prose, and is about right for SQL, numbers and Chinese."""
    wide = (len(text.encode("utf-8", "replace")) - len(text)) // 2
    return (len(text) - wide) // 3 + wide + 1
