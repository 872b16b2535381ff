"""The checks of the data that an answer used."""

import pytest

from mas.config.data import HouseRules
from mas.data.backends.duckdb.workspace import Workspace
from mas.data.checks.defects import inspection
from tests.defective import FOUND, MEAN, MENDED, QUIET, SCRIPT, TOTAL
from tests.workspace.conftest import store

ONLY_DUCKDB = """
CREATE TABLE euros AS SELECT i AS id, if(i % 5 = 0, '1.200,50 €', '10.25') AS paid FROM range(50) t(i);
CREATE TABLE days AS SELECT i AS id, if(i % 5 = 0, '25/03/2024', '2024-03-01') AS seen FROM range(50) t(i);
CREATE TABLE extremes AS SELECT i AS id,
    coalesce(['inf', 'nan', '-inf', '1e308', '-1e308', '5e-324'][i]::DOUBLE, i) AS size,
    coalesce(['infinity', '0001-01-01', '12000-01-01', '0044-03-15 (BC)'][i]::DATE,
        DATE '9999-01-01' + i::INT) AS seen
    FROM range(60) t(i);
CREATE TABLE tickets AS SELECT i AS id, TIMESTAMP '2024-01-01 12:00' + to_days(i::INT) AS opened,
    (opened + to_hours(if(i % 10 = 0, -2, 30 + i)))::TIMESTAMP_NS AS closed FROM range(50) t(i);
CREATE TABLE flat AS SELECT unnest([1, 2, 4, 4, 4, 4, 6, 7, 8, 11, 20, 20, 21, 23, 24, 26, 30, 31, 31, 34,
    43, 45, 46, 47, 49, 50, 51, 54, 54, 56, 56, 57, 59, 59, 60, 62, 63, 65, 67, 68, 68, 68, 69,
    72, 72, 78, 79, 83, 89, 90]) AS age;
CREATE TABLE "Odd ""Name" AS SELECT id, amount AS "it's {0}", [id] AS list FROM coded;
"""


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    return store(tmp_path_factory.mktemp("defects") / "data.duckdb", SCRIPT + ONLY_DUCKDB)


@pytest.fixture(scope="module")
def data(sources):
    with Workspace(sources) as workspace:
        yield workspace


def figure(data, sql):
    return float(data.query(sql)[0].preview[0][0])


@pytest.mark.parametrize(("table", "kind", "rows", "sql", "clean"), MENDED, ids=[case[0] for case in MENDED])
def test_without_the_defect_the_answer_is_that_of_the_clean_table(data, table, kind, rows, sql, clean):
    (defect,) = data.defects(sql.format(table)).defects
    assert (defect.kind, defect.rows) == (kind, rows)
    assert figure(data, defect.code) == pytest.approx(figure(data, sql.format(clean)))


@pytest.mark.parametrize(("kind", "rows", "sql"), FOUND)
def test_a_defect_that_changes_the_answer_is_found_with_its_rows(data, kind, rows, sql):
    assert [(defect.kind, defect.rows) for defect in data.defects(sql).defects] == [(kind, rows)]


@pytest.mark.parametrize("sql", QUIET)
def test_nothing_is_said_where_no_defect_changes_the_answer(data, sql):
    check = data.defects(sql)
    assert (check.defects, check.finished) == ((), True)


def test_a_value_that_another_branch_reads_is_not_lost(data):
    sql = "SELECT avg(CASE WHEN paid = '{}' THEN 1200.5 ELSE TRY_CAST(paid AS DOUBLE) END) FROM euros"
    assert data.defects(sql.format("1.200,50 €")).defects == ()
    assert [defect.kind for defect in data.defects(sql.format("other")).defects] == ["cast"]


def test_times_of_different_precision_are_compared_as_times(data):
    (defect,) = data.defects("SELECT avg(epoch(closed) - epoch(opened)) FROM tickets").defects
    assert (defect.kind, defect.rows) == ("contradiction", 5)


def test_the_low_end_of_evenly_spread_values_is_no_slip(data):
    assert data.defects("SELECT avg(age) FROM flat").defects == ()


@pytest.mark.parametrize(("table", "clean"), [("skewed_cents", "skewed"), ("wide_slip", "wide")])
def test_a_slip_is_found_where_it_overlaps_a_long_tail(data, table, clean):
    (defect,) = data.defects(TOTAL.format(table)).defects
    assert figure(data, defect.code) == pytest.approx(figure(data, TOTAL.format(clean)), rel=0.1)


@pytest.mark.parametrize(
    ("sql", "mended"),
    [
        ("SELECT sum(TRY_CAST(paid AS DOUBLE)) FROM euros", 40 * 10.25 + 10 * 1200.5),
        ("SELECT count(*) FROM days WHERE month(TRY_CAST(seen AS DATE)) = 3", 50),
    ],
)
def test_values_that_a_cast_loses_are_read_as_they_are_written(data, sql, mended):
    (defect,) = data.defects(sql).defects
    assert (defect.kind, defect.rows, figure(data, defect.code)) == ("cast", 10, mended)


@pytest.mark.parametrize("output", ["min(size)", "count(*), max(seen)"])
def test_extreme_values_do_not_stop_the_checks(data, output):
    assert data.defects(f"SELECT {output} FROM extremes WHERE seen > DATE '0100-01-01'").finished


def test_names_stay_names(data):
    (defect,) = data.defects('SELECT avg("it\'s {0}") FROM (SELECT * FROM "Odd ""Name") -- note').defects
    assert figure(data, defect.code) == figure(data, MEAN.format("coded") + " WHERE amount > 0")


def test_the_checks_stop_at_their_allowance_of_queries_and_say_so(data, monkeypatch):
    monkeypatch.setattr(inspection, "MAX_QUERIES", 2)
    assert not data.defects(MEAN.format("coded")).finished


def test_rows_that_may_differ_in_a_forbidden_column_are_not_called_repeats(sources):
    with Workspace(sources, rules=HouseRules(tables={"twice": {"forbidden": ["id"]}})) as data:
        assert data.defects(TOTAL.format("twice")).defects == ()
