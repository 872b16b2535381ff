"""Replay, fork, audit and export take an investigation as a whole."""

import asyncio
import json
import shutil

import pytest

from mas.config.settings import Settings
from mas.replay.fork import fork_task
from mas.replay.verify import Grade, replay_run
from mas.runs.folder import RunFolder
from tests.scripted import submit
from tests.team.test_investigation import report, sales, team  # noqa: F401 - `sales` is a fixture
from tests.traces.runs import forge, mas


@pytest.fixture(scope="module")
def made(sales, tmp_path_factory):  # noqa: F811
    run = tmp_path_factory.mktemp("investigation") / "run"
    asyncio.run(report(sales, run, team(), effort="low"))
    return run, sales


async def fork(made, task, at, out, model):
    seen = await fork_task(made[0], task, at, made[1], out, Settings(runtime="inline"), model=model)
    assert (await replay_run(out)).grade == Grade.EXACT
    return seen


async def test_its_fork_inherits_the_children_that_had_answered(made, tmp_path):
    seen = await fork(made, "1", "FindingsProposal", tmp_path, model := team())
    assert RunFolder(tmp_path).tasks() == ["task_1", "task_1.1", "task_1.2"]
    assert (seen.status, list(model.prompts)) == ("approved", ["reporter"])


async def test_the_fork_of_a_child_leads_to_a_new_report_and_pays_for_no_other_child(made, tmp_path):
    model = team(executor=submit("SELECT region, count(*) AS total FROM sales GROUP BY 1 ORDER BY 2"))
    seen = await fork(made, "1.1", "Assignment", tmp_path, model)
    assert (seen.task_id, len(model.prompts["executor"])) == ("task_1", 1)
    assert seen.final_summary.startswith("North leads")


async def test_naming_it_checks_its_children_and_what_it_was_told_of_them(made, tmp_path):
    assert (await replay_run(made[0], ["1"])).tasks == ["task_1", "task_1.1", "task_1.2"]
    run = shutil.copytree(made[0], tmp_path / "run")

    def ask_otherwise(records):
        records[0]["question"] = records[1]["sent"][0]["message"]["payload"]["text"] = "Another question?"

    forge(run, ask_otherwise, "task_1.2")
    assert "something else than task_1.2 answered" in (await replay_run(run)).findings[0].difference


def test_it_is_exported_as_one_trace(made):
    (scope,) = json.loads(mas("export", made[0], "--task", "1").stdout)["resourceSpans"][0]["scopeSpans"]
    names = {span["spanId"]: span["name"] for span in scope["spans"]}
    roots = [names.get(s.get("parentSpanId")) for s in scope["spans"] if s["name"] == "invoke_workflow mas"]
    assert roots == [None, "execute_tool AskChild", "execute_tool AskChild"]
    assert len({span["traceId"] for span in scope["spans"]}) == 1
