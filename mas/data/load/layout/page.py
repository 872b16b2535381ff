"""A sheet or a text file, as rows of cells."""

import itertools
import re
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from mas.data.load import limits
from mas.data.load.layout.cells import Kind, kind
from mas.data.load.layout.labels import summary_label
from mas.data.load.value_format import BLANKS

Row = list[str]
Rows = Callable[[], Iterator[tuple[int, Row]]]
"""Starts again from the top, and gives each row with its number."""

HEAD_ROWS = 500
"""So many rows are always examined. Past them, only the last ones and those near an odd one are."""
_BEFORE, _AFTER = 6, 24
_MOST_LINES = 50_000
_DIGIT = re.compile("[0-9]")


class WholePageNeeded(Exception):
    """An excerpt shows what may be a total, which only all the rows can prove."""


class Line:
    """A row that is not blank."""

    __slots__ = ("cells", "filled", "kinds", "number", "resumes", "spaced")

    def __init__(self, number: int, row: Row, *, spaced: bool, resumes: bool = False) -> None:
        self.number = number
        self.cells = [cell.strip(BLANKS) for cell in row]
        self.filled = [place for place, cell in enumerate(self.cells) if cell]
        self.kinds: dict[int, Kind] = {place: kind(self.cells[place]) for place in self.filled}
        self.spaced = spaced
        """A blank row is above it."""
        self.resumes = resumes
        """The rows just above it were passed over, as more of the same."""

    def cell(self, place: int) -> str:
        return self.cells[place] if place < len(self.cells) else ""

    @property
    def lone(self) -> bool:
        return len(self.filled) == 1

    @property
    def first(self) -> str:
        return self.cells[self.filled[0]]

    @property
    def has_values(self) -> bool:
        return "number" in self.kinds.values() or "date" in self.kinds.values()


@dataclass
class Page:
    rows: Rows
    sheet: str | None = None
    left: int = 0
    """The first column that is in use."""
    prefers_comma: bool = False
    is_excerpt: bool = False
    """Its rows are only some of the file's."""

    @cached_property
    def lines(self) -> list[Line]:
        return list(_examined(self.rows()))


def is_blank(row: Row) -> bool:
    return not "".join(row).strip(BLANKS)


def _examined(rows: Iterable[tuple[int, Row]]) -> Iterator[Line]:
    """Long runs of rows that are all alike are passed over, which bounds both time and memory."""
    waiting: deque[tuple[int, Row, bool]] = deque(maxlen=_BEFORE)
    owed, budget = HEAD_ROWS, _MOST_LINES
    spaced = passed = had_digits = False

    def released() -> Iterator[Line]:
        for place, (number, row, below_blank) in enumerate(waiting):
            yield Line(number, row, spaced=below_blank, resumes=passed and not place)
        waiting.clear()

    for number, row in rows:
        text = "".join(row)
        if not text.strip(BLANKS):
            spaced = True
            continue
        has_digits = bool(_DIGIT.search(text))
        if budget > 0 and owed < _AFTER:
            lone = len(row) > 2 and row[0] == text
            if spaced or lone or (had_digits and not has_digits) or any(map(summary_label, row[:3])):
                owed = _AFTER
        if owed:
            limits.check_width(len(row))
            budget -= 1 + len(waiting)
            yield from released()
            yield Line(number, row, spaced=spaced)
            owed, passed = owed - 1, False
        else:
            passed = passed or len(waiting) == _BEFORE
            waiting.append((number, row, spaced))
        spaced, had_digits = False, has_digits
    yield from released()


def blocks(lines: Sequence[Line]) -> list[list[Line]]:
    """The runs of lines between blank rows."""
    found: list[list[Line]] = []
    for line in lines:
        if line.spaced or not found:
            found.append([])
        found[-1].append(line)
    return found


def typed_columns(lines: Iterable[Line]) -> dict[int, Kind]:
    """The columns that hold mostly numbers or mostly dates."""
    counts = Counter(itertools.chain.from_iterable(line.kinds.items() for line in lines))
    return {
        place: each
        for (place, each), count in counts.items()
        if each in ("number", "date")
        and count > 0.6 * (counts[place, "word"] + counts[place, "number"] + counts[place, "date"])
    }


def full_columns(lines: Sequence[Line], share: float = 1.0) -> set[int]:
    """The columns that at least this share of the lines fill."""
    counts = Counter(place for line in lines for place in line.filled)
    return {place for place, count in counts.items() if count >= share * len(lines)}
