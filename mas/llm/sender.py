"""Gets one request through to a server: within the throttle and the budget, and past faults that may pass."""

import asyncio
import random
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import NamedTuple

from mas.cancelling import call_off
from mas.llm.account import Account
from mas.llm.diagnosis import describe
from mas.llm.dialect import Request, resampled
from mas.llm.discovery import Endpoint
from mas.llm.errors import ModelRefusal
from mas.llm.faults import ServerFault
from mas.llm.replies import ServerAnswer, billed, read_reply
from mas.llm.throttle import Throttle
from mas.llm.wire import Wire, count
from mas.logs import log
from mas.tools.effects import ToolFailure
from mas.tools.model import Prompt, Spend

PAUSES = (0.5, 1.0, 2.0, 4.0, 8.0, 16.0)
"""Seconds before each retry. A rate limit goes on with the last pause until the request's time is spent."""
_IMAGE_TOKENS = 2000

Outcome = ServerAnswer | ServerFault


@dataclass
class Job:
    prompt: Prompt
    """As it is worded for this server."""
    request: Request
    account: Account
    seconds: float
    """For the request and its retries. Time in a queue does not count."""
    urgent: bool = False
    """Its call has already waited its turn once."""
    unseen_tokens: int = 0
    """What the server is taken to have written for a request that is abandoned."""

    @property
    def model(self) -> str:
        return str(self.request["model"])

    @property
    def limit_name(self) -> str:
        return "max_completion_tokens" if "max_completion_tokens" in self.request else "max_tokens"

    def limit_in(self, request: Request) -> int:
        return count(request.get(self.limit_name)) or self.prompt.max_tokens


class _Admission(NamedTuple):
    request: Request
    """With a lower limit than was asked for, if the money is short."""
    ticket: int


class Sender:
    def __init__(self, wire: Wire, endpoint: Endpoint) -> None:
        self._wire = wire
        self._endpoint = endpoint
        self._throttle = Throttle(endpoint.concurrency)

    async def persist(self, job: Job) -> Outcome:
        """Repeat the request through faults that may pass."""
        seconds, setbacks, failures = job.seconds, 0, 0
        while True:
            async with self._admitted(job, job.request) as admission:
                started = time.monotonic()
                outcome = await self._exchange(job, admission, seconds)
                seconds -= time.monotonic() - started
            if isinstance(outcome, ServerAnswer):
                return outcome
            # llama.cpp answers 500 when its model takes no images, and Ollama too.
            if (
                outcome.kind != "busy"
                and outcome.names("image|vision|multimodal")
                and any(chat.images for chat in job.prompt.messages)
            ):
                raise ModelRefusal(f"{job.model} cannot take the image ({describe(outcome, self._wire)})")
            # This path worked at the start, so it is a proxy that has lost its server for now.
            if outcome.kind in ("broken", "path"):
                failures += 1
            elif outcome.kind != "busy":
                return outcome
            pause = max(PAUSES[min(setbacks, len(PAUSES) - 1)] * random.uniform(0.75, 1), outcome.wait)
            if failures > len(PAUSES) or pause >= seconds:
                return outcome
            log.debug("model call retried", cause=describe(outcome, self._wire), pause=round(pause, 2))
            setbacks += 1
            seconds -= pause
            job.urgent = True
            await asyncio.sleep(pause)

    async def once(self, job: Job) -> Outcome:
        async with self._admitted(job, job.request) as admission:
            try:
                return await asyncio.wait_for(self._post(job, admission), job.seconds)
            except TimeoutError:
                return _silence(job)

    @asynccontextmanager
    async def _admitted(self, job: Job, request: Request) -> AsyncIterator[_Admission]:
        """Holds a place and the money for the request."""

        def cost_at(limit: int) -> float:
            self._endpoint.prices.require(job.model)
            return self._estimate(job, limit).cost or 0

        limit = job.limit_in(request)
        async with (
            self._throttle.place(first=job.urgent) as ticket,
            job.account.request(limit, cost_at) as afforded,
        ):
            yield _Admission(request if afforded == limit else request | {job.limit_name: afforded}, ticket)

    async def _exchange(self, job: Job, admission: _Admission, seconds: float) -> Outcome:
        """A lost request looks like a slow one, so a second is sent beside it, and the first stays open."""
        first = asyncio.create_task(self._post(job, admission))
        second = asyncio.create_task(self._hedge(job, after=job.seconds / 2))
        try:
            async with asyncio.timeout(seconds):
                await asyncio.wait((first, second), return_when=asyncio.FIRST_COMPLETED)
                outcome = second.result() if second.done() else None
                if not isinstance(outcome, ServerAnswer):
                    outcome = await asyncio.shield(first)
            if isinstance(outcome, ServerAnswer):
                job.unseen_tokens = outcome.completion.completion_tokens
            return outcome
        except TimeoutError:
            job.unseen_tokens = job.limit_in(admission.request)
            return _silence(job)
        finally:
            await call_off([first, second])

    async def _hedge(self, job: Job, after: float) -> Outcome | None:
        """It is sampled anew, since the first may be slow because its reasoning has fallen into a loop."""
        await asyncio.sleep(after)
        try:
            async with self._admitted(job, resampled(job.request)) as admission:
                return await self._post(job, admission)
        except ToolFailure:
            return None

    async def _post(self, job: Job, admission: _Admission) -> Outcome:
        path = f"{self._endpoint.base}/chat/completions"
        # Azure takes the model from the path.
        path = path.replace(f"/deployments/{self._endpoint.traits.name}/", f"/deployments/{job.model}/")
        request, ticket = admission
        try:
            reply = await self._wire.send(path, request)
        except asyncio.CancelledError:
            # Hanging up does not stop the bill.
            job.account.pay(self._estimate(job, job.unseen_tokens))
            raise
        outcome = read_reply(reply, job.prompt, job.limit_in(request))
        if isinstance(outcome, ServerAnswer):
            self._throttle.succeed()
            job.account.pay(self._endpoint.prices.priced(job.model, outcome.completion))
            return outcome
        if outcome.overloaded:
            self._throttle.shrink(ticket)
        if spend := billed(reply, job.prompt):
            job.account.pay(self._endpoint.prices.priced(job.model, spend))
        elif (outcome.kind, outcome.status) == ("filter", 200):
            job.account.pay(self._estimate(job, 0))
        return outcome

    def _estimate(self, job: Job, written: int) -> Spend:
        read = job.prompt.size + _IMAGE_TOKENS * sum(len(chat.images) for chat in job.prompt.messages)
        spend = Spend(prompt_tokens=read, completion_tokens=written, estimated=True)
        return self._endpoint.prices.priced(job.model, spend)


def _silence(job: Job) -> ServerFault:
    return ServerFault("silent", 0, f"no answer in {job.seconds:g} s")
