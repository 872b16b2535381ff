"""A metric's totals in two periods, for every combination of dimensions that occurs."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mas.analysis.metric import Metric
from mas.analysis.source import Dimension, Source, double, text
from mas.messages.data import Row

Floats = NDArray[np.float64]
Codes = NDArray[np.intp]
Mask = NDArray[np.bool_]

MOST_CELLS = 50_000
"""No more are fetched. Past that, the values that moved least are merged."""
MOST_DIMENSIONS = 14
_MOMENTS = "count(*), sum(n), sum(n * n), sum(d), sum(d * d), sum(n * d)"


class Comparison(NamedTuple):
    source: Source
    metric: Metric
    before: str
    after: str

    def rows(self, columns: Sequence[str], dimensions: Sequence[Dimension]) -> str:
        """A query of each row's `period`, numerator `n` and denominator `d`. A row may be in both periods."""
        values = [f"{double(self.metric.numerator)} AS n", f"{double(self.metric.denominator or '1')} AS d"]
        return "\n  UNION ALL\n".join(
            f"  SELECT {period} AS period, {', '.join([*columns, *values])}\n"
            f"  FROM {self.source.tables(dimensions)} WHERE {condition}"
            for period, condition in enumerate((self.before, self.after))
        )


class Moments(NamedTuple):
    """Sums over the rows of each cell or segment, in one period."""

    rows: Floats
    n: Floats
    nn: Floats
    d: Floats
    dd: Floats
    nd: Floats


@dataclass
class Cube:
    dimensions: list[Dimension]
    values: list[list[str | None]]
    """For each dimension, by code. A code past the end stands for the values that were merged."""
    codes: list[Codes]
    """For each dimension, by cell."""
    sums: Floats
    """By period, moment and cell."""

    def marks_period(self, position: int) -> bool:
        """Whether a dimension only says again which period a row is in, as a month does for a quarter."""
        before, after = (np.bincount(self.codes[position], period[0]) for period in self.sums)
        return not np.any(before * after)

    def contribution(self, cells: Mask | None, *, ratio: bool) -> float:
        """To the metric's change. Without `cells`, the whole change."""
        whole = self.sums.sum(axis=2)
        part = whole if cells is None else self.sums[:, :, cells].sum(axis=2)
        if not ratio:
            return float(part[1, 1] - part[0, 1])
        if not whole[:, 3].all():
            return 0
        before, after = (part[:, 1] - part[:, 3] * whole[0, 1] / whole[0, 3]) / whole[:, 3]
        return float(after - before)


def cells_of(comparison: Comparison, dimensions: Sequence[Dimension]) -> int:
    return min(comparison.source.table.rows, math.prod(d.distinct + 1 for d in dimensions))


def fetch_cube(
    comparison: Comparison,
    dimensions: Sequence[Dimension],
    kept: Mapping[Dimension, Sequence[str | None]] | None = None,
) -> Cube:
    """With `kept`, a dimension's other values are merged."""
    columns = [_coded(d, kept[d]) if kept else d.sql for d in dimensions]
    keys = [f"k{number}" for number in range(len(dimensions))]
    rows = comparison.rows([f"{c} AS {k}" for c, k in zip(columns, keys, strict=True)], dimensions)
    found = comparison.source.fetch(
        f"SELECT period, {_MOMENTS}, {', '.join(f'CAST({key} AS VARCHAR)' for key in keys)} "
        f"FROM (\n{rows}) AS compared GROUP BY period, {', '.join(keys)}"
    )
    return _cube(list(dimensions), found, kept)


def fetch_margins(comparison: Comparison, dimensions: Sequence[Dimension]) -> list[Cube]:
    """A cube for each dimension alone, in one pass."""
    keys = [f"k{number}" for number in range(len(dimensions))]
    rows = comparison.rows([f"{d.sql} AS {key}" for d, key in zip(dimensions, keys, strict=True)], dimensions)
    which = " ".join(f"WHEN grouping({key}) = 0 THEN {number}" for number, key in enumerate(keys))
    value = ", ".join(f"CAST({key} AS VARCHAR)" for key in keys)
    found = comparison.source.fetch(
        f"SELECT period, {_MOMENTS}, coalesce({value}, NULL), CASE {which} END FROM (\n{rows}) AS compared "
        f"GROUP BY GROUPING SETS ({', '.join(f'(period, {key})' for key in keys)})"
    )
    return [
        _cube([dimension], [row[:-1] for row in found if row[-1] == str(number)], None)
        for number, dimension in enumerate(dimensions)
    ]


def _coded(dimension: Dimension, values: Sequence[str | None]) -> str:
    spelt = f"CAST({dimension.sql} AS VARCHAR)"
    cases = (
        f"WHEN {spelt} {'IS NULL' if value is None else f'= {text(value)}'} THEN {code}"
        for code, value in enumerate(values)
    )
    return f"CASE {' '.join(cases)} ELSE {len(values)} END"


def _cube(
    dimensions: list[Dimension], found: Sequence[Row], kept: Mapping[Dimension, Sequence[str | None]] | None
) -> Cube:
    # Sorted, so that ties fall the same way whatever order the engine returns.
    keys = sorted({row[7:] for row in found}, key=repr)
    cell = {key: number for number, key in enumerate(keys)}
    figures = np.array([row[:7] for row in found], dtype=np.float64).reshape(-1, 7)
    sums = np.zeros((2, 6, len(keys)))
    sums[figures[:, 0].astype(np.intp), :, [cell[row[7:]] for row in found]] = figures[:, 1:]
    values, codes = [], []
    for position, dimension in enumerate(dimensions):
        column = [key[position] for key in keys]
        if kept:
            values.append(list(kept[dimension]))
            codes.append(np.array(column, dtype=np.intp))
        else:
            code = {value: number for number, value in enumerate(dict.fromkeys(column))}
            values.append(list(code))
            codes.append(np.array([code[value] for value in column], dtype=np.intp))
    return Cube(dimensions, values, codes, sums)
