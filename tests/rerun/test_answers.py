import asyncio
import json

import pandas as pd
import pytest

import mas as api
from mas.journal.open import read_history
from mas.replay.verify import Grade, replay_run
from tests.rerun.saved import FEBRUARY, JANUARY, MARCH, PAID, answered, months, rerun, said, write
from tests.scripted import Ran, submit
from tests.traces.runs import mas


def program(code):
    return [{"action": "python", "code": code}, submit("")]


@pytest.fixture(scope="module")
def parent(tmp_path_factory):
    reply = submit(PAID, readings=[{"reading": "open orders count", "sql": "SELECT sum(amount) FROM sales"}])
    files = months(1, 2) | {"knowledge.md": "## sales\n- **amount**: In euros.\n"}
    return asyncio.run(answered(tmp_path_factory.mktemp("parent"), reply, files))


def test_an_sql_answer_takes_in_the_new_months_file_with_the_model_server_off(parent, tmp_path, monkeypatch):
    monkeypatch.setenv("MODEL_API_URL", "http://127.0.0.1:9/v1")
    data, out = write(tmp_path / "data", months(1, 2, 3)), tmp_path / "out"
    done = mas("rerun", parent.run, "--data", data, "--out", out)
    assert done.exit_code == 0
    assert "New: sales_2024-03.csv" in done.stdout
    assert "Table sales: 6 → 9 rows" in done.stdout
    assert "revenue 680 → 1020 (+50.0%)" in done.stdout
    assert "1020; 1210 if open orders count" in done.stdout
    trace = Ran(out).trace
    assert (trace["status"], trace["usage"]["model_calls"]) == ("approved", 0)
    assert trace["changes"]["result"]["rows"] == [{"before": ["680"], "after": ["1020"]}]
    summary, parents = (json.loads((run / "summary.json").read_bytes()) for run in (out, parent.run))
    assert summary["parent"] == {"run": "run", "digest": parents["digest"]}
    assert read_history(out, "task_1").header.parent.head == parent.trace["journal_head"]
    assert asyncio.run(replay_run(out, data=data)).grade == Grade.EXACT
    for command in ("audit", "export", "view"):
        assert mas(command, out).exit_code == 0


@pytest.mark.parametrize(
    ("march", "cause"),
    [
        (MARCH.replace("amount", "total"), "sales_2024-03.csv lacks amount"),
        ("day,region,state\n2024-03-05,West,paid\n", "amount of sales has gone from sales_2024-03.csv"),
        (MARCH.replace("0,", "000,"), "amount has changed its meaning in sales_2024-03.csv"),
        (MARCH.replace("paid", "PAID"), "state has changed its meaning in sales_2024-03.csv"),
        (MARCH.replace("paid", "1").replace("open", "0"), "state has changed its meaning"),
        (MARCH.replace("90", "ninety"), "it held numbers, and now holds text"),
        ("", "sales_2024-03.csv could not be loaded"),
    ],
)
async def test_a_new_file_that_would_give_a_wrong_answer_fails_with_the_cause(parent, march, cause):
    ran = await rerun(parent, months(1, 2) | {"sales_2024-03.csv": march})
    assert (ran.status, ran.prediction) == ("failed", None)
    assert cause in ran.trace["reason"]


def test_the_command_exits_1_when_a_column_has_gone(parent, tmp_path):
    data = write(
        tmp_path / "data", {name: text.replace("state", "kind") for name, text in months(1, 2).items()}
    )
    done = mas("rerun", parent.run, "--data", data, "--out", tmp_path / "out")
    assert done.exit_code == 1
    assert "The column state of sales has gone" in done.stderr
    assert asyncio.run(replay_run(tmp_path / "out")).grade == Grade.EXACT


@pytest.mark.parametrize(
    "march",
    [
        MARCH.replace("90", "90.25"),
        MARCH.replace("250", "950"),
        MARCH.replace("open", "paid"),
        "day,region,amount,state\n2024-03-05,West,2,open\n",
        "Day,Region,Amount,State,note\n2024-03-05,West,90,paid,late\n",
    ],
)
async def test_an_ordinary_month_is_not_taken_for_a_change_of_meaning(parent, march):
    assert (await rerun(parent, months(1, 2) | {"sales_2024-03.csv": march})).status == "approved"


async def test_a_column_that_is_documented_otherwise_fails_and_a_new_rule_is_a_doubt(parent):
    cents = await rerun(parent, months(1, 2) | {"knowledge.md": "## sales\n- **amount**: In cents.\n"})
    assert "amount of sales has changed its meaning" in cents.trace["reason"]
    files = months(1, 2) | {
        "knowledge.md": "## sales\n- **amount**: In euros.\n\nRevenue leaves out the South.\n"
    }
    ruled = await rerun(parent, files)
    assert (ruled.status, "leaves out the South" in said(ruled)) == ("best_effort", True)
    assert (await rerun(ruled, files, strict=True)).status == "rejected"
    assert (await rerun(ruled, months(1, 2))).status == "approved"


async def test_the_steward_checks_the_new_rows(parent):
    ran = await rerun(
        parent,
        months(1, 2) | {"sales_2024-03.csv": MARCH.replace("250", "-9999") + "2024-03-29,West,-9999,paid\n"},
    )
    (defect,) = (caveat for caveat in ran.trace["caveats"] if caveat["by"] == "steward")
    assert (ran.status, defect["figures"]["alternative"]) == ("best_effort", "770")


UNION = 'SELECT sum(amount) FROM (FROM "sales_2024-01" UNION ALL FROM "sales_2024-02") AS everything'
FIRST = 'SELECT sum("sales_2024-01".amount) FROM "sales_2024-01"'
LOOP = "result = sum(table(name).amount.sum() for name in ['sales_2024-01', 'sales_2024-02'])"


@pytest.mark.parametrize(
    ("code", "before", "after", "total"),
    [
        (UNION, (1, 2), (1, 2, 3), "1210"),
        (UNION, (1, 2), (2, 3), "710"),
        (FIRST, (1,), (1, 2), "830"),
        (FIRST, (1,), (2,), "330"),
        ("SELECT sum(amount) FROM sales", (1, 2), (3,), "380"),
    ],
)
async def test_a_query_that_named_every_file_reads_the_files_of_today(tmp_path, code, before, after, total):
    ran = await rerun(await answered(tmp_path, code, months(*before)), months(*after))
    assert (ran.status, ran.prediction[1]) == ("approved", total)
    assert ran.trace["changes"]["code_before"] == code


async def test_a_file_that_the_question_names_is_kept_and_the_new_one_is_pointed_out(tmp_path):
    parent = await answered(tmp_path, FIRST, months(1), "Sales in January?")
    ran = await rerun(parent, months(1, 2))
    assert (ran.prediction[1], "leaves out sales_2024-02.csv" in said(ran)) == ("500", True)


async def test_a_query_that_treats_each_file_in_its_own_way_needs_a_model(tmp_path):
    code = 'SELECT 1, amount FROM "sales_2024-01" UNION ALL SELECT 2, amount FROM "sales_2024-02"'
    ran = await rerun(await answered(tmp_path, code, months(1, 2)), months(1, 2, 3))
    assert "takes a model to add sales_2024-03.csv" in ran.trace["reason"]


async def test_a_python_answer_is_computed_again_and_so_is_its_rerun(tmp_path):
    code = "d = table('sales_2024-01')\nresult = d.groupby('region', as_index=False).amount.median()"
    parent = await answered(tmp_path, program(code), months(1))
    ran = await rerun(parent, months(1, 2))
    assert ran.prediction == ["region,amount", "North,120.0", "South,80.0"]
    again = await rerun(ran, months(1, 2, 3))
    change = again.trace["changes"]["result"]
    assert (change["keys"], change["added"], change["changed"]) == (["region"], 1, 2)
    assert (await replay_run(again.run)).grade == Grade.EXACT


async def test_a_program_that_loops_over_every_file_gets_the_new_one(tmp_path):
    parent = await answered(tmp_path, program(LOOP), months(1, 2))
    assert (await rerun(parent, months(1, 2, 3))).prediction[1] == "1210"


async def test_last_month_written_as_dates_is_put_in_doubt(tmp_path):
    code = "SELECT sum(amount) FROM sales WHERE day >= DATE '2024-02-01' AND day < DATE '2024-03-01'"
    ran = await rerun(await answered(tmp_path, code, months(1, 2), "Sales last month?"), months(1, 2, 3))
    assert (ran.status, "2024-02-01" in said(ran)) == ("best_effort", True)


async def test_a_join_that_now_multiplies_rows_is_put_in_doubt(tmp_path):
    code = "SELECT sum(amount) FROM sales JOIN regions USING (region) WHERE manager = 'Ada'"
    files = {"sales.csv": JANUARY, "regions.csv": "region,manager\nNorth,Ada\nSouth,Ada\nEast,Bo\n"}
    parent = await answered(tmp_path, code, files)
    assert (
        await rerun(parent, files | {"regions.csv": files["regions.csv"] + "North,Ada\n"})
    ).status == "best_effort"


async def test_the_stewards_layout_is_carried_over_to_a_longer_page(tmp_path):
    costs = "item,cost\nFuel,10\nTyres,20\nRent,40\nPower,30\nAllt,100\n"
    settle = {"steward": [{"tables": [{"header": "1", "rows": "2-", "totals": "6"}]}]}
    code = "SELECT sum(cost) FROM costs"
    parent = await answered(tmp_path, code, {"costs.csv": costs}, "All costs?", settle, effort="standard")
    longer = costs.replace("Allt,100", "Oil,5\nTolls,15\nAllt,120")
    ran = await rerun(parent, {"costs.csv": longer})
    assert ran.prediction[1] == "120"
    assert (await rerun(ran, {"costs.csv": costs})).prediction[1] == "100"
    other = await rerun(parent, {"costs.csv": longer.replace("Allt", "Zbir")})
    assert "needs a model: costs.csv is not laid out" in other.trace["reason"]


async def test_a_table_from_a_document_is_kept_until_a_document_is_new_or_changed(tmp_path):
    rates = "# Rates\n\n| region | rate |\n|---|---|\n| North | 2 |\n| South | 3 |\n"
    files = {"sales.csv": JANUARY, "rates.md": rates}
    code = "SELECT sum(amount * rate) FROM sales JOIN rates USING (region)"
    parent = await answered(tmp_path, code, files, "Amount times rate?")
    assert (await rerun(parent, files | {"sales.csv": FEBRUARY})).prediction[1] == "730"
    for name in ("rates.md", "memo.md"):
        ran = await rerun(parent, files | {name: rates.replace("2", "4")})
        assert ran.status == "failed"
        assert "needs a model" in ran.trace["reason"]
        assert name in ran.trace["reason"]


async def test_schema_only_and_house_rules_carry_over(tmp_path):
    parent = await answered(tmp_path, PAID, months(1, 2), privacy="schema-only")
    ran = await rerun(parent, months(1, 2, 3))
    assert ran.prediction[1] == "1020"
    assert "West" not in (ran.run / "task_1/journal.jsonl").read_text()


def test_the_function_takes_dataframes(parent, tmp_path):
    frame = pd.DataFrame(
        {"day": pd.to_datetime(["2024-04-01"] * 2), "amount": [100, 70], "state": ["paid", "open"]}
    )
    answer = api.rerun(parent.run, {"sales": frame}, out=tmp_path / "out").answers["task_1"]
    assert answer.frame.to_dict("list") == {"revenue": [100]}
    assert answer.changes["result"]["changed"] == 1


def test_bad_usage_writes_nothing(parent, tmp_path):
    data = write(tmp_path / "data", months(1))
    for arguments, cause in (
        ((tmp_path, "--data", data), "is not a run"),
        ((parent.run, "--data", tmp_path / "none"), "does not exist"),
        ((parent.run, "--data", data, "--task", "9"), "has no task task_9"),
        ((parent.run, "--data", data, "--out", parent.run), "already holds a run"),
        ((parent.run, "--data", data, "--out", data / "run"), "among the inputs"),
    ):
        done = mas("rerun", *arguments)
        assert (done.exit_code, cause in done.stderr) == (2, True)
    assert [path.name for path in tmp_path.rglob("*")] == ["data", "sales_2024-01.csv"]


@pytest.mark.parametrize(
    ("code", "question", "status"),
    [
        ("SELECT sum(amount) FROM sales WHERE month(day) = 2", "Sales last month?", "best_effort"),
        ('SELECT sum(amount) FROM "sales_2024-02"', "Sales last month?", "best_effort"),
        ('SELECT sum(amount) FROM "sales_2024-02"', "Sales in the newest file?", "best_effort"),
        ("SELECT sum(amount) FROM sales WHERE day <= '2024-02-29'", "Sales so far in 2024?", "best_effort"),
        ("SELECT sum(amount) FROM sales WHERE day >= '2024-01-01'", "Sales so far in 2024?", "approved"),
        (
            f"{PAID} AND day > (SELECT max(day) - INTERVAL 1 month FROM sales) AND amount > 0",
            "Last month?",
            "approved",
        ),
        ("SELECT sum(amount) FROM sales WHERE month(day) = 2", "Sales in February?", "approved"),
        ('SELECT sum(amount) FROM "sales_2024-02"', "Sales in February?", "approved"),
        ("SELECT sum(amount) FROM sales WHERE day < '2024-04-01'", "Sales in the first quarter?", "approved"),
    ],
)
async def test_a_period_that_stays_behind_is_in_doubt_in_every_later_rerun(tmp_path, code, question, status):
    ran = await rerun(await answered(tmp_path, code, months(1, 2), question), months(1, 2, 3))
    assert (ran.status, (await rerun(ran, months(1, 2, 3))).status) == (status, status)


async def test_a_misnamed_file_is_a_doubt_until_it_is_read(parent):
    files = months(1, 2) | {"sales_2024-03_final.csv": MARCH}
    ran = await rerun(parent, files)
    later = await rerun(ran, files | {"sales_2024-04.csv": MARCH.replace("-03-", "-04-")})
    for each in (ran, later):
        assert (each.status, "sales_2024-03_final.csv" in said(each)) == ("best_effort", True)
    mended = await rerun(later, months(1, 2, 3))
    assert (mended.status, mended.prediction[1]) == ("approved", "1020")


@pytest.mark.parametrize("amounts", [range(-130, -100), [0] * 30, [-9999, -9999, 90, 40]])
async def test_a_month_of_bad_amounts_is_a_doubt_until_it_is_replaced(parent, amounts):
    rows = "".join(f"2024-03-{day:02},West,{amount},paid\n" for day, amount in enumerate(amounts, 1))
    files = months(1, 2) | {"sales_2024-03.csv": f"day,region,amount,state\n{rows}"}
    ran = await rerun(parent, files)
    again = await rerun(ran, files)
    assert (ran.status, again.status) == ("best_effort", "best_effort")
    assert (await rerun(again, months(1, 2, 3))).status == "approved"


async def test_a_new_label_in_a_growing_file_is_pointed_out(tmp_path):
    parent = await answered(tmp_path, PAID, {"sales.csv": JANUARY})
    ran = await rerun(parent, {"sales.csv": f"{JANUARY}2024-02-02,North,50,settled\n"})
    assert "New: 'settled'" in said(ran)


@pytest.mark.parametrize(
    ("rule", "status"),
    [
        ("Leave out the West.", "best_effort"),
        ("Exclude test accounts.", "best_effort"),
        ("Ignore the Lisbon depot.", "approved"),
    ],
)
def test_a_new_rule_that_leaves_out_rows_of_what_was_read_is_a_doubt(
    parent, tmp_path, monkeypatch, rule, status
):
    monkeypatch.chdir(tmp_path)
    data = write(tmp_path / "data", months(1, 2, 3) | {"depots.csv": "city,bays\nLisbon,3\nPorto,4\n"})
    api.remember(data, rule)
    assert api.rerun(parent.run, data, out=tmp_path / "out").answers["task_1"].status == status


def test_the_command_reads_the_rules_file_that_it_is_given(parent, tmp_path):
    data, rules = write(tmp_path / "data", months(1, 2, 3)), tmp_path / "kept.toml"
    mas("remember", data, "Leave out the West.", "--rules", rules)
    done = mas("rerun", parent.run, "--data", data, "--out", tmp_path / "out", "--rules", rules)
    assert (done.exit_code, Ran(tmp_path / "out").status) == (0, "best_effort")
