"""Follows a recipe. Every cell that is not blank goes to a table, to a header or to a note."""

import bisect
import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from mas.data.load.layout import column_names
from mas.data.load.layout.page import Row, is_blank
from mas.data.load.value_format import BLANKS
from mas.errors import DataError
from mas.messages.layouts import Region, column_letters, column_ranges, row_ranges

Role = Literal["header", "units", "totals", "sections", "notes", "rows"]
_OVERRIDING: tuple[Role, ...] = ("header", "units", "totals", "sections", "notes")
_NEAR = 2
"""A title stands no more than this many rows above its table."""


class _Ranges:
    def __init__(self, text: str) -> None:
        self.ranges = sorted(row_ranges(text), key=lambda each: each.start)
        self._starts = [each.start for each in self.ranges]

    def __contains__(self, number: int) -> bool:
        at = bisect.bisect_right(self._starts, number)
        return at > 0 and number in self.ranges[at - 1]


@dataclass
class Cutting:
    """One table's share of a page."""

    region: Region
    header: list[Row] = field(default_factory=list)
    units: list[Row] = field(default_factory=list)
    totals: list[tuple[str, Row]] = field(default_factory=list)
    """Each with its section's label."""
    notes: list[str] = field(default_factory=list)
    width: int = 0
    count: int = 0
    uneven: Counter[str] = field(default_factory=Counter)
    first_uneven: dict[str, int] = field(default_factory=dict)

    def __post_init__(self) -> None:
        (self.columns,) = column_ranges(self.region.columns)
        roles = (role for role in (*_OVERRIDING, "rows") if getattr(self.region, role))
        self._roles: list[tuple[Role, _Ranges]] = [(r, _Ranges(getattr(self.region, r))) for r in roles]
        self._headings = _Ranges(self.region.sections)
        spans = [each for _, ranges in self._roles for each in ranges.ranges]
        self.span = range(min(each.start for each in spans), max(each.stop for each in spans))

    def role(self, number: int) -> Role | None:
        for role, ranges in self._roles:
            if number in ranges:
                return role
        return None

    def names(self) -> column_names.Names:
        return column_names.join(self.header, self.units)

    def data(self, rows: Iterable[tuple[int, Row]]) -> Iterator[tuple[str, Row]]:
        """The rows of data, each with its section's label. The other rows are kept on the way."""
        start, stop = self.columns.start, self.columns.stop
        filled = column_ranges(self.region.fill)
        section = ""
        above: Row = []
        for number, row in rows:
            if number >= self.span.stop:
                break
            role, cells = self.role(number), row[start:stop]
            # In a table of one column, a quoted empty cell is the only way to write NULL.
            if role is None or (is_blank(cells) and not (row == [""] and self.width == 1)):
                continue
            if role == "rows":
                if filled:
                    cells = above = [
                        cell if cell.strip(BLANKS) or not any(start + at in each for each in filled) else last
                        for at, (cell, last) in enumerate(zip(cells, above + [""] * len(cells), strict=False))
                    ]
                if len(cells) != self.width:
                    self._measure(number, cells)
                self.count += 1
                yield section, cells
            elif role == "totals":
                if number in self._headings:
                    section = next(filter(None, (cell.strip(BLANKS) for cell in cells)))
                self.totals.append((section, cells))
            elif not is_blank(cells):
                section = self._keep(role, [cell.strip(BLANKS) for cell in cells]) or section

    def _keep(self, role: Role, cells: Row) -> str | None:
        """Returns the label of a section that begins here."""
        if role in ("header", "units"):
            (self.header if role == "header" else self.units).append(cells)
            self.width = max(self.width, len(cells))
            return None
        label = next(filter(None, cells)) if role == "sections" else None
        named = {cell.casefold() for row in (*self.header, *self.units) for cell in row}
        others = [cell for cell in cells if cell and cell != label]
        if any(cell.casefold() not in named for cell in others):
            self.notes.append(_as_note(others))
        return label

    def _measure(self, number: int, cells: Row) -> None:
        if not self.header:
            self.width = self.width or len(cells)
        if len(cells) < self.width and any(any(row[len(cells) :]) for row in self.header):
            fault = "fewer cells than the header, and the rest are NULL"
        elif any(cells[self.width :]):
            fault = "more cells than the header, kept in extra columns; look for a separator without quotes"
        else:
            return
        self.uneven[fault] += 1
        self.first_uneven.setdefault(fault, number)


def _as_note(cells: Iterable[str]) -> str:
    return " | ".join(filter(None, (cell.strip(BLANKS) for cell in cells)))


def share_out_notes(rows: Iterable[tuple[int, Row]], tables: Sequence[Cutting]) -> int:
    """Give each cell that no table claims to the tables that it is about. Returns how many rows had any."""
    count = 0
    for number, row in rows:
        claims = [table.columns for table in tables if number in table.span and table.role(number)]
        if len(claims) == 1 and not claims[0].start and len(row) <= claims[0].stop:
            continue
        free = []
        for place, cell in enumerate(row):
            holders = sum(place in columns for columns in claims)
            if holders > 1 and cell.strip(BLANKS):
                raise DataError(f"its layout gives the cell {column_letters(place)}{number} to two tables")
            if not holders and cell.strip(BLANKS):
                free.append(place)
        count += bool(free)
        # Tables side by side may each have a title in the same row.
        for _, run in itertools.groupby(free, lambda place: [place in t.columns for t in tables]):
            places = list(run)
            text = _as_note(row[place] for place in places)
            for table in _subjects(number, places, text, tables):
                # A table's own title tells it from the others, so it goes before the page's.
                own = 0 < table.span.start - number <= _NEAR and places[0] in table.columns
                leads = own and table is not tables[0] and text[0].isalnum() and not text.endswith(".")
                table.notes.insert(0 if leads else len(table.notes), text)
    return count


def _subjects(number: int, places: list[int], text: str, tables: Sequence[Cutting]) -> Sequence[Cutting]:
    """What stands above or below all the tables is about all of them, unless it touches one."""
    in_line = [table for table in tables if any(place in table.columns for place in places)] or tables
    above = [table for table in in_line if table.span.start <= number]
    below = [table for table in in_line if table.span.start > number]
    nearest = min((table.span.start for table in below), default=0)
    following = [table for table in below if table.span.start == nearest]
    if not above:
        return following if nearest == number + 1 else tables
    if not below:
        return tables if all(table.span.stop <= number for table in tables) else above[-1:]
    is_title = nearest - number <= _NEAR and not text.endswith(".")
    return following if is_title else above[-1:]
