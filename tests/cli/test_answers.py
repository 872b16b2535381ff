"""How an answer reads in a terminal, where its caveats appear, and choosing one of its alternatives."""

import json

import pytest
import sqlglot

import mas
from mas.cli.numbers import readable
from mas.data.sql.wrapping import wrap_sql
from tests.scripted import RIGHT, TEAM, WRONG, Ran, Scripted, objection, submit
from tests.serving import serving

DATA = "tasks/task_1/context"
READING = "460; 540 if open orders count."


def torn(**lines):
    readings = [{"reading": "open orders count", "sql": WRONG}]
    return Scripted(
        TEAM, executor=[submit(RIGHT, assumptions=["Amounts are net."], readings=readings)], **lines
    )


def test_a_run_gives_its_caveats_in_the_terminal_its_files_and_the_api(invoke, tmp_path):
    with serving(torn()) as url:
        result = invoke("run", "tasks", "--out", "run", "--base-url", url, "--runtime", "inline")
    assert f"      460\n  Reading: {READING}\n  Assumed: Amounts are net.\n\n" in result.stdout
    summary = json.loads((tmp_path / "run/summary.json").read_bytes())["tasks"]["task_1"]
    answer = mas.open_run("run").answers["task_1"]
    for caveats in (summary["caveats"], Ran(tmp_path / "run").trace["caveats"], answer.caveats):
        told = [(caveat["kind"], caveat["text"]) for caveat in caveats]
        assert told == [("reading", READING), ("assumption", "Amounts are net.")]
    assert answer._repr_html_().count("open orders count") == 1

    analysts = json.loads(invoke("audit", "run", "--json").stdout)["analysts"]
    paid = {role: (a["usage"]["model_calls"], a["caveats"]) for role, a in analysts.items()}
    assert (paid["executor"], paid["result_critic"], paid["auditor"]) == ((1, 2), (1, 0), (0, 0))


@pytest.mark.parametrize("effort", ["standard", "high"])
def test_a_chosen_alternative_is_released_as_it_was_shown_whatever_is_objected(invoke, tmp_path, effort):
    model = torn(result_critic=[{"objections": []}, objection("Only paid orders count.")])
    with serving(model) as url:
        flags = ("--session", "s", "--base-url", url)
        first = invoke("ask", DATA, "Revenue?", *flags)
        refused = invoke("ask", DATA, "/use 2", *flags)
        chosen = invoke("ask", DATA, *flags, "--json", "--effort", effort, input="/use 1\n")
    assert f"Reading [1]: {READING}" in first.stdout
    assert (refused.exit_code, "number of an alternative: 1" in refused.stderr) == (2, True)
    answer = json.loads(chosen.stdout)
    assert (answer["rows"], answer["sql"], answer["status"]) == ([["540"]], WRONG, "best_effort")
    assert [caveat["text"] for caveat in answer["caveats"]] == [
        "Only paid orders count.",
        "540; 460 if it is read as before.",
        "As you chose, this is the answer if open orders count.",
        "Before that choice: Amounts are net.",
    ]
    digest = json.loads((tmp_path / "runs/s/summary.json").read_bytes())["digest"]
    assert chosen.stderr.endswith(f"Digest: {digest}\n")
    assert (invoke("replay", "runs/s").exit_code, invoke("audit", "runs/s").exit_code) == (0, 0)


@pytest.mark.parametrize(
    ("name", "kind", "cells", "shown"),
    [
        ("total", "BIGINT", ["1234567", "-5", None], ["1,234,567", "-5", None]),
        ("price", "DOUBLE", ["1234.5", "0.30000000000000004", "2.25"], ["1,234.50", "0.30", "2.25"]),
        ("mean", "DOUBLE", ["33.333333333333336", "inf"], ["33.3333", "inf"]),
        ("rounded", "DOUBLE", ["0.123456"], ["0.123456"]),
        ("share", "DOUBLE", ["0.000012345678"], ["0.00001235"]),
        ("p", "DOUBLE", ["1.234567e-30", "0.5"], ["1.235e-30", "0.5"]),
        ("exact", "DECIMAL(38,2)", ["12345678901234567.89"], ["12,345,678,901,234,567.89"]),
        ("founded", "INTEGER", ["1999", "2024"], ["1999", "2024"]),
        ("customerID", "BIGINT", ["1234567"], ["1234567"]),
        ("total", "VARCHAR", ["0012345"], ["0012345"]),
    ],
)
def test_amounts_are_formatted_and_labels_are_not(name, kind, cells, shown):
    assert readable(name, kind, cells) == shown


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT c.name, sum(o.amount) AS total FROM orders o LEFT JOIN customers c USING (id) GROUP BY 1",
        "SELECT 'a  from\n b' AS \"x  where y\", a IS DISTINCT FROM b -- why\nFROM t WHERE a::int > .5",
        "SELECT a, b, c, d, e, f, g /* from here */, $$ x  y $$, E'\\n z', DATE '2020-01-01' FROM t; -- end",
    ],
)
def test_a_wrapped_query_is_the_same_query_in_short_lines(sql):
    wrapped = wrap_sql(sql, 44)
    assert max(map(len, wrapped.split("\n"))) <= 44
    assert sqlglot.parse(wrapped, "duckdb") == sqlglot.parse(sql, "duckdb")
    assert wrapped.split() == sql.split()
