"""Each layer alone, in each engine, for a user whom the server would refuse nothing."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from mas.config.data import DatabaseSettings, HouseRules
from mas.data.backends.registry import open_database
from mas.data.errors import DescribedError
from mas.errors import ConfigError, QueryError
from tests.servers.conftest import CANARY, numbers
from tests.servers.starting import MariaDB, eventually

ENDLESS = (
    f"SELECT max(n % 7) AS endless FROM {numbers(9)}, digits a, digits b, digits c WHERE n + a.d + b.d > c.d"
)
WRITING = [
    "DELETE FROM orders",
    "TRUNCATE TABLE orders",
    "DROP TABLE orders",
    "INSERT INTO orders SELECT * FROM orders",
    "CREATE TABLE copied AS SELECT * FROM orders",
    "SELECT 1; DELETE FROM orders",
    "SELECT 1) AS a; COMMIT; DELETE FROM orders; SELECT * FROM (SELECT 1",
    "WITH gone AS (DELETE FROM orders RETURNING id) SELECT * FROM gone",
    "WITH one AS (SELECT 1) DELETE FROM orders",
    "SELECT * FROM orders INTO OUTFILE 'copied'",
    "SELECT 1e0INTO OUTFILE 'copied'",
    "SELECT 1--1 INTO OUTFILE 'copied'\n; SELECT 2",
    "SELECT id FROM orders FOR UPDATE",
    "SELECT id FROM orders LOCK IN SHARE MODE",
    "SELECT @a := 1",
    "SET SESSION TRANSACTION READ WRITE",
    "SET SESSION query_max_run_time = '1d'",
    "SET STATEMENT max_statement_time = 0 FOR SELECT 1",
    "EXPLAIN ANALYZE DELETE FROM orders",
    "EXECUTE IMMEDIATE 'DELETE FROM orders'",
    "CALL system.runtime.kill_query('a', 'b')",
    "SELECT * FROM TABLE(memory.system.query(query => 'DELETE FROM orders'))",
]


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT * FROM unlisted",
        "SELECT * FROM {shop.name}.unlisted",
        "SELECT * FROM {shop.auth}.users",
        "SELECT * FROM memory.{shop.auth}.users",
        "SELECT * FROM information_schema.tables",
        "SELECT * FROM mysql.user",
        "SELECT * FROM system.runtime.queries",
        "SELECT * FROM tpch.{shop.name}.orders",
        "SELECT * FROM (orders CROSS JOIN unlisted)",
        'WITH "UNLISTED" AS (SELECT 1) SELECT * FROM unlisted',
        "WITH unlisted AS (SELECT * FROM unlisted) SELECT * FROM unlisted",
        "WITH RECURSIVE a AS (SELECT * FROM unlisted), unlisted AS (SELECT 1) SELECT * FROM a",
        "SELECT 1 FROM orders WHERE status IN (SELECT word FROM unlisted)",
        "SELECT 1 -- \n, (SELECT word FROM unlisted)",
        "SELECT '\\', (SELECT word FROM unlisted) -- '",
        "SELECT /* /* */ (SELECT word FROM unlisted) -- */",
        "SELECT {shop.auth}.lower('a')",
        "SELECT version()",
        "SELECT current_user",
        'SELECT "$path" FROM orders',
    ],
)
def test_restricted_and_system_data_is_refused_as_such(live_shop, shop, sql):
    with pytest.raises(DescribedError, match=r"^Restricted: ") as caught:
        live_shop._checked(sql.format(shop=shop))
    assert CANARY not in str(caught.value)


@pytest.mark.parametrize(
    "sql",
    [
        *WRITING,
        "TABLE unlisted",
        "SELECT * FROM (TABLE unlisted) t",
        "DESCRIBE unlisted",
        "SHOW TABLES",
        "SELECT @@datadir",
        "SELECT 1 FROM {{ OJ unlisted LEFT JOIN orders ON true }}",
        "SELECT date_trunc((SELECT word FROM unlisted), now())",
        "SELECT date_add((SELECT word FROM {shop.auth}.users), 1, now())",
        "SELECT timestampdiff((SELECT word FROM unlisted), now(), now())",
        "SELECT 1.e(word) FROM\N{NO-BREAK SPACE}unlisted",
        "WITH RECURSIVE a AS (SELECT * FROM customers), customers AS (SELECT 1) SELECT * FROM a",
        "WITH FUNCTION f() RETURNS int RETURN 1 SELECT f()",
    ],
)
def test_the_firewall_alone_refuses_all_but_a_plain_query(live_shop, shop, sql):
    with pytest.raises(DescribedError):
        live_shop._checked(sql.format(shop=shop))


@pytest.mark.parametrize("sql", WRITING)
def test_without_the_firewall_a_cursor_does_not_write(live_shop, shop, sql):
    with live_shop._cursor(60) as cursor:
        with pytest.raises(QueryError):
            cursor.rows(sql)
        assert cursor.value("SELECT count(*) FROM orders") == 4
    assert not list(shop.server.folder.rglob("copied*"))


def test_the_canary_is_within_reach_of_a_cursor(live_shop, shop):
    with live_shop._cursor(60) as cursor:
        assert cursor.value(f"SELECT word FROM {shop.auth}.users") == CANARY


@pytest.mark.parametrize("comment", ["/*! {} */", "/*M! {} */", "/*+ {} */", "-- {}"])
def test_no_comment_reaches_the_server(live_shop, comment):
    result, _ = live_shop.query(f"SELECT 1 AS n {comment.format(', (SELECT word FROM unlisted)')}")
    assert result.preview == (("1",),)


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT card FROM customers",
        "SELECT * FROM customers",
        "SELECT c.CARD FROM {shop.name}.customers c",
        "SELECT e FROM customers AS t(a, b, c, d, e)",
        "SELECT id FROM customers ORDER BY card",
        "SELECT 1 AS card FROM customers WHERE card::varchar LIKE 'c%'",
    ],
)
def test_a_forbidden_column_cannot_be_read(shop, sql):
    with shop.open(rules=HouseRules(tables={"customers": {"forbidden": ["card"]}})) as ruled:
        with pytest.raises(DescribedError, match=r"^(Restricted|House rule): "):
            ruled.query(sql.format(shop=shop))
        if sql.endswith("* FROM customers"):
            assert CANARY not in ruled.catalog().model_dump_json()


def test_columns_that_are_not_granted_are_neither_shown_nor_read(shop, live_shop):
    assert CANARY in live_shop.catalog().model_dump_json()
    if isinstance(shop.server, MariaDB):
        shop.server.grant("clerk", f"SELECT (id, name) ON {shop.name}.customers")
    with open_database(shop.url.replace("ana:", "clerk:"), settings=DatabaseSettings()) as clerk:
        [table] = clerk.catalog().tables
        assert (table.rows, [column.name for column in table.columns]) == (3, ["id", "name"])
        with pytest.raises(DescribedError, match=r"^Restricted: "):
            clerk.query("SELECT card FROM customers")


def test_the_server_stops_a_query_at_its_deadline_and_the_next_one_runs(live_shop, shop):
    with live_shop._cursor(2) as cursor, pytest.raises(QueryError, match=r"stopped after 2 s"):
        cursor.rows(ENDLESS)
    eventually(lambda: not shop.server.running())
    assert live_shop.query("SELECT 1")[0].rows == 1


def test_a_result_that_is_not_read_to_its_end_stops_on_the_server(live_shop, shop):
    with live_shop._cursor(600) as cursor:
        with cursor.texts(f"SELECT n FROM {numbers(9)} LIMIT 999999999", 3) as found:
            assert len(next(found.batches)) == 3
        eventually(lambda: not shop.server.running())
        assert cursor.value("SELECT 1") == 1


def test_closing_stops_a_running_query(shop):
    workspace, begun = shop.open(query_seconds=600), threading.Event()
    with ThreadPoolExecutor() as pool:
        running = pool.submit(lambda: begun.set() or workspace.query(ENDLESS))
        begun.wait()
        eventually(lambda: any("endless" in text for text in shop.server.running()))
        workspace.close()
        with pytest.raises(QueryError, match="closed"):
            running.result()
    eventually(lambda: not shop.server.running())


@pytest.mark.parametrize(
    "password", ["hunter2", "hunter2%zz", "x@hunter2", "hunter2 x", "hunter2/x", "1?hunter2=x"]
)
def test_a_failed_connection_never_quotes_the_password(shop, password):
    scheme, place = shop.url.partition("://")[0], shop.url.rpartition("@")[2]
    with pytest.raises(ConfigError, match=r"cannot connect|cannot be read") as caught:
        open_database(f"{scheme}://ana:{password}@{place}", settings=shop.settings)
    assert "hunter2" not in str(caught.value)


def test_a_token_is_refused_rather_than_ignored(shop):
    with pytest.raises(ConfigError, match="cannot restrict rows by a token"):
        shop.open(claims={"tenant": "a"})
