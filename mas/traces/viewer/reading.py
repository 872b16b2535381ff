"""Reads a run for its page. Damage does not stop the reading: it is reported beside whatever is left."""

import base64
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from mas.errors import JournalError
from mas.journal.file import Blobs, read_journal, salvage, well_formed
from mas.journal.history import History
from mas.journal.records import Asked, Call, Json, Record, RunStarted, Seal, Suspended, to_json
from mas.journal.rows import read_rows
from mas.traces.trace import Overview, overview
from mas.traces.usage import usage_of
from mas.traces.viewer.released import ROWS, Draw, Released
from mas.traces.viewer.rules import rules_of, submission_of
from mas.traces.viewer.steps import steps_of

_IMAGES = {"png": rb"\x89PNG", "jpeg": rb"\xff\xd8\xff", "gif": rb"GIF8", "webp": rb"(?s)RIFF....WEBP"}


class TaskView(NamedTuple):
    row: Json
    """Its line in the overview."""
    detail: Json


class RunReader:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._blobs = Blobs(path)

    def journals(self) -> dict[str, Path]:
        return {file.parent.name: file for file in sorted(self.path.glob("*/journal.jsonl"))}

    def index(self, lazy_rows: Iterable[Json], *, whole: bool = True) -> Json:
        """The overview, of the `whole` run or of some tasks. The run may be going on meanwhile."""
        file = self.path / "run.jsonl"
        before, _ = self._read(file)
        rows = list(lazy_rows)
        records, damage = self._read(file) if rows or file.exists() else ([], [])
        # A seal speaks of these rows only if it stood both before and after they were read.
        last = records[-1] if records and records == before and not damage else None
        ended = last if isinstance(last, Seal) else None
        sealed = ended.heads if ended else {}
        listed = [
            task for record in records if isinstance(record, RunStarted | Asked) for task in record.tasks
        ]
        present = {row["task_id"] for row in rows}
        absent = [task for task in dict.fromkeys([*listed, *sealed]) if whole and task not in present]
        rows = [*rows, *({"task_id": task, "status": "waiting", "damage": []} for task in absent)]
        return {
            "name": self.path.resolve().name,
            "header": {k: v for k, v in to_json(records[0]).items() if k != "tasks"} if records else {},
            "digest": ended and ended.hash,
            "damage": damage,
            "tasks": [_against_seal(row, sealed) for row in rows] if ended else rows,
        }

    def task(self, name: str, draw: Draw | None = None) -> TaskView:
        file = self.path / name / "journal.jsonl"
        records, damage = self._read(file)
        row: Json = {"status": "unreadable" if records or damage else "waiting"}
        detail: Json = {"records": [], "steps": [], "answer": None, "images": {}}
        history, released = None, Released(self._blobs, draw)
        with self._noting(damage), well_formed(file):
            if records:
                history = History(records)
                detail["records"] = [to_json(record) for record in history.records]
                detail["steps"] = [vars(step) for step in steps_of(history)]
                seen = overview(history)
                row = _row(history, seen)
                detail |= _grounds(history, seen)
        with self._noting(damage), well_formed(file):
            if row.get("answer"):
                answer = detail["answer"] = read_rows(self._blobs.get(row["answer"]["blob"]), ROWS)
                row["first_row"] = [cell and cell[:80] for cell in answer[0][:4]] if answer else []
                if row["chart"]:
                    detail["picture"] = released.chart(row["chart"], row["answer"])
            if report := row.get("report"):
                detail["report"] = released.report(report)
        with self._noting(damage), well_formed(file):
            for blob in dict.fromkeys(_images_in(history) if history else ()):
                with self._noting(damage):
                    detail["images"] |= _as_url(blob, self._blobs.get(blob))
        row |= {"task_id": name, "damage": damage, "recorded": True}
        return TaskView(row, detail)

    def _read(self, file: Path) -> tuple[list[Record], list[str]]:
        damage: list[str] = []
        with self._noting(damage):
            return read_journal(file, self._blobs), []
        return salvage(file, self._blobs), damage

    @contextmanager
    def _noting(self, damage: list[str]) -> Iterator[None]:
        try:
            yield
        except JournalError as error:
            # A page is passed around, so it does not say where the run was kept.
            damage.append(str(error).replace(f"{self.path}{os.sep}", "", 1))


def _row(history: History, seen: Overview) -> Json:
    row = seen.model_dump()
    if not history.finals and not isinstance(history.records[-1], Suspended):
        row |= {"status": "unfinished", "reason": "There is no verdict yet."}
    actions = Counter(message.payload["decision"]["action"] for message in history.decisions())
    return row | {"actions": actions, "abandoned": len(history.abandoned)}


def _grounds(history: History, seen: Overview) -> Json:
    """What the answer rests on, and what each analyst spent on it."""
    submission = submission_of(history, seen)
    calls = [record for record in (*history.abandoned, *history.records) if isinstance(record, Call)]
    askers = dict.fromkeys(call.agent for call in calls if call.tool == "AskModel")
    return {
        "findings": (submission.get("brief") or {}).get("findings", []),
        "plan": submission.get("plan"),
        "rules": rules_of(history, seen),
        "spent": {role: usage_of(c for c in calls if c.agent == role).model_dump() for role in askers},
    }


def _against_seal(row: Json, sealed: Json) -> Json:
    """A journal that has lost its end still has a sound chain. Only the run's own journal shows the loss."""
    task = row["task_id"]
    if row["damage"] or row.get("journal_head") == sealed.get(task):
        return row
    if "journal_head" not in row:
        return row | {"status": "unreadable", "damage": [f"{task}/journal.jsonl is missing or empty"]}
    return row | {"damage": [f"{task}/journal.jsonl does not end with the record that run.jsonl vouches for"]}


def _images_in(history: History) -> Iterator[str]:
    for call in history.requests():
        for chat in call.request["prompt"]["messages"] if call.tool == "AskModel" else ():
            yield from chat.get("images") or ()


def _as_url(blob: str, content: bytes) -> dict[str, str]:
    kind = next((kind for kind, magic in _IMAGES.items() if re.match(magic, content)), None)
    return {blob: f"data:image/{kind};base64,{base64.b64encode(content).decode()}"} if kind else {}
