"""Takes a task's turns again, in the journal's order, with today's analysts and the recorded effects."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from pydantic import ValidationError

from mas.bus.addressing import died, rules_for, turn_of
from mas.journal.code_version import code_digest
from mas.journal.history import History, Mailbox
from mas.journal.records import Call, Input, Json, Message, Performed, Record, Terms, Turn, to_json
from mas.messages.base import Role
from mas.messages.envelope import AgentMessage
from mas.runtime.agent_host import AgentHost, Crashed, Finished, Lost, Request, Waiting, current_key
from mas.traces.difference import difference, is_empty


class Divergence(Exception):
    """A point at which a journal is not what its team would have written."""

    def __init__(self, record: Record, text: str) -> None:
        super().__init__(text)
        self.record = record


class _Unrecorded(Exception):
    """An analyst asked for an effect that has no outcome in the journal."""


@dataclass
class Repetition:
    """How today's analysts compare with other code's. With their own records they must agree."""

    repeated: list[Turn] = field(default_factory=list)
    reworded: list[Divergence] = field(default_factory=list)
    """Where a request differs, or one side has a field that the other lacks."""
    departed: list[Divergence] = field(default_factory=list)
    """Turns that now end otherwise."""


def repeat_turns(history: History, policies: Mapping[Role, Json] | None = None) -> Repetition:
    """Raises Divergence. `policies` are those of a team that would carry on from other code's turns."""
    return _Repeater(history, policies).run()


def comparable(record: Input | Turn, history: History | None = None) -> Json:
    """Without its times. With `history`, a message that a fork has edited is as it was first sent."""
    forks = reversed(history.forks.values()) if history else ()
    originals = {fork.at: {"payload": fork.original} for fork in forks if fork.original}
    sent = [
        vars(s.message)
        | {"timestamp": None, "reason": s.reason, "mailbox": s.thread, "queue": s.queue}
        | originals.get(s.message.id, {})
        for s in record.sent
    ]
    return to_json(record) | dict.fromkeys(("seq", "time", "hash", "started")) | {"sent": sent}


class _Repeater:
    def __init__(self, whole: History, policies: Mapping[Role, Json] | None) -> None:
        self._whole = whole
        self._policies = policies
        self._past = History([whole.header])
        self._found = Repetition()
        self._unclaimed: defaultdict[str, dict[int, Call]] = defaultdict(dict)
        self._keys: dict[int, str] = {}
        for call in whole.requests():
            self._unclaimed[call.turn][call.seq] = call
            self._keys[call.seq] = current_key(call) if self._foreign(call) else call.key

    def run(self) -> Repetition:
        records = self._whole.records
        for record in records:
            if isinstance(record, Terms):
                self._take_up(record)
            elif isinstance(record, Turn):
                self._repeat(record)
            if isinstance(record, Turn | Input) and any(s.message.type == "Final" for s in record.sent):
                self._begin_the_rest(record)
            if record is not records[0]:
                self._past.apply(record)
        self._begin_the_rest(records[-1])
        for call in self._left_over():
            stray = Divergence(call, f"nobody asks for this {call.tool}")
            if not self._foreign(call):
                raise stray
            if call.turn in self._whole.turns:
                self._found.reworded.append(stray)
        return self._found

    def _foreign(self, record: Record) -> bool:
        return self._whole.terms_at(record).code != code_digest()

    def _take_up(self, terms: Terms) -> None:
        foreign = self._foreign(terms)
        policies = dict(self._policies if self._policies and foreign else terms.policies)
        self._hosts: dict[Role, AgentHost] = {}
        try:
            self._terms = replace(terms, policies=policies, rules=rules_for(policies))
            self._hosts = {role: AgentHost(policy) for role, policy in policies.items()}
        except (LookupError, ValueError):
            if not foreign:
                raise
        if not foreign and (unequal := difference(vars(terms.rules), vars(self._terms.rules), "its code")):
            raise Divergence(terms, f"of the rules, {unequal}")

    def _repeat(self, turn: Turn) -> None:
        try:
            self._compare(turn)
        except Divergence as divergence:
            if not self._foreign(turn):
                raise
            self._found.departed.append(divergence)
        else:
            self._found.repeated.append(turn)

    def _compare(self, turn: Turn) -> None:
        mailbox = turn.agent, turn.thread
        try:
            # A process's death cannot be repeated. The bus's answer to it can.
            step = died(turn.deaths) if turn.deaths else self._drive(mailbox, turn)
        except _Unrecorded as missing:
            raise Divergence(turn, str(missing)) from None
        again = turn_of(self._past, self._terms, mailbox, step, 0)
        old, new = comparable(turn, self._whole), comparable(again)
        if not self._foreign(turn):
            unequal = difference(old, new, "the replay")
        else:
            # Ids name policies, and reasons are the router's wording. Neither is a decision.
            for side in (old, new):
                side |= {"agent_id": "", "reads": [], "slots": sorted(side["writes"])}
                side |= {"crash": "crash" in side, "sent": [sent | {"reason": ""} for sent in side["sent"]]}
            unequal = difference(old, new, "the replay", excuse=self._may_differ) or self._unreadable(turn)
            self._note(turn, old, new)
        if unequal:
            raise Divergence(turn, unequal)

    def _may_differ(self, name: str, old: Any, new: Any) -> bool:
        """A team that is to carry on needs whatever it would have filled in."""
        return self._policies is None or is_empty(new)

    def _unreadable(self, turn: Turn) -> str:
        try:
            for sent in turn.sent:
                AgentMessage.model_validate(vars(sent.message))
            for slot, value in turn.writes.items():
                self._hosts[turn.agent].slots[slot].read(value)
        except ValidationError as error:
            return f"this version's {error.title} needs {'.'.join(map(str, error.errors()[0]['loc']))}"
        return ""

    def _note(self, record: Record, old: Any, new: Any) -> None:
        if unequal := difference(old, new, "the replay", excuse=lambda _, *sides: all(map(is_empty, sides))):
            self._found.reworded.append(Divergence(record, unequal))

    def _begin_the_rest(self, record: Record) -> None:
        """Turns that a verdict or an interruption cut short must have asked for what they were given."""
        for mailbox, message in list(self._past.due()):
            if message.id not in self._whole.turns and self._unclaimed[message.id]:
                with suppress(_Unrecorded):
                    self._drive(mailbox, record)

    def _drive(self, mailbox: Mailbox, at: Record) -> Finished | Crashed:
        (role, thread), past = mailbox, self._past
        if role not in self._hosts or not past.inboxes[mailbox]:
            raise _Unrecorded(f"this version has no {role} to take it")
        host, message = self._hosts[role], past.inboxes[mailbox][0]
        step = host.begin(message, thread, 0, past.memories.get(mailbox, {}), self._terms.effort)
        while isinstance(step, Waiting):
            claims = [(asked, self._claim(message, asked)) for asked in step.effects]
            outcomes = [self._outcome(message, asked, claimed, at) for asked, claimed in claims]
            step = host.resume(past.task, message.id, outcomes)
        assert not isinstance(step, Lost)
        return step

    def _claim(self, message: Message, asked: Request) -> list[Call]:
        """The records of this request: its outcome, and any earlier go that was cancelled."""
        recorded = self._unclaimed[message.id]
        claimed = [recorded.pop(seq) for seq in list(recorded) if self._keys[seq] == asked.key]
        for call in claimed:
            old, new = ({"tool": side.tool, "request": side.request} for side in (call, asked))
            if self._foreign(call):
                self._note(call, old, new)
            elif unequal := difference(old, new, "the replay"):
                raise Divergence(call, unequal)
        return claimed

    def _outcome(self, message: Message, asked: Request, claimed: list[Call], at: Record) -> Json:
        """A turn that was cut short may have had an outcome after the verdict. No other may."""
        finished = message.id in self._whole.turns
        for call in claimed:
            if isinstance(call, Performed) and (call.seq < at.seq or not finished):
                return call.outcome
        recorded = self._unclaimed[message.id]
        rivals = [c for c in recorded.values() if c.tool == asked.tool and isinstance(c, Performed)]
        if not rivals:
            raise _Unrecorded(f"it asks for {asked.tool}, which the journal does not have")
        rival = min(rivals, key=lambda call: call.started)
        unequal = difference(rival.request, asked.request, "the replay", excuse=lambda *_: True)
        text = f"in its {asked.tool}, {unequal or 'the request has other fields'}"
        # Another prompt is given the recorded reply, to see whether the same follows from it.
        if (unequal and asked.tool != "AskModel") or not self._foreign(at):
            raise _Unrecorded(text)
        del recorded[rival.seq]
        self._found.reworded.append(Divergence(rival, text))
        return rival.outcome

    def _left_over(self) -> Iterator[Call]:
        """Not those of a turn whose process died, or that was under way when a fork changed the terms."""
        forked = max(self._whole.forks, default=0)
        for call in self._whole.requests():
            turn = self._whole.turns.get(call.turn)
            if call.seq in self._unclaimed[call.turn] and call.seq > forked and not (turn and turn.deaths):
                yield call
