"""Dates that stand for none, and stretches of time for which a table has no rows."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import pairwise
from math import log
from statistics import fmean, median

from sqlglot import exp

from mas.data.checks.defects.subject import (
    Subject,
    Suspect,
    Words,
    is_date,
    is_number,
    is_text,
    listed,
    plain,
    some,
)
from mas.data.sql.syntax import spell
from mas.messages.data import Column

_CODES = re.compile(
    r"0001-01-01|1753-01-01|1800-01-01|1899-12-3[01]|190[014]-01-01|1969-12-31|1970-01-01"
    r"|2[0-9]99-..-..|9999-..-.."
)
_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_YEAR, _MONTH = Words("year yr"), Words("month mon")
_FEWEST_DAYS = 8
_MAX_GAPS = 4
_LONG = 4000
"""Days: further than any period that is asked about reaches past the data."""


@dataclass(frozen=True)
class Timeline:
    day: str
    """SQL for each row's DATE."""
    columns: Mapping[Column, Callable[[str], str]]
    """The columns that hold it, each with the way to write a date there."""

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]


def suspects(subject: Subject) -> Iterator[Suspect]:
    for column in filter(is_date, subject.used):
        yield from _codes(subject, column)
        yield from _strays(subject, column)
    # A copy of a row that others refer to would be joined to those others again.
    referred_to = any(
        "joined" in subject.use_of(column).purposes and column.distinct >= 0.98 * subject.table.rows
        for column in subject.used
        if not is_date(column)
    )
    if subject.query.tree.find(exp.AggFunc) and not referred_to:
        for timeline in _timelines(subject):
            yield from _gaps(subject, timeline)


def _days(subject: Subject, day: str, where: str = "TRUE") -> dict[date, int]:
    counts = subject.counts(f"CAST({day} AS VARCHAR)", where)
    return {date.fromisoformat(text): counts[text] for text in sorted(counts) if _DAY.fullmatch(text)}


def _codes(subject: Subject, column: Column) -> Iterator[Suspect]:
    use = subject.use_of(column)
    days = _days(subject, f"CAST({spell(column.name)} AS DATE)")
    rest = [day for day in days if not _CODES.fullmatch(day.isoformat())]
    if len(rest) < 3:
        return
    span, usual = (rest[-1] - rest[0]).days, median(days[day] for day in rest)
    codes = []
    for day in sorted(days.keys() - set(rest)):
        distance = max(day - rest[-1], rest[0] - day).days
        # The end of time means "still open", which a comparison reads rightly.
        harmless = day > rest[-1] and "measured" not in use.purposes
        known = any(text.startswith(f"{day.year:04}") for text in use.literals)
        if (distance > max(span / 4, 730) or days[day] >= 4 + 4 * usual) and not harmless and not known:
            codes.append(day.isoformat())
    if codes:
        yield subject.replacing(
            "code",
            column,
            f"{plain(column)} IN ({listed(codes)})",
            "NULL",
            problem="holds what looks like a code for a missing date",
            examples=some(codes),
            condition=f"with {some(codes)} taken as missing",
        )


def _strays(subject: Subject, column: Column) -> Iterator[Suspect]:
    """A few dates that lie decades from all the others, as a mistyped year does."""
    counts = _days(subject, f"CAST({spell(column.name)} AS DATE)")
    days = [day for day in counts if not _CODES.fullmatch(day.isoformat())]
    if len(days) < 20:
        return
    few = max(1, len(days) // 30)
    first, last = days[few], days[-1 - few]
    reach = max(5 * (last - first).days, 30 * 365)
    if odd := [day.isoformat() for day in days if max(first - day, day - last).days > reach]:
        yield subject.replacing(
            "impossible",
            column,
            f"{plain(column)} IN ({listed(odd)})",
            "NULL",
            problem="lies far outside all its other dates",
            examples=some(odd),
            condition="with those dates taken as missing",
        )


def _timelines(subject: Subject) -> list[Timeline]:
    """Those that the query uses or, if it uses none and adds rows up, the table's first."""
    found = []
    columns = subject.table.columns
    for column in columns:
        name, ends = spell(column.name), f"{column.low} {column.high}"
        if is_date(column):
            found.append(Timeline(f"CAST({name} AS DATE)", {column: lambda day: day}))
        elif is_text(column) and re.fullmatch(r"(\d{4}-\d\d ?){2}", ends):
            written = {column: lambda day: f"substr(CAST({day} AS VARCHAR), 1, 7)"}
            found.append(Timeline(f"CAST({name} || '-01' AS DATE)", written))
        elif is_number(column) and _YEAR.name(column) and re.fullmatch(r"([12]\d{3} ?){2}", ends):
            parts = {column: lambda day: f"EXTRACT(YEAR FROM {day})"}
            month = next((c for c in columns if _MONTH.name(c) and is_number(c) and c.high == "12"), None)
            if month:
                parts[month] = lambda day: f"EXTRACT(MONTH FROM {day})"
            numbers = f"CAST({name} AS INTEGER), CAST({spell(month.name) if month else 1} AS INTEGER)"
            found.append(Timeline(f"make_date({numbers}, 1)", parts))
    used = [timeline for timeline in found if any(column in subject.used for column in timeline.columns)]
    adds_up = subject.query.tree.find(exp.Sum, exp.Count) and not subject.query.tree.find(exp.Join)
    return used[:2] or (found[:1] if adds_up else [])


def _gaps(subject: Subject, timeline: Timeline) -> Iterator[Suspect]:
    # A filter may show a gap that other rows cover, or leave too few rows to show one.
    for scope in dict.fromkeys(("TRUE", subject.scope(*timeline.names))):
        counts = _days(subject, timeline.day, scope)
        days = [day for day in counts if not _CODES.fullmatch(day.isoformat())]
        if len(days) < _FEWEST_DAYS:
            return
        if holes := _holes(days, counts):
            yield _filled(subject, timeline, holes, scope, days)
            return
        if scope == "TRUE" and (short := _cut_short(subject, timeline, days)):
            yield short


def _holes(days: list[date], counts: Mapping[date, int]) -> list[tuple[date, date]]:
    """The days with rows on either side of each stretch that chance cannot have left empty."""
    steps = [(after - before).days for before, after in pairwise(days)]
    usual, rows = median(steps), [counts[day] for day in days]
    long = [place for place, step in enumerate(steps) if step > 1.8 * usual]
    even = sum(abs(step - usual) <= 0.15 * usual for step in steps) + len(long) == len(steps)
    # Where a day has only a few rows, and not always as many, it can have none by chance.
    full = median(rows) >= 8 or rows.count(int(median(rows))) >= 0.9 * len(rows)
    if not (even and full and len(long) <= max(1, len(steps) // 10) and len(long) <= _MAX_GAPS):
        long = []
        common = sorted(steps)[int(0.9 * (len(steps) - 1))]
        for place, step in enumerate(steps):
            sides = (steps[max(0, place - 10) : place], steps[place + 1 : place + 11])
            wide = step >= max(8, 3 * common) and min(map(len, sides)) >= 5
            if wide and step > (max(map(fmean, sides)) - 0.4) * (log(len(steps)) + 5):
                long.append(place)
    # A very long break parts two periods, of which neither lacks anything.
    longest = min(sum(steps) / 2, max(100, 4 * usual, sum(steps) / 4))
    holes = [(days[place], days[place + 1]) for place in long if steps[place] <= longest]
    # What is closed at the same time each year is not missing.
    seasons = [(before + (after - before) / 2).month if usual < 300 else before for before, after in holes]
    years = [(season, before.year) for season, (before, _) in zip(seasons, holes, strict=True)]
    once = [h for h, s in zip(holes, seasons, strict=True) if len({y for t, y in years if t == s}) == 1]
    return once if len(once) <= _MAX_GAPS else []


def _filled(
    subject: Subject, timeline: Timeline, holes: list[tuple[date, date]], scope: str, days: list[date]
) -> Suspect:
    """Each gap is filled with a copy of the rows beside it, which gives an estimate and no more."""
    monthly = min((after - before).days for before, after in pairwise(days)) >= 28
    views, spans, rows = [subject.view()], [], 0
    for before, after in holes:
        if monthly:
            length = (after.year - before.year) * 12 + after.month - before.month
            step = min(b.year * 12 + b.month - a.year * 12 - a.month for a, b in pairwise(days))
            interval = f"INTERVAL '{length - step}' MONTH"
        else:
            # Whole weeks keep the days of the week.
            interval = f"INTERVAL '{((after - before).days + 5) // 7 * 7}' DAY"
        forwards = before - days[0] >= days[-1] - after
        moved = f"CAST({timeline.day} {'+' if forwards else '-'} {interval} AS DATE)"
        where = f"{scope} AND {moved} > DATE '{before}' AND {moved} < DATE '{after}'"
        changes = {column.name: write(moved) for column, write in timeline.columns.items()}
        copies = f"{subject.view(changes)} WHERE {where}"
        reached = f"SELECT count(*) FROM ({copies}) AS mas_copies WHERE {subject.scope()}"
        [(expected,)] = subject.ask(reached) or [(0,)]
        if not expected:
            continue
        views.append(copies)
        rows += expected
        cut = 4 if monthly and step >= 12 else 7 if monthly else 10
        spans.append(f"between {before.isoformat()[:cut]} and {after.isoformat()[:cut]}")
    chosen = "" if scope == "TRUE" else " that the query selects"
    return Suspect(
        kind="gap",
        column=timeline.names[0],
        rows=rows,
        summary=f"The rows of {subject.name}{chosen} have a gap in {spell(timeline.names[0])}, "
        f"where about {rows:,} would be expected",
        examples=f"none {some(spans)}",
        condition="if the gap was like the time next to it",
        advice="",
        cleaned=subject.over(" UNION ALL ".join(views)),
    )


def _cut_short(subject: Subject, timeline: Timeline, days: list[date]) -> Suspect | None:
    """The query asks for a closed period, and the table covers only a part of it."""
    names = {name.lower() for name in timeline.names}
    period = " AND ".join(f"({f.sql})" for f in subject.use.filters[0] if f.columns <= names)
    steps = sorted((after - before).days for before, after in pairwise(days))
    margin = max(20, 1.05 * steps[-1]) if steps[-1] <= 31 else 0
    if not period or not margin or len(subject.use.filters) > 1 or not 1000 < days[0].year < 3000:
        return None

    def is_asked(day: date) -> bool:
        literal = f"DATE '{day}'"
        row = ", ".join(f"{write(literal)} AS {spell(c.name)}" for c, write in timeline.columns.items())
        return bool(subject.ask(f"SELECT 1 FROM (SELECT {row}) AS mas_day WHERE {period}"))

    for end, word, way in ((days[-1], "end", 1), (days[0], "begin", -1)):
        beyond, far = (end + way * timedelta(days=n) for n in (margin - 1, _LONG))
        if (
            is_asked(end)
            and is_asked(beyond)
            and not is_asked(far)
            and not is_asked(end.replace(far.year, day=1))
        ):
            return Suspect(
                kind="gap",
                column=timeline.names[0],
                rows=subject.share(period, *timeline.names)[0],
                summary=f"The rows of {subject.name} cover only a part of the period that the query asks for",
                examples=f"they {word} on {end}",
                condition="",
                advice="",
                cleaned=None,
            )
    return None
