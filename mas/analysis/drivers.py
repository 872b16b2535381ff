"""What drove the change in a metric between two periods."""

import math
from collections.abc import Sequence

from mas.analysis import segments
from mas.analysis.cube import (
    MOST_CELLS,
    MOST_DIMENSIONS,
    Comparison,
    Cube,
    cells_of,
    fetch_cube,
    fetch_margins,
)
from mas.analysis.metric import parse_condition, parse_metric
from mas.analysis.segments import FALSE_ALARM, Pick
from mas.analysis.source import Dimension, Source, equals, identifier, text
from mas.errors import QueryError
from mas.messages.analysis import Driver, Drivers

ALL, REST = "All", "Everything else"
_TENTATIVE_SHARE = 0.3
"""Of the change. A segment that chance could explain is named only if it accounts for that much."""


def find_drivers(source: Source, metric: str, before: str, after: str, by: Sequence[str] = ()) -> Drivers:
    """`by` names the dimensions, in place of all that the table can be split by. Raises QueryError."""
    measured = parse_metric(metric, source.dialect)
    periods = [parse_condition(written, source.dialect) for written in (before, after)]
    comparison = Comparison(source, measured, periods[0].sql, periods[1].sql)
    used = measured.columns | periods[0].columns | periods[1].columns
    dimensions = _chosen(source, by) or [d for d in source.dimensions() if d.name.lower() not in used]
    ratio = measured.denominator is not None
    caveats = []
    if measured.shared:
        caveats.append("A distinct value that occurs in several segments is shared out by its rows.")

    picks: list[Pick] = []
    if dimensions:
        cube, merged = _cube(comparison, dimensions)
        _check_periods(cube.sums[0, 0].sum(), cube.sums[1, 0].sum(), before, after)
        if merged:
            caveats.append(
                "There are so many combinations that only values that moved on their own were combined."
            )
        picks = _worth_naming(segments.search(cube, ratio=ratio), cube.contribution(None, ratio=ratio))
    else:
        caveats.append(f"{source.table.name} has no column that it could be split by.")

    sql = _evidence(comparison, picks)
    whole, *parts = [[None if cell is None else float(cell) for cell in row[1:]] for row in source.fetch(sql)]
    _check_periods(whole[-2] or 0, whole[-1] or 0, before, after)
    start, end = whole[:2]
    if start is None or end is None or not math.isfinite(end - start):
        raise QueryError(
            f"{metric} has no value in one of the periods: it divides by zero, or is not finite."
        )
    drivers = [_driver(pick, row, picks, ratio) for pick, row in zip(picks, parts, strict=False)]
    return Drivers(
        before=start,
        after=end,
        change=end - start,
        drivers=tuple(drivers),
        remainder=end - start - sum(driver.contribution for driver in drivers),
        dimensions=tuple(dimension.name for dimension in dimensions),
        caveats=tuple(caveats),
        sql=sql,
    )


def label(segment: dict[str, str | None]) -> str:
    return " and ".join(
        f"{name} is missing" if value is None else f"{name} = {value}" for name, value in segment.items()
    )


def _chosen(source: Source, names: Sequence[str]) -> list[Dimension]:
    known = {c.name.lower(): Dimension(c.name, identifier(c.name), c.distinct) for c in source.table.columns}
    known |= {dimension.name.lower(): dimension for dimension in source.dimensions()}
    for name in names:
        if name.lower() not in known:
            raise QueryError(
                f"There is no column {name}; there are {', '.join(d.name for d in known.values())}."
            )
    return list(dict.fromkeys(known[name.lower()] for name in names))


def _check_periods(rows_before: float, rows_after: float, before: str, after: str) -> None:
    for rows, condition in ((rows_before, before), (rows_after, after)):
        if not rows:
            raise QueryError(f"No row meets {condition}, so there is nothing to compare.")


def _cube(comparison: Comparison, dimensions: list[Dimension]) -> tuple[Cube, bool]:
    """And whether values had to be merged."""
    if cells_of(comparison, dimensions) <= MOST_CELLS and len(dimensions) <= MOST_DIMENSIONS:
        cube = fetch_cube(comparison, dimensions)
        lasting = [each for position, each in enumerate(dimensions) if not cube.marks_period(position)]
        return fetch_cube(comparison, lasting) if 0 < len(lasting) < len(dimensions) else cube, False
    margins = fetch_margins(comparison, dimensions)
    lasting_margins = [margin for margin in margins if not margin.marks_period(0)]
    kept = segments.most_telling(lasting_margins, ratio=comparison.metric.denominator is not None)
    if not kept:
        return margins[0], False
    return fetch_cube(comparison, list(kept), kept), True


def _worth_naming(picks: list[Pick], change: float) -> list[Pick]:
    """The largest first."""
    kept = [pick for pick in picks if pick.chance <= FALSE_ALARM]
    if not kept and change:
        for pick in picks[:2]:
            explained = sum(each.effect for each in kept) / change
            if pick.effect / change < _TENTATIVE_SHARE or explained > 1 - _TENTATIVE_SHARE:
                break
            kept.append(pick)
    # One that pulls against the change leads only if it far outweighs those that explain it.
    return sorted(kept, key=lambda p: -abs(p.contribution) / (1 if p.contribution * change >= 0 else 2))


def _claiming(picks: Sequence[Pick]) -> list[Pick]:
    """A row counts for the first of these that it is in. A segment goes before one that contains it."""
    order: list[Pick] = []
    for pick in picks:
        wider = (n for n, other in enumerate(order) if other.values.items() < pick.values.items())
        order.insert(next(wider, len(order)), pick)
    return order


def _overlapping(pick: Pick, picks: Sequence[Pick]) -> list[Pick]:
    order = _claiming(picks)
    return [
        other
        for other in order[: order.index(pick)]
        if all(pick.values.get(dimension, value) == value for dimension, value in other.values.items())
    ]


def _segment(pick: Pick) -> dict[str, str | None]:
    return {dimension.name: value for dimension, value in pick.values.items()}


def _driver(pick: Pick, row: Sequence[float | None], picks: Sequence[Pick], ratio: bool) -> Driver:
    before, after, contribution, share, *parts = row
    return Driver(
        segment=_segment(pick),
        contribution=contribution or 0,
        share=share,
        before=before,
        after=after,
        rate=parts[1] if ratio else None,
        mix=parts[2] if ratio else None,
        significant=pick.chance <= FALSE_ALARM,
        outside=tuple(_segment(other) for other in _overlapping(pick, picks)),
    )


def _evidence(comparison: Comparison, picks: Sequence[Pick]) -> str:
    """A query of every figure that is reported: a row for the whole, each segment, and the rest."""
    rest = len(picks) + 1
    cases = [
        f"WHEN {' AND '.join(equals(*entry) for entry in pick.values.items())} THEN {picks.index(pick) + 1}"
        for pick in _claiming(picks)
    ]
    part = f"CASE {' '.join(cases)} ELSE {rest} END" if cases else str(rest)
    labels = [ALL, *(label(_segment(pick)) for pick in picks), REST]
    sums = ",\n    ".join(
        f"coalesce(sum(CASE WHEN period = {number} THEN {value} END), 0) AS {name}_{period}"
        for value, name in (("n", "n"), ("d", "d"), ("found", "rows"))
        for number, period in enumerate(("before", "after"))
    )
    named = " UNION ALL ".join(
        f"SELECT {n} AS position, {text(each)} AS segment" for n, each in enumerate(labels)
    )
    ratio = comparison.metric.denominator is not None
    return f"""WITH compared AS (
{comparison.rows([f"{part} AS part"], [dimension for pick in picks for dimension in pick.values])}
), periods AS (
  SELECT part, period, sum(n) AS n, sum(d) AS d, count(*) AS found FROM compared GROUP BY part, period
), parts AS (
  SELECT position, segment,
    {sums}
  FROM ({named}) AS segments
  LEFT JOIN periods ON position IN (0, part)
  GROUP BY position, segment
){(_OF_RATIO if ratio else _OF_SUM).format(rest=rest)}
ORDER BY p.position"""


_OF_SUM = """
SELECT p.segment, p.n_before AS before, p.n_after AS after, p.n_after - p.n_before AS contribution,
  (p.n_after - p.n_before) / nullif(whole.n_after - whole.n_before, 0) AS share_of_change,
  (p.n_after - p.n_before) / nullif(abs(p.n_before), 0) AS relative_change, p.rows_before, p.rows_after
FROM parts AS p JOIN parts AS whole ON whole.position = 0"""

# A segment's weight counts by how far its rate lies from that of the rest, so the rest has no effect of mix.
_OF_RATIO = """, rates AS (
  SELECT p.position, p.segment, p.rows_before, p.rows_after,
    p.n_before / nullif(p.d_before, 0) AS before, p.n_after / nullif(p.d_after, 0) AS after,
    p.d_before / nullif(whole.d_before, 0) AS weight_before,
    p.d_after / nullif(whole.d_after, 0) AS weight_after,
    (p.n_after - base * p.d_after) / nullif(whole.d_after, 0)
      - (p.n_before - base * p.d_before) / nullif(whole.d_before, 0) AS contribution
  FROM parts AS p JOIN parts AS whole ON whole.position = 0 CROSS JOIN (
    SELECT coalesce(max(CASE WHEN position = {rest} THEN n_before / nullif(d_before, 0) END),
      max(CASE WHEN position = 0 THEN n_before / nullif(d_before, 0) END)) AS base FROM parts
  ) AS reference
), effects AS (
  SELECT position, coalesce(weight_after * (after - before), 0) AS rate FROM rates WHERE position > 0
  UNION ALL SELECT 0, coalesce(sum(weight_after * (after - before)), 0) FROM rates WHERE position > 0
)
SELECT p.segment, p.before, p.after, p.contribution,
  p.contribution / nullif(whole.after - whole.before, 0) AS share_of_change,
  (p.after - p.before) / nullif(abs(p.before), 0) AS relative_change,
  e.rate AS rate_effect, p.contribution - e.rate AS mix_effect, p.weight_before, p.weight_after,
  p.rows_before, p.rows_after
FROM rates AS p JOIN effects AS e ON e.position = p.position JOIN rates AS whole ON whole.position = 0"""
