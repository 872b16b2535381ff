from contextlib import ExitStack

import duckdb
import pytest

from mas.data.backends.duckdb.workspace import Workspace
from mas.data.sources import Sources, StoredTable
from mas.data.sql.quoting import quote
from mas.messages.data import Column, Table

SHOP = """
CREATE TABLE customers AS FROM (VALUES
    (1, 'Ana Souza', 'São Paulo', 500.0::DOUBLE, DATE '2021-03-01'),
    (2, 'Ben Okafor', 'Lagos', 500.0, DATE '2022-07-15'),
    (3, 'Chloé Martin', 'Lyon', 120.5, DATE '2022-11-30'),
    (4, 'Dev Patel', 'Lagos', NULL, DATE '2023-01-09')) t(id, name, city, credit, joined);
CREATE TABLE orders AS FROM (VALUES
    (10, 1, 'shipped', 20.0::DOUBLE, DATE '2024-01-05'),
    (11, 1, 'shipped', 20.0, DATE '2024-02-11'),
    (12, 2, 'cancelled', 35.125, DATE '2024-02-12'),
    (13, 3, 'shipped', 100.0, DATE '2024-03-20')) t(id, customer_id, status, total, placed);
CREATE TABLE products AS FROM (VALUES
    (1, 'Espresso Grinder', 3), (2, 'Milk Jug', 1), (3, 'Paper Filters', 2)) t(id, title, weight);
CREATE TABLE order_items AS FROM (VALUES
    (10, 1, 1), (10, 2, 2), (11, 2, 1), (12, 3, 3), (13, 1, 1)) t(order_id, product_id, quantity);
CREATE TABLE readings AS FROM (VALUES
    ('12', '2024-01-02', '1,200', 2020, TIMESTAMP '2024-01-31 09:00:00'),
    ('n/a', '2023-01-02', '5', 2021, TIMESTAMP '2024-01-10 09:00:00'),
    ('3', NULL, '6', 2021, TIMESTAMP '2024-02-01 09:00:00')) t(level, taken, "Unit Price", season, logged);
"""


def store(database, script, **facts):
    """The tables that a script creates, as loading would hand them over."""
    stored = []
    with duckdb.connect(str(database), config={"threads": 1}) as connection:
        connection.execute(script)
        for (name,) in connection.execute(
            "SELECT table_name FROM duckdb_tables() ORDER BY table_oid"
        ).fetchall():
            relation = connection.sql(f"FROM {quote(name)}")
            facts_of = "count({0}), count(DISTINCT {0}), min({0})::TEXT, max({0})::TEXT"
            totals = ", ".join(f"({facts_of.format(quote(column))})" for column in relation.columns)
            rows, *found = connection.execute(f"SELECT count(*), {totals} FROM {quote(name)}").fetchone()
            columns = tuple(
                Column(name=column, type=str(kind), nulls=rows - filled, distinct=count, low=low, high=high)
                for column, kind, (filled, count, low, high) in zip(
                    relation.columns, relation.types, found, strict=True
                )
            )
            table = Table(name=name, source=database.name, digest="0", rows=rows, columns=columns)
            stored.append(StoredTable(table, database, name))
    return Sources(tuple(stored), **facts)


def _builder(tmp_path_factory):
    with ExitStack() as stack:

        def build(script, query_seconds=60, **facts):
            sources = store(tmp_path_factory.mktemp("data") / "data.duckdb", script, **facts)
            return stack.enter_context(Workspace(sources, query_seconds=query_seconds))

        yield build


open_workspace = pytest.fixture(_builder, name="open_workspace")
lasting_workspace = pytest.fixture(_builder, name="lasting_workspace", scope="module")


@pytest.fixture(scope="session")
def shop_sources(tmp_path_factory):
    return store(tmp_path_factory.mktemp("shop") / "shop.duckdb", SHOP)


@pytest.fixture(scope="session")
def shop(shop_sources):
    with Workspace(shop_sources) as workspace:
        yield workspace
