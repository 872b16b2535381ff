"""Carries one task's messages: each turn is journaled before its outbox is delivered."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator
from functools import partial

from mas.bus.addressing import address, died, failure, turn_of
from mas.bus.effect_runner import CallCancelled
from mas.cancelling import call_off
from mas.journal.file import Journal
from mas.journal.history import History, Mailbox
from mas.journal.records import Cancelled, Input, Json, Message, Performed, Record
from mas.logs import log
from mas.messages.base import Party, Role
from mas.messages.payloads import Fault, Question
from mas.runtime.agent_host import Crashed, Finished, Lost, Occasion, Outgoing, Request, Waiting, current_key
from mas.runtime.base import Runtime, WorkerDied
from mas.runtime.status import Activity

Perform = Callable[[Role, Request], Awaitable[Json]]
"""Performs an analyst's effect and returns the outcome."""

_RESTARTS = 8


class Delivery:
    def __init__(
        self,
        journal: Journal,
        history: History,
        runtime: Runtime,
        perform: Perform,
        observe: Callable[[Record], None],
    ) -> None:
        self._journal = journal
        self._history = history
        self._runtime = runtime
        self._perform = perform
        self._observe = observe
        self._begun: dict[str, float] = {}
        """When each running turn began."""
        self._awaited: dict[str, list[str]] = {}
        """The tools that each waits for."""

    async def run(self, opening: Question | Fault) -> None:
        """Deliver until every inbox is empty. A task that cannot start opens with its fault."""
        if not self._history.messages:
            self._put("user" if isinstance(opening, Question) else "bus", Outgoing.of(opening))
        running: dict[str, asyncio.Task[None]] = {}
        self._runtime.watch(self._history.task, self._activities)
        try:
            while True:
                due = {message.id: (mailbox, message) for mailbox, message in self._history.due()}
                for turn_id in running.keys() - due.keys():
                    running[turn_id].cancel()  # the task was decided meanwhile
                for turn_id, (mailbox, message) in due.items():
                    if turn_id not in running:
                        running[turn_id] = asyncio.create_task(self._take_turn(mailbox, message))
                if not running:
                    break
                await asyncio.wait(running.values(), return_when=asyncio.FIRST_COMPLETED)
                for turn_id in [turn_id for turn_id, turn in running.items() if turn.done()]:
                    if not (turn := running.pop(turn_id)).cancelled():
                        turn.result()
        finally:
            await call_off(running.values())
        if not self._history.finals:
            self._put("bus", failure(self._history, "the team fell silent without a verdict"))

    def _activities(self) -> Iterator[Activity]:
        for (role, _), inbox in self._history.inboxes.items():
            if inbox and (turn := inbox[0].id) in self._begun:
                types = tuple(message.type for message in inbox)
                yield Activity(role, self._history.task, types, self._begun[turn], (*self._awaited[turn],))

    def _put(self, sender: Party, item: Outgoing) -> None:
        self._commit(Input(sent=address(self._history, self._history.terms.rules, sender, None, [item])))

    async def _take_turn(self, mailbox: Mailbox, message: Message) -> None:
        history, started = self._history, time.time()
        self._begun[message.id], self._awaited[message.id] = started, []
        step = await self._drive(mailbox, message)
        inbox = history.inboxes[mailbox]
        if not inbox or inbox[0] is not message:
            return
        if isinstance(step, Crashed):
            log.debug("crash", task=history.task, agent=message.receiver, traceback=step.traceback)
        self._commit(turn_of(history, history.terms, mailbox, step, started))

    async def _drive(self, mailbox: Mailbox, message: Message) -> Finished | Crashed:
        """Run a turn to its end. After a restart it begins again, and finds its effects in the journal."""
        history, (role, thread), memory = self._history, mailbox, None
        inbox = sum(len(waiting) for (owner, _), waiting in history.inboxes.items() if owner == role)
        call = partial(self._runtime.call, role, Occasion(history.task, message.type, inbox))
        known = {current_key(effect): effect.outcome for effect in history.effects.get(message.id, ())}
        for _ in range(_RESTARTS):
            try:
                taken = history.turns_taken[mailbox]
                step = await call("begin", message, thread, taken, memory, history.terms.effort)
                while isinstance(step, Waiting):
                    await self._perform_all(message, [e for e in step.effects if e.key not in known], known)
                    outcomes = [known[effect.key] for effect in step.effects]
                    step = await call("resume", history.task, message.id, outcomes)
            except WorkerDied:
                step = Lost()
            if not isinstance(step, Lost):
                return step
            memory = history.memories[mailbox]
        return died(_RESTARTS)

    async def _perform_all(self, message: Message, effects: list[Request], known: dict[str, Json]) -> None:
        async def perform(effect: Request) -> None:
            where = {"turn": message.id, "agent": message.receiver, "started": round(time.time(), 6)}
            call: Json = where | effect._asdict()
            try:
                outcome = await self._perform(message.receiver, effect)
            except asyncio.CancelledError as stop:
                self._commit(Cancelled(**call, spent=stop.spent if isinstance(stop, CallCancelled) else None))
                raise
            self._commit(Performed(**call, outcome=outcome))
            known[effect.key] = outcome
            self._awaited[message.id].remove(effect.tool)

        self._awaited[message.id] = [effect.tool for effect in effects]
        jobs = [asyncio.create_task(perform(effect)) for effect in effects]
        try:
            if jobs:
                await asyncio.wait(jobs, return_when=asyncio.FIRST_EXCEPTION)
            faults = [fault for job in jobs if job.done() and (fault := job.exception())]
        finally:  # what stops one effect stops the run, so no more calls are paid for
            await call_off(jobs)
        if faults:
            raise faults[0]

    def _commit(self, record: Record) -> None:
        self._history.apply(self._journal.append(record))
        self._observe(record)
