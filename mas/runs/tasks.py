"""Finding tasks. A broken one carries its fault, so that it fails alone."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from mas.data.backends.registry import BACKENDS, is_database, plain_url, without_password
from mas.data.s3 import checked_url, is_s3
from mas.encoding import read_text
from mas.errors import ConfigError, DataError
from mas.journal.records import Parent
from mas.memory.corrections.scope import Scope
from mas.messages.findings import Exchange

LONGEST_QUESTION = 20_000
_RESERVED = {"blobs", "superseded", "summary.json", "run.jsonl"}


@dataclass(frozen=True)
class Task:
    id: str
    question: str
    context: Path | str
    """Text is a URL."""
    difficulty: str | None = None
    fault: str = ""
    whole: bool = True
    """Whether every data file must be readable. Nobody is there to read a notice in a batch."""
    interactive: bool = False
    earlier: tuple[Exchange, ...] = ()
    origin: Scope | None = None
    """Whose corrections apply, if the context is only a copy of the data."""
    investigate: bool = False
    parent: str | None = None
    """The task of the same run that asks this one."""
    saved: str = ""
    """For a rerun, the blob of the saved answer."""
    made_from: Parent | None = None
    """And the task that gave it."""


def find_tasks(path: Path, only: Sequence[str] = ()) -> list[Task]:
    """The tasks in a folder, or the one task that it is. A task's id is its folder's name."""
    if path.name == "task.json" and path.is_file():
        path = path.parent
    if not path.is_dir():
        raise ConfigError(f"{path} is not a folder of tasks")
    try:
        folders = [path.resolve()] if _is_task(path) else _folders(path) or _folders(path / "input")
    except OSError as error:
        raise ConfigError(f"cannot read {path}: {error.strerror}") from None
    if not folders:
        raise ConfigError(f"{path} holds no task.json, nor do its folders; for plain data, use mas ask")
    if unknown := sorted(set(only) - {folder.name for folder in folders}):
        raise ConfigError(f"{path} has no task {', '.join(unknown)}")
    if taken := [folder.name for folder in folders if folder.name.lower() in _RESERVED]:
        raise ConfigError(
            f"a task cannot be named {taken[0]}, which a run needs for itself; rename its folder"
        )
    return [_read(folder) for folder in folders if not only or folder.name in only]


def context_of(path: Path) -> Path:
    """The data of a task, or `path` itself if it is none."""
    return path / "context" if (path / "task.json").exists() and (path / "context").is_dir() else path


def locate(data: Path | str) -> Path | str:
    if isinstance(data, str) and "://" in data:
        data = plain_url(data)
    if is_database(data):
        return data
    if is_s3(data):
        return checked_url(str(data))
    if "://" in str(data):
        raise ConfigError(
            f"the only URLs that mas reads begin with {', '.join(f'{s}://' for s in (*BACKENDS, 's3'))}"
        )
    if not Path(data).exists():
        raise ConfigError(f"{data} does not exist")
    return context_of(Path(data)).resolve()


def public_location(data: Path | str) -> str:
    """Where the data is, fit to be written into a file that others read."""
    context = locate(data)
    return str(context) if isinstance(context, Path) else without_password(context)


def check_not_input(file: Path, data: Path | str) -> None:
    if file.exists() and file.resolve().is_relative_to(Path(data).resolve()):
        raise ConfigError(f"{file} is among the inputs, which are never written to; choose another name")


def checked_question(text: str) -> str:
    question = text.encode(errors="replace").decode().strip()
    if not question:
        raise DataError("the question is empty")
    if len(question) > LONGEST_QUESTION:
        raise DataError(f"the question is longer than the limit of {LONGEST_QUESTION:,} characters")
    return question


def natural_order(name: str) -> list[str | int]:
    return [int(part) if index % 2 else part for index, part in enumerate(re.split("([0-9]+)", name))]


def _is_task(folder: Path) -> bool:
    return (folder / "task.json").exists() or (folder / "context").is_dir()


def _folders(path: Path) -> list[Path]:
    found = [f for f in path.glob("[!.]*") if f.is_dir() and (f.name.startswith("task_") or _is_task(f))]
    return sorted(found, key=lambda folder: natural_order(folder.name))


def _read(folder: Path) -> Task:
    file, context = folder / "task.json", (folder / "context").absolute()
    question, difficulty = "", None
    try:
        try:
            fields = json.loads(read_text(file), strict=False)
        except (ValueError, RecursionError) as error:
            raise DataError(f"{file} is not valid JSON: {error}") from None
        if not isinstance(fields, dict) or not isinstance(fields.get("question"), str):
            raise DataError(f'{file} must be an object with a "question" that is text')
        question = checked_question(fields["question"])
        difficulty = fields["difficulty"] if isinstance(fields.get("difficulty"), str) else None
        if not context.is_dir():
            raise DataError(f"{folder} has no context folder")
    except DataError as error:
        return Task(folder.name, question, context, difficulty, fault=str(error))
    return Task(folder.name, question, context, difficulty)
