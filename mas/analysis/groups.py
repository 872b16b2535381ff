"""Differences between groups, and rows that crowd into one."""

from collections.abc import Iterator, Sequence

import numpy as np

from mas.analysis.cube import Floats
from mas.analysis.scope import Contrast, Scope, Test, Totals, heading, mean_of, reference
from mas.analysis.significance import FEWEST_ROWS, binomial, standout
from mas.analysis.source import Dimension, double, identifier, text
from mas.analysis.variables import Measure, share_of, spoken
from mas.messages.figures import escaped

SHOWN = 15
_CROWDED = 1.5
"""How many times the next value's rows the commonest must have."""


def differences(
    scope: Scope, dimension: Dimension, measures: Sequence[Measure], totals: Totals
) -> Iterator[Test]:
    for number, measure in enumerate(measures):
        figures = totals.counts[number], totals.sums[number], totals.squares[number]
        if dimension.name not in measure.columns and (
            test := _difference(scope, dimension, measure, totals.keys, *figures)
        ):
            yield test


def association(scope: Scope, pair: tuple[Dimension, Dimension], totals: Totals) -> Test | None:
    """The value of the first dimension whose share differs most between the groups of the second."""
    values, groups, table = crosstab(totals)
    tests = []
    for number in np.argsort(-table.sum(axis=1), kind="stable")[:12]:
        measure = share_of(pair[0], values[number])
        hits, keys = table[number], [(group,) for group in groups]
        if test := _difference(scope, pair[1], measure, keys, table.sum(axis=0), hits, hits, pair[0]):
            tests.append(test)
    if not tests:
        return None
    # What a group has much of says more than what it lacks as a result.
    gains = [test for test in tests if test.subject.endswith("higher") and test.chance < 1e-5]
    best = min(gains or tests, key=lambda test: test.chance)
    names = [spoken(dimension.name) for dimension in pair]
    return best._replace(
        about=tuple(sorted(names)),
        subject=f"{best.about[0]} {best.subject}",
        topic=f"{scope.prefix}the mix of {names[0]} by {names[1]}",
        absent=escaped(f"{scope.prefix}the mix of {names[0]} shows no clear difference by {names[1]}."),
        chance=min(1, best.chance * len(tests)),
    )


def crosstab(totals: Totals) -> tuple[list[str], list[str], Floats]:
    first, second = (sorted({key[side] for key in totals.keys}) for side in (0, 1))
    table = np.zeros((len(first), len(second)))
    for (one, other), rows in zip(totals.keys, totals.rows, strict=True):
        table[first.index(one), second.index(other)] = rows
    return first, second, table


def determines(totals: Totals) -> bool:
    """Whether either dimension all but settles the other, as a city does its country."""
    table = crosstab(totals)[2]
    for side in (table, table.T) if table.size else ():
        unaided = side.sum() - side.sum(axis=0).max()
        if side.sum() > 3 * len(side) and side.sum() - side.max(axis=1).sum() <= 0.15 * unaided:
            return True
    return False


def share_labels(totals: Totals) -> bool:
    """Whether most rows have the same value in both dimensions, as in a ticket's category and its team."""
    same = sum(rows for (one, other), rows in zip(totals.keys, totals.rows, strict=True) if one == other)
    return len({one for one, _ in totals.keys}) > 2 and same > 0.7 * totals.rows.sum()


def concentration(scope: Scope, dimension: Dimension, totals: Totals) -> Test | None:
    if len(totals.keys) < 3:
        return None
    first, second = np.argsort(-totals.rows, kind="stable")[:2]
    most, following, rows = totals.rows[first], totals.rows[second], totals.rows.sum()
    value, name, column = totals.keys[first][0], spoken(dimension.name), heading(dimension.name)
    crowded = most >= _CROWDED * following
    sql = (
        f"SELECT {dimension.sql} AS {identifier(column)}, count(*) AS rows, "
        f"{double('count(*)')} / sum(count(*)) OVER () AS share\n"
        f"{scope.rows([dimension], f'{dimension.sql} IS NOT NULL')}\n"
        f"GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT {SHOWN}"
    )
    return Test(
        kind="concentration",
        about=(name,),
        subject=value,
        title=f"{scope.prefix}rows by {name}",
        claim=f"{scope.prefix}{name} {value} has by far the most rows",
        found=escaped(f"{scope.prefix}one {name} has far more rows than any other: ")
        + f"{{{column}}} has {{share:%}} of them ({{rows}}), "
        + f"and the next, {{{column}@2}}, has {{share@2:%}}.",
        absent=escaped(f"{scope.prefix}no one {name} has far more rows than the next: ")
        + f"{{{column}}} has {{share:%}} of them, and {{{column}@2}} has {{share@2:%}}.",
        sql=sql,
        x=column,
        y=("rows",),
        effect=float((most - following) / rows),
        chance=binomial(most, most + following, 0.5) if crowded else 1,
        segment=(dimension, value),
    )


def correlation(
    scope: Scope, cause: Measure, bracket: Dimension, measure: Measure, number: int, totals: Totals
) -> Test | None:
    """A measure across the brackets of another, which no single extreme row can sway."""
    figures = totals.counts[number], totals.sums[number], totals.squares[number]
    found = standout(*figures, share=measure.kind == "share")
    if found is None:
        return None
    x, last = heading(cause.name), int(np.count_nonzero(figures[0]))
    y = heading(mean_of(measure), x)
    sql = (
        f"SELECT bracket AS {identifier(x)}, avg(measured) AS {identifier(y)}, count(*) AS rows\n"
        f"FROM (SELECT {bracket.sql} AS bracket, {cause.sql} AS bracketed, {measure.sql} AS measured\n"
        f"  {scope.rows([], f'{cause.sql} IS NOT NULL', f'{measure.sql} IS NOT NULL')}) AS facts\n"
        "GROUP BY 1 ORDER BY min(bracketed)"
    )
    order = sorted(
        np.flatnonzero(figures[0]), key=lambda group: bracket.sql.index(text(totals.keys[group][0]))
    )
    means = figures[1][order] / figures[0][order]
    steps = np.diff(means) / (np.ptp(means) or 1)
    course = "rises" if steps.min() > -0.15 else "falls" if steps.max() < 0.15 else "varies"
    low, high = (1, last) if course != "varies" else (int(means.argmin()) + 1, int(means.argmax()) + 1)
    ends = [f"{reference(y, measure, row)} where it is {reference(x, None, row)}" for row in (low, high)]
    return Test(
        kind="correlation",
        about=tuple(sorted((cause.name, measure.name))),
        subject=course,
        title=f"{scope.prefix}{mean_of(measure)} by {cause.name}",
        claim=f"{scope.prefix}the {mean_of(measure)} {course} with {cause.name}",
        found=escaped(f"{scope.prefix}the {mean_of(measure)} {course} with {cause.name}: from ")
        + f"{ends[0]}, to {ends[1]}.",
        absent=escaped(f"{scope.prefix}the {mean_of(measure)} shows no clear link to {cause.name}."),
        sql=sql,
        x=x,
        y=(y,),
        effect=found.effect,
        chance=found.chance,
        contrast=Contrast(measure, (bracket, totals.keys[found.group][0])),
    )


def _difference(
    scope: Scope,
    dimension: Dimension,
    measure: Measure,
    keys: Sequence[tuple[str, ...]],
    counts: Floats,
    sums: Floats,
    squares: Floats,
    *joined: Dimension,
) -> Test | None:
    found = standout(counts, sums, squares, share=measure.kind == "share")
    if found is None:
        return None
    value, name = keys[found.group][0], spoken(dimension.name)
    x = heading(dimension.name)
    y, direction = heading(mean_of(measure), x), "higher" if found.higher else "lower"
    present = [f"{dimension.sql} IS NOT NULL", f"{measure.sql} IS NOT NULL"]
    order = "2 DESC" if len(keys) <= SHOWN else "3 DESC"
    against = f"against {reference('others', measure)} for all others."
    if (peer := _peer(counts, sums, found.group)) is not None:
        order = f"label <> {text(keys[peer][0])}, {order}"
        against += f" Near it is {reference(x, None, 2)}, at {reference(y, measure, 2)}."
    sql = f"""WITH grouped AS (
  SELECT CAST({dimension.sql} AS VARCHAR) AS label, sum({measure.sql}) AS total, count(*) AS found
  {scope.rows([dimension, *joined], *present)} GROUP BY 1
)
SELECT label AS {identifier(x)}, total / found AS {identifier(y)}, found AS rows,
  (sum(total) OVER () - total) / nullif(sum(found) OVER () - found, 0) AS others
FROM grouped ORDER BY label <> {text(value)}, {order}, 1 LIMIT {SHOWN}"""
    return Test(
        kind="difference",
        about=(measure.name, name),
        subject=f"{value} {direction}",
        title=f"{scope.prefix}{mean_of(measure)} by {name}",
        claim=f"{scope.prefix}the {mean_of(measure)} is {direction} for {name} {value}",
        found=escaped(f"{scope.prefix}the {mean_of(measure)} is {direction} for {name} ")
        + f"{reference(x)}: {reference(y, measure)} over {{rows}} rows, {against}",
        absent=escaped(f"{scope.prefix}the {mean_of(measure)} shows no clear difference by {name}."),
        sql=sql,
        x=x,
        y=(y,),
        effect=found.effect,
        chance=found.chance,
        segment=(dimension, value),
        contrast=Contrast(measure, (dimension, value), joined),
    )


def _peer(counts: Floats, sums: Floats, group: int) -> int | None:
    """The one other group that stands with this one, well apart from the rest."""
    means = sums / np.maximum(1, counts)
    large = [int(each) for each in np.flatnonzero(counts >= FEWEST_ROWS) if each != group]
    large.sort(key=lambda each: abs(means[each] - means[group]))
    if len(large) < 3:
        return None
    near, following = (abs(means[each] - means[group]) for each in large[:2])
    return large[0] if 4 * near < following else None
