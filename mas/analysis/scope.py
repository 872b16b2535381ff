"""The rows that a test looks at, their totals by group, and a test's outcome."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mas.analysis.cube import Floats
from mas.analysis.source import Dimension, Source, equals
from mas.analysis.variables import Measure, spoken
from mas.messages.analysis import LeadKind
from mas.messages.figures import escaped

Segment = tuple[Dimension, str]


class Contrast(NamedTuple):
    """A measure in one group, against all other rows."""

    measure: Measure
    group: Segment
    joined: tuple[Dimension, ...] = ()
    """Those that the measure reads."""


class Test(NamedTuple):
    kind: LeadKind
    about: tuple[str, ...]
    """The names of the measure and the dimensions. With the kind, they identify the test."""
    subject: str
    """The segment and the direction that it found."""
    title: str
    """What was looked at."""
    claim: str
    """The title if it stands out."""
    found: str
    """What to say if it stands out. Its figures are references to the query's result."""
    absent: str
    sql: str
    x: str
    y: tuple[str, ...]
    effect: float
    chance: float
    segment: Segment | None = None
    """Worth a closer look, if it stands out."""
    caveats: tuple[str, ...] = ()
    contrast: Contrast | None = None
    axes: tuple[str, str] | None = None
    """Titles for x and y, where the columns' names would not do."""
    topic: str = ""
    """The title if nothing stands out, where `title` names the value that came nearest."""


class Totals(NamedTuple):
    """By group, and all but `rows` first by measure."""

    keys: list[tuple[str, ...]]
    rows: Floats
    counts: Floats
    sums: Floats
    squares: Floats


class Scope(NamedTuple):
    source: Source
    within: Segment | None = None

    @property
    def prefix(self) -> str:
        """Opens a sentence."""
        return f"Where {spoken(self.within[0].name)} is {self.within[1]}, " if self.within else ""

    def rows(self, dimensions: Sequence[Dimension], *conditions: str) -> str:
        """The FROM and WHERE clauses."""
        own = [self.within] if self.within else []
        where = " AND ".join([*(equals(*segment) for segment in own), *conditions])
        tables = self.source.tables([*dimensions, *(dimension for dimension, _ in own)])
        return f"FROM {tables} WHERE {where}" if where else f"FROM {tables}"

    def totals(
        self,
        groupings: Sequence[tuple[Dimension, ...]],
        measures: Sequence[Measure] = (),
        *conditions: str,
        joined: Sequence[Dimension] = (),
    ) -> dict[tuple[Dimension, ...], Totals]:
        """In one pass. A group with a missing key is left out."""
        if not groupings:
            return {}
        keys = {
            d: f"k{n}" for n, d in enumerate(dict.fromkeys(d for grouping in groupings for d in grouping))
        }
        inner = [f"CAST({d.sql} AS VARCHAR) AS {key}" for d, key in keys.items()]
        inner += [f"{measure.sql} AS m{n}" for n, measure in enumerate(measures)]
        figures = ["count(*)", *(f"count(m{n}), sum(m{n}), sum(m{n} * m{n})" for n in range(len(measures)))]
        grouped = " + ".join(f"1 - grouping({key})" for key in keys.values())
        sets = ", ".join(f"({', '.join(keys[d] for d in grouping)})" for grouping in groupings)
        found = self.source.fetch(
            f"SELECT {grouped}, {', '.join([*keys.values(), *figures])} "
            f"FROM (SELECT {', '.join(inner)} {self.rows([*keys, *joined], *conditions)}) AS facts "
            f"GROUP BY GROUPING SETS ({sets})"
        )
        groups = defaultdict(list)
        for size, *cells in found:
            values = {d: value for d, value in zip(keys, cells, strict=False) if value is not None}
            if str(len(values)) == size:
                groups[frozenset(values)].append((values, [cell or 0 for cell in cells[len(keys) :]]))
        return {
            grouping: _totals(grouping, groups[frozenset(grouping)], len(measures)) for grouping in groupings
        }


def _totals(
    grouping: tuple[Dimension, ...], groups: list[tuple[dict[Dimension, str], list[str | int]]], measures: int
) -> Totals:
    keyed = sorted((tuple(values[d] for d in grouping), cells) for values, cells in groups)
    figures = np.array([cells for _, cells in keyed], dtype=np.float64).reshape(-1, 1 + 3 * measures).T
    return Totals([key for key, _ in keyed], figures[0], figures[1::3], figures[2::3], figures[3::3])


def heading(name: str, *taken: str) -> str:
    """A name for a column of evidence, which a reference can name."""
    plain = " ".join(re.sub(r'[{}@:"]', " ", spoken(name)).split()).encode()[:56].decode(errors="ignore")
    reserved = {"rows", "share", "others", "period", "usual", "changed", "since", "until", "lowest", ""}
    return f"{plain} (2)".strip() if plain.lower() in reserved | {each.lower() for each in taken} else plain


def mean_of(measure: Measure) -> str:
    return measure.name if measure.kind == "share" else f"mean {measure.name}"


def reference(column: str, measure: Measure | None = None, row: int = 1) -> str:
    place = f"@{row}" if row > 1 else ""
    figure = f"{{{column}{place}{':%' if measure and measure.kind == 'share' else ''}}}"
    if not (unit := escaped(measure.unit or "") if measure else ""):
        return figure
    is_currency = unicodedata.category(unit[-1]) == "Sc"
    return f"{unit}{figure}" if is_currency else f"{figure}%" if unit == "%" else f"{figure} {unit}"
