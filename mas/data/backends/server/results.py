"""A result's rows, handed to DuckDB so that they are spelt and signed as those from files are."""

from collections.abc import Sequence
from typing import NamedTuple

from mas.data.backends.duckdb import results
from mas.data.backends.duckdb.engine import DuckCursor
from mas.data.backends.server.dialect import is_ordered
from mas.data.backends.server.engine import ServerCursor
from mas.data.errors import EngineError
from mas.messages.data import Result

FETCHED_ROWS = 10_000
"""Of a result that is not kept. The server counts the rest."""
COMPARED_ROWS = 100_000
_FETCHED = "mas_fetched"
_MAX_DIGITS = 38
_QUOTIENT_PLACES = 16


class _Fetched(NamedTuple):
    names: tuple[str, ...]
    kinds: tuple[str, ...]
    sql: str
    """Reads the rows in DuckDB."""
    rows: int


def collect(cursor: ServerCursor, local: DuckCursor, sql: str, *, keep: bool) -> tuple[Result, bytes | None]:
    fetched = _fetch(cursor, local, sql, (results.MAX_ROWS if keep else FETCHED_ROWS) + 1)
    result, content = results.collect(local, fetched.sql, keep=keep, names=fetched.names)
    # Arrays, JSON and geometries travel as text.
    kinds = [ours if is_ordered(own) else own for own, ours in zip(fetched.kinds, result.types, strict=True)]
    facts = {"code": sql, "types": tuple(kinds)}
    if not keep and fetched.rows > FETCHED_ROWS:
        cells = _cells(fetched.names)
        nulls = ", ".join(f"count(*) - count({cell})" for cell in cells)
        [(rows, *missing)] = cursor.rows(f"SELECT count(*), {nulls} FROM {_renamed(sql, cells)}")
        facts |= {"rows": rows, "nulls": tuple(missing), "signature": ""}
    return result.model_copy(update=facts), content


def signature(cursor: ServerCursor, local: DuckCursor, sql: str) -> str:
    fetched = _fetch(cursor, local, sql, COMPARED_ROWS + 1)
    if fetched.rows > COMPARED_ROWS:
        raise EngineError("The result is too long to compare.")
    return results.signature(local, fetched.sql)


def _cells(names: Sequence[str]) -> list[str]:
    return [f"c{i}" for i in range(len(names))]


def _renamed(sql: str, cells: Sequence[str]) -> str:
    return f"(\n{sql}\n) AS mas_rows({', '.join(cells)})"


def _fetch(cursor: ServerCursor, local: DuckCursor, sql: str, limit: int) -> _Fetched:
    import pyarrow as pa  # slow, and not needed before the first model call

    with cursor.texts(sql, limit) as (names, kinds, found):
        cells = _cells(names)
        schema = pa.schema([(cell, pa.string()) for cell in cells])
        batches = [
            pa.record_batch([pa.array(part, pa.string()) for part in zip(*batch, strict=True)], schema=schema)
            for batch in found
        ]
    table = pa.Table.from_batches(batches, schema)
    local.lend(_FETCHED, table)
    typed = ", ".join(f"{cell}::{_type(local, cell, kind)}" for cell, kind in zip(cells, kinds, strict=True))
    return _Fetched(names, kinds, f"SELECT {typed} FROM {_FETCHED}", table.num_rows)


def _type(local: DuckCursor, cell: str, kind: str) -> str:
    """A DuckDB type that holds every value of the column, or else text."""
    if not is_ordered(kind):
        return "VARCHAR"
    if kind == "DECIMAL":
        [(whole, places, finite)] = local.rows(
            f"SELECT max(length(split_part(ltrim({cell}, '-'), '.', 1))), "
            f"max(length(split_part({cell}, '.', 2))), "
            f"bool_and(regexp_matches({cell}, '\\d')) FROM {_FETCHED}"
        )
        # A server pads a quotient or an average with zeros.
        if not finite or places >= _QUOTIENT_PLACES:
            return "DOUBLE"
        if whole + places > _MAX_DIGITS:
            return "VARCHAR"
        return "BIGINT" if not places and whole <= 18 else f"DECIMAL({_MAX_DIGITS}, {places})"
    if not kind.startswith(("DATE", "TIME", "INTERVAL")):
        return kind
    # DuckDB would read a date's `BC` as a time zone, or drop it.
    lost = f"{cell} LIKE '% BC' OR ({cell} IS NOT NULL AND TRY_CAST({cell} AS {kind}) IS NULL)"
    return "VARCHAR" if local.value(f"SELECT bool_or({lost}) FROM {_FETCHED}") else kind
