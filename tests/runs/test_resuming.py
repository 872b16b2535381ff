import asyncio
import json
import time

import pytest

from mas.errors import ConfigError, JournalError
from mas.llm.errors import Outage
from mas.runs.folder import RunFolder
from mas.runs.pacing import Pacer
from tests.scripted import ORDERS, TEAM, Ran, Scripted, run, write_task


@pytest.fixture
def where(tmp_path):
    write_task(tmp_path / "tasks/task_1")
    return tmp_path / "tasks", tmp_path / "run"


async def interrupt(where, **settings):
    """Stops a run while its result is being reviewed."""
    reviewing = asyncio.Event()

    async def hangs(prompt):
        reviewing.set()
        await asyncio.Event().wait()

    job = asyncio.create_task(run(*where, Scripted(TEAM, result_critic=hangs), **settings))
    await reviewing.wait()
    job.cancel()
    await asyncio.wait([job])
    return Ran(where[1])


async def test_an_interrupted_task_leaves_its_best_candidate_and_resumes_without_paying_again(where):
    ran = await interrupt(where)
    assert (ran.status, ran.prediction) == ("suspended", ["revenue", "460"])
    model = Scripted(TEAM)
    await run(*where, model, resume=True)
    assert ran.status == "approved"
    assert model.prompts.keys() == {"result_critic"}


async def test_a_provisional_prediction_goes_when_the_resumed_task_is_rejected(where):
    ran = await interrupt(where)
    critique = {"objections": [{"problem": "Wrong.", "evidence": "R1", "topic": "rule"}]}
    await run(
        *where,
        Scripted(TEAM, result_critic=critique, coordinator={"action": "reject", "reason": "No."}),
        resume=True,
    )
    assert (ran.status, ran.prediction) == ("rejected", None)


async def test_in_strict_mode_an_interruption_releases_nothing(where):
    assert (await interrupt(where, strict=True)).prediction is None


async def test_an_outage_stops_the_run_in_a_state_that_can_be_finished(where):
    with pytest.raises(Outage):
        await run(*where, Scripted(TEAM, executor=Outage("down")))
    assert json.loads((where[1] / "summary.json").read_text())["statuses"] == {"suspended": 1}
    model = Scripted(TEAM)
    assert (await run(*where, model, resume=True))["task_1"]["status"] == "approved"
    assert "schema" not in model.prompts


async def test_a_run_can_be_resumed_from_a_cut_anywhere_in_its_journal(where):
    await run(*where, Scripted(TEAM), effort="low")
    file = where[1] / "task_1/journal.jsonl"
    whole = file.read_bytes()
    for cut in range(0, len(whole), len(whole) // 9):
        file.write_bytes(whole[:cut])
        await run(*where, Scripted(TEAM), resume=True)
        assert Ran(where[1]).prediction == ["revenue", "460"]
        assert len(Ran(where[1]).messages("Summary")) == 1


async def test_a_folder_that_holds_a_run_needs_resume(where):
    await run(*where, Scripted(TEAM), effort="low")
    with pytest.raises(ConfigError, match="add --resume"):
        await run(*where, Scripted(TEAM))


@pytest.mark.parametrize(
    ("change", "what"),
    [({"question": "Another?"}, "question"), ({"files": {"orders.csv": ORDERS + "5,10,1,paid\n"}}, "data")],
)
async def test_resuming_with_changed_inputs_is_refused(where, change, what):
    await interrupt(where)
    write_task(where[0] / "task_1", **change)
    with pytest.raises(ConfigError, match=f"the {what} of task_1 has changed"):
        await run(*where, Scripted(TEAM), resume=True)


async def test_resuming_with_another_team_or_beside_another_process_is_refused(where):
    await interrupt(where)
    with pytest.raises(ConfigError, match="started with effort = standard"):
        await run(*where, Scripted(TEAM), resume=True, effort="low")
    with RunFolder(where[1]).held(), pytest.raises(ConfigError, match="another process"):
        await run(*where, Scripted(TEAM), resume=True)


async def test_a_full_disk_gives_a_clear_error_and_no_corrupt_file(where):
    resource = pytest.importorskip("resource")
    await run(where[0], where[1].with_name("warms the cache"), Scripted(TEAM), effort="low")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)

    def fills_up(prompt):
        size = (where[1] / "task_1/journal.jsonl").stat().st_size
        resource.setrlimit(resource.RLIMIT_FSIZE, (size + 100, limits[1]))

    try:
        with pytest.raises(JournalError, match=r"cannot write .*journal\.jsonl: the disk is full"):
            await run(*where, Scripted(TEAM, executor=fills_up))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (where[1] / "task_1/journal.jsonl").read_bytes().endswith(b"}\n")
    assert (await run(*where, Scripted(TEAM), resume=True))["task_1"]["status"] == "approved"


def test_a_deadline_lowers_the_effort_rather_than_leave_tasks_unanswered(monkeypatch):
    now = [0.0]
    monkeypatch.setattr("mas.runs.pacing.time.monotonic", lambda: now[0])
    cost = {"low": 4, "standard": 30}

    def efforts(seconds):
        now[0], pacer, chosen = 0, Pacer(seconds, 10, 1), []
        for _ in range(10):
            effort, allowed = pacer.admit("standard")
            assert allowed >= cost[effort]
            now[0] += cost[effort]
            pacer.finished(effort, cost[effort])
            chosen.append(effort)
        assert now[0] <= seconds
        return chosen

    assert set(efforts(45)) == {"low"}
    assert set(efforts(200)) == {"low", "standard"}
    assert set(efforts(1000)) == {"standard"}


async def test_a_task_that_a_deadline_hurries_runs_at_low_effort(where):
    model = Scripted(TEAM)
    seen = await run(*where, model, limits={"run_seconds": 60})
    assert (seen["task_1"]["effort"], list(model.prompts)) == ("low", ["executor"])


def test_a_deadline_too_short_for_all_still_gives_some_tasks_the_time_they_need(monkeypatch):
    now = [0.0]
    monkeypatch.setattr("mas.runs.pacing.time.monotonic", lambda: now[0])
    pacer, answered = Pacer(12, 32, 1), 0
    for _ in range(32):
        effort, allowed = pacer.admit("standard")
        now[0] += min(2, allowed)
        if allowed >= 2:
            pacer.finished(effort, 2)
            answered += 1
    assert answered == 6


async def test_an_outage_does_not_use_up_the_time_of_a_task(where, monkeypatch):
    clock = time.time

    def silent(prompt):
        monkeypatch.setattr("time.time", lambda: clock() + 1000)
        return Outage("no answer")

    with pytest.raises(Outage):
        await run(*where, Scripted(TEAM, executor=silent))
    assert (await run(*where, Scripted(TEAM), resume=True))["task_1"]["status"] == "approved"


async def test_a_full_cache_suspends_the_run_instead_of_failing_the_task(where):
    resource = pytest.importorskip("resource")
    rows = "".join(f"{n},{hash(str(n))}\n" for n in range(60_000))
    write_task(where[0] / "task_1", files={"big.csv": f"a,b\n{rows}"})
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, limits[1]))
    try:
        with pytest.raises(JournalError, match="cannot write to the cache"):
            await run(*where, Scripted(TEAM), effort="low")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (await run(*where, Scripted(TEAM), resume=True))["task_1"]["status"] == "approved"
