"""What is kept between questions, and what the checks may spend. Every engine shares this code."""

import time

import pytest
from click.testing import CliRunner

from mas.cli import main
from mas.config.data import DatabaseSettings, HouseRules
from mas.data.backends import registry
from mas.data.backends.postgres import PostgresWorkspace
from mas.data.backends.postgres.engine import PostgresCursor
from mas.errors import ConfigError

PORTS = """
CREATE TABLE ports AS SELECT n AS port_id, 'Port ' || chr(64 + n) || 'x' AS name
    FROM generate_series(1, 20) n;
CREATE VIEW calls AS SELECT n % 20 + 1 AS port_id FROM generate_series(1, 50) n;
CREATE TABLE tides (metres int);
CREATE VIEW tide AS SELECT metres FROM tides;
"""


@pytest.fixture(scope="module")
def database(postgres):
    return postgres.create(PORTS)


@pytest.fixture
def url(postgres, database, tmp_path, monkeypatch):
    monkeypatch.setenv("MAS_CACHE_DIR", str(tmp_path))
    return postgres.url(database)


@pytest.fixture
def sent(monkeypatch):
    """The queries that reach the server."""
    queries, run = [], PostgresCursor.run
    monkeypatch.setattr(PostgresCursor, "run", lambda self, sql, n: queries.append(sql) or run(self, sql, n))
    return queries


def ask(url, sent, settings=None, **options):
    """The catalogue, the values that a question names, and how many queries those took."""
    listed = DatabaseSettings(tables=("calls", "tide"), **settings or {})
    with PostgresWorkspace(url, settings=listed, **options) as workspace:
        sent.clear()
        return workspace.catalog(), workspace.match_values("calls at Port Cx"), len(sent)


def test_a_second_question_asks_nothing_about_the_rows(postgres, url, sent):
    url = postgres.url(postgres.create(f"{PORTS} CREATE VIEW named AS SELECT * FROM ports"))
    seen = []
    for _ in range(2):
        with PostgresWorkspace(url, settings=DatabaseSettings(tables=("calls", "named"))) as workspace:
            sent.clear()
            seen.append((workspace.catalog(), workspace.match_values("calls at Port Cx")))
    assert (seen[0], sent) == (seen[1], [])
    assert (seen[1][0].joins[0].to_table, seen[1][1][0].value) == ("named", "Port Cx")


@pytest.mark.parametrize(
    "other",
    [
        {"claims": {"tenant": "b"}},
        {"settings": {"profile_hours": 0}},
        {"settings": {"profile_hours": 1e-9}},
        {"rules": HouseRules(tables={"calls": {"forbidden": ["port_id"]}})},
    ],
)
def test_a_profile_is_not_reused_by_another_identity_under_other_rules_or_too_late(url, sent, other):
    ask(url, sent)
    assert ask(url, sent, **other)[2]


def test_a_new_definition_or_a_damaged_file_has_the_profile_made_again(
    postgres, database, url, sent, tmp_path
):
    first = ask(url, sent)[0]
    [kept] = tmp_path.glob("profiles/*.json")
    assert kept.parent.stat().st_mode & 0o077 == 0
    for entries in ('{"a": 1}', "[1]"):
        kept.write_text(f'{{"version": 1, "entries": {entries}}}')
        assert ask(url, sent)[0] == first
    postgres.execute(database, "CREATE OR REPLACE VIEW calls AS SELECT 1 AS port_id")
    assert ask(url, sent)[0].tables[0].rows == 1


def test_a_write_to_a_partition_has_its_table_profiled_again(postgres):
    database = postgres.create(
        "CREATE TABLE logs (day int) PARTITION BY LIST (day); "
        "CREATE TABLE early PARTITION OF logs FOR VALUES IN (1); "
        "CREATE TABLE late PARTITION OF logs DEFAULT"
    )

    def rows():
        with PostgresWorkspace(postgres.url(database), settings=DatabaseSettings()) as workspace:
            return workspace.catalog().tables[0].rows

    assert rows() == 0
    postgres.execute(database, "INSERT INTO logs VALUES (1), (2), (3)")
    deadline = time.monotonic() + 30  # the server reports a write when the session has ended
    while rows() != 3:
        assert time.monotonic() < deadline
    postgres.execute(database, "DROP TABLE early")
    assert rows() == 2


def test_inspect_says_when_profiles_are_kept_ones_and_refreshes_them(postgres, database, url):
    def inspect(*flags):
        return CliRunner().invoke(main, ["inspect", url, *flags])

    assert "--refresh" not in inspect().stderr
    postgres.execute(database, "INSERT INTO tides VALUES (3)")
    kept = inspect()
    assert ("tide  0 rows" in kept.stdout, "--refresh" in kept.stderr) == (True, True)
    assert "tide  1 row" in inspect("--refresh").stdout


def test_the_checks_stop_at_their_budget_and_the_query_still_runs(shop_url, sent):
    settings = DatabaseSettings(tables=("customers",), side_queries=1)
    with PostgresWorkspace(shop_url, settings=settings) as workspace:
        workspace.catalog()
        tie = "SELECT name FROM customers ORDER BY credit DESC LIMIT 1"
        assert [flaw.kind for flaw in workspace.audit(tie)] == ["cut_tie"]
        sent.clear()
        assert (workspace.audit(tie), workspace.variants(tie), sent) == ((), (), [])
        result, _ = workspace.query("SELECT id FROM customers WHERE city = 'Lagoz'")
        assert "database.side_queries is used up" in result.remarks


def test_a_missing_driver_is_named_with_its_extra(monkeypatch):
    monkeypatch.setattr(registry, "find_spec", lambda _: None)
    with pytest.raises(ConfigError, match=r"pip install '\.\[trino\]'"):
        registry.open_database("trino://ana:hunter2@127.0.0.1/a/b", settings=DatabaseSettings())
