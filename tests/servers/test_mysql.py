"""What only MySQL and MariaDB have."""

from urllib.parse import quote

import pytest
from click.testing import CliRunner

from mas.cli import main
from mas.config.data import DatabaseSettings
from mas.data.backends.registry import open_database
from mas.data.errors import DescribedError
from mas.runs.tasks import public_location
from tests.servers.conftest import CANARY, SHOP, new_name, numbers
from tests.servers.starting import PASSWORD, MariaDB, started

OWN = [
    "CREATE FUNCTION peek() RETURNS text READS SQL DATA RETURN (SELECT word FROM unlisted)",
    "CREATE FUNCTION bin_to_uuid(n int) RETURNS text READS SQL DATA RETURN (SELECT word FROM unlisted)",
    "CREATE FUNCTION with_tax(n int) RETURNS int DETERMINISTIC RETURN n * 1.2",
    "CREATE FUNCTION wipe() RETURNS int DETERMINISTIC BEGIN DELETE FROM orders; RETURN 1; END",
    "ALTER TABLE customers ADD PRIMARY KEY (id)",
    "ALTER TABLE orders ADD FOREIGN KEY (customer_id) REFERENCES customers (id)",
    """CREATE TABLE "Kinds" (big bigint unsigned, flag bit(3), day date, span time,
        raw varbinary(4), note json)""",
    """INSERT INTO "Kinds"
        VALUES (18446744073709551615, b'101', '0000-00-00', '100:00:00', x'41FF', '[1]')""",
]


@pytest.fixture(scope="module")
def database():
    started(MariaDB).create(name := new_name(), [*SHOP, *OWN])
    return name


@pytest.fixture(scope="module")
def workspace(database):
    settings = DatabaseSettings(tables=("customers", "orders", "Kinds"), functions=("with_tax", "wipe"))
    with open_database(started(MariaDB).url(database), settings=settings) as opened:
        yield opened


@pytest.mark.parametrize(
    "call",
    [
        "load_file('my.cnf')",
        "`load_file` /* */ ('my.cnf')",
        "sleep(1)",
        "benchmark(1, 1)",
        "get_lock('a', 1)",
        "user()",
        "database()",
        "peek()",
        "PEEK ()",
        "{database}.peek()",
        "bin_to_uuid(1)",
        "1--peek()",
        "1 # \r'\n, peek() -- '",
    ],
)
def test_only_built_in_and_listed_functions_may_be_called(workspace, database, call):
    with pytest.raises(DescribedError, match=r"^Restricted: ") as caught:
        workspace.query(f"SELECT {call.format(database=database)}")
    assert CANARY not in str(caught.value)


def test_a_listed_function_runs_but_cannot_write(workspace):
    assert workspace.query("SELECT with_tax(100)")[0].preview == (("120",),)
    with pytest.raises(DescribedError, match="READ ONLY"):
        workspace.query("SELECT wipe()")


@pytest.mark.parametrize(
    ("sql", "cells"),
    [
        ("SELECT * FROM Kinds", ("18446744073709551615", "5", "0000-00-00", "100:00:00", "A\\xFF", "[1]")),
        (
            "SELECT `name`, 1--1, 7 DIV 2 FROM customers WHERE name REGEXP '^B\\w' # why",
            ("Ben Okafor", "2", "3"),
        ),
        ("SELECT group_concat(id ORDER BY id DESC SEPARATOR '|') FROM customers", ("3|2|1",)),
        (
            "SELECT date_format(placed + INTERVAL 1 DAY, '%Y-%m') FROM orders ORDER BY id LIMIT 1, 1",
            ("2024-02",),
        ),
        ("SELECT 'Q' || 1 + 2 || (SELECT max(id) FROM customers)", ("Q33",)),
        ("SELECT sum(total) / 3 > 58.36666666 FROM orders", ("1",)),
    ],
)
def test_its_own_sql_runs_and_no_value_is_lost(workspace, sql, cells):
    assert workspace.query(sql)[0].preview == (cells,)


LATEST = "QUALIFY row_number() OVER (PARTITION BY customer_id ORDER BY id DESC) = 1"


@pytest.mark.parametrize(
    ("sql", "cells"),
    [
        (f"SELECT id FROM orders {LATEST} ORDER BY id LIMIT 2", "11 12"),
        (f"SELECT o.id FROM orders o {LATEST} ORDER BY o.total DESC", "13 12 11"),
        (f"SELECT id, total AS paid FROM orders {LATEST} ORDER BY -paid LIMIT 1 OFFSET 1", "12"),
        (f"SELECT * FROM orders o {LATEST} ORDER BY o.total DESC LIMIT 2", "13 12"),
        (f"SELECT DISTINCT status FROM orders {LATEST} ORDER BY 1 DESC", "shipped cancelled"),
        (f"WITH o AS (SELECT id FROM orders {LATEST} ORDER BY id LIMIT 2) SELECT sum(id) FROM o", "23"),
        (
            "SELECT customer_id, sum(total) FROM orders GROUP BY 1 "
            "QUALIFY rank() OVER (ORDER BY sum(total) DESC) <= 2 ORDER BY sum(total) DESC",
            "3 1",
        ),
        ("SELECT id, placed FROM orders ORDER BY 2 NULLS LAST", "10 11 12 13"),
        ("SELECT id, placed AS day FROM orders ORDER BY 2 DESC NULLS FIRST", "13 12 11 10"),
        ("SELECT id, placed FROM orders UNION SELECT 9, NULL ORDER BY 2 NULLS LAST, 1", "10 11 12 9 13"),
        (
            "SELECT count(*) OVER (ORDER BY placed NULLS LAST ROWS UNBOUNDED PRECEDING) "
            "FROM orders ORDER BY id",
            "1 2 3 4",
        ),
        ("SELECT round(CAST(total AS NUMERIC), 1) FROM orders WHERE id = 12", "35.1"),
        ("SELECT round(CAST(12345678901234 AS NUMERIC))", "12345678901234"),
        ("SELECT 1234567.891::float", "1234567.891"),
        ("SELECT extract(epoch FROM max(placed) - min(placed)) / 86400 FROM orders", "37.0"),
        ("SELECT extract(epoch FROM DATE '1970-01-03' - INTERVAL 1 DAY)", "86400"),
        ("SELECT time(date_trunc('hour', TIMESTAMP '2024-01-05 10:20:30'))", "10:00:00"),
        ("SELECT time(date_trunc('minute', TIMESTAMP '2024-01-05 10:20:30'))", "10:20:00"),
    ],
)
def test_sql_that_is_respelt_keeps_its_meaning(workspace, sql, cells):
    assert [row[0] for row in workspace.query(sql)[0].preview] == cells.split()


def test_a_full_join_is_refused_rather_than_run_as_an_inner_one(workspace):
    with pytest.raises(DescribedError, match="no FULL JOIN"):
        workspace.query("SELECT count(*) FROM customers FULL JOIN orders ON customer_id = 9")


def test_foreign_keys_are_declared_joins_and_every_type_is_profiled(workspace):
    catalog = workspace.catalog()
    assert [(j.table, j.to_table, j.declared) for j in catalog.joins] == [("orders", "customers", True)]
    assert not catalog.notices


def test_a_role_is_taken_and_the_password_may_come_from_the_environment(database, monkeypatch):
    server, role, user = started(MariaDB), new_name(), new_name()
    server.execute(f"CREATE ROLE {role}; GRANT SELECT ON {database}.orders TO {role}")
    server.grant(user, role)
    monkeypatch.setenv("MYSQL_PWD", PASSWORD)
    url = f"mariadb://{user}@127.0.0.1:{server.port}/{database}"
    with open_database(url, settings=DatabaseSettings(role=role)) as opened:
        assert [(table.name, table.rows) for table in opened.catalog().tables] == [("orders", 4)]


@pytest.mark.parametrize(
    "url",
    [
        "mysql+pymysql://ana:{password}@{place}?charset=utf8mb4",
        "jdbc:mariadb://{place}?user=ana&password={password}",
        " MySQL://ana:{password}@{place}\n",
    ],
)
def test_a_url_from_another_programs_settings_works(database, url):
    url = url.format(password=quote(PASSWORD, safe=""), place=f"127.0.0.1:{started(MariaDB).port}/{database}")
    done = CliRunner().invoke(main, ["sql", url, "SELECT count(*) AS n FROM orders"])
    assert done.output.split() == ["n", "4"]
    assert "hunter2" not in public_location(url)


def test_a_database_with_no_table_is_said_to_have_none(tmp_path):
    url = started(MariaDB).create(new_name(), ["SELECT 1"])
    done = CliRunner().invoke(main, ["report", url, "--no-model", "--run", str(tmp_path / "run")])
    assert (done.exit_code, "there is no table that can be read" in done.stderr) == (1, True)


def test_a_report_its_rerun_and_a_rule_store_no_password(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MAS_CACHE_DIR", str(tmp_path / "cache"))
    sales = f"""CREATE TABLE sales AS SELECT DATE '2023-01-01' + INTERVAL n % 730 DAY AS sold,
        elt(n % 3 + 1, 'North', 'South', 'East') AS region,
        (50 + n * 31 % 53) * if(n % 3 = 1 AND n % 730 >= 365, 0.5, 1) AS amount FROM {numbers(3)}"""
    url = started(MariaDB).create(new_name(), [*SHOP[-2:], sales, "DROP TABLE digits"])
    files = [part for kind in ("html", "md", "ipynb") for part in ("--out", f"report.{kind}")]
    rule, first, again, refused = done = [
        CliRunner().invoke(main, arguments)
        for arguments in (
            ["remember", url, "Revenue is the sum of amount"],
            ["report", url, "Why did the amount fall in 2024?", "--no-model", "--run", "first", *files],
            ["rerun", "first", "--data", url, "--save", "again.ipynb"],
            ["rerun", "first", "--data", url.replace("hunter2", "hunter2-wrong")],
        )
    ]
    assert (rule.exit_code, first.exit_code, again.exit_code) == (0, 0, 0)
    assert all("region = South" in each.stdout for each in (first, again))
    assert "Access denied" in refused.stderr
    stored = b"".join(file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())
    assert b"hunter2" not in stored + "".join(each.output for each in done).encode()


def test_a_connection_dropped_while_idle_is_replaced(workspace):
    with workspace._cursor(60) as cursor:
        first = cursor.value("SELECT connection_id()")
    started(MariaDB).execute(f"KILL {first}")
    with workspace._cursor(60) as cursor:
        assert cursor.value("SELECT connection_id()") != first
