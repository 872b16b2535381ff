"""Checks recorded outcomes against what they came from: the kept results and, if given, the real files."""

import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

from mas.config.settings import Settings
from mas.data.service.access import Access
from mas.data.service.worker import DataJob, DataWorker
from mas.errors import ConfigError
from mas.journal.file import Blobs, Record
from mas.journal.rows import read_rows
from mas.replay.turns import Divergence
from mas.runs.tasks import Task, context_of, find_tasks
from mas.tools.effects import AddTable
from mas.traces.difference import difference

_TERMS = ("limits", "privacy", "house")
_NOT_REPEATED = (
    *("AskModel", "ReadBudget", "ReadRows", "Recall", "Remember"),
    *("LoadPicture", "ReadPicture", "Transcribe"),  # these may need a network, or a model of their own
)
# Samples, estimates and the order of unsorted rows vary from one run of the engine to the next, and a
# table's digest with the version of the loader.
_VARYING = ("preview", "blob", "remarks", "evidence", "frequent", "distinct", "digest")


def task_in(data: Path, header: Record) -> Task:
    """The journal's task over `data`: a folder of tasks, one task, or what `mas ask` was given."""
    name, question = header["task"], header["question"]
    try:
        tasks = find_tasks(data)
    except ConfigError:
        return Task(name, question, context_of(data).absolute(), header["difficulty"], whole=False)
    named = [task for task in tasks if task.id == name or (data / "task.json").exists()]
    if not named:
        raise ConfigError(f"{data} has no task {name}; name the run's inputs with --data")
    asked = named[0].question == question
    # One task's folder may have been given to `mas ask`, and a fork may have edited the question.
    if not (asked or (data / "task.json").exists() or header.get("parent")):
        raise ConfigError(f"{name} in {data} has another question; name the run's inputs with --data")
    return replace(named[0], id=name, question=question, whole=asked)


def check_kept(records: Sequence[Record], blobs: Blobs) -> None:
    """Every kept result and image is there, and is what the analysts were told that it is."""
    for record in records:
        value = record.get("outcome", {}).get("value")
        if record.get("tool") == "ReadRows" and value is not None:
            rows = read_rows(blobs.get(record["request"]["blob"]), record["request"]["limit"])
            if unequal := difference(value, rows, "the kept result"):
                raise Divergence(record, f"of the rows that it read, {unequal}")
        elif isinstance(value, dict) and value.get("blob"):
            blobs.get(value["blob"])
        elif record.get("tool") == "AskModel":
            for chat in record["request"]["prompt"]["messages"]:
                for image in chat.get("images", ()):
                    blobs.get(image)


def check_data(
    records: Sequence[Record], blobs: Blobs, task: Task, recorded: Record, notify: Callable[[str], None]
) -> int:
    """Repeat each query that succeeded, under the run's `recorded` settings, and count them."""
    # No other setting: someone else's run must not unconfine a program, or name a host or a token.
    settings = Settings.model_validate({name: recorded[name] for name in _TERMS if name in recorded})
    access, count = Access.under(settings, task.id, str(task.context), whole=task.whole), 0
    with tempfile.TemporaryDirectory() as scratch, closing(DataWorker()) as worker:
        for record in (record for record in records if "value" in record.get("outcome", {})):
            if record["tool"] == "AddTable":
                access = access.adding(AddTable(**record["request"]).table, Blobs(Path(scratch)))
            elif record["tool"] not in _NOT_REPEATED:
                outcome, content = worker.perform(DataJob(access, record["tool"], record["request"]))
                _compare(record, outcome, content, blobs)
                count += 1
                if record["tool"] == "LoadCatalog":
                    for source in _digests(record["outcome"]["value"]) - _digests(outcome["value"]):
                        notify(f"{task.id}: {source[0]} has changed, or the loader that reads it.")
    return count


def _compare(record: Record, outcome: Record, content: bytes | None, blobs: Blobs) -> None:
    if "failure" in outcome:
        raise Divergence(record, f"its {record['tool']} now fails: {outcome['failure']['message']}")
    old, new = record["outcome"]["value"], outcome["value"]
    if record["tool"] == "LoadCatalog":  # house rules may name today's date
        old, new = (c | {"knowledge": c["knowledge"].partition("\n\n# House rules\n")[0]} for c in (old, new))
    unequal = difference(old, new, "the data", ignore=_VARYING)
    if not unequal and content is not None and old["blob"] != new["blob"]:
        unequal = _other_rows(blobs.get(old["blob"]), content)
    if unequal:
        raise Divergence(record, f"in the outcome of its {record['tool']}, {unequal}")


def _digests(catalog: Record) -> set[tuple[str, str]]:
    return {
        (entry["source"], entry["digest"]) for entry in (*catalog["tables"], *catalog.get("documents", ()))
    }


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
