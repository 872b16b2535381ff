"""Words become lines, in reading order."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from mas.data.documents.pdf.glyphs import Run
from mas.data.documents.pdf.line_joins import BULLET, is_wide


@dataclass(slots=True)
class Line:
    runs: list[Run]
    """Its stretches of text, with wide gaps between them."""
    whole: Run
    page: int
    column: int = 0
    """0 across the page, or 1 and 2 where the page has two columns of prose."""

    @property
    def top(self) -> float:
        return self.whole.top


@dataclass
class Ruled:
    """A table drawn with lines. A cell is the list of its lines, and a merged cell is repeated."""

    rows: list[list[list[Run]]]
    edges: list[float]
    top: float
    page: int


@dataclass
class Page:
    number: int
    width: float
    height: float
    items: list[Line | Ruled]


def lay_out(words: list[Run], tables: list[Ruled], number: int, width: float, height: float) -> Page:
    rows = [_stretches(row) for row in rows_of(words)]
    gutter = _gutter([run for row in rows for run in row])
    items: list[Line | Ruled] = []
    band: list[Run] = []
    waiting = sorted(tables, key=lambda table: table.top)

    def close_band() -> None:
        for column in (1, 2):
            side = (run for run in band if (run.left < (gutter or 0)) == (column == 1))
            items.extend(Line(row, joined(row), number, column) for row in rows_of(side))
        band.clear()

    for row in rows:
        while waiting and waiting[0].top < row[0].middle:
            close_band()
            items.append(waiting.pop(0))
        if gutter is None or any(run.left < gutter < run.right for run in row):
            close_band()
            items.append(Line(row, joined(row), number))
        else:
            band += row
    close_band()
    return Page(number, width, height, [*items, *waiting])


def rows_of(runs: Iterable[Run]) -> list[list[Run]]:
    rows: list[list[Run]] = []
    anchor: Run | None = None
    for run in sorted(runs, key=lambda run: run.middle):
        # The second test keeps a large heading from gathering two lines of the column beside it.
        if anchor is None or _is_below(run, anchor, 0.5) or _is_below(run, rows[-1][0], 0.9):
            rows.append([])
            anchor = run
        elif run.size > anchor.size:
            anchor = run
        rows[-1].append(run)
    return [sorted(row, key=lambda run: run.left) for row in rows]


def _is_below(run: Run, other: Run, sizes: float) -> bool:
    return run.middle - other.middle > sizes * max(run.size, other.size)


def joined(runs: Sequence[Run]) -> Run:
    weights: Counter[int] = Counter()
    for run in runs:
        weights[round(run.size)] += len(run.text)
    main = max(runs, key=lambda run: (weights[round(run.size)], len(run.text)))
    parts = [runs[0].text]
    for before, run in pairwise(runs):
        gap = (run.left - before.right) / before.size
        if run.text == before.text and abs(run.left - before.left) < 0.1 * run.size:
            continue  # drawn twice to look bold
        wide = is_wide(before.text[-1]) or is_wide(run.text[0])
        if before.spaced or gap > (0.8 if wide else 0.15):
            parts.append(" ")
        elif run.text[0].isdigit() and run.size < 0.85 * before.size and run.middle < before.middle:
            parts.append("^")  # a footnote's number must not join the number before it
        parts.append(run.text)
    return replace(
        main,
        text="".join(parts),
        left=runs[0].left,
        right=max(run.right for run in runs),
        bold=all(run.bold for run in runs),
        spaced=runs[-1].spaced,
    )


def _stretches(row: list[Run]) -> list[Run]:
    groups = [[row[0]]]
    for word in row[1:]:
        before = groups[-1][-1]
        bullet = before is row[0] and len(before.text) == 1 and BULLET.match(before.text + " ")
        # After a full stop, typists put two spaces, and justification stretches them.
        reach = 1.5 if before.spaced and before.text[-1] in ".?!" else 0.9
        if word.left - before.right > (4 if bullet else reach) * max(before.size, word.size):
            groups.append([])
        groups[-1].append(word)
    return [joined(group) for group in groups]


def _gutter(runs: list[Run]) -> float | None:
    """Where two columns of prose part. Unlike a table's cells, most of their lines fill the column."""
    left, right = min((run.left for run in runs), default=0), max((run.right for run in runs), default=0)
    span = right - left
    full = [run for run in runs if 0.38 * span < run.right - run.left < 0.5 * span and len(run.text) > 12]
    first = [run.right for run in full if run.right < left + 0.52 * span]
    second = [run.left for run in full if run.left > left + 0.48 * span]
    if len(first) < 5 or len(second) < 2 or len(first) + len(second) < 0.4 * len(runs):
        return None
    return (max(first) + min(second)) / 2
