"""How OpenAI-compatible servers differ: in what they accept, in how they answer and in how they fail."""

import json
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from email.utils import parsedate_to_datetime
from typing import Any, Literal, Self

from mas.llm.schema import strict_schema
from mas.llm.wire import HttpReply, count, dig
from mas.tools.model import Completion, ModelTraits, Prompt, estimate_tokens

Request = dict[str, Any]
Kind = Literal["key", "model", "quota", "path", "overflow", "filter", "request", "busy", "broken"]

FIRST_REASONING_ROOM = 4096
MOST_REASONING_ROOM = 16384


@dataclass(frozen=True)
class ServerAnswer:
    completion: Completion
    starved: bool
    """Reasoning used up the token limit."""


@dataclass(frozen=True)
class ServerFault:
    kind: Kind
    status: int
    message: str
    """In the server's words, which may hold the key."""
    labels: str = ""
    """The error's code, type and parameter."""
    window: int | None = None
    wait: float = 0

    @property
    def overloaded(self) -> bool:
        # Ollama and Gemini report a full queue with 503, and Anthropic with 529.
        return self.kind == "busy" or self.status in (503, 529)

    def names(self, pattern: str) -> bool:
        return bool(re.search(pattern, f"{self.labels} {self.message}", re.IGNORECASE))


@dataclass(frozen=True)
class ServerDialect:
    """What one model is known to accept. It starts hopeful, and each refusal narrows it."""

    # Ollama knows only the older name, and would ignore the newer one in silence.
    limit_name: str = "max_tokens"
    format: Literal["json_schema", "json_object", "text"] = "json_schema"
    refused: frozenset[str] = frozenset()
    thinking_off: bool = False
    reasoning_room: int = 0
    most_tokens: int | None = None

    def request(self, prompt: Prompt, traits: ModelTraits, extra: Mapping[str, Any]) -> Request:
        messages: list[dict[str, Any]] = [
            {"role": chat.role, "content": _encodable(chat.content)} for chat in prompt.messages
        ]
        # vLLM refuses a limit that passes the end of the window, where others clamp it.
        spare = max(0, traits.window - prompt_size(prompt) - prompt.max_tokens)
        limit = prompt.max_tokens + min(self.reasoning_room, spare)
        request: Request = {
            "model": prompt.model or traits.name,
            "messages": messages,
            self.limit_name: min(limit, self.most_tokens or limit),
            "temperature": prompt.temperature,
            "seed": prompt.seed,
            "enable_thinking": False if self.thinking_off else None,
        }
        if prompt.reply_schema is not None and self.format != "text":
            schema = strict_schema(prompt.reply_schema) if self.format == "json_schema" else None
            if schema:
                # OpenAI restricts the name's length and alphabet.
                name = re.sub(r"[^A-Za-z0-9_-]", "_", prompt.reply_name)[:64] or "reply"
                described = {"name": name, "strict": True, "schema": schema}
                request["response_format"] = {"type": "json_schema", "json_schema": described}
            else:
                request["response_format"] = {"type": "json_object"}
            # DashScope and OpenAI refuse JSON mode unless a message has the word.
            if not schema and not any("json" in message["content"].lower() for message in messages):
                messages[-1]["content"] += "\n\nReply in JSON."
        for message, chat in zip(messages, prompt.messages, strict=True):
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

    def after_refusal(self, request: Request, fault: ServerFault) -> Self:
        """The dialect to try next. It makes the same request when there is nothing left to give up."""
        # OpenAI and DeepSeek name the most that a model can write.
        if most := re.search(r"at most (\d+) completion tokens|max_tokens is \[1, (\d+)\]", fault.message):
            return replace(self, most_tokens=int(most[1] or most[2]))
        # OpenAI's reasoning models take only the newer name.
        if "max_tokens" in request and fault.names("max_completion_tokens|unsupported_parameter.*max_tokens"):
            return replace(self, limit_name="max_completion_tokens")
        # Some DashScope models think only when streaming.
        if "enable_thinking" not in request and fault.names("enable_thinking"):
            return replace(self, thinking_off=True)
        # OpenAI's reasoning models refuse a temperature, and Gemini a seed.
        if named := {name for name in ("temperature", "seed") if name in request and fault.names(name)}:
            return replace(self, refused=self.refused | named)
        # DeepSeek, DashScope and Ollama's cloud each word this their own way, so any other refusal counts.
        match dig(request, "response_format", "type"):
            case "json_schema":
                return replace(self, format="json_object")
            case "json_object":
                return replace(self, format="text")
        return self

    def after_starving(self) -> Self:
        """OpenAI, Ollama and vLLM count reasoning against the limit, which was sized for the reply alone."""
        room = min(MOST_REASONING_ROOM, 4 * self.reasoning_room or FIRST_REASONING_ROOM)
        return replace(self, reasoning_room=room)


def prompt_size(prompt: Prompt) -> int:
    return sum(estimate_tokens(chat.content) for chat in prompt.messages)


def read_reply(reply: HttpReply, prompt: Prompt) -> ServerAnswer | ServerFault:
    choice = dig(reply.body, "choices", 0)
    message, finish = dig(choice, "message"), dig(choice, "finish_reason")
    # Azure leaves out the message that it filtered.
    if finish == "content_filter":
        return ServerFault("filter", reply.status, "the content filter stopped the reply")
    # Proxies answer 200 with an error object, a web page or half a body. OpenRouter can fail in a choice.
    if reply.status != 200 or not isinstance(message, dict) or finish == "error":
        return read_fault(reply)
    # OpenAI puts a refusal in a field of its own.
    if refusal := message.get("refusal"):
        return ServerFault("filter", reply.status, str(refusal))

    content = _content(message.get("content"))
    # DeepSeek-R1 under vLLM or llama.cpp reasons in the content, and the template may hold the opening tag.
    thought, closed, text = content.partition("</think>")
    if (not closed and not content.lstrip().startswith("<think>")) or _is_json(content):
        thought, text = "", content
    # The field is `reasoning` on vLLM and Ollama, and `reasoning_content` on DeepSeek and DashScope.
    thought += str(message.get("reasoning") or message.get("reasoning_content") or "")
    # OpenAI shows no reasoning, only its count.
    usage = dig(reply.body, "usage")
    reasoned = thought.strip() or count(dig(usage, "completion_tokens_details", "reasoning_tokens"))

    # Proxies leave out the counts, or send zeros.
    read, written = count(dig(usage, "prompt_tokens")), count(dig(usage, "completion_tokens"))
    guess = estimate_tokens(thought + text) if thought or text else 0
    completion = Completion(
        text=text.strip(),
        cut_off=finish == "length",
        prompt_tokens=read or prompt_size(prompt),
        completion_tokens=written or guess,
        estimated=not read or (not written and guess > 0),
    )
    return ServerAnswer(completion, starved=completion.cut_off and bool(reasoned or not content))


def read_fault(reply: HttpReply) -> ServerFault:
    # Gemini wraps its error in a list. Older vLLM has no `error` key, and Ollama's can be a string.
    body = dig(reply.body, 0) or reply.body
    error = dig(body, "error") or dig(body, "choices", 0, "error") or dig(body, "detail") or body
    labels = " ".join(str(dig(error, name) or "") for name in ("code", "type", "param", "status"))
    status = reply.status
    if status == 200:
        # OpenRouter puts the real status in the body.
        status = count(dig(error, "code")) or status
    if 300 <= reply.status < 400:
        message = f"it redirects to {reply.headers.get('location', 'another address')}"
    elif reply.body is not None:
        message = str(dig(error, "message") or (error if isinstance(error, str) else reply.text))
    elif reply.text.lstrip().startswith("<"):
        message = "it sent a web page"
    else:
        message = "it sent no complete JSON" if status == 200 else reply.text
    fault = ServerFault("broken", status, message, labels, wait=_wait(reply))
    kind = _kind(fault, structured=reply.body is not None)
    if kind != "overflow":
        return replace(fault, kind=kind)
    named = re.search(_WINDOW, message, re.IGNORECASE)
    return replace(fault, kind=kind, window=count(dig(error, "n_ctx")) or (int(named[1]) if named else None))


_OVERFLOW = "|".join(
    (
        "context_length_exceeded",  # OpenAI, Azure
        "exceed_context_size",  # llama.cpp, with status 500 in older releases
        "maximum context length|maximum model length",  # vLLM
        "range of input length",  # DashScope
        "input token count.*exceeds",  # Gemini
        "prompt is too long",  # Anthropic
        "request too large for",  # OpenAI, with status 429: it is over a whole minute's allowance
        "exceeds? the (available )?context",
    )
)
_WINDOW = r"(?:context length is|context length of|model length of|should be \[1,|allowed \(|tokens >) ?(\d+)"
_NO_MODEL = (
    r"model_not_found|DeploymentNotFound|(unknown|invalid|no such) model"
    r"|\bmodels?\b.{0,120}(not found|not exist|not a valid model)"
)


def _kind(fault: ServerFault, *, structured: bool) -> Kind:
    status = fault.status
    if status == 0:
        return "broken"
    if status == 413 or fault.names(_OVERFLOW):
        return "overflow"
    # OpenAI sends an empty account as 429, which no wait mends.
    if status == 402 or fault.names("insufficient_quota|Arrearage"):
        return "quota"
    if status == 429 or fault.names("rate_limit"):
        return "busy"
    if status >= 500 or status in (408, 409):
        return "broken"
    # Azure and DashScope filter prompts with a 400, and OpenRouter with a 403.
    if fault.names("content_filter|content_policy|data_inspection_failed|moderation"):
        return "filter"
    # Gemini answers a wrong key with 400.
    if status == 401 or fault.names("invalid_api_key|API key not valid|valid API key"):
        return "key"
    if fault.names(_NO_MODEL):
        return "model"
    if status == 403:
        # A firewall in front of the server may take the SQL in one prompt for an attack.
        return "key" if structured else "filter"
    if status in (404, 405) or 300 <= status < 400:
        return "path"
    return "broken" if status == 200 else "request"


def _wait(reply: HttpReply) -> float:
    # Azure gives milliseconds, HTTP allows seconds or a date, and Gemini puts the wait in the body.
    with suppress(KeyError, ValueError):
        return float(reply.headers["retry-after-ms"]) / 1000
    with suppress(KeyError, ValueError):
        return float(reply.headers["retry-after"])
    with suppress(KeyError, ValueError):
        return parsedate_to_datetime(reply.headers["retry-after"]).timestamp() - time.time()
    delay = re.search(r'"retryDelay"\s*:\s*"(\d+(?:\.\d+)?)s"', reply.text)
    return float(delay[1]) if delay else 0


def _content(content: Any) -> str:
    # Mistral sends a list of parts, of which some are reasoning.
    if isinstance(content, list):
        content = "".join(str(dig(part, "text") or "") for part in content if dig(part, "type") == "text")
    return _encodable(content) if isinstance(content, str) else ""


def _is_json(content: str) -> bool:
    """A reply that is JSON from end to end holds no reasoning, whatever tags its strings quote."""
    try:
        json.loads(content)
    except (ValueError, RecursionError):
        return False
    return True


def _encodable(text: str) -> str:
    """Half of a surrogate pair is valid in JSON and in a file name, but cannot be written as UTF-8."""
    return text.encode("utf-8", "replace").decode()
