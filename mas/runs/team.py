"""A running team, which takes a task from its journal's last record to its verdict."""

import asyncio
import math
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count

from mas.agents.base import Policy
from mas.bus.addressing import rules_for
from mas.bus.delivery import Delivery
from mas.bus.effect_runner import EffectRunner, Model
from mas.bus.shared_calls import SharedCalls
from mas.cancelling import finish_in_thread
from mas.config.settings import AnalystSettings, ModelSettings, Price, Settings
from mas.data.service.access import Access
from mas.errors import JournalError
from mas.journal.code_version import code_digest
from mas.journal.file import Journal
from mas.journal.history import History
from mas.journal.records import Asked, Closed, Json, Record, Resumed, Rules, Suspended, TaskStarted, Turn
from mas.llm.account import RunMeter
from mas.llm.budget import CHILD, Budget
from mas.logs import log
from mas.memory.notes import Notes
from mas.messages.base import Effort, Role
from mas.messages.payloads import Fault, Question
from mas.messages.reports import ChildAnswer
from mas.runs.folder import RunFolder
from mas.runs.resuming import misfit
from mas.runs.tasks import Task
from mas.runs.teaching import in_force
from mas.runtime.base import Runtime
from mas.runtime.inline import InlineRuntime
from mas.runtime.ray.cluster import Cluster
from mas.runtime.ray.daemon import running_daemon
from mas.traces.trace import Overview

INTERRUPTIBLE = ContextVar("interruptible", default=False)
"""Set during long work that blocks the loop, which only an exception from a signal handler can stop."""


@contextmanager
def interruptible() -> Iterator[None]:
    INTERRUPTIBLE.set(True)
    try:
        yield
    finally:
        INTERRUPTIBLE.set(False)


class Watcher:
    """Hears how a run goes. This one says nothing, and agrees to everything."""

    def notice(self, text: str) -> None: ...

    def confirm(self, question: str) -> bool:
        return True

    def begin(self, tasks: int) -> None: ...

    def record(self, task: str, record: Record) -> None: ...

    def end(self, overview: Overview) -> None: ...

    def close(self) -> None:
        """No task is running any more."""


@asynccontextmanager
async def connected_model(settings: Settings, watcher: Watcher) -> AsyncIterator[Model]:
    """The configured endpoint, checked, or else the embedded model."""
    from mas.llm.gateway import Gateway

    async with AsyncExitStack() as cleanup:
        endpoint = settings.model
        kept = None if endpoint.base_url else running_daemon()
        if kept and kept.model and endpoint.name in (None, kept.model["name"]):
            endpoint = ModelSettings.model_validate(endpoint.model_dump() | kept.model)
        elif not endpoint.base_url:
            from mas.llm.embedded import embedded_model

            server = embedded_model(endpoint, notify=watcher.notice, confirm=watcher.confirm)
            with interruptible():
                endpoint = cleanup.enter_context(server)
        embedded = not settings.model.base_url
        if embedded and endpoint.name:  # nobody bills for the embedded model
            free = {endpoint.name: Price(input=0, output=0)}
            endpoint = endpoint.model_copy(update={"prices": free | endpoint.prices})
        if embedded and endpoint.tool_calls == "auto":
            # The JSON form is shorter than the tools' schemas, and a processor is slow to read a prompt.
            endpoint = endpoint.model_copy(update={"tool_calls": "json"})
        gateway = await Gateway.connect(endpoint)
        cleanup.push_async_callback(gateway.close)
        gateway.traits = gateway.traits.model_copy(update={"embedded": embedded})
        if settings.limits.run_cost:
            for analyst in (AnalystSettings(), *settings.analysts.values()):
                gateway.prices.require(analyst.model or gateway.traits.name)
        yield gateway


def kept_team_notice(settings: Settings) -> str:
    """Empty unless a team that `mas up` keeps would be used, but for its code."""
    if settings.address or running_daemon() or not running_daemon(any_version=True):
        return ""
    return "The team that mas up keeps runs another version of mas, and is not used. Run mas down and mas up."


def start_runtime(settings: Settings, policies: Mapping[Role, Policy]) -> Runtime:
    if settings.runtime == "inline":
        return InlineRuntime(policies)
    from mas.runtime.ray.runtime import RayRuntime

    kept = None if settings.address else running_daemon()
    cluster = Cluster(settings.address) if settings.address else kept.cluster if kept else None
    return RayRuntime(policies, cluster, settings.teams, settings.workers)


@dataclass
class Team:
    settings: Settings
    policies: Mapping[Role, Policy]
    model: Model
    runtime: Runtime
    notes: Notes
    folder: RunFolder
    watcher: Watcher
    journal: Journal
    """The run's own."""
    meter: RunMeter = field(default_factory=RunMeter)
    overviews: dict[str, Overview] = field(default_factory=dict)
    """Of every task that has been started, also in an earlier part of the run."""
    _shared: SharedCalls = field(default_factory=SharedCalls)

    @cached_property
    def rules(self) -> Rules:
        return rules_for(self.policies)

    def terms(self, effort: Effort) -> Json:
        """The fields of a record from which on this team is at work."""
        policies = {role: policy.model_dump(mode="json") for role, policy in self.policies.items()}
        return {"code": code_digest(), "effort": effort, "policies": policies, "rules": self.rules}

    async def answer(
        self, task: Task, effort: Effort, seconds: float = math.inf, parent: Budget | None = None
    ) -> Overview:
        """If anything stops it short, the task is left suspended. One that is over is not taken up again."""
        if (seen := self.overviews.get(task.id)) and seen.closed:
            return seen
        access = Access.under(self.settings, task.id, str(task.context), whole=task.whole)
        access = access._replace(corrections=in_force(self.settings, task.context, task.origin))
        with self.folder.journal(task.id) as journal:
            history = self._take_up(task, effort, journal)
            perform = self._performer(task, access, history, seconds, parent)
            delivery = Delivery(journal, history, self.runtime, perform, lambda r: self._observe(task, r))
            try:
                question = Question(
                    text=task.question,
                    interactive=task.interactive,
                    earlier=task.earlier,
                    investigate=task.investigate,
                    saved=task.saved,
                )
                await delivery.run(Fault(cause=task.fault) if task.fault else question)
                history.apply(journal.append(Closed()))
            except BaseException as stop:
                cause = "interrupted" if isinstance(stop, asyncio.CancelledError) else str(stop)
                with suppress(JournalError):  # the first error is the one to report
                    history.apply(journal.append(Suspended(cause=cause)))
                with suppress(JournalError):
                    journal.sync()
                    self.overviews[task.id] = self.folder.publish(history)
                raise
            finally:
                self.runtime.forget(task.id)
            seen = await finish_in_thread(self._publish, journal, history)
        log.info("task ended", task=task.id, status=seen.status, seconds=seen.seconds, **dict(seen.usage))
        self.watcher.end(seen)
        return seen

    def _publish(self, journal: Journal, history: History) -> Overview:
        journal.sync()
        seen = self.overviews[history.task] = self.folder.publish(history)
        return seen

    def _take_up(self, task: Task, effort: Effort, journal: Journal) -> History:
        if not journal.records:
            about: Json = {"task": task.id, "question": task.question, "difficulty": task.difficulty}
            journal.append(
                TaskStarted(**about | self.terms(effort), parent_task=task.parent, parent=task.made_from)
            )
            return History(journal.records)
        history = History(journal.records)
        terms = self.terms(history.terms.effort)
        if reason := misfit(history, terms["policies"]):
            history.apply(self.start_again(journal, history.header, terms, reason))
        else:
            history.apply(journal.append(Resumed(**terms)))
        return history

    def start_again(self, journal: Journal, header: TaskStarted, terms: Json, reason: str) -> TaskStarted:
        self.watcher.notice(
            f"{header.task} starts again from its question, since another version of mas began it and its "
            f"turns no longer fit ({reason}). Its journal keeps the old records."
        )
        return journal.append(replace(header, time=0, **terms))

    def _performer(
        self, task: Task, access: Access, history: History, seconds: float, parent: Budget | None
    ) -> EffectRunner:
        seconds = min(seconds, self.settings.limits.seconds - history.elapsed)
        budget = Budget(self.settings, self.meter, seconds=seconds, parent=parent)
        for call in history.calls():
            budget.restore(call.agent, sum(call.tokens or ()))
        known = list(self.overviews.values())  # a thread may be adding one
        children = {seen.question: seen for seen in known if seen.parent_task == task.id}
        for seen in children.values():
            if seen.closed:  # any other counts its calls when it is taken up
                budget.restore(CHILD, seen.usage.tokens, seen.usage.model_calls)
        names = {question: seen.task_id for question, seen in children.items()}

        async def ask_child(question: str) -> ChildAnswer:
            if question not in names:
                free = (f"{task.id}.{n}" for n in count(1))
                names[question] = next(name for name in free if name not in names.values())
                self.journal.append(Asked(tasks=[names[question]]))
            child = Task(
                names[question], question, task.context, whole=False, origin=task.origin, parent=task.id
            )
            return _child_answer(
                await self.answer(child, history.terms.effort, budget.seconds_for_child(), budget)
            )

        tools = (self.notes, self._shared, self.folder.blobs, self.runtime, ask_child)
        runner = EffectRunner(access, self.model, budget, *tools)
        runner.restore(history)
        return runner

    def _observe(self, task: Task, record: Record) -> None:
        if isinstance(record, Turn):
            sent = [f"{s.message.type}>{s.message.receiver}" for s in record.sent]
            log.info("turn", task=task.id, agent=record.agent, message=record.turn, sent=sent)
        self.watcher.record(task.id, record)


def _child_answer(seen: Overview) -> ChildAnswer:
    fields = seen.model_dump(include={"status", "reason", "answer", "caveats"})
    return ChildAnswer.model_validate(
        fields | {"task": seen.task_id, "candidate": fields["answer"]}, extra="ignore"
    )
