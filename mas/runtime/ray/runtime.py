"""Each analyst as a named, long-lived Ray actor, beside actors that hold the workspaces."""

import asyncio
import pickle
import secrets
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack, suppress
from typing import Any

from mas.agents.base import Policy
from mas.config.settings import WorkerSettings
from mas.data.service.worker import DataJob
from mas.errors import ConfigError
from mas.journal.code_version import package_digest
from mas.journal.records import Json
from mas.messages.base import Role
from mas.runtime.agent_host import Occasion, Step, Waiting
from mas.runtime.base import WorkerDied
from mas.runtime.ray.calls import Calls
from mas.runtime.ray.cluster import Cluster, joined_cluster, local_cluster
from mas.runtime.ray.jobs import DataJobs
from mas.runtime.ray.placement import Actors
from mas.runtime.status import Activity, Status, status_of

_FIRST = ("coordinator", "explorer", "resolver", "schema", "domain", "synthesizer", "executor")
_ON_DEMAND = ("investigator", "document", "vision")
_START_SECONDS = 300
_HEAD_SECONDS = 60
"""How long the head of a user's cluster may be away, since that can be set up to restart."""
_STATUS_SECONDS = 2
"""The dashboard reads a node's processes every 5 s."""


class RayRuntime:
    def __init__(
        self,
        policies: Mapping[Role, Policy],
        cluster: Cluster | None = None,
        teams: int = 1,
        workers: WorkerSettings | None = None,
    ) -> None:
        """Without a `cluster`, a private one is started."""
        self._run = secrets.token_hex(4)
        self._policies = {role: policy.model_dump_json() for role, policy in policies.items()}
        self._teams = teams
        self._team_of: dict[str, int] = {}
        self._ended: defaultdict[tuple[int, Role], list[str]] = defaultdict(list)
        """Tasks that an analyst is to forget. It is told with its next step, which saves a call."""
        self._watched: dict[str, Callable[[], Iterable[Activity]]] = {}
        self._shown: dict[tuple[int, Role], Status] = {}
        self._next_showing: asyncio.TimerHandle | None = None
        self._shared = bool(cluster and cluster.shared)
        private, workers = not cluster or self._shared, workers or WorkerSettings()
        with ExitStack() as cleanup:
            reached = cleanup.enter_context(joined_cluster(cluster) if cluster else local_cluster())
            self.dashboard, address = reached.dashboard, reached.address
            what = "the team that mas up kept" if self._shared else f"the Ray cluster at {address}"
            self._calls = Calls(address, what, 0 if private else _HEAD_SECONDS)
            self._actors = Actors(f"mas-{self._run}", workers, private=private, shared=self._shared)
            self._jobs = DataJobs(self._run, self._actors, self._calls, workers)
            # A process takes a core for a second to start, so the others start while the model is busy.
            self._actors.start([role for role in _FIRST if role in policies], teams)
            self._later = [role for role in policies if role not in _ON_DEMAND]
            if cluster:
                self._check_code()
            self._cleanup = cleanup.pop_all()

    async def call(self, role: Role, occasion: Occasion, method: str, *arguments: Any) -> Step:
        if occasion.task not in self._team_of:
            load = Counter(self._team_of.values())
            self._team_of[occasion.task] = min(range(self._teams), key=load.__getitem__)
        team = self._team_of[occasion.task]
        policy = self._policies[role] if method == "begin" else None
        order = (self._run, self._ended.pop((team, role), []), policy, occasion, method, arguments)
        if (team, role) not in self._actors.analysts:
            await self._calls.check_cluster()  # creating an actor blocks until the cluster answers
        actor, name = self._actors.analyst(role, team), self._calls.name(occasion.task, occasion.type)
        try:
            reply = await self._calls.result(actor.step.options(name=name).remote(pickle.dumps(order)))
        except self._calls.deaths as death:
            self._shown.pop((team, role), None)
            with suppress(*self._calls.deaths):
                await self._calls.result(actor.__ray_ready__.options(max_task_retries=-1).remote())
            raise WorkerDied from death
        step: Step = pickle.loads(reply)
        if self._later and isinstance(step, Waiting) and any(e.tool == "AskModel" for e in step.effects):
            later, self._later = self._later, []
            await self._calls.check_cluster()
            self._actors.start(later, self._teams)
        return step

    async def work(self, job: DataJob) -> tuple[Json, bytes | None]:
        return await self._jobs.perform(job)

    def watch(self, task: str, activities: Callable[[], Iterable[Activity]]) -> None:
        self._watched[task] = activities
        if not self._next_showing:
            self._next_showing = asyncio.get_running_loop().call_later(_STATUS_SECONDS, self._show)

    def forget(self, task: str) -> None:
        self._watched.pop(task, None)
        team = self._team_of.pop(task, 0)
        for place in self._actors.analysts:
            if place[0] == team:
                self._ended[place].append(task)
        self._jobs.forget(task)

    def close(self) -> None:
        import ray

        if self._next_showing:
            self._next_showing.cancel()
        self._jobs.close()
        with self._cleanup:
            if self._shared and self._calls.silent_since is None:
                calls = [actor.forget.remote(self._run, None) for actor in self._actors.analysts.values()]
                ray.wait(calls, num_returns=len(calls), timeout=2)

    def _show(self) -> None:
        """Tell each analyst whose status has changed, since the dashboard knows only its process."""
        activities: defaultdict[tuple[int, Role], list[Activity]] = defaultdict(list)
        for task, look in self._watched.items():
            for activity in look():
                activities[self._team_of.get(task, 0), activity.role].append(activity)
        for place, actor in self._actors.analysts.items():
            if (status := status_of(activities[place])) != self._shown.get(place):
                self._shown[place] = status
                actor.show.options(enable_task_events=False).remote(pickle.dumps((self._run, status)))
        loop = asyncio.get_running_loop()
        self._next_showing = loop.call_later(_STATUS_SECONDS, self._show) if self._watched else None

    def _check_code(self) -> None:
        import ray

        try:
            asked = [self._actors.analyst("coordinator", team).code.remote() for team in range(self._teams)]
            found = ray.get(asked, timeout=_START_SECONDS)
        except ray.exceptions.RayError as error:
            cause = str(error).strip().splitlines()[-1]
            raise ConfigError(f"the analysts did not start ({cause}); install mas on every node") from None
        if set(found) != {package_digest()}:
            raise ConfigError("the cluster has another version of mas; install this one on every node")
