"""An analyst, and the turn in which it acts."""

import types
from collections.abc import Coroutine, Generator, Iterable
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple, NoReturn, TypeVar

from mas.agents.strategy import Strategy, strategy_for
from mas.config.settings import AnalystSettings
from mas.memory.working import Memory
from mas.messages.base import Effort, Role, Value
from mas.messages.envelope import AgentMessage
from mas.messages.payloads import Payload
from mas.tools.effects import Effect, unwrap
from mas.tools.model import ModelTraits

R = TypeVar("R")


class Policy(Value):
    """All that an analyst's behaviour depends on, beside its code, memory, messages and effects."""

    id: str
    role: Role
    effort: Effort
    team: tuple[Role, ...]
    model: ModelTraits
    solo: bool = False
    strict: bool = False
    python: bool = False
    private: bool = False
    """No cell value may reach the model."""
    images: int = 24
    """How many the model may be shown for one question."""
    settings: AnalystSettings = AnalystSettings()

    @property
    def strategy(self) -> Strategy:
        return strategy_for(self.model)

    @property
    def deliberates(self) -> bool:
        """Whether anyone but the solver and the readers of documents may use the model."""
        return self.effort != "low" and not self.solo

    @property
    def thorough(self) -> bool:
        """Whether the whole team uses the model, without waiting for evidence that calls for it."""
        return self.effort == "high" and not self.solo

    @property
    def plans_first(self) -> bool:
        return self.thorough and "planner" in self.team

    def consults(self, *, conflict: bool) -> bool:
        """Whether one of those who mostly decide by code asks the model this time."""
        return self.thorough or (self.deliberates and conflict)


class Outgoing(NamedTuple):
    payload: Payload
    thread: str
    causes: tuple[str, ...]


@dataclass
class Turn:
    """A handler awaits only `use` and `together`. It runs on no event loop, so it is deterministic."""

    message: AgentMessage
    memory: Memory
    outbox: list[Outgoing] = field(default_factory=list)

    def send(self, payload: Payload, *, thread: str | None = None, causes: Iterable[str] = ()) -> None:
        """`causes` are the ids of all the messages that a join waited for."""
        self.outbox.append(Outgoing(payload, thread or self.message.thread, tuple(sorted(causes))))

    async def use(self, effect: Effect[R]) -> R:
        """Raises ToolFailure."""
        (outcome,) = await _perform([effect])
        return unwrap(effect, outcome)

    async def together(self, jobs: Iterable[Coroutine[Any, Any, R]]) -> list[R]:
        """Run jobs in step, so that their effects are performed in parallel."""
        running = dict(enumerate(jobs))
        replies: dict[int, Any] = {}
        results: dict[int, R] = {}
        while True:
            wanted: dict[int, list[Effect[Any]]] = {}
            for index, job in running.items():
                if index not in results:
                    try:
                        wanted[index] = job.send(replies.get(index))
                    except StopIteration as stop:
                        results[index] = stop.value
            if not wanted:
                return [results[index] for index in running]
            outcomes = iter(await _perform([effect for batch in wanted.values() for effect in batch]))
            replies = {index: [next(outcomes) for _ in batch] for index, batch in wanted.items()}


@types.coroutine
def _perform(effects: list[Effect[Any]]) -> Generator[Any, list[dict[str, Any]], list[dict[str, Any]]]:
    return (yield effects)


class Agent:
    role: ClassVar[Role]
    tools: ClassVar[tuple[type[Effect[Any]], ...]] = ()
    per_thread: ClassVar[bool] = False
    """Whether each attempt has an inbox and a memory of its own, rather than one for the task."""

    def __init__(self, policy: Policy) -> None:
        self.policy = policy

    async def handle(self, turn: Turn) -> None:
        raise NotImplementedError

    def unexpected(self, turn: Turn) -> NoReturn:
        raise TypeError(f"the {self.policy.role} has no handler for {turn.message.type}")
