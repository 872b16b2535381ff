"""A run on disk: its own journal, its tasks' files and its summary."""

import json
import secrets
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from typing import Any

import filelock
import pydantic_core

from mas.errors import ConfigError, JournalError
from mas.files import write_atomically
from mas.journal.file import Blobs, Journal, read_journal, well_formed
from mas.journal.history import History
from mas.journal.records import Asked, Json, Record, RunStarted, to_json
from mas.reports.filled import FilledReport
from mas.runs.tasks import natural_order
from mas.traces.trace import FORMAT, Overview, overview, trace_of
from mas.traces.usage import Usage, usage_of


def new_run_path() -> Path:
    """The UTC time, and a few random digits, since commands may be started together."""
    return Path("runs") / f"{datetime.now(UTC):%Y%m%dT%H%M%SZ}-{secrets.token_hex(2)}"


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.blobs = Blobs(path)

    def records(self, task: str | None = None) -> list[Record]:
        """The journal of a task, or of the run. Empty if there is none yet."""
        file = self._journal_path(task)
        return read_journal(file, self.blobs) if file.is_file() else []

    def history(self, task: str) -> History | None:
        with well_formed(self._journal_path(task)):
            return History(records) if (records := self.records(task)) else None

    def tasks(self) -> list[str]:
        return sorted((file.parent.name for file in self.path.glob("*/journal.jsonl")), key=natural_order)

    @contextmanager
    def held(self) -> Iterator[None]:
        """Create the folder, and keep every other process from writing to it."""
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock = filelock.FileLock(self.path / ".lock").acquire(timeout=0)
        except filelock.Timeout:
            raise ConfigError(f"another process is working on {self.path}") from None
        except OSError as error:
            raise ConfigError(f"cannot write a run to {self.path}: {error.strerror}") from None
        with lock:
            yield

    @contextmanager
    def journal(self, task: str | None = None) -> Iterator[Journal]:
        file = self._journal_path(task)
        with _writing(file):
            file.parent.mkdir(exist_ok=True)
            journal = Journal(file, self.blobs)
        try:
            yield journal
        finally:
            journal.close()

    def supersede(self, task: str) -> None:
        """Make room for another go at a task, and keep the record of the last."""
        kept = self.path / "superseded"
        with _writing(kept):
            kept.mkdir(exist_ok=True)
            (self.path / task).rename(next(p for n in count(1) if not (p := kept / f"{task}-{n}").exists()))

    def superseded_usage(self) -> Usage:
        files = self.path.glob("superseded/*/journal.jsonl")
        return sum((usage_of(read_journal(file, self.blobs)) for file in files), Usage())

    def publish(self, history: History) -> Overview:
        """Write a task's prediction and trace."""
        seen = overview(history)
        folder = self.path / seen.task_id
        with _writing(folder):
            if seen.answer:
                write_atomically(folder / "prediction.csv", self.blobs.get(seen.answer.blob))
            else:
                (folder / "prediction.csv").unlink(missing_ok=True)
            if filled := FilledReport.of(seen, self.path):
                write_atomically(folder / "report.json", _pretty(filled.stored()))
            write_atomically(folder / "trace.json", _pretty(trace_of(history)), sync=False)
        return seen

    def is_published(self, seen: Overview) -> bool:
        folder = self.path / seen.task_id
        return (folder / "trace.json").exists() and (folder / "prediction.csv").exists() == bool(seen.answer)

    def summarise(self, records: Sequence[Record], overviews: Mapping[str, Overview]) -> None:
        with _writing(self.path / "summary.json"):
            write_atomically(self.path / "summary.json", _pretty(summary_of(records, overviews)))

    def _journal_path(self, task: str | None) -> Path:
        return self.path / task / "journal.jsonl" if task else self.path / "run.jsonl"


def starts_of(records: Sequence[Record]) -> list[RunStarted]:
    return [record for record in records if isinstance(record, RunStarted)]


def summary_of(records: Sequence[Record], overviews: Mapping[str, Overview]) -> Json:
    """`summary.json`, from the run's own journal."""
    listed = dict.fromkeys(task for r in records if isinstance(r, RunStarted | Asked) for task in r.tasks)
    parent = starts_of(records)[0].parent
    return {
        "format": FORMAT,
        "digest": records[-1].hash,
        "parent": parent and to_json(parent),
        "statuses": dict(Counter(seen.status for seen in overviews.values())),
        "not_started": [task for task in listed if task not in overviews],
        "usage": sum((seen.usage for seen in overviews.values()), Usage()).model_dump(),
        "tasks": {task: overviews[task].model_dump() for task in sorted(overviews, key=natural_order)},
    }


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise JournalError(f"cannot write {path}: {error.strerror}") from None


def _pretty(value: Any) -> bytes:
    try:
        return pydantic_core.to_json(value, indent=1) + b"\n"
    except ValueError:  # a lone surrogate, which only the slow encoder escapes
        return json.dumps(value, indent=1).encode() + b"\n"
