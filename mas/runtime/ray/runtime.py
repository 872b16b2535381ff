"""Each analyst as a named, long-lived Ray actor, beside actors that hold the workspaces."""

import asyncio
import pickle
import secrets
import time
import zlib
from collections import Counter, defaultdict
from collections.abc import Mapping
from contextlib import ExitStack, nullcontext, suppress
from typing import Any

from mas.agents.base import Policy
from mas.data.service.worker import DataJob
from mas.errors import ConfigError
from mas.journal.code_version import package_digest
from mas.journal.records import Json
from mas.messages.base import Role
from mas.runtime.agent_host import Occasion, Step, Waiting
from mas.runtime.base import ClusterLost, WorkerDied
from mas.runtime.ray.cluster import Cluster, joined_cluster, knock, local_cluster
from mas.runtime.ray.placement import SHARED_NAMESPACE, Actors

_FIRST = ("coordinator", "explorer", "resolver", "schema", "domain", "synthesizer")
_ON_DEMAND = ("investigator", "document", "vision")
_START_SECONDS = 300
_HEAD_SECONDS = 60
"""How long the head of a user's cluster may be away, since that can be set up to restart."""
_NAMED_TASKS = 120
"""Ray keeps a series of metrics for each name of a call and never frees it."""


class RayRuntime:
    def __init__(
        self, policies: Mapping[Role, Policy], cluster: Cluster | None = None, teams: int = 1
    ) -> None:
        """Without a `cluster`, a private one is started."""
        self._run = secrets.token_hex(4)
        self._policies = {role: policy.model_dump_json() for role, policy in policies.items()}
        self._teams = teams
        self._team_of: dict[str, int] = {}
        self._named: set[str] = set()
        self._ended: defaultdict[tuple[int, Role], list[str]] = defaultdict(list)
        """Tasks that an analyst is to forget. It is told with its next step, which saves a call."""
        self._shared = bool(cluster and cluster.shared)
        self._patience = _HEAD_SECONDS if cluster and not cluster.shared else 0
        self._silent_since: float | None = None
        with ExitStack() as cleanup:
            reached = cleanup.enter_context(joined_cluster(cluster) if cluster else local_cluster())
            self.dashboard, self._address = reached.dashboard, reached.address
            import ray

            self._deaths = (ray.exceptions.RayActorError, ray.exceptions.ActorUnavailableError)
            self._actors = Actors(SHARED_NAMESPACE if self._shared else f"mas-{self._run}")
            # A process takes a core for a second to start, so the others start while the model is busy.
            self._actors.start([role for role in _FIRST if role in policies], teams)
            # Tasks load their data a few at a time, so that the first can call the model while the rest load.
            self._opening = asyncio.Semaphore(3 * len(self._actors.workers))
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
            self._check_cluster()  # creating an actor blocks until the cluster answers
        actor, name = self._actors.analyst(role, team), self._name(occasion.task, occasion.type)
        step: Step = pickle.loads(await self._call(actor, name, "step", pickle.dumps(order)))
        if self._later and isinstance(step, Waiting) and any(e.tool == "AskModel" for e in step.effects):
            self._check_cluster()
            self._actors.start(self._later, self._teams)
            self._later = []
        return step

    async def work(self, job: DataJob) -> tuple[Json, bytes | None]:
        task = job.access.task
        job = job._replace(access=job.access._replace(task=f"{self._run}/{task}"))
        async with self._opening if job.tool == "LoadCatalog" else nullcontext():
            outcome, content = await self._call(
                self._worker_of(task), self._name(task, job.tool), "perform", job
            )
        return outcome, content

    def forget(self, task: str) -> None:
        team = self._team_of.pop(task, 0)
        for place in self._actors.analysts:
            if place[0] == team:
                self._ended[place].append(task)
        self._worker_of(task).release.remote(f"{self._run}/{task}")

    def close(self) -> None:
        import ray

        with self._cleanup:
            if self._shared and self._silent_since is None:
                calls = [actor.forget.remote(self._run, None) for actor in self._actors.analysts.values()]
                ray.wait(calls, num_returns=len(calls), timeout=2)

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

    def _name(self, task: str, what: str) -> str:
        if len(self._named) < _NAMED_TASKS:
            self._named.add(task)
        return f"{task} {what}" if task in self._named else f"task {what}"

    def _worker_of(self, task: str) -> Any:
        return self._actors.workers[zlib.crc32(task.encode()) % len(self._actors.workers)]

    async def _call(self, actor: Any, name: str, method: str, *arguments: Any) -> Any:
        try:
            return await self._result(getattr(actor, method).options(name=name).remote(*arguments))
        except self._deaths as death:
            with suppress(*self._deaths):
                await self._result(actor.__ray_ready__.options(max_task_retries=-1).remote())
            raise WorkerDied from death

    async def _result(self, reference: Any) -> Any:
        """Ray would wait for ever on a cluster that is gone."""
        result = asyncio.wrap_future(reference.future())
        try:
            while not (await asyncio.wait([result], timeout=1))[0]:
                self._check_cluster()
        finally:
            result.cancel()
        if result.exception():
            self._check_cluster()
        return result.result()

    def _check_cluster(self) -> None:
        now = time.monotonic()
        try:
            knock(self._address)
        except OSError:
            self._silent_since = self._silent_since or now
            if now - self._silent_since >= self._patience:
                what = "the team that mas up kept" if self._shared else f"the Ray cluster at {self._address}"
                raise ClusterLost(f"{what} has stopped, so the unfinished tasks are suspended") from None
        else:
            self._silent_since = None
