"""Long SQLite tables through ADBC, which makes no Python object for a cell."""

import re
from collections.abc import Iterator

import adbc_driver_sqlite
import pyarrow as pa
from adbc_driver_manager import AdbcConnection, AdbcStatement

from mas.data.load import columnar
from mas.data.load.raw import Label, Raw
from mas.data.load.store import Store
from mas.data.sql.quoting import quote

BATCH_ROWS = 30_720
_EXAMPLES = {int: "0", float: "0.0", str: "''"}
# The driver itself would print a number among text with seven digits.
_AS_TEXT = "CASE typeof({0}) WHEN 'real' THEN quote({0}) WHEN 'integer' THEN CAST({0} AS TEXT) ELSE {0} END"


def add(
    store: Store,
    uri: str,
    table: str,
    raw: Raw,
    label: Label,
    seen: list[set[type]],
    declared: dict[str, str],
) -> bool:
    """`seen` holds each column's types in the sample. False, with nothing stored, if they do not last."""
    if any(bytes in types for types in seen):
        return False
    kinds = [_kind(types, declared[header]) for header, types in zip(raw.headers, seen, strict=True)]
    raw.strings = {
        index
        for index, header in enumerate(raw.headers)
        if _holds_only_text(declared[header]) or (not declared[header] and seen[index] == {str})
    }
    cells = [
        (_AS_TEXT if kind is str and not _holds_only_text(declared[header]) else "{0}").format(quote(header))
        for header, kind in zip(raw.headers, kinds, strict=True)
    ]
    # The driver takes its types from the first batch, where a column may be empty, so examples lead.
    examples = ", ".join(_EXAMPLES[kind] for kind in kinds)
    query = f"SELECT {examples} UNION ALL SELECT {', '.join(cells)} FROM {quote(table)}"

    def batches() -> Iterator[pa.RecordBatch]:
        with (
            adbc_driver_sqlite.connect(uri) as database,
            AdbcConnection(database) as connection,
            AdbcStatement(connection) as statement,
        ):
            statement.set_options(**{adbc_driver_sqlite.StatementOptions.BATCH_ROWS.value: str(BATCH_ROWS)})
            statement.set_sql_query(query)
            with pa.RecordBatchReader.from_stream(statement.execute_query()[0]) as reader:
                if reader.schema.types != [columnar.TYPES[kind] for kind in kinds]:
                    raise TypeError("a value in the first batch has widened its column")
                for number, batch in enumerate(reader):
                    batch.validate(full=True)  # SQLite does not check that its text is UTF-8
                    yield batch if number else batch.slice(1)

    return columnar.add(store, raw, label, kinds, batches)


def _holds_only_text(declared: str) -> bool:
    return "INT" not in declared and bool(re.search("CHAR|CLOB|TEXT", declared))


def _kind(seen: set[type], declared: str) -> type:
    if seen:
        return str if str in seen else float if float in seen else int
    return int if "INT" in declared else float if re.search("REAL|FLOA|DOUB|NUM|DEC", declared) else str
