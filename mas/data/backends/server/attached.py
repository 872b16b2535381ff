"""Small local tables as WITH steps, so that a query can join them and nothing is written."""

from contextlib import closing

from mas.data.backends.duckdb.engine import DuckDBEngine
from mas.data.backends.duckdb.workspace import view_of
from mas.data.backends.server.dialect import ServerDialect
from mas.data.sources import StoredTable
from mas.data.sql.quoting import quote
from mas.errors import DataError

MAX_ROWS = 10_000
MAX_BYTES = 4 * 2**20
_SECONDS = 20


def step(stored: StoredTable, dialect: ServerDialect) -> str:
    table = stored.table
    names = [column.name for column in table.columns]
    if any(len(name.encode()) > dialect.name_bytes for name in (table.name, *names)):
        raise DataError(f"Cannot attach {table.name}: a name may have at most {dialect.name_bytes} bytes.")
    with closing(DuckDBEngine([view_of(stored)])) as engine, engine.cursor(_SECONDS) as cursor:
        texts = ", ".join(f"{quote(name)}::VARCHAR" for name in names)
        rows = cursor.rows(f"SELECT {texts} FROM {quote(table.name)} LIMIT {MAX_ROWS + 1}")
    # Postgres has no NUL in text.
    cells = [tuple(cell and cell.replace("\0", "\ufffd") for cell in row) for row in rows]
    values = dialect.values(cells or [(None,) * len(names)], [column.type for column in table.columns])
    if len(rows) > MAX_ROWS or len(values.encode()) > MAX_BYTES:
        raise DataError(
            f"Cannot attach {table.name}: the limit is {MAX_ROWS:,} rows and {MAX_BYTES // 2**20} MB."
        )
    return f"{quote(table.name)}({', '.join(map(quote, names))}) AS ({values} LIMIT {len(rows)})"
