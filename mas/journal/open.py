"""Opening a run that may have come from anywhere."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from mas.errors import ConfigError, JournalError
from mas.journal.file import Blobs, read_journal
from mas.journal.history import History


def chosen_tasks(run: Path, held: Sequence[str], only: Sequence[str] = ()) -> list[str]:
    """Of the tasks that the run holds, those named in `only`, or all. `7` stands for `task_7`."""
    if not held and not (run / "run.jsonl").exists():
        inside = (run / "journal.jsonl").exists()
        fix = f"; name the run, {run.resolve().parent}, and the task apart" if inside else ""
        raise ConfigError(f"{run} is not a run: it has no run.jsonl{fix}")
    wanted = {f"task_{name}" if name not in held and name.isdigit() else name for name in only}
    if unknown := sorted(wanted - set(held)):
        raise ConfigError(f"{run} has no task {', '.join(unknown)}")
    return [task for task in held if task in wanted or not wanted]


@contextmanager
def well_formed(path: Path) -> Iterator[None]:
    """An intact chain says nothing of a record's shape, since anyone can compute the hashes."""
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError, RecursionError) as error:
        reason = f"{type(error).__name__}: {str(error).partition(chr(10))[0]}"
        raise JournalError(f"{path} holds a record that mas does not write ({reason})") from error


def read_history(run: Path, task: str) -> History:
    """Checked against its hash chain, and no further."""
    path = run / task / "journal.jsonl"
    with well_formed(path):
        if not (records := read_journal(path, Blobs(run))):
            raise JournalError(f"{path} is empty")
        if records[0]["task"] != task:
            raise JournalError(f"{path} is the journal of {records[0]['task']}")
        return History(records)
