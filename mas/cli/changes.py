"""Showing a rerun's answer, and what has changed since its parent."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import click

from mas.cli.answers import answer_lines, status_line
from mas.cli.report_text import report_lines
from mas.cli.terminal import plain
from mas.journal.file import Blobs
from mas.messages.charts import number
from mas.messages.data import Row
from mas.messages.figures import is_numeric, shown
from mas.messages.reruns import Changes, ResultChange, RowChange, TableChange
from mas.reports.filled import FilledReport
from mas.traces.trace import Overview
from mas.words import clip, listed

_ROWS = 10
_CELLS = 4


def rerun_lines(seen: Overview, run: Path, limit: int) -> Iterator[str]:
    yield f"{click.style(plain(seen.task_id), bold=True)}  {status_line(seen)}"
    if filled := FilledReport.of(seen, run):
        yield from (*report_lines(filled), "", *_change_lines(seen))
    else:
        lines = (plain(seen.question), *answer_lines(seen, Blobs(run), limit), *_change_lines(seen))
        yield from (f"  {line}" for line in lines)


def _change_lines(seen: Overview) -> Iterator[str]:
    if not seen.changes:
        return
    changes = Changes.model_validate(seen.changes, extra="ignore")
    files = {"New": changes.files_added, "Changed": changes.files_changed, "Gone": changes.files_removed}
    lines = [f"{state}: {listed(names, 5)}" for state, names in files.items() if names]
    lines += filter(None, map(_table_line, changes.tables))
    if changes.result:
        lines += _result_lines(changes.result)
    if changes.findings:
        moved = sum(not change.same for change in changes.findings.values())
        lines.append(f"{moved} of the report's {len(changes.findings)} tables have changed.")
    yield plain(f"Since {changes.run}:")
    yield from (f"  {plain(line)}" for line in lines or ["No change was found in the data."])


def _table_line(table: TableChange) -> str:
    if table.rows_before is None or table.rows_after is None:
        return ""
    facts = []
    if table.rows_before != table.rows_after:
        facts.append(f"{table.rows_before:,} → {table.rows_after:,} rows")
    if table.columns_added:
        facts.append(f"gained {listed(table.columns_added)}")
    if table.columns_removed:
        facts.append(f"lost {listed(table.columns_removed)}")
    return f"Table {table.name}: {'; '.join(facts)}" if facts else ""


def _result_lines(change: ResultChange) -> Iterator[str]:
    if change.same:
        yield "The answer is the same."
        return
    counts = {"changed": change.changed, "added": change.added, "removed": change.removed}
    if change.keys:
        facts = [f"{count:,} {state}" for state, count in counts.items() if count]
        yield f"Rows: {', '.join([*facts, 'in another order'] if change.reordered else facts)}"
    yield from (_row_line(change, row) for row in change.rows[:_ROWS])
    if (more := sum(counts.values()) - _ROWS) > 0:
        yield f"and {more:,} more"


def _row_line(change: ResultChange, row: RowChange) -> str:
    def cells(of: Row, places: Sequence[int]) -> str:
        return listed([clip(shown(of[n], change.types[n], places=4), 40) for n in places], 2 * _CELLS)

    everywhere = range(len(change.columns))
    if row.before is None or row.after is None:
        return f"{'+' if row.after else '-'} {cells(row.after or row.before or (), everywhere)}"
    moved = [
        f"{change.columns[n]} {_move(row.before[n], row.after[n], change.types[n])}"
        for n in everywhere
        if row.before[n] != row.after[n]
    ]
    name = cells(row.after, [change.columns.index(key) for key in change.keys])
    return f"~ {name}: {listed(moved, _CELLS)}" if name else listed(moved, 2 * _CELLS)


def _move(old: str | None, new: str | None, kind: str) -> str:
    was, now = (clip(shown(cell, kind, places=4), 40) for cell in (old, new))
    if was == now:
        was, now = clip(str(old), 40), clip(str(new), 40)
    before, after = (number(cell) if is_numeric(kind) else None for cell in (old, new))
    share = f" ({after / before - 1:+.1%})" if before and after and before > 0 and after > 0 else ""
    return f"{was} → {now}{share}"
