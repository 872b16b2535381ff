"""Runs one analyst, in a Ray actor or in this process. All that crosses its edge is JSON."""

import traceback
from collections.abc import Coroutine
from typing import Any, NamedTuple

from mas.agents.base import Policy, Turn
from mas.agents.registry import AGENTS
from mas.memory.working import Memory
from mas.messages.base import Effort
from mas.messages.envelope import AgentMessage

Json = dict[str, Any]


class Occasion(NamedTuple):
    """What a step is for, for whoever watches."""

    task: str
    type: str
    inbox: int


class _Open(NamedTuple):
    lane: str
    turn: Turn
    handler: Coroutine[Any, Any, None]


class AgentHost:
    """Each call returns a step: `effects` to perform, a finished turn's `outbox`, a `crash`, or `lost`.

    `lost` means that this host has not got the memory or the turn in question, as after a restart.
    The bus then begins the turn again, with the memory from the journal.
    """

    def __init__(self, policy: Json) -> None:
        self._policy = Policy.model_validate(policy)
        self._memories: dict[str, dict[str, tuple[int, Json]]] = {}
        self._open: dict[str, dict[str, _Open]] = {}

    def begin(self, message: Json, lane: str, turns_taken: int, memory: Json | None, effort: Effort) -> Json:
        """`effort` is the task's own, which a deadline may have made lower than the policy's."""
        task = message["correlation_id"]
        lanes = self._memories.setdefault(task, {})
        if memory is not None:
            lanes[lane] = (turns_taken, dict(memory))
        known, stored = lanes.setdefault(lane, (0, {}))
        if known != turns_taken:
            return {"lost": True}
        turn = Turn(AgentMessage.model_validate(message), Memory(stored))
        agent = AGENTS[self._policy.role](self._policy.model_copy(update={"effort": effort}))
        self._open.setdefault(task, {})[message["id"]] = _Open(lane, turn, agent.handle(turn))
        return self.resume(task, message["id"], None)

    def resume(self, task: str, turn_id: str, outcomes: list[Json] | None) -> Json:
        current = self._open.get(task, {}).pop(turn_id, None)
        if current is None:
            return {"lost": True}
        try:
            effects = current.handler.send(outcomes)
        except StopIteration:
            return self._finish(task, current)
        except Exception as error:
            return {"crash": f"{type(error).__name__}: {error}", "traceback": traceback.format_exc()}
        self._open[task][turn_id] = current
        return {
            "effects": [{"tool": type(e).__name__, "request": e.model_dump(mode="json")} for e in effects]
        }

    def forget(self, task: str) -> None:
        self._memories.pop(task, None)
        self._open.pop(task, None)

    def _finish(self, task: str, current: _Open) -> Json:
        memory = current.turn.memory
        taken, stored = self._memories[task][current.lane]
        self._memories[task][current.lane] = (taken + 1, stored | memory.writes)
        outbox = [
            {
                "type": type(p).__name__,
                "payload": p.model_dump(mode="json"),
                "thread": thread,
                "causes": causes,
            }
            for p, thread, causes in current.turn.outbox
        ]
        return {"reads": sorted(memory.reads), "writes": memory.writes, "outbox": outbox}
