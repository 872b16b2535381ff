"""What runs inside Ray's processes. An actor outlives a run, and may serve several at once."""

import gc
import json
import pickle
import re
import sys
from collections import Counter
from contextlib import nullcontext, suppress
from pkgutil import resolve_name
from typing import Any

from mas.agents.registry import AGENTS, UnknownAnalyst
from mas.runtime.agent_host import AgentHost, Finished, Lost, Occasion, Step, Waiting
from mas.runtime.ray.cluster import DATABASE_PASSWORDS, drop_secrets
from mas.runtime.status import IDLE, Status


class Analyst:
    def __init__(self) -> None:
        """Its role is read from its name, since Ray would import Arrow to read an argument."""
        import ray
        from ray.util import metrics

        self.role = re.sub(r"-\d+$", "", ray.get_runtime_context().get_actor_name() or "")
        _do_without_arrow()
        drop_secrets(*DATABASE_PASSWORDS)
        with suppress(UnknownAnalyst):  # its first turn reports that
            AGENTS[self.role]
        gc.freeze()
        self._hosts: dict[str, AgentHost] = {}
        self._statuses: dict[str, Status] = {}
        """By run."""
        self._totals: Counter[str] = Counter()
        self._inbox = metrics.Gauge("mas_inbox_depth", "Messages not yet handled", ("analyst",))
        self._turns = metrics.Counter("mas_turns", "Turns taken", ("analyst",))
        self._tokens = metrics.Counter("mas_tokens", "Tokens of model calls", ("analyst",))
        for metric in (self._inbox, self._turns, self._tokens):
            metric.set_default_tags({"analyst": self.role})
        # Ray would set the title before and after each call.
        resolve_name("ray._private.worker")._changeproctitle = lambda *_: nullcontext()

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
        if not isinstance(step, Waiting):
            self._turns.inc()
            self._totals["turns"] += 1
            outbox = step.outbox if isinstance(step, Finished) else []
            sent = ",".join(item.type for item in outbox) or "nothing"
            totals = (
                f"inbox={occasion.inbox - 1} turns={self._totals['turns']} tokens={self._totals['tokens']}"
            )
            sys.stderr.write(f"{occasion.task!r} {occasion.type} sent={sent} {totals}\n")
        return step

    def show(self, order: bytes) -> None:
        """The dashboard lists a process by its title, and follows its log."""
        run, status = pickle.loads(order)
        self._statuses[run] = status
        self.retitle()
        sys.stderr.write("".join(f"now: {turn}\n" for turn in status.turns or (IDLE,)))

    def retitle(self) -> None:
        """Ray would overwrite a title that was set in `__init__`."""
        busy = [status for status in self._statuses.values() if status.inbox]
        self._inbox.set(sum(status.inbox for status in busy))
        line = "; ".join(status.line for status in busy) or IDLE
        resolve_name("ray._raylet:setproctitle")(f"ray::{self.role}: {line}")

    def forget(self, run: str, task: str | None) -> None:
        """A task or, with None, the run."""
        if task is None:
            self._hosts.pop(run, None)
            self._statuses.pop(run, None)
            self.retitle()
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
