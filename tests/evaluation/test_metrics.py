import asyncio
import csv
import json
import shutil

import pytest

from tests.scripted import (
    RIGHT,
    TEAM,
    WRONG,
    Ran,
    Scripted,
    moves_made,
    objection,
    run,
    submit,
    text_of,
    write_task,
)
from tests.traces.runs import mas

ABSENT = "SELECT count(*) AS n FROM orders WHERE state = 'settled'"
WIDE = "SELECT sum(amount) AS revenue, count(*) AS n FROM orders WHERE state = 'paid'"
QUESTIONS = ("mended", "wide", "warned", "hopeless", "outvoted", "plain")


def executor(prompt):
    text = text_of(prompt)
    lines = {
        "mended": submit(RIGHT if moves_made(prompt) else WRONG + " LIMIT 1"),
        "wide": submit(WIDE),
        "warned": submit(ABSENT),
        "hopeless": {"action": "give_up", "thought": "No table holds it."},
        "outvoted": submit(RIGHT if prompt.seed == 1 else WRONG),
        "plain": submit(WRONG),
    }
    return next(line for name, line in lines.items() if f"Revenue, {name}?" in text)


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("metrics")
    for number, name in enumerate(QUESTIONS, 1):
        about = {"question": f"Revenue, {name}?", "difficulty": {1: "hard", 2: "=1+1"}.get(number, "easy")}
        task = write_task(folder / "tasks" / f"task_{number}")
        (task / "task.json").write_text(json.dumps(about))
        (task / "gold.csv").write_text("revenue\n460\n")

    def critic(prompt):
        return objection("Count paid orders only.") if "LIMIT 1" in text_of(prompt) else None

    model = Scripted(TEAM, executor=executor, result_critic=critic)
    asyncio.run(run(folder / "tasks", folder / "run", model, effort="high"))
    return folder


@pytest.fixture
def copy(recorded, tmp_path):
    return shutil.copytree(recorded / "run", tmp_path / "run")


@pytest.fixture
def evaluate(recorded, copy):
    return lambda *options: mas("eval", copy, "--gold", recorded / "tasks", *options)


def rows_of(file):
    return {row["task"]: row for row in csv.DictReader(file.read_text().splitlines())}


def test_each_task_has_a_row_of_scores_and_conduct(evaluate, copy):
    assert evaluate().exit_code == 0
    rows, trace = rows_of(copy / "task_metrics.csv"), Ran(copy).trace
    mended, usage = rows["task_1"], trace["agent_traces"]["executor"]["usage"]
    assert [mended[name] for name in ("passed", "status", "retries", "replans")] == [
        "1",
        "approved",
        "1",
        "0",
    ]
    assert (mended["checks_passed"], mended["executor_calls"]) == ("8", "4")
    assert int(mended["executor_tokens"]) == usage["prompt_tokens"] + usage["completion_tokens"]
    assert float(mended["confidence_overall"]) == trace["team_confidence"]["overall"]
    assert {"schema", "domain"} <= set(mended["specialists"].split())
    assert [rows["task_2"][name] for name in ("score", "recall", "penalty")] == ["0.95", "1.0", "0.05"]
    assert (rows["task_3"]["auditor_triggers"], rows["task_3"]["auditor_warnings"]) == ("1", "absent_value")
    assert (rows["task_4"]["status"], rows["task_4"]["confidence_overall"]) == ("rejected", "")
    assert (rows["task_5"]["disagreements"], rows["task_5"]["meaningful_disagreements"]) == ("1", "0")
    assert mas("replay", copy).exit_code == 0


def test_a_formula_stays_text(evaluate, tmp_path):
    evaluate("--metrics", tmp_path / "elsewhere.csv")
    assert rows_of(tmp_path / "elsewhere.csv")["task_2"]["difficulty"] == "'=1+1"


def test_each_mode_adds_to_the_last(evaluate):
    summary, verbose, research = (evaluate("--mode", m).stdout for m in ("summary", "verbose", "research"))
    assert verbose.startswith(summary)
    assert research.startswith(verbose)
    assert "Auditor triggers  absent_value 1" in verbose.removeprefix(summary)
    assert "Likely causes" in research.removeprefix(verbose)


def test_research_relates_misses_to_the_teams_own_signals(evaluate):
    report = json.loads(evaluate("--mode", "research", "--json").stdout)
    study = report["research"]
    causes = [miss["cause"] for miss in study["misses"].values()]
    assert causes == ["extra columns", "auditor's warning", "rejected", "selection", "values"]
    levels = [(level, totals["passed"], totals["count"]) for level, totals in study["difficulty"].items()]
    assert levels == [("easy", 0, 4), ("hard", 1, 1), ("=1+1", 0, 1)]
    assert study["warnings"] == {
        "(none)": {"raised": 4, "raised_wrong": 3, "released": 4, "released_wrong": 3},
        "absent_value": {"raised": 1, "raised_wrong": 1, "released": 1, "released_wrong": 1},
    }
    errors = [(t["confidence"] - t["passed"]) ** 2 for t in report["tasks"].values() if t["confidence"]]
    assert study["calibration"]["brier"] == pytest.approx(sum(errors) / 5)
    assert sum(group["count"] for group in study["calibration"]["bins"]) == 5


def test_a_broken_journal_or_a_file_that_cannot_be_written_costs_no_score(evaluate, copy):
    (copy / "task_1" / "journal.jsonl").write_text("{}\n")
    (copy / "task_metrics.csv").mkdir()
    result = evaluate("--mode", "research", "--json")
    assert json.loads(result.stdout)["tasks"]["task_1"]["passed"]
    assert "the team's metrics for task_1 are left out" in result.stderr
    assert "Cannot write task_metrics.csv" in result.stderr
