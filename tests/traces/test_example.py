import shutil
from pathlib import Path

from click.testing import CliRunner

from mas import open_run
from mas.cli import main

ROOT = Path(__file__).parents[2]


def test_the_shipped_run_replays_passes_the_audit_and_holds_the_gold_answers(tmp_path):
    run = shutil.copytree(ROOT / "examples/run", tmp_path / "run")
    results = {
        command: CliRunner().invoke(main, [command, str(run), *flags])
        for command, *flags in (
            ["replay"],
            ["audit"],
            ["view"],
            ["eval", "--gold", str(ROOT / "tasks")],
        )
    }
    assert {command: result.exit_code for command, result in results.items()} == dict.fromkeys(results, 0)
    assert "accuracy 1.000 (3 of 3" in results["eval"].stdout
    assert open_run(run).answers["task_2"].frame.iloc[0, 0] == 5


def test_the_shipped_report_replays_and_its_page_is_what_the_run_gives(tmp_path):
    """After a change to the page, write it again from a copy of the run, with `mas report --resume --out`."""
    run = shutil.copytree(ROOT / "examples/report", tmp_path / "report")
    result = CliRunner().invoke(main, ["replay", str(run), "--report", str(ROOT / "examples/report.html")])
    assert (result.exit_code, "is what the run gives" in result.stdout) == (0, True)
