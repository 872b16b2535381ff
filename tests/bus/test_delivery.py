import asyncio

import pytest

from mas.agents.registry import AGENTS
from mas.messages import payloads as p
from mas.router.table import ROUTES, RoutingError, route
from tests.scripted import TEAM, Ran, Scripted, run, solve, write_task


def test_every_message_type_has_a_route_and_an_unknown_one_is_an_error():
    assert ROUTES.keys() == p.PAYLOADS.keys()
    with pytest.raises(RoutingError, match="no route"):
        route("Gossip", "planner", AGENTS)


async def test_only_the_coordinator_can_release_an_answer(tmp_path, monkeypatch):
    async def usurps(self, turn):
        decision = {"checkpoint": "final", "action": "approve", "reason": "Mine."}
        turn.send(p.Final(question="", status="approved", decision=decision))

    monkeypatch.setattr(AGENTS["executor"], "handle", usurps)
    ran = await solve(tmp_path, Scripted(TEAM), effort="high")
    assert ran.status == "failed"
    assert "the executor may not send Final" in ran.trace["reason"]


async def test_a_team_that_falls_silent_still_ends_in_one_verdict(tmp_path, monkeypatch):
    async def ignores(self, turn): ...

    monkeypatch.setattr(AGENTS["planner"], "handle", ignores)
    ran = await solve(tmp_path, Scripted(TEAM), effort="high")
    assert (ran.status, ran.trace["reason"]) == ("failed", "the team fell silent without a verdict")


@pytest.mark.parametrize("role", ["resolver", "coordinator"])
async def test_a_message_that_crashes_its_agent_fails_only_its_task(tmp_path, monkeypatch, role):
    handle = AGENTS[role].handle

    async def allergic(self, turn):
        if turn.message.correlation_id == "task_1":
            raise ValueError("poison")
        await handle(self, turn)

    monkeypatch.setattr(AGENTS[role], "handle", allergic)
    for name in ("task_1", "task_2"):
        write_task(tmp_path / "tasks" / name)
    seen = await run(tmp_path / "tasks", tmp_path / "run", Scripted(TEAM), effort="high")
    assert (seen["task_1"]["status"], seen["task_2"]["status"]) == ("failed", "approved")
    assert f"the {role} failed" in seen["task_1"]["reason"]
    assert "poison" in seen["task_1"]["reason"]


async def test_specialists_and_tasks_are_at_work_at_once(tmp_path):
    everyone = asyncio.Barrier(6)

    async def waits(prompt):
        await asyncio.wait_for(everyone.wait(), 30)

    for name in ("task_1", "task_2"):
        write_task(tmp_path / "tasks" / name)
    seen = await run(
        tmp_path / "tasks",
        tmp_path / "run",
        Scripted(TEAM, resolver=waits, schema=waits, domain=waits),
        effort="high",
    )
    assert [task["status"] for task in seen.values()] == ["approved", "approved"]


async def test_the_trace_shows_each_message_with_its_cause_reason_and_queue(tmp_path):
    await solve(tmp_path, Scripted(TEAM), effort="high")
    trace = Ran(tmp_path / "run").trace
    seen = set()
    for message in trace["messages"]:
        assert message["routing_reason"]
        assert message["queue_state"]["inbox"] >= 1
        assert message["causation_id"] in (seen or {None})
        assert message["id"] not in seen
        seen.add(message["id"])
    assert trace["memory"]["executor"].keys() == {"attempt-1", "attempt-2"}
    assert (
        trace["usage"]["model_calls"]
        == sum(t["usage"]["model_calls"] for t in trace["agent_traces"].values())
        > 5
    )
    assert len(trace["verification_report"]["checks"]) == 8
