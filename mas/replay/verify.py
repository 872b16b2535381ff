"""Establishes, from a run's folder alone, that its files are what its team wrote."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import StrEnum
from importlib.metadata import version
from pathlib import Path
from typing import Any

from mas.errors import JournalError
from mas.journal.code_version import code_digest
from mas.journal.file import well_formed
from mas.journal.format1 import frozen
from mas.journal.history import History
from mas.journal.open import with_child_tasks
from mas.journal.records import Call, Record, RunStarted, Seal, Turn
from mas.replay.data import check_data, task_in
from mas.replay.integrity import check_children, check_integrity, check_release
from mas.reports.filled import FilledReport
from mas.runs.folder import RunFolder, starts_of, summary_of
from mas.runs.tasks import natural_order
from mas.traces.difference import difference, is_empty
from mas.traces.repeat import Divergence, repeat_turns
from mas.traces.trace import Overview, ReleasedTable, overview, trace_of


class Grade(StrEnum):
    """How much of a sound run today's analysts repeat. The best comes first."""

    EXACT = "exact"
    REWORDED = "same decisions, prompts differ"
    INTACT = "intact, but recorded by other logic"


@dataclass(frozen=True)
class Finding:
    """The first thing found wrong with a task, or a fault of the run as a whole."""

    task: str | None
    difference: str
    line: int | None = None
    turn: str | None = None
    agent: str | None = None


@dataclass
class Replay:
    digest: str | None = None
    """The head of the run's journal."""
    tasks: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    other_code: list[str] = field(default_factory=list)
    """Tasks that another version of the analysts worked on."""
    grades: dict[str, Grade] = field(default_factory=dict)
    reworded: list[Finding] = field(default_factory=list)
    unrepeated: list[Finding] = field(default_factory=list)
    """The first difference in each task of the second grade, and in each of the third."""
    remarks: list[str] = field(default_factory=list)
    """What is no fault, but an auditor should know."""
    counts: Counter[str] = field(default_factory=Counter)
    """The `turns`, `messages` and `writes` that were repeated, the turns that `departed`, the
    `predictions` and the `queries`."""

    @property
    def grade(self) -> Grade | None:
        """The lowest of any task. None if anything is wrong."""
        if self.findings:
            return None
        return max(self.grades.values(), key=list(Grade).index, default=Grade.EXACT)


async def replay_run(
    run: Path, only: Sequence[str] = (), *, digest: str | None = None, data: Path | None = None
) -> Replay:
    """Writes nothing to `run`. `digest` is the one that the run printed. `data` holds its inputs."""
    checker = _Checker(RunFolder(run), data)
    replay = checker.replay
    with checker.noting(None):
        checker.read_seal(digest)
    replay.tasks = with_child_tasks(run, checker.tasks(), only)
    for task in replay.tasks:
        with checker.noting(task):
            checker.check_task(task)
    if not only and not replay.findings:
        with checker.noting(None):
            checker.check_summary()
    replay.remarks = list(dict.fromkeys(replay.remarks))
    return replay


class _Checker:
    def __init__(self, folder: RunFolder, data: Path | None) -> None:
        self.folder = folder
        self.replay = Replay()
        self.heads: dict[str, str] | None = None
        self._data = data
        self._records: list[Record] = []
        self._starts: list[RunStarted] = []
        self._overviews: dict[str, Overview] = {}

    @contextmanager
    def noting(self, task: str | None) -> Iterator[None]:
        try:
            with well_formed(self._journal(task)):
                yield
        except Divergence as divergence:
            self.replay.findings.append(_located(task, divergence))
        except JournalError as error:
            self.replay.findings.append(Finding(task, str(error)))

    def read_seal(self, digest: str | None) -> None:
        records = self._records = self._read(None)
        self._starts = starts_of(records)
        self.replay.digest = records[-1].hash
        if not isinstance(seal := records[-1], Seal):
            raise JournalError(
                "run.jsonl has no seal at its end: the run is still going, was killed, or has been cut short"
            )
        self.heads = seal.heads
        if digest is not None and digest != self.replay.digest:
            earlier = any(record.hash == digest for record in records)
            why = "; that one is from before the run was resumed" if earlier else ""
            raise JournalError(f"the run's digest is {self.replay.digest}, not the one given{why}")

    def tasks(self) -> list[str]:
        """Also those whose journal is gone, and those that were put in without one."""
        files = [
            file for name in ("prediction.csv", "trace.json") for file in self.folder.path.glob(f"*/{name}")
        ]
        held = {*self.folder.tasks(), *(file.parent.name for file in files), *(self.heads or ())}
        return sorted(held, key=natural_order)

    def check_task(self, task: str) -> None:
        records, blobs = self._read(task), self.folder.blobs
        history = History(records)
        if history.task != task:
            raise Divergence(history.header, f"this is the journal of {history.task}")
        self._check_terms(history)
        # Before the seal, because these say where a journal was edited and the seal only that it was.
        check_integrity(history, blobs)
        self._grade(history)
        children = self._children(history)
        check_children(history, children)
        check_release(history, blobs, children)
        if self.heads is not None and self.heads.get(task) != history.head:
            raise JournalError(_unsealed(records, self.heads.get(task)))
        seen = self._overviews[task] = overview(history)
        self._check_prediction(task, seen.answer)
        self._check_file(self.folder.path / task / "trace.json", trace_of(history))
        if filled := FilledReport.of(seen, self.folder.path):
            self._check_file(self.folder.path / task / "report.json", filled.stored())
        if self._data:
            asker = History(self._read(seen.parent_task)) if seen.parent_task else history
            inputs = task_in(self._data, asker.header)
            start = next((s for s in self._starts if s.code == history.header.code), None)
            start = start or next(iter(self._starts), None)
            self.replay.counts["queries"] += check_data(
                history, blobs, inputs, start, self.replay.remarks.append
            )
        self.replay.remarks += _remarks(history)

    def check_summary(self) -> None:
        self._check_file(self.folder.path / "summary.json", summary_of(self._records, self._overviews))

    def _check_terms(self, history: History) -> None:
        """The run's journal must name the same code and team. What a fork inherited has its parent's."""
        if not self._starts:
            return
        header, origin = history.header, self._starts[0]
        if header.parent_task and header.parent_task not in (self.heads or self.folder.tasks()):
            raise Divergence(header, f"the run has no {header.parent_task}, which it names as its parent")
        # Format 1 named a fork's parent in the task alone, and recorded no package.
        if history.forks and origin.package and history.forks[max(history.forks)].parent != origin.parent:
            raise Divergence(header, "it is a fork of a run that run.jsonl does not name")
        for terms in history.eras:
            if terms.seq >= max(history.forks, default=0):
                teams = [start.policies for start in self._starts if start.code == terms.code]
                if not teams:
                    raise Divergence(terms, "it names a version of the code that run.jsonl does not")
                if terms.policies not in teams:
                    raise Divergence(terms, difference(terms.policies, teams[0], "run.jsonl"))

    def _grade(self, history: History) -> None:
        found, replay, task = repeat_turns(history), self.replay, history.task
        if any(terms.code != code_digest() for terms in history.eras):
            replay.other_code.append(task)
        replay.grades[task] = Grade.EXACT
        if found.departed:
            replay.grades[task] = Grade.INTACT
            replay.unrepeated.append(_located(task, found.departed[0]))
        elif found.reworded:
            replay.grades[task] = Grade.REWORDED
            replay.reworded.append(_located(task, found.reworded[0]))
        replay.counts.update(
            turns=len(found.repeated),
            departed=len(found.departed),
            messages=len(history.messages) - sum(len(turn.sent) for turn in history.turns.values()),
        )
        for turn in found.repeated:
            replay.counts.update(messages=len(turn.sent), writes=len(turn.writes))

    def _children(self, history: History) -> list[History]:
        """Read only for a task that may have released what they found."""
        if not (history.final.get("attachments") or history.performed("AskChild")):
            return []
        others = filter(None, map(self.folder.history, self.folder.tasks()))
        return [other for other in others if other.header.parent_task == history.task]

    def _check_prediction(self, task: str, answer: ReleasedTable | None) -> None:
        file = self.folder.path / task / "prediction.csv"
        if answer is None:
            if file.exists():
                raise JournalError("there is a prediction.csv, but the team released no answer")
            return
        written, released = _content(file), self.folder.blobs.get(answer.blob)
        if written != released:
            old, new = (
                {f"line {n}": line for n, line in enumerate(side.decode(errors="replace").split("\n"), 1)}
                for side in (written, released)
            )
            raise JournalError(
                f"in prediction.csv, {difference(old, new, 'the journal') or 'a byte differs'}"
            )
        self.replay.counts["predictions"] += 1

    def _check_file(self, file: Path, expected: Any) -> None:
        try:
            written = json.loads(_content(file))
        except (ValueError, RecursionError):
            raise JournalError(f"{file.name} is not JSON") from None
        if unequal := difference(written, expected, "the journal", excuse=self._is_of_another_version):
            raise JournalError(f"in {file.name}, {unequal}")

    def _is_of_another_version(self, name: str, written: Any, expected: Any) -> bool:
        """Whether a field may be on one side only because other code wrote the file."""
        if all(start.code == code_digest() for start in self._starts) or name in frozen()["trace_fields"]:
            return False
        if written is not None:  # no version drops a field, so only a later one can have written it
            return any(start.version != version("mas") for start in self._starts)
        journals = (_content(self._journal(task)) for task in self._overviews)
        return is_empty(expected) or not any(f'"{name}":'.encode() in journal for journal in journals)

    def _read(self, task: str | None) -> list[Record]:
        file = self._journal(task)
        records = self.folder.records(task)
        if not records:
            raise JournalError(f"{file.name} is {'empty' if file.exists() else 'missing'}")
        if not _content(file).endswith(b"\n"):
            raise JournalError(f"{file.name} is cut short in line {len(records) + 1}")
        return records

    def _journal(self, task: str | None) -> Path:
        return self.folder.path / task / "journal.jsonl" if task else self.folder.path / "run.jsonl"


def _content(file: Path) -> bytes:
    try:
        return file.read_bytes()
    except OSError as error:
        raise JournalError(f"cannot read {file.name}: {error.strerror}") from None


def _located(task: str | None, divergence: Divergence) -> Finding:
    record = divergence.record
    where = (record.turn, record.agent) if isinstance(record, Turn | Call) else (None, None)
    return Finding(task, str(divergence), record.seq + 1, *where)


def _unsealed(records: Sequence[Record], head: str | None) -> str:
    if head is None:
        return "the run's seal does not list this task"
    for record in records:
        if record.hash == head:
            return f"its journal goes on after line {record.seq + 1}, where the run sealed it"
    return (
        f"its journal of {len(records)} records is not the one that the run sealed: it was cut or rewritten"
    )


def _remarks(history: History) -> Iterator[str]:
    task = history.task
    if not history.closed:
        yield f"{task} is suspended, and is checked as far as it got."
    if history.abandoned:
        yield f"{task} started again at line {history.header.seq + 1}. Earlier lines are not repeated."
    for fork in history.forks.values():
        edited = ", which was edited by hand" if fork.original else ""
        yield f"{task} was forked from {fork.parent.run} at message {fork.at}{edited}."
    for turn in history.turns.values():
        if turn.deaths:
            yield f"{task}, line {turn.seq + 1}: {turn.crash}, which a replay cannot repeat."
