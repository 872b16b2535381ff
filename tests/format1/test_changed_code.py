"""A run by today's analysts, read by code that differs from theirs in one known way."""

import asyncio
import shutil

import pytest
from pydantic import create_model

from mas.agents.base import Turn
from mas.journal.open import read_history
from mas.replay.verify import Grade, replay_run
from mas.runtime.agent_host import current_key
from mas.tools.effects import EFFECTS, RunSql
from tests.scripted import TEAM, Scripted, run, write_task
from tests.traces.runs import Notices, claim_other_code, forge, mas


@pytest.fixture(scope="module")
def earlier(tmp_path_factory):
    """task_1 is finished. task_2 was stopped while its result was being reviewed."""
    folder = tmp_path_factory.mktemp("earlier")
    write_task(folder / "tasks/task_1")
    write_task(folder / "tasks/task_2", "What was paid in all?")

    async def record():
        async def stop(prompt):
            if (folder / "run/task_2").exists():
                job.cancel()
                await asyncio.Future()

        model = Scripted(TEAM, concurrency=1, result_critic=stop)
        job = asyncio.create_task(run(folder / "tasks", folder / "run", model))
        await asyncio.wait([job])

    asyncio.run(record())
    claim_other_code(folder / "run")
    return folder


@pytest.fixture
def where(earlier, tmp_path):
    return earlier / "tasks", shutil.copytree(earlier / "run", tmp_path / "run")


@pytest.mark.parametrize(
    ("name", "grade"),
    [("prompt edit", Grade.REWORDED), ("added field", Grade.EXACT), ("deleted field", Grade.REWORDED)],
)
async def test_a_small_change_is_graded_and_a_suspended_task_carries_on(where, change, name, grade):
    change(name)
    assert (await replay_run(where[1])).grade == grade
    model = Scripted(TEAM)
    assert (await run(*where, model, resume=True))["task_2"]["status"] == "approved"
    assert "executor" not in model.prompts
    assert (await replay_run(where[1])).grade == grade


async def test_a_task_whose_turns_no_longer_fit_starts_again_and_keeps_its_records(where, monkeypatch):
    send = Turn.send

    def elsewhere(self, payload, *, thread=None, causes=()):
        send(
            self, payload, thread=thread, causes=causes or ["another cause"] * (self.message.sender == "user")
        )

    monkeypatch.setattr(Turn, "send", elsewhere)
    folder, told = where[1], Notices()
    old = read_history(folder, "task_2")
    assert (await replay_run(folder)).grade == Grade.INTACT
    seen = await run(*where, Scripted(TEAM), resume=True, watcher=told)
    assert "task_2 starts again from its question" in told.text
    new = read_history(folder, "task_2")
    assert (new.abandoned, seen["task_2"]["status"]) == (old.records, "approved")
    assert seen["task_2"]["usage"]["model_calls"] == len(old.calls()) + len(new.calls())
    assert (await replay_run(folder)).grades == {"task_1": Grade.INTACT, "task_2": Grade.EXACT}
    for command in ("audit", "export", "view"):
        assert mas(command, folder).exit_code == 0


async def test_a_task_starts_again_when_a_waiting_message_lacks_a_field_that_is_now_needed(where):
    def edit(records):
        for record in records:
            for sent in record.get("sent", ()):
                if sent["message"]["type"] == "Submission":
                    del sent["message"]["payload"]["result"]

    forge(where[1], edit, "task_2")
    told = Notices()
    assert (await run(*where, Scripted(TEAM), resume=True, watcher=told))["task_2"]["status"] == "approved"
    assert "task_2 starts again" in told.text


def test_an_optional_field_that_is_added_to_an_effect_changes_no_key(where, monkeypatch):
    recorded = read_history(where[1], "task_1").performed("RunSql")[0]
    monkeypatch.setitem(EFFECTS, "RunSql", create_model("RunSql", __base__=RunSql, added=(str, "auto")))
    assert current_key(recorded) == recorded.key
    recorded.request |= {"added": "by hand"}
    assert current_key(recorded) != recorded.key
