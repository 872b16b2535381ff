"""What a journal holds.

Payloads, requests, outcomes and memory stay JSON, since the classes that made them change and a journal
does not.
"""

from dataclasses import dataclass, field
from functools import cache
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field, TypeAdapter

from mas.messages.base import Effort, Party, Role
from mas.tools.model import Spend

FORMAT = 2
Json = dict[str, Any]


class _Part:
    __pydantic_config__ = ConfigDict(extra="forbid")


@dataclass(kw_only=True)
class Message(_Part):
    id: str
    correlation_id: str
    thread: str
    causation_id: str | None
    causes: list[str]
    sender: Party
    receiver: Party
    type: str
    payload: Json
    timestamp: float

    @property
    def all_causes(self) -> list[str]:
        return list(dict.fromkeys(cause for cause in (self.causation_id, *self.causes) if cause))


@dataclass(kw_only=True)
class Sent(_Part):
    message: Message
    reason: str
    """Why the router chose this receiver."""
    thread: str
    """Of the receiver's mailbox: the message's own, or `main` if it keeps one for the whole task."""
    queue: dict[str, int]
    """The depths of the receiver's `inbox` and the sender's `outbox`."""


@dataclass(kw_only=True)
class Rules(_Part):
    """What the bus holds a team to."""

    routes: dict[str, dict[Party, dict[Party, str]]]
    """By type and sender, each receiver with the reason."""
    tools: dict[Role, list[str]]
    per_thread: list[Role]
    """Those who have a mailbox for each attempt."""


@dataclass(kw_only=True)
class Parent(_Part):
    """The run that another was made from."""

    run: str
    digest: str
    head: str | None = None
    """Of the task's journal, if it was made from one task."""


@dataclass(kw_only=True)
class Fork(_Part):
    parent: Parent
    at: str
    original: Json | None = None
    """That message's payload, if it was edited."""


@dataclass(kw_only=True)
class Record(_Part):
    """The journal fills in these fields."""

    seq: int = 0
    kind: str
    time: float = 0
    hash: str = ""


# A task's journal


@dataclass(kw_only=True)
class Terms(Record):
    """What holds for the records that follow."""

    code: str
    effort: Effort
    policies: dict[Role, Json]
    rules: Rules


@dataclass(kw_only=True)
class TaskStarted(Terms):
    """A second one starts the task again from its question."""

    kind: Literal["task"] = "task"
    task: str
    question: str
    difficulty: str | None = None
    parent: Parent | None = None
    parent_task: str | None = None
    """The task of the same run that asked this one."""


@dataclass(kw_only=True)
class Resumed(Terms):
    kind: Literal["resumed"] = "resumed"
    fork: Fork | None = None


@dataclass(kw_only=True)
class Input(Record):
    """Messages from the user or the bus."""

    kind: Literal["input"] = "input"
    sent: list[Sent]


@dataclass(kw_only=True)
class Turn(Record):
    kind: Literal["turn"] = "turn"
    turn: str
    """The id of the message that it handled."""
    agent: Role
    agent_id: str
    thread: str
    started: float
    inbox: int
    """Messages left."""
    reads: list[str] = field(default_factory=list)
    writes: Json = field(default_factory=dict)
    sent: list[Sent]
    crash: str | None = None
    deaths: int | None = None
    """How often the analyst's process died, if that is why it crashed."""


@dataclass(kw_only=True)
class Call(Record):
    turn: str
    agent: Role
    started: float
    tool: str
    request: Json
    key: str


@dataclass(kw_only=True)
class Cancelled(Call):
    kind: Literal["cancelled"] = "cancelled"
    spent: Json | None = None
    """By a model call whose request had gone out."""

    @property
    def spend(self) -> Spend:
        return Spend.model_validate(self.spent or {})


@dataclass(kw_only=True)
class Performed(Call):
    kind: Literal["effect"] = "effect"
    outcome: Json

    @property
    def value(self) -> Any:
        return self.outcome.get("value")

    @property
    def failure(self) -> Json | None:
        return self.outcome.get("failure")

    @property
    def spend(self) -> Spend:
        """A model call that failed may have been paid for too."""
        counts = (self.value or self.outcome.get("spent") or {}) if self.tool == "AskModel" else {}
        return Spend(**{name: counts[name] for name in Spend.model_fields if name in counts})

    @property
    def tokens(self) -> tuple[int, int] | None:
        """Prompt and completion tokens, or None if it did not reach the model."""
        if self.tool != "AskModel":
            return None
        spend = self.spend
        if self.value and self.value.get("shared"):
            return None
        if self.failure and self.failure["kind"] in ("budget", "overflow") and not spend.tokens:
            return None
        return spend.prompt_tokens, spend.completion_tokens


@dataclass(kw_only=True)
class Suspended(Record):
    kind: Literal["suspended"] = "suspended"
    cause: str


@dataclass(kw_only=True)
class Closed(Record):
    kind: Literal["closed"] = "closed"


# A run's journal


@dataclass(kw_only=True)
class RunStarted(Record):
    """One for each process that has worked on the run."""

    kind: Literal["run"] = "run"
    version: str
    code: str
    package: str | None = None
    settings: Json
    policies: dict[Role, Json]
    tasks: list[str]
    parent: Parent | None = None


@dataclass(kw_only=True)
class ConversationOpened(Record):
    kind: Literal["conversation"] = "conversation"
    subject: str


@dataclass(kw_only=True)
class Asked(Record):
    kind: Literal["asked"] = "asked"
    tasks: list[str]
    typed: bool | None = None
    """The question is a person's own words, and so may be saved as a correction."""
    key: str | None = None
    """The same whenever this question is asked alone of the same path, with the same rules and settings."""


@dataclass(kw_only=True)
class Cleared(Record):
    kind: Literal["cleared"] = "cleared"
    forgotten: list[str]


@dataclass(kw_only=True)
class Seal(Record):
    kind: Literal["ended"] = "ended"
    heads: dict[str, str]


@cache
def _adapter() -> TypeAdapter[Record]:
    of_tasks = TaskStarted | Resumed | Input | Turn | Performed | Cancelled | Suspended | Closed
    of_runs = RunStarted | ConversationOpened | Asked | Cleared | Seal
    return TypeAdapter(Annotated[of_tasks | of_runs, Field(discriminator="kind")])


def from_json(fields: Json) -> Record:
    """Raises ValueError."""
    return _adapter().validate_python(fields)


def to_json(record: _Part) -> Json:
    """Without the fields that are None. Payloads and the like are not copied."""
    fields = {
        name: to_json(value) if isinstance(value, _Part) else value
        for name, value in vars(record).items()
        if value is not None
    }
    if isinstance(record, Input | Turn):
        fields["sent"] = [vars(sent) | {"message": vars(sent.message).copy()} for sent in record.sent]
    return fields
