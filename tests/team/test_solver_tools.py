"""The solver's freedom to explore, and what keeps a weak model from going in circles."""

import json

import duckdb
import pytest

from mas.agents.executor.prompt import history
from mas.data.sandbox import unavailable
from mas.tools.model import Chat, Completion, Prompt, ToolCall
from tests.scripted import AGREE, RIGHT, TEAM, Always, Scripted, in_turn, objection, solve, submit, text_of

PAID = {"action": "save", "name": "paid", "code": "FROM orders WHERE state = 'paid'"}
FROM_PAID = "SELECT sum(amount) AS revenue FROM paid"
OSLO = "SELECT count(*) AS n FROM customers WHERE city = 'oslo'"


def sql(code):
    return {"action": "sql", "code": code}


def together(*calls):
    return {"thought": "MY THOUGHT", "calls": list(calls)}


async def solo(tmp_path, *replies, **options):
    """The run, and what the model had last been told at each of its calls."""
    model = Scripted(executor=list(replies))
    ran = await solve(tmp_path, model, solo=True, effort="low", **options)
    return ran, [prompt.messages[-1].content for prompt in model.prompts["executor"]]


async def test_one_reply_can_probe_several_times_and_ask_a_colleague_in_between(tmp_path):
    step = together(
        sql("SELECT max(amount) FROM orders"), {"action": "rules", "words": "euros"}, sql("SELEC")
    )
    _, seen = await solo(tmp_path, step, submit(RIGHT))
    assert seen[1].index("300") < seen[1].index("In euros.") < seen[1].index("Error:")


async def test_native_calls_are_each_answered_by_a_tool_message(tmp_path):
    class Native(Scripted):
        async def complete(self, prompt, *, seconds):
            said = await super().complete(prompt, seconds=seconds)
            calls = [
                ToolCall(id=f"call_{n}", name=call.pop("action"), arguments=json.dumps(call))
                for n, call in enumerate(json.loads(said.text)["calls"])
            ]
            return Completion(text="", calls=tuple(calls), prompt_tokens=1, completion_tokens=1)

    model = Native(executor=[together(sql("SELECT 41"), sql("SELECT 42")), together(submit(RIGHT))])
    model.traits = model.traits.model_copy(update={"tools": True})
    ran = await solve(tmp_path, model, solo=True)
    results = model.prompts["executor"][1].messages[-2:]
    assert [(r.role, r.call_id, r.content.splitlines()[2]) for r in results] == [
        ("tool", "call_0", "41"),
        ("tool", "call_1", "42"),
    ]
    assert ran.prediction == ["revenue", "460"]


async def test_an_answer_from_a_saved_table_stands_alone_and_names_its_true_sources(tmp_path):
    ran, _ = await solo(tmp_path, together(PAID, submit(FROM_PAID)))
    answer = ran.trace["answer"]
    with duckdb.connect() as plain:
        plain.read_csv(tmp_path / "tasks/task_1/context/orders.csv").create("orders")
        assert plain.execute(answer["code"]).fetchall() == [(460,)]
    assert answer["sources"] == ["orders"]


async def test_another_attempt_cannot_read_a_saved_table(tmp_path):
    def solver(prompt):
        if prompt.seed == 1:
            return together(PAID, submit(FROM_PAID))
        return submit(RIGHT) if "no table 'paid'" in text_of(prompt) else sql(FROM_PAID)

    model = Scripted(TEAM, executor=solver)
    ran = await solve(tmp_path, model, effort="high")
    assert "no table 'paid'" in model.seen_by("executor")
    assert ran.prediction == ["revenue", "460"]


@pytest.mark.skipif(bool(unavailable()), reason="Python cannot be confined here")
async def test_a_program_can_read_a_saved_table_and_still_stands_alone(tmp_path):
    program = {"action": "python", "code": "result = {'median': table('paid').amount.median()}"}
    ran, _ = await solo(tmp_path, together(PAID, program, submit("")))
    assert ran.prediction == ["median", "120.0"]
    assert ran.trace["answer"]["code"].startswith("paid = sql(")


async def test_a_submission_carries_probes_assumptions_and_readings_but_no_thought(tmp_path):
    final = submit(
        FROM_PAID,
        assumptions=["Open orders are no revenue.", " "],
        dropped=["1 test order"],
        readings=[{"reading": "as a mean", "sql": "SELECT avg(amount) FROM paid"}],
    )
    model = Scripted(executor=[together(PAID, sql("SELECT min(amount) FROM paid")), together(final)])
    ran = await solve(tmp_path, model, effort="low")
    work, report = (ran.messages(kind)[0]["payload"] for kind in ("Submission", "AttemptReport"))
    assert [(probe["saved_as"], probe["seen"][-2:]) for probe in work["probes"]] == [
        ("paid", "d'"),
        ("", "40"),
    ]
    assert work["readings"][0]["sql"].startswith("WITH paid AS")
    assert [(caveat["kind"], caveat["text"]) for caveat in report["caveats"]] == [
        ("assumption", "Open orders are no revenue."),
        ("data", "1 test order"),
    ]
    assert "MY THOUGHT" not in json.dumps([work, report])


async def test_the_answer_to_an_objection_goes_with_the_next_submission(tmp_path):
    critic = [objection("Open orders are missing."), Always(AGREE)]
    solver = in_turn(submit(RIGHT), submit(RIGHT, reply="The rules count paid orders only."))
    ran = await solve(tmp_path, Scripted(TEAM, executor=solver, result_critic=critic))
    replies = [report["payload"]["reply"] for report in ran.messages("AttemptReport")]
    assert "The rules count paid orders only." in replies


async def test_a_small_result_and_a_long_cell_are_shown_whole(tmp_path):
    step = together(sql("FROM range(60)"), sql("SELECT repeat('a', 3000) || 'END' AS note"))
    _, seen = await solo(tmp_path, step, submit(RIGHT))
    assert "\n59\n" in seen[1]
    assert "a" * 3000 + "END" in seen[1]


async def test_a_repair_is_shown_before_it_is_submitted_and_stays_on_the_answer(tmp_path):
    ran, seen = await solo(tmp_path, submit(OSLO), submit(OSLO))
    assert "Not submitted yet" in seen[1]
    assert ran.prediction == ["n", "2"]
    (repair,) = ran.trace["answer"]["guards"]
    assert repair in seen[1]
    assert "'oslo'" in repair
    assert "'Oslo'" in repair


async def test_a_repair_can_be_refused_once_it_has_been_seen(tmp_path):
    exact = submit("SELECT count(*) AS n FROM customers WHERE name LIKE '%a'", unmended=True)
    exact["code"] += " OR name LIKE 'b%'"
    ran, seen = await solo(tmp_path, exact, exact)
    assert "Mended" in seen[1]
    assert (ran.prediction, ran.trace["answer"]["guards"]) == (["n", "1"], [])


async def test_a_repair_to_a_saved_table_stays_on_the_answer(tmp_path):
    ran, _ = await solo(
        tmp_path, {"action": "save", "name": "locals", "code": OSLO}, submit("SELECT n FROM locals")
    )
    assert "'Oslo'" in ran.trace["answer"]["guards"][0]


async def test_under_schema_only_no_repair_or_raw_look_reveals_a_value(tmp_path):
    model = Scripted(executor=[sql(OSLO), {"action": "raw", "table": "customers"}, submit(RIGHT)])
    await solve(tmp_path, model, solo=True, privacy="schema-only")
    assert "Oslo" not in model.seen_by("executor")
    assert "no action 'raw'" in model.seen_by("executor")


async def test_a_failing_query_is_known_by_its_code_and_its_last_error_is_reported(tmp_path):
    replies = [{**sql(f"SELECT  nonsense{' ' * n} FROM orders"), "thought": f"Try {n}."} for n in range(4)]
    model = Scripted(executor=replies)
    ran = await solve(tmp_path, model, solo=True, effort="low")
    prompts = model.prompts["executor"]
    assert ["FROM orders" in text_of(prompt) for prompt in prompts] == [False, True, False, False]
    assert text_of(prompts[3]).count('"nonsense" not found') == 1
    assert [prompt.temperature for prompt in prompts] == [0, 0, 0.8, 0.8]
    assert prompts[2].seed != prompts[3].seed
    assert "kept repeating" in ran.trace["reason"]
    assert '"nonsense" not found' in ran.trace["reason"]


async def test_a_query_that_ran_is_released_after_two_repeats(tmp_path):
    model = Scripted(executor=[{"action": "sql", "code": RIGHT}] * 3)
    ran = await solve(tmp_path, model, solo=True, effort="low")
    assert (len(model.prompts["executor"]), ran.trace["status"]) == (3, "best_effort")


@pytest.mark.parametrize(
    "probe", ["SELECT * FROM customers", "SELECT name FROM customers LIMIT 2", "SELECT name FROM customers"]
)
async def test_a_look_at_the_data_is_not_taken_for_the_answer_at_once(tmp_path, probe):
    answer = submit("SELECT name FROM customers WHERE city = 'Lund'")
    ran, seen = await solo(tmp_path, sql(probe), submit(""), answer, question="Who lives in Lund?")
    assert "Who lives in Lund?" in seen[2]
    assert ran.prediction == ["name", "Bo"]


def test_a_long_history_loses_old_results_first_and_keeps_each_call_with_its_result():
    chats = [
        chat
        for n in range(6)
        for chat in (
            Chat(role="assistant", content="", calls=(ToolCall(id=str(n), name="sql", arguments="{}"),)),
            Chat(role="tool", call_id=str(n), content="x" * 3000),
        )
    ]
    assert history(chats, 10_000) == chats
    assert [len(chat.content) for chat in history(chats, 1700)[1::2]] == [300] * 5 + [3000]
    last = history(chats, 500)
    assert [chat.role for chat in last] == ["assistant", "tool"]
    assert Prompt(messages=tuple(last), max_tokens=0).size <= 500
