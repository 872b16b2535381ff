"""Live progress on stderr."""

import sys
from collections import Counter

import click
from rich.console import Console, Group
from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from mas.cli.terminal import plain
from mas.journal.records import Input, Performed, Record, Turn
from mas.runs.team import Watcher
from mas.traces.trace import Overview
from mas.words import clip

_SHOWN = 12


class Progress(Watcher):
    """At a terminal, who is at work on which task. Elsewhere, a line as each task ends."""

    def __init__(self) -> None:
        self._console = Console(stderr=True)
        self._spinner = Spinner("dots")
        self._live: Live | None = None
        self._busy: dict[str, dict[str, str]] = {}
        self._counts: Counter[str] = Counter()

    def notice(self, text: str) -> None:
        print(plain(text, lines=True), file=sys.stderr, flush=True)

    def confirm(self, question: str) -> bool:
        at_terminal = sys.stdin.isatty() and sys.stderr.isatty()
        return not at_terminal or click.confirm(plain(question, lines=True), default=True, err=True)

    def begin(self, tasks: int) -> None:
        self._counts = Counter(tasks=tasks)
        if self._console.is_terminal:
            self._live = Live(
                console=self._console, get_renderable=self._render, transient=True, redirect_stdout=False
            )
            self._live.start()

    def record(self, task: str, record: Record) -> None:
        if isinstance(record, Performed) and (tokens := record.tokens):
            self._counts.update(calls=1, tokens=sum(tokens))
        elif isinstance(record, Turn | Input):
            busy = self._busy.get(task, {}) | {s.message.id: s.message.receiver for s in record.sent}
            done = record.turn if isinstance(record, Turn) else None
            self._busy[task] = {key: who for key, who in busy.items() if key != done and who != "user"}

    def end(self, overview: Overview) -> None:
        self._busy.pop(overview.task_id, None)
        if overview.parent_task:
            if not self._live:
                self.notice(f"{overview.task_id} {overview.status}: {clip(overview.question, 100)}")
            return
        self._counts["done"] += 1
        if not self._live and self._counts["tasks"] > 1:
            self.notice(
                f"[{self._counts['done']}/{self._counts['tasks']}] {overview.task_id} {overview.status}"
            )

    def close(self) -> None:
        self._busy.clear()
        if self._live:
            self._live.stop()
            self._live = None

    def _render(self) -> Group:
        counts = self._counts
        head = (
            f"{counts['done']} of {counts['tasks']} done, {counts['calls']} model calls, "
            f"{counts['tokens']:,} tokens"
        )
        self._spinner.update(text=Text(head))
        rows = [
            (task, ", ".join(sorted(set(busy.values())))) for task, busy in list(self._busy.items())[:_SHOWN]
        ]
        return Group(
            self._spinner, *(Text.assemble(f"  {plain(task)}  ", (who, "cyan")) for task, who in rows)
        )
