"""Trends, change points, spikes and seasons: of the whole, and of one segment against the rest."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from mas.analysis.cube import Floats
from mas.analysis.periods import Timeline
from mas.analysis.scope import Scope, Segment, Test, Totals, heading, mean_of, reference
from mas.analysis.significance import FEWEST_ROWS, Shape, best_shape, fit, seasonal
from mas.analysis.source import Dimension, double, equals, identifier, text
from mas.analysis.variables import Measure, spoken
from mas.messages.figures import escaped

_SEGMENTS = 12
_SEASONS = {"month": (12, "month of the year"), "day": (7, "day of the week")}


class Quantity(NamedTuple):
    """The number of rows, or a measure's total or mean."""

    measure: Measure | None = None
    number: int = 0
    summed: bool = False

    @property
    def name(self) -> str:
        if self.measure is None:
            return "number of rows"
        return f"total {self.measure.name}" if self.summed else mean_of(self.measure)

    def sql(self, condition: str = "") -> str:
        value = self.measure.sql if self.measure else "1"
        value = f"CASE WHEN {condition} THEN {value} END" if condition else value
        return f"{'count' if self.measure is None else 'sum' if self.summed else 'avg'}({value})"


class _Series(NamedTuple):
    values: Floats
    weights: Floats
    noise: float
    scale: float
    """The size of a change that counts as an effect of 1."""


def over_time(
    scope: Scope, line: Timeline, dimensions: Sequence[Dimension], measures: Sequence[Measure]
) -> Iterator[Test]:
    groupings = [(line.dimension,), *((line.dimension, dimension) for dimension in dimensions)]
    totals = scope.totals(groupings, measures, line.condition)
    whole = totals[groupings[0]]
    labels = [key[0] for key in whole.keys]
    if len(labels) < 5:
        return
    means = [Quantity(measure, number) for number, measure in enumerate(measures)]
    sums = [mean._replace(summed=True) for mean in means if mean.measure and mean.measure.kind == "amount"]
    for quantity in (Quantity(), *sums, *means):
        everything = _figures(whole, quantity)
        series = _series(everything, quantity)
        season = np.zeros(len(labels))
        if line.unit in _SEASONS and series.weights.all():
            effects, chance = seasonal(series.values, _seasons(labels, line.unit))
            if chance < 1:
                yield _season_test(scope, line, quantity, float(np.ptp(effects) / series.scale), chance)
            season = effects if chance < 0.01 else season
        if shape := _shape(series._replace(values=series.values - season), quantity):
            yield _test(scope, line, labels, quantity, shape, series.scale, None)
        for dimension in () if quantity.summed else dimensions:
            if not (quantity.measure and dimension.name in quantity.measure.columns):
                parts = totals[line.dimension, dimension]
                yield from _segment_test(scope, line, labels, quantity, dimension, parts, everything)


def _figures(totals: Totals, quantity: Quantity) -> Floats:
    """The count, sum and sum of squares of each group."""
    if quantity.measure is None:
        return np.stack([totals.rows] * 3)
    return np.stack([part[quantity.number] for part in (totals.counts, totals.sums, totals.squares)])


def _series(figures: Floats, quantity: Quantity) -> _Series:
    counts, sums, squares = figures
    if quantity.measure is None or quantity.summed:
        # Rows that come at a steady pace, as totals do, have no noise in their number.
        steady = counts.var() < 0.25 * counts.mean()
        noise = 0 if steady else float(squares.mean())
        return _Series(sums, np.ones(len(sums)), noise, float(np.abs(sums).mean()) or 1)
    rows = max(1, counts.sum())
    means = sums / np.maximum(1, counts)
    within = max(0, float((squares - counts * means**2).sum()) / max(1, rows - np.count_nonzero(counts)))
    spread = max(0, squares.sum() / rows - (sums.sum() / rows) ** 2) ** 0.5
    return _Series(means, counts, within, float(3 * spread) or 1)


def _shape(series: _Series, quantity: Quantity) -> Shape | None:
    """A mean that rests on a handful of rows is too far from normal to be judged."""
    shape = best_shape(series.values, series.weights, series.noise)
    is_mean = quantity.measure and not quantity.summed
    if not (shape and is_mean):
        return shape
    # A trend rests on every period, and its last third only gives the figure that it ends at.
    broad = shape.kind == "trend" and series.weights.sum() >= 6 * FEWEST_ROWS
    enough = series.weights[shape.start : shape.end].sum() >= (3 if broad else 2 * FEWEST_ROWS)
    return shape if enough else shape._replace(chance=1)


def _segment_test(
    scope: Scope,
    line: Timeline,
    labels: list[str],
    quantity: Quantity,
    dimension: Dimension,
    totals: Totals,
    everything: Floats,
) -> Iterator[Test]:
    """A segment counts if it changed, and changed against the rest too."""
    parts: dict[str, Floats] = {}
    for (label, value), figures in zip(totals.keys, _figures(totals, quantity).T, strict=True):
        parts.setdefault(value, np.zeros_like(everything))[:, labels.index(label)] = figures
    large = [value for value in parts if 2 * len(labels) <= parts[value][0].sum() < everything[0].sum()]
    found = []
    for value in sorted(large, key=lambda value: -parts[value][0].sum())[:_SEGMENTS]:
        own, rest = (_series(part, quantity) for part in (parts[value], everything - parts[value]))
        if not (shape := _shape(own, quantity)):
            continue
        if quantity.measure is None:
            share = parts[value][0].sum() / everything[0].sum()
            against = parts[value][0] / np.maximum(1, everything[0]), everything[0], share * (1 - share)
        else:
            weights = own.weights * rest.weights / np.maximum(1, everything[0])
            against = own.values - rest.values, weights, max(own.noise, rest.noise)
        relative = fit(*against, shape.kind, shape.start, shape.end)
        chance = max(shape.chance, relative.chance) if relative.size * shape.size > 0 else 1
        found.append((shape._replace(chance=min(1, chance * min(len(large), _SEGMENTS))), own.scale, value))
    if found:
        shape, scale, value = min(found, key=lambda entry: entry[0].chance)
        yield _test(scope, line, labels, quantity, shape, scale, (dimension, value))


def _test(
    scope: Scope,
    line: Timeline,
    labels: list[str],
    quantity: Quantity,
    shape: Shape,
    scale: float,
    segment: Segment | None,
) -> Test:
    changed = f"period BETWEEN {text(labels[shape.start])} AND {text(labels[shape.end - 1])}"
    usual = f"period <= {text(labels[len(labels) // 3 - 1])}" if shape.kind == "trend" else f"NOT {changed}"
    y = heading(f"{segment[0].name} {segment[1]}" if segment else quantity.name)
    inner = [f"{line.dimension.sql} AS period", f"{quantity.sql(equals(*segment) if segment else '')} AS own"]
    outer = ["period", f"own AS {identifier(y)}"]
    figures = [f"avg(CASE WHEN {usual} THEN own END) OVER () AS usual"]
    figures.append(f"avg(CASE WHEN {changed} THEN own END) OVER () AS changed")
    if segment:
        inner.append(f"{quantity.sql(f'NOT coalesce({equals(*segment)}, false)')} AS others")
        outer.append("others")
        figures.append(f"avg(CASE WHEN {usual} THEN others END) OVER () AS others_usual")
        figures.append(f"avg(CASE WHEN {changed} THEN others END) OVER () AS others_changed")
    sql = (
        f"WITH series AS (\n  SELECT {', '.join(inner)}\n"
        f"  {scope.rows([segment[0]] if segment else [], line.condition)} GROUP BY 1\n)\n"
        f"SELECT {', '.join(outer)},\n  " + ",\n  ".join(figures) + "\nFROM series ORDER BY period"
    )
    rose, measure = shape.size > 0, quantity.measure
    was, now = reference("usual", measure), reference("changed", measure)
    since, until = (reference("period", None, row) for row in (shape.start + 1, shape.end))
    each = f" a {line.unit}" if measure is None or quantity.summed else ""
    when = f"in {since}" if since == until else f"from {since} to {until}"
    verb, course = {
        "trend": (
            "rose over time" if rose else "fell over time",
            f", from {was}{each} in the first third of the span to {now} in the last",
        ),
        "change_point": ("stepped up" if rose else "stepped down", f" in {since}, from {was}{each} to {now}"),
        "spike": ("peaked" if rose else "dipped", f" {when}, at {now}{each} against {was} otherwise"),
    }[shape.kind]
    name = spoken(segment[0].name) if segment else ""
    whose = f" for {name} {segment[1]}" if segment else ""
    others = f"{reference('others_usual', measure)} to {reference('others_changed', measure)}"
    beside = f" All others together went from {others}." if segment else ""
    steady = (
        f"no {name} has a course of its own in the {quantity.name}"
        if segment
        else f"the {quantity.name} is steady"
    )
    return Test(
        kind=shape.kind,
        about=(measure.name if measure else "rows", "time", *([name] if segment else [])),
        subject=f"{quantity.name}{whose} {'up' if rose else 'down'}",
        title=f"{scope.prefix}{quantity.name}{whose} by {line.unit}",
        topic=f"{scope.prefix}{quantity.name} by {name} and {line.unit}" if segment else "",
        claim=f"{scope.prefix}the {quantity.name}{whose} {verb}",
        found=escaped(f"{scope.prefix}the {quantity.name}{whose} ") + f"{verb}{course}.{beside}",
        absent=escaped(f"{scope.prefix}{steady} over time, as far as can be told from chance."),
        sql=sql,
        x="period",
        y=(y, "others") if segment else (y,),
        effect=min(1, abs(shape.size) / scale),
        chance=shape.chance,
        segment=segment,
        axes=(line.unit, quantity.name),
    )


def _seasons(labels: list[str], unit: str) -> list[int]:
    moments = np.array(labels, dtype="datetime64[M]" if unit == "month" else "datetime64[D]")
    return [int(step) % _SEASONS[unit][0] for step in moments.astype(np.int64)]


def _season_test(scope: Scope, line: Timeline, quantity: Quantity, effect: float, chance: float) -> Test:
    season = _SEASONS[line.unit][1]
    y, measure = heading(quantity.name), quantity.measure
    if line.unit == "month":
        number, names = "CAST(substr(period, 6, 2) AS INTEGER)", "JanFebMarAprMayJunJulAugSepOctNovDec"
    else:
        number, names = "CAST(extract(isodow FROM CAST(period AS DATE)) AS INTEGER)", "MonTueWedThuFriSatSun"
    sql = f"""WITH series AS (
  SELECT {line.dimension.sql} AS period, {double(quantity.sql())} AS own
  {scope.rows([], line.condition)} GROUP BY 1
), seasons AS (
  SELECT {number} AS place, substr('{names}', 3 * {number} - 2, 3) AS season, avg(own) AS own
  FROM series GROUP BY 1, 2
)
SELECT season, own AS {identifier(y)},
  first_value(season) OVER (ORDER BY own DESC, place) AS peak, max(own) OVER () AS highest,
  first_value(season) OVER (ORDER BY own, place) AS trough, min(own) OVER () AS lowest
FROM seasons ORDER BY place"""
    return Test(
        kind="seasonality",
        about=(measure.name if measure else "rows", season),
        subject="total" if quantity.summed else "",
        title=f"{scope.prefix}{quantity.name} by {season}",
        claim=f"{scope.prefix}the {quantity.name} follows the {season}",
        found=escaped(f"{scope.prefix}the {quantity.name} follows the {season}: it averages ")
        + f"{reference('highest', measure)} in {{peak}} and {reference('lowest', measure)} in {{trough}}.",
        absent=escaped(f"{scope.prefix}the {quantity.name} does not follow the {season}."),
        sql=sql,
        x="season",
        y=(y,),
        effect=min(1, effect),
        chance=chance,
    )
