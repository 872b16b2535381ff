"""Carries one task's messages: each turn is journaled before its outbox is delivered."""

import asyncio
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import Any

from mas.agents.base import Policy
from mas.agents.registry import AGENTS
from mas.cancelling import call_off
from mas.journal.file import Journal, Record
from mas.journal.task_state import Lane, TaskState
from mas.logs import log
from mas.messages.base import Effort, Party, Role, digest
from mas.messages.envelope import MAIN
from mas.messages.payloads import Fault, Final, Payload, Question
from mas.messages.verdicts import Decision
from mas.router.table import RoutingError, route
from mas.runtime.agent_host import Json, Occasion
from mas.runtime.base import Runtime, WorkerDied
from mas.tools.effects import EFFECTS

Perform = Callable[[Role, Json], Awaitable[Json]]
"""Performs an analyst's effect and returns the outcome."""

_RESTARTS = 8


class Delivery:
    def __init__(
        self,
        journal: Journal,
        state: TaskState,
        runtime: Runtime,
        policies: Mapping[Role, Policy],
        perform: Perform,
        observe: Callable[[Record], None],
    ) -> None:
        self._task: str = journal.records[0]["task"]
        self._question: str = journal.records[0]["question"]
        self._effort: Effort = journal.records[0]["effort"]
        self._journal = journal
        self._state = state
        self._runtime = runtime
        self._policies = policies
        self._perform = perform
        self._observe = observe

    async def run(self, opening: Question | Fault) -> None:
        """Deliver until every inbox is empty. A task that cannot start opens with its fault."""
        if not self._state.asked:
            self._put(opening)
        running: dict[str, asyncio.Task[None]] = {}
        try:
            while True:
                due = {
                    inbox[0]["id"]: (lane, inbox[0]) for lane, inbox in self._state.inboxes.items() if inbox
                }
                for turn_id in running.keys() - due.keys():
                    running[turn_id].cancel()  # the task was decided meanwhile
                for turn_id, (lane, message) in due.items():
                    if turn_id not in running:
                        running[turn_id] = asyncio.create_task(self._take_turn(lane, message))
                if not running:
                    break
                await asyncio.wait(running.values(), return_when=asyncio.FIRST_COMPLETED)
                for turn_id in [turn_id for turn_id, turn in running.items() if turn.done()]:
                    if not (turn := running.pop(turn_id)).cancelled():
                        turn.result()
        finally:
            await call_off(running.values())
        if "Final" not in self._state.to_user:
            self._put(self._failure("the team fell silent without a verdict"))

    def _put(self, payload: Payload) -> None:
        sender: Party = "user" if isinstance(payload, Question) else "bus"
        self._commit("input", sent=self._address(sender, None, [_outgoing(payload)]))

    async def _take_turn(self, lane: Lane, message: Record) -> None:
        role: Role = message["receiver"]
        started = time.time()
        step = await self._drive(role, lane, message)
        inbox = self._state.inboxes[lane]
        if not inbox or inbox[0] is not message:
            return
        try:
            sent = self._address(role, message["id"], step.get("outbox", []))
        except RoutingError as error:
            step = {"crash": str(error)}
        if "crash" in step:
            cause = f"the {role} failed on {message['type']}: {step['crash']}"
            log.debug("crash", task=self._task, agent=role, traceback=step.get("traceback"))
            alarm = self._failure(cause) if role == "coordinator" else Fault(cause=cause)
            decided = "Final" in self._state.to_user
            sent = [] if decided else self._address("bus", message["id"], [_outgoing(alarm)])
            step = {"reads": [], "writes": {}, "crash": cause}
        self._commit(
            "turn",
            turn=message["id"],
            agent=role,
            agent_id=self._policies[role].id,
            lane=lane[1],
            started=round(started, 6),
            inbox=len(inbox) - 1,
            **{key: value for key, value in step.items() if key != "outbox"},
            sent=sent,
        )

    async def _drive(self, role: Role, lane: Lane, message: Record) -> Json:
        """Run a turn to its end. After a restart it begins again, and finds its effects in the journal."""
        memory = None
        inbox = sum(len(waiting) for (owner, _), waiting in self._state.inboxes.items() if owner == role)
        call = partial(self._runtime.call, role, Occasion(self._task, message["type"], inbox))
        for _ in range(_RESTARTS):
            taken = self._state.turns_taken[lane]
            asked: Counter[str] = Counter()
            try:
                step = await call("begin", message, lane[1], taken, memory, self._effort)
                while "effects" in step:
                    for effect in step["effects"]:
                        if EFFECTS[effect["tool"]] not in AGENTS[role].tools:
                            return {"crash": f"it may not use {effect['tool']}"}
                        name = digest([effect["tool"], effect["request"]])
                        asked[name] += 1
                        effect["key"] = f"{name}-{asked[name]}"
                    outcomes = await self._outcomes(role, message["id"], step["effects"])
                    step = await call("resume", self._task, message["id"], outcomes)
            except WorkerDied:
                step = {"lost": True}
            if "lost" not in step:
                return step
            memory = self._state.memories[lane]
        return {"crash": f"its process died {_RESTARTS} times"}

    async def _outcomes(self, role: Role, turn_id: str, effects: list[Json]) -> list[Json]:
        known = self._state.effects[turn_id]

        async def perform(effect: Json) -> None:
            started = time.time()
            where = {"turn": turn_id, "agent": role, "started": round(started, 6)}
            try:
                outcome = await self._perform(role, effect)
            except asyncio.CancelledError:
                self._commit("cancelled", **where, **effect)
                raise
            self._commit("effect", **where, **effect, outcome=outcome)

        jobs = [asyncio.create_task(perform(effect)) for effect in effects if effect["key"] not in known]
        try:
            if jobs:
                await asyncio.wait(jobs, return_when=asyncio.FIRST_EXCEPTION)
            faults = [fault for job in jobs if job.done() and (fault := job.exception())]
        finally:  # what stops one effect stops the run, so no more calls are paid for
            await call_off(jobs)
        if faults:
            raise faults[0]
        return [known[effect["key"]] for effect in effects]

    def _address(self, sender: Party, cause: str | None, outbox: list[Json]) -> list[Record]:
        sent = []
        added: Counter[Lane] = Counter()
        for position, item in enumerate(outbox):
            causes = list(item["causes"])
            for receiver, reason in route(item["type"], sender, self._policies).items():
                lane = item["thread"] if receiver != "user" and AGENTS[receiver].per_thread else MAIN
                message = {
                    "id": digest([self._task, causes or [cause], sender, position, item["type"], receiver]),
                    "correlation_id": self._task,
                    "thread": item["thread"],
                    "causation_id": cause,
                    "causes": causes,
                    "sender": sender,
                    "receiver": receiver,
                    "type": item["type"],
                    "payload": item["payload"],
                    "timestamp": round(time.time(), 6),
                }
                added[receiver, lane] += 1
                depth = len(self._state.inboxes.get((receiver, lane), ())) + added[receiver, lane]
                queue = {"inbox": depth, "outbox": len(outbox) - position}
                sent.append({"message": message, "reason": reason, "lane": lane, "queue": queue})
        return sent

    def _failure(self, cause: str) -> Final:
        decision = Decision(checkpoint="final", action="fail", reason=cause)
        return Final(question=self._question, status="failed", decision=decision)

    def _commit(self, kind: str, **fields: Any) -> None:
        record = self._journal.append(kind, **fields)
        self._state.apply(record)
        self._observe(record)


def _outgoing(payload: Payload) -> Json:
    kind = type(payload).__name__
    return {"type": kind, "payload": payload.model_dump(mode="json"), "thread": MAIN, "causes": ()}
