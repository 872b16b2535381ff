"""Performs the effects that touch data, so that the analysts stay light."""

import threading
from dataclasses import dataclass, field
from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple

from mas.data.service import redaction
from mas.data.service.access import Access
from mas.errors import ConfigError, DataError, QueryError
from mas.tools import effects as e

if TYPE_CHECKING:
    from mas.data.service.task_data import TaskData


class DataJob(NamedTuple):
    access: Access
    tool: str
    request: dict[str, Any]


@dataclass
class _Place:
    opening: threading.Lock = field(default_factory=threading.Lock)
    data: "TaskData | None" = None


class DataWorker:
    """Thread-safe. A task's data is opened on first use, so a restarted worker needs no recovery."""

    def __init__(self) -> None:
        self._places: dict[str, _Place] = {}

    def __repr__(self) -> str:
        return "workspace"

    def warm(self) -> None:
        import_module("mas.data.service.task_data")

    def perform(self, job: DataJob) -> tuple[dict[str, Any], bytes | None]:
        """The outcome, and the blob that it names, if any."""
        effect, private = e.EFFECTS[job.tool].model_validate(job.request), job.access.private
        try:
            data = self._open(job.access)
        except (DataError, ConfigError) as error:
            return e.failed("data", str(error)), None
        try:
            value, content = data.perform(redaction.restrained(effect) if private else effect)
        except (DataError, ConfigError, QueryError) as error:
            kind: e.FailureKind = "query" if isinstance(error, QueryError) else "data"
            return e.failed(kind, redaction.described(error) if private else str(error)), None
        return e.succeeded(effect, redaction.without_cells(value) if private else value), content

    def release(self, task: str) -> None:
        if place := self._places.pop(task, None):
            with place.opening:
                if place.data:
                    place.data.close()

    def close(self) -> None:
        for task in list(self._places):
            self.release(task)

    def _open(self, access: Access) -> "TaskData":
        from mas.data.service.task_data import TaskData

        place = self._places.setdefault(access.task, _Place())
        with place.opening:
            place.data = place.data or TaskData(access)
            place.data.lay_out(access.layouts)
            place.data.overlay(access.added)
            return place.data
