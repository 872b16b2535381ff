"""Where the analysts and the workspace workers run."""

from collections.abc import Callable, Iterable
from typing import Any, Protocol

from mas.data.service.worker import DataJob
from mas.errors import ConfigError, MasError
from mas.journal.records import Json
from mas.messages.base import Role
from mas.runtime.agent_host import Occasion, Step
from mas.runtime.status import Activity


class WorkerDied(Exception):
    """The process behind a call is gone. The call may or may not have run."""


class ClusterLost(MasError):
    """The whole cluster is gone. That is no fault of a task, so the run stops and can be carried on."""


class RayDidNotStart(ConfigError):
    """The inline runtime may still work."""


class Runtime(Protocol):
    dashboard: str | None

    async def call(self, role: Role, occasion: Occasion, method: str, *arguments: Any) -> Step:
        """Call a method of the analyst's AgentHost."""

    async def work(self, job: DataJob) -> tuple[Json, bytes | None]: ...

    def watch(self, task: str, activities: Callable[[], Iterable[Activity]]) -> None:
        """`activities` tells what the task's analysts are doing, until the task is forgotten."""

    def forget(self, task: str) -> None:
        """Free what is held for a task that has ended."""

    def close(self) -> None: ...
