import json
import shutil

import pytest

from mas.config.settings import Settings
from mas.errors import ConfigError, JournalError
from mas.journal.open import read_history
from mas.replay.fork import fork_task
from mas.replay.verify import replay_run
from mas.runs.folder import RunFolder
from mas.traces.audit.grading import audit
from tests.llm.fake_server import FakeServer, says
from tests.scripted import ORDERS, RIGHT, TEAM, Ran, Scripted, solve, submit, write_task
from tests.traces.runs import command, first, mas, message, rewrite

COUNT = "SELECT count(*) AS n FROM orders"


@pytest.fixture
def fork(run, tasks, tmp_path):
    async def fork(at, model, *, parent=run, out="fork", edits=None, data=tasks, task="task_1", **settings):
        settings = Settings.model_validate({"runtime": "inline", **settings})
        await fork_task(parent, task, at, data, tmp_path / out, settings, edits=edits, model=model)
        replay = await replay_run(tmp_path / out)
        assert (replay.findings, replay.other_code) == ([], [])
        assert "fail" not in [c.grade for c in audit([read_history(tmp_path / out, task)]).criteria]
        return Ran(tmp_path / out, task)

    return fork


async def test_a_fork_pays_only_for_what_follows_and_records_its_parent(run, fork):
    parent, model = Ran(run), Scripted(TEAM, executor=submit(COUNT))
    forked = await fork(parent.messages("Retry")[0]["id"][:8], model)
    assert set(model.prompts) == {"executor", "result_critic", "hypothesis", "coordinator", "reporter"}
    assert (parent.prediction, forked.prediction) == (["revenue", "460"], ["n", "4"])
    digest = RunFolder(run).records()[-1].hash
    assert forked.records[0]["parent"] == {
        "run": "copy",
        "digest": digest,
        "head": parent.records[-1]["hash"],
    }
    assert (await replay_run(run, digest=digest)).findings == []


async def test_a_fork_at_the_verdict_has_the_answer_without_its_parent(run, fork):
    forked = await fork("Final", Scripted(TEAM, reporter={"summary": "Anew."}))
    shutil.rmtree(run)
    assert (forked.prediction, forked.trace["final_summary"]) == (["revenue", "460"], "Anew.")
    assert (await replay_run(forked.run)).findings == []


async def test_an_edit_reaches_its_receiver_and_is_on_record(fork):
    model = Scripted(TEAM)
    forked = await fork("Assignment", model, edits={"plan.steps": '["Mind the refunds."]'})
    assert "1. Mind the refunds." in model.seen_by("executor")
    assert first(forked.records, kind="resumed")["fork"]["original"]["plan"]["steps"] == ["Sum it."]
    assert "which was edited by hand" in (await replay_run(forked.run)).remarks[0]


async def test_a_fork_may_ask_another_question_of_another_team(fork):
    forked = await fork(
        "Question", Scripted(TEAM, executor=submit(COUNT)), edits={"text": "How many?"}, solo=True
    )
    assert (forked.trace["question"], forked.prediction) == ("How many?", ["n", "4"])
    assert forked.messages("PlanProposal") == []


async def test_forks_of_forks_replay_each_part_under_its_own_policies(fork):
    model = Scripted(TEAM, window=8192)
    low = await fork("Assignment", model, effort="low", edits={"plan.grain": "one"})
    assert set(model.prompts) == {"executor"}
    twice = await fork("Assignment", Scripted(TEAM), parent=low.run, out="twice", edits={"plan.grain": "two"})
    assert (twice.trace["effort"], twice.messages("Assignment")[0]["payload"]["plan"]["grain"]) == (
        "low",
        "two",
    )
    model = Scripted(TEAM)
    await fork("Submission", model, parent=twice.run, out="later", effort="high")
    assert {"hypothesis", "result_critic"} <= set(model.prompts)
    earlier = await fork("Briefing", Scripted(TEAM), parent=twice.run, out="earlier")
    assert earlier.trace["effort"] == "high"


async def test_a_fork_inherits_the_team_but_not_leave_to_run_python_unconfined(tmp_path, fork):
    parent = await solve(
        tmp_path / "p", Scripted(TEAM), without=["auditor"], privacy="schema-only", unconfined_python=True
    )
    forked = await fork("Assignment", Scripted(TEAM), parent=parent.run)
    settings = RunFolder(forked.run).records()[0].settings
    assert settings["privacy"] == "schema-only"
    assert (settings["without"], settings["unconfined_python"]) == (["auditor"], False)


@pytest.mark.parametrize(
    ("at", "options", "said"),
    [
        ("zzz", {}, "no message 'zzz'"),
        ("", {}, "messages that begin with"),
        ("Assignment", {"task": "task_9"}, "has no task task_9"),
        ("Assignment", {"edits": {"plan.stepz": "x"}}, "in place of 'stepz' there is columns, grain, steps"),
        ("Assignment", {"edits": {"plan.steps.7": "x"}}, "has no plan.steps.7"),
        ("Assignment", {"edits": {"plan.steps": "x"}}, "must be JSON"),
        ("Assignment", {"edits": {"attempt": "[]"}}, "that is no Assignment: attempt"),
        ("Question", {"edits": {"text": " "}}, "the question is empty"),
        ("Assignment", {"without": ["planner"]}, "the planner cannot join or leave"),
        ("Assignment", {"privacy": "schema-only"}, "a fork cannot change"),
        ("Activation", {"without": ["resolver"]}, "the resolver cannot join or leave"),
    ],
)
async def test_a_fork_that_cannot_work_is_refused_before_anything_is_written(
    fork, tmp_path, at, options, said
):
    with pytest.raises(ConfigError, match=said):
        await fork(at, Scripted(TEAM), **options)
    assert not (tmp_path / "fork").exists()


async def test_a_fork_is_refused_on_other_inputs_into_a_run_and_at_a_message_to_the_user(run, fork, tmp_path):
    other = write_task(tmp_path / "other", files={"orders.csv": ORDERS + "5,12,1,paid\n"})
    with pytest.raises(ConfigError, match="the data of task_1 has changed"):
        await fork("Assignment", Scripted(TEAM), data=other)
    with pytest.raises(ConfigError, match="has another question"):
        await fork("Question", Scripted(TEAM), data=write_task(tmp_path / "more" / "task_1", "Why?").parent)
    with pytest.raises(ConfigError, match="already holds a run"):
        await fork("Question", Scripted(TEAM), out=run)
    with pytest.raises(ConfigError, match="goes to the user"):
        await fork(message(Ran(run).records, "Final", "user")["id"], Scripted(TEAM))


async def test_a_journal_cannot_name_the_folder_that_a_fork_writes_to(run, fork, tmp_path):
    rewrite(run, "task_1", lambda records: records[0].update(task="../elsewhere"))
    with pytest.raises(JournalError, match=r"is the journal of \.\./elsewhere"):
        await fork("Question", Scripted(TEAM))
    assert not (tmp_path / "elsewhere").exists()


async def test_the_command_compares_the_fork_with_its_parent(run, tasks, tmp_path):
    async with FakeServer() as server:
        server.otherwise = says(json.dumps(submit(RIGHT)))
        options = ["--at", "assignment", "--data", tasks, "--out", tmp_path / "fork", "--effort", "low"]
        process = await command("fork", run, "2", *options, "--base-url", f"{server.origin}/v1")
    assert process.code == 0, process.stderr
    assert "The parent is approved, with the same result.\nModel calls: 8 inherited, 2 new." in process.stdout
    assert "The run used the model scripted; the fork goes on with m." in process.stderr
    assert mas("fork", run, "2", *options, "--set", "plan").exit_code == 2
