"""Small local tables as WITH steps, so that a query can join them and nothing is written."""

from contextlib import closing

from mas.data.backends.duckdb.engine import DuckDBEngine
from mas.data.backends.duckdb.workspace import view_of
from mas.data.backends.postgres import types
from mas.data.backends.postgres.dialect import NAME_BYTES
from mas.data.sources import StoredTable
from mas.data.sql.quoting import literal, quote
from mas.errors import DataError

MAX_ROWS = 10_000
MAX_BYTES = 4 * 2**20
_SECONDS = 20


def step(stored: StoredTable) -> str:
    table = stored.table
    names = [column.name for column in table.columns]
    if any(len(name.encode()) > NAME_BYTES for name in (table.name, *names)):
        raise DataError(f"Cannot attach {table.name}: a name may have at most {NAME_BYTES} bytes.")
    with closing(DuckDBEngine([view_of(stored)])) as engine, engine.cursor(_SECONDS) as cursor:
        texts = ", ".join(f"{quote(name)}::VARCHAR" for name in names)
        rows = cursor.rows(f"SELECT {texts} FROM {quote(table.name)} LIMIT {MAX_ROWS + 1}")
    # Postgres has no NUL in text.
    cells = [["NULL" if c is None else literal(c.replace("\0", "\ufffd")) for c in row] for row in rows]
    values = ", ".join(f"({', '.join(row)})" for row in cells or [["NULL"] * len(names)])
    if len(rows) > MAX_ROWS or len(values.encode()) > MAX_BYTES:
        raise DataError(
            f"Cannot attach {table.name}: the limit is {MAX_ROWS:,} rows and {MAX_BYTES // 2**20} MB."
        )
    typed = ", ".join(f"column{i}::{types.own_name(c.type)}" for i, c in enumerate(table.columns, 1))
    return (
        f"{quote(table.name)}({', '.join(map(quote, names))}) AS "
        f"(SELECT {typed} FROM (VALUES {values}) AS mas_values LIMIT {len(rows)})"
    )
