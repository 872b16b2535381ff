"""The one way to a model. It rewords a request until the server takes it, and remembers what worked."""

import asyncio
import re
from dataclasses import dataclass, replace
from typing import Self

from mas.config.settings import ModelSettings
from mas.errors import ConfigError, MasError
from mas.llm.account import ACCOUNT, Account
from mas.llm.diagnosis import describe, diagnose
from mas.llm.dialect import Request, ServerDialect, resampled
from mas.llm.discovery import Endpoint, discover
from mas.llm.errors import ModelRefusal, ModelTimeout, Overflow
from mas.llm.faults import ServerFault
from mas.llm.replies import ServerAnswer
from mas.llm.sender import Job, Sender
from mas.llm.wire import Wire
from mas.logs import log
from mas.tools.json_form import calls_in
from mas.tools.model import Chat, Completion, Prompt

_PROBE = Prompt(messages=(Chat(role="user", content="Say OK."),), max_tokens=16)
_PROBE_SECONDS = 30
_OF_ONE_PROMPT = (200, 500, 408, 504, 524)
"""Statuses that one prompt can cause. With the last three, a proxy gives up on a reply that takes long."""


@dataclass
class _Call:
    prompt: Prompt
    model: str
    account: Account
    dialect: ServerDialect
    resampled: bool = False
    """The model may have fallen into a loop, which the same sampling would repeat."""


class Gateway:
    """Belongs to the event loop on which it connected."""

    def __init__(self, settings: ModelSettings, wire: Wire, endpoint: Endpoint) -> None:
        self.traits = endpoint.traits
        self.concurrency = endpoint.concurrency
        self.prices = endpoint.prices
        self._settings = settings
        self._wire = wire
        self._truncates = endpoint.truncates
        self._sender = Sender(wire, endpoint)
        self._dialects: dict[str, ServerDialect] = {}
        self._at_first = ServerDialect()
        if settings.tool_calls != "auto":
            self._at_first = ServerDialect(tools="json" if settings.tool_calls == "json" else "forced")
        self._extra = dict(settings.extra_body)
        if effort := settings.reasoning_effort:
            self._extra.setdefault("reasoning_effort", None if effort == "default" else effort)

    @classmethod
    async def connect(cls, settings: ModelSettings) -> Self:
        """Check the endpoint. Raises `ConfigError` for a wrong URL, key or model name."""
        wire = Wire(settings)
        try:
            return cls(settings, wire, await discover(wire, settings))
        except BaseException:
            await wire.close()
            raise

    async def complete(self, prompt: Prompt, *, seconds: float) -> Completion:
        """Raises `Overflow`, `ModelTimeout`, `Outage`, `ModelRefusal` or `ConfigError`.

        Under a budget, it may also raise that budget's `ToolFailure`.
        """
        model = prompt.model or self.traits.name
        call = _Call(prompt, model, ACCOUNT.get() or Account(), self._dialects.get(model, self._at_first))
        window = call.dialect.window or self.traits.window
        if self._truncates and prompt.size > window:
            raise Overflow(f"the prompt is too long for {model}, which would drop part of it", window)
        if call.dialect.window and prompt.size + prompt.max_tokens > window:
            raise Overflow(f"the prompt is too long for {model}, whose window is {window:,} tokens", window)
        if seconds <= 0:
            raise ModelTimeout(f"no time is left to ask {model}")
        try:
            async with asyncio.timeout(seconds):
                said = await self._negotiate(call)
        except TimeoutError:
            raise ModelTimeout(f"{model} did not answer in the {seconds:.3g} s that were left") from None
        return said.model_copy(update=dict(call.account.spent))

    async def close(self) -> None:
        await self._wire.close()

    async def _negotiate(self, call: _Call) -> Completion:
        tried: list[Request] = []
        while True:
            request = self._request(call)
            prompt = call.dialect.worded(call.prompt)
            job = Job(prompt, request, call.account, self._settings.timeout, urgent=bool(tried))
            tried.append(request)
            outcome = await self._sender.persist(job)
            if isinstance(outcome, ServerFault):
                error = await self._after_fault(call, request, outcome)
                if self._request(call) in tried:
                    raise error
            elif self._accepts(call, request, outcome):
                return outcome.completion
            elif self._request(call) in tried:
                if outcome.reasoned and not (outcome.completion.text or outcome.completion.calls):
                    raise ModelRefusal(self._out_of_room(call, job.limit_in(request)))
                return outcome.completion
            log.debug("model request adapted", model=call.model, dialect=call.dialect)

    def _request(self, call: _Call) -> Request:
        request = call.dialect.request(call.prompt, self.traits, self._extra)
        return resampled(request) if call.resampled else request

    def _accepts(self, call: _Call, request: Request, answer: ServerAnswer) -> bool:
        """Whether the answer ends the call. Either way the dialect learns from it."""
        said, dialect, accepted = answer.completion, call.dialect, True
        if answer.starved:
            dialect, call.resampled, accepted = dialect.after_starving(), True, False
        elif answer.reasoned:
            dialect = dialect.after_reasoning()
        if "tools" in request and dialect.tools == "untried" and not said.cut_off:
            # A server may ignore tools in silence, or show them to the model and not parse its calls.
            dialect = replace(dialect, tools="working" if said.calls else "json")
            accepted = bool(said.calls) or _is_call(said.text, call.prompt)
        call.dialect = dialect
        # Only an answer shows that a change was the cure, and not a guess about a bad request.
        self._dialects[call.model] = self._dialects.get(call.model, self._at_first).learning(dialect)
        return accepted

    async def _after_fault(self, call: _Call, request: Request, fault: ServerFault) -> MasError:
        """Changes the call if another wording may work, and returns the error for when none does."""
        if fault.kind == "request":
            call.dialect = call.dialect.after_refusal(request, fault)
            for name in self._extra:
                if fault.names(rf"\b{re.escape(name)}\b"):
                    setting = "extra_body" if name in self._settings.extra_body else name
                    said = describe(fault, self._wire)
                    return ConfigError(f"{call.model} refuses {name} ({said}); change model.{setting}")
        elif fault.kind == "overflow" and fault.window:
            call.dialect = self._learn_window(call, fault.window)
        elif fault.kind == "silent" and await self._is_healthy(call):
            call.resampled = True
            return ModelTimeout(
                f"{call.model} gave {fault.message} to this prompt, though it answers others; "
                "if it is only slow, raise model.timeout in mas.toml"
            )
        elif fault.kind == "broken" and fault.status in _OF_ONE_PROMPT and await self._is_healthy(call):
            # Ollama and vLLM answer 500 when they cannot parse a call, and Gemini 200.
            if "tools" in request and fault.status in (200, 500):
                call.dialect = call.dialect.after_refusal(request, fault)
            return ModelRefusal(f"{call.model} fails on this prompt ({describe(fault, self._wire)})")
        return diagnose(fault, self._wire, call.model)

    def _learn_window(self, call: _Call, window: int) -> ServerDialect:
        if window >= (call.dialect.window or self.traits.window):
            return call.dialect
        self._dialects[call.model] = replace(self._dialects.get(call.model, self._at_first), window=window)
        if call.model == self.traits.name:
            self.traits = self.traits.model_copy(update={"window": window})
        return replace(call.dialect, window=window)

    async def _is_healthy(self, call: _Call) -> bool:
        """A prompt that a server always chokes on must not stop every other task."""
        probe = _PROBE.model_copy(update={"model": call.model})
        request = replace(call.dialect, reasoning_room=0).request(probe, self.traits, self._extra)
        job = Job(probe, request, call.account, min(_PROBE_SECONDS, self._settings.timeout), urgent=True)
        return isinstance(await self._sender.once(job), ServerAnswer)

    def _out_of_room(self, call: _Call, limit: int) -> str:
        window = call.dialect.window or self.traits.window
        cure = "lower --effort, or set model.reasoning_effort"
        if call.dialect.worded(call.prompt).size + limit >= window:
            cure = f"its window of {window:,} tokens leaves no more, so raise that at the server or {cure}"
        return f"{call.model} spent all its {limit:,} tokens on reasoning; {cure}"


def _is_call(text: str, prompt: Prompt) -> bool:
    try:
        return {call.name for call in calls_in(text)[1]} <= {tool.name for tool in prompt.tools}
    except ValueError:
        return False
