"""How OpenAI-compatible servers say that a request failed."""

import re
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from email.utils import parsedate_to_datetime
from typing import Literal

from mas.llm.wire import HttpReply, count, dig

Kind = Literal["key", "model", "quota", "path", "overflow", "filter", "request", "busy", "broken", "silent"]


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
    # OpenRouter tells its kinds of 402 apart only here.
    labels += f" {dig(error, 'metadata', 'reason') or ''}"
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
        "greater than the context length|loaded with context length of",  # LM Studio
        "context size has been exceeded",  # LM Studio, with an MLX model
    )
)
_WINDOW = (
    r"(?:context length is|context length of(?: only)?|model length of|should be \[1,|allowed \("
    r"|tokens >|n_ctx:) ?(\d+)"
)
_THROTTLED = "|".join(
    (
        "#token-limit",  # DashScope, in OpenAI's words for an empty account but for this link
        "in_flight_budget_exhausted",  # OpenRouter, with status 402
    )
)
_NO_CREDIT = "|".join(
    (
        "insufficient_quota",  # OpenAI, with status 429
        "Arrearage",  # DashScope
        "credit balance is too low|monthly spend limit",  # Anthropic, with status 400 and 429
        "budget_exceeded",  # LiteLLM, with status 400 or 422
    )
)
_NO_TOOLS = "|".join(
    (
        "requires --jinja|Failed to parse (input|tool call)",  # llama.cpp, with status 500
        "No endpoints found that support",  # OpenRouter, with status 404
    )
)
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
    if fault.names(_THROTTLED) or (status == 402 and fault.wait > 0):
        return "busy"
    if status == 402 or fault.names(_NO_CREDIT):
        return "quota"
    if fault.names(_NO_TOOLS):
        return "request"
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
