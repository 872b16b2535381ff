"""What can be measured in a table, beside its columns: durations, shares of a status, and brackets."""

import re
from collections.abc import Iterator
from datetime import date
from itertools import pairwise
from typing import Literal, NamedTuple

from mas.analysis.source import Dimension, Source, double, equals, identifier, is_key, is_number, is_time
from mas.messages.data import Column

_STATUS = re.compile(r"(?i)stat(e|us)|outcome|result|stage|decision|flag|^(is|has)[_ ]")
_NOT_SUMMED = re.compile(r"(?i)rate|ratio|percent|pct|%|price|score|rating|rank|index|\bage|avg|mean|temp")
_PLACE_OR_PERIOD = re.compile(r"(?i)(^|[\W_])(year|month|week|quarter|lat|lon|lng|latitude|longitude|phone)$")
_PERIOD_LABEL = re.compile(r"(19|20)\d\d([-/ ]?(Q[1-4]|[01]\d))?|Q[1-4]")
_DURATIONS = 3


class Measure(NamedTuple):
    name: str
    sql: str
    kind: Literal["amount", "level", "duration", "share"]
    """An amount is worth summing, and a level is not."""
    columns: frozenset[str]
    unit: str | None = None


class Axis(NamedTuple):
    """The column that says when a row happened."""

    column: str
    first: date | None = None
    last: date | None = None
    """None where it holds labels of periods, such as 2024-Q3."""


def spoken(name: str) -> str:
    return " ".join(name.replace("_", " ").replace(".", " ").split()) or name


def find_axis(source: Source) -> Axis | None:
    """Of several dates, the fullest and then the earliest: when a thing was opened, not closed."""
    dated = [(c, *span) for c in source.table.columns if c.distinct > 3 and (span := _span(c))]
    if dated:
        full = [entry for entry in dated if entry[0].nulls <= min(e[0].nulls for e in dated)]
        recent = [
            entry for entry in full if (entry[2] - entry[1]).days < 15 * 366
        ] or full  # not a birth date
        column, first, last = min(recent, key=lambda entry: entry[1].toordinal() + entry[2].toordinal())
        return Axis(column.name, first, last)
    labelled = [
        column
        for column in source.table.columns
        if column.distinct > 1
        and all(_PERIOD_LABEL.fullmatch(end or "") for end in (column.low, column.high))
        if not is_number(column) or _PLACE_OR_PERIOD.search(column.name)
    ]
    return Axis(max(labelled, key=lambda column: column.distinct).name) if labelled else None


def find_measures(source: Source, axis: Axis | None) -> list[Measure]:
    keys = {join.column for join in source.joins}
    found = [
        Measure(
            spoken(column.name),
            double(identifier(column.name)),
            "level" if _NOT_SUMMED.search(spoken(column.name)) else "amount",
            frozenset({column.name}),
            column.unit,
        )
        for column in source.table.columns
        if is_number(column) and column.distinct > 2 and not _is_label(column, source.table.rows)
        if column.name not in keys
    ]
    return [*found, *_durations(source, axis), *_shares(source)]


def share_of(dimension: Dimension, value: str, *, named: bool = True) -> Measure:
    """A flag needs no value in its name."""
    sql = f"CASE WHEN {equals(dimension, value)} THEN 1.0 WHEN {dimension.sql} IS NOT NULL THEN 0 END"
    title = f"{spoken(dimension.name)} {value}" if named else spoken(dimension.name)
    return Measure(f"share of rows with {title}", double(sql), "share", frozenset({dimension.name}))


def brackets(measure: Measure, quartiles: list[float]) -> Dimension | None:
    edges = sorted({float(f"{edge:.2g}") for edge in quartiles})
    if len(edges) < 2:
        return None
    spelt = [f"{edge:,.12g}" for edge in edges]
    labels = [f"under {spelt[0]}", *(f"{low} to {high}" for low, high in pairwise(spelt))]
    cases = [
        f"WHEN {measure.sql} < {edge!r} THEN '{label}'" for edge, label in zip(edges, labels, strict=True)
    ]
    sql = f"CASE {' '.join(cases)} WHEN {measure.sql} IS NOT NULL THEN '{spelt[-1]} and over' END"
    return Dimension(measure.name, sql, len(edges) + 1)


def _span(column: Column) -> tuple[date, date] | None:
    try:
        if is_time(column) and column.low and column.high:
            return date.fromisoformat(column.low[:10]), date.fromisoformat(column.high[:10])
    except ValueError:  # infinity, or a year that Python does not have
        pass
    return None


def _is_label(column: Column, rows: int) -> bool:
    numbered = "INT" in column.type and column.distinct == rows
    numbered = numbered and int(column.high or 0) - int(column.low or 0) < 1.1 * rows
    return numbered or is_key(column) or bool(_PLACE_OR_PERIOD.search(column.name))


def _durations(source: Source, axis: Axis | None) -> Iterator[Measure]:
    """From the axis to each date that seldom precedes it. The steward tells of the rows in which it does."""
    others = [
        c.name for c in source.table.columns if axis and axis.first and _span(c) and c.name != axis.column
    ]
    if not (axis and others):
        return

    def seconds(column: str) -> str:
        return f"extract(epoch FROM CAST({identifier(column)} AS TIMESTAMP))"

    # When a record was last touched is bookkeeping, and says less than when its matter ended.
    others = [name for name in others if not re.search("(?i)updated|modified", name)] or others
    spans = [f"{double(f'{seconds(name)} - {seconds(axis.column)}')} / 86400" for name in others[:8]]
    figures = ", ".join(
        f"avg(CASE WHEN {span} < 0 THEN 1.0 WHEN {span} >= 0 THEN 0 END), avg({span})" for span in spans
    )
    (row,) = source.fetch(f"SELECT {figures} FROM {source.tables()}")
    means: list[float] = []
    for name, span, early, mean in zip(others, spans, row[::2], row[1::2], strict=False):
        days = float(mean or 0)
        repeated = any(abs(days - other) < 0.02 * other for other in means)
        if days > 0 and float(early or 0) < 0.25 and not repeated and len(means) < _DURATIONS:
            means.append(days)
            unit, sql = ("days", span) if days >= 1 else ("hours", f"{span} * 24")
            title = f"{unit} from {spoken(axis.column)} to {spoken(name)}"
            yield Measure(title, f"({sql})", "duration", frozenset({axis.column, name}))


def _shares(source: Source) -> Iterator[Measure]:
    for column in source.table.columns:
        flag = column.type == "BOOLEAN" or (column.distinct == 2 and (column.low, column.high) == ("0", "1"))
        if flag or (2 <= column.distinct <= 6 and _STATUS.search(column.name)):
            dimension = Dimension(column.name, identifier(column.name), column.distinct)
            values = [column.high or "true"] if flag else column.frequent[column.distinct == 2 :]
            for value in values:
                yield share_of(dimension, value, named=not flag)
