import pytest
import sqlglot

from mas.data.checks.constants import is_constant_program, is_constant_query


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT max(42) FROM t",
        "SELECT 42 + 0 * count(*) FROM t",
        "SELECT 42 + sum(a) * 0.0 FROM t",
        "SELECT 'Oslo', 6 * 7 FROM t LIMIT 1",
        "SELECT 42 FROM t WHERE a > 1 LIMIT 1",
        "SELECT any_value('Oslo') FROM t GROUP BY a",
        "WITH s AS (SELECT 42 AS n) SELECT DISTINCT n FROM s, t",
        "SELECT * FROM (SELECT min(42) AS n FROM t)",
        "SELECT (SELECT max(42) FROM t)",
        "SELECT 1.5 FROM t UNION SELECT 2.5 FROM t",
        "SELECT DISTINCT v.n FROM (VALUES (42)) AS v(n), t",
    ],
)
def test_a_query_whose_values_are_typed_in_is_constant(sql):
    assert is_constant_query(sqlglot.parse_one(sql, "duckdb"))


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT count(*) FROM t",
        "SELECT sum(1) FROM t",
        "SELECT 0.5 * sum(a) + 0 * max(a) FROM t",
        "FROM t",
        "SELECT 42, a FROM t",
        "SELECT 'yes' FROM t WHERE a > 1 LIMIT 1",
        "SELECT 'yes' FROM (SELECT a FROM t WHERE a > 1)",
        "SELECT EXISTS (SELECT 1 FROM t WHERE a > 1)",
        "SELECT CASE WHEN EXISTS (SELECT 7 FROM t) THEN 5 ELSE 6 END",
        "SELECT 5 IN (SELECT a FROM t)",
        "SELECT (SELECT max(a) FROM t) / 2",
        "WITH s AS (SELECT 1 AS n FROM t) SELECT sum(n) FROM s",
        "WITH s AS (SELECT 42 AS n) SELECT n * a FROM s, t",
        "SELECT y FROM (VALUES (2023), (2024)) AS v(y) WHERE y NOT IN (SELECT a FROM t)",
        "WITH s AS (SELECT 5 AS n UNION SELECT 6) SELECT n FROM s JOIN t ON t.a = n",
        "SELECT 2023 AS y FROM t WHERE a > 1 UNION SELECT 2024 FROM t WHERE a > 2",
        "SELECT 5 EXCEPT SELECT a FROM t",
        "SELECT row_number() OVER () FROM t",
        "SELECT max(COLUMNS(*)) FROM t",
        "SELECT u FROM t, unnest(t.a) AS x(u)",
        "PIVOT t ON a USING sum(b)",
        "FROM (SUMMARIZE t)",
    ],
)
def test_a_query_that_depends_on_the_data_is_not(sql):
    assert not is_constant_query(sqlglot.parse_one(sql, "duckdb"))


@pytest.mark.parametrize(
    ("code", "constant"),
    [
        ("t = table('t')\nprint(t.a.sum())\nresult = pd.DataFrame({'n': [42]})", True),
        ("t = table('t')\nn = 42\nprint(n, t)\nresult = pd.DataFrame({'n': [n]})", True),
        ("result = pd.DataFrame({'n': [42 + 0 * len(table('t'))]})", True),
        ("t = table('t')\nn = len(t)\nresult = pd.DataFrame({'n': [n]})", False),
        ("rows = []\nfor a in sql('FROM t').a:\n    rows.append(1)\nresult = pd.DataFrame(rows)", False),
        ("said = 'no'\nif len(table('t')):\n    said = 'yes'\nresult = pd.DataFrame([said])", False),
        ("result = pd.DataFrame()\nresult['n'] = table('t').a", False),
        ("def load():\n    return table('t')\nresult = load()", False),
        ("m = Model()\nm.fit(table('t'))\nresult = pd.DataFrame(m.coef_)", False),
        ("m = Model()\nfitted = m.fit(table('t'))\nresult = pd.DataFrame(m.coef_)", False),
        ("def keep(x):\n    rows.append(x)\nrows = []\nkeep(table('t'))\nresult = pd.concat(rows)", False),
    ],
)
def test_a_program_is_constant_if_no_table_flows_into_its_result(code, constant):
    assert is_constant_program(code) == constant
