"""The one fold over a task's journal. The bus keeps it as it goes, and every reader builds it again."""

from bisect import bisect
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator
from typing import Any

from mas.journal.records import (
    Call,
    Cancelled,
    Closed,
    Fork,
    Input,
    Json,
    Message,
    Performed,
    Record,
    Resumed,
    Sent,
    Suspended,
    TaskStarted,
    Terms,
    Turn,
)
from mas.messages.base import Role

Mailbox = tuple[Role, str]
"""An analyst and a thread. Each has an inbox and a memory."""


def leaves(value: Any, key: str = "") -> Iterator[tuple[str, Any]]:
    """Every scalar in a JSON value, with the name of the field that holds it."""
    if isinstance(value, dict):
        for name, item in value.items():
            yield from leaves(item, name)
    elif isinstance(value, list):
        for item in value:
            yield from leaves(item, key)
    else:
        yield key, value


class History:
    """Of a task that was started again, only `abandoned` tells of what came before.

    It takes records as they are. A turn that the inbox did not call for is kept, and listed in `irregular`.
    """

    def __init__(self, records: Iterable[Record]) -> None:
        header, *rest = records
        if not isinstance(header, TaskStarted):
            raise ValueError(f"a task cannot begin with {header.kind}")
        self.task = header.task
        self.abandoned: list[Record] = []
        self._start(header)
        for record in (header, *rest):
            self.apply(record)

    def _start(self, header: TaskStarted) -> None:
        self.header = header
        self.records: list[Record] = []
        self.eras: list[Terms] = []
        self.inboxes: defaultdict[Mailbox, deque[Message]] = defaultdict(deque)
        self.memories: defaultdict[Mailbox, Json] = defaultdict(dict)
        self.turns_taken: Counter[Mailbox] = Counter()
        self.deliveries: dict[str, Sent] = {}
        self.messages: dict[str, Message] = {}
        self.turns: dict[str, Turn] = {}
        """By the id of the message that each one handled."""
        self.effects: defaultdict[str, list[Performed]] = defaultdict(list)
        """By turn, finished or not."""
        self.to_user: dict[str, Json] = {}
        """The latest payload of each type that the user was sent."""
        self.finals: list[Message] = []
        self.irregular: dict[int, str] = {}
        """By `seq`."""
        self.closed = False
        self.elapsed = 0.0

    def apply(self, record: Record) -> None:
        if isinstance(record, TaskStarted) and self.records:
            self.abandoned += self.records
            self._start(record)
        # Waiting for calls that a suspension cut off does not count, or an outage would use up the time.
        if not isinstance(record, Terms | Cancelled | Suspended):
            self.elapsed += record.time - self.records[-1].time
        self.records.append(record)
        match record:
            case Performed():
                self.effects[record.turn].append(record)
            case Turn():
                self._take(record)
                self._deliver(record.sent)
            case Input():
                self._deliver(record.sent)
            case Terms():
                self.eras.append(record)
            case Closed():
                self.closed = True

    def _take(self, turn: Turn) -> None:
        mailbox = turn.agent, turn.thread
        inbox = self.inboxes[mailbox]
        if not inbox or inbox[0].id != turn.turn:
            self.irregular[turn.seq] = f"the {turn.agent} takes a turn that its inbox does not call for"
            self.inboxes[mailbox] = deque(message for message in inbox if message.id != turn.turn)
        else:
            inbox.popleft()
            if turn.inbox != len(inbox):
                self.irregular[turn.seq] = f"the {turn.agent}'s inbox is not as deep as recorded"
        self.memories[mailbox].update(turn.writes)
        self.turns_taken[mailbox] += 1
        self.turns[turn.turn] = turn

    def _deliver(self, outbox: list[Sent]) -> None:
        if any(sent.message.type == "Final" for sent in outbox):
            self.inboxes.clear()
        for sent in outbox:
            message = sent.message
            if message.id in self.messages:
                continue
            self.deliveries[message.id], self.messages[message.id] = sent, message
            if message.receiver != "user":
                self.inboxes[message.receiver, sent.thread].append(message)
                continue
            self.to_user[message.type] = message.payload
            if message.type == "Final":
                self.finals.append(message)

    @property
    def terms(self) -> Terms:
        return self.eras[-1]

    def terms_at(self, record: Record) -> Terms:
        return self.eras[bisect(self.eras, record.seq, lo=1, key=lambda terms: terms.seq) - 1]

    @property
    def head(self) -> str:
        return self.records[-1].hash

    @property
    def final(self) -> Json:
        """The verdict's payload. Empty while there is none."""
        return self.finals[0].payload if self.finals else {}

    @property
    def forks(self) -> dict[int, Fork]:
        """By `seq`."""
        return {terms.seq: terms.fork for terms in self.eras if isinstance(terms, Resumed) and terms.fork}

    def due(self) -> Iterator[tuple[Mailbox, Message]]:
        """The next message of each inbox."""
        return ((mailbox, inbox[0]) for mailbox, inbox in self.inboxes.items() if inbox)

    def of_type(self, kind: str) -> list[Message]:
        return [message for message in self.messages.values() if message.type == kind]

    def sent_by(self, turn: str) -> list[Message]:
        return [sent.message for sent in self.turns[turn].sent] if turn in self.turns else []

    def requests(self) -> list[Call]:
        """The effects that were asked for, whether performed or cancelled."""
        return [record for record in self.records if isinstance(record, Call)]

    def performed(self, *tools: str) -> list[Performed]:
        """The effects of these tools, or of all."""
        return [r for r in self.records if isinstance(r, Performed) and (r.tool in tools or not tools)]

    def calls(self) -> list[Performed]:
        """The effects that reached the model."""
        return [effect for effect in self.performed("AskModel") if effect.tokens]

    def decisions(self) -> list[Message]:
        """The first message of each decision, since one may travel in several."""
        first: dict[str | None, Message] = {}
        for message in self.messages.values():
            if message.payload.get("decision"):
                first.setdefault(message.causation_id, message)
        return list(first.values())

    def following(self, origins: Iterable[str]) -> list[Message]:
        """The messages that descend from any of these, in order."""
        reached, found = set(origins), []
        for message in self.messages.values():
            if reached.intersection(message.all_causes):
                reached.add(message.id)
                found.append(message)
        return found
