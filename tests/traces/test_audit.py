import json

import pytest

from mas.journal.open import read_history
from mas.traces.audit.grading import audit
from tests.scripted import KNOWLEDGE, TEAM, WRONG, Ran, Scripted, objection, solve, submit
from tests.traces.runs import THOUGHT, first, forge, history_of, mas, message, sent


@pytest.fixture(scope="module")
def report(recorded):
    return audit(read_history(recorded / "run", f"task_{n}") for n in (1, 2, 3))


@pytest.fixture
def breaches(recorded):
    """The notes on a criterion that fails once task_1 has been edited."""

    def breaches(name, edit):
        records = Ran(recorded / "run").records
        edit(records)
        found = audit([read_history(recorded / "run", "task_2"), history_of(records)])
        (criterion,) = (criterion for criterion in found.criteria if criterion.name == name)
        assert criterion.grade == "fail"
        assert all(breach.task == "task_1" for breach in criterion.breaches)
        return "\n".join(breach.note for breach in criterion.breaches)

    return breaches


def turn(records, agent):
    return first(records, kind="turn", agent=agent)


def add_to_prompt(records, agent, text):
    first(records, tool="AskModel", agent=agent)["request"]["prompt"]["messages"][1]["content"] += f"\n{text}"


def grades(found):
    return {criterion.name: criterion.grade for criterion in found.criteria}


def test_an_eventful_run_passes_all_nine_on_messages_that_exist(recorded, report):
    assert list(grades(report).values()) == ["pass"] * 9
    known = {task: read_history(recorded / "run", task).messages for task in report.tasks}
    for example in (
        e for criterion in report.criteria for clause in criterion.clauses for e in clause.examples
    ):
        assert example.messages
        assert set(example.messages) <= known[example.task].keys()


def test_what_a_run_never_did_is_not_credited(recorded):
    records = Ran(recorded / "run", "task_2").records
    partial = [name for name, grade in grades(audit([history_of(records)])).items() if grade == "partial"]
    assert partial == ["Agent identity", "Dynamic routing", "Autonomous decisions", "Independent critique"]
    assert set(grades(audit([history_of(records[:1])])).values()) == {"not exercised"}


def test_identity_fails_when_an_analyst_changes_its_id_or_policy(breaches):
    def impersonate(records):
        turn(records, "planner")["agent_id"] = turn(records, "executor")["agent_id"]

    assert "the id of the executor" in breaches("Agent identity", impersonate)
    stricter = breaches("Agent identity", lambda rs: rs[0]["policies"]["planner"].update(strict=True))
    assert stricter == "the planner had another id or policy in task_2"


def test_owned_state_fails_when_memory_comes_from_nowhere(breaches):
    notes = breaches("Agent-owned state", lambda rs: turn(rs, "explorer")["writes"].pop("catalog"))
    assert notes == "the explorer reads 'catalog', which it never wrote"


def test_isolation_fails_when_a_store_or_a_note_is_used_by_another(breaches):
    def recall(records):
        note = first(records, tool="Recall", agent="schema")
        records.insert(2, note | {"tool": "Remember", "agent": "domain", "request": {"notes": {"k": "v"}}})
        note["outcome"] = {"value": {"k": "v"}}

    name = "Memory isolation"
    assert "from the explorer's store" in breaches(
        name, lambda rs: turn(rs, "planner")["reads"].append("catalog")
    )
    assert "(attempt-9) is used in a turn" in breaches(
        name, lambda rs: turn(rs, "executor").update(thread="attempt-9")
    )
    assert breaches(name, recall) == "the schema recalls the domain's note"


def test_private_context_fails_when_a_prompt_quotes_what_its_analyst_was_never_given(breaches):
    name, rule = "Private context", KNOWLEDGE.splitlines()[-1]
    assert "only the explorer's LoadCatalog" in breaches(name, lambda rs: add_to_prompt(rs, "schema", rule))
    assert "only the executor's AskModel" in breaches(name, lambda rs: add_to_prompt(rs, "reporter", THOUGHT))


def test_private_context_fails_when_a_role_is_sent_what_it_may_not_see(breaches):
    def rows(records):
        message(records, "AttemptReport")["payload"]["candidate"]["preview"] = [["540"]]

    def unreleased(records):
        message(records, "Final", "reporter")["payload"]["status"] = "rejected"

    assert "shows the coordinator 'preview'" in breaches("Private context", rows)
    assert "a candidate that was not released" in breaches("Private context", unreleased)


def test_message_passing_fails_on_a_turn_without_a_message_or_a_message_without_a_turn(breaches):
    name = "Message passing"
    assert "does not call for" in breaches(name, lambda rs: sent(rs, "Explore")[1]["sent"].clear())
    assert "not from the turn" in breaches(name, lambda rs: message(rs, "Briefing").update(sender="domain"))
    assert "not as deep" in breaches(name, lambda rs: turn(rs, "planner").update(inbox=5))


def test_communication_fails_on_a_hub_or_an_ungrounded_plan(breaches):
    def hub(records):
        for item in (item for record in records for item in record.get("sent", ())):
            if item["message"]["receiver"] != "coordinator":
                item["message"]["sender"] = "coordinator"

    def citing(*cites):
        return lambda records: message(records, "Assignment")["payload"]["plan"].update(cites=list(cites))

    name = "Agent-to-agent communication"
    assert breaches(name, hub) == "every message passes through the coordinator"
    assert "cites T99, which nobody found" in breaches(name, citing("T1", "T99"))
    assert "cites no finding" in breaches(name, citing())


def test_routing_fails_when_a_recipient_has_no_reason_or_does_not_follow_from_the_type(breaches):
    name = "Dynamic routing"
    assert "for no stated reason" in breaches(name, lambda rs: sent(rs, "Briefing")[0].update(reason=""))
    elsewhere = breaches(name, lambda rs: message(rs, "Briefing").update(receiver="executor"))
    assert elsewhere == "Briefing goes to executor, but its route to planner"


def test_autonomy_fails_when_the_coordinators_choice_decides_nothing(breaches):
    def final(records):
        return message(records, "Final", "user")

    def unheeded(records):
        first(records, kind="turn", turn=message(records, "Retry")["id"])["sent"].clear()

    name = "Autonomous decisions"
    rejected = breaches(name, lambda rs: final(rs)["payload"]["decision"].update(action="reject"))
    assert rejected == "the decision is to reject, yet the task is approved"
    assert "the executor ends the task" in breaches(name, lambda rs: final(rs).update(sender="executor"))
    assert "none that an attempt" in breaches(
        name, lambda rs: final(rs)["payload"]["candidate"].update(rows=9)
    )
    assert "has 0 verdicts" in breaches(name, lambda rs: sent(rs, "Final")[1]["sent"].clear())
    assert "to retry has no effect: the executor did nothing" in breaches(name, unheeded)


def approve_the_refused(records):
    refused = message(records, "AttemptReport")["payload"]["candidate"]
    message(records, "Final", "user")["payload"]["candidate"] = refused


def test_critique_fails_when_a_critic_sees_the_reasoning_or_is_ignored(breaches):
    def attach(records):
        message(records, "Submission", "auditor")["payload"]["why"] = THOUGHT

    name = "Independent critique"
    assert "the executor's reasoning" in breaches(
        name, lambda rs: add_to_prompt(rs, "result_critic", THOUGHT)
    )
    assert "the auditor is shown the executor's reasoning" in breaches(name, attach)
    assert "the result was approved with no word of it" in breaches(name, approve_the_refused)


async def test_an_objection_that_the_coordinator_overrules_openly_is_listed_but_is_no_breach(tmp_path):
    approve = {"reason": "I know better.", "action": "approve"}
    model = Scripted(
        TEAM,
        executor=submit(WRONG),
        result_critic=objection("Count paid orders only."),
        coordinator=approve,
    )
    ran = await solve(tmp_path, model)
    found = audit([read_history(ran.run, "task_1")])
    assert ran.status == "approved"
    assert {(verdict.by, verdict.fate) for verdict in found.unobeyed} == {("result_critic", "overruled")}
    assert grades(found)["Independent critique"] == "partial"
    assert found.analysts["result_critic"].changed == []


def test_each_analyst_is_credited_only_with_what_it_did(report):
    def tasks(kind):
        return {
            role: [e.task for e in getattr(a, kind)]
            for role, a in report.analysts.items()
            if getattr(a, kind)
        }

    assert (report.analysts["planner"].ran, report.analysts["auditor"].ran) == (3, 2)
    assert tasks("consumed")["auditor"] == ["task_1", "task_2"]
    assert tasks("changed") == {
        **{role: ["task_1"] for role in ("coordinator", "domain", "plan_critic", "result_critic")},
        "executor": ["task_1", "task_2"],
    }
    assert report.unobeyed == []


def test_output_that_leads_nowhere_is_not_consumed(recorded):
    records = Ran(recorded / "run", "task_2").records
    for item in (item for r in records if r.get("agent") == "auditor" for item in r.get("sent", ())):
        item["message"]["id"] += " that nobody takes"
    analysts = audit([history_of(records)]).analysts
    assert (analysts["auditor"].ran, analysts["auditor"].consumed) == (1, [])
    assert analysts["result_critic"].consumed


def test_a_prompts_parts_add_up_to_it_and_are_told_apart(recorded, report):
    calls = read_history(recorded / "run", "task_1").calls()
    prompts = [prompt for prompt in report.prompts if prompt.task == "task_1"]
    for call, prompt in zip(calls, prompts, strict=True):
        size = sum(len(chat["content"]) for chat in call.request["prompt"]["messages"])
        assert sum(part.characters for part in prompt.parts) == size
    critic = next(prompt for prompt in prompts if prompt.agent == "plan_critic")
    spans = {part.title: part.span for part in critic.parts}
    assert (spans["Instructions"], spans["Question"], spans["The plan"]) == ("static", "session", "turn")


def test_the_command_prints_the_scorecard_and_exits_1_on_a_failure(run):
    sound = mas("audit", run, "--prompts")
    assert (sound.exit_code, sound.stdout.count("\npass ")) == (0, 9)
    assert "per turn" in sound.stdout
    forge(run, approve_the_refused)
    failed = mas("audit", run)
    assert failed.exit_code == 1
    assert "ignored: the result_critic: Count paid orders only; but the result was approved" in failed.stdout
    assert json.loads(mas("audit", run, "--json").stdout)["criteria"][-1]["grade"] == "fail"
