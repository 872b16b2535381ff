"""The same rules in both dialects. The DuckDB half needs no server."""

from datetime import date

import pytest
from pydantic import ValidationError

from mas.config.data import DatabaseSettings, HouseRules
from mas.data.backends.duckdb.workspace import Workspace
from mas.data.backends.postgres import PostgresWorkspace
from mas.data.errors import DescribedError
from mas.errors import ConfigError
from tests.workspace.conftest import store

TABLES = """
CREATE TABLE photos AS SELECT * FROM (VALUES (1, 'a.png', 'Quay'), (2, 'b.png', 'Mill')) t(id, path, site);
CREATE TABLE tags AS SELECT * FROM (VALUES (1, 'rust'), (1, 'dent')) t(photo_id, label);
CREATE TABLE staff AS SELECT * FROM (VALUES (1, 'Ines', 'Zanzibar')) t(id, name, home);
CREATE TABLE teams AS SELECT * FROM (VALUES (1, 'Oslo')) t(id, home);
"""
RULES = HouseRules(
    tables={
        "photos": {"required": ["id", "path"], "ilike": ["site"]},
        "tags": {"distinct_when_joined": True},
        "Staff": {"forbidden": ["Home"]},
    }
)
JOINED = "FROM photos p JOIN tags t ON t.photo_id = p.id"


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    return store(tmp_path_factory.mktemp("rules") / "data.duckdb", TABLES)


@pytest.fixture(scope="module", params=["duckdb", "postgres"])
def ruled_by(request, sources):
    if request.param == "duckdb":
        return lambda rules: Workspace(sources, rules=rules)
    server = request.getfixturevalue("postgres")
    url = server.url(server.create(TABLES))
    return lambda rules: PostgresWorkspace(url, settings=DatabaseSettings(), rules=rules)


@pytest.fixture(scope="module")
def house(ruled_by):
    with ruled_by(RULES) as workspace:
        yield workspace


@pytest.mark.parametrize(
    ("sql", "said"),
    [
        ("SELECT home FROM staff", "^Restricted: staff.home"),
        ("SELECT s.HOME AS place FROM staff s", "^Restricted"),
        ("SELECT name FROM staff WHERE home LIKE 'Z%'", "^Restricted"),
        ("SELECT name FROM staff JOIN teams USING (home)", "^Restricted"),
        ("SELECT (SELECT max(home) FROM tags) FROM staff", "^Restricted"),
        ('SELECT (SELECT home FROM (SELECT 1 AS "HOME") z) FROM staff', "^Restricted"),
        ("WITH staff AS (SELECT home FROM staff) SELECT 1 FROM staff", "^Restricted"),
        ("SELECT date_trunc(home, now()) FROM staff", "^Restricted"),
        ("SELECT date_trunc((SELECT home FROM staff), now())", "^Restricted|House rule"),
        ("SELECT * FROM staff", "Name the columns"),
        ("WITH a AS (SELECT s.* FROM staff s) SELECT home FROM a", "Name the columns"),
        ("SELECT to_json(s) FROM staff s", "a whole row"),
        ("SELECT staff FROM staff", "a whole row"),
        ("SELECT s.to_json FROM staff s", "has no column to_json"),
        ("SELECT c FROM staff s(a, b, c)", "named columns"),
        ("SELECT name FROM staff NATURAL JOIN teams", "JOIN ON"),
        ("SELECT j.home FROM (staff CROSS JOIN tags) j", "JOIN ON"),
        ("SELECT site FROM photos", "must include id, path"),
        ("SELECT id, upper(path) AS path FROM photos", "must include path"),
        ("SELECT s.id, p.path FROM photos p, staff s", "must include id"),
        ("WITH a AS (SELECT * FROM photos) SELECT b.y FROM (SELECT * FROM a) b(x, y)", "must include id"),
        ("SELECT id, path FROM photos UNION ALL SELECT id, site FROM photos", "must include path"),
        ("SELECT count(*) FROM photos WHERE site = 'quay'", "photos.site with text by ILIKE"),
        ("SELECT count(*) FROM photos p WHERE 'quay' <> trim(p.site)", "ILIKE"),
        ("WITH a(s) AS (SELECT site FROM photos) SELECT count(*) FROM a WHERE s IN ('quay')", "ILIKE"),
        ("SELECT count(*) FROM (SELECT site AS s FROM photos) a WHERE s NOT LIKE 'q%'", "ILIKE"),
        (f"SELECT p.id, path {JOINED}", "SELECT DISTINCT"),
        (
            "WITH t AS (SELECT * FROM tags) SELECT id, path FROM photos, t WHERE photo_id = id",
            "SELECT DISTINCT",
        ),
        (f"SELECT count(*) {JOINED}", r"count\(DISTINCT"),
    ],
)
def test_a_broken_rule_is_refused_with_the_way_to_mend_it(house, sql, said):
    for run in (lambda: house.query(sql, mend=True), lambda: house.audit(sql)):
        with pytest.raises(DescribedError, match=said) as caught:
            run()
        assert caught.value.without_values == str(caught.value)


@pytest.mark.parametrize(
    ("sql", "rows"),
    [
        ("SELECT name, t.home, 'home' AS home FROM staff JOIN teams t USING (id)", 1),
        ("SELECT home FROM teams WHERE id IN (SELECT id FROM staff)", 1),
        ("WITH staff AS (SELECT * FROM teams) SELECT home FROM staff", 1),
        ("SELECT * FROM (SELECT count(*) FROM staff) a", 1),
        ("WITH a AS (SELECT id AS n, path AS file FROM photos WHERE site ILIKE 'quay') SELECT * FROM a", 1),
        ("SELECT site, count(*) FROM photos GROUP BY site", 2),
        (f"SELECT DISTINCT p.id, path {JOINED}", 1),
        (f"SELECT count(DISTINCT p.id), count(label) {JOINED}", 1),
        ("SELECT id, path FROM photos JOIN (SELECT DISTINCT photo_id FROM tags) t ON photo_id = id", 1),
        (f"SELECT name FROM staff WHERE id IN (SELECT p.id {JOINED})", 1),
    ],
)
def test_a_query_that_keeps_the_rules_runs(house, sql, rows):
    assert house.query(sql)[0].rows == rows


@pytest.mark.parametrize(
    "sql",
    [
        "FROM staff",
        "SELECT #3 FROM staff",
        "SELECT COLUMNS('h.*') FROM staff",
        "SELECT count(COLUMNS('h.*')) FROM staff",
        "SELECT home.upper() FROM staff",
        "SELECT s['ho' || 'me'] FROM staff s",
        "SELECT main.staff FROM staff",
        "SELECT * EXCLUDE (teams.home) FROM staff, teams",
        "SELECT [x || home FOR x IN ['a']] FROM staff",
        "SELECT list_transform(['a'], x -> x || home) FROM staff",
        "SUMMARIZE staff",
        "UNPIVOT staff ON name",
        "SELECT x FROM staff UNPIVOT (x FOR y IN (name))",
        "FROM 'staff'",
    ],
)
def test_duckdbs_own_ways_to_a_forbidden_column_are_refused(sources, sql):
    with Workspace(sources, rules=RULES) as workspace, pytest.raises(DescribedError, match=r"[Rr]estricted"):
        workspace.query(sql)


def test_a_star_may_exclude_the_forbidden_columns_but_no_program_may_run(sources):
    with Workspace(sources, rules=RULES) as workspace:
        assert workspace.query("SELECT * EXCLUDE (home) FROM staff")[0].columns == ("id", "name")
        with pytest.raises(DescribedError, match="only in SQL"):
            workspace.files()


def test_select_star_is_refused_wherever_it_gives_columns(ruled_by):
    with ruled_by(HouseRules(no_select_star=True)) as workspace:
        for sql in ("SELECT * FROM tags", "SELECT label FROM (SELECT t.* FROM tags t) a"):
            with pytest.raises(DescribedError, match=r"no SELECT \*"):
                workspace.query(sql)
        assert workspace.query("SELECT count(*) FROM tags WHERE EXISTS (SELECT * FROM tags)")[0].rows == 1


def test_a_forbidden_column_is_in_no_profile_match_or_remark(house):
    assert "Zanzibar" not in house.catalog().model_dump_json()
    assert [match.value for match in house.match_values("Ines in Zanzibar")] == ["Ines"]
    assert "home" not in house.query("SELECT id FROM staff WHERE name = 'Zanzibar'")[0].remarks


def test_neither_a_guard_nor_a_variant_breaks_a_rule(house):
    assert house.query("SELECT id, path, site FROM photos", columns=("site",))[0].columns == (
        "id",
        "path",
        "site",
    )
    readings = [variant.reading for variant in house.variants(f"SELECT DISTINCT p.id, path {JOINED}")]
    assert readings == ["rows with no match in tags kept"]


def test_a_misspelt_column_is_an_error_and_an_absent_table_a_notice(ruled_by):
    with pytest.raises(ConfigError, match="has no column hoem"):
        ruled_by(HouseRules(tables={"staff": {"forbidden": ["hoem"]}}))
    with ruled_by(HouseRules(preferred_views={"sums": "Totals."})) as workspace:
        assert "The house rules name sums, which is not among the tables." in workspace.catalog().notices


def test_the_team_is_told_each_rule_with_placeholders_filled_in():
    rules = HouseRules(
        glossary={"recent": 'Since {week_start},\nlike {{a}} or {"b": 1}.'}, tables=RULES.tables
    )
    lines = rules.as_knowledge(date(2025, 3, 6)).splitlines()
    assert lines[0] == '- **recent**: Since 2025-03-03, like {a} or {"b": 1}.'
    assert [line.split()[1] for line in lines[1:]] == ["A", "Compare", "When", "These"]
    assert HouseRules().as_knowledge() == ""


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ({"notes": ["Until {tomorow}."]}, "unknown placeholder {tomorow}"),
        ({"tables": {"t": {"forbiden": ["a"]}}}, "forbiden"),
        ({"tables": {"t": {"forbidden": ["a"], "required": ["A"]}}}, "both required and forbidden"),
    ],
)
def test_bad_rules_are_refused(given, said):
    with pytest.raises(ValidationError, match=said):
        HouseRules(**given)
