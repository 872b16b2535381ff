"""Profiles, computed in the server from the rows that the role sees.

The planner's statistics would be cheaper, but they describe every tenant's rows.
"""

from collections.abc import Sequence
from typing import Any

from mas.data.backends.postgres import types
from mas.data.backends.postgres.dialect import PROFILED_ROWS, SCANNED_ROWS
from mas.data.load.profile import CLIP, FEW, TOP
from mas.data.sql.cursor import Cursor
from mas.data.sql.quoting import quote
from mas.messages.data import Column, Table
from mas.words import clip

_COMPARED_CHARS = 200


def profiled(cursor: Cursor, table: Table) -> Table:
    """Past `PROFILED_ROWS`, from the first rows. Counting stops at `SCANNED_ROWS`."""
    name = quote(table.name)
    rows = cursor.value(f"SELECT count(*) FROM (SELECT 1 FROM {name} LIMIT {SCANNED_ROWS}) AS part")
    if not rows or not table.columns:
        return table.model_copy(update={"rows": rows})
    cells = ", ".join(f"{_compared(column)} AS c{i}" for i, column in enumerate(table.columns))
    figures = " UNION ALL ".join(
        f"SELECT {i}, coalesce(sum(n), 0)::int8, count(*), min(v)::text, max(v)::text, "
        f"(array_agg(v::text ORDER BY n DESC, v))[:{FEW}], (SELECT count(*) FROM mas_sample) "
        f"FROM (SELECT c{i} AS v, count(*) AS n FROM mas_sample WHERE c{i} IS NOT NULL GROUP BY 1) AS counts"
        for i in range(len(table.columns))
    )
    found = cursor.rows(
        f"WITH mas_sample AS MATERIALIZED (SELECT {cells} FROM {name} LIMIT {PROFILED_ROWS}) "
        f"{figures} ORDER BY 1"
    )
    columns = tuple(_column(column, rows, row[1:]) for column, row in zip(table.columns, found, strict=True))
    return table.model_copy(update={"rows": rows, "columns": columns})


def _compared(column: Column) -> str:
    cell = quote(column.name)
    if column.type == "BLOB":
        return f"octet_length({cell}) || ' bytes'"
    if types.is_ordered(column.type):
        return cell
    return f'left({types.as_text(cell, column.type)}, {_COMPARED_CHARS}) COLLATE "C"'


def _column(column: Column, rows: int, figures: Sequence[Any]) -> Column:
    filled, distinct, low, high, frequent, seen = figures
    nulls = min(rows, seen - filled)
    frequent = (frequent or [])[: FEW if distinct <= FEW else TOP]
    if rows > PROFILED_ROWS and seen:
        # The first rows' range would pass for the table's, and a column empty so far for an empty one.
        low = high = None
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
