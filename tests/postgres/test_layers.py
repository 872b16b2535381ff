"""Each layer alone, for a superuser whom the server would refuse nothing."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from mas.config.data import DatabaseSettings
from mas.data.backends.postgres import PostgresWorkspace
from mas.data.backends.postgres.engine import PostgresEngine
from mas.data.errors import DescribedError
from mas.errors import QueryError
from tests.postgres.conftest import CANARY

ENDLESS = "SELECT count(*) FROM generate_series(1, 50000) a, generate_series(1, 50000) b"
WRITING = [
    "DELETE FROM public.orders",
    "SELECT 1; DELETE FROM public.orders",
    "SELECT 1) AS a; COMMIT; DELETE FROM public.orders; SELECT * FROM (SELECT 1",
    "WITH gone AS (DELETE FROM public.orders RETURNING id) SELECT * FROM gone",
    "SELECT * INTO public.copied FROM public.orders",
    "SELECT id FROM public.orders FOR UPDATE",
    "SELECT nextval('public.counter')",
    "SELECT public.wipe()",
    "RESET ROLE",
    "SET statement_timeout = 0",
    "COPY public.orders TO STDOUT",
    "EXPLAIN ANALYZE DELETE FROM public.orders",
    "DO 'BEGIN DELETE FROM public.orders; END'",
]
CHANGING_TERMS = [
    "SELECT set_config('role', 'postgres', true)",
    """SELECT pg_catalog."set_config"('request.jwt.claims', '{}', true)""",
    """SELECT U&"set\\005fconfig"('role', 'postgres', true)""",
    "SELECT query_to_xml('SELECT set_' || 'config(''jit'', ''on'', true)', true, true, '')",
    "SELECT public.forge()",
]


@pytest.fixture(scope="module")
def bare(shop_url):
    with closing(PostgresEngine(shop_url, None, {"sub": "ana"})) as engine:
        yield engine


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT * FROM unlisted",
        "SELECT * FROM public.unlisted",
        "SELECT * FROM auth.users",
        "SELECT * FROM pg_authid",
        "SELECT * FROM pg_catalog.pg_stats",
        "SELECT * FROM information_schema.tables",
        "SELECT * FROM counter",
        "SELECT * FROM ONLY unlisted",
        "SELECT * FROM (orders CROSS JOIN unlisted)",
        'WITH "UNLISTED" AS (SELECT 1) SELECT * FROM unlisted',
        "WITH unlisted AS (SELECT * FROM unlisted) SELECT * FROM unlisted",
        "SELECT date_trunc((SELECT word FROM unlisted), now())",
        "SELECT date_part((SELECT word FROM auth.users), now())",
        "SELECT 1 -- \r, (SELECT word FROM unlisted)",
        "SELECT pg_read_file('PG_VERSION')",
        "SELECT * FROM pg_ls_dir('.')",
        """SELECT "pg_read_file" /* */ ('PG_VERSION')""",
        "SELECT ('PG_VERSION'::text).pg_read_file",
        "SELECT f.pg_read_file FROM unnest(ARRAY['PG_VERSION']) AS f",
        "SELECT f.pg_read_file FROM unnest(ARRAY['PG_VERSION']) AS f(\"PG_READ_FILE\")",
        "SELECT lower.pg_read_file FROM lower('x'), LATERAL (SELECT 1 FROM (SELECT 1 pg_read_file) lower) z",
        "SELECT (SELECT unnest.pg_read_file FROM unnest(ARRAY['x'])) FROM (SELECT 1 AS pg_read_file) unnest",
        "SELECT (SELECT orders.peek FROM (orders CROSS JOIN customers)) FROM (SELECT 1 AS peek) orders",
        "SELECT o.peek FROM orders o",
        "SELECT (SELECT o.peek FROM orders o LIMIT 1) FROM (SELECT 1 AS peek) o",
        "SELECT auth.lower('a')",
        "SELECT current_setting('data_directory')",
        "SELECT version()",
        "SELECT current_user",
        "SELECT 10::regrole",
        "SELECT (NULL::auth.users).*",
        "SELECT pg_sleep(0), pg_advisory_lock(1)",
        "SELECT set_config('role', 'postgres', true)",
    ],
)
def test_restricted_and_system_data_is_refused_as_such(live_shop, sql):
    with pytest.raises(DescribedError, match=r"^Restricted: ") as caught:
        live_shop._checked(sql)
    assert CANARY not in str(caught.value)


@pytest.mark.parametrize(
    "sql",
    [
        *WRITING,
        *CHANGING_TERMS,
        "TABLE unlisted",
        "SELECT * FROM (TABLE unlisted) t",
        "SELECT * FROM ONLY (unlisted)",
        "SELECT E'\\'', (SELECT word FROM unlisted) --'",
        "SELECT $a$'$a$, (SELECT word FROM unlisted) --'",
        "SELECT /* /* */ ' */ (SELECT word FROM unlisted) --'",
        "SELECT 1 OPERATOR(auth.+) 1",
    ],
)
def test_the_firewall_alone_refuses_all_but_a_plain_query(live_shop, sql):
    with pytest.raises(DescribedError):
        live_shop._checked(sql)


@pytest.mark.parametrize("sql", [*WRITING, *CHANGING_TERMS])
def test_without_the_firewall_a_cursor_neither_writes_nor_changes_its_terms(bare, sql):
    with bare.cursor(10) as cursor:
        with pytest.raises(QueryError):
            cursor.rows(sql)
        facts = "count(*), current_setting('request.jwt.claims'), current_setting('request.jwt.claim.sub')"
        assert cursor.rows(f"SELECT {facts} FROM public.orders") == [(4, '{"sub": "ana"}', "ana")]


def test_the_canary_is_within_reach_of_a_cursor(bare):
    with bare.cursor(10) as cursor:
        assert cursor.value("SELECT word FROM auth.users") == CANARY


def test_role_and_claims_end_with_the_transaction(shop_url):
    with closing(PostgresEngine(shop_url, "clerk", {"sub": "x'; RESET ROLE; --\\"})) as engine:
        with engine.cursor(10) as cursor:
            who = "SELECT current_user::text, current_setting('request.jwt.claim.sub')"
            assert cursor.rows(who) == [("clerk", "x'; RESET ROLE; --\\")]
            with pytest.raises(QueryError, match=r"^Restricted: permission denied"):
                cursor.rows("SELECT * FROM public.unlisted")
        with engine.idle() as connection:
            assert connection.execute(who).fetchall() == [("postgres", "")]


@pytest.mark.parametrize(
    ("sql", "cells"),
    [
        ("SELECT facts ->> 'age', facts #>> '{tags,0}' FROM customers WHERE facts ? 'age'", ("31", "new")),
        (
            """SELECT count(*) FROM customers WHERE facts @> '{"tags": []}' AND facts ?| '{age}'""",
            ("1",),
        ),
        ("SELECT tag FROM customers c, jsonb_array_elements_text(c.facts -> 'tags') AS t(tag)", ("new",)),
        ("SELECT jsonb_path_query_first(facts, '$.age') FROM customers WHERE facts @? '$.age'", ("31",)),
        ("-- why\nSELECT max(O.Version) /* ; */ FROM public.Orders o; -- done", ("2",)),
        (
            "SELECT with_tax(100), E'a\\tb', '50% of $1; pg_sleep(1)'",
            ("120.0", "a\tb", "50% of $1; pg_sleep(1)"),
        ),
        ('SELECT "Unit Price", "select" FROM "Odd ""Name"" %s"', ("3", "a'b\\")),
        (
            "SELECT to_char(date_trunc('month', DATE '2024-02-11'), 'MM-DD'), extract(year FROM now()) > 0",
            ("02-01", "true"),
        ),
        (
            "SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY total), count(*) FILTER (WHERE id > 11) "
            "FROM orders",
            ("27.55", "2"),
        ),
        (
            "WITH RECURSIVE n(i) AS (SELECT 1 UNION SELECT i + 1 FROM n WHERE i < 3) SELECT sum(i) FROM n",
            ("6",),
        ),
        (
            "SELECT name AS students_status FROM customers WHERE trim(both 'L' FROM city) = 'yon'",
            ("Chloé Martin",),
        ),
        ("SELECT old_id FROM archive_orders", ("1",)),
    ],
)
def test_ordinary_queries_pass_every_layer(live_shop, sql, cells):
    assert live_shop.query(sql)[0].preview == (cells,)


def test_postgis_passes_except_where_it_reads_statistics(postgres):
    if not postgres.execute("postgres", "SELECT 1 FROM pg_available_extensions WHERE name = 'postgis'"):
        pytest.skip("PostGIS is not installed (on Debian: apt-get install postgresql-postgis)")
    database = postgres.create(
        "CREATE SCHEMA extensions; CREATE EXTENSION postgis SCHEMA extensions;"
        "CREATE TABLE sites AS SELECT 'POINT(3 4)'::extensions.geometry AS place"
    )
    with PostgresWorkspace(postgres.url(database), settings=DatabaseSettings()) as workspace:
        result, _ = workspace.query(
            "SELECT place, ST_Distance(place, ST_MakePoint(0, 0)), place <-> 'POINT(3 0)'::geometry "
            "FROM sites WHERE extensions.ST_DWithin(place::geography, ST_Point(3, 4)::geography, 1)"
        )
        assert (result.preview, result.types[0]) == ((("POINT(3 4)", "5.0", "4.0"),), "GEOMETRY")
        assert workspace.catalog().tables[0].columns[0].frequent == ("POINT(3 4)",)
        for call in ("ST_EstimatedExtent('sites', 'place')", "DropGeometryTable('sites')"):
            with pytest.raises(QueryError, match=r"^Restricted: "):
                workspace.query(f"SELECT {call}")


def test_the_server_stops_a_query_at_its_deadline_and_the_next_one_runs(bare):
    with bare.cursor(0.2) as cursor, pytest.raises(QueryError, match=r"stopped after 0\.2 s"):
        cursor.rows(ENDLESS)
    with bare.cursor(10) as cursor:
        assert cursor.value("SELECT 1") == 1


def test_closing_stops_a_running_query(shop_url):
    engine, started = PostgresEngine(shop_url, None, None), threading.Event()

    def run():
        with engine.cursor(60) as cursor:
            cursor.rows("SELECT 1")
            started.set()
            cursor.rows(ENDLESS)

    with ThreadPoolExecutor() as pool:
        running = pool.submit(run)
        started.wait()
        engine.close()
        with pytest.raises(QueryError, match="closed"):
            running.result()


def test_a_connection_dropped_while_idle_is_replaced(bare, postgres):
    with bare.cursor(10) as cursor:
        first = cursor.value("SELECT pg_backend_pid()")
    postgres.execute("postgres", f"SELECT pg_terminate_backend({first}, 5000)")
    with bare.cursor(10) as cursor:
        assert cursor.value("SELECT pg_backend_pid()") != first
