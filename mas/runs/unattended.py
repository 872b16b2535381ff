"""A run that nobody watches: it carries on after any fault, and delivers each prediction as it is ready."""

import asyncio
import math
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from mas.config.settings import Settings
from mas.errors import ConfigError
from mas.files import write_atomically
from mas.journal.records import Record
from mas.llm.errors import Unreachable
from mas.logs import log
from mas.runs.batch import run_tasks
from mas.runs.tasks import Task
from mas.runs.team import Watcher
from mas.runtime.base import RayDidNotStart
from mas.traces.trace import Overview

PATIENCE_SECONDS = 1800
"""With no deadline, how long it keeps trying while no task ends."""
FIRST_WAIT_SECONDS, LONGEST_WAIT_SECONDS = 1.0, 30.0
_PREDICTION = "prediction.csv"


class UnattendedRun(Watcher):
    """The run is kept in `folder`, and `output` gets `<task>/prediction.csv` and nothing else."""

    def __init__(
        self, tasks: Sequence[Task], folder: Path, output: Path, settings: Settings, watcher: Watcher
    ) -> None:
        self._tasks = list(tasks)
        self._folder = folder
        self._output = output
        self._settings = settings
        self._watcher = watcher
        self._deadline = time.monotonic() + (settings.limits.run_seconds or math.inf)
        self._progressed = time.monotonic()
        self._wait = FIRST_WAIT_SECONDS
        self._touched: set[str] = set()
        self._failed = False

    async def run(self) -> None:
        """Failed tasks get one more try at the end, since an outage may have used up their time."""
        try:
            for task in self._tasks:
                self._deliver(task.id)
            await self._persist(retry_failed=False)
            if self._failed and time.monotonic() < self._deadline:
                await self._persist(retry_failed=True)
        finally:
            for task in self._tasks:  # a suspended task may have a provisional prediction
                self._deliver(task.id)

    def notice(self, text: str) -> None:
        self._watcher.notice(text)

    def begin(self, tasks: int) -> None:
        log.info("started", tasks=tasks)

    def record(self, task: str, record: Record) -> None:
        self._touched.add(task)

    def end(self, overview: Overview) -> None:
        task = overview.task_id
        self._failed |= overview.status == "failed"
        self._progressed, self._wait = time.monotonic(), FIRST_WAIT_SECONDS
        if not self._deliver(task):
            (self._output / task / _PREDICTION).unlink(missing_ok=True)
            with suppress(OSError):
                (self._output / task).rmdir()
        self.notice(f"{task} {overview.status}")

    async def _persist(self, *, retry_failed: bool) -> None:
        while True:
            try:
                await self._attempt(retry_failed)
                return
            except RayDidNotStart as error:
                log.warning("carrying on without Ray", cause=str(error))
                self._settings = self._settings.model_copy(update={"runtime": "inline"})
            except Exception as error:
                lasting = isinstance(error, ConfigError) and not isinstance(error, Unreachable)
                limit = self._progressed + PATIENCE_SECONDS if self._deadline == math.inf else self._deadline
                if lasting or time.monotonic() + self._wait >= limit:
                    raise
                # Only its kind is logged, since a server's message may quote a prompt.
                log.info("interrupted", cause=type(error).__name__, wait=self._wait)
                self.notice(f"{error}\nTrying again in {self._wait:g} s.")
                await asyncio.sleep(self._wait)
                self._wait = min(2 * self._wait, LONGEST_WAIT_SECONDS)
                # If one of the tasks in flight brought the fault about, it must not hold up the others.
                self._tasks.sort(key=lambda task: task.id in self._touched)
                self._touched.clear()

    async def _attempt(self, retry_failed: bool) -> None:
        settings = self._settings
        if settings.limits.run_seconds:
            left = max(1.0, self._deadline - time.monotonic())
            settings = settings.model_copy(
                update={"limits": settings.limits.model_copy(update={"run_seconds": left})}
            )
        await run_tasks(
            self._tasks, self._folder, settings, resume=True, retry_failed=retry_failed, watcher=self
        )

    def _deliver(self, task: str) -> bool:
        """Whether the task has a prediction."""
        source, target = self._folder / task / _PREDICTION, self._output / task / _PREDICTION
        for draft in target.parent.glob(f".{_PREDICTION}.*"):  # of a process that was killed as it wrote
            draft.unlink()
        if not source.is_file():
            return False
        content = source.read_bytes()
        if not (target.is_file() and target.read_bytes() == content):
            target.parent.mkdir(exist_ok=True)
            write_atomically(target, content)
        return True
