"""Opening a run that may have come from anywhere."""

from collections.abc import Sequence
from pathlib import Path

from mas.errors import ConfigError, JournalError
from mas.journal.file import Blobs, read_journal, well_formed
from mas.journal.history import History


def chosen_tasks(run: Path, held: Sequence[str], only: Sequence[str] = ()) -> list[str]:
    """Of the tasks that the run holds, those named in `only`, or all. `7` stands for `task_7`."""
    if not held and not (run / "run.jsonl").exists():
        inside = (run / "journal.jsonl").exists()
        fix = f"; name the run, {run.resolve().parent}, and the task apart" if inside else ""
        raise ConfigError(f"{run} is not a run: it has no run.jsonl{fix}")
    wanted = {
        f"task_{name}" if name not in held and name.replace(".", "").isdigit() else name for name in only
    }
    if unknown := sorted(wanted - set(held)):
        raise ConfigError(f"{run} has no task {', '.join(unknown)}")
    return [task for task in held if task in wanted or not wanted]


def with_child_tasks(run: Path, held: Sequence[str], only: Sequence[str] = ()) -> list[str]:
    """As `chosen_tasks`, with the child tasks of each."""
    chosen = chosen_tasks(run, held, only)

    def is_child(task: str) -> bool:
        if (asker := task.rpartition(".")[0]) not in chosen:
            return False
        try:
            return read_history(run, task).header.parent_task == asker
        except JournalError:
            return True  # so that the damage is reported

    return [task for task in held if task in chosen or is_child(task)]


def read_history(run: Path, task: str) -> History:
    """Checked against its hash chain, and no further."""
    path = run / task / "journal.jsonl"
    with well_formed(path):
        if not (records := read_journal(path, Blobs(run))):
            raise JournalError(f"{path} is empty")
        if (history := History(records)).task != task:
            raise JournalError(f"{path} is the journal of {history.task}")
        return history
