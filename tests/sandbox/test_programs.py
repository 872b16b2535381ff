import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from mas.data.sandbox import confinement
from mas.data.sandbox.child.program import _explain
from mas.data.sandbox.child.tables import Tables
from mas.errors import QueryError


def test_a_program_computes_over_the_workspace_with_scipy(run):
    code = """
from scipy import stats
orders = table("orders")
print("rank correlation", round(stats.spearmanr(orders.id, orders.amount).statistic, 2))
joined = sql('FROM orders JOIN "sales regions" USING (region)')
result = joined.groupby("head").agg({"amount": "sum", "day": "max"})
"""
    result, content = run(code, keep=True)
    assert content == b"head,amount,day\nAnn,40.0,2024-02-01\nBo,5.5,\n"
    assert (result.language, result.code, result.rows) == ("python", code, 2)
    assert (result.sources, result.remarks) == (("Orders", "sales regions"), "rank correlation -0.5")


def test_programs_run_side_by_side_and_a_probe_needs_no_result(run):
    code = "open('note', 'x').close(); print(len(table('Orders')) + {}); raise SystemExit"
    with ThreadPoolExecutor() as pool:
        (first, content), (second, _) = pool.map(run, [code.format(1), code.format(2)])
    assert (first.remarks, second.remarks) == ("4", "5")
    assert (first.columns, content) == ((), None)


def test_an_answer_needs_a_result(run):
    with pytest.raises(QueryError, match=r"set no `result`.*\nIt printed:\n42"):
        run("print(42)", keep=True)


def test_an_error_gives_its_line_and_the_output_but_no_path(run):
    code = "import os\nprint(os.getcwd(), pd.__file__)\ndef f():\n    return table('Orders')['total']\nf()"
    with pytest.raises(QueryError) as caught:
        run(code)
    assert str(caught.value).splitlines() == [
        "KeyError: 'total'",
        "Line 4: return table('Orders')['total']",
        "It printed:",
        ". <python>/pandas/__init__.py",
    ]


def test_a_syntax_error_gives_its_line():
    code = "a = 1\nb = (2"
    with pytest.raises(SyntaxError) as caught:
        compile(code, "<program>", "exec")
    assert _explain(caught.value, code) == "SyntaxError: '(' was never closed\nLine 2: b = (2"


def test_long_output_keeps_both_ends(run):
    result, _ = run("for n in range(5000): print(n)")
    assert result.remarks.startswith("0\n1\n")
    assert result.remarks.endswith("4999")
    assert "bytes left out" in result.remarks
    assert len(result.remarks) < 4100


def test_a_crash_is_an_error(run):
    with pytest.raises(QueryError, match="ended abruptly"):
        run("import os; os.abort()")


def test_without_confinement_nothing_runs_unless_asked(run, monkeypatch, tmp_path):
    monkeypatch.setattr(confinement, "unavailable", lambda: "No Landlock.")
    with pytest.raises(QueryError, match=r"switched off\. No Landlock"):
        run(f"open({str(tmp_path / 'ran')!r}, 'w')", confined=True)
    assert not (tmp_path / "ran").exists()


def test_an_unknown_system_is_reported_as_unavailable(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    assert "not on win32" in confinement.unavailable.__wrapped__()


@pytest.fixture
def workspace(tables):
    variables = {}
    located = {name: (str(path), inner) for name, (path, inner) in tables.items()}
    return Tables(located, variables, memory=2**28), variables


@pytest.mark.parametrize(
    ("query", "read"),
    [
        ("SELECT amount FROM ORDERS", {"Orders"}),
        ("SELECT 'Orders' AS amount", set()),
        ("WITH orders AS (SELECT 1) FROM orders", set()),
        ("WITH orders AS (FROM orders WHERE id > 1) FROM orders", {"Orders"}),
        ('SELECT o.amount FROM orders o JOIN "sales regions" USING (region)', {"Orders", "sales regions"}),
        ("PIVOT orders ON region USING count(*)", {"Orders"}),
        ("CREATE TABLE mine AS FROM main.orders; FROM mine, amount", {"Orders", "amount"}),
        ("DESCRIBE orders", {"Orders"}),
    ],
)
def test_only_the_tables_that_a_query_reads_are_its_sources(workspace, query, read):
    tables, _ = workspace
    assert len(tables.sql(query))
    assert tables.read == read


def test_a_query_can_name_the_programs_own_frames(workspace):
    tables, variables = workspace
    variables["big"] = tables.table("Orders").query("amount > 6")
    assert tables.sql("SELECT count(*) FROM big").iloc[0, 0] == 2


def test_a_misspelt_table_gets_the_nearest_names(workspace):
    tables, _ = workspace
    with pytest.raises(LookupError, match=r"no table 'ordrs'\. Nearest: Orders"):
        tables.sql("FROM ordrs")


def test_a_program_can_list_the_tables_and_use_scipy_without_importing_it(run):
    result, _ = run("result = (len(tables()), tables()[0], scipy.special.comb(4, 2))")
    assert (result.preview, result.sources) == ((("3", "Orders", "6.0"),), ())


@pytest.mark.slow
def test_statsmodels_and_scikit_learn_work_under_confinement(run):
    result, _ = run("""
import statsmodels.formula.api as smf
from sklearn.cluster import KMeans
from sklearn.ensemble import RandomForestRegressor
from sklearn.model_selection import cross_val_score
line = pd.DataFrame({"x": range(20), "y": range(0, 60, 3)})
scores = cross_val_score(RandomForestRegressor(5, n_jobs=-1), line[["x"]], line.y, cv=2, n_jobs=-1)
groups = KMeans(2, random_state=0).fit_predict(line)
result = (round(smf.ols("y ~ x", line).fit().params["x"], 6), len(scores), len(set(groups)))
""")
    assert (result.preview, result.remarks) == ((("3.0", "2", "2"),), "")
