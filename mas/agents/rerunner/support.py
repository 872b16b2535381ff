"""Whether a sentence that was written for one table still holds of the same query's new one.

Code cannot read "fell", "most" or "twice". So it keeps a sentence only while everything that such words
could say of its cells is as it was: whose row it is, each sign, which is larger, and roughly by how much.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

from mas.messages.charts import number, scale_of
from mas.messages.data import Row
from mas.messages.figures import BadReference, Figure, escaped, resolve, shown
from mas.messages.verdicts import Candidate
from mas.words import clip

_FAR = 2
"""The factor by which a figure, or the gap between two, may move under the same words."""
_SLIGHT = 0.02
"""Two figures that are this close are alike, whichever is larger."""
_MOST_CELLS = 60
Cell = tuple[int, str]
"""A row and a column."""


class Figures(NamedTuple):
    result: Candidate
    rows: Sequence[Row]

    def cell(self, at: Cell) -> str | None:
        return self.rows[at[0]][self.result.columns.index(at[1])]

    def shown(self, at: Cell) -> str:
        return clip(shown(self.cell(at), self.result.types[self.result.columns.index(at[1])]), 40)

    def column(self, name: str) -> list[str | None]:
        return [self.cell((row, name)) for row in range(len(self.rows))]


def why_unsupported(text: str, title: str, old: Figures, new: Figures) -> str:
    """Empty if the words stand. `text` has references to `old`, and `title` is plain."""
    if (old.result.columns, list(old.rows)) == (new.result.columns, list(new.rows)):
        return ""
    if not set(old.result.columns) <= set(new.result.columns):
        return "Its table has lost a column."
    try:
        resolve(text, new.result.columns, new.result.types, new.rows)
    except BadReference:
        return "A row that it cites has gone."
    return next(_departures(text, title, old, new), "")


def _departures(text: str, title: str, old: Figures, new: Figures) -> Iterator[str]:
    columns = old.result.columns
    pieces = resolve(text, columns, old.result.types, old.rows)
    words = " ".join([title, *(piece for piece in pieces if isinstance(piece, str))])
    kinds = zip(columns, old.result.types, strict=True)
    amounts = [name for name, kind in kinds if scale_of(name, kind, old.column(name)) == "number"]
    labels = [name for name in columns if name not in amounts]
    cited = list(dict.fromkeys((p.row, columns[p.column]) for p in pieces if isinstance(p, Figure)))
    named = [n for n in range(len(old.rows)) if any(_says(words, old.cell((n, name))) for name in labels)]
    cells = [at for at in cited if at[1] in amounts]
    rows = list(dict.fromkeys([*(row for row, _ in cited), *named])) or list(range(len(old.rows)))
    # Words about a row may be about any of its figures, and words about no row about the whole table.
    cells += [(row, name) for row in rows for name in amounts if all(row != other for other, _ in cells)]
    if not (cited or named) and len(old.rows) != len(new.rows):
        yield f"It speaks of a table of {len(old.rows):,} rows, which now has {len(new.rows):,}."
    yield from _other_rows(rows, labels, old, new)
    yield from _other_figures(cells[:_MOST_CELLS], labels, old, new)


def _other_rows(rows: Sequence[int], labels: Sequence[str], old: Figures, new: Figures) -> Iterator[str]:
    for row in rows:
        for at in ((row, name) for name in labels):
            if row >= len(new.rows):
                yield f"The row of {old.shown(at)} has gone."
            elif old.cell(at) != new.cell(at):
                yield f"Where it had {old.shown(at)}, the table now has {new.shown(at)}."
        if row >= len(new.rows):
            yield "A row that it speaks of has gone."
    for name in labels:
        if scale_of(name, old.result.types[old.result.columns.index(name)], old.column(name)) == "time":
            was, now = (max(side.column(name), key=_time_order, default=None) for side in (old, new))
            if was != now and any(old.cell((row, name)) == was for row in rows):
                yield f"It speaks of the last {name}, {was}, and the table now runs to {now}."


def _other_figures(cells: Sequence[Cell], labels: Sequence[str], old: Figures, new: Figures) -> Iterator[str]:
    figures = {}
    for at in cells:
        before, after = number(old.cell(at)), number(new.cell(at))
        moved = f"{at[1]}{_whose(old, at, labels)} was {old.shown(at)} and is now {new.shown(at)}"
        if before is None or after is None:
            yield from [f"The {moved}."] if before != after else ()
            continue
        figures[at] = before, after
        if _sign(before) != _sign(after):
            yield f"The sign has changed: {moved}."
        elif before and not 1 / _FAR < after / before < _FAR:
            yield f"A figure has moved too far for its wording: {moved}."
        elif (before > 0.5) != (after > 0.5) and max(before, after) <= 1:
            yield f"A share has crossed one half: {moved}."
        for pick, end in ((max, "highest"), (min, "lowest")):
            held = [value == pick(_numbers(side, at[1])) for side, value in ((old, before), (new, after))]
            if held == [True, False] and len(old.rows) > 1:
                yield f"It is no longer the {end}: {moved}."
    for one, other in combinations(figures, 2):
        if (one[0] == other[0] or one[1] == other[1]) and _part_ways(figures[one], figures[other]):
            pairs = (f"{side.shown(one)} and {side.shown(other)}" for side in (old, new))
            yield "Two of its figures compare otherwise: they were {}, and are now {}.".format(*pairs)


def _says(words: str, label: str | None) -> bool:
    return bool(label and re.search(rf"(?<!\w){re.escape(label)}(?!\w)", words, re.IGNORECASE))


def _whose(table: Figures, at: Cell, labels: Sequence[str]) -> str:
    return f" of {table.shown((at[0], labels[0]))}" if labels else ""


def _time_order(cell: str | None) -> tuple[float, str]:
    return number(cell) or 0, cell or ""


def _numbers(table: Figures, name: str) -> list[float]:
    return [value for value in map(number, table.column(name)) if value is not None]


def _sign(value: float) -> int:
    return (value > 0) - (value < 0)


def _part_ways(one: tuple[float, float], other: tuple[float, float]) -> bool:
    """Each is a figure before and after. The gap is relative, so that growth in both changes nothing."""
    before, after = ((a - b) / (min(abs(a), abs(b)) or 1) for a, b in zip(one, other, strict=True))
    if max(abs(before), abs(after)) < _SLIGHT or min(abs(before), abs(after)) > 20:
        return False  # alike both times, or of different kinds, as a count and its share are
    return _sign(before) != _sign(after) or not 1 / _FAR < after / before < _FAR


def without_figures(text: str, old: Figures) -> str:
    """For a sentence whose cells have gone."""
    pieces = resolve(text, old.result.columns, old.result.types, old.rows)
    return "".join(escaped(piece) if isinstance(piece, str) else "…" for piece in pieces)
