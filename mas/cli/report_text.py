"""A report for the terminal. The queries, and most rows, are left to the files."""

import shutil
import textwrap
from collections.abc import Iterator
from typing import Any

import click
from rich.cells import cell_len, set_cell_size

from mas.cli.answers import table_lines
from mas.cli.terminal import plain
from mas.reports.evidence import Evidence
from mas.reports.filled import FilledReport
from mas.reports.outline import Outline, Passage
from mas.reports.plot import Plot, amount

_INDENT = "   "
_ROWS, _BAR, _LEVELS = 6, 24, "▁▂▃▄▅▆▇█"


def report_lines(filled: FilledReport) -> Iterator[str]:
    outline = Outline(filled)
    yield from _wrapped(outline.title, bold=True)
    yield from _wrapped(outline.source, dim=True)
    yield from _wrapped(outline.warning, fg="yellow")
    yield from _heading("Conclusion")
    for sentence, finding in outline.conclusion:
        yield from _passage(sentence, "- ", f" [{finding}]" if finding else "")
    yield from _wrapped(outline.no_conclusion)
    for caveat in outline.caveats:
        yield from _passage(caveat, "")
    if outline.next_steps:
        yield from _heading("Next steps")
    for step in outline.next_steps:
        yield from _wrapped(step, "- ")
    for section in outline.findings:
        yield ""
        yield from _wrapped(section.title, f"{section.number}. ", bold=True)
        yield from _passage(section.passage, _INDENT)
        yield from (_INDENT + line for line in _glance(section.evidence))
        for remark in section.remarks:
            yield from _passage(remark, _INDENT)
    if outline.checked:
        yield from _heading("Also checked")
    for section in outline.checked:
        yield from _wrapped(section.title, "- ")
        yield from _passage(section.passage, "  ")
        for remark in section.remarks:
            if remark.evidence and remark.warns:
                yield from _passage(remark, "  ")


def _width() -> int:
    return max(40, min(100, shutil.get_terminal_size((100, 24)).columns - 1))


def _wrapped(text: str, first: str = "", **style: Any) -> Iterator[str]:
    lines = textwrap.wrap(plain(text), _width(), initial_indent=first, subsequent_indent=" " * len(first))
    return (click.style(line, **style) if style else line for line in lines)


def _heading(title: str) -> Iterator[str]:
    yield from ("", click.style(title, bold=True))


def _passage(passage: Passage, first: str, after: str = "") -> Iterator[str]:
    text = f"{passage.label}: {passage.text}" if passage.label else passage.text
    if passage.unsupported:
        yield from _wrapped(passage.withdrawal, first, fg="yellow")
        struck = f"With the new figures it would say: {text}{after}"
        yield from _wrapped(struck, " " * len(first), strikethrough=True)
    else:
        yield from _wrapped(text + after, first, **({"fg": "yellow"} if passage.warns else {}))


def _glance(evidence: Evidence) -> Iterator[str]:
    """Bars or a sparkline where the chart can be one, or else the first rows."""
    plot = evidence.plot
    if (
        plot
        and plot.chart.form in ("bar", "waterfall")
        and len(plot.series) == 1
        and (plot.axis == "names" or len(plot.points) <= _ROWS)
    ):
        yield from _bars(plot)
    elif (
        plot
        and plot.chart.form in ("line", "bar")
        and plot.axis != "names"
        and len(plot.labels) <= _width() - 40
    ):
        yield from _sparklines(plot)
    elif evidence.rows:
        rows, columns = evidence.first_rows(_ROWS), range(len(evidence.result.columns))
        cells = [[evidence.cell(row, column) for column in columns] for row in rows]
        for line in table_lines([evidence.result.columns, *cells]):
            yield _fitted(line, min(cell_len(line), _width() - len(_INDENT)))
        if len(rows) < evidence.result.rows:
            yield evidence.extent(len(rows))


def _fitted(text: str, width: int) -> str:
    return set_cell_size(text, width) if cell_len(text) <= width else set_cell_size(text, width - 1) + "…"


def _bars(plot: Plot) -> Iterator[str]:
    points = [point for n, point in enumerate(plot.points) if n < _ROWS or point.highlighted]
    largest = max(abs(point.y or 0) for point in points) or 1
    labels = [plain(point.label) for point in points]
    texts = ["" if point.y is None else amount(point.y, plot.chart.y_unit) for point in points]
    room, digits = min(max(map(cell_len, labels)), _width() // 2), max(map(len, texts))
    longest = max(4, min(_BAR, _width() - room - digits - 7))
    for point, label, text in zip(points, labels, texts, strict=True):
        falls, length = (point.y or 0) < 0, round(abs(point.y or 0) / largest * longest)
        bar = click.style(("▒" if falls else "█") * length, fg="red" if falls else "cyan")
        yield f"{_fitted(label, room)}  {text:>{digits}}  {bar}"
    if more := len(plot.points) - len(points):
        yield click.style("and more" if plot.notes else f"and {more} more", dim=True)


def _sparklines(plot: Plot) -> Iterator[str]:
    """They share one scale."""
    room = min(max(map(cell_len, plot.series)), 20)
    values = [point.y for point in plot.points if point.y is not None] or [0]
    floor, span = min(values), max(values) - min(values) or 1
    for name in plot.series:
        found = {p.label: p.y for p in plot.points if p.series == name and p.y is not None}
        if not found:
            continue
        low, high = min(found.values()), max(found.values())
        levels = {label: _LEVELS[round((y - floor) / span * 7)] for label, y in found.items()}
        line = click.style("".join(levels.get(label, " ") for label in plot.labels), fg="cyan")
        ends = f"low {amount(low, plot.chart.y_unit)}, high {amount(high, plot.chart.y_unit)}"
        lead = f"{_fitted(plain(name), room)}  " if name else ""
        yield f"{lead}{plain(plot.labels[0])} {line} {plain(plot.labels[-1])}  {click.style(ends, dim=True)}"
