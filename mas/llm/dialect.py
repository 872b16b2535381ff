"""What OpenAI-compatible servers accept in a request, and what to give up when one refuses."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

from mas.llm.faults import ServerFault
from mas.llm.replies import ECHOED, encodable
from mas.llm.schema import strict_schema, tool_schema
from mas.llm.wire import dig
from mas.tools.json_form import without_tools
from mas.tools.model import Chat, ModelTraits, Prompt, ToolSpec

Request = dict[str, Any]

FIRST_REASONING_ROOM = 4096
MOST_REASONING_ROOM = 16384
_EFFORTS = {"low": "low", "standard": "medium", "high": "high"}
# In turn: DashScope, vLLM, DeepSeek and Anthropic, OpenRouter, Gemini.
_THINKING_SWITCHES = {"enable_thinking", "chat_template_kwargs", "thinking", "reasoning", "extra_body"}


@dataclass(frozen=True)
class ServerDialect:
    """What one model is known to accept. It starts hopeful, and each refusal narrows it."""

    # Ollama knows only the older name, and would ignore the newer one in silence.
    limit_name: str = "max_tokens"
    format: Literal["json_schema", "json_object", "text"] = "json_schema"
    tools: Literal["untried", "working", "forced", "json"] = "untried"
    refused: frozenset[str] = frozenset()
    thinking_off: bool = False
    reasoning_room: int = 0
    """Above 0 once the model has been seen to reason."""
    most_tokens: int | None = None
    window: int | None = None
    """As the server named it when a prompt was too long."""

    def worded(self, prompt: Prompt) -> Prompt:
        return without_tools(prompt) if self.tools == "json" else prompt

    def limit(self, prompt: Prompt, traits: ModelTraits) -> int:
        """The most tokens that the model may write."""
        # vLLM refuses a limit that passes the end of the window, where others clamp it.
        spare = max(0, (self.window or traits.window) - self.worded(prompt).size - prompt.max_tokens)
        limit = prompt.max_tokens + min(traits.scaled(self.reasoning_room), spare)
        return min(limit, self.most_tokens or limit)

    def request(self, prompt: Prompt, traits: ModelTraits, extra: Mapping[str, Any]) -> Request:
        prompt = self.worded(prompt)
        own_switch = self.thinking_off or traits.small or _THINKING_SWITCHES & extra.keys()
        request: Request = {
            "model": prompt.model or traits.name,
            "messages": [self._message(chat) for chat in prompt.messages],
            self.limit_name: self.limit(prompt, traits),
            # Qwen and Gemini can reason without end when decoding is greedy.
            "temperature": None if self.reasoning_room and not prompt.temperature else prompt.temperature,
            "seed": prompt.seed,
            "reasoning_effort": _EFFORTS[prompt.effort] if prompt.effort and not own_switch else None,
            "enable_thinking": False if self.thinking_off else None,
        }
        if prompt.tools:
            request |= {"tools": [_function(tool) for tool in prompt.tools], "tool_choice": "required"}
        elif prompt.reply_schema is not None and self.format != "text":
            self._ask_for_json(request, prompt.reply_schema, prompt.reply_name)
        for message, chat in zip(request["messages"], prompt.messages, strict=True):
            if chat.images:
                images = [{"type": "image_url", "image_url": {"url": url}} for url in chat.images]
                message["content"] = [{"type": "text", "text": message["content"]}, *images]
        # Gemini refuses any field that it does not know, so these go to llama.cpp alone.
        if traits.grammars:
            request["cache_prompt"] = True
            request["grammar"] = None if "response_format" in request else prompt.grammar
        accepted = {name: value for name, value in request.items() if name not in self.refused}
        # OpenAI refuses a null where it would accept an absence.
        return {name: value for name, value in {**accepted, **extra}.items() if value is not None}

    def _message(self, chat: Chat) -> dict[str, Any]:
        message: dict[str, Any] = {"role": chat.role, "content": encodable(chat.content)}
        if chat.call_id:
            message["tool_call_id"] = chat.call_id
        if chat.calls:
            # Anthropic refuses an empty text.
            message["content"] = message["content"] or None
            message["tool_calls"] = [
                {"id": c.id, "type": "function", "function": {"name": c.name, "arguments": c.arguments}}
                | c.echo
                for c in chat.calls
            ]
            message |= {name: value for name, value in chat.echo.items() if name not in self.refused}
        return message

    def _ask_for_json(self, request: Request, reply_schema: dict[str, Any], name: str) -> None:
        if schema := strict_schema(reply_schema) if self.format == "json_schema" else None:
            # OpenAI restricts the name's length and alphabet.
            name = re.sub(r"[^A-Za-z0-9_-]", "_", name)[:64] or "reply"
            described = {"name": name, "strict": True, "schema": schema}
            request["response_format"] = {"type": "json_schema", "json_schema": described}
            return
        request["response_format"] = {"type": "json_object"}
        # DashScope and OpenAI refuse JSON mode unless a message has the word.
        if not any("json" in message["content"].lower() for message in request["messages"]):
            request["messages"][-1]["content"] += "\n\nReply in JSON."

    def after_refusal(self, request: Request, fault: ServerFault) -> Self:
        """The dialect to try next. It makes the same request when there is nothing left to give up."""
        # OpenAI, DeepSeek, DashScope and Anthropic name the most that a model can write.
        if most := re.search(_MOST_TOKENS, fault.message):
            return replace(self, most_tokens=int(next(filter(None, most.groups()))))
        # OpenAI's reasoning models take only the newer name.
        if "max_tokens" in request and fault.names("max_completion_tokens|unsupported_parameter.*max_tokens"):
            return replace(self, limit_name="max_completion_tokens")
        # Some DashScope models think only when streaming.
        if "enable_thinking" not in request and fault.names("enable_thinking"):
            return replace(self, thinking_off=True)
        may_drop_tools = "tools" in request and self.tools != "forced"
        # GPT-5.4 and later take tools or reasoning, and reasoning is worth more.
        if may_drop_tools and fault.names("tools with reasoning_effort"):
            return replace(self, tools="json")
        sent = request.keys() | {name for message in request["messages"] for name in message}
        for name, pattern in _REFUSABLE.items():
            if name in sent - self.refused and fault.names(pattern):
                return replace(self, refused=self.refused | {name})
        # Each server words the rest its own way, so any other refusal counts.
        if may_drop_tools:
            return replace(self, tools="json")
        match dig(request, "response_format", "type"):
            case "json_schema" if self.format == "json_schema":
                return replace(self, format="json_object")
            case "json_object" if self.format != "text":
                return replace(self, format="text")
        if "reasoning_effort" in request and "reasoning_effort" not in self.refused:
            # Then the format was not to blame.
            return replace(self, refused=self.refused | {"reasoning_effort"}, format="json_schema")
        return self

    def after_reasoning(self) -> Self:
        """Every server counts reasoning against the limit, which was sized for the reply alone."""
        return replace(self, reasoning_room=self.reasoning_room or FIRST_REASONING_ROOM)

    def after_starving(self) -> Self:
        room = min(MOST_REASONING_ROOM, 4 * self.reasoning_room or FIRST_REASONING_ROOM)
        return replace(self, reasoning_room=room)

    def learning(self, tried: Self) -> Self:
        """With what a call found out. Other calls may have taught this dialect since that one began."""
        return replace(
            tried,
            # Once native calls have worked, a refusal is about one prompt.
            tools=tried.tools if self.tools == "untried" else self.tools,
            refused=self.refused | tried.refused,
            reasoning_room=max(self.reasoning_room, tried.reasoning_room),
            window=self.window,
        )


def resampled(request: Request) -> Request:
    """At the server's own temperature, which is the one that the model's maker advises."""
    changed = {name: value for name, value in request.items() if name != "temperature"}
    return changed | {"seed": request["seed"] + 1000} if "seed" in request else changed


_MOST_TOKENS = (
    r"at most (\d+) completion tokens|max_tokens (?:is|should be) \[1, (\d+)\]|max_tokens: \d+ > (\d+)"
)
_REFUSABLE = {
    "temperature": "temperature",  # OpenAI's reasoning models
    "seed": "seed",  # Gemini
    "tool_choice": "tool.choice",  # DashScope, DeepSeek and Anthropic, while they think
    "reasoning_effort": "effort|not support thinking",  # OpenAI's older models; Ollama
} | {name: rf"\b{name}\b.{{0,60}}(unsupported|not permitted)" for name in ECHOED}  # Groq, Mistral


def _function(tool: ToolSpec) -> dict[str, Any]:
    described = {"name": tool.name, "description": tool.description}
    return {"type": "function", "function": described | {"parameters": tool_schema(tool.parameters)}}
