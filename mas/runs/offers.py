"""Offers a question's saved answer when it is asked again, and nothing that it depends on has changed."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, datetime
from pathlib import Path

from mas.config.settings import Settings
from mas.errors import JournalError
from mas.journal.code_version import package_digest
from mas.journal.history import History
from mas.journal.records import Asked
from mas.messages.base import digest
from mas.runs.folder import RunFolder
from mas.runs.rerun import Original
from mas.runs.resuming import changed_files
from mas.runs.saved_answers import has_answer
from mas.runs.teaching import rules_digest
from mas.runs.team import Watcher

_RUNS = 1000
"""How many of the latest runs are looked through."""
_SHAPE_NO_ANSWER = {"runtime", "address", "teams", "limits", "memory", "rules"}
_YEAR = re.compile(r"(?<![0-9])(?:19|20)[0-9]{2}(?![0-9])")


class Offers:
    """For files only, since nothing says that a database is unchanged. Each method blocks."""

    def __init__(self, settings: Settings, context: Path, runs: Path | None, watcher: Watcher) -> None:
        """`runs` holds the runs whose answers are offered. Without it, none is."""
        self._settings = settings
        self._context = context
        self._runs = runs
        self._watcher = watcher
        self._decided: dict[str, Original | None] = {}

    def key(self, question: str) -> str:
        """Stands for all that decides an answer, except the content of the files."""
        settings = self._settings.model_dump(mode="json", exclude=_SHAPE_NO_ANSWER)
        words = " ".join(question.split()).rstrip("?. ")
        rules = rules_digest(self._settings, self._context)
        return digest([words, str(self._context), rules, settings, package_digest()])

    def peek(self, question: str) -> bool:
        """Whether the next `take` of this question gives an answer."""
        self._decided[question] = self._offer(question)
        return bool(self._decided[question])

    def take(self, question: str) -> Original | None:
        """The saved answer, if there is one and the person wants it."""
        return self._decided.pop(question) if question in self._decided else self._offer(question)

    def _offer(self, question: str) -> Original | None:
        with suppress(JournalError, OSError):  # a damaged run only costs its offer
            for when, folder, task in sorted(self._asked(self.key(question)), key=lambda each: -each[0]):
                if (history := folder.history(task)) and history.closed:
                    return self._judge(folder, history, datetime.fromtimestamp(when).astimezone())
        return None

    def _judge(self, folder: RunFolder, history: History, when: datetime) -> Original | None:
        """Only the latest answer counts, as it may have been asked for in place of an earlier one."""
        if not has_answer(history) or history.final["status"] != "approved":
            return None
        others = (
            filter(None, map(folder.history, folder.tasks())) if history.final.get("investigation") else ()
        )
        original = Original.of(folder, history, [h for h in others if h.header.parent_task == history.task])
        # "Last month" may have been written as dates.
        years = {year for result in original.saved.results() for year in _YEAR.findall(result.code)}
        dated = years - set(_YEAR.findall(history.header.question)) and when.date() != date.today()
        if dated or changed_files(history, self._context):
            return None
        found = f"This was answered in {folder.path} ({when:%Y-%m-%d %H:%M}), on the same data and rules."
        if not self._watcher.confirm(f"{found} Use that answer?"):
            return None
        self._watcher.notice(f"Using the saved answer of {folder.path}. To ask the team anew, add --fresh.")
        return original

    def _asked(self, key: str) -> Iterator[tuple[float, RunFolder, str]]:
        journals = sorted(
            self._runs.glob("*/run.jsonl") if self._runs else (), key=lambda file: -file.stat().st_mtime
        )
        for file in journals[:_RUNS]:
            if key.encode() in file.read_bytes():
                folder = RunFolder(file.parent)
                for record in folder.records():
                    if isinstance(record, Asked) and record.key == key:
                        yield record.time, folder, record.tasks[0]
