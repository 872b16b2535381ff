import asyncio
import json
from pathlib import Path

import pytest

from mas.agents.rerunner.support import Figures, why_unsupported
from mas.messages.verdicts import Candidate
from mas.replay.verify import Grade, replay_run
from tests.rerun.saved import rerun, write
from tests.scripted import Ran
from tests.team.test_investigation import report, sales, team  # noqa: F401 - `sales` is a fixture
from tests.traces.runs import mas


@pytest.fixture(scope="module")
def parent(sales, tmp_path_factory):  # noqa: F811
    run = tmp_path_factory.mktemp("report") / "run"
    asyncio.run(report(sales, run, team()))
    return Ran(run)


def stored(ran):
    return json.loads((ran.run / "task_1/report.json").read_bytes())


async def test_a_report_gets_new_figures_and_what_they_no_longer_support_is_marked(parent, sales):  # noqa: F811
    rows, before = (sales / "sales.csv").read_text(), stored(parent)
    leader, total = before["findings"][0]["evidence"]["rows"][0]
    grown = await rerun(parent, {"sales.csv": f"{rows}\n2024-09-30,{leader},desk,100"})
    found = stored(grown)
    assert (grown.status, found["title"]) == ("approved", "Sales fell")
    assert found["findings"][0]["text"] == f"{leader} sold {int(total) + 100:,}."
    assert found["findings"][0]["chart"] == before["findings"][0]["chart"]
    assert grown.trace["changes"]["findings"]["F1"]["changed"] == 1

    north = "".join(f"\n2024-0{7 + n % 3}-{1 + n % 28:02},North,desk,{90 + n % 21}" for n in range(500))
    turned = await rerun(grown, {"sales.csv": rows + north})
    found = stored(turned)
    assert (turned.status, found["title"]) == ("best_effort", before["goal"])
    for statement in (found["findings"][0], found["conclusion"][0]):
        assert statement["unsupported"] == f"Where it had {leader}, the table now has North."
    assert found["findings"][0]["title"] == "No longer supported: One region leads"
    assert "leads with" not in turned.trace["final_summary"]
    assert (await replay_run(turned.run)).grade == Grade.EXACT


def test_the_command_writes_a_report_by_code_again_with_the_mark_in_it(sales, tmp_path):  # noqa: F811
    assert (
        mas(
            "report", sales, "Why did the amount fall in Q3?", "--no-model", "--run", tmp_path / "a"
        ).exit_code
        == 0
    )
    rows = (sales / "sales.csv").read_text().splitlines()
    spring = [row for row in rows[1:] if row < "2024-07"]
    summer = [f"2024-0{int(row[6]) + 3}{row[7:]}" for row in spring]
    data = write(tmp_path / "data", {"sales.csv": "\n".join([rows[0], *spring, *summer, *summer[:90]])})
    done = mas(
        "rerun", tmp_path / "a", "--data", data, "--out", tmp_path / "b", "--save", tmp_path / "b.html"
    )
    assert done.exit_code == 0
    assert all(finding["unsupported"] for finding in stored(Ran(tmp_path / "b"))["findings"])
    assert "No longer supported" in done.stdout
    assert "With the new figures it would say" in done.stdout
    assert "<del>" in (tmp_path / "b.html").read_text()


def test_what_code_would_write_again_is_not_marked_for_noise(tmp_path):
    shop, goal = Path(__file__).parents[2] / "examples/shop", "Why did revenue fall in Q3?"
    rows = (shop / "orders.csv").read_text().splitlines()
    fewer = write(tmp_path / "data", {"orders.csv": "\n".join(r for n, r in enumerate(rows, 1) if n % 5)})
    mas("report", shop, goal, "--no-model", "--run", tmp_path / "a")
    mas("rerun", tmp_path / "a", "--data", fewer, "--out", tmp_path / "b")
    report = stored(Ran(tmp_path / "b"))
    assert {bool(each["unsupported"]) for each in (*report["conclusion"], *report["findings"])} == {False}


def table(*rows):
    about = {"language": "sql", "code": "", "signature": "", "blob": "", "rows": len(rows)}
    result = Candidate(columns=("name", "before", "after"), types=("VARCHAR", "DOUBLE", "DOUBLE"), **about)
    return Figures(result, [tuple(map(str, row)) for row in rows])


FELL = "{name} fell from {before} to {after}."


@pytest.mark.parametrize(
    ("text", "new", "reason"),
    [
        (FELL, table(("a", 110, 70), ("b", 50, 52)), ""),
        (FELL, table(("a", 100, 110), ("b", 50, 50)), "compare otherwise"),
        (FELL, table(("a", 100, 97), ("b", 50, 50)), "compare otherwise"),
        (FELL, table(("b", 100, 60), ("a", 50, 50)), "Where it had a"),
        ("{name} is largest, with {after}.", table(("a", 100, 60), ("b", 50, 70)), "no longer the highest"),
        ("{name} made {after:abs}.", table(("a", 100, -60), ("b", 50, 50)), "sign has changed"),
        ("{name@2} has only {after@2}.", table(("a", 100, 600), ("b", 50, 500)), "moved too far"),
        ("{name@2} has {after@2}.", table(("a", 100, 60)), "has gone"),
        ("The one named b is flat.", table(("a", 100, 60), ("b", 50, 40)), "compare otherwise"),
        ("Both of them sold.", table(("a", 100, 60), ("b", 50, 50), ("c", 0, 0)), "now has 3"),
    ],
)
def test_a_sentence_stands_only_while_its_cells_compare_as_they_did(text, new, reason):
    found = why_unsupported(text, "", table(("a", 100, 60), ("b", 50, 50)), new)
    assert reason in found
    assert bool(found) == bool(reason)


@pytest.mark.parametrize(
    ("row", "doubt"),
    [("2024-10-02,South,desk,100", "stay on the dates"), ("2024-02-02,South,desk,-9999\n" * 2, "-9999")],
)
async def test_new_dates_or_a_new_defect_put_a_report_in_doubt(parent, sales, row, doubt):  # noqa: F811
    files = {"sales.csv": f"{(sales / 'sales.csv').read_text()}\n{row}"}
    ran = await rerun(parent, files)
    again = await rerun(ran, files, strict=True)
    assert (ran.status, again.status) == ("best_effort", "rejected")
    assert all(doubt in " ".join(each.trace["doubts"]) for each in (ran, again))
