"""A run on disk: its own journal, its tasks' files and its summary."""

import json
import secrets
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from typing import Any

import filelock
import pydantic_core

from mas.errors import ConfigError, JournalError
from mas.files import write_atomically
from mas.journal.file import Blobs, Journal, Record, read_journal
from mas.journal.task_state import TaskState
from mas.runs.tasks import natural_order
from mas.traces.trace import FORMAT, overview, trace_of, usage_of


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

    def publish(self, records: list[Record], state: TaskState) -> Record:
        """Write a task's prediction and trace. Returns its overview."""
        seen = overview(records, state)
        folder = self.path / seen["task_id"]
        with _writing(folder):
            if seen["answer"]:
                write_atomically(folder / "prediction.csv", self.blobs.get(seen["answer"]["blob"]))
            else:
                (folder / "prediction.csv").unlink(missing_ok=True)
            write_atomically(folder / "trace.json", _pretty(trace_of(records, state)), sync=False)
        return seen

    def summarise(self, overviews: dict[str, Record], waiting: list[str], digest: str) -> Record:
        usage = Counter(usage_of([]))
        for seen in overviews.values():
            usage.update(seen["usage"])
        summary = {
            "format": FORMAT,
            "digest": digest,
            "statuses": dict(Counter(seen["status"] for seen in overviews.values())),
            "not_started": waiting,
            "usage": dict(usage),
            "tasks": {task: overviews[task] for task in sorted(overviews, key=natural_order)},
        }
        with _writing(self.path / "summary.json"):
            write_atomically(self.path / "summary.json", _pretty(summary))
        return summary

    def _journal_path(self, task: str | None) -> Path:
        return self.path / task / "journal.jsonl" if task else self.path / "run.jsonl"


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
