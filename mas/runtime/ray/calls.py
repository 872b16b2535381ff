"""Awaiting Ray's calls, on a cluster that may be gone."""

import asyncio
import math
import time
from typing import Any

from mas.runtime.base import ClusterLost
from mas.runtime.ray.cluster import knock

_NAMED_TASKS = 120
"""Ray keeps a series of metrics for each name of a call and never frees it."""


class Calls:
    def __init__(self, address: str, what: str, patience: float) -> None:
        """`patience` is for how many seconds the head may be away."""
        import ray

        self.deaths = (ray.exceptions.RayActorError, ray.exceptions.ActorUnavailableError)
        self.silent_since: float | None = None
        self._address, self._what, self._patience = address, what, patience
        self._answered = -math.inf
        self._named: set[str] = set()

    def name(self, task: str, what: str) -> str:
        """Of a call, in the dashboard."""
        if len(self._named) < _NAMED_TASKS:
            self._named.add(task)
        return f"{task} {what}" if task in self._named else f"task {what}"

    async def result(self, reference: Any) -> Any:
        """Ray would wait for ever on a cluster that is gone."""
        result = asyncio.wrap_future(reference.future())
        try:
            while not (await asyncio.wait([result], timeout=1))[0]:
                await self.check_cluster(unless_within=1)
        finally:
            result.cancel()
        if result.exception():
            await self.check_cluster()
        return result.result()

    async def check_cluster(self, unless_within: float = 0) -> None:
        now = time.monotonic()
        if now - self._answered < unless_within:
            return
        try:
            await asyncio.to_thread(knock, self._address)
        except OSError:
            self.silent_since = self.silent_since or now
            if now - self.silent_since >= self._patience:
                raise ClusterLost(
                    f"{self._what} has stopped, so the unfinished tasks are suspended"
                ) from None
        else:
            self.silent_since, self._answered = None, now
