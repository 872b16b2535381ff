"""Tables made by alignment alone: lines whose gaps fall one under another."""

import re
from collections.abc import Sequence
from itertools import pairwise

from mas.data.documents.pdf.glyphs import Run
from mas.data.documents.pdf.layout import Line, Ruled

Span = tuple[float, float]
Row = tuple[int, list[list[Run]]]
"""Its page, and the lines of each cell."""

_LIST_MARK = re.compile(r"\(?(\d+|[a-z]|[ivx]+)[.)、]|\[\d+\]")


def aligned_table(items: Sequence[Line | Ruled], start: int) -> tuple[list[Row], int] | None:
    """The rows of the table that begins at `start`, and the number of lines that it takes."""
    lines: list[Line] = []
    spans: list[Span] = []
    for at in range(start, len(items)):
        line = items[at]
        if not isinstance(line, Line) or not (_follows(lines, line, spans) if lines else len(line.runs) > 1):
            break
        widened = _widened(spans, line.runs)
        if len(widened) < max(len(spans), len(line.runs)):
            break
        lines.append(line)
        spans = widened
    while len(lines) > 1 and len(lines[-1].runs) == 1 and not _is_wrapped(lines[-2], lines[-1]):
        lines.pop()
    spans = _widened([], [run for line in lines for run in line.runs])
    split = [line for line in lines if len(line.runs) > 1]
    if len(split) < (2 if len(spans) > 2 else 3) or len(spans) > 1.5 * max(len(line.runs) for line in split):
        return None
    if all(_LIST_MARK.fullmatch(line.runs[0].text) for line in split):
        return None
    if any(re.search(r"(\. ?){8}", line.whole.text) for line in split):
        return None  # a table of contents
    spans = _paired(spans, lines)
    rows = [(group[0].page, _cells(group, spans)) for group in _grouped(lines, spans)]
    return (rows, len(lines)) if len(rows) > 1 and len(spans) > 1 else None


def _follows(lines: list[Line], line: Line, spans: list[Span]) -> bool:
    last = lines[-1]
    if line.whole.size > 1.15 * lines[0].whole.size or line.column != last.column:
        return False
    if len(line.runs) == 1 and all(len(each.runs) == 1 for each in lines[-6:]):
        return False
    if line.whole.bold and not last.whole.bold and _texts(line) != _texts(lines[0]):
        return (
            len(line.runs) > 1 and re.search(r"\d", line.whole.text) is not None
        )  # a total, or a new header
    if line.page != last.page:
        return line.page == last.page + 1 and len(_widened(spans, line.runs)) == len(spans)
    steps = [b.top - a.top for a, b in pairwise(lines[-8:]) if a.page == b.page]
    size = line.whole.size
    return line.top - last.top < (max(1.6 * max(steps), 2.2 * size) if len(steps) > 1 else 3.5 * size)


def _texts(line: Line) -> list[str]:
    return [run.text for run in line.runs]


def _is_wrapped(above: Line, line: Line) -> bool:
    close = above.page == line.page and line.top - above.top < 1.5 * line.whole.size
    return close and line.whole.left > above.whole.left - 1 and not line.whole.bold


def _widened(spans: list[Span], runs: list[Run]) -> list[Span]:
    merged: list[Span] = []
    for left, right in sorted([*spans, *((run.left, run.right) for run in runs)]):
        if merged and left < merged[-1][1] + 1:
            merged[-1] = merged[-1][0], max(merged[-1][1], right)
        else:
            merged.append((left, right))
    return merged


def _paired(spans: list[Span], lines: list[Line]) -> list[Span]:
    """A name set to the left, over numbers set to the right, makes one column with them."""
    header = _cells(lines[:1], spans)
    body = _cells([line for line in lines if _texts(line) != _texts(lines[0])], spans)
    paired = spans[:1]
    for at in range(1, len(spans)):
        if not body[at - 1] and not header[at]:
            paired[-1] = paired[-1][0], spans[at][1]
        else:
            paired.append(spans[at])
    return paired


def _cells(lines: list[Line], spans: list[Span]) -> list[list[Run]]:
    runs = [run for line in lines for run in line.runs]
    return [[run for run in runs if left <= run.left <= right] for left, right in spans]


def _grouped(lines: list[Line], spans: list[Span]) -> list[list[Line]]:
    """The lines of each row. A cell's own lines lie closer than rows do, or leave the first column empty."""
    steps = [b.top - a.top if a.page == b.page else None for a, b in pairwise(lines)]
    tight = min((step for step in steps if step), default=0) + 0.2 * lines[0].whole.size
    groups = [[lines[0]]]
    for line, step in zip(lines[1:], steps, strict=True):
        if step is None or step > tight:
            groups.append([])
        groups[-1].append(line)
    if len(groups) > 1 and all(sum(len(line.runs) == len(spans) for line in g) < 2 for g in groups):
        return groups
    groups = [[lines[0]]]
    for above, line in pairwise(lines):
        cells = _cells([line], spans)
        numeric = any(not re.search(r"[^\W\d]", run.text) for run in line.runs)
        if cells[0] or numeric or len(line.runs) > len(spans) / 2 or not _is_wrapped(above, line):
            groups.append([])
        groups[-1].append(line)
    return groups
