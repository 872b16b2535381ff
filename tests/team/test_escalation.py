"""Standard effort pays for the solver and one review, and for more only on evidence."""

import pytest

from mas.journal.open import read_history
from mas.traces.audit.grading import audit
from tests.scripted import (
    AGREE,
    KNOWLEDGE,
    RIGHT,
    TEAM,
    WRONG,
    Always,
    Scripted,
    in_turn,
    objection,
    run,
    solve,
    submit,
    text_of,
    unless_shown,
    write_task,
)


def calls(model):
    return {role: len(prompts) for role, prompts in model.prompts.items()}


def escalations(ran):
    return [(d["action"], d["evidence"]) for d in ran.trace["coordinator_decisions"] if d["evidence"]]


async def test_a_sound_answer_takes_two_calls_and_passes_all_three_checkpoints(tmp_path):
    ran = await solve(tmp_path, Scripted(executor=[AGREE], result_critic=[AGREE]))
    assert [d["checkpoint"] for d in ran.trace["coordinator_decisions"]] == [
        "understanding",
        "planning",
        "final",
    ]
    assert (ran.status, escalations(ran)) == ("approved", [])


async def test_a_refused_approach_calls_for_a_plan_that_the_next_attempt_follows(tmp_path):
    model = Scripted(
        ["plan_critic"],
        executor=[submit(WRONG), submit(RIGHT)],
        result_critic=[objection("Start from the rule.", "plan"), AGREE],
        planner={"steps": ["Keep the paid ones."], "cites": ["T1", "R1"]},
    )
    ran = await solve(tmp_path, model)
    assert (escalations(ran), ran.prediction) == ([("replan", "approach")], ["revenue", "460"])
    assert "Start from the rule." in model.seen_by("planner")
    assert "Keep the paid ones." in text_of(model.prompts["executor"][1])


@pytest.mark.parametrize(
    ("evidence", "lines"),
    [
        ("no_result", {"executor": [{"action": "give_up", "reason": "Lost."}, AGREE]}),
        ("solver_doubt", {"executor": [submit(RIGHT, confidence=0.2), AGREE]}),
        ("cross_check", {"result_critic": {"objections": [], "check_sql": WRONG}}),
    ],
)
async def test_another_attempt_is_made_only_on_evidence_that_the_journal_names(tmp_path, evidence, lines):
    ran = await solve(tmp_path, Scripted(["executor", "result_critic"], **lines))
    assert (escalations(ran), ran.status) == ([("attempt", evidence)], "approved")


async def test_a_solver_that_stands_by_its_result_calls_for_a_ruling(tmp_path):
    model = Scripted(TEAM, result_critic=objection("Count all."))
    ran = await solve(tmp_path, model)
    assert escalations(ran) == [("retry", "objection"), ("release", "stood_by")]
    assert calls(model) == {"executor": 2, "result_critic": 1, "coordinator": 1}


async def test_the_domain_analyst_chooses_only_when_the_rules_do_not_all_fit(tmp_path):
    rules = "".join(f"- Rule {n} says something at some length.\n" for n in range(400))
    model = Scripted(TEAM)
    await solve(tmp_path, model, files={"knowledge.md": KNOWLEDGE + rules})
    assert calls(model) == {"domain": 1, "executor": 1, "result_critic": 1}


async def test_the_review_sees_what_the_query_used_and_the_probes_but_no_reasoning(tmp_path):
    probe = {"action": "sql", "code": "SELECT max(amount) * 11 FROM orders", "thought": "A private hunch."}
    model = Scripted(TEAM, executor=[probe, submit(RIGHT)])
    await solve(tmp_path, model)
    seen = model.seen_by("result_critic")
    assert all(words in seen for words in (probe["code"], "3300", "'open'", "paid orders only", "customers("))
    assert not [words for words in ("private hunch", "Oslo") if words in seen]


async def test_the_critic_can_run_queries_before_it_judges(tmp_path):
    looks = {"objections": [], "look_first": ["SELECT min(amount) * 111 FROM orders", "SELECT nonsense"]}
    model = Scripted(TEAM, result_critic=[looks, AGREE])
    ran = await solve(tmp_path, model)
    assert all(words in model.prompts["result_critic"][1].messages[-1].content for words in ("4440", "Error"))
    assert (ran.status, ran.trace["doubts"]) == ("approved", [])


async def test_a_critic_that_only_ever_looks_has_not_accepted_the_result(tmp_path):
    model = Scripted(TEAM, result_critic={"objections": [], "look_first": ["FROM orders"]})
    ran = await solve(tmp_path, model)
    assert (calls(model)["result_critic"], "unreviewed" in ran.trace["doubts"][0]) == (2, True)


@pytest.mark.parametrize("effort", ["low", "standard", "high"])
async def test_no_criterion_fails_at_any_effort_and_all_pass_at_high(tmp_path, effort):
    solver = in_turn(submit(WRONG), submit(RIGHT))
    model = Scripted(TEAM, executor=solver, result_critic=[Always(unless_shown(RIGHT, objection("Unpaid.")))])
    for task in ("task_1", "task_2"):
        write_task(tmp_path / "tasks" / task)
    await run(tmp_path / "tasks", tmp_path / "run", model, effort=effort)
    histories = [read_history(tmp_path / "run", task) for task in ("task_1", "task_2")]
    short = {c.name: c.grade for c in audit(histories).criteria if c.grade != "pass"}
    assert set(short.values()) <= (set() if effort == "high" else {"partial"}), short
