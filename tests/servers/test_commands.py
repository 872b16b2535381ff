"""The commands, as a user runs them."""

import json
from contextlib import closing

import pytest
from click.testing import CliRunner

from mas.analysis.leads import find_leads
from mas.cli import main
from mas.config.settings import Settings
from mas.data.service.access import Access
from mas.data.service.task_data import TaskData
from tests.scripted import TEAM, Ran, Scripted, submit
from tests.servers.conftest import SHOP, new_name, numbers
from tests.servers.starting import MariaDB, Trino, started
from tests.serving import mas, serving

_LATER = {MariaDB: "DATE '2022-01-01' + INTERVAL ({}) DAY", Trino: "date_add('day', {}, DATE '2022-01-01')"}


def invoke(*arguments):
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


@pytest.fixture(scope="session")
def sales_url(shop):
    """The South's amounts halve in 2024."""
    later = _LATER[type(shop.server)].format
    statements = [
        """CREATE TABLE shops AS SELECT d AS shop_id,
            CASE d % 3 WHEN 0 THEN 'North' WHEN 1 THEN 'South' ELSE 'East' END AS region FROM digits""",
        f"""CREATE TABLE sales AS SELECT {later("n % 1095")} AS sold, {later("n % 1095 + n % 7")} AS sent,
            n * 7919 % 10007 % 10 AS shop_id,
            CAST((50 + n * 31 % 53) * CASE WHEN n * 7919 % 10007 % 10 % 3 = 1
                AND n % 1095 >= 730 THEN 0.5 ELSE 1 END AS DECIMAL(8, 2)) AS amount FROM {numbers(4)}""",
    ]
    return shop.server.create(new_name(), [*SHOP[-2:], *statements, "DROP TABLE digits"])


def test_sql_prints_a_result_and_refuses_a_write(shop):
    counted = invoke("sql", shop.url, "SELECT status, count(*) AS n FROM orders GROUP BY 1 ORDER BY 1")
    assert counted.stdout.split() == ["status,n", "cancelled,1", "shipped,3"]
    refused = invoke("sql", shop.url, "DELETE FROM orders")
    assert (refused.exit_code, "read-only" in refused.stderr) == (1, True)


def test_inspect_shows_the_tables_and_their_joins(sales_url):
    shown = invoke("inspect", sales_url).stdout
    assert "sales  10,000 rows" in shown
    assert "sales.shop_id" in shown.splitlines()[-1]


@pytest.mark.parametrize("metric", ["avg(amount)", 'sum("amount")'])
def test_drivers_finds_the_planted_segment(sales_url, metric):
    periods = ("--before", "year(sold) = 2023", "--after", "\"sold\" >= '2024-01-01'")
    found = invoke("drivers", sales_url, "--table", "sales", "--metric", metric, *periods, "--json")
    assert json.loads(found.stdout)["drivers"][0]["segment"] == {"shops.region": "South"}


def test_every_analysis_runs_in_the_server(sales_url):
    with closing(TaskData(Access.under(Settings(), "", sales_url))) as data:
        leads = find_leads(data.catalog(), data.rows, "Why did the amount fall in 2024?", seconds=600)
        assert not leads.skipped
        assert {"drivers", "change_point"} <= {lead.kind for lead in leads.found}
        assert all(data.rows(lead.sql) for lead in (*leads.found, *leads.absent))


def test_ask_answers_and_stores_no_password(shop, tmp_path, monkeypatch):
    monkeypatch.setenv("MAS_CACHE_DIR", str(tmp_path / "cache"))
    model = Scripted(TEAM, executor=submit("SELECT count(*) AS n FROM orders WHERE status = 'shipped'"))
    with serving(model) as endpoint:
        out = ("--session", "one", "--log-dir", tmp_path / "logs", "--verbose")
        done = mas(
            "ask", shop.url, "How many orders were shipped?", "--base-url", endpoint, *out, cwd=tmp_path
        )
    assert done.returncode == 0, done.stderr
    ran = Ran(tmp_path / "runs" / "one")
    assert (ran.status, ran.prediction) == ("approved", ["n", "3"])
    assert ("in MySQL" if isinstance(shop.server, MariaDB) else "in Trino") in model.seen_by("executor")
    stored = b"".join(file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())
    assert b"hunter2" not in stored + (done.stdout + done.stderr).encode()


def test_trinos_tpch_catalogue_is_read_without_a_password_and_joined_with_another(tmp_path):
    server, schema = started(Trino), new_name()
    server.create(schema, ["CREATE TABLE targets AS SELECT 'PERU' AS name, 5 AS goal"])
    (tmp_path / "mas.toml").write_text(f'[database]\nschemas = ["memory.{schema}"]')
    url = f"trino://ana@127.0.0.1:{server.port}/tpch/tiny"
    sql = "SELECT nationkey, goal FROM nation JOIN targets USING (name)"
    assert invoke("sql", url, sql, "--config", str(tmp_path / "mas.toml")).stdout.split()[1] == "17,5"
    shown = json.loads(invoke("inspect", url, "--json").stdout)
    assert {table["name"]: table["rows"] for table in shown["tables"]}["lineitem"] == 60175
    assert ("orders", "customer") in {(join["table"], join["to_table"]) for join in shown["joins"]}
