"""A run: many tasks, one team, one folder."""

import asyncio
import re
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, closing, suppress
from importlib.metadata import version
from pathlib import Path
from urllib.parse import urlsplit

from mas.agents.registry import AGENTS
from mas.bus.effect_runner import Model
from mas.config.settings import Settings
from mas.errors import ConfigError, JournalError
from mas.journal.code_version import code_digest, package_digest
from mas.journal.file import Journal
from mas.journal.records import Json, Parent, RunStarted, Seal
from mas.memory.notes import Notes
from mas.runs.folder import RunFolder, starts_of
from mas.runs.pacing import Pacer
from mas.runs.policies import UNCONFINED, make_policies
from mas.runs.resuming import check_unchanged, resumed_policies, resumed_settings
from mas.runs.tasks import Task
from mas.runs.team import Team, Watcher, connected_model, interruptible, kept_team_notice, start_runtime
from mas.traces.trace import Overview, overview


async def run_tasks(
    tasks: Sequence[Task],
    out: Path,
    settings: Settings,
    *,
    resume: bool = False,
    retry_failed: bool = False,
    watcher: Watcher | None = None,
    model: Model | None = None,
) -> dict[str, Overview]:
    """Each task's overview. Cancelling suspends the tasks in flight. `model` replaces the settings'."""
    started = time.monotonic()
    resume |= retry_failed
    async with open_run(tasks, out, settings, resume=resume, watcher=watcher, model=model) as team:
        for task in tasks:
            if retry_failed and task.id in team.overviews and team.overviews[task.id].status == "failed":
                team.folder.supersede(task.id)
                del team.overviews[task.id]
        closed = {task for task, seen in team.overviews.items() if seen.closed}
        due = [task for task in tasks if task.id not in closed]
        team.watcher.begin(len(due))
        limit = team.settings.limits.run_seconds
        await _work_off(team, due, started + limit if limit else None)
        return {task.id: team.overviews[task.id] for task in tasks}


async def _work_off(team: Team, tasks: list[Task], deadline: float | None) -> None:
    """A task starts, and its clock with it, only when the model has room."""
    slots = team.model.concurrency
    # Between its calls a task works on its data, so a large server needs more tasks than it has slots.
    workers = slots + slots // 2 if slots >= 16 else slots
    pacer = Pacer(deadline, len(tasks), workers)
    queue = iter(tasks)

    async def worker() -> None:
        for task in queue:
            effort, seconds = pacer.admit(team.policies["coordinator"].effort)
            seen = await team.answer(task, effort, seconds)
            if seen.usage.model_calls and seen.status != "failed":
                pacer.finished(effort, seen.seconds)

    try:
        async with asyncio.TaskGroup() as group:
            for _ in range(min(workers, len(tasks))):
                group.create_task(worker())
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None


@asynccontextmanager
async def open_run(
    tasks: Sequence[Task],
    out: Path,
    settings: Settings,
    *,
    resume: bool = False,
    new_team: bool = False,
    reruns: bool = False,
    parent: Parent | None = None,
    watcher: Watcher | None = None,
    model: Model | None = None,
) -> AsyncIterator[Team]:
    """Nothing is written until the settings and the model have been checked. The summary is written last."""
    watcher = watcher or Watcher()
    folder = RunFolder(out)
    starts = _starts(folder, tasks, resume)
    starts = [] if new_team else starts
    settings = resumed_settings(settings, starts[-1]) if starts else settings
    _keep_out_of_inputs(settings.memory, tasks)
    if stale := kept_team_notice(settings):
        watcher.notice(stale)
    for name in settings.reviewers:
        AGENTS[name]  # raises if it is not installed
    async with AsyncExitStack() as cleanup:
        notes = cleanup.enter_context(closing(Notes(settings.memory)))
        if model is None:
            model = await cleanup.enter_async_context(connected_model(settings, watcher))
            if not settings.model.base_url:
                own = settings.model.model_copy(update={"vision": bool(settings.model.vision)})
                settings = settings.model_copy(update={"effort": settings.effort or "low", "model": own})
        policies = resumed_policies(starts, model.traits)
        if policies and settings.unconfined_python:
            watcher.notice(UNCONFINED)
        policies = policies or make_policies(settings, model.traits, watcher.notice, reruns=reruns)
        cleanup.enter_context(folder.held())
        _starts(folder, tasks, resume)  # another process may have come first
        with interruptible():
            earlier = _take_stock(folder, tasks, settings, notes)
            spent = sum((seen.usage for seen in earlier.values()), folder.superseded_usage())
            if settings.limits.run_cost and spent.cost is None:
                raise ConfigError(
                    "this run's earlier calls had no price, so --max-cost cannot cap it; use --max-tokens"
                )
            runtime = cleanup.enter_context(closing(start_runtime(settings, policies)))
        if runtime.dashboard:
            watcher.notice(f"Ray dashboard: {runtime.dashboard}")
        journal = cleanup.enter_context(folder.journal())
        team = Team(settings, policies, model, runtime, notes, folder, watcher, journal, overviews=earlier)
        team.meter.tokens, team.meter.cost = spent.tokens, spent.cost or 0
        start = RunStarted(
            version=version("mas"),
            code=code_digest(),
            package=package_digest(),
            settings=_without_secrets(settings),
            policies={role: policy.model_dump(mode="json") for role, policy in policies.items()},
            tasks=[task.id for task in tasks],
            parent=parent,
        )
        journal.append(start)
        journal.sync()
        try:
            yield team
        except BaseException:
            with suppress(JournalError):
                _seal(team, journal)
            raise
        _seal(team, journal)


def _keep_out_of_inputs(memory: Path | None, tasks: Sequence[Task]) -> None:
    if memory and any(memory.resolve().is_relative_to(Path(task.context).resolve()) for task in tasks):
        raise ConfigError(f"{memory} lies among the inputs; choose another --memory")


def _starts(folder: RunFolder, tasks: Sequence[Task], resume: bool) -> list[RunStarted]:
    out = folder.path.resolve()
    for task in tasks:
        if task.whole and (
            out.is_relative_to(Path(task.context).resolve()) or (out / task.id / "task.json").exists()
        ):
            raise ConfigError(
                f"{folder.path} lies among the inputs, which are never written to; choose another --out"
            )
    records = folder.records()
    if not resume and (records or any((out / task.id / "prediction.csv").exists() for task in tasks)):
        raise ConfigError(f"{folder.path} already holds a run; add --resume, or choose another --out")
    return starts_of(records)


def _take_stock(
    folder: RunFolder, tasks: Sequence[Task], settings: Settings, notes: Notes
) -> dict[str, Overview]:
    wanted = {task.id: task for task in tasks}
    sealed = {
        head for record in folder.records() if isinstance(record, Seal) for head in record.heads.values()
    }
    overviews = {}
    for name in folder.tasks():
        if history := folder.history(name):
            seen = overviews[name] = overview(history)
            if name in wanted and seen.status != "failed":
                check_unchanged(wanted[name], history)
            if not settings.memory:  # with --memory, the notes have outlived the last process
                for effect in history.performed("Remember"):
                    notes.remember(effect.agent, effect.request["notes"])
            # The last process may have died between verdict and files.
            if history.head not in sealed or not folder.is_published(seen):
                folder.publish(history)
    return overviews


def _seal(team: Team, journal: Journal) -> None:
    """The run's journal ends with the head of each task's, so its own head vouches for them all."""
    journal.append(Seal(heads={task: seen.journal_head for task, seen in sorted(team.overviews.items())}))
    journal.sync()
    team.folder.summarise(journal.records, team.overviews)


def _without_secrets(settings: Settings) -> Json:
    recorded = settings.model_dump(mode="json")
    recorded["model"]["extra_body"] = _withheld(recorded["model"]["extra_body"])
    for part in ("model", "images"):
        if recorded[part]["base_url"]:
            url = urlsplit(recorded[part]["base_url"])
            recorded[part]["base_url"] = f"{url.scheme}://{url.netloc.rpartition('@')[2]}{url.path}"
    return recorded


def _withheld(value: object) -> object:
    if isinstance(value, dict):
        secret = re.compile("(?i)key|secret|password|auth|token$")
        return {
            name: "(withheld)" if secret.search(name) else _withheld(item) for name, item in value.items()
        }
    return [_withheld(item) for item in value] if isinstance(value, list) else value
