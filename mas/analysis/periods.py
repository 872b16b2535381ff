"""Cutting time into periods, and finding those that a goal names."""

import calendar
import re
from collections.abc import Sequence
from datetime import date, timedelta
from typing import Literal, NamedTuple

from mas.analysis.scope import Scope
from mas.analysis.source import Dimension, Source, double, identifier, text
from mas.analysis.variables import Axis, Measure

Grain = Literal["day", "week", "month", "quarter", "year"]
_MONTHS = {"month": 1, "quarter": 3, "year": 12}
_NAMES = "january february march april may june july august september october november december".split()  # noqa: SIM905
_NAMED = re.compile(
    rf"(?i)\b(?:(?P<lead>(?:19|20)\d\d)[- ]?)?(?:Q(?P<quarter>[1-4])|(?P<name>{'|'.join(_NAMES)}))"
    r"(?:,? (?:of )?(?P<trail>(?:19|20)\d\d))?\b"
    r"|\b(?P<year>(?:19|20)\d\d)(?:-(?P<month>0[1-9]|1[0-2]))?\b"
)
_SLACK = 0.12
"""The share of a period that may lie beyond the data's first or last day. Nothing may have happened then."""


class Period(NamedTuple):
    grain: Grain
    start: date

    @classmethod
    def at(cls, grain: Grain, day: date) -> "Period":
        if grain in _MONTHS:
            return cls(grain, day.replace(month=day.month - (day.month - 1) % _MONTHS[grain], day=1))
        return cls(grain, day - timedelta(day.weekday()) if grain == "week" else day)

    @property
    def end(self) -> date:
        days = {"day": 1, "week": 7}.get(self.grain) or 31 * _MONTHS[self.grain]
        return Period.at(self.grain, self.start + timedelta(days)).start

    @property
    def previous(self) -> "Period":
        return Period.at(self.grain, self.start - timedelta(1))

    def __str__(self) -> str:
        year, month = self.start.year, self.start.month
        named = {"year": str(year), "quarter": f"Q{(month + 2) // 3} {year}"}
        named |= {"month": f"{calendar.month_name[month]} {year}", "week": f"the week of {self.start}"}
        return named.get(self.grain, str(self.start))

    def is_covered(self, axis: Axis) -> bool:
        """Totals for the first day of each period, or the last, cover the whole of it."""
        assert axis.first
        assert axis.last
        if self.grain in _MONTHS and axis.first.day == axis.last.day == 1:
            return axis.first <= self.start and Period.at("month", axis.last).end >= self.end
        lacking = max(0, (axis.first - self.start).days) + max(0, (self.end - axis.last).days - 1)
        return lacking <= _SLACK * (self.end - self.start).days + 2 * (self.grain != "day")


class Timeline(NamedTuple):
    unit: str
    dimension: Dimension
    """Its values are labels that sort in the order of time."""
    condition: str
    """Leaves out a first or last period that the data covers only in part."""


def between(axis: Axis, start: date, end: date) -> str:
    column = identifier(axis.column)
    return f"{column} >= DATE '{start}' AND {column} < DATE '{end}'"


def grain_of(axis: Axis) -> Grain:
    assert axis.first
    assert axis.last
    days = (axis.last - axis.first).days
    return "day" if days < 49 else "week" if days < 200 else "month" if days < 8 * 366 else "year"


def timeline(axis: Axis) -> Timeline:
    column = identifier(axis.column)
    if not (axis.first and axis.last):
        return Timeline(
            "period", Dimension("period", f"CAST({column} AS VARCHAR)", 0), f"{column} IS NOT NULL"
        )
    grain = grain_of(axis)
    first, last = Period.at(grain, axis.first), Period.at(grain, axis.last)
    start, end = (
        first.start if first.is_covered(axis) else first.end,
        last.end if last.is_covered(axis) else last.start,
    )
    day = f"CAST(CAST(date_trunc('{grain}', {column}) AS DATE) AS VARCHAR)"
    label = f"substr({day}, 1, {7 if grain == 'month' else 4})" if grain in _MONTHS else day
    return Timeline(grain, Dimension("period", label, 0), between(axis, start, end))


def labels_of_periods(source: Source, axis: Axis, dimensions: Sequence[Dimension]) -> set[Dimension]:
    """Those that only say when a row happened, such as the name of each month's file."""
    if not axis.first:
        return set()
    seconds = f"extract(epoch FROM CAST({identifier(axis.column)} AS TIMESTAMP))"
    days = Measure("day", f"({double(seconds)} / 86400)", "level", frozenset({axis.column}))
    found = set()
    for (dimension,), totals in Scope(source).totals([(each,) for each in dimensions], [days]).items():
        counts, sums, squares = totals.counts[0], totals.sums[0], totals.squares[0]
        dated = counts > 0
        if dated.sum() > 1:
            spread = squares.sum() - sums.sum() ** 2 / counts.sum()
            within = squares.sum() - (sums[dated] ** 2 / counts[dated]).sum()
            # Stretches of time that do not overlap leave the sum of the cubes of their shares.
            if (
                within < (((counts / counts.sum()) ** 3).sum() + 0.05) * spread
                and counts.max() < 0.8 * counts.sum()
            ):
                found.add(dimension)
    return found


class Pair(NamedTuple):
    """Two periods to compare, each as a name and a condition."""

    names: tuple[str, str]
    conditions: tuple[str, str]
    named: bool
    """By the goal."""
    caveats: tuple[str, ...] = ()


def pair_for(goal: str, axis: Axis, labels: list[str]) -> Pair | None:
    """The two that the goal names; the one that it names and the one before; or else the latest two."""
    if not (axis.first and axis.last):
        words = set(re.findall(r"\w+", goal.upper()))
        whole = [label for label in labels if set(re.findall(r"\w+", label.upper())) <= words]
        named = whole or [label for label in labels if label[-2:].upper() in words and "Q" in label][-1:]
        end = labels.index(named[-1]) if named else len(labels) - 1
        if end < 1:
            return None
        before, after = named[0] if len(named) > 1 else labels[end - 1], labels[end]
        column = f"CAST({identifier(axis.column)} AS VARCHAR)"
        return Pair((before, after), (f"{column} = {text(before)}", f"{column} = {text(after)}"), bool(named))
    periods = _named(goal, axis.first, axis.last)
    latest = Period.at(grain_of(axis), axis.last)
    later = periods[-1] if periods else latest if latest.is_covered(axis) else latest.previous
    earlier = next((p for p in periods[:-1] if p.grain == later.grain), later.previous)
    if earlier.end <= axis.first:
        return None
    caveats = [
        f"The data covers only part of {period}, so its total is too low."
        for period in (earlier, later)
        if not period.is_covered(axis)
    ]
    first, second = (between(axis, period.start, period.end) for period in (earlier, later))
    return Pair((str(earlier), str(later)), (first, second), bool(periods), tuple(caveats))


def _named(goal: str, first: date, last: date) -> list[Period]:
    matches = [match for match in _NAMED.finditer(goal) if match[0] != "may"]
    years = [int(year) for m in matches if (year := m["lead"] or m["trail"] or m["year"])]
    found = set()
    for match in matches:
        grain: Grain = (
            "quarter" if match["quarter"] else "month" if match["name"] or match["month"] else "year"
        )
        month = _NAMES.index(match["name"].lower()) + 1 if match["name"] else int(match["month"] or 1)
        month = 3 * int(match["quarter"]) - 2 if match["quarter"] else month
        latest = last.year - (date(last.year, month, 1) > last)
        year = int(match["lead"] or match["trail"] or match["year"] or (years[-1] if years else latest))
        period = Period(grain, date(year, month, 1))
        if period.start <= last and period.end > first:
            found.add(period)
    finest = [period for period in found if period.grain != "year"] or found
    return sorted(finest, key=lambda period: period.start)
