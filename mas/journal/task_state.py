"""Where a task stands: a fold over its journal, the same for a live task and a resumed one."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterable
from typing import Any

from mas.journal.file import Record

Lane = tuple[str, str]
"""An analyst and a thread. Each has an inbox and a memory."""


def tokens_of(effect: Record) -> tuple[int, int] | None:
    """Prompt and completion tokens, or None for an effect that was not a call to the model."""
    outcome = effect["outcome"]
    if effect["tool"] != "AskModel" or outcome.get("failure", {}).get("kind") == "budget":
        return None
    value = outcome.get("value", {})
    return value.get("prompt_tokens", 0), value.get("completion_tokens", 0)


class TaskState:
    def __init__(self, records: Iterable[Record] = ()) -> None:
        self.inboxes: defaultdict[Lane, deque[Record]] = defaultdict(deque)
        self.memories: defaultdict[Lane, dict[str, Any]] = defaultdict(dict)
        self.turns_taken: Counter[Lane] = Counter()
        self.effects: defaultdict[str, dict[str, Record]] = defaultdict(dict)
        """The outcomes so far of each unfinished turn, by key."""
        self.calls: list[tuple[str, int]] = []
        """Who called the model, and for how many tokens."""
        self.to_user: dict[str, Record] = {}
        """The latest payload of each type that the user was sent."""
        self.asked = False
        self.closed = False
        self.elapsed = 0.0
        self._seen: set[str] = set()
        self._clock = 0.0
        for record in records:
            self.apply(record)

    def apply(self, record: Record) -> None:
        # Waiting for calls that a suspension cut off does not count, or an outage would use up the time.
        if record["kind"] not in ("task", "resumed", "cancelled", "suspended"):
            self.elapsed += record["time"] - self._clock
        self._clock = record["time"]
        match record["kind"]:
            case "effect":
                self.effects[record["turn"]][record["key"]] = record["outcome"]
                if tokens := tokens_of(record):
                    self.calls.append((record["agent"], sum(tokens)))
            case "turn":
                lane = (record["agent"], record["lane"])
                self.inboxes[lane].popleft()
                self.memories[lane].update(record["writes"])
                self.turns_taken[lane] += 1
                self.effects.pop(record["turn"], None)
                self._deliver(record["sent"])
            case "input":
                self.asked = True
                self._deliver(record["sent"])
            case "closed":
                self.closed = True

    def _deliver(self, sent: list[Record]) -> None:
        if any(delivery["message"]["type"] == "Final" for delivery in sent):
            self.inboxes.clear()
        for delivery in sent:
            message = delivery["message"]
            if message["id"] in self._seen:
                continue
            self._seen.add(message["id"])
            if message["receiver"] == "user":
                self.to_user[message["type"]] = message["payload"]
            else:
                self.inboxes[message["receiver"], delivery["lane"]].append(message)
