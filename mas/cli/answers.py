"""Showing a task's answer on stdout."""

from collections.abc import Iterator, Sequence

import click
from rich.cells import cell_len

from mas.cli.terminal import plain
from mas.journal.file import Blobs
from mas.journal.rows import read_rows
from mas.reports.export import bars
from mas.traces.trace import Overview

_COLOURS = {"approved": "green", "best_effort": "yellow", "suspended": "yellow"}
_WIDEST = 60


def table_lines(rows: Sequence[Sequence[str | None]]) -> Iterator[str]:
    """The first row is the header."""
    cells = [["NULL" if cell is None else plain(cell[: _WIDEST * 4]) for cell in row] for row in rows]
    if len(cells[0]) > 1:
        cells = [
            [cell if len(cell) <= _WIDEST else cell[: _WIDEST - 1] + "…" for cell in row] for row in cells
        ]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    for row in (cells[0], ["-" * width for width in widths], *cells[1:]):
        yield "  ".join(
            cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)
        ).rstrip()


def status_line(seen: Overview) -> str:
    status = click.style(seen.status, fg=_COLOURS.get(seen.status, "red"), bold=True)
    trust = f", confidence {seen.team_confidence.overall:.2f}" if seen.team_confidence else ""
    return f"{status}{trust} ({seen.usage.describe()}, {seen.seconds:.0f} s)"


def answer_lines(seen: Overview, blobs: Blobs, limit: int, *, chart: bool = False) -> Iterator[str]:
    if answer := seen.answer:
        rows = read_rows(blobs.get(answer.blob), limit)
        lines = list(table_lines([answer.columns, *rows]))
        for n, share in enumerate(bars(rows, answer.types) if chart else (), 2):
            padding = " " * (len(lines[1]) - cell_len(lines[n]) + 2)
            lines[n] += padding + click.style("█" * round(share * 24), fg="cyan")
        yield from lines
        if answer.rows > limit or not answer.rows:
            yield f"{answer.rows:,} found" + (f", showing {limit}" if answer.rows else "")
    if seen.status != "approved":
        yield plain(seen.reason)
    if seen.assumption:
        yield f"Assumed: {plain(seen.assumption)}"
    yield from (f"Doubt: {plain(doubt)}" for doubt in seen.doubts if doubt not in seen.reason)
