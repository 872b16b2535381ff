"""Checks recorded outcomes against the real files."""

import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

from mas.data.service.access import Access
from mas.data.service.worker import DataJob, DataWorker
from mas.errors import ConfigError
from mas.journal.code_version import package_digest
from mas.journal.file import Blobs
from mas.journal.history import History
from mas.journal.records import Json, Performed, RunStarted, TaskStarted
from mas.journal.rows import read_rows
from mas.runs.resuming import changed_files, recorded_settings
from mas.runs.tasks import Task, context_of, find_tasks
from mas.tools.effects import AddTable, SetLayout
from mas.traces.difference import difference
from mas.traces.repeat import Divergence

_TERMS = ("limits", "privacy", "house", "layouts")
_QUERIES = {"RunSql": "sql", "RunPython": "code"}
"""With the field that holds the code."""
_NOT_REPEATED = (
    *("AskModel", "ReadBudget", "ReadRows", "Recall", "Remember"),
    *("FindLeads", "AskChild"),  # the queries that they lead to are repeated
    *("ReadSaved", "CompareRows"),
    *("LoadPicture", "ReadPicture", "Transcribe"),  # these may need a network, or a model of their own
)
# Samples, estimates and the order of unsorted rows vary from one run of the engine to the next. House rules
# may name today's date, corrections are no part of the data, and files are compared apart.
_VARYING = (
    "preview",
    "blob",
    "remarks",
    "evidence",
    "frequent",
    "distinct",
    "digest",
    "house_rules",
    "corrections",
    "files",
)


def task_in(data: Path, header: TaskStarted) -> Task:
    """The journal's task over `data`: a folder of tasks, one task, or what `mas ask` was given."""
    name, question = header.task, header.question
    try:
        tasks = find_tasks(data)
    except ConfigError:
        return Task(name, question, context_of(data).absolute(), header.difficulty, whole=False)
    named = [task for task in tasks if task.id == name or (data / "task.json").exists()]
    if not named:
        raise ConfigError(f"{data} has no task {name}; name the run's inputs with --data")
    asked = named[0].question == question
    # One task's folder may have been given to `mas ask`, and a fork may have edited the question.
    if not (asked or (data / "task.json").exists() or header.parent):
        raise ConfigError(f"{name} in {data} has another question; name the run's inputs with --data")
    return replace(named[0], id=name, question=question, whole=asked)


def check_data(
    history: History, blobs: Blobs, task: Task, start: RunStarted | None, notify: Callable[[str], None]
) -> int:
    """Repeat each query that succeeded, under the run's settings, and count them."""
    # No other setting: someone else's run must not unconfine a program, or name a host or a token.
    settings = recorded_settings(start.settings if start else {}, _TERMS)
    access, count = Access.under(settings, task.id, str(task.context), whole=task.whole), 0
    for name in changed_files(history, Path(task.context)):
        notify(f"{task.id}: {name} has changed.")
    own = start is not None and start.package == package_digest()
    with tempfile.TemporaryDirectory() as scratch, closing(DataWorker()) as worker:
        for effect in (effect for effect in history.performed() if not effect.failure):
            if effect.tool == "AddTable":
                table = AddTable.model_validate(effect.request, extra="ignore").table
                access = access.adding(table, Blobs(Path(scratch)))
            elif effect.tool == "SetLayout":
                access = access.laid_out(SetLayout.model_validate(effect.request, extra="ignore").recipe)
            elif effect.tool in _QUERIES or (own and effect.tool not in _NOT_REPEATED):
                request = effect.request if own else _what_ran(effect)
                outcome, content = worker.perform(DataJob(access, effect.tool, request))
                _compare(effect, outcome, content, blobs, own=own)
                count += 1
    return count


def _what_ran(effect: Performed) -> Json:
    """Other code had other guards and repairs, so its result is checked against the code that they left."""
    return {_QUERIES[effect.tool]: effect.value["code"], "keep": bool(effect.value["blob"])}


def _compare(effect: Performed, outcome: Json, content: bytes | None, blobs: Blobs, *, own: bool) -> None:
    if "failure" in outcome:
        raise Divergence(effect, f"its {effect.tool} now fails: {outcome['failure']['message']}")
    old, new = effect.value, outcome["value"]
    others = () if own else (old | new).keys() - {"columns", "rows"}
    unequal = difference(old, new, "the data", ignore=(*_VARYING, *others))
    if not unequal and content is not None and old["blob"] != new["blob"]:
        unequal = _other_rows(blobs.get(old["blob"]), content)
    if unequal:
        raise Divergence(effect, f"in the outcome of its {effect.tool}, {unequal}")


def _other_rows(kept: bytes, found: bytes) -> str:
    old, new = (
        Counter(tuple(map(_without_noise, row)) for row in read_rows(content, sys.maxsize - 1))
        for content in (kept, found)
    )
    if old == new:
        return ""
    return difference({"a row": next(iter(old - new), [])}, {"a row": next(iter(new - old), [])}, "the data")


def _without_noise(cell: str | None) -> str | None:
    """A parallel sum of floats differs in its last digits."""
    if cell and "." in cell:
        with suppress(ValueError):
            return f"{float(cell):.10g}"
    return cell
