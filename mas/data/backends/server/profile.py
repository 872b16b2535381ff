"""Profiles, from a bounded sample of the rows that the user sees.

The planner's statistics would be cheaper, but they describe every tenant's rows.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

from mas.data.backends.server.dialect import PROFILED_ROWS, SCANNED_ROWS, ServerDialect, is_ordered
from mas.data.backends.server.engine import S, ServerCursor
from mas.data.load.profile import CLIP, FEW, TOP
from mas.data.sql.quoting import quote
from mas.messages.data import Column, Table
from mas.words import clip

_MOST_RANGES = 400


class Figures(NamedTuple):
    """Of one column of a sample."""

    seen: int
    filled: int
    distinct: int
    low: str | None
    high: str | None
    frequent: Sequence[str] | None


def fetched_figures(cursor: ServerCursor, sample: str, width: int) -> list[Figures]:
    """Counted here, in one pass. The ranges are those of the text."""
    counts: list[Counter[str | None]] = [Counter() for _ in range(width)]
    with cursor.texts(sample, PROFILED_ROWS) as found:
        for batch in found.batches:
            for counter, cells in zip(counts, zip(*batch, strict=True), strict=True):
                counter.update(cells)
    figures = []
    for counter in counts:
        values = sorted(value for value in counter if value is not None)
        frequent = sorted(values, key=lambda value: -counter[value])[:FEW]
        low, high = (values[0], values[-1]) if values else (None, None)
        figures.append(
            Figures(counter.total(), counter.total() - counter[None], len(values), low, high, frequent)
        )
    return figures


def profiled(
    cursor: S,
    dialect: ServerDialect,
    table: Table,
    figures: Callable[[S, str, int], list[Figures]],
    *,
    thorough: bool,
) -> Table:
    """Reads at most `SCANNED_ROWS`. Unless `thorough`, they are only counted, and the first sampled."""
    name = quote(table.name)
    ranged = [c.name for c in table.columns if thorough and is_ordered(c.type)][:_MOST_RANGES]
    ends = "".join(f", min({cell}), max({cell})" for cell in map(quote, ranged))
    part = (
        dialect.scan(table.name, *ranged)
        if ranged
        else f"(SELECT 1 AS n FROM {name} LIMIT {SCANNED_ROWS}) AS part"
    )
    with cursor.texts(f"SELECT count(*){ends} FROM {part}", 1) as found:
        [(count, *extremes)] = [row for batch in found.batches for row in batch]
    rows = int(count or 0)
    if not rows or not table.columns:
        return table.model_copy(update={"rows": rows})
    cells = [f"c{i}" for i in range(len(table.columns))]
    sample = "SELECT {} FROM {}".format(
        ", ".join(
            f"{quote(c.name) if is_ordered(c.type) else dialect.compared(quote(c.name), c.type)} AS {cell}"
            for c, cell in zip(table.columns, cells, strict=True)
        ),
        name,
    )
    if thorough and rows > PROFILED_ROWS:
        sample = dialect.sample(f"({sample} LIMIT {SCANNED_ROWS}) AS part", cells, PROFILED_ROWS / rows)
    ranges = dict(zip(ranged, zip(extremes[::2], extremes[1::2], strict=True), strict=True))
    columns = []
    for column, own in zip(
        table.columns, figures(cursor, f"{sample} LIMIT {PROFILED_ROWS}", len(cells)), strict=True
    ):
        # The range of a part would pass for the table's.
        low, high = (own.low, own.high) if rows <= PROFILED_ROWS else (None, None)
        if is_ordered(column.type):
            low, high = ranges.get(column.name, (None, None)) if rows < SCANNED_ROWS else (None, None)
        columns.append(_column(column, rows, own._replace(low=low, high=high)))
    return table.model_copy(update={"rows": rows, "columns": tuple(columns)})


def notice(table: Table, *, thorough: bool) -> str:
    """Empty if the profile is of the whole table."""
    if table.rows <= PROFILED_ROWS:
        return ""
    more = table.rows == SCANNED_ROWS
    part = (
        f"a sample of {PROFILED_ROWS:,}{' of those' * more}" if thorough else f"the first {PROFILED_ROWS:,}"
    )
    return f"{table.name} has {'at least ' * more}{table.rows:,} rows. Its profile is from {part}."


def _column(column: Column, rows: int, figures: Figures) -> Column:
    seen, filled, distinct, low, high, frequent = figures
    nulls = min(rows, seen - filled)
    frequent = (frequent or [])[: FEW if distinct <= FEW else TOP]
    if rows > PROFILED_ROWS and seen:
        # A column that is empty in the sample would pass for an empty one.
        nulls = min(nulls * rows // seen, rows - 1)
        distinct = distinct * rows // seen if distinct > max(filled / 2, FEW) else max(distinct, 1)
    return Column(
        name=column.name,
        type=column.type,
        nulls=nulls,
        distinct=distinct,
        low=low and clip(low, CLIP),
        high=high and clip(high, CLIP),
        frequent=tuple(clip(value, CLIP) for value in frequent),
    )
