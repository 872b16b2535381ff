"""Establishes, from a run's folder alone, that its files are what its team wrote."""

import json
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any

from mas.errors import JournalError
from mas.journal.code_version import code_digest
from mas.journal.file import Record
from mas.journal.open import chosen_tasks, well_formed
from mas.journal.task_state import TaskState
from mas.replay.data import check_data, check_kept, task_in
from mas.replay.turns import DIED, Divergence, rerun
from mas.runs.folder import RunFolder
from mas.runs.tasks import natural_order
from mas.traces.difference import difference
from mas.traces.trace import overview, trace_of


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
    unrepeated: list[Finding] = field(default_factory=list)
    """Where today's analysts depart from those. That is no sign of an edit, and no proof against one."""
    remarks: list[str] = field(default_factory=list)
    """What is no fault, but an auditor should know."""
    counts: Counter[str] = field(default_factory=Counter)
    """The `turns`, `messages` and `writes` that were repeated, the `predictions` and the `queries`."""


async def replay_run(
    run: Path, only: Sequence[str] = (), *, digest: str | None = None, data: Path | None = None
) -> Replay:
    """Writes nothing to `run`. `digest` is the one that the run printed. `data` holds its inputs."""
    checker = _Checker(RunFolder(run), data)
    replay = checker.replay
    with checker.noting(None):
        checker.read_seal(digest)
    replay.tasks = chosen_tasks(run, checker.tasks(), only)
    for task in replay.tasks:
        with checker.noting(task):
            await checker.check_task(task)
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
        self._starts: list[Record] = []
        self._overviews: dict[str, Record] = {}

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
        records = self._read(None)
        self._starts = [record for record in records if "policies" in record]
        self.replay.digest = records[-1]["hash"]
        if records[-1]["kind"] != "ended":
            raise JournalError(
                "run.jsonl has no seal at its end: the run is still going, was killed, or has been cut short"
            )
        self.heads = dict(records[-1]["heads"])
        if digest is not None and digest != self.replay.digest:
            earlier = any(record["hash"] == digest for record in records)
            why = "; that one is from before the run was resumed" if earlier else ""
            raise JournalError(f"the run's digest is {self.replay.digest}, not the one given{why}")

    def tasks(self) -> list[str]:
        """Also those whose journal is gone, and those that were put in without one."""
        files = [
            file for name in ("prediction.csv", "trace.json") for file in self.folder.path.glob(f"*/{name}")
        ]
        held = {*self.folder.tasks(), *(file.parent.name for file in files), *(self.heads or ())}
        return sorted(held, key=natural_order)

    async def check_task(self, task: str) -> None:
        records = self._read(task)
        header = records[0]
        if header["task"] != task:
            raise Divergence(header, f"this is the journal of {header['task']}")
        if self._starts and all(header["policies"] != start["policies"] for start in self._starts):
            raise Divergence(header, difference(header["policies"], self._starts[0]["policies"], "run.jsonl"))
        # Before the seal, because a replay says where a journal was edited and the seal only that it was.
        await self._rerun(task, records)
        check_kept(records, self.folder.blobs)
        if self.heads is not None and self.heads.get(task) != records[-1]["hash"]:
            raise JournalError(_unsealed(records, self.heads.get(task)))
        state = TaskState(records)
        seen = self._overviews[task] = overview(records, state)
        self._check_prediction(task, seen["answer"])
        self._check_file(self.folder.path / task / "trace.json", trace_of(records, state))
        if self._data:
            settings = self._starts[0]["settings"] if self._starts else {}
            inputs, notify = task_in(self._data, header), self.replay.remarks.append
            self.replay.counts["queries"] += check_data(records, self.folder.blobs, inputs, settings, notify)
        self.replay.remarks += _remarks(records, state)

    def check_summary(self) -> None:
        listed = dict.fromkeys(task for start in self._starts for task in start["tasks"])
        waiting = [task for task in listed if task not in self._overviews]
        with tempfile.TemporaryDirectory() as scratch:
            summary = RunFolder(Path(scratch)).summarise(self._overviews, waiting, self.replay.digest or "")
        self._check_file(self.folder.path / "summary.json", summary)

    async def _rerun(self, task: str, records: list[Record]) -> None:
        codes = {record["code"] for record in records if "code" in record}
        known = {start["code"] for start in self._starts}
        if known and not records[0].get("parent") and not codes <= known:
            raise Divergence(records[0], "it names a version of the code that run.jsonl does not")
        if codes != {code_digest()}:
            self.replay.other_code.append(task)
        try:
            with well_formed(self._journal(task)):
                await rerun(records)
        except (Divergence, JournalError) as stop:
            if task not in self.replay.other_code:
                raise
            unread = Finding(task, "this version cannot take up its policies or messages")
            self.replay.unrepeated.append(_located(task, stop) if isinstance(stop, Divergence) else unread)
            return
        turns = [record for record in records if record["kind"] == "turn"]
        self.replay.counts.update(
            turns=len(turns),
            messages=sum(len(record.get("sent", ())) for record in records),
            writes=sum(len(turn["writes"]) for turn in turns),
        )

    def _check_prediction(self, task: str, answer: Record | None) -> None:
        file = self.folder.path / task / "prediction.csv"
        if answer is None:
            if file.exists():
                raise JournalError("there is a prediction.csv, but the team released no answer")
            return
        written, released = _content(file), self.folder.blobs.get(answer["blob"])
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
        # Another version may have folded the journal into more fields, or fewer.
        other = any((s["version"], s["code"]) != (version("mas"), code_digest()) for s in self._starts)
        if unequal := difference(written, expected, "the journal", shared_only=other):
            raise JournalError(f"in {file.name}, {unequal}")

    def _read(self, task: str | None) -> list[Record]:
        file = self._journal(task)
        records = self.folder.records(task)
        if not records:
            raise JournalError(f"{file.name} is {'empty' if file.exists() else 'missing'}")
        if not _content(file).endswith(b"\n"):
            raise JournalError(f"{file.name} is cut short in line {len(records) + 1}")
        for seq, record in enumerate(records):
            if record["seq"] != seq:
                raise Divergence(
                    record | {"seq": seq}, f"this is record {record['seq']}, where {seq} belongs"
                )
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
    return Finding(task, str(divergence), record["seq"] + 1, record.get("turn"), record.get("agent"))


def _unsealed(records: Sequence[Record], head: str | None) -> str:
    if head is None:
        return "the run's seal does not list this task"
    for record in records:
        if record["hash"] == head:
            return f"its journal goes on after line {record['seq'] + 1}, where the run sealed it"
    return (
        f"its journal of {len(records)} records is not the one that the run sealed: it was cut or rewritten"
    )


def _remarks(records: Sequence[Record], state: TaskState) -> Iterator[str]:
    task = records[0]["task"]
    if not state.closed:
        yield f"{task} is suspended, and is checked as far as it got."
    for record in records:
        if fork := record.get("fork"):
            edited = ", which was edited by hand" if "original" in fork else ""
            yield f"{task} was forked from {fork['parent']['run']} at message {fork['at']}{edited}."
        if DIED.search(record.get("crash", "")):
            yield f"{task}, line {record['seq'] + 1}: {record['crash']}, which a replay cannot repeat."
