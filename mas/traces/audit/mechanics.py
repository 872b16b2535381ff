"""The criteria about the machinery: identity, memory, message passing and routing.

Each one sees a run's tasks in turn, and may remember the earlier ones.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import ClassVar

from mas.journal.history import History
from mas.journal.records import Input, Json, Sent, Turn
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
        self._known: dict[tuple[str, str], tuple[Json, str]] = {}

    def examine(self, history: History) -> Iterator[Observation]:
        turns: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
        for name, turn in history.turns.items():
            role, own = turn.agent, turn.agent_id
            holders = [r for r, policy in history.terms_at(turn).policies.items() if policy["id"] == own]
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
            terms = history.terms_at(history.turns[names[0]])
            policy = terms.policies[role]
            if policy != history.terms.policies.get(role):
                continue  # a fork inherited these turns
            # A conversation that is reopened may have another team, and so may another version.
            asked = next(iter(history.messages.values())).payload
            first, task = self._known.setdefault(
                (terms.code, own if asked.get("interactive") else role), (policy, history.task)
            )
            if first != policy:
                yield breach(f"the {role} had another id or policy in {task}", names[0])
            elif task != history.task:
                yield Observation(self.clauses[1], names[:1], f"{own} also served {task}")


def _reads(history: History) -> Iterator[tuple[Turn, str, Turn | None, Turn | None]]:
    """Each read: the turn, the slot, the same store's last write to it, and anyone's."""
    own: dict[tuple[str, str, str], Turn] = {}
    anyone: dict[str, Turn] = {}
    for turn in history.turns.values():
        for slot in turn.reads:
            yield turn, slot, own.get((turn.agent, turn.thread, slot)), anyone.get(slot)
        for slot in turn.writes:
            own[turn.agent, turn.thread, slot] = anyone[slot] = turn


def memory_links(history: History) -> Iterator[tuple[str, str]]:
    """Each turn that read memory, with the turn that wrote it."""
    return ((turn.turn, writer.turn) for turn, _, writer, _ in _reads(history) if writer)


class OwnedState(Examiner):
    name = "Agent-owned state"
    clauses = ("memory is written in one turn and read in a later one",)

    def examine(self, history: History) -> Iterator[Observation]:
        for turn, slot, writer, _ in _reads(history):
            note = f"the {turn.agent} reads {slot!r}"
            if writer:
                yield Observation(self.clauses[0], [writer.turn, turn.turn], note)
            else:
                yield breach(f"{note}, which it never wrote", turn.turn)


class Isolation(Examiner):
    name = "Memory isolation"
    clauses = ("a store is read and written by its owner",)

    def __init__(self) -> None:
        self._authors: defaultdict[tuple[str, str], set[str]] = defaultdict(set)

    def examine(self, history: History) -> Iterator[Observation]:
        for turn, slot, writer, other in _reads(history):
            if other and not writer:
                note = f"the {turn.agent} reads {slot!r} from the {other.agent}'s store ({other.thread})"
                yield breach(note, other.turn, turn.turn)
        for name, turn in history.turns.items():
            if not (turn.reads or turn.writes) or name not in history.messages:
                continue
            owner, thread = history.messages[name].receiver, history.deliveries[name].thread
            store = f"the {turn.agent}'s store ({turn.thread})"
            if (owner, thread) == (turn.agent, turn.thread):
                yield Observation(self.clauses[0], [name], f"{store} is used in its own turn")
            else:
                yield breach(f"{store} is used in a turn of the {owner} ({thread})", name)
        yield from self._notes(history)

    def _notes(self, history: History) -> Iterator[Observation]:
        """A note whose author is not in this run came from an earlier one, and cannot be judged."""
        for record in history.performed("Remember", "Recall"):
            if record.tool == "Remember":
                for note in record.request["notes"].items():
                    self._authors[note].add(record.agent)
            else:
                for note in (record.value or {}).items():
                    if (authors := self._authors.get(note)) and record.agent not in authors:
                        yield breach(f"the {record.agent} recalls the {min(authors)}'s note", record.turn)


class MessagePassing(Examiner):
    name = "Message passing"
    clauses = ("a turn takes the next message from its inbox, and its outbox is delivered",)

    def examine(self, history: History) -> Iterator[Observation]:
        for record in _sending(history):
            cause, senders = None, ["user", "bus"]
            if isinstance(record, Turn):
                cause, senders = record.turn, ["bus" if record.crash else record.agent]
                if fault := history.irregular.get(record.seq):
                    yield breach(fault, cause)
                else:
                    sent = [item.message.id for item in record.sent]
                    note = f"the {record.agent} takes {history.messages[cause].type} and sends {len(sent)}"
                    yield Observation(self.clauses[0], [cause, *sent[:1]], note)
            for message in (item.message for item in record.sent):
                if message.causation_id != cause or message.sender not in senders:
                    yield breach(f"{message.type} is not from the turn that sent it", message.id)


def _sending(history: History) -> Iterator[Turn | Input]:
    return (record for record in history.records if isinstance(record, Turn | Input))


class Routing(Examiner):
    name = "Dynamic routing"
    clauses = (
        "a message's type sets its recipients, with a reason",
        "different outcomes take different paths",
    )

    def __init__(self) -> None:
        self._paths: dict[tuple[str, str], tuple[set[str], str]] = {}

    def examine(self, history: History) -> Iterator[Observation]:
        for record in _sending(history):
            routes = history.terms_at(record).rules.routes
            by_type: defaultdict[str, list[Sent]] = defaultdict(list)
            for item in record.sent:
                by_type[item.message.type].append(item)
            for kind, items in by_type.items():
                names = [item.message.id for item in items]
                receivers = {item.message.receiver for item in items}
                usual = set(routes.get(kind, {}).get(items[0].message.sender, ()))
                note = f"{kind} goes to {_listed(receivers)}"
                if not all(item.reason.strip() for item in items):
                    yield breach(f"{note} for no stated reason", *names)
                elif receivers != usual:
                    yield breach(f"{note}, but its route to {_listed(usual) or 'nobody'}", *names)
                else:
                    yield Observation(self.clauses[0], names, f"{note}: {items[0].reason}")
        for name, turn in history.turns.items():
            onward = {message.receiver for message in history.sent_by(name)} - {"user"}
            if onward and name in history.messages and not turn.crash:
                kind = history.messages[name].type
                usual, task = self._paths.setdefault((turn.agent, kind), (onward, history.task))
                if onward != usual:
                    note = f"after {kind} the {turn.agent} turns to {_listed(onward)}"
                    yield Observation(self.clauses[1], [name], f"{note}; in {task}, to {_listed(usual)}")


def _listed(parties: set[str]) -> str:
    return ", ".join(sorted(parties))
