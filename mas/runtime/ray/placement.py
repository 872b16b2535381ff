"""Creating a run's actors, and placing them on the cluster's nodes."""

import os
from collections.abc import Iterable
from typing import Any

from mas.data.service.worker import DataWorker
from mas.journal.records import Json
from mas.logs import log
from mas.messages.base import Role
from mas.runtime.ray.actors import Analyst
from mas.runtime.ray.cluster import SECRETS

SHARED_NAMESPACE = "mas"
"""The namespace of the team that `mas up` keeps, whose actors are reused."""


class Actors:
    """The workspace workers start at once, and an analyst when it is first asked for."""

    def __init__(self, namespace: str) -> None:
        import ray

        self._namespace = namespace
        # Actors inherit the environment that a job was submitted with.
        inherited = ray.get_runtime_context().runtime_env.get("env_vars", {})
        self._blanked = {name: "" for name in SECRETS if inherited.get(name)}
        if self._blanked:
            log.warning(
                "Ray sends a job's runtime_env to every node; keep secrets out of it", names=[*self._blanked]
            )
        here = ray.get_runtime_context().get_node_id()
        listed: list[Json] = ray.nodes()  # type: ignore[no-untyped-call]
        self._nodes = sorted((node["NodeID"] for node in listed if node["Alive"]), key=lambda id: id != here)
        # Ray adds methods to the class that it is given, so it gets subclasses.
        worker: Any = ray.remote(type("Workspace", (DataWorker,), {}))
        self.analysts: dict[tuple[int, Role], Any] = {}
        """By team and role."""
        # The workers stay on this node, where the data is. Analysts need no file, so they can run anywhere.
        self.workers = [
            worker.options(
                max_concurrency=8, **self._options(f"workspace-{n + 1}", here, soft=False)
            ).remote()
            for n in range(min(4, max(1, (os.cpu_count() or 1) // 2)))
        ]
        for each in self.workers:
            each.warm.remote()

    def start(self, roles: Iterable[Role], teams: int = 1) -> list[Any]:
        return [self.analyst(role, team) for role in roles for team in range(teams)]

    def analyst(self, role: Role, team: int) -> Any:
        if (team, role) not in self.analysts:
            import ray

            kind: Any = ray.remote(type("Analyst", (Analyst,), {"role": role}))
            name, node = f"{role}-{team + 1}" if team else role, self._nodes[team % len(self._nodes)]
            self.analysts[team, role] = kind.options(**self._options(name, node, soft=True)).remote()
        return self.analysts[team, role]

    def _options(self, name: str, node: str, *, soft: bool) -> Json:
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        # Ray never retries a call: only the bus knows which turns the journal already has.
        return {
            "name": name,
            "namespace": self._namespace,
            "get_if_exists": self._namespace == SHARED_NAMESPACE,
            "num_cpus": 0,
            # One byte, since Ray ignores the soft affinity of an actor that asks for nothing.
            "memory": 1 if soft else None,
            "max_restarts": -1,
            "runtime_env": {"env_vars": self._blanked} if self._blanked else None,
            "scheduling_strategy": NodeAffinitySchedulingStrategy(node, soft=soft),
        }
