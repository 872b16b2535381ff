"""A task's journal, indexed for questions. It takes plain JSON, so any version's journal will do."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from mas.journal.file import Record
from mas.journal.task_state import tokens_of


def terms_at(records: Sequence[Record], seq: int) -> Record:
    """The `policies` and `effort` in force at a record. What a fork inherited has its parent's."""
    later = (record["fork"]["before"] for record in records[seq + 1 :] if "fork" in record)
    return next(later, records[0])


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


def causes_of(message: Record) -> list[str]:
    return [cause for cause in (message["causation_id"], *message["causes"]) if cause]


class History:
    def __init__(self, records: Sequence[Record]) -> None:
        self.records = records
        self.task: str = records[0]["task"]
        self.deliveries = {s["message"]["id"]: s for record in records for s in record.get("sent", ())}
        self.messages: dict[str, Record] = {name: sent["message"] for name, sent in self.deliveries.items()}
        self.turns = {record["turn"]: record for record in records if record["kind"] == "turn"}
        """By the id of the message that each one handled."""
        self.effects: defaultdict[str, list[Record]] = defaultdict(list)
        """By turn, finished or not."""
        for record in records:
            if record["kind"] == "effect":
                self.effects[record["turn"]].append(record)
        self.finals = [message for message in self.of_type("Final") if message["receiver"] == "user"]
        self.final: Record = self.finals[0]["payload"] if self.finals else {}
        self.forks = [record for record in records if "fork" in record]

    def of_type(self, kind: str) -> list[Record]:
        return [message for message in self.messages.values() if message["type"] == kind]

    def policies(self, record: Record) -> dict[str, Record]:
        terms = terms_at(self.records, record["seq"]) if self.forks else self.records[0]
        return dict(terms["policies"])

    def sent_by(self, turn: str) -> list[Record]:
        return [sent["message"] for sent in self.turns[turn]["sent"]] if turn in self.turns else []

    def calls(self) -> list[Record]:
        """The effects that reached the model."""
        return [record for record in self.records if record["kind"] == "effect" and tokens_of(record)]

    def decisions(self) -> list[Record]:
        """The first message of each decision, since one may travel in several."""
        first: dict[str | None, Record] = {}
        for message in self.messages.values():
            if "decision" in message["payload"]:
                first.setdefault(message["causation_id"], message)
        return list(first.values())

    def following(self, origins: Iterable[str]) -> list[Record]:
        """The messages that descend from any of these, in order."""
        reached, found = set(origins), []
        for message in self.messages.values():
            if reached.intersection(causes_of(message)):
                reached.add(message["id"])
                found.append(message)
        return found
