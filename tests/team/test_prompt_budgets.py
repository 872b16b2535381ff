import pytest

from mas.tools.model import Completion
from tests.scripted import RIGHT, TEAM, WRONG, Scripted, solve, text_of


async def test_the_roles_that_read_the_brief_begin_with_the_same_tables_and_rules(tmp_path):
    model = Scripted(TEAM)
    await solve(tmp_path, model, effort="high")
    roles = ("planner", "plan_critic", "executor", "result_critic")
    (shared,) = {text_of(model.prompts[role][0]).partition("You are the")[0] for role in roles}
    assert "orders, 4 rows" in shared
    assert "Revenue counts paid orders only." in shared
    assert {model.prompts[role][0].effort for role in roles} == {"high"}


async def test_a_larger_window_shows_more_rules_and_allows_a_longer_reply(tmp_path):
    rules = "".join(f"- Revenue from orders in region {n} is booked in ledger {n}.\n" for n in range(400))
    prompts = []
    for window in (32768, 4 * 32768):
        model = Scripted(TEAM, window=window)
        await solve(tmp_path / str(window), model, files={"knowledge.md": rules}, effort="low")
        prompts.append(model.prompts["executor"][0])
    ordinary, large = (text_of(prompt).count("is booked in") for prompt in prompts)
    assert large == pytest.approx(2 * ordinary, abs=2)
    assert [prompt.max_tokens for prompt in prompts] == [2048, 4096]


async def test_a_small_models_query_that_was_cut_off_before_its_filter_is_not_run(tmp_path):
    model = Scripted(small=True, executor=[Completion(text=WRONG, cut_off=True), RIGHT])
    ran = await solve(tmp_path, model, "What is the total amount?")
    assert ran.prediction == ["revenue", "460"]
    assert [prompt.max_tokens for prompt in model.prompts["executor"]] == [200, 600]
