"""A person is not a scorer: useful columns, answers in words, and follow-ups that see the last rows."""

import pytest

from mas.config.settings import Settings
from mas.journal.open import read_history
from mas.runs.conversation import open_conversation
from mas.traces.audit.grading import audit
from tests.scripted import AGREE, QUESTION, RIGHT, TEAM, Ran, Scripted, solve, submit, text_of, write_task

EXPLAIN = {"restated": "How?", "explain": True}


async def converse(folder, model, *questions, **settings):
    context = write_task(folder / "task") / "context"
    settings = Settings.model_validate({"runtime": "inline", **settings})
    async with open_conversation(context, folder / "run", settings, model=model) as conversation:
        for question in questions:
            await conversation.ask(question)
    return Ran(folder / "run", f"task_{len(questions)}")


async def test_a_person_keeps_the_columns_that_a_batch_is_stripped_of(tmp_path):
    def model():
        return Scripted(
            TEAM,
            resolver={"restated": "Which orders?", "columns": ["order_id"]},
            planner={"steps": ["List them."], "columns": ["order_id"], "cites": ["T1"]},
            executor=submit("SELECT order_id, amount FROM orders WHERE amount > 200"),
        )

    batch = await solve(tmp_path / "a", model(), effort="high")
    asked = await converse(tmp_path / "b", model(), "Which orders are large?", effort="high")
    assert (batch.prediction, asked.prediction) == (["order_id", "3"], ["order_id,amount", "3,300"])
    assert (asked.status, asked.trace["doubts"]) == ("approved", [])


@pytest.mark.parametrize(("privacy", "shown"), [("full", True), ("schema-only", False)])
async def test_a_follow_up_sees_the_rows_of_the_last_answer_unless_they_are_private(tmp_path, privacy, shown):
    model = Scripted(TEAM, executor=[submit("SELECT amount * 1111 AS big FROM orders ORDER BY 1"), AGREE])
    ran = await converse(tmp_path, model, "The amounts?", "And the second of those orders?", privacy=privacy)
    assert ("88880" in text_of(model.prompts["executor"][1])) == shown
    assert "88880" not in model.seen_by("resolver") + str(ran.messages("Question"))


@pytest.mark.parametrize(
    ("said", "released"),
    [("The paid orders add up to {revenue}.", "The paid orders add up to 460."), ("It is 777.", RIGHT)],
)
async def test_a_question_about_the_method_is_answered_in_words_without_a_query(tmp_path, said, released):
    model = Scripted(
        TEAM,
        resolver=[{"restated": QUESTION}, EXPLAIN],
        executor=[AGREE],
        reporter=lambda prompt: {"summary": said},
    )
    ran = await converse(tmp_path, model, QUESTION, "Explain how you got that")
    assert (ran.status, ran.prediction) == ("approved", None)
    assert ran.trace["final_summary"].endswith(released)
    assert "fail" not in {criterion.grade for criterion in audit([read_history(ran.run, ran.task)]).criteria}


async def test_going_back_from_a_chosen_reading_restores_the_first_question_and_its_assumptions(tmp_path):
    readings = [{"reading": "open orders count", "sql": "SELECT sum(amount) AS revenue FROM orders"}]
    model = Scripted(TEAM, executor=[submit(RIGHT, assumptions=["Amounts are net."], readings=readings)])
    ran = await converse(tmp_path, model, QUESTION, "/use 1", "/use 1", effort="low")
    assert (ran.prediction, ran.trace["question"]) == (["revenue", "460"], QUESTION)
    assert [c["text"] for c in ran.trace["caveats"] if c["kind"] == "assumption"] == ["Amounts are net."]
