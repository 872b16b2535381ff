"""Takes a task's turns again, in the journal's order, with the real analysts and the recorded effects."""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NoReturn

from mas.agents.base import Policy
from mas.bus.delivery import Delivery
from mas.journal.file import Journal, Record
from mas.journal.history import terms_at
from mas.journal.task_state import Lane, TaskState
from mas.messages.base import Role, digest
from mas.messages.payloads import PAYLOADS
from mas.runtime.agent_host import Json
from mas.runtime.inline import InlineRuntime
from mas.traces.difference import difference

DIED = re.compile(r"its process died \d+ times$")
_STAMPS = ("format", "seq", "time", "hash", "started")


class Divergence(Exception):
    """The first point at which a journal is not what its analysts would have written."""

    def __init__(self, record: Record, text: str) -> None:
        super().__init__(text)
        self.record = record


class _Unrecorded(Exception):
    """An analyst asked for an effect that has no outcome in the journal."""


async def rerun(records: Sequence[Record]) -> None:
    """Raises Divergence."""
    state = TaskState()
    unclaimed: defaultdict[str, dict[int, Record]] = defaultdict(dict)
    for record in records:
        if record["kind"] in ("effect", "cancelled"):
            unclaimed[record["turn"]][record["seq"]] = record
    bus = _Rerun(records, 0, state, unclaimed)
    for record in records:
        if record["kind"] in ("turn", "input"):
            if any(sent["message"]["type"] == "Final" for sent in record["sent"]):
                await bus.begin_the_rest(record)
            await bus.repeat(record)
        elif record["kind"] == "closed" and (any(state.inboxes.values()) or "Final" not in state.to_user):
            raise Divergence(record, "the task is closed before its team has finished")
        state.apply(record)
        if "fork" in record:
            # The parent's turns that were under way may ask for other things under the fork's terms.
            for effects in unclaimed.values():
                bus.excused.update(seq for seq in effects if seq < record["seq"])
            bus = _Rerun(records, record["seq"], state, unclaimed, bus.excused)
    await bus.begin_the_rest(records[-1])
    left = {seq: effect for effects in unclaimed.values() for seq, effect in effects.items()}
    for seq in sorted(left.keys() - bus.excused):
        raise Divergence(left[seq], f"nobody asks for this {left[seq]['tool']}")


class _Scratch(Journal):
    """Keeps what the bus would write, and touches no file."""

    def __init__(self, header: Record) -> None:
        self.records = [header]


class _Rerun(Delivery):
    """The real bus, so that routes, ids and queues are recomputed too. Only its scheduling is replaced."""

    def __init__(
        self,
        records: Sequence[Record],
        start: int,
        state: TaskState,
        unclaimed: defaultdict[str, dict[int, Record]],
        excused: set[int] | None = None,
    ) -> None:
        terms = terms_at(records, start)
        policies = {role: Policy.model_validate(policy) for role, policy in terms["policies"].items()}
        for role, policy in terms["policies"].items():
            if policy["id"] != f"{role}-{digest(policy | {'id': role})[:8]}":
                raise Divergence(records[0], f"the {role}'s policy is not the one that its id stands for")
        header = _Scratch(records[0] | {"effort": terms["effort"]})
        super().__init__(header, state, InlineRuntime(policies), policies, _never, lambda _: None)
        self.excused = excused or set()
        self._unclaimed = unclaimed
        self._record = records[0]
        self._originals = {
            record["fork"]["at"]: record["fork"]["original"]
            for record in reversed(records)
            if "original" in record.get("fork", {})
        }

    async def repeat(self, record: Record) -> None:
        self._record = record
        if record["kind"] == "input":
            self._repeat_input(record)
            return
        lane = (record["agent"], record["lane"])
        inbox = self._state.inboxes.get(lane)
        if not inbox or inbox[0]["id"] != record["turn"]:
            raise Divergence(record, f"its message is not the next in the {record['agent']}'s inbox")
        try:
            await self._take_turn(lane, inbox[0])
        except _Unrecorded as missing:
            raise Divergence(record, str(missing)) from None

    async def begin_the_rest(self, record: Record) -> None:
        """Turns that a verdict or an interruption cut short must have asked for what they were given."""
        self._record = record
        for lane, inbox in list(self._state.inboxes.items()):
            if inbox and inbox[0]["id"] != record.get("turn") and self._unclaimed[inbox[0]["id"]]:
                with suppress(_Unrecorded):
                    await self._drive(inbox[0]["receiver"], lane, inbox[0])

    def _repeat_input(self, record: Record) -> None:
        message = record["sent"][0]["message"]
        if not self._state.asked and message["type"] in ("Question", "Fault"):
            if message["payload"].get("text", self._question) != self._question:
                raise Divergence(record, "the team was asked another question than the task's")
            payload = self._originals.get(message["id"], message["payload"])
            self._put(PAYLOADS[message["type"]].model_validate(payload))
        elif any(self._state.inboxes.values()) or "Final" in self._state.to_user:
            raise Divergence(record, f"a {message['type']} comes from outside the team")
        else:
            self._put(self._failure(message["payload"]["decision"]["reason"]))

    async def _drive(self, role: Role, lane: Lane, message: Record) -> Json:
        # A process's death cannot be repeated. The turn did nothing, and the bus's answer to it is checked.
        if self._record.get("turn") == message["id"] and (died := DIED.search(self._record.get("crash", ""))):
            self.excused.update(self._unclaimed[message["id"]])
            return {"crash": died[0]}
        return await super()._drive(role, lane, message)

    async def _outcomes(self, role: Role, turn_id: str, effects: list[Json]) -> list[Json]:
        recorded = self._unclaimed[turn_id]
        outcomes = dict(self._state.effects[turn_id])
        for effect in effects:
            for seq in [seq for seq, record in recorded.items() if record["key"] == effect["key"]]:
                record, asked = recorded.pop(seq), {"agent": role, **effect}
                if unequal := difference({name: record[name] for name in asked}, asked, "the replay"):
                    raise Divergence(record, unequal)
                if turn_id != self._record.get("turn") and "outcome" in record:
                    outcomes[effect["key"]] = record["outcome"]  # it may have landed just after the verdict
        for effect in effects:
            if effect["key"] not in outcomes:
                rival = next((record for record in recorded.values() if record["tool"] == effect["tool"]), {})
                unequal = difference(rival["request"], effect["request"], "the replay") if rival else ""
                raise _Unrecorded(
                    f"in its {effect['tool']}, {unequal}"
                    if unequal
                    else f"it asks for {effect['tool']}, which the journal does not have"
                )
        return [outcomes[effect["key"]] for effect in effects]

    def _commit(self, kind: str, **fields: Any) -> None:
        recorded, repeated = (self._comparable(side) for side in (self._record, {"kind": kind, **fields}))
        for sent in recorded["sent"]:
            sent["payload"] = self._originals.get(sent["id"], sent["payload"])
        if unequal := difference(recorded, repeated, "the replay"):
            raise Divergence(self._record, unequal)

    @staticmethod
    def _comparable(record: Record) -> Record:
        """Without its times."""
        sent = [{**item["message"], **item, "message": None, "timestamp": None} for item in record["sent"]]
        return {name: value for name, value in record.items() if name not in _STAMPS} | {"sent": sent}


async def _never(role: Role, effect: Json) -> NoReturn:
    raise AssertionError("a replay performs no effect")
