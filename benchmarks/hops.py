"""The cost of one journaled hop of a 2 KB message, and of the same hop in the peers."""

import asyncio
import sqlite3
import time
from contextlib import closing
from importlib import import_module
from pathlib import Path
from typing import Any, TypedDict

from mas.agents.base import Agent, Policy, Turn
from mas.agents.registry import AGENTS
from mas.bus.addressing import rules_for
from mas.bus.delivery import Delivery
from mas.journal.file import Blobs, Journal
from mas.journal.history import History
from mas.journal.records import TaskStarted
from mas.journal.records import Turn as Taken
from mas.messages import payloads as p
from mas.router.table import ROUTES, Route
from mas.runtime.base import Runtime
from mas.runtime.inline import InlineRuntime
from mas.tools.model import ModelTraits

HOPS = 2000
TEXT = "x" * 2048
_ROLES = ("executor", "schema")
_MODEL = ModelTraits(name="none", window=8192)
POLICIES = {role: Policy(id=role, role=role, effort="low", team=_ROLES, model=_MODEL) for role in _ROLES}


def _install(_: object = None) -> None:
    """Two analysts that pass a message to and fro. The class is local, so that Ray sends it by value."""

    class Echo(Agent):
        async def handle(self, turn: "Turn") -> None:
            (said, *_) = dict(turn.message.payload).values()
            if left := int(said[:6]) - 1:
                text = f"{left:06}{said[6:]}"
                turn.send(
                    p.LookupReply(text=text) if self.policy.role == "schema" else p.TableLookup(words=text)
                )

    import_module("mas.agents.registry").AGENTS.update(executor=Echo, schema=Echo)


def _journaled(runtime: Runtime, folder: Path, hops: int) -> float:
    async def no_effect(*_: Any) -> Any: ...

    ROUTES["Question"] = Route(("user",), {"executor": "the first hop"})
    name = f"task-{time.monotonic_ns()}"
    with closing(Journal(folder / name, Blobs(folder))) as journal:
        policies = {role: policy.model_dump(mode="json") for role, policy in POLICIES.items()}
        rules = rules_for(POLICIES)
        journal.append(
            TaskStarted(task=name, question="", code="", effort="low", policies=policies, rules=rules)
        )
        delivery = Delivery(journal, History(journal.records), runtime, no_effect, lambda _: None)
        started = time.perf_counter()
        asyncio.run(delivery.run(p.Question(text=f"{hops:06}{TEXT}")))
        journal.sync()
        took = time.perf_counter() - started
        assert sum(isinstance(record, Taken) for record in journal.records) == hops
    return took / hops


def inline(folder: Path) -> float:
    _install()
    try:
        with closing(InlineRuntime(POLICIES)) as runtime:
            _journaled(runtime, folder, 100)
            return _journaled(runtime, folder, HOPS)
    finally:
        AGENTS.clear()


class _State(TypedDict):
    text: str
    left: int


def langgraph(folder: Path) -> float:
    graphs, savers = import_module("langgraph.graph"), import_module("langgraph.checkpoint.sqlite")
    graph = graphs.StateGraph(_State)
    for name, other in (_ROLES, _ROLES[::-1]):
        graph.add_node(name, lambda state: {"text": state["text"], "left": state["left"] - 1})
        graph.add_conditional_edges(name, lambda state, other=other: other if state["left"] else graphs.END)
    graph.set_entry_point(_ROLES[0])
    with closing(sqlite3.connect(folder / "langgraph.sqlite", check_same_thread=False)) as database:
        ring = graph.compile(checkpointer=savers.SqliteSaver(database))
        for hops in (100, HOPS):
            started = time.perf_counter()
            options = {"configurable": {"thread_id": str(hops)}, "recursion_limit": hops + 1}
            ring.invoke({"text": TEXT, "left": hops}, options, durability="sync")
    return (time.perf_counter() - started) / HOPS


def on_ray(folder: Path) -> tuple[float, float]:
    """A journaled hop, and a bare one from actor to actor, on the same cluster."""
    from mas.runtime.ray.runtime import RayRuntime

    with closing(RayRuntime(POLICIES)) as runtime:
        import ray

        class Bare:
            async def link(self, other: Any) -> None:
                self.other, self.done = other, asyncio.Event()

            async def hop(self, text: str, left: int) -> None:
                if left:
                    self.other.hop.remote(text, left - 1)
                else:
                    self.done.set()

            async def wait(self) -> None:
                await self.done.wait()
                self.done.clear()

        ray.cloudpickle.register_pickle_by_value(import_module(__name__))  # type: ignore[no-untyped-call]
        ray.get([actor.__ray_call__.remote(_install) for actor in runtime._actors.start(_ROLES)])
        kind: Any = ray.remote(Bare)
        a, b = (kind.options(num_cpus=0).remote() for _ in range(2))
        ray.get([a.link.remote(b), b.link.remote(a)])
        for hops in (200, HOPS):
            ours = _journaled(runtime, folder, hops)
            started = time.perf_counter()
            ray.get([a.hop.remote(TEXT, hops), a.wait.remote()])
        return ours, (time.perf_counter() - started) / HOPS
