"""A run's data workers: how many there are, and which one has a task.

A worker is an actor that asks Ray for CPUs and memory. One that finds no room stays pending, so it starts on
a node that joins later, and an autoscaler sees the demand.
"""

import asyncio
import math
import time
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from typing import Any

from mas.data.service.shipping import Needs
from mas.journal.code_version import package_digest
from mas.logs import log
from mas.runtime.base import ClusterLost
from mas.runtime.ray.calls import Calls
from mas.runtime.ray.placement import Actors

START_SECONDS = 60.0
"""How long tasks wait for a worker that the cluster has room for, before they make do with another."""
RESTART_SECONDS = 15.0
"""The same for one that died, if no other is ready."""
IDLE_SECONDS = 60.0
"""After this a worker with no task gives its CPUs back, if the run has more than it needs."""


@dataclass(eq=False)
class Worker:
    actor: Any
    due: float
    """Until when it is worth waiting for."""
    node: str | None = None
    """None while it starts, or starts again."""
    starts: int = 0
    tasks: set[str] = field(default_factory=set)
    idle_since: float = field(default_factory=time.monotonic)
    loading: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(3))
    """Tasks load their data a few at a time, so that the first can call the model while the rest load."""
    introduction: Any = None
    """The call that it answers when it is ready."""
    followed: bool = False
    """Whether that answer wakes the tasks that wait."""


def best(
    workers: list[Worker], weights: Mapping[str, int], loaded: Mapping[str, set[str]], share: int
) -> Worker:
    """The least busy, where a node that has not loaded most of the data counts as `share` tasks busier."""

    def cost(worker: Worker) -> tuple[int, bool]:
        known = loaded.get(worker.node or "", ())
        cold = 2 * sum(size for content, size in weights.items() if content in known) < sum(weights.values())
        return len(worker.tasks) + share * cold, cold

    return min(workers, key=cost)


class WorkerPool:
    def __init__(self, actors: Actors, calls: Calls) -> None:
        self._actors, self._calls = actors, calls
        self._numbers = count(1)
        self._waiting = 0
        self._loaded: defaultdict[str, set[str]] = defaultdict(set)
        self._growing = asyncio.Lock()
        self._changed = asyncio.Event()
        self._workers: list[Worker] = []
        self.local: Worker | None = None
        """On the command's node, asking for nothing. It has what no other worker can take."""
        self._add(actors.size.least, actors.room())

    async def assign(self, task: str, needs: Needs) -> Worker:
        """A worker that is ready. It counts the task as its own until `release`."""
        self._waiting += not needs.stays
        try:
            while not (worker := await self._choose(task, needs)):
                await self._until_one_starts()
        finally:
            self._waiting -= not needs.stays
        assert worker.node
        worker.tasks.add(task)
        self._loaded[worker.node].update(needs.weights)
        return worker

    def release(self, task: str, worker: Worker) -> None:
        worker.tasks.discard(task)
        self._changed.set()
        worker.idle_since = time.monotonic()
        if self._actors.size.cpus and not worker.tasks:
            asyncio.get_running_loop().call_later(IDLE_SECONDS + 0.1, self._shrink)

    def lost(self, worker: Worker, starts: int) -> None:
        """Ray starts it again, on any node that has room. Several calls may report one death."""
        if worker.starts != starts:
            return
        log.info("a data worker died", node=worker.node, tasks=len(worker.tasks))
        worker.starts += 1
        worker.tasks.clear()
        # Its whole node may be gone, so the others there must answer before they get another task.
        doubted = [w for w in (*self._workers, self.local) if w and w.node and w.node == worker.node]
        for each in doubted:
            each.node = None
            self._introduce(each)
        due = 0 if self.ready() else time.monotonic() + RESTART_SECONDS
        for each in doubted:
            each.due = due

    def ready(self) -> list[Worker]:
        for worker in self._starting():
            if worker.introduction.done():
                self._admit(worker)
        return [worker for worker in self._workers if worker.node]

    def close(self) -> None:
        self._workers.clear()

    async def _choose(self, task: str, needs: Needs) -> Worker | None:
        if not needs.stays:
            await self._grow()
        ready = self.ready()
        if not needs.stays:
            if free := [worker for worker in ready if len(worker.tasks) < self._share]:
                return best(free, needs.weights, self._loaded, self._share)
            if any(not worker.node and worker.due > time.monotonic() for worker in self._workers):
                return None
            if ready:
                return best(ready, needs.weights, self._loaded, self._share)
            if not self._actors.size.cpus:  # they are on this node, so no other would start sooner
                return None
        if not self.local:
            if not needs.stays:
                size = {"cpus": self._actors.size.cpus, "memory_mb": self._actors.size.memory // 10**6}
                log.warning("no node has room for a data worker, so the command's node stands in", **size)
            self.local = Worker(self._actors.worker("local", here=True), math.inf)
            self._introduce(self.local)
        return self.local if self.local.node else None

    @property
    def _tasks(self) -> int:
        return self._waiting + sum(len(worker.tasks) for worker in self._workers)

    @property
    def _share(self) -> int:
        return self._actors.size.share(self._tasks)

    def _wanted(self) -> int:
        size = self._actors.size
        return max(size.least, min(size.most, math.ceil(self._tasks / self._share)))

    async def _grow(self) -> None:
        async with self._growing:
            if self._wanted() > len(self._workers):
                await self._calls.check_cluster()  # asking Ray anything blocks until the cluster answers
                if not self._calls.silent_since:
                    room = await asyncio.to_thread(self._actors.room)
                    self._add(self._wanted() - len(self._workers), room)

    def _add(self, more: int, room: int) -> None:
        """`room` is for how many workers the cluster has, with those of this pool that have started."""
        now = time.monotonic()
        room -= sum(1 for worker in self._workers if not worker.node and worker.due > now)
        for number in range(more):
            actor = self._actors.worker(next(self._numbers))
            self._workers.append(Worker(actor, now + START_SECONDS if number < room else 0))
            self._introduce(self._workers[-1])

    def _shrink(self) -> None:
        import ray

        long_ago = time.monotonic() - IDLE_SECONDS
        spare = [w for w in self._workers if not w.node or (not w.tasks and w.idle_since <= long_ago)]
        spare.sort(key=lambda worker: worker.node is not None)
        for worker in spare[: max(0, len(self._workers) - self._wanted())]:
            self._workers.remove(worker)
            asyncio.get_running_loop().run_in_executor(None, ray.kill, worker.actor)

    def _introduce(self, worker: Worker) -> None:
        call = worker.actor.introduce.options(max_task_retries=-1)
        worker.introduction = call.remote(0 if worker is self.local else self._actors.size.cpus).future()
        worker.followed = False

    def _starting(self) -> list[Worker]:
        return [worker for worker in (*self._workers, self.local) if worker and not worker.node]

    def _admit(self, worker: Worker) -> None:
        if error := worker.introduction.exception():
            cause = str(error).strip().splitlines()[-1]
            raise ClusterLost(f"a data worker did not start ({cause}); install mas on every node")
        node, code = worker.introduction.result()
        if code != package_digest():
            raise ClusterLost("a node has another version of mas; install this one on every node")
        worker.node, worker.idle_since = node, time.monotonic()

    async def _until_one_starts(self) -> None:
        """Or until one has room, and for a second at most."""
        self._changed.clear()
        for worker in self._starting():
            if not worker.followed:
                worker.followed = True
                started = asyncio.wrap_future(worker.introduction)
                started.add_done_callback(self._wake)
        with suppress(TimeoutError):
            await asyncio.wait_for(self._changed.wait(), 1)
        await self._calls.check_cluster(unless_within=1)

    def _wake(self, started: asyncio.Future[Any]) -> None:
        if not started.cancelled():
            started.exception()  # `_admit` reports it
        self._changed.set()
