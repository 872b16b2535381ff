"""A rerun: the answers of a stored run, computed again on new data with no model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from mas.config.settings import Settings
from mas.errors import ConfigError, DataError
from mas.journal.file import well_formed
from mas.journal.history import History
from mas.journal.open import chosen_tasks, read_history
from mas.journal.records import Json, Parent
from mas.llm.absent import AbsentModel
from mas.memory.corrections.scope import Scope
from mas.messages.reruns import SavedAnswer
from mas.runs.batch import open_run
from mas.runs.folder import RunFolder, starts_of
from mas.runs.resuming import recorded_settings
from mas.runs.saved_answers import has_answer, saved_answer
from mas.runs.tasks import Task, locate
from mas.runs.team import Team, Watcher
from mas.traces.trace import Overview

# Not the database's role or unconfined Python: someone else's run must not choose what may be touched here.
_INHERITED = ("privacy", "house", "layouts", "encoding")


@dataclass(frozen=True)
class Original:
    """A task's answer, with the rows that its rerun is compared to."""

    saved: SavedAnswer
    parent: Parent
    contents: tuple[bytes, ...]
    settings: Json
    """Those of its run."""

    @classmethod
    def of(cls, folder: RunFolder, history: History, children: Sequence[History] = ()) -> "Original":
        name = folder.path.resolve().name
        with well_formed(folder.path / history.task / "journal.jsonl"):
            saved = saved_answer(name, history, children)
        records = folder.records()
        parent = Parent(run=name, digest=records[-1].hash, head=history.head)
        written = saved.approval.report.statements() if saved.approval.report else ()
        blobs = {result.blob for result in (*saved.results(), *(statement.result for statement in written))}
        return cls(saved, parent, tuple(map(folder.blobs.get, blobs)), starts_of(records)[-1].settings)

    async def rerun(self, team: Team, task: Task) -> Overview:
        for content in self.contents:
            team.folder.blobs.put(content)
        blob = team.folder.blobs.put(self.saved.model_dump_json().encode())
        return await team.answer(replace(task, saved=blob, made_from=self.parent), "low")


async def rerun_originals(
    originals: Mapping[str, Original],
    data: Path | str,
    out: Path,
    settings: Settings,
    *,
    origin: Scope | None = None,
    watcher: Watcher | None = None,
) -> dict[str, Overview]:
    """Each task's overview. `data` is one context for all, or a folder of tasks by the same names."""
    watcher, first = watcher or Watcher(), next(iter(originals.values()))
    _check_destination(out, data)
    tasks = [
        replace(_task(name, original.saved.question, data), origin=origin)
        for name, original in originals.items()
    ]
    parent, settings = replace(first.parent, head=None), _inherit(settings, first.settings)
    async with open_run(
        tasks, out, settings, reruns=True, parent=parent, watcher=watcher, model=AbsentModel()
    ) as team:
        watcher.begin(len(tasks))
        return {task.id: await originals[task.id].rerun(team, task) for task in tasks}


def saved_in(run: Path, only: Sequence[str] = (), watcher: Watcher | None = None) -> dict[str, Original]:
    """A run's answers, by task. A child task's is part of its parent's report, unless it is named."""
    folder, watcher = RunFolder(run), watcher or Watcher()
    if not folder.records():
        chosen_tasks(run, ())
        raise ConfigError(f"{run} is not a run: its run.jsonl is empty")
    histories = {task: read_history(run, task) for task in folder.tasks()}
    originals = {}
    for task in chosen_tasks(run, list(histories), only):
        history = histories[task]
        if history.header.parent_task and not only:
            continue
        if has_answer(history):
            children = [each for each in histories.values() if each.header.parent_task == task]
            originals[task] = Original.of(folder, history, children)
            continue
        status = history.final.get("status", "suspended")
        cause = f"{task} has no answer to compute again ({status}), and a new one needs a model"
        if only:
            raise DataError(cause)
        watcher.notice(f"Left out: {cause}.")
    if not originals:
        raise DataError(f"{run} has no answer to compute again, and a new one needs a model")
    return originals


def _check_destination(out: Path, data: Path | str) -> None:
    if RunFolder(out).records():
        raise ConfigError(f"{out} already holds a run; choose another --out")
    if isinstance(context := locate(data), Path) and out.resolve().is_relative_to(context):
        raise ConfigError(f"{out} lies among the inputs, which are never written to; choose another --out")


def _task(name: str, question: str, data: Path | str) -> Task:
    context = locate(data)
    if isinstance(context, Path):
        for tasks in (context, context / "input"):
            if (tasks / name / "context").is_dir():
                return Task(name, question, tasks / name / "context", whole=False)
            if any(tasks.glob("*/task.json")):
                return Task(name, question, context, whole=False, fault=f"{data} has no task {name}")
    return Task(name, question, context, whole=False)


def _inherit(settings: Settings, recorded: Json) -> Settings:
    """The data is read on the parent's terms, except for those that are given anew."""
    was = recorded_settings(recorded, _INHERITED)
    kept = {name: getattr(was, name) for name in _INHERITED if name not in settings.model_fields_set}
    # The steward and the reporter cost nothing here, and added reviewers may need a model.
    own = {"effort": "low", "solo": False, "reviewers": (), "runtime": settings.runtime or "inline"}
    return settings.model_copy(update=kept | own)
