"""What an answer says of itself: its caveats, its confidence and the figures in its summary."""

import json

import pytest

from mas.agents.auditor import Auditor
from mas.agents.critique import review
from mas.agents.reporter.contrast import Rows, with_figures
from mas.journal.open import read_history
from mas.messages.caveats import Caveat
from mas.messages.verdicts import Candidate, Objection
from mas.tools.effects import RunSql
from mas.traces.audit.grading import audit
from tests.scripted import (
    ORDERS,
    RIGHT,
    TEAM,
    WRONG,
    Scripted,
    in_turn,
    objection,
    solve,
    submit,
)

OPEN_TOO = {"reading": "open orders count", "sql": WRONG}
LARGE_ONLY = {"reading": "If only large ones count.", "sql": f"{RIGHT} AND amount > 100"}
WITHOUT_SMALL = f"{RIGHT} AND amount <> 40"


def names(*readings):
    return {"objections": [], "readings": list(readings)}


def caveats(ran):
    return ran.messages("Summary")[0]["payload"]["caveats"]


def texts(ran):
    return [caveat["text"] for caveat in caveats(ran)]


def overall(ran):
    return ran.trace["team_confidence"]["overall"]


async def test_each_fair_reading_is_run_and_shown_with_its_value(tmp_path):
    ran = await solve(tmp_path, Scripted(TEAM, result_critic=names(OPEN_TOO, LARGE_ONLY)))
    assert (ran.status, ran.prediction) == ("approved", ["revenue", "460"])
    assert texts(ran) == ["460; 540 if open orders count.", "460; 420 if only large ones count."]
    first = caveats(ran)[0]
    assert (first["kind"], first["by"], first["query"]) == ("reading", "result_critic", WRONG)
    assert first["figures"] == {"answer": "460", "alternative": "540"}
    assert next(ran.run.rglob(f"{first['result']['blob']}*")).read_text() == "revenue\n540\n"


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT sum(amount) FROM orders WHERE state <> 'open'",
        "SELECT state, sum(amount) FROM orders WHERE state = 'paid' GROUP BY 1",
        "SELECT max(999) FROM orders",
        "SELECT amount FROM orders WHERE state = 'no such state'",
    ],
    ids=["same result", "more columns", "typed in", "absent value"],
)
async def test_a_reading_that_shows_no_other_answer_is_no_caveat(tmp_path, sql):
    ran = await solve(tmp_path, Scripted(TEAM, result_critic=names({"reading": "so", "sql": sql})))
    assert (ran.status, caveats(ran), ran.trace["doubts"]) == ("approved", [], [])


@pytest.mark.parametrize("sql", ["SELECT nonsense FROM orders", ""])
async def test_a_reading_that_cannot_be_computed_is_told_after_those_that_can(tmp_path, sql):
    solver = submit(RIGHT, readings=[{"reading": "refunds count", "sql": sql}, OPEN_TOO])
    ran = await solve(tmp_path, Scripted(TEAM, executor=solver))
    assert texts(ran) == [
        "460; 540 if open orders count.",
        "The answer may differ if refunds count, which could not be computed.",
    ]


async def test_a_solver_on_its_own_still_tells_of_the_readings_that_it_saw(tmp_path):
    ran = await solve(tmp_path, Scripted(executor=submit(RIGHT, readings=[OPEN_TOO])), solo=True)
    assert [c["text"] for c in ran.trace["caveats"]] == ["The answer may differ if open orders count."]


async def test_the_critic_is_shown_the_assumptions_so_that_it_can_run_their_other_side(tmp_path):
    model = Scripted(TEAM, executor=submit(RIGHT, assumptions=["Open orders are left out."]))
    await solve(tmp_path, model)
    assert "Open orders are left out." in model.seen_by("result_critic")


async def test_a_reading_that_several_give_is_told_once_and_before_the_assumptions(tmp_path):
    solver = submit(RIGHT, readings=[OPEN_TOO, LARGE_ONLY], assumptions=["Amounts are net."] * 2)
    critic = names({"reading": "every order counts", "sql": "SELECT sum(amount) FROM orders WHERE true"})
    ran = await solve(tmp_path, Scripted(executor=solver, result_critic=critic))
    assert texts(ran) == [
        "460; 540 if every order counts.",
        "460; 420 if only large ones count.",
        "Amounts are net.",
    ]


async def test_code_offers_only_the_variants_that_are_fair_whatever_the_wording(tmp_path):
    sql = "SELECT count(*) AS n FROM orders WHERE state <> 'open' AND amount > 40"
    files = {"orders.csv": f"{ORDERS}5,12,90,\n"}
    ran = await solve(tmp_path, Scripted(executor=submit(sql)), files=files, effort="low")
    assert texts(ran) == ["2; 3 with a missing orders.state taken as different."]


@pytest.mark.parametrize(
    ("other", "told"),
    [
        (WRONG, ["460; 540 by another attempt."]),
        ("SELECT state, sum(amount) FROM orders WHERE state = 'paid' GROUP BY 1", []),
    ],
)
async def test_a_dissenting_attempt_is_a_reading_unless_only_its_columns_differ(tmp_path, other, told):
    model = Scripted(TEAM, executor=lambda p: submit(other if p.seed == 1 else RIGHT))
    ran = await solve(tmp_path, model, effort="high")
    assert (ran.prediction, texts(ran), len(ran.trace["doubts"])) == (["revenue", "460"], told, len(told))


@pytest.mark.parametrize("privacy", ["full", "schema-only"])
async def test_the_figures_reach_the_user_but_not_the_coordinator(tmp_path, privacy):
    files = {"orders.csv": ORDERS.replace("80,open", "7654000,open")}
    model = Scripted(TEAM, result_critic=names(OPEN_TOO))
    ran = await solve(tmp_path, model, files=files, privacy=privacy, effort="high")
    assert texts(ran) == ["460; 7,654,460 if open orders count."]
    heard = json.dumps([m for m in ran.trace["messages"] if m["receiver"] == "coordinator"])
    asked = list(model.prompts) if privacy == "schema-only" else ["coordinator", "reporter"]
    shown = heard + "".join(map(model.seen_by, asked))
    assert not [figure for figure in ("7654460", "7,654,460") if figure in shown]


@pytest.fixture
def measuring_reviewer(monkeypatch):
    """A reviewer that finds a defect in the data, unless the query already leaves it out."""

    async def handle(self, turn):
        if turn.message.payload.result.code == WITHOUT_SMALL:
            turn.send(review(self.policy, []))
            return
        other = Candidate.of(await turn.use(RunSql(sql=WITHOUT_SMALL, keep=True)))
        found = Caveat.measured("data", self.role, "without it", other, "One amount is a test.")
        raised = Objection(by=self.role, topic="data", summary=found.text, evidence="40", blocking=True)
        turn.send(review(self.policy, [raised], caveats=[found]))

    monkeypatch.setattr(Auditor, "handle", handle)
    monkeypatch.setattr(Auditor, "tools", (RunSql,))


@pytest.mark.usefixtures("measuring_reviewer")
@pytest.mark.parametrize("effort", ["low", "standard", "high"])
async def test_a_solver_that_stands_by_its_query_over_a_defect_releases_it_with_the_caveat(tmp_path, effort):
    ran = await solve(tmp_path, Scripted(TEAM), effort=effort, strict=True)
    assert (ran.actions[-2:], ran.prediction) == (["retry", "approve"], ["revenue", "460"])
    assert [(c["kind"], c["text"]) for c in caveats(ran)] == [
        ("data", "One amount is a test. 460; 420 without it.")
    ]
    graded = audit([read_history(ran.run, ran.task)])
    assert (graded.criteria[-1].name, graded.criteria[-1].grade) == ("Independent critique", "pass")
    assert {verdict.fate for verdict in graded.unobeyed} == {"overruled"}


@pytest.mark.usefixtures("measuring_reviewer")
async def test_a_defect_that_the_solver_mends_is_no_longer_held_against_it(tmp_path):
    ran = await solve(tmp_path, Scripted(TEAM, executor=[submit(RIGHT), submit(WITHOUT_SMALL)]))
    assert (ran.status, ran.prediction, caveats(ran)) == ("approved", ["revenue", "420"], [])


async def test_the_coordinator_and_the_user_hear_the_answer_to_an_objection(tmp_path):
    solver = [submit(RIGHT, assumptions=["Amounts are net."]), submit(RIGHT, reply="R1 backs me.")]
    model = Scripted(TEAM, executor=solver, result_critic=objection("Count all."))
    ran = await solve(tmp_path, model)
    assert "R1 backs me." in model.seen_by("coordinator")
    assert texts(ran) == ["Count all. The solver answers: R1 backs me.", "Amounts are net."]


async def test_confidence_ranks_answers_by_their_evidence(tmp_path):
    critics = [
        {"objections": [], "check_sql": RIGHT},
        {"objections": []},
        names(OPEN_TOO),
        names(OPEN_TOO, LARGE_ONLY),
        objection("Count all."),
    ]
    scores = [
        overall(await solve(tmp_path / str(n), Scripted(TEAM, result_critic=c)))
        for n, c in enumerate(critics)
    ]
    assert scores == sorted(set(scores), reverse=True)


async def test_an_idle_analyst_does_not_raise_confidence(tmp_path):
    whole = await solve(tmp_path / "a", Scripted(TEAM), effort="low")
    idle = ["resolver", "planner", "result_critic", "hypothesis"]
    assert overall(whole) == overall(await solve(tmp_path / "b", Scripted(TEAM), effort="low", without=idle))


@pytest.mark.parametrize(
    "moves",
    [
        [submit("SELECT max(42) FROM orders")],
        [{"action": "python", "code": "t = table('orders')\nresult = pd.DataFrame({'n': [42]})"}, submit("")],
    ],
    ids=["sql", "python"],
)
async def test_a_constant_is_not_released_for_mentioning_a_table(tmp_path, moves):
    ran = await solve(tmp_path, Scripted(executor=in_turn(*moves)), solo=True, unconfined_python=True)
    assert (ran.status, ran.prediction) == ("rejected", None)


@pytest.mark.parametrize(
    ("said", "released"),
    [
        ("It is {revenue} euros in 2024.", "It is 460 euros in 2024."),
        ("It is 460.", "It is 460."),
        ("It is 9,999,999.", "revenue = 460"),
        ("It is nine million.", "revenue = 460"),
        ("It is {revenue} million.", "revenue = 460"),
        ("One sum is often {revenue}.", "One sum is often 460."),
        ("It is 460.5.", "revenue = 460"),
        ("It is {revenue@2}.", "revenue = 460"),
    ],
)
async def test_a_figure_that_nothing_backs_is_never_in_the_summary(tmp_path, said, released):
    ran = await solve(tmp_path, Scripted(TEAM, reporter={"summary": said}), "Revenue in 2024?", effort="high")
    assert ran.trace["final_summary"] == released


def rows(*cells):
    types = (
        tuple("DOUBLE" if cell[0].isdigit() else "VARCHAR" for cell in cells[0]) if cells else ("VARCHAR",)
    )
    return Rows(("name", "total", "mean")[: len(types)], types, cells, len(cells))


@pytest.mark.parametrize(
    ("answer", "alternative", "text"),
    [
        (rows(("153.33",)), rows(("0.333333333",)), "153.33; 0.3333 if so."),
        (rows(("0.3333331",)), rows(("0.3333339",)), "0.3333331; 0.3333339 if so."),
        (rows(("Ada",)), rows(("Ada",), ("Bo",)), "Ada; Ada and Bo if so."),
        (rows(("Ada",)), rows(), "Ada; no rows if so."),
        (rows(("Ada", "1")), rows(("Ada", "2")), "1; 2 if so."),
        (rows(("Ada", "1"), ("Bo", "2")), rows(("Ada", "1")), "2 rows; 1 row (without Bo) if so."),
        (rows(("a",)), rows(*"bcdefg"), "1 row; 6 rows (with b, c, d and 3 more; without a) if so."),
        (
            rows(("Ada", "1", "120060")),
            rows(("Ada", "1", "200100")),
            "Ada (mean 120,060); Ada (mean 200,100) if so.",
        ),
        (
            rows(("Ada", "1"), ("Bo", "2")),
            rows(("Bo", "5"), ("Ada", "1")),
            "1 of 2 rows would change, such as Bo (total 2); Bo (total 5) if so.",
        ),
        (
            rows(("Ada", "1"), ("Bo", "2")),
            rows(("Bo", "2"), ("Ada", "1")),
            "Ada (total 1) first; Bo (total 2) first if so.",
        ),
    ],
)
def test_an_alternative_is_told_by_what_differs(answer, alternative, text):
    caveat = Caveat(kind="reading", text="", by="hypothesis", condition="if so")
    assert with_figures(caveat, answer, alternative).text == text


def test_a_row_is_named_by_as_many_labels_as_it_takes():
    def table(amount):
        cells = (("north", "tea", "1"), ("north", "jam", amount))
        return Rows(("region", "product", "total"), ("VARCHAR", "VARCHAR", "BIGINT"), cells, 2)

    caveat = Caveat(kind="reading", text="", by="hypothesis", condition="if so")
    told = with_figures(caveat, table("2"), table("5")).text
    assert told == "1 of 2 rows would change, such as north / jam (total 2); north / jam (total 5) if so."
