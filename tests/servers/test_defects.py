"""The checks of the data, run in the server."""

import duckdb

from mas.config.data import DatabaseSettings
from mas.data.backends.registry import open_database
from mas.data.sql.quoting import literal
from tests.defective import FOUND, MENDED, TABLES
from tests.servers.conftest import new_name

CHOSEN = (
    "coded",
    "undated",
    "blank",
    "cents",
    "twice",
    "mistyped",
    "orphans",
    "no_march",
    "totals",
    "negative",
)
_TYPES = {"BIGINT": "bigint", "DATE": "date", "VARCHAR": "varchar(40)"}


def copied(name):
    rows = duckdb.sql(TABLES[name])
    kinds = [_TYPES.get(str(kind), "double") for kind in rows.types]

    def cell(value, kind):
        if value is None or kind in ("bigint", "double"):
            return "NULL" if value is None else str(value)
        return f"{'DATE ' * (kind == 'date')}{literal(str(value))}"

    values = ", ".join(f"({', '.join(map(cell, row, kinds))})" for row in rows.fetchall())
    yield f"CREATE TABLE {name} ({', '.join(map(' '.join, zip(rows.columns, kinds, strict=True)))})"
    yield f"INSERT INTO {name} VALUES {values}"


def test_a_database_shows_the_same_defects_as_files(shop):
    cases = [*FOUND, *((kind, rows, sql.format(table)) for table, kind, rows, sql, _ in MENDED)]
    cases = [next(case for case in cases if name in case[2].split()) for name in CHOSEN]
    url = shop.server.create(new_name(), [each for name in (*CHOSEN, "shops") for each in copied(name)])
    with open_database(url, settings=DatabaseSettings(side_queries=2000), query_seconds=600) as data:
        found = {sql: [(d.kind, d.rows) for d in data.defects(sql).defects] for *_, sql in cases}
    assert found == {sql: [(kind, rows)] for kind, rows, sql in cases}
