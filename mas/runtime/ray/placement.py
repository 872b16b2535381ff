"""Creating a run's actors, and placing them on the cluster's nodes."""

import math
import os
from collections.abc import Iterable
from pkgutil import resolve_name
from typing import Any, NamedTuple

from mas.config.settings import WorkerSettings
from mas.journal.records import Json
from mas.logs import log
from mas.messages.base import Role
from mas.runtime.ray.actors import Analyst
from mas.runtime.ray.cluster import SECRETS
from mas.runtime.ray.workspace import Workspace

SHARED_NAMESPACE = "mas"
"""The namespace of the team that `mas up` keeps, whose actors are reused."""
_CPUS = 2
_MEMORY_MB = 3000
"""What one query may take before it is killed."""
_MOST = 256


class PoolSize(NamedTuple):
    least: int
    most: int
    cpus: int = 0
    """For each worker. None are asked for on a private cluster, whose workers all run on this machine."""
    memory: int = 0
    nodes: int = 0
    """How many had the CPUs for a worker when the run began."""

    def share(self, tasks: int) -> int:
        """How many a worker takes before another is wanted.

        A task mostly waits for the model, so two share a CPU, but not while a node has no worker.
        """
        cpus = self.cpus or _CPUS
        return min(2 * cpus, max(cpus, math.ceil(tasks / self.nodes))) if self.nodes else 2 * cpus


def private_size(settings: WorkerSettings) -> PoolSize:
    most = settings.max or max(1, (os.cpu_count() or 1) // 2)
    return PoolSize(min(4, most), most)


def cluster_size(settings: WorkerSettings, nodes: Iterable[Json]) -> PoolSize:
    """`nodes` are their resources. Unless set, a worker is small enough for each node that has a CPU."""
    offers = [node for node in nodes if node.get("CPU", 0) >= 1]
    cpus = settings.cpus or int(min([_CPUS, *(node["CPU"] for node in offers)]))
    fitting = (node.get("memory", 0) / max(1, node["CPU"] // cpus) / 1e6 for node in offers)
    memory = settings.memory_mb or int(min([_MEMORY_MB, *fitting]))
    large = sum(node["CPU"] >= cpus for node in offers)
    return PoolSize(1, settings.max or _MOST, cpus, memory * 10**6, large)


class Actors:
    """An actor starts when it is first asked for."""

    def __init__(
        self,
        namespace: str,
        workers: WorkerSettings | None = None,
        *,
        private: bool = True,
        shared: bool = False,
    ) -> None:
        """With `shared`, those that `mas up` keeps are used."""
        import ray

        self._namespace, self._shared = namespace, shared
        # Actors inherit the environment that a job was submitted with.
        inherited = ray.get_runtime_context().runtime_env.get("env_vars", {})
        self._blanked = {name: "" for name in SECRETS if inherited.get(name)}
        if self._blanked:
            log.warning(
                "Ray sends a job's runtime_env to every node; keep secrets out of it", names=[*self._blanked]
            )
        self.here: str = ray.get_runtime_context().get_node_id()
        listed: list[Json] = ray.nodes()  # type: ignore[no-untyped-call]
        nodes = {node["NodeID"]: node["Resources"] for node in listed if node["Alive"]}
        self._nodes = sorted(nodes, key=lambda id: id != self.here)
        workers = workers or WorkerSettings()
        self.size = private_size(workers) if private else cluster_size(workers, nodes.values())
        # Ray adds methods to the class that it is given, so it gets subclasses.
        self._workspace: Any = ray.remote(type("Workspace", (Workspace,), {}))
        self._analyst: Any = ray.remote(type("Analyst", (Analyst,), {}))
        self.analysts: dict[tuple[int, Role], Any] = {}
        """By team and role."""

    def start(self, roles: Iterable[Role], teams: int = 1) -> list[Any]:
        return [self.analyst(role, team) for role in roles for team in range(teams)]

    def analyst(self, role: Role, team: int) -> Any:
        if (team, role) not in self.analysts:
            name, node = f"{role}-{team + 1}" if team else role, self._nodes[team % len(self._nodes)]
            # One byte, since Ray ignores the soft affinity of an actor that asks for nothing.
            place = {"memory": 1, "scheduling_strategy": _on(node, soft=True)}
            options = self._options(name, self._shared) | place
            self.analysts[team, role] = self._analyst.options(**options).remote()
            self.analysts[team, role].retitle.options(enable_task_events=False).remote()
        return self.analysts[team, role]

    def worker(self, number: int | str, *, here: bool = False) -> Any:
        """`here` is on the command's node, whether or not that offers any CPU."""
        kept = self._shared and number in range(1, private_size(WorkerSettings()).least + 1)
        place: Json = {"scheduling_strategy": _on(self.here, soft=False)}
        if self.size.cpus and not here:
            place = {"num_cpus": self.size.cpus, "memory": self.size.memory, "scheduling_strategy": "SPREAD"}
        options = self._options(f"workspace-{number}", kept) | place
        return self._workspace.options(max_concurrency=8, **options).remote()

    def room(self) -> int:
        """How many more data workers could start now."""
        if not self.size.cpus:
            return self.size.most
        free = resolve_name("ray._private.state:available_resources_per_node")().values()
        cpus, memory = self.size.cpus, self.size.memory or 1
        return sum(int(min(node.get("CPU", 0) // cpus, node.get("memory", 0) // memory)) for node in free)

    def _options(self, name: str, kept: bool) -> Json:
        # Ray never retries a call: only the bus knows which turns the journal already has.
        return {
            "name": name,
            "namespace": SHARED_NAMESPACE if kept else self._namespace,
            "get_if_exists": kept,
            "num_cpus": 0,
            "max_restarts": -1,
            "runtime_env": {"env_vars": self._blanked} if self._blanked else None,
        }


def _on(node: str, *, soft: bool) -> Any:
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    return NodeAffinitySchedulingStrategy(node, soft=soft)
