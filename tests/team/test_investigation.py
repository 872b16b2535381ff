"""An open question, from code's leads through child tasks and the critic to a released report."""

import asyncio
import json
import random
import re

import pytest
from click.testing import CliRunner

import mas
from mas.agents.prompting.prose import fault_in
from mas.cli import main
from mas.cli.report_text import report_lines
from mas.config.settings import Settings
from mas.errors import ConfigError
from mas.journal.open import read_history
from mas.messages.verdicts import Candidate
from mas.replay.exported import difference_in
from mas.replay.verify import Grade, replay_run
from mas.reports.filled import FilledReport
from mas.reports.writing import write_report
from mas.runs.conversation import open_conversation
from mas.runs.folder import RunFolder
from mas.runs.investigation import investigate
from mas.runs.team import Watcher
from mas.traces.audit.grading import audit
from tests.scripted import AGREE, TEAM, Always, Scripted, asks_for, submit, text_of
from tests.serving import serving

GOAL = "Why did the amount fall in Q3?"
BY_REGION = "Total amount by region?"
BY_PRODUCT = "Total amount by product?"
CLAIM = {"source": "Q1", "title": "One region leads", "text": "{region} sold {total}."}
OPENING = {"title": "Sales fell", "conclusion": [{"finding": "F1", "text": "{region} leads with {total}."}]}


@pytest.fixture(scope="module")
def sales(tmp_path_factory):
    """In Q3 the North loses most of its orders, and lamps sell for half."""
    rng, lines = random.Random(1), ["day,region,product,amount"]
    for month in range(4, 10):
        for _ in range(300):
            region, product = rng.choice(["North", "South", "East"]), rng.choice(["lamp", "desk", "rug"])
            if not (month > 6 and region == "North" and rng.random() < 0.7):
                amount = rng.randint(90, 110) // (2 if month > 6 and product == "lamp" else 1)
                lines.append(f"2024-0{month}-{rng.randint(1, 30):02},{region},{product},{amount}")
    folder = tmp_path_factory.mktemp("sales")
    (folder / "sales.csv").write_text("\n".join(lines))
    return folder


def total_by(prompt):
    column = "region" if BY_REGION in text_of(prompt) else "product"
    return submit(f"SELECT {column}, sum(amount) AS total FROM sales GROUP BY 1 ORDER BY 2 DESC")


def team(*, findings=(CLAIM,), tests=(), verdict=None, opening=OPENING, **lines):
    def investigator(prompt):
        if asks_for(prompt, "questions"):
            return {"questions": [BY_REGION, BY_PRODUCT]}
        return {"findings": findings, "leave_out": re.findall(r"\[(L\d+)\]", text_of(prompt))}

    def critic(prompt):
        if asks_for(prompt, "tests"):
            return {"tests": tests}
        return verdict or {"judgements": []} if asks_for(prompt, "judgements") else AGREE

    usual = {"investigator": investigator, "executor": total_by, "result_critic": critic, "reporter": opening}
    return Scripted(TEAM, **{role: [Always(line)] for role, line in (usual | lines).items()})


async def report(data, run, model, *, resume=False, watcher=None, **settings):
    settings = Settings.model_validate({"runtime": "inline", **settings})
    seen = await investigate(data, GOAL, run, settings, model=model, resume=resume, watcher=watcher)
    return seen, (filled := FilledReport.of(seen, run)) and filled.to_json()


def test_code_alone_reports_both_planted_causes_and_replay_catches_an_edited_figure(sales, tmp_path):
    run = tmp_path / "run"
    done = CliRunner().invoke(main, ["report", str(sales), GOAL, "--no-model", "--json", "--run", str(run)])
    found = json.loads(done.stdout)
    first = found["findings"][0]
    assert (found["status"], found["usage"]["model_calls"]) == ("approved", 0)
    assert "region = North" in first["text"]
    assert "product = lamp" in first["text"]
    for finding in (*found["findings"], *found["checked"]):
        columns, rows = finding["evidence"]["columns"], finding["evidence"]["rows"]
        assert all(rows[f["row"]][columns.index(f["column"])] == f["cell"] for f in finding["figures"])
    assert asyncio.run(replay_run(run)).grade == Grade.EXACT

    stored = run / "task_1" / "report.json"
    stored.write_text(stored.read_text().replace(first["figures"][0]["text"], "1,000,000", 1))
    assert "report.json" in asyncio.run(replay_run(run)).findings[0].difference


async def test_questions_become_child_tasks_whose_cells_fill_the_report(sales, tmp_path):
    seen, found = await report(sales, tmp_path, team())
    leader, total = found["findings"][0]["evidence"]["rows"][0]
    assert found["findings"][0]["text"] == f"{leader} sold {int(total):,}."
    assert found["findings"][0]["evidence"]["task"] == "task_1.1"
    assert (found["title"], seen.final_summary) == ("Sales fell", f"{leader} leads with {int(total):,}.")
    # An answer that the model did not use, and the change that it left out, are still listed.
    titles = [each["title"] for each in found["checked"]]
    assert {BY_PRODUCT, "The total amount fell from Q2 2024 to Q3 2024"} <= set(titles)
    lines = report_lines(FilledReport.of(seen, tmp_path))
    printed = " ".join(" ".join(lines).split()).partition("Also checked")[2]
    assert "From Q2 2024 to Q3 2024, the total amount fell from" in printed
    assert "showed nothing" not in printed
    tasks = RunFolder(tmp_path).tasks()
    assert tasks == ["task_1", "task_1.1", "task_1.2"]
    assert seen.usage.model_dump() == json.loads((tmp_path / "summary.json").read_text())["usage"]
    assert (await replay_run(tmp_path, data=sales)).grade == Grade.EXACT
    file = tmp_path / "sent.md"
    write_report(FilledReport.of(seen, tmp_path, str(sales)), file)
    assert difference_in(file, tmp_path) == ""
    file.write_text(file.read_text().replace(f"{int(total):,}", "1,234,567", 1))
    assert "1,234,567" in difference_in(file, tmp_path)
    graded = audit(read_history(tmp_path, task) for task in tasks)
    assert [criterion.name for criterion in graded.criteria if criterion.breaches] == []


async def test_a_figure_with_no_cell_behind_it_is_not_released(sales, tmp_path):
    test = {"finding": "F1", "doubt": "Few?", "sql": "SELECT count(*) AS n FROM sales"}
    model = team(
        findings=[CLAIM, {"source": "Q2", "title": "Rugs", "text": "Rugs sold 777777."}],
        tests=[test, test | {"sql": "SELECT 777777 AS n"}],
        verdict={
            "judgements": [
                {"test": "T1", "outcome": "weakened", "text": "Only 777777 rows."},
                {"test": "T2", "outcome": "broken", "text": "Only {n} rows."},
            ],
            "corrections": [{"finding": "F1", "title": "Up 777777", "text": "{total}"}],
        },
        opening={
            "title": "We lost 777777",
            "conclusion": [{"finding": "F1", "text": "It is 777777."}, {"finding": "F1", "text": "{loss}"}],
            "next_steps": ["Win back 777777 orders.", "Call the North."],
        },
    )
    seen, found = await report(sales, tmp_path, model)
    assert not re.search("777,?777", json.dumps(found) + seen.final_summary)
    assert '"777777" is a typed figure' in model.seen_by("investigator")
    assert [finding["title"] for finding in found["findings"]] == ["One region leads", BY_PRODUCT]
    assert [challenge["outcome"] for challenge in found["findings"][0]["challenges"]] == ["weakened"]
    assert found["next_steps"] == ["Call the North."]


@pytest.mark.parametrize(
    ("prose", "allowed"),
    [
        ("{priority} had {n} in Q3 2024.", True),
        ("Most were 3 - Moderate, above 1,000 euros.", True),
        ("On 1 July, or Jul 1, there were {n} per 1,000.", True),
        ("On 9 July there were {n}.", False),
        ("There were 41.", False),
        ("It is 3 times as many.", False),
        ("It rose 7% in Q3.", False),
        ("It rose by 2024%.", False),
        ("That is twice as many.", False),
        ("{n@2}", False),
    ],
)
def test_a_number_can_be_typed_only_as_part_of_a_name_or_a_limit(prose, allowed):
    shape = {"columns": ("priority", "day", "n"), "types": ("VARCHAR", "DATE", "BIGINT")}
    result = Candidate(language="sql", code="", rows=1, signature="", blob="", **shape)
    assert (not fault_in(prose, result, [("3 - Moderate", "2024-07-01", "41")], ["1,000", "Q3"])) == allowed


async def test_a_finding_that_the_critic_breaks_is_withdrawn_with_the_evidence(sales, tmp_path):
    model = team(
        findings=[CLAIM, {"source": "Q2", "title": "One product leads", "text": "{product} sold {total}."}],
        tests=[{"finding": "F1", "doubt": "Few?", "sql": "SELECT count(DISTINCT region) AS n FROM sales"}],
        verdict={"judgements": [{"test": "T1", "outcome": "broken", "text": "There are only {n} regions."}]},
        opening="no reply",
    )
    seen, found = await report(sales, tmp_path, model)
    assert [finding["title"] for finding in found["findings"]] == ["One product leads"]
    assert found["checked"][0]["title"] == "Withdrawn: One region leads"
    assert found["checked"][0]["challenges"][0]["text"] == "There are only 3 regions."
    assert seen.final_summary == found["findings"][0]["text"]
    assert "broke F1" in audit([read_history(tmp_path, "task_1")]).analysts["result_critic"].changed[0].note


async def test_an_interrupted_investigation_does_not_pay_again_for_a_finished_child(sales, tmp_path):
    first_is_done = asyncio.Event()

    class Waiting(Watcher):
        def end(self, overview):
            first_is_done.set()

    async def solver(prompt):
        return total_by(prompt) if BY_REGION in text_of(prompt) else await asyncio.Future()

    running = asyncio.create_task(report(sales, tmp_path, team(executor=solver), watcher=Waiting()))
    await first_is_done.wait()
    running.cancel()
    await asyncio.wait([running])

    model = team()
    seen, found = await report(sales, tmp_path, model, resume=True)
    assert (seen.doubts, found["findings"][0]["evidence"]["task"]) == ([], "task_1.1")
    assert [BY_REGION in text_of(prompt) for prompt in model.prompts["executor"]] == [False]
    assert len(model.prompts["investigator"]) == 2, "the first round of questions is in the journal"
    assert (await replay_run(tmp_path)).grade == Grade.EXACT
    assert (await report(sales, tmp_path, Scripted(), resume=True))[1] == found


async def test_the_children_share_one_budget_and_leave_room_for_the_report(sales, tmp_path):
    def investigator(prompt):
        if asks_for(prompt, "questions"):
            return {"questions": [f"{BY_REGION} Take {letter}." for letter in "abcdefgh"]}
        return {"findings": [CLAIM]}

    limits = {"calls": 5, "investigation": 2}
    seen, found = await report(sales, tmp_path, team(investigator=investigator), effort="low", limits=limits)
    assert seen.usage.model_calls <= 10
    assert found["title"] == "Sales fell"
    assert any("the investigation's limit of 10 calls" in caveat["text"] for caveat in found["caveats"])


@pytest.mark.parametrize(("strict", "status"), [(False, "best_effort"), (True, "rejected")])
async def test_a_model_that_cannot_follow_leaves_the_findings_of_code(sales, tmp_path, strict, status):
    seen, found = await report(sales, tmp_path, team(investigator="Hmm."), strict=strict, effort="low")
    assert seen.status == status
    assert found is None if strict else "region = North" in found["findings"][0]["text"]


async def test_no_model_is_called_where_it_may_see_no_value(sales, tmp_path):
    _, found = await report(sales, tmp_path, Scripted(), privacy="schema-only")
    assert "region = North" in found["findings"][0]["text"]


async def test_a_person_who_asks_an_open_question_gets_a_report(sales, tmp_path):
    model = team(resolver={"restated": GOAL, "kind": "open"})
    async with open_conversation(sales, tmp_path, Settings(runtime="inline"), model=model) as conversation:
        seen = await conversation.ask(GOAL)
        assert (seen.answer, seen.report["title"]) == (None, "Sales fell")
        assert [exchange.question for exchange in conversation.earlier] == [GOAL]


def test_a_conversation_saves_a_report_in_a_reports_format_only(sales, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with serving(team(resolver={"restated": GOAL, "kind": "open"})) as url:
        arguments = ["ask", str(sales), "--out", "r.ipynb", "--base-url", url]
        ran = CliRunner().invoke(main, arguments, input=f"{GOAL}\n/save r.csv")
    assert f"DATA = '{sales}'" in (tmp_path / "r.ipynb").read_text()
    assert "r.csv was not written: the answer is a report" in ran.stderr


def test_the_python_function_takes_a_frame_and_says_when_there_is_too_little(tmp_path):
    import pandas as pd

    found = mas.report(pd.DataFrame({"n": [1, 2]}), no_model=True, out=tmp_path / "run")
    assert (found.findings, found.conclusion) == ([], "Nothing stands out from chance in this data.")
    assert "enough rows" in found.caveats[0]["text"]
    with pytest.raises(ConfigError, match="no investigation"):
        mas.report(tmp_path, resume=True, out=tmp_path / "other")
