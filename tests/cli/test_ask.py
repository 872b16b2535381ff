import json
import re

import openpyxl
import pandas as pd
import pytest

from tests.scripted import RIGHT, TEAM, Ran, Scripted, submit, text_of
from tests.serving import serving

DATA = "tasks/task_1/context"
TURNS = {
    "List the paid orders": ("Orders: paid", "state = 'paid'"),
    "Only those above 100": ("above 100", "amount > 100"),
    "Only the big ones": None,
    "Above 200": ("above 200", "amount > 200"),
    "List the open orders": ("Orders: open", "state = 'open'"),
}


def asked(prompt):
    return re.search(r"## Question\n(.*)", text_of(prompt))[1]


def resolves(prompt):
    """Knows of earlier turns only what its prompt says."""
    active = re.findall(r"Active filters: (.*)", text_of(prompt))
    filters = active[-1].split("; ") if active else []
    if not TURNS[asked(prompt)]:
        return {"restated": "Big ones?", "filters": filters, "rival_readings": ["By amount", "By count"]}
    filters.append(TURNS[asked(prompt)][0])
    return {"restated": ", ".join(filters), "filters": filters, "kind": "records"}


def solves(prompt):
    conditions = [
        turn[1]
        for said, turn in TURNS.items()
        if turn and (turn[0] in asked(prompt) or said == asked(prompt))
    ]
    return submit(f"SELECT order_id FROM orders WHERE {' AND '.join(conditions)} ORDER BY 1")


def ask(invoke, model, *arguments, **options):
    with serving(model) as url:
        return invoke("ask", DATA, *arguments, "--base-url", url, **options)


def test_a_five_turn_conversation_survives_a_restart_and_replays(invoke):
    unsure = {"ruling": "Unclear.", "settled": False, "ask_back": "Big by amount, or by count?"}
    model = Scripted(TEAM, resolver=resolves, executor=solves, synthesizer=unsure)
    said = list(TURNS)
    first = ask(invoke, model, "--session", "s", "--json", input="\n".join(said[:3]))
    second = ask(
        invoke, model, "--session", "s", "--json", input=f"{said[3]}\n/filters\n/clear\n/filters\n{said[4]}\n"
    )
    answers = [json.loads(line) for line in (first.stdout + second.stdout).splitlines()]
    assert [[row[0] for row in answer["rows"]] for answer in answers] == [
        ["1", "3", "4"],
        ["1", "3"],
        [],
        ["3"],
        ["2"],
    ]
    assert answers[2]["stop"] == {"kind": "ambiguous", "text": "Big by amount, or by count?"}
    assert "Orders: paid; above 100; above 200\nCleared.\nNo filter is active." in second.stderr
    assert "came from: SELECT order_id FROM orders WHERE state = 'paid' ORDER BY 1" in model.seen_by(
        "executor"
    )
    assert invoke("replay", "runs/s").exit_code == 0


def test_a_session_is_tied_to_its_data(invoke):
    ask(invoke, Scripted(TEAM), "Revenue?", "--session", "s")
    result = invoke("ask", f"{DATA}/orders.csv", "Revenue?", "--session", "s")
    assert (result.exit_code, "about other data" in result.stderr) == (2, True)


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        ({"resolver": {"restated": "Passwords.", "restricted": True}}, "restricted or system data"),
        (
            {"schema": {"tables": [], "missing": "the weather"}},
            "The data cannot answer that. Missing: the weather",
        ),
    ],
)
def test_a_refusal_comes_before_any_query(invoke, tmp_path, lines, words):
    result = ask(invoke, Scripted(TEAM, **lines), "What?", "--session", "s")
    assert (result.exit_code, words in result.stdout) == (1, True)
    assert not [record for record in Ran(tmp_path / "runs/s").records if record.get("tool") == "RunSql"]


def test_a_batch_never_asks_back_but_states_its_assumption(invoke):
    torn = {"restated": "Revenue.", "rival_readings": ["Gross."]}
    with serving(
        Scripted(TEAM, resolver=torn, synthesizer={"ruling": "Net is meant.", "settled": False})
    ) as url:
        result = invoke("run", "tasks", "--base-url", url, "--runtime", "inline", "--effort", "high")
    assert "460\n  Assumed: Net is meant." in result.stdout


def test_a_look_up_takes_the_short_route_and_says_how_much_is_shown(invoke, tmp_path):
    (tmp_path / DATA / "many.csv").write_text("n\n" + "\n".join(map(str, range(500))))
    model = Scripted(TEAM, resolver={"restated": "All.", "kind": "records"}, executor=submit("FROM many"))
    result = ask(invoke, model, "List many")
    assert "500 found, showing 50" in result.stdout
    assert (len(model.prompts["executor"]), "planner" in model.prompts) == (1, False)


def test_a_filter_that_matches_nothing_gives_zero_rows(invoke):
    result = ask(
        invoke,
        Scripted(TEAM, executor=submit("SELECT order_id FROM orders WHERE amount > 999")),
        "Huge orders?",
    )
    assert (result.exit_code, "0 found" in result.stdout, "approved" in result.stdout) == (0, True, True)


def test_a_question_about_the_tables_is_answered_from_the_catalogue(invoke):
    sql = "SELECT DISTINCT table_name, table_rows FROM workspace_columns ORDER BY 1"
    model = Scripted(TEAM, resolver={"restated": "Tables?", "kind": "metadata"}, executor=submit(sql))
    assert json.loads(ask(invoke, model, "What is here?", "--json").stdout)["rows"] == [
        ["customers", "3"],
        ["orders", "4"],
    ]
    assert "table_rows BIGINT" in model.seen_by("executor")


def test_earlier_runs_are_no_part_of_the_data(invoke):
    with serving(Scripted(TEAM)) as url:
        invoke("ask", ".", "Revenue?", "--base-url", url)
    assert "prediction" not in invoke("inspect", ".").stdout


def test_the_saved_table_is_whole_typed_and_cannot_hold_a_formula(invoke, tmp_path):
    (tmp_path / DATA / "odd.csv").write_text("note,n,day,id\n=1+1,-2,2024-02-29,1234567890123456789\n")
    for name in ("a.csv", "a.xlsx", "a.parquet"):
        assert (
            ask(
                invoke, Scripted(TEAM, executor=submit("FROM odd")), "All?", "--out", name, "--effort", "low"
            ).exit_code
            == 0
        )
    assert (tmp_path / "a.csv").read_text("utf-8-sig").splitlines()[
        1
    ] == '"\'=1+1",-2,"2024-02-29",1234567890123456789'
    cells = openpyxl.load_workbook("a.xlsx").active[2]
    assert [(cell.data_type, str(cell.value)[:10]) for cell in cells] == [
        ("s", "=1+1"),
        ("n", "-2"),
        ("d", "2024-02-29"),
        ("s", "1234567890"),
    ]
    assert pd.read_parquet("a.parquet")[["note", "id"]].to_numpy().tolist() == [["=1+1", 1234567890123456789]]
    for name, cause in (("a.txt", "must end in"), (f"{DATA}/orders.csv", "among the inputs")):
        assert cause in invoke("ask", DATA, "All?", "--out", name).stderr


def test_in_schema_only_mode_no_cell_reaches_the_model_not_even_in_an_error(invoke, tmp_path):
    (tmp_path / DATA / "staff.csv").write_text("who,pay\nZelda,73519\nZeno,8\n")
    (tmp_path / DATA / "memo.md").write_text("Zelda is on the staff.")
    tries = [
        "FROM staff",
        "SELECT who::INT FROM staff",
        "SELECT error(max(who)) FROM staff",
        "SELECT who FROM staff WHERE who = 'zeld'",
        "PIVOT staff ON who USING sum(pay)",
        "SELECT whom FROM staff",
    ]
    moves = [{"action": "sql", "code": sql} for sql in tries]
    moves += [{"action": "tables", "code": "staff"}, submit("SELECT who FROM staff WHERE pay > 10")]
    model = Scripted(TEAM, executor=lambda prompt: moves[min(len(prompt.messages) // 2, 8) - 1])
    result = ask(
        invoke, model, "Who on the staff is paid most?", "--privacy", "schema-only", "--effort", "high"
    )
    assert "Zelda" in result.stdout
    assert "whom" in model.prompts["executor"][-1].messages[-3].content
    assert not re.findall("Zelda|Zeno|73519|Oslo", "".join(map(model.seen_by, list(model.prompts))))


def test_a_broken_house_rule_goes_back_to_the_executor(invoke, tmp_path):
    (tmp_path / "mas.toml").write_text(
        '[house]\nno_select_star = true\n[house.glossary]\ntakings = "Paid amounts."'
    )
    model = Scripted(TEAM, executor=[submit("SELECT * FROM orders"), submit(RIGHT)])
    assert "460" in ask(invoke, model, "What are the takings?", "--effort", "low").stdout
    assert "Paid amounts." in text_of(model.prompts["executor"][0])
    assert "House rule:" in model.prompts["executor"][1].messages[-1].content


def test_empty_text_is_not_null(invoke):
    model = Scripted(
        TEAM,
        executor=submit("SELECT '' AS e, NULL AS n, 'a\"\n,b' || left(state, 0) AS t FROM orders LIMIT 1"),
    )
    result = ask(invoke, model, "What?", "--json", "--out", "a.parquet", "--solo")
    assert json.loads(result.stdout)["rows"] == [["", None, 'a"\n,b']]
    assert pd.read_parquet("a.parquet").e.tolist() == [""]


def test_a_session_reopened_with_another_effort_can_save_its_last_answer_and_passes_the_audit(
    invoke, tmp_path
):
    dates = submit(
        "SELECT 'infinity'::DATE AS until, 12345678901234567.89 AS owed, state FROM orders LIMIT 1"
    )
    ask(invoke, Scripted(TEAM, executor=dates), "Until?", "--session", "s")
    ask(invoke, Scripted(TEAM), "--session", "s", "--effort", "low", input="/save a.xlsx\nAnd revenue?")
    assert [cell.value for cell in openpyxl.load_workbook("a.xlsx").active[2]] == [
        "infinity",
        "12345678901234567.89",
        "paid",
    ]
    assert invoke("audit", "runs/s").exit_code == 0


def test_an_explanation_is_printed_and_counts_as_an_answer(invoke):
    ask(invoke, Scripted(TEAM), "Revenue?", "--session", "s")
    explains = Scripted(
        resolver={"restated": "How?", "explain": True}, reporter={"summary": "I added to {revenue}."}
    )
    result = ask(invoke, explains, "Explain how you got that", "--session", "s")
    assert (result.exit_code, result.stdout.strip()) == (0, "I added to 460.")
    assert invoke("replay", "runs/s").exit_code == 0
