"""What runs inside Ray's processes. An actor outlives a run, and may serve several at once."""

import gc
import json
import pickle
import sys
from collections import Counter
from contextlib import suppress
from pkgutil import resolve_name
from typing import Any

from mas.agents.registry import AGENTS, UnknownAnalyst
from mas.runtime.agent_host import AgentHost, Finished, Lost, Occasion, Step, Waiting


class Analyst:
    role: str
    """Set by a subclass, since Ray would import Arrow to read an argument."""

    def __init__(self) -> None:
        from ray.util import metrics

        _do_without_arrow()
        with suppress(UnknownAnalyst):  # its first turn reports that
            AGENTS[self.role]
        gc.freeze()
        self._hosts: dict[str, AgentHost] = {}
        self._waiting: dict[tuple[str, str], int] = {}
        self._totals: Counter[str] = Counter()
        self._inbox = metrics.Gauge("mas_inbox_depth", "Messages not yet handled", ("analyst",))
        self._turns = metrics.Counter("mas_turns", "Turns taken", ("analyst",))
        self._tokens = metrics.Counter("mas_tokens", "Tokens of model calls", ("analyst",))
        for metric in (self._inbox, self._turns, self._tokens):
            metric.set_default_tags({"analyst": self.role})
        self._inbox.set(0)

    def __repr__(self) -> str:
        return self.role

    def step(self, order: bytes) -> bytes:
        """Ray passes bytes as they are, and any other value by a much slower way."""
        run, ended, policy, occasion, method, arguments = pickle.loads(order)
        for task in ended:
            self.forget(run, task)
        return pickle.dumps(self._step(run, policy, occasion, method, *arguments))

    def _step(self, run: str, policy: str | None, occasion: Occasion, method: str, *arguments: Any) -> Step:
        """`policy` comes with the first step of every turn, as this process may be new."""
        if run not in self._hosts:
            if policy is None:
                return Lost()
            self._hosts[run] = AgentHost(json.loads(policy))
        step: Step = getattr(self._hosts[run], method)(*arguments)
        said = [
            o["value"]
            for o in (arguments[-1] if method == "resume" else ())
            if isinstance(o.get("value"), dict)
        ]
        if tokens := sum(value.get("prompt_tokens", 0) + value.get("completion_tokens", 0) for value in said):
            self._tokens.inc(tokens)
            self._totals["tokens"] += tokens
        self._waiting[run, occasion.task] = occasion.inbox - (not isinstance(step, Waiting))
        if (depth := sum(self._waiting.values())) != self._totals["inbox"]:
            self._inbox.set(depth)
            self._totals["inbox"] = depth
        if not isinstance(step, Waiting):
            self._turns.inc()
            self._totals["turns"] += 1
            outbox = step.outbox if isinstance(step, Finished) else []
            sent = ",".join(item.type for item in outbox) or "nothing"
            totals = f"inbox={depth} turns={self._totals['turns']} tokens={self._totals['tokens']}"
            sys.stderr.write(f"{occasion.task!r} {occasion.type} sent={sent} {totals}\n")
        return step

    def forget(self, run: str, task: str | None) -> None:
        """A task or, with None, the run."""
        self._waiting = {
            key: n for key, n in self._waiting.items() if key[0] != run or task not in (None, key[1])
        }
        if task is None:
            self._hosts.pop(run, None)
        elif run in self._hosts:
            self._hosts[run].forget(task)

    def code(self) -> str:
        from mas.journal.code_version import package_digest

        return package_digest()


def _do_without_arrow() -> None:
    """Ray imports Arrow and numpy to set up its serializer, if it can. No analyst sends them."""
    modules: dict[str, Any] = sys.modules
    if "pyarrow" not in modules:
        modules["pyarrow"] = None
        try:
            resolve_name("ray._private.worker:global_worker").get_serialization_context()
        finally:
            del modules["pyarrow"]
