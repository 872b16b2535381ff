"""The one way to a model: it holds the concurrency limit and the only layer of retries."""

import asyncio
import random
import re
import time
from dataclasses import dataclass
from typing import Self

from mas.cancelling import call_off
from mas.config.settings import ModelSettings
from mas.errors import ConfigError, MasError
from mas.llm.diagnosis import describe, diagnose
from mas.llm.discovery import Endpoint, discover
from mas.llm.errors import ModelRefusal, ModelTimeout, Outage, Overflow
from mas.llm.quirks import Request, ServerAnswer, ServerDialect, ServerFault, prompt_size, read_reply
from mas.llm.throttle import Throttle
from mas.llm.wire import Wire
from mas.logs import log
from mas.tools.model import Chat, Completion, Prompt

PAUSES = (0.5, 1.0, 2.0, 4.0, 8.0, 16.0)
"""Seconds before each retry. A rate limit goes on with the last pause until the call's time is spent."""


@dataclass
class _Call:
    prompt: Prompt
    model: str
    seconds_left: float
    """Of the configured timeout, which stands still while the call is queued."""
    sent: int = 0
    setbacks: int = 0
    failures: int = 0


class Gateway:
    """Belongs to the event loop on which it connected."""

    def __init__(self, settings: ModelSettings, wire: Wire, endpoint: Endpoint) -> None:
        self.traits = endpoint.traits
        self.concurrency = endpoint.concurrency
        self._settings = settings
        self._wire = wire
        self._endpoint = endpoint
        self._throttle = Throttle(endpoint.concurrency)
        self._dialects: dict[str, ServerDialect] = {}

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
        """Raises `Overflow`, `ModelTimeout`, `Outage`, `ModelRefusal` or `ConfigError`."""
        model, window = prompt.model or self.traits.name, self.traits.window
        if self._endpoint.truncates and prompt_size(prompt) > window:
            raise Overflow(f"the prompt is too long for {model}, which would drop part of it", window)
        if seconds <= 0:
            raise ModelTimeout(f"no time is left to ask {model}")
        try:
            async with asyncio.timeout(seconds):
                return await self._negotiate(_Call(prompt, model, self._settings.timeout))
        except TimeoutError:
            raise ModelTimeout(f"{model} did not answer in the {seconds:.3g} s that were left") from None

    async def close(self) -> None:
        await self._wire.close()

    async def _negotiate(self, call: _Call) -> Completion:
        """Reword the request until the server takes it."""
        known = dialect = self._dialects.get(call.model, ServerDialect())
        paid_for: list[Completion] = []
        request = self._request(call, dialect)
        while True:
            outcome = await self._persist(call, request)
            if isinstance(outcome, ServerAnswer):
                paid_for.append(outcome.completion)
                if outcome.starved:
                    dialect = dialect.after_starving()
                # Only an answer shows that a change was the cure, and not a guess about a bad request.
                if dialect != known:
                    self._dialects[call.model] = dialect
            elif outcome.kind == "request":
                dialect = dialect.after_refusal(request, outcome)
            previous, request = request, self._request(call, dialect)
            if request != previous:
                log.debug("model request adapted", model=call.model, dialect=dialect)
            elif isinstance(outcome, ServerAnswer):
                return _total(paid_for)
            elif (outcome.kind, outcome.status) == ("broken", 500) and await self._is_healthy(call, dialect):
                raise ModelRefusal(f"{call.model} fails on this prompt ({describe(outcome, self._wire)})")
            else:
                raise self._error(call, outcome)

    async def _is_healthy(self, call: _Call, dialect: ServerDialect) -> bool:
        """A prompt that a server always chokes on must not stop every other task."""
        probe = _Call(Prompt(messages=(Chat(role="user", content="Say OK."),), max_tokens=16), call.model, 30)
        return isinstance(await self._exchange(probe, self._request(probe, dialect)), ServerAnswer)

    def _request(self, call: _Call, dialect: ServerDialect) -> Request:
        return dialect.request(call.prompt, self.traits, self._settings.extra_body)

    async def _persist(self, call: _Call, request: Request) -> ServerAnswer | ServerFault:
        """Repeat the request through faults that may pass."""
        while True:
            async with self._throttle.place(first=call.sent > 0) as ticket:
                call.sent += 1
                started = time.monotonic()
                outcome = await self._exchange(call, request)
                call.seconds_left -= time.monotonic() - started
                if isinstance(outcome, ServerAnswer):
                    self._throttle.succeed()
                    return outcome
                if outcome.overloaded:
                    self._throttle.shrink(ticket)
            # llama.cpp answers 500 when its model takes no images, and Ollama too.
            if (
                outcome.kind != "busy"
                and outcome.names("image|vision|multimodal")
                and any(chat.images for chat in call.prompt.messages)
            ):
                raise ModelRefusal(f"{call.model} cannot take the image ({describe(outcome, self._wire)})")
            # This path worked at the start, so it is a proxy that has lost its server for now.
            if outcome.kind in ("broken", "path"):
                call.failures += 1
            elif outcome.kind != "busy":
                return outcome
            pause = max(PAUSES[min(call.setbacks, len(PAUSES) - 1)] * random.uniform(0.75, 1), outcome.wait)
            if call.failures > len(PAUSES) or pause >= call.seconds_left:
                return outcome
            log.debug("model call retried", cause=describe(outcome, self._wire), pause=round(pause, 2))
            call.setbacks += 1
            call.seconds_left -= pause
            await asyncio.sleep(pause)

    async def _exchange(self, call: _Call, request: Request) -> ServerAnswer | ServerFault:
        """A lost request looks like a slow one, so a second is sent beside it, and the first stays open."""
        path = f"{self._endpoint.base}/chat/completions"
        if call.model != self.traits.name:
            # Azure takes the model from the path.
            path = path.replace(f"/deployments/{self.traits.name}/", f"/deployments/{call.model}/")
        sends = [asyncio.create_task(self._wire.send(path, request))]
        try:
            async with asyncio.timeout(call.seconds_left):
                done, _ = await asyncio.wait(sends, timeout=self._settings.timeout / 2)
                if not done:
                    sends.append(asyncio.create_task(self._wire.send(path, request)))
                waiting = set(sends)
                while True:
                    done, waiting = await asyncio.wait(waiting, return_when=asyncio.FIRST_COMPLETED)
                    outcomes = [read_reply(send.result(), call.prompt) for send in done]
                    answers = [outcome for outcome in outcomes if isinstance(outcome, ServerAnswer)]
                    if answers or not waiting:
                        return (answers or outcomes)[0]
        except TimeoutError:
            raise Outage(
                f"the model server at {self._wire.origin} gave no answer in {self._settings.timeout:g} s; "
                "if it is only slow, raise model.timeout in mas.toml"
            ) from None
        finally:
            await call_off(sends)

    def _error(self, call: _Call, fault: ServerFault) -> MasError:
        if fault.kind == "request":
            for name in self._settings.extra_body:
                if fault.names(rf"\b{re.escape(name)}\b"):
                    said = describe(fault, self._wire)
                    return ConfigError(f"{call.model} refuses {name} ({said}); change model.extra_body")
        return diagnose(fault, self._wire, call.model)


def _total(completions: list[Completion]) -> Completion:
    """The last reply, at the cost of them all."""
    cost = {
        "prompt_tokens": sum(completion.prompt_tokens for completion in completions),
        "completion_tokens": sum(completion.completion_tokens for completion in completions),
        "estimated": any(completion.estimated for completion in completions),
    }
    return completions[-1].model_copy(update=cost)
