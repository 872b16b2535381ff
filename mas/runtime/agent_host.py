"""Runs one analyst, in a Ray actor or in this process. Its payloads, requests and memory leave it as JSON."""

import traceback
from collections import Counter
from collections.abc import Coroutine, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from mas.agents.base import Policy, Turn
from mas.agents.registry import AGENTS
from mas.journal.records import Call, Json, Message
from mas.memory.working import Memory, Slot
from mas.messages.base import Effort, digest
from mas.messages.envelope import MAIN, AgentMessage
from mas.messages.payloads import Payload
from mas.tools.effects import EFFECTS, Effect


class Occasion(NamedTuple):
    """What a step is for, for whoever watches."""

    task: str
    type: str
    inbox: int


class Request(NamedTuple):
    tool: str
    request: Json
    key: str
    """Unique within the turn, and the same whenever the turn is taken again."""


class Outgoing(NamedTuple):
    type: str
    payload: Json
    thread: str
    causes: Sequence[str]

    @classmethod
    def of(cls, payload: Payload, thread: str = MAIN, causes: Sequence[str] = ()) -> "Outgoing":
        return cls(type(payload).__name__, payload.model_dump(mode="json"), thread, causes)


class Waiting(NamedTuple):
    effects: list[Request]


class Finished(NamedTuple):
    reads: list[str]
    writes: Json
    outbox: list[Outgoing]


class Crashed(NamedTuple):
    cause: str
    traceback: str = ""
    deaths: int | None = None


class Lost:
    """The host lacks the memory or the turn, as after a restart. The bus then begins the turn again."""


Step = Waiting | Finished | Crashed | Lost


def _name_of(effect: Effect[Any]) -> str:
    """Defaults are left out, so that a field which is added with one changes no key."""
    return digest([type(effect).__name__, effect.model_dump(mode="json", exclude_defaults=True)])


def current_key(call: Call) -> str:
    """The key that today's code gives to a request that other code recorded."""
    with suppress(LookupError, ValueError):
        effect = EFFECTS[call.tool].model_validate(call.request, extra="ignore")
        return f"{_name_of(effect)}-{call.key.partition('-')[2]}"
    return call.key


class _Open(NamedTuple):
    thread: str
    turn: Turn
    handler: Coroutine[Any, Any, None]
    asked: Counter[str]


class AgentHost:
    def __init__(self, policy: Json) -> None:
        self._policy = Policy.model_validate(policy, extra="ignore")
        self._memories: dict[str, dict[str, tuple[int, Json]]] = {}
        self._open: dict[str, dict[str, _Open]] = {}
        self.slots: dict[str, Slot[Any]] = {}
        """Each that the analyst has written so far."""

    def begin(
        self, message: Message, thread: str, turns_taken: int, memory: Json | None, effort: Effort
    ) -> Step:
        """`effort` is the task's own, which a deadline may have made lower than the policy's."""
        task = message.correlation_id
        threads = self._memories.setdefault(task, {})
        if memory is not None:
            threads[thread] = (turns_taken, dict(memory))
        known, stored = threads.setdefault(thread, (0, {}))
        if known != turns_taken:
            return Lost()
        try:
            turn = Turn(AgentMessage.model_validate(vars(message)), Memory(stored))
        except ValueError as error:
            return _crashed(error)
        agent = AGENTS[self._policy.role](self._policy.model_copy(update={"effort": effort}))
        self._open.setdefault(task, {})[message.id] = _Open(thread, turn, agent.handle(turn), Counter())
        return self.resume(task, message.id, None)

    def resume(self, task: str, turn_id: str, outcomes: list[Json] | None) -> Step:
        current = self._open.get(task, {}).pop(turn_id, None)
        if current is None:
            return Lost()
        try:
            effects = current.handler.send(outcomes)
        except StopIteration:
            return self._finish(task, current)
        except Exception as error:
            return _crashed(error)
        requests = []
        for effect in effects:
            tool, name = type(effect).__name__, _name_of(effect)
            if type(effect) not in AGENTS[self._policy.role].tools:
                return Crashed(f"it may not use {tool}")
            current.asked[name] += 1
            requests.append(Request(tool, effect.model_dump(mode="json"), f"{name}-{current.asked[name]}"))
        self._open[task][turn_id] = current
        return Waiting(requests)

    def forget(self, task: str) -> None:
        self._memories.pop(task, None)
        self._open.pop(task, None)

    def _finish(self, task: str, current: _Open) -> Finished:
        memory = current.turn.memory
        self.slots |= memory.slots
        taken, stored = self._memories[task][current.thread]
        self._memories[task][current.thread] = (taken + 1, stored | memory.writes)
        outbox = [Outgoing.of(*item) for item in current.turn.outbox]
        return Finished(sorted(memory.reads), memory.writes, outbox)


def _crashed(error: Exception) -> Crashed:
    return Crashed(f"{type(error).__name__}: {error}", traceback.format_exc())
