import asyncio

from mas.llm.errors import ModelTimeout
from tests.scripted import RIGHT, TEAM, Scripted, run, solve, submit, write_task

PROBE = {"action": "sql", "code": RIGHT}


async def test_at_the_limit_of_calls_the_best_candidate_is_released_as_a_best_effort(tmp_path):
    ran = await solve(tmp_path, Scripted(TEAM, executor=PROBE), limits={"calls": 2})
    assert ran.trace["usage"]["model_calls"] == 2
    assert (ran.status, ran.prediction) == ("best_effort", ["revenue", "460"])
    assert "limit of 2 calls" in ran.trace["reason"]


async def test_helpers_cannot_spend_the_last_call_of_the_solver(tmp_path):
    ran = await solve(tmp_path, Scripted(TEAM), limits={"calls": 2}, effort="high")
    assert ran.prediction == ["revenue", "460"]


async def test_a_task_stays_within_its_tokens(tmp_path):
    ran = await solve(tmp_path, Scripted(TEAM, executor=PROBE), limits={"tokens": 6000})
    usage = ran.trace["usage"]
    assert 3000 < usage["prompt_tokens"] + usage["completion_tokens"] <= 6000


async def test_when_time_is_up_no_further_call_is_made(tmp_path):
    async def stalls(prompt):
        await asyncio.sleep(0.3)
        return ModelTimeout("too slow")

    model = Scripted(executor=stalls)
    ran = await solve(tmp_path, model, effort="low", limits={"seconds": 0.3})
    assert len(model.prompts["executor"]) <= 1
    assert (ran.status, ran.trace["reason"]) == ("failed", "the task's time is up")


async def test_a_run_is_capped_in_tokens_and_what_it_cut_off_can_be_retried(tmp_path):
    for n in (1, 2, 3):
        write_task(tmp_path / "tasks" / f"task_{n}")
    where = tmp_path / "tasks", tmp_path / "run"
    capped = await run(*where, Scripted(TEAM, concurrency=1), effort="low", limits={"run_tokens": 1700})
    assert [seen["status"] for seen in capped.values()] == ["approved", "failed", "failed"]
    assert "the run's limit of 1,700 tokens" in capped["task_3"]["reason"]

    model = Scripted(TEAM)
    retried = await run(*where, model, retry_failed=True, limits={"run_tokens": 10_000})
    assert [seen["status"] for seen in retried.values()] == ["approved"] * 3
    assert len(model.prompts["executor"]) == 2
    assert (tmp_path / "run/superseded/task_3-1/journal.jsonl").exists()


async def test_an_analyst_has_its_own_limit_of_calls(tmp_path):
    model = Scripted(TEAM)
    ran = await solve(tmp_path, model, analysts={"planner": {"max_calls": 0}}, effort="high")
    assert "planner" not in model.prompts
    assert ran.status == "approved"


async def test_a_slow_query_cannot_outlast_the_time_of_its_task(tmp_path, monkeypatch):
    monkeypatch.setattr("mas.bus.effect_runner._GRACE", 0)
    endless = submit("SELECT max(hash(a.range, b.range)) FROM orders, range(1000000) a, range(1000000) b")
    ran = await solve(
        tmp_path, Scripted(executor=endless), effort="low", limits={"seconds": 2, "query_seconds": 3600}
    )
    assert (ran.status, ran.trace["reason"]) == ("failed", "the task's time is up")
