"""The steward tells the solver and the user what a defect in the data does to the answer."""

import json

import pytest

import mas
from mas.data.checks.defects import inspection
from mas.data.sandbox.confinement import unavailable
from mas.replay.verify import replay_run
from tests.scripted import TEAM, Scripted, in_turn, solve, submit, text_of

WEIGHTS = [*range(41, 61), -9999, -9999]
FILES = {"parcels.csv": "id,weight\n" + "".join(f"{n},{weight}\n" for n, weight in enumerate(WEIGHTS))}
OBVIOUS = "SELECT round(avg(weight), 1) AS weight FROM parcels"
FINDING = "In 2 of the 22 rows of parcels, weight holds what looks like a code for a missing value"
TOLD = f"{FINDING} (-9999). -863.1; 50.5 with -9999 taken as missing."


async def ask(folder, *replies, small=False, **settings):
    model = Scripted(TEAM, executor=list(replies) if replies[1:] else replies[0], small=small)
    ran = await solve(folder, model, "What is the mean weight of parcels?", FILES, **settings)
    return ran, model


def told(ran):
    return [caveat["text"] for caveat in ran.trace["caveats"] if caveat["by"] == "steward"]


@pytest.mark.parametrize("effort", ["low", "standard", "high"])
async def test_a_solver_that_stands_by_its_query_is_asked_once_and_the_user_gets_both_figures(
    tmp_path, effort
):
    ran, model = await ask(tmp_path, submit(OBVIOUS), effort=effort)
    assert (ran.actions.count("retry"), ran.status, told(ran)) == (1, "approved", [TOLD])
    assert "THEN NULL ELSE weight END" in model.seen_by("executor")
    assert "steward" not in model.prompts


async def test_the_user_hears_of_a_defect_that_the_solver_mended_and_the_run_replays(tmp_path):
    ran, _ = await ask(tmp_path, submit(OBVIOUS), submit(f"{OBVIOUS} WHERE weight > 0"), effort="low")
    assert ran.prediction == ["weight", "50.5"]
    assert told(ran) == [
        f"{FINDING} (-9999). The answer was revised for that. 50.5; -863.1 before it was revised."
    ]
    assert (await replay_run(tmp_path / "run", data=tmp_path / "tasks")).findings == []


async def test_the_critic_is_told_why_the_solver_left_rows_out(tmp_path):
    mended = submit(f"{OBVIOUS} WHERE weight > 0") | {"dropped": ["Two weights below zero."]}
    _, model = await ask(tmp_path, submit(OBVIOUS), mended)
    first, second = map(text_of, model.prompts["result_critic"])
    assert (FINDING in first, FINDING in second, "Two weights below zero." in second) == (False, True, True)


async def test_an_advisory_steward_sends_nothing_back_and_still_tells_the_user(tmp_path):
    ran, _ = await ask(tmp_path, submit(OBVIOUS), analysts={"steward": {"advisory": True}})
    assert ("retry" in ran.actions, told(ran)) == (False, [TOLD])


async def test_under_schema_only_the_user_gets_the_figures_and_no_analyst_gets_a_cell(tmp_path):
    ran, model = await ask(tmp_path, submit(OBVIOUS), privacy="schema-only", effort="high")
    assert told(ran) == [f"{FINDING}. -863.1; 50.5 without that defect."]
    assert FINDING in model.seen_by("executor")
    among_analysts = json.dumps([m["payload"] for m in ran.trace["messages"] if m["receiver"] != "user"])
    shown = among_analysts + "".join(map(model.seen_by, model.prompts))
    assert not [cell for cell in ("-9999", "50.5", "863.1") if cell in shown]


async def test_checks_that_were_cut_short_do_not_pass_for_a_clean_bill(tmp_path, monkeypatch):
    monkeypatch.setattr(inspection, "MAX_QUERIES", 0)
    ran, _ = await ask(tmp_path, submit(OBVIOUS), effort="low")
    assert (ran.status, "cut short" in told(ran)[0]) == ("approved", True)


@pytest.mark.skipif(bool(unavailable()), reason="Python cannot be confined here")
@pytest.mark.parametrize(
    ("weights", "expected"),
    [("table('parcels').weight", [TOLD]), ("table('parcels').weight.clip(0).max()", [])],
)
async def test_a_program_is_run_again_without_the_defect(tmp_path, weights, expected):
    program = {"action": "python", "code": f"result = round(np.mean({weights}), 1)"}
    ran, _ = await ask(tmp_path, in_turn(program, submit("")), effort="low")
    assert (ran.status, told(ran)) == ("approved", expected)


async def test_a_finding_of_a_report_carries_the_defects_under_it(tmp_path):
    rows = [
        f"{n},{'sea' if n % 2 else 'air'},{-9999 if n % 50 == 0 else 40 + n % 17 + n % 2 * 30}"
        for n in range(300)
    ]
    (tmp_path / "parcels.csv").write_text("\n".join(["id,route,weight", *rows]))
    found = await mas.report_async(
        tmp_path / "parcels.csv", "Does weight differ by route?", no_model=True, out=tmp_path / "run"
    )
    caveats = [caveat["text"] for finding in found.findings for caveat in finding["caveats"]]
    assert any("In 6 of the 300 rows" in text and "with -9999 taken as missing" in text for text in caveats)
