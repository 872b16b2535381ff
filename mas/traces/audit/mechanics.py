"""The criteria about the machinery: identity, memory, message passing and routing.

Each one sees a run's tasks in turn, and may remember the earlier ones.
"""

from collections import defaultdict, deque
from collections.abc import Iterator
from typing import ClassVar

from mas.journal.file import Record
from mas.journal.history import History
from mas.journal.task_state import Lane
from mas.traces.audit.observations import Observation, breach


class Examiner:
    name: ClassVar[str]
    clauses: ClassVar[tuple[str, ...]]

    def examine(self, history: History) -> Iterator[Observation]:
        raise NotImplementedError


class Identity(Examiner):
    name = "Agent identity"
    clauses = ("an analyst keeps its id and policy from turn to turn", "and from task to task")

    def __init__(self) -> None:
        self._known: dict[str, tuple[Record, str]] = {}

    def examine(self, history: History) -> Iterator[Observation]:
        turns: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
        for name, turn in history.turns.items():
            role, own = turn["agent"], turn["agent_id"]
            holders = [r for r, policy in history.policies(turn).items() if policy["id"] == own]
            if holders == [role]:
                turns[role, own].append(name)
            else:
                whose = " and the ".join(holders)
                yield breach(
                    f"the {role} acts as {own}, the id of {f'the {whose}' if whose else 'nobody'}", name
                )
        for (role, own), names in turns.items():
            if len(names) > 1:
                yield Observation(self.clauses[0], [names[0], names[-1]], f"{own} takes {len(names)} turns")
            policy = history.policies(history.turns[names[0]])[role]
            if policy != history.records[0]["policies"].get(role):
                continue  # a fork inherited these turns
            # A conversation that is reopened may have another team, whose ids are new.
            asked = next(iter(history.messages.values()))["payload"]
            first, task = self._known.setdefault(
                own if asked.get("interactive") else role, (policy, history.task)
            )
            if first != policy:
                yield breach(f"the {role} had another id or policy in {task}", names[0])
            elif task != history.task:
                yield Observation(self.clauses[1], names[:1], f"{own} also served {task}")


def _reads(history: History) -> Iterator[tuple[Record, str, Record | None, Record | None]]:
    """Each read: the turn, the slot, the same store's last write to it, and anyone's."""
    own: dict[tuple[str, str, str], Record] = {}
    anyone: dict[str, Record] = {}
    for turn in history.turns.values():
        for slot in turn["reads"]:
            yield turn, slot, own.get((turn["agent"], turn["lane"], slot)), anyone.get(slot)
        for slot in turn["writes"]:
            own[turn["agent"], turn["lane"], slot] = anyone[slot] = turn


def memory_links(history: History) -> Iterator[tuple[str, str]]:
    """Each turn that read memory, with the turn that wrote it."""
    return ((turn["turn"], writer["turn"]) for turn, _, writer, _ in _reads(history) if writer)


class OwnedState(Examiner):
    name = "Agent-owned state"
    clauses = ("memory is written in one turn and read in a later one",)

    def examine(self, history: History) -> Iterator[Observation]:
        for turn, slot, writer, _ in _reads(history):
            note = f"the {turn['agent']} reads {slot!r}"
            if writer:
                yield Observation(self.clauses[0], [writer["turn"], turn["turn"]], note)
            else:
                yield breach(f"{note}, which it never wrote", turn["turn"])


class Isolation(Examiner):
    name = "Memory isolation"
    clauses = ("a store is read and written by its owner",)

    def __init__(self) -> None:
        self._authors: defaultdict[tuple[str, str], set[str]] = defaultdict(set)

    def examine(self, history: History) -> Iterator[Observation]:
        for turn, slot, writer, other in _reads(history):
            if other and not writer:
                note = (
                    f"the {turn['agent']} reads {slot!r} from the {other['agent']}'s store ({other['lane']})"
                )
                yield breach(note, other["turn"], turn["turn"])
        for name, turn in history.turns.items():
            if not (turn["reads"] or turn["writes"]) or name not in history.messages:
                continue
            owner, lane = history.messages[name]["receiver"], history.deliveries[name]["lane"]
            store = f"the {turn['agent']}'s store ({turn['lane']})"
            if (owner, lane) == (turn["agent"], turn["lane"]):
                yield Observation(self.clauses[0], [name], f"{store} is used in its own turn")
            else:
                yield breach(f"{store} is used in a turn of the {owner} ({lane})", name)
        yield from self._notes(history)

    def _notes(self, history: History) -> Iterator[Observation]:
        """A note whose author is not in this run came from an earlier one, and cannot be judged."""
        for record in history.records:
            if record.get("tool") == "Remember":
                for note in record["request"]["notes"].items():
                    self._authors[note].add(record["agent"])
            elif record.get("tool") == "Recall":
                for note in record.get("outcome", {}).get("value", {}).items():
                    if (authors := self._authors.get(note)) and record["agent"] not in authors:
                        yield breach(
                            f"the {record['agent']} recalls the {min(authors)}'s note", record["turn"]
                        )


class MessagePassing(Examiner):
    name = "Message passing"
    clauses = ("a turn takes the next message from its inbox, and its outbox is delivered",)

    def examine(self, history: History) -> Iterator[Observation]:
        inboxes: defaultdict[Lane, deque[str]] = defaultdict(deque)
        for record in history.records:
            if record["kind"] == "turn":
                name, inbox = record["turn"], inboxes[record["agent"], record["lane"]]
                if not inbox or inbox[0] != name:
                    yield breach(f"the {record['agent']} takes a turn that its inbox does not call for", name)
                elif record["inbox"] != len(inbox) - 1:
                    yield breach(f"the {record['agent']}'s inbox is not as deep as recorded", name)
                else:
                    sent = [item["message"]["id"] for item in record["sent"]]
                    note = (
                        f"the {record['agent']} takes {history.messages[name]['type']} and sends {len(sent)}"
                    )
                    yield Observation(self.clauses[0], [name, *sent[:1]], note)
                if name in inbox:
                    inbox.remove(name)
            if any(item["message"]["type"] == "Final" for item in record.get("sent", ())):
                inboxes.clear()
            for item in record.get("sent", ()):
                message = item["message"]
                inboxes[message["receiver"], item["lane"]].append(message["id"])
                author = record["agent"] if record["kind"] == "turn" and "crash" not in record else None
                senders = [author] if author else ["user", "bus"]
                if message["causation_id"] != record.get("turn") or message["sender"] not in senders:
                    yield breach(f"{message['type']} is not from the turn that sent it", message["id"])


class Routing(Examiner):
    name = "Dynamic routing"
    clauses = (
        "a message's type sets its recipients, with a reason",
        "different outcomes take different paths",
    )

    def __init__(self) -> None:
        self._routes: dict[tuple[str, frozenset[str]], set[str]] = {}
        self._paths: dict[tuple[str, str], tuple[set[str], str]] = {}

    def examine(self, history: History) -> Iterator[Observation]:
        for record in history.records:
            by_type: defaultdict[str, list[Record]] = defaultdict(list)
            for item in record.get("sent", ()):
                by_type[item["message"]["type"]].append(item)
            for kind, items in by_type.items():
                names = [item["message"]["id"] for item in items]
                receivers = {item["message"]["receiver"] for item in items}
                usual = self._routes.setdefault((kind, frozenset(history.policies(record))), receivers)
                note = f"{kind} goes to {_listed(receivers)}"
                if not all(item["reason"].strip() for item in items):
                    yield breach(f"{note} for no stated reason", *names)
                elif receivers != usual:
                    yield breach(f"{note}, and elsewhere to {_listed(usual)}", *names)
                else:
                    yield Observation(self.clauses[0], names, f"{note}: {items[0]['reason']}")
        for name, turn in history.turns.items():
            onward = {message["receiver"] for message in history.sent_by(name)} - {"user"}
            if onward and name in history.messages and "crash" not in turn:
                kind = history.messages[name]["type"]
                usual, task = self._paths.setdefault((turn["agent"], kind), (onward, history.task))
                if onward != usual:
                    note = f"after {kind} the {turn['agent']} turns to {_listed(onward)}"
                    yield Observation(self.clauses[1], [name], f"{note}; in {task}, to {_listed(usual)}")


def _listed(parties: set[str]) -> str:
    return ", ".join(sorted(parties))
