"""Takes a data job to its task's worker, after the files that the worker's node lacks."""

import asyncio
from collections import defaultdict
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mas.config.settings import WorkerSettings
from mas.data.service.shipping import FileChanged, Listing, Needs, listing_of_blob, needs_of, parcels
from mas.data.service.worker import DataJob
from mas.journal.records import Json
from mas.logs import log
from mas.runtime.base import WorkerDied
from mas.runtime.ray.calls import Calls
from mas.runtime.ray.placement import Actors
from mas.runtime.ray.pool import Worker, WorkerPool
from mas.tools import effects as e


@dataclass
class _Placement:
    """A task on one start of one worker."""

    worker: Worker
    starts: int
    node: str
    copies: dict[str, str] = field(default_factory=dict)
    """The node's path for each path of the command's."""
    running: int = 0


@dataclass
class _Task:
    placing: asyncio.Lock = field(default_factory=asyncio.Lock)
    needs: Needs | None = None
    placement: _Placement | None = None


class DataJobs:
    def __init__(self, run: str, actors: Actors, calls: Calls, settings: WorkerSettings) -> None:
        self._run, self._actors, self._calls, self._settings = run, actors, calls, settings
        self._pool = WorkerPool(actors, calls)
        self._tasks: dict[str, _Task] = {}
        self._sending: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        """By node, so that two tasks do not both send a file."""
        self._hashing = asyncio.Semaphore(3)
        """Large files would hold all the loop's threads, which also write results and look up hosts."""

    async def perform(self, job: DataJob) -> tuple[Json, bytes | None]:
        name = job.access.task
        task = self._tasks.setdefault(name, _Task())
        async with task.placing:
            placement = await self._place(task, job)
            try:
                await self._supply(placement, task, job)
            except FileChanged as error:
                task.needs = None
                return e.failed("data", str(error)), None
            placement.running += 1
        try:
            job = job._replace(access=job.access._replace(task=f"{self._run}/{name}"))
            async with placement.worker.loading if job.tool == "LoadCatalog" else nullcontext():
                label = self._calls.name(name, job.tool)
                outcome, content = await self._call(
                    placement, label, "perform_on_copies", job, placement.copies
                )
        finally:
            placement.running -= 1
        return outcome, content

    def forget(self, name: str) -> None:
        if (task := self._tasks.pop(name, None)) and task.placement:
            self._leave(name, task.placement)

    def close(self) -> None:
        self._pool.close()

    async def _place(self, task: _Task, job: DataJob) -> _Placement:
        name, old = job.access.task, task.placement
        if not task.needs and not self._actors.size.cpus:
            task.needs = Needs({})  # every worker is on this node, and has the same cache
        elif not task.needs:
            async with self._hashing:
                task.needs = await asyncio.to_thread(needs_of, job.access, self._settings)
            if task.needs.stays:
                log.info("the data stays on the command's node", task=name, reason=task.needs.stays)
        if old and old.starts == old.worker.starts:
            stand_in = old.worker is self._pool.local and not task.needs.stays
            if not (stand_in and not old.running and self._pool.ready()):
                return old
            self._leave(name, old)
        task.placement = None
        worker = await self._pool.assign(name, task.needs)
        assert worker.node
        task.placement = _Placement(worker, worker.starts, worker.node)
        log.info("placed", task=name, node=worker.node)
        return task.placement

    def _leave(self, name: str, placement: _Placement) -> None:
        if placement.starts == placement.worker.starts:
            self._pool.release(name, placement.worker)
            placement.worker.actor.release.options(enable_task_events=False).remote(f"{self._run}/{name}")

    async def _supply(self, placement: _Placement, task: _Task, job: DataJob) -> None:
        if placement.node == self._actors.here:
            return
        assert task.needs
        name, listing = job.access.task, task.needs.listing
        if listing and listing.folder not in placement.copies:
            placement.copies[listing.folder] = await self._copy(placement, name, listing)
        for blob in (Path(table.file) for table in job.access.added):
            if str(blob) not in placement.copies:
                folder = await self._copy(placement, name, listing_of_blob(blob))
                placement.copies[str(blob)] = str(Path(folder, blob.name))

    async def _copy(self, placement: _Placement, task: str, listing: Listing) -> str:
        label = self._calls.name(task, "files")
        path, missing = await self._call(placement, label, "assemble", listing)
        if missing:
            async with self._sending[placement.node]:
                while missing := (await self._call(placement, label, "assemble", listing))[1]:
                    unsent, size = parcels(listing, missing), 0
                    while parcel := await asyncio.to_thread(next, unsent, None):
                        await self._call(placement, label, "store", self._run, parcel)
                        size += sum(len(piece.data) for piece in parcel)
                    log.info("files sent", task=task, node=placement.node, files=len(missing), bytes=size)
        return str(path)

    async def _call(self, placement: _Placement, label: str, method: str, *arguments: Any) -> Any:
        worker = placement.worker
        if worker.starts != placement.starts:  # a call would wait until some node has room for it again
            raise WorkerDied
        send = worker.actor.on.options(name=label).remote
        try:
            if method == "store":  # Ray copies large arguments before it returns
                return await self._calls.result(
                    await asyncio.to_thread(send, placement.node, method, *arguments)
                )
            return await self._calls.result(send(placement.node, method, *arguments))
        except (*self._calls.deaths, WorkerDied) as death:
            self._pool.lost(worker, placement.starts)
            raise WorkerDied from death
