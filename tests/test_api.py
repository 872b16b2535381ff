import asyncio
import tomllib
from pathlib import Path

import pandas as pd
import pytest

import mas
from mas.cli import main
from tests.scripted import TEAM, Scripted, objection, solve, submit, text_of, write_task
from tests.serving import serving

EXAMPLE = Path(__file__).parents[1] / "examples/reviewer"


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_question_of_a_dataframe_gives_a_typed_frame_that_displays_as_text():
    sales = pd.DataFrame(
        {"shop": ["<b>A", "B", "C"], "sold": [3, 1, 2], "day": pd.to_datetime(["2024-01-02"] * 3)}
    )
    with serving(
        Scripted(TEAM, executor=[submit("FROM sales"), submit("SELECT shop, sold FROM data")])
    ) as url:
        whole = mas.ask({"sales": sales.set_index("shop")}, "All?", base_url=url, effort="low")
        part = mas.ask(sales, "Sold?", base_url=url, effort="low")
    pd.testing.assert_frame_equal(whole.frame, sales)
    assert (part.status, part.sql, 0 < part.confidence < 1) == (
        "approved",
        "SELECT shop, sold FROM data",
        True,
    )
    page = part._repr_html_()
    assert "&lt;b&gt;A" in page
    assert 'alt="Sold by shop"' in page


async def test_both_forms_work_inside_a_running_loop_and_a_run_can_be_opened(tmp_path):
    context = write_task(tmp_path / "tasks/task_1") / "context"
    with serving(Scripted(TEAM)) as url:
        blocking = mas.ask(
            [context / "orders.csv", context / "knowledge.md"], "Revenue?", base_url=url, effort="low"
        )
        run = await mas.run_async("tasks", out="out", base_url=url, runtime="inline")
    assert blocking.frame.to_dict("list") == {"revenue": [460]}
    assert mas.open_run("out") == run
    assert mas.open_run("out").answers["task_1"].frame.equals(blocking.frame)


def test_bad_arguments_are_named():
    with pytest.raises(mas.ConfigError, match=r"nowhere\.csv does not exist"):
        mas.ask("nowhere.csv", "?")
    with pytest.raises(TypeError, match="efort"):
        mas.ask(".", "?", efort="low")
    with pytest.raises(mas.ConfigError, match="is not a run"):
        mas.open_run(".")


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Makes entry points known, as installing a package does."""

    def install(points):
        info = tmp_path / "site/added-1.dist-info"
        info.mkdir(parents=True)
        (info / "METADATA").write_text("Name: added\nVersion: 1\n")
        (info / "entry_points.txt").write_text(
            "[mas.reviewers]\n" + "".join(f"{k} = {v}\n" for k, v in points.items())
        )
        monkeypatch.syspath_prepend(info.parent)
        monkeypatch.syspath_prepend(EXAMPLE)

    return install


async def test_the_example_analyst_joins_the_team_is_obeyed_and_replays(tmp_path, install):
    install(
        tomllib.loads((EXAMPLE / "pyproject.toml").read_text())["project"]["entry-points"]["mas.reviewers"]
    )
    model = Scripted(
        executor=lambda p: submit(
            f"SELECT {'count(*) AS n' if 'Give their number' in text_of(p) else 'name'} FROM customers"
        )
    )
    ran = await solve(tmp_path, model, "Who are the customers?", effort="low", reviewers=["small_groups"])
    assert (ran.actions[-2:], ran.prediction) == (["retry", "approve"], ["n", "3"])
    assert not await asyncio.to_thread(main, ["replay", str(ran.run)], standalone_mode=False)


class Curious(mas.Reviewer):
    async def review(self, answer):
        ((count,),) = await answer.query("SELECT count(*) FROM orders")
        return await answer.consult(f"There are {count} orders.")


async def test_an_added_analyst_can_query_and_consult_the_model(tmp_path, install):
    install({"curious": f"{__name__}:Curious"})
    model = Scripted(TEAM, curious=objection("Too few."))
    ran = await solve(tmp_path, model, effort="low", reviewers=["curious"])
    assert "There are 4 orders." in model.seen_by("curious")
    assert (ran.status, "Too few." in ran.trace["doubts"]) == ("best_effort", True)
