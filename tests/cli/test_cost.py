import asyncio
import json
import re

import pytest

import mas
from mas.config.settings import Settings
from mas.runs.batch import run_tasks
from mas.runs.tasks import find_tasks
from tests.llm.fake_server import SILENCE, FakeServer, says
from tests.scripted import RIGHT, TEAM, Ran, Scripted, submit, write_task
from tests.serving import serving

PRICED = "[model.prices.scripted]\ninput = 1000\noutput = 0\n"
RUN = ("run", "tasks", "--out", "out", "--runtime", "inline")


def usage(folder):
    return json.loads((folder / "summary.json").read_text())["usage"]


def test_the_cost_is_shown_for_each_answer_analyst_and_run_and_outlives_its_price(invoke, tmp_path):
    (tmp_path / "mas.toml").write_text(PRICED + "[model.headers]\nx-token = 'hush-hush'")
    with serving(Scripted(TEAM)) as url:
        result = invoke(*RUN, "--base-url", url, "--log-dir", "logs", "-v")
    total, trace = usage(tmp_path / "out"), Ran(tmp_path / "out").trace
    assert total["cost"] == pytest.approx(total["prompt_tokens"] / 1000)
    assert total["cost"] == pytest.approx(sum(a["usage"]["cost"] for a in trace["agent_traces"].values()))
    shown = f"about ${total['cost']:.2f}"  # this server reports no counts
    assert (shown in result.stdout, shown in result.stderr) == (True, True)
    (tmp_path / "mas.toml").unlink()
    assert mas.open_run(tmp_path / "out").answers["task_1"].usage == total == trace["usage"]
    assert invoke("replay", "out", "--strict").exit_code == 0
    written = "".join(file.read_text("latin-1") for file in tmp_path.rglob("*.*") if file.is_file())
    assert "hush-hush" not in written + result.output


def test_an_unknown_price_is_shown_as_unknown_and_cannot_be_capped(invoke, tmp_path):
    with serving(Scripted(TEAM)) as url:
        refused = invoke(*RUN, "--base-url", url, "--max-cost", "1")
        assert (refused.exit_code, (tmp_path / "out").exists()) == (2, False)
        assert '[model.prices."scripted"]' in refused.stderr
        assert "cost unknown" in invoke(*RUN, "--base-url", url, "--effort", "low").stdout
    assert usage(tmp_path / "out")["cost"] is None


def test_the_cap_holds_across_a_resume_until_it_is_raised(invoke, tmp_path):
    (tmp_path / "mas.toml").write_text("[model]\ntool_calls = 'json'\n" + PRICED)
    for number in (2, 3, 4):
        write_task(tmp_path / f"tasks/task_{number}")
    with serving(Scripted(TEAM)) as url:
        run = (*RUN, "--base-url", url, "--effort", "low")
        invoke(*run, "--task", "task_1")
        cap = usage(tmp_path / "out")["cost"] * 2.9
        capped = invoke(*run, "--resume", "--max-cost", str(cap))
        assert (capped.exit_code, "could pass the run's limit" in capped.stdout) == (1, True)
        invoke(*run, "--retry-failed")
        assert cap / 2 < usage(tmp_path / "out")["cost"] <= cap
        assert invoke(*run, "--retry-failed", "--max-cost", "100").exit_code == 0


def test_what_failed_attempts_spent_counts_toward_the_cap_at_every_retry(invoke, tmp_path):
    (tmp_path / "mas.toml").write_text("[model]\ntool_calls = 'json'\n" + PRICED)
    with serving(Scripted(TEAM, executor=submit("SELECT nothing FROM nowhere"))) as url:
        run = (*RUN, "--base-url", url, "--effort", "low")
        assert invoke(*run).exit_code == 1
        cap = usage(tmp_path / "out")["cost"] * 2.5
        spent = [usage(tmp_path / "out")["cost"]]
        for _ in range(4):
            last = invoke(*run, "--retry-failed", "--max-cost", str(cap))
            spent.append(usage(tmp_path / "out")["cost"])
    assert cap / 2 < sum(spent) <= cap
    assert spent[-1] == 0
    shown = re.search(r"superseded attempts: .* about \$([\d.]+)", last.stderr)
    assert float(shown[1]) == pytest.approx(sum(spent), abs=0.01)


def test_an_empty_account_suspends_the_run_and_says_how_to_resume(invoke, tmp_path):
    empty = [(400, {}, json.dumps({"error": {"message": "Your credit balance is too low."}}))]
    with serving(Scripted(TEAM), lambda: empty.pop() if empty else None) as url:
        stopped = invoke(*RUN, "--base-url", url, "--effort", "low")
        assert (stopped.exit_code, Ran(tmp_path / "out").status) == (2, "suspended")
        assert "add credit" in stopped.stderr
        assert "--out out --resume" in stopped.stderr
        assert invoke(*RUN, "--base-url", url, "--resume").exit_code == 0


def start(server, folder, **model):
    prices = {"m": {"input": 1, "output": 1}}
    model |= {"base_url": f"{server.origin}/v1", "prices": prices}
    return run_tasks(
        find_tasks(folder / "tasks"), folder / "out", Settings(runtime="inline", effort="low", model=model)
    )


async def test_a_request_in_flight_at_an_interruption_is_counted(tmp_path):
    write_task(tmp_path / "tasks/task_1")
    async with FakeServer() as server:
        server.otherwise = SILENCE
        running = asyncio.create_task(start(server, tmp_path))
        await asyncio.wait_for(server.arrived.get(), 60)
        running.cancel()
        await asyncio.gather(running, return_exceptions=True)
    spent = usage(tmp_path / "out")
    assert (spent["cost"] > 0, spent["cost_estimated"]) == (True, True)


async def test_endless_reasoning_fails_only_its_own_task_and_is_paid_for(tmp_path):
    def reply(request):
        if "Loop" in json.dumps(request.body):
            return says("", "length", usage=(10, request.body["max_tokens"]), reasoning="Wait.")
        return says(json.dumps(submit(RIGHT)))

    write_task(tmp_path / "tasks/task_1", "Loop over the orders.")
    write_task(tmp_path / "tasks/task_2")
    async with FakeServer() as server:
        server.otherwise = reply
        seen = await start(server, tmp_path, concurrency=1)
    assert [task.status for task in seen.values()] == ["failed", "approved"]
    looped = [chat["max_tokens"] for chat in server.chats if "Loop" in json.dumps(chat)]
    assert seen["task_1"].usage.completion_tokens == sum(looped)
