import pytest

from tests.scripted import (
    AGREE,
    RIGHT,
    TEAM,
    WRONG,
    Always,
    Scripted,
    in_turn,
    objection,
    solve,
    submit,
    text_of,
    unless_shown,
)

UNPAID = objection("It counts unpaid orders.")
objects_to_wrong = unless_shown(RIGHT, UNPAID)


def mends_when_told(prompt):
    return submit(RIGHT if "It counts unpaid orders." in text_of(prompt) else WRONG)


@pytest.mark.parametrize("effort", ["low", "standard", "high"])
async def test_only_analysts_with_work_take_a_turn_and_the_answer_is_the_result_of_the_query(
    tmp_path, effort
):
    ran = await solve(tmp_path, Scripted(TEAM), effort=effort)
    assert (ran.status, ran.prediction) == ("approved", ["revenue", "460"])
    idle = {role for role, trace in ran.trace["agent_traces"].items() if not trace["turns"]}
    assert idle == {
        "document",
        "vision",
        "investigator",
        *(() if effort == "high" else ("resolver", "planner", "plan_critic")),
    }
    assert len(ran.messages("Final")) == 2  # one verdict, to the user and to the reporter


async def test_at_low_effort_only_the_executor_calls_the_model(tmp_path):
    model = Scripted(TEAM)
    await solve(tmp_path, model, effort="low")
    assert {role: len(prompts) for role, prompts in model.prompts.items()} == {"executor": 1}


async def test_a_replan_gives_the_executor_the_new_plan(tmp_path):
    plans = [
        {"steps": [step], "cites": ["T1"]}
        for step in ("Sum everything.", "Sum the paid ones.")
        for _ in range(3)
    ]
    model = Scripted(TEAM, planner=plans, plan_critic=[UNPAID, Always(AGREE)])
    ran = await solve(tmp_path, model, effort="high")
    assert ran.actions == ["activate", "replan", "proceed", "approve"]
    assert "It counts unpaid orders. Evidence: R1 says so." in text_of(model.prompts["planner"][-1])
    assert "Sum the paid ones." in model.seen_by("executor")
    assert "Sum everything." not in model.seen_by("executor")


@pytest.mark.parametrize(("cites", "reason"), [([], "cites no finding"), (["T1", "R9"], "cites R9")])
async def test_a_plan_that_does_not_rest_on_the_brief_is_refused(tmp_path, cites, reason):
    model = Scripted(TEAM, planner=[*[{"steps": ["Guess."], "cites": cites}] * 3, Always(AGREE)])
    ran = await solve(tmp_path, model, effort="high")
    assert reason in ran.messages("Replan")[0]["payload"]["decision"]["reason"]
    assert "Guess." not in model.seen_by("executor")
    assert "Revenue counts paid orders only." in model.seen_by("planner")


async def test_a_planner_that_never_cites_does_not_cost_the_answer(tmp_path):
    ran = await solve(tmp_path, Scripted(TEAM, planner={"steps": ["Guess."]}), effort="high")
    assert ran.actions.count("replan") == 3
    assert ran.prediction == ["revenue", "460"]


async def test_a_retry_carries_the_evidence_and_changes_the_answer(tmp_path):
    ran = await solve(tmp_path, Scripted(TEAM, executor=mends_when_told, result_critic=objects_to_wrong))
    assert ran.actions[-2:] == ["retry", "approve"]
    assert ran.prediction == ["revenue", "460"]


async def test_an_advisory_critic_is_recorded_and_not_obeyed(tmp_path):
    model = Scripted(TEAM, executor=mends_when_told, result_critic=objects_to_wrong)
    ran = await solve(tmp_path, model, analysts={"result_critic": {"advisory": True}})
    assert (ran.status, ran.prediction) == ("approved", ["revenue", "540"])
    assert "It counts unpaid orders." in ran.trace["doubts"]


async def test_an_objection_without_evidence_bars_nothing(tmp_path):
    ran = await solve(tmp_path, Scripted(TEAM, result_critic=objection("I dislike it.", evidence="")))
    assert "retry" not in ran.actions
    assert ran.status == "approved"


async def test_a_critic_whose_own_query_agrees_is_overruled(tmp_path):
    critique = UNPAID | {"check_sql": "SELECT sum(amount) FROM orders WHERE state <> 'open'"}
    ran = await solve(tmp_path, Scripted(TEAM, result_critic=critique))
    assert ran.actions == ["activate", "proceed", "approve"]


async def test_a_repeated_attempt_ends_the_loop_with_its_doubts(tmp_path):
    ran = await solve(tmp_path, Scripted(TEAM, executor=submit(WRONG), result_critic=UNPAID))
    assert ran.actions.count("retry") == 1
    assert (ran.status, ran.prediction) == ("best_effort", ["revenue", "540"])
    assert "It counts unpaid orders." in ran.trace["doubts"]


async def test_a_rejection_writes_no_prediction_and_keeps_the_candidate_in_the_trace(tmp_path):
    model = Scripted(
        TEAM,
        executor=submit(WRONG),
        result_critic=UNPAID,
        coordinator={"action": "reject", "reason": "Wrong."},
    )
    ran = await solve(tmp_path, model)
    assert (ran.status, ran.prediction) == ("rejected", None)
    assert ran.trace["coordinator_decisions"][-1]["by"] == "model"
    assert ran.messages("AttemptReport")[0]["payload"]["candidate"]["code"] == WRONG
    assert "reporter" not in model.prompts


async def test_strict_mode_rejects_what_would_be_a_best_effort(tmp_path):
    ran = await solve(tmp_path, Scripted(TEAM, executor=submit(WRONG), result_critic=UNPAID), strict=True)
    assert (ran.status, ran.prediction) == ("rejected", None)


async def test_an_approval_over_an_objection_is_marked_high_risk(tmp_path):
    model = Scripted(
        TEAM, result_critic=UNPAID, coordinator={"action": "approve", "reason": "The critic errs."}
    )
    ran = await solve(tmp_path, model)
    assert ran.status == "approved"
    assert ran.trace["synthesis"]["high_risk"]


async def test_a_retry_never_loses_a_better_earlier_candidate(tmp_path):
    worsens = in_turn(submit(RIGHT), submit("SELECT 460 AS revenue"))
    ran = await solve(tmp_path, Scripted(TEAM, executor=worsens, result_critic=UNPAID))
    assert "retry" in ran.actions
    assert ran.trace["answer"]["code"] == RIGHT


async def test_a_typed_in_answer_is_never_released(tmp_path):
    ran = await solve(tmp_path, Scripted(TEAM, executor=submit("SELECT 460 AS revenue")))
    assert (ran.status, ran.prediction) == ("rejected", None)


async def test_when_two_attempts_differ_a_third_decides_and_confidence_falls(tmp_path):
    split = await solve(
        tmp_path / "a",
        Scripted(TEAM, executor=lambda p: submit(WRONG if p.seed == 1 else RIGHT)),
        effort="high",
    )
    agreed = await solve(
        tmp_path / "b", Scripted(TEAM, executor=submit(RIGHT, confidence=0.5)), effort="high"
    )
    assert split.actions[-2:] == ["attempt", "approve"]
    assert split.prediction == ["revenue", "460"]
    assert [d["topic"] for d in split.trace["synthesis"]["disagreements"]] == ["result"]
    assert split.trace["doubts"] == ["1 other attempt(s) reached a different result."]
    assert split.trace["team_confidence"]["overall"] < agreed.trace["team_confidence"]["overall"]


async def test_at_high_effort_the_plan_that_most_candidates_share_is_followed(tmp_path):
    def drafts(prompt):
        odd = prompt.seed is None
        return {"steps": ["Odd one." if odd else "Common one."], "cites": ["T1", "T2"] if odd else ["T1"]}

    model = Scripted(TEAM, planner=drafts)
    await solve(tmp_path, model, effort="high")
    assert "Common one." in model.seen_by("executor")
    assert "Odd one." not in model.seen_by("executor")


async def test_a_better_reading_that_changes_the_answer_sends_it_back(tmp_path):
    def rival(prompt):
        return {"reading": "It counts unpaid orders.", "sql": RIGHT, "better": True, "evidence": "R1"}

    contested = {"restated": "Revenue.", "rival_readings": ["Paid only."]}
    model = Scripted(
        TEAM,
        resolver=contested,
        synthesizer={"ruling": "Unclear.", "settled": False},
        hypothesis=rival,
        executor=mends_when_told,
    )
    ran = await solve(tmp_path, model, effort="high")
    assert "retry" in ran.actions
    assert ran.prediction == ["revenue", "460"]


async def test_the_auditor_sends_back_a_join_that_multiplies_rows(tmp_path):
    doubled = "SELECT sum(o.amount) FROM orders o JOIN orders other ON o.customer_id = other.customer_id"
    model = Scripted(executor=in_turn(submit(doubled), submit(RIGHT)))
    ran = await solve(tmp_path, model, effort="low")
    assert ran.actions[-2:] == ["retry", "approve"]
    assert ran.prediction == ["revenue", "460"]


async def test_when_the_data_cannot_answer_nothing_is_released(tmp_path):
    ran = await solve(
        tmp_path, Scripted(TEAM, executor={"action": "give_up", "thought": "No table has salaries."})
    )
    assert (ran.status, ran.trace["reason"], ran.prediction) == ("rejected", "No table has salaries.", None)


@pytest.mark.parametrize("absent", ["resolver", "planner", "plan_critic", "auditor", "verifier", "reporter"])
async def test_the_team_works_without_an_optional_member(tmp_path, absent):
    ran = await solve(tmp_path, Scripted(TEAM), without=[absent], effort="high")
    assert ran.prediction == ["revenue", "460"]
    assert absent not in {message["receiver"] for message in ran.trace["messages"]}


async def test_solo_is_one_attempt_by_the_solver_with_its_grounding(tmp_path):
    model = Scripted(TEAM)
    ran = await solve(tmp_path, model, solo=True)
    assert ran.prediction == ["revenue", "460"]
    assert list(model.prompts) == ["executor"]
    assert "Revenue counts paid orders only." in model.seen_by("executor")


async def test_a_typed_in_answer_is_not_released_without_a_verifier_either(tmp_path):
    ran = await solve(tmp_path, Scripted(executor=submit("SELECT 460 AS revenue")), solo=True)
    assert (ran.status, ran.prediction) == ("rejected", None)


async def test_the_query_of_a_critic_meets_the_same_guards(tmp_path):
    rounded = "SELECT round(avg(amount) / 7, 2) AS share FROM orders"
    ran = await solve(
        tmp_path, Scripted(TEAM, executor=submit(rounded), result_critic=UNPAID | {"check_sql": rounded})
    )
    assert (ran.status, ran.trace["doubts"]) == ("approved", [])


async def test_the_planner_hears_the_reason_of_the_coordinator_beside_that_of_the_critic(tmp_path):
    model = Scripted(
        TEAM,
        planner=[*[{"steps": ["Guess."], "cites": ["T1", "R9"]}] * 3, Always(AGREE)],
        plan_critic=[UNPAID, Always(AGREE)],
    )
    await solve(tmp_path, model, effort="high")
    assert all(words in text_of(model.prompts["planner"][-1]) for words in ("cites R9", "R1 says so."))


async def test_a_critic_that_gets_no_reply_has_not_accepted_the_result(tmp_path):
    ran = await solve(tmp_path, Scripted(TEAM, result_critic="Hm."))
    assert ran.trace["doubts"] == [
        "The result went unreviewed, as the result critic got no reply from the model."
    ]


async def test_opposite_rankings_do_not_agree(tmp_path):
    def ranks(prompt):
        return submit(f"SELECT amount FROM orders ORDER BY amount {'ASC' if prompt.seed == 1 else 'DESC'}")

    ran = await solve(
        tmp_path, Scripted(TEAM, executor=ranks), "Rank the amounts, largest first.", effort="high"
    )
    assert ran.prediction == ["amount", "300", "120", "80", "40"]


LARGEST = "SELECT amount FROM orders ORDER BY amount DESC"


@pytest.mark.parametrize("privacy", ["full", "schema-only"])
@pytest.mark.parametrize("order", ["ORDER BY amount", "ORDER BY customer_id, amount", ""])
async def test_an_objection_to_the_order_stands_although_the_rows_are_the_same(tmp_path, order, privacy):
    critique = objection("The largest must come first.", "rows") | {"check_sql": LARGEST}
    solver = in_turn(submit(f"SELECT amount FROM orders {order}"), submit(LARGEST))
    model = Scripted(TEAM, executor=solver, result_critic=unless_shown(LARGEST, critique))
    ran = await solve(tmp_path, model, "List the amounts, largest first.", privacy=privacy)
    assert (ran.status, ran.prediction) == ("approved", ["amount", "300", "120", "80", "40"])


async def test_a_result_that_was_accepted_is_reviewed_again_in_another_order(tmp_path):
    model = Scripted(
        TEAM, executor=lambda p: submit(LARGEST.replace("DESC", "ASC") if p.seed == 1 else LARGEST)
    )
    await solve(tmp_path, model, "List the amounts, largest first.", effort="high")
    assert (len(model.prompts["result_critic"]), len(model.prompts["hypothesis"])) == (2, 2)


async def test_a_planner_that_fails_does_not_second_the_columns_of_the_resolver(tmp_path):
    model = Scripted(TEAM, resolver={"restated": "Revenue.", "columns": ["state", "sum"]}, planner="Hm.")
    ran = await solve(tmp_path, model, effort="high")
    checks = {check["name"]: check for check in ran.trace["verification_report"]["checks"]}
    assert (checks["column_count"]["blocking"], ran.actions) == (False, ["activate", "proceed", "approve"])
