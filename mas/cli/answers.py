"""Showing a task's answer on stdout."""

import shutil
import sys
import textwrap
from collections.abc import Collection, Iterator, Sequence

import click
from rich.cells import cell_len

from mas.cli.numbers import readable
from mas.cli.terminal import plain
from mas.journal.file import Blobs
from mas.journal.rows import read_rows
from mas.messages.figures import is_numeric
from mas.reports.export import bars
from mas.traces.trace import Overview, ReleasedTable

_COLOURS = {"approved": "green", "best_effort": "yellow", "suspended": "yellow"}
_LABELS = {"assumption": "Assumed", "reading": "Reading", "data": "Data", "method": "Doubt"}
_WIDEST = 60
_LONGEST_LINE = 110


def table_lines(rows: Sequence[Sequence[str | None]], *, right: Collection[int] = ()) -> Iterator[str]:
    """The first row is the header. The columns at the positions in `right` are aligned to the right."""
    cells = [["NULL" if cell is None else plain(cell[: _WIDEST * 4]) for cell in row] for row in rows]
    if len(cells[0]) > 1:
        cells = [
            [cell if len(cell) <= _WIDEST else cell[: _WIDEST - 1] + "…" for cell in row] for row in cells
        ]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]

    def padded(n: int, cell: str) -> str:
        padding = " " * (widths[n] - cell_len(cell))
        return padding + cell if n in right else cell + padding

    for row in (cells[0], ["-" * width for width in widths], *cells[1:]):
        yield "  ".join(padded(n, cell) for n, cell in enumerate(row)).rstrip()


def status_line(seen: Overview) -> str:
    status = click.style(seen.status, fg=_COLOURS.get(seen.status, "red"), bold=True)
    trust = f", confidence {seen.team_confidence.overall:.2f}" if seen.team_confidence else ""
    return f"{status}{trust} ({seen.usage.describe()}, {seen.seconds:.0f} s)"


def answer_lines(seen: Overview, blobs: Blobs, limit: int) -> Iterator[str]:
    if seen.answer:
        yield from result_lines(seen.answer, blobs, limit)
    yield from caveat_lines(seen)


def result_lines(answer: ReleasedTable, blobs: Blobs, limit: int, *, chart: bool = False) -> Iterator[str]:
    rows = read_rows(blobs.get(answer.blob), limit)
    columns = [
        readable(name, kind, [row[n] for row in rows])
        for n, (name, kind) in enumerate(zip(answer.columns, answer.types, strict=True))
    ]
    numeric = [n for n, kind in enumerate(answer.types) if is_numeric(kind)]
    lines = list(table_lines([answer.columns, *zip(*columns, strict=True)], right=numeric))
    for n, share in enumerate(bars(rows, answer.types) if chart else (), 2):
        padding = " " * (len(lines[1]) - cell_len(lines[n]) + 2)
        lines[n] += padding + click.style("█" * round(share * 24), fg="cyan")
    yield from lines
    if answer.rows > limit or not answer.rows:
        yield f"{answer.rows:,} found" + (f", showing {limit}" if answer.rows else "")


def caveat_lines(seen: Overview, *, numbered: bool = False) -> Iterator[str]:
    """`numbered` marks each caveat whose alternative a person can choose."""
    reason = "" if seen.status == "approved" else seen.reason
    if reason:
        yield from wrapped(reason)
    for caveat in seen.caveats:
        cites = caveat.kind == "assumption" and caveat.model_dump().get("rule")
        label = "Rule" if cites else _LABELS.get(caveat.kind, "Caveat")
        if numbered and caveat in seen.alternatives:
            label += f" [{seen.alternatives.index(caveat) + 1}]"
        if caveat.text not in reason:
            yield from wrapped(caveat.text, f"{label}: ")
    if not seen.caveats:  # nothing was released, or the run is older than caveats
        yield from wrapped(seen.assumption, "Assumed: ")
        for doubt in seen.doubts:
            yield from wrapped(doubt, "Doubt: ") if doubt not in reason else ()


def wrapped(text: str, label: str = "") -> list[str]:
    """For a terminal's width. In a pipe, a sentence stays on one line."""
    if not text or not sys.stdout.isatty():
        return [label + plain(text)] if text else []
    return textwrap.wrap(label + plain(text), _width(), subsequent_indent="  ", break_on_hyphens=False)


def code_lines(answer: ReleasedTable) -> list[str]:
    """A long line of SQL is broken between its tokens, so that it is still the same query."""
    from mas.data.sql.wrapping import wrap_sql

    code = wrap_sql(answer.code, _width()) if answer.language == "sql" else answer.code
    return plain(code, lines=True).split("\n")


def _width() -> int:
    return max(40, min(shutil.get_terminal_size((_LONGEST_LINE, 0)).columns - 2, _LONGEST_LINE))
