"""Reads a run for its page. Damage does not stop the reading: it is reported beside whatever is left."""

import base64
import json
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from mas.errors import JournalError
from mas.journal.file import Blobs, Record, read_journal
from mas.journal.open import well_formed
from mas.journal.rows import read_rows
from mas.journal.task_state import TaskState
from mas.traces.trace import overview

ROWS = 500
"""How much of an answer the page holds."""
_IMAGES = {"png": rb"\x89PNG", "jpeg": rb"\xff\xd8\xff", "gif": rb"GIF8", "webp": rb"(?s)RIFF....WEBP"}


class TaskView(NamedTuple):
    row: Record
    """Its line in the overview."""
    detail: Record


class RunReader:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._blobs = Blobs(path)

    def journals(self) -> dict[str, Path]:
        return {file.parent.name: file for file in sorted(self.path.glob("*/journal.jsonl"))}

    def index(self, lazy_rows: Iterable[Record], *, whole: bool = True) -> Record:
        """The overview, of the `whole` run or of some tasks. The run may be going on meanwhile."""
        file = self.path / "run.jsonl"
        before, _ = self._read(file)
        rows = list(lazy_rows)
        records, damage = self._read(file) if rows or file.exists() else ([], [])
        # A seal speaks of these rows only if it stood both before and after they were read.
        settled = records and records == before and not damage
        ended = records[-1] if settled and records[-1].get("kind") == "ended" else {}
        sealed = ended.get("heads", {})
        listed = [task for record in records for task in record.get("tasks", ())]
        present = {row["task_id"] for row in rows}
        absent = [task for task in dict.fromkeys([*listed, *sealed]) if whole and task not in present]
        rows = [*rows, *({"task_id": task, "status": "waiting", "damage": []} for task in absent)]
        return {
            "name": self.path.resolve().name,
            "header": {k: v for k, v in records[0].items() if k != "tasks"} if records else {},
            "digest": ended.get("hash"),
            "damage": damage,
            "tasks": [_against_seal(row, sealed) for row in rows] if ended else rows,
        }

    def task(self, name: str) -> TaskView:
        file = self.path / name / "journal.jsonl"
        records, damage = self._read(file)
        row: Record = {"status": "unreadable" if records or damage else "waiting"}
        answer: Any = None
        images: dict[str, str] = {}
        with self._noting(damage), well_formed(file):
            row = _row(records) if records else row
        with self._noting(damage), well_formed(file):
            if row.get("answer"):
                answer = read_rows(self._blobs.get(row["answer"]["blob"]), ROWS)
                row["first_row"] = [cell and cell[:80] for cell in answer[0][:4]] if answer else []
        with self._noting(damage), well_formed(file):
            for blob in dict.fromkeys(_images_in(records)):
                with self._noting(damage):
                    images |= _as_url(blob, self._blobs.get(blob))
        row |= {"task_id": name, "damage": damage, "recorded": True}
        return TaskView(row, {"records": records, "answer": answer, "images": images})

    def _read(self, file: Path) -> tuple[list[Record], list[str]]:
        damage: list[str] = []
        with self._noting(damage), well_formed(file):
            return read_journal(file, self._blobs), []
        records = []
        with suppress(OSError):
            for line in file.read_bytes().split(b"\n"):
                with suppress(ValueError):
                    records.append(json.loads(line, object_hook=self._resolve_if_sound))
        return [record for record in records if isinstance(record, dict)], damage

    def _resolve_if_sound(self, value: Record) -> Any:
        try:
            return self._blobs.resolve(value)
        except (JournalError, TypeError):
            return value

    @contextmanager
    def _noting(self, damage: list[str]) -> Iterator[None]:
        try:
            yield
        except JournalError as error:
            # A page is passed around, so it does not say where the run was kept.
            damage.append(str(error).replace(f"{self.path}{os.sep}", "", 1))


def _row(records: list[Record]) -> Record:
    # Taken as inputs, turns only deliver. Emptying the inboxes would fail where a record has been dropped.
    state = TaskState(r | {"kind": "input"} if r["kind"] == "turn" else r for r in records)
    row = overview(records, state)
    if row["status"] == "suspended" and records[-1]["kind"] != "suspended":
        row |= {"status": "unfinished", "reason": "There is no verdict yet."}
    decided = {
        (sent["message"]["causation_id"], decision["action"])
        for record in records
        for sent in record.get("sent", ())
        if (decision := sent["message"]["payload"].get("decision"))
    }
    return row | {"actions": Counter(action for _, action in decided)}


def _against_seal(row: Record, sealed: Record) -> Record:
    """A journal that has lost its end still has a sound chain. Only the run's own journal shows the loss."""
    task = row["task_id"]
    if row["damage"] or row.get("journal_head") == sealed.get(task):
        return row
    if "journal_head" not in row:
        return row | {"status": "unreadable", "damage": [f"{task}/journal.jsonl is missing or empty"]}
    return row | {"damage": [f"{task}/journal.jsonl does not end with the record that run.jsonl vouches for"]}


def _images_in(records: list[Record]) -> Iterator[str]:
    for record in records:
        prompt = record.get("request", {}).get("prompt")
        for chat in prompt.get("messages", ()) if isinstance(prompt, dict) else ():
            yield from chat.get("images") or ()


def _as_url(blob: str, content: bytes) -> dict[str, str]:
    kind = next((kind for kind, magic in _IMAGES.items() if re.match(magic, content)), None)
    return {blob: f"data:image/{kind};base64,{base64.b64encode(content).decode()}"} if kind else {}
