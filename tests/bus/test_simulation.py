"""Seeded schedules that reorder, duplicate and crash. Each must end as an undisturbed run does."""

import asyncio
import json
import pickle
import random
from collections import Counter

import pytest

from mas.data.service.worker import DataJob
from mas.runtime.agent_host import AgentHost
from mas.runtime.base import WorkerDied
from mas.runtime.inline import InlineRuntime
from tests.scripted import (
    RIGHT,
    TEAM,
    WRONG,
    Ran,
    Scripted,
    in_turn,
    objection,
    run,
    submit,
    text_of,
    unless_shown,
    write_task,
)

ANSWERS = {}


class Stormy(InlineRuntime):
    def __init__(self, policies, dice, stop):
        super().__init__(policies)
        self.policies, self.dice, self.stop = policies, dice, stop

    async def dawdle(self):
        for _ in range(self.dice.randrange(30)):
            await asyncio.sleep(0)

    async def call(self, role, label, method, *arguments):
        await self.dawdle()
        roll = self.dice.random()
        if roll < 0.006:
            self.stop()
        if 0.03 < roll < 0.1 and method == "begin":
            await super().call(role, label, method, *pickle.loads(pickle.dumps(arguments)))  # delivered twice
        step = await super().call(role, label, method, *pickle.loads(pickle.dumps(arguments)))
        await self.dawdle()
        if roll > 0.93:
            self._hosts[role] = AgentHost(self.policies[role].model_dump(mode="json"))
        if roll > 0.96:  # the reply was lost as well
            raise WorkerDied
        return step

    async def work(self, job: DataJob):
        """Answered without a thread, so that the seed alone decides the schedule."""
        await self.dawdle()
        key = json.dumps([job.tool, job.request])
        if key not in ANSWERS:
            ANSWERS[key] = self._worker.perform(job)
        if self.dice.random() < 0.03:
            raise WorkerDied
        return ANSWERS[key]


def quarrelsome():
    """A replan and a retry, whatever the order of the calls."""
    return Scripted(
        TEAM,
        planner=lambda p: {"steps": ["Better." if "Hasty." in text_of(p) else "Hasty."], "cites": ["T1"]},
        plan_critic=lambda p: objection("Hasty.") if "Hasty." in text_of(p) else None,
        executor=in_turn(submit(WRONG), submit(RIGHT)),
        result_critic=unless_shown(RIGHT, objection("No.")),
    )


@pytest.mark.parametrize("seed", range(20))
async def test_any_schedule_ends_with_one_verdict_the_same_answer_and_no_call_paid_twice(
    tmp_path, monkeypatch, seed
):
    async def without_a_thread(function, *arguments):
        return function(*arguments)

    dice, model = random.Random(seed), quarrelsome()
    monkeypatch.setattr(asyncio, "to_thread", without_a_thread)
    monkeypatch.setattr(
        "mas.runs.team.InlineRuntime",
        lambda policies: Stormy(policies, dice, lambda: job.cancel()),  # noqa: PLW0108
    )
    for name in ("task_1", "task_2"):
        write_task(tmp_path / "tasks" / name)
    while True:
        job = asyncio.create_task(
            run(tmp_path / "tasks", tmp_path / "run", model, resume=True, effort="high")
        )
        await asyncio.wait([job])
        if not job.cancelled():
            job.result()
            break

    calls = 0
    for ran in (Ran(tmp_path / "run", "task_1"), Ran(tmp_path / "run", "task_2")):
        assert ran.prediction == ["revenue", "460"]
        assert ran.actions == ["activate", "replan", "proceed", "retry", "approve"]
        assert [message["receiver"] for message in ran.messages("Final")] == ["user", "reporter"]
        turns = Counter(record["turn"] for record in ran.records if record["kind"] == "turn")
        assert set(turns.values()) == {1}
        unhandled = {(m["type"], m["receiver"]) for m in ran.trace["messages"] if m["id"] not in turns}
        assert {kind for kind, receiver in unhandled if receiver != "user"} <= {
            "Review"
        }  # overtaken by the verdict
        calls += ran.trace["usage"]["model_calls"]
    assert calls == sum(map(len, model.prompts.values())) == 2 * 24
