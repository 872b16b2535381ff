"""Joins a header of several rows into one name for each column."""

import itertools
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from mas.data.load.layout.page import Row


@dataclass
class Names:
    names: list[str] = field(default_factory=list)
    units: dict[int, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    """The headings that no name needed."""


def join(rows: Sequence[Row], unit_rows: Sequence[Row]) -> Names:
    """A column keeps its lowest name, and takes its group's only to differ from another column."""
    width = max(map(len, (*rows, *unit_rows)), default=0)
    *upper, lowest = [[*row, *[""] * (width - len(row))] for row in rows or [[]]]
    found = Names(lowest)
    for row in reversed(upper):
        _add_row(found, row)
    for row in unit_rows:
        for place, cell in enumerate(row):
            if cell:
                _add_unit(found, place, cell)
    return found


def _add_unit(found: Names, place: int, cell: str) -> None:
    unit = cell[1:-1] if _is_bracketed(cell) else cell
    found.units[place] = f"{found.units.get(place, '')} {unit}".strip()


def _is_bracketed(cell: str) -> bool:
    return len(cell) > 2 and cell[0] + cell[-1] in ("()", "[]")


def _add_row(found: Names, row: Row) -> None:
    below = list(found.names)
    counts = Counter(below)
    groups: dict[str, list[int]] = {}
    group = ""
    for place, (cell, name) in enumerate(zip(row, below, strict=True)):
        if name and _is_bracketed(cell):
            _add_unit(found, place, cell)
            group = ""
        elif not name or cell == name:
            found.names[place], group = name or cell, ""
        elif group := cell or group:
            groups.setdefault(group, []).append(place)
    # Where no heading spans two columns, the names were only wrapped.
    wrapped = all(len(places) == 1 for places in groups.values())
    for group, places in groups.items():
        prefixed = [place for place in places if wrapped or counts[below[place]] > 1]
        for place in prefixed:
            found.names[place] = f"{group} {below[place]}"
        if others := list(itertools.filterfalse(prefixed.__contains__, places)):
            found.notes.append(f"{group} (heading above {', '.join(below[place] for place in others)})")
