"""The steward settles a layout about which code is unsure."""

import pytest

from mas.llm.errors import Outage
from mas.replay.verify import replay_run
from tests.scripted import TEAM, Ran, Scripted, run, solve

COSTS = "item,cost\nFuel,10\nTyres,20\nRent,40\nPower,30\nAllt,100\n"
FILES = {"costs.csv": COSTS}
QUESTION = "What is the cost of all items?"
SUM = {"action": "submit", "code": "SELECT sum(cost) AS cost FROM costs"}
WITH_TOTAL = {"tables": [{"header": "1", "rows": "2-", "totals": "6"}]}


async def ask(folder, files=FILES, question=QUESTION, steward=None, **settings):
    model = Scripted(TEAM, executor=SUM, **({"steward": steward} if steward else {}))
    return await solve(folder, model, question, files, **settings), model


async def test_its_choice_changes_the_answer_and_is_remembered_for_the_same_cells(tmp_path):
    ran, model = await ask(tmp_path / "a", steward=[WITH_TOTAL], memory=tmp_path / "m")
    assert ran.prediction == ["cost", "100"]
    assert "6: A=Allt | B=100" in model.seen_by("steward")
    assert "the steward chose one" in model.seen_by("executor")
    again, _ = await ask(tmp_path / "b", memory=tmp_path / "m", effort="low")
    assert again.prediction == ["cost", "100"]
    changed, _ = await ask(
        tmp_path / "c", {"costs.csv": COSTS.replace("Allt", "Tax")}, memory=tmp_path / "m", effort="low"
    )
    assert changed.prediction == ["cost", "200"]


async def test_its_choice_holds_when_the_run_is_resumed_and_replayed(tmp_path):
    with pytest.raises(Outage):
        await solve(tmp_path, Scripted(TEAM, steward=[WITH_TOTAL], executor=Outage("down")), QUESTION, FILES)
    await run(tmp_path / "tasks", tmp_path / "run", Scripted(TEAM, executor=SUM), resume=True)
    assert Ran(tmp_path / "run").prediction == ["cost", "100"]
    assert (await replay_run(tmp_path / "run", data=tmp_path / "tasks")).findings == []


async def test_a_recipe_that_fails_its_check_goes_back_with_the_cause(tmp_path):
    ran, model = await ask(tmp_path, steward=[{"tables": [{"header": "1", "rows": "2"}]}, WITH_TOTAL])
    assert "keeps only 1 rows" in model.seen_by("steward")
    assert ran.prediction == ["cost", "100"]


async def test_without_a_usable_recipe_the_reading_by_code_stands_with_its_doubt(tmp_path):
    ran, model = await ask(tmp_path, steward={"tables": [{"header": "1", "rows": "90-"}]})
    assert ran.prediction == ["cost", "200"]
    assert "equals the sum of the others" in model.seen_by("executor")


async def test_it_is_not_called_for_a_file_that_the_question_does_not_need(tmp_path):
    others = {f"{name}.csv": f"{name},n\nx,1\n" for name in ("ships", "ports", "crews")}
    files = {
        **others,
        "costs.csv": "item,cost\nFuel,10\n",
        "zoo.csv": COSTS.replace("item,cost", "beast,legs"),
    }
    ran, _ = await ask(tmp_path, files)
    assert (ran.prediction, ran.messages("LayoutRequest")) == (["cost", "10"], [])


async def test_under_schema_only_no_cell_of_a_page_reaches_the_model(tmp_path):
    text = f"Canary title\n\n{COSTS}\nOn the canary.\n\nitem,n\nCanary A:\nx,1\nCanary B:\ny,2\n"
    ran, model = await ask(tmp_path, {"costs.csv": text}, privacy="schema-only")
    assert ran.prediction == ["cost", "200"]
    assert not any(
        word in model.seen_by(role).lower() for role in model.prompts for word in ("canary", "allt")
    )


async def test_titles_footnotes_and_units_reach_the_solver_whole(tmp_path):
    footnote = (
        "Rent is left out, " + "as it was in each of the years before, " * 12 + "by order of the board."
    )
    _, model = await ask(tmp_path, {"costs.csv": f'Costs\n\nitem,cost\nFuel,$10\nGas,$3\n\n"{footnote}"\n'})
    assert footnote in model.seen_by("executor")
    assert "cost BIGINT [in $" in model.seen_by("executor")
