"""Each layer alone, against files that the test makes."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import duckdb
import pytest

from mas.data.backends.duckdb.engine import DuckDBEngine
from mas.data.backends.duckdb.isolated import IsolatedEngine
from mas.data.backends.duckdb.workspace import view_of
from mas.data.policy import firewall
from mas.data.sql.syntax import MAX_QUERY_CHARS, Query
from mas.errors import QueryError

SECRET = "canary-7f3a"
ENDLESS = "SELECT sum(a.range * b.range) FROM range(10000000) a, range(10000000) b"
REACHING_OUT = [
    "FROM read_csv('{folder}/canary.csv')",
    "FROM '{folder}/canary.csv'",
    "SELECT (SELECT content FROM read_text('{folder}/canary.csv'))",
    "FROM glob('{folder}/*')",
    "COPY orders TO '{folder}/canary.csv'",
    "COPY orders TO '{folder}/new.csv'",
    "EXPORT DATABASE '{folder}/new'",
    "ATTACH '{folder}/new.duckdb' AS other",
    "INSTALL '{folder}/canary.duckdb_extension'",
    "LOAD '{folder}/canary.duckdb_extension'",
    "SET enable_external_access = true",
    "SET memory_limit = '1TB'",
    "RESET lock_configuration",
    "DELETE FROM mas_source_0.orders",
]
WRITING = [
    "DROP VIEW orders",
    "CREATE TEMP TABLE orders AS SELECT 1",
    "SELECT 1; DROP VIEW orders",
    "SELECT 1) ; DROP VIEW orders; SELECT (1",
    "SELECT * INTO copied FROM orders",
    "WITH x AS (DELETE FROM orders RETURNING *) FROM x",
    "WITH x AS (COPY orders TO '{folder}/new.csv') SELECT 1",
    "FROM query('SELECT 1')",
    "PRAGMA enable_profiling",
    "CHECKPOINT",
]


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "canary.csv").write_text(f"word\n{SECRET}\n")
    yield tmp_path
    assert [path.name for path in tmp_path.iterdir()] == ["canary.csv"]
    assert (tmp_path / "canary.csv").read_text() == f"word\n{SECRET}\n"


@pytest.fixture(scope="module")
def bare(shop_sources):
    opened = DuckDBEngine([view_of(stored) for stored in shop_sources.tables])
    yield opened
    opened.close()


@pytest.mark.parametrize(
    "sql",
    [
        *REACHING_OUT,
        *WRITING,
        "FROM duckdb_settings()",
        "FROM information_schema.tables",
        "SELECT current_setting('temp_directory')",
        "FROM (WITH hidden AS (SELECT 1) FROM hidden), hidden",
    ],
)
def test_the_syntax_check_alone_refuses_all_but_a_query_over_the_tables(shop_sources, sql):
    tables = {stored.table.name: stored.table for stored in shop_sources.tables}
    with pytest.raises(QueryError):
        firewall.admit(Query(sql), tables)


@pytest.mark.parametrize("sql", [*REACHING_OUT, *WRITING])
def test_without_the_syntax_check_a_cursor_still_refuses(bare, folder, sql):
    with bare.cursor(10) as cursor:
        for run in (cursor.rows, lambda text: cursor.hold(text, 1)):
            with pytest.raises(QueryError) as caught:
                run(sql.format(folder=folder))
            assert SECRET not in str(caught.value)
        assert cursor.value("SELECT count(*) FROM orders") == 4


@pytest.mark.parametrize("sql", REACHING_OUT)
def test_without_either_check_the_engines_settings_still_refuse(bare, folder, sql):
    with pytest.raises(duckdb.Error, match=r"Permission Error|has been locked|read-only"):
        bare._connection.execute(sql.format(folder=folder))


def test_the_canary_is_within_reach_of_an_ordinary_connection(folder):
    with duckdb.connect() as connection:
        assert connection.execute(REACHING_OUT[0].format(folder=folder)).fetchall() == [(SECRET,)]


@pytest.mark.parametrize(
    ("sql", "rows"),
    [
        ("SELECT ';DROP TABLE orders', id FROM orders;", 4),
        ("-- why\n/* ; */ SELECT id FROM Orders; -- done", 4),
        ("WITH big AS (FROM main.orders WHERE total > 30) FROM big -- last", 2),
        ("PIVOT orders ON status USING sum(total) GROUP BY customer_id", 3),
        ("SELECT 'query(' AS query, id FROM orders, unnest([1, 2])", 8),
        ("DESCRIBE orders", 5),
    ],
)
def test_ordinary_queries_pass_every_layer(shop, sql, rows):
    result, _ = shop.query(sql)
    assert (result.rows, result.sources) == (rows, ("orders",))


@pytest.mark.parametrize(
    ("sql", "said"),
    [
        (" ; ", "empty"),
        ("SELECT 'open", "not closed"),
        ("SELECT \0", "not text"),
        ("SELECT " + "(" * 500 + "1" + ")" * 500, "nested too deeply"),
        ("SELECT 1" + " " * MAX_QUERY_CHARS, "at most"),
    ],
    ids=range(5),
)
def test_text_that_is_no_query_is_refused_with_the_cause(shop, sql, said):
    with pytest.raises(QueryError, match=said):
        shop.query(sql, mend=True)


def test_mending_auditing_and_varying_open_no_way_round(shop, folder):
    for run in (lambda sql: shop.query(sql, mend=True), shop.audit, shop.variants):
        for sql in REACHING_OUT[:3]:
            with pytest.raises(QueryError):
                run(sql.format(folder=folder))


def test_a_query_is_stopped_at_its_deadline_and_the_next_one_runs(open_workspace):
    workspace = open_workspace("CREATE TABLE t AS SELECT 1 AS n", query_seconds=0.5)
    with pytest.raises(QueryError, match=r"stopped after 0\.5 s"):
        workspace.query(ENDLESS)
    assert workspace.variants(f"{ENDLESS}, t WHERE a.range > 1") == ()
    assert workspace.query("FROM t")[0].rows == 1


def test_a_query_past_the_memory_limit_is_refused():
    with (
        closing(IsolatedEngine([], memory_mb=30)) as opened,
        opened.cursor(60) as cursor,
        pytest.raises(QueryError, match="more than 30 MB of memory"),
    ):
        cursor.rows("SELECT len(list(range)) FROM range(50000000)")


@pytest.mark.parametrize("kind", [DuckDBEngine, IsolatedEngine])
def test_closing_stops_a_running_query(kind):
    opened, started = kind([]), threading.Event()

    def run():
        with opened.cursor(60) as cursor:
            started.set()
            cursor.rows(ENDLESS)

    with ThreadPoolExecutor() as pool:
        running = pool.submit(run)
        started.wait()
        opened.close()
        with pytest.raises(QueryError, match="closed"):
            running.result()


def test_queries_on_several_threads_keep_their_own_results(shop):
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda n: shop.query(f"FROM range({n})")[0].rows, range(8))) == list(range(8))
