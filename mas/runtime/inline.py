"""The analysts and a data worker in this process."""

import asyncio
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from mas.agents.base import Policy
from mas.data.service.worker import DataJob, DataWorker
from mas.journal.records import Json
from mas.messages.base import Role
from mas.runtime.agent_host import AgentHost, Occasion, Step
from mas.runtime.status import Activity


class InlineRuntime:
    dashboard: str | None = None

    def __init__(self, policies: Mapping[Role, Policy]) -> None:
        self._hosts = {role: AgentHost(policy.model_dump(mode="json")) for role, policy in policies.items()}
        self._worker = DataWorker()
        self._threads = ThreadPoolExecutor(8, "workspace")

    async def call(self, role: Role, occasion: Occasion, method: str, *arguments: Any) -> Step:
        step: Step = getattr(self._hosts[role], method)(*arguments)
        return step

    async def work(self, job: DataJob) -> tuple[Json, bytes | None]:
        return await asyncio.wrap_future(self._threads.submit(self._worker.perform, job))

    def watch(self, task: str, activities: Callable[[], Iterable[Activity]]) -> None:
        """There is no dashboard to show them in."""

    def forget(self, task: str) -> None:
        for host in self._hosts.values():
            host.forget(task)
        self._threads.submit(self._worker.release, task)

    def close(self) -> None:
        self._worker.close()
        self._threads.shutdown(cancel_futures=True)
