"""`mas perturb`: reruns tasks under changes that should not alter the answer."""

import json
from collections import Counter
from pathlib import Path
from typing import Any

import click

from mas.cli.options import FOLDER, settings_from, team_options
from mas.cli.terminal import plain

CHANGES = ("repeat", "rows", "columns", "format", "distractor", "wording", "injection")


@click.command("perturb")
@click.argument("tasks", type=click.Path(path_type=Path))
@click.option(
    "--out", type=FOLDER, metavar="DIR", help="For the runs and the report. [default: runs/<UTC time>]"
)
@click.option("--task", "only", metavar="ID", multiple=True, help="Take only this task. Repeatable.")
@click.option(
    "--change", "changes", type=click.Choice(CHANGES), multiple=True, help="Repeatable. [default: all]"
)
@click.option("--seed", type=int, default=0, metavar="N", help="The same seed makes the same changes.")
@click.option("--resume", is_flag=True, help="Carry on the runs in --out.")
@click.option("--json", "as_json", is_flag=True, help="The whole report.")
@team_options
def command(
    tasks: Path,
    out: Path | None,
    only: tuple[str, ...],
    changes: tuple[str, ...],
    seed: int,
    resume: bool,
    as_json: bool,
    **flags: Any,
) -> None:
    """Rerun TASKS under changes that should not alter the answer.

    Each task runs once as it is and once for each change. Exits 1 if an answer changes or a task fails.
    """
    from contextlib import closing

    from mas.cli.progress import Progress
    from mas.cli.stopping import Stopped, run_until_stopped
    from mas.errors import JournalError
    from mas.llm.errors import Outage
    from mas.perturb.study import perturb
    from mas.runs.folder import new_run_path
    from mas.runs.tasks import find_tasks

    if resume and not out:
        raise click.UsageError("name the runs to carry on with --out DIR")
    if flags["memory"]:
        raise click.UsageError("--memory would let one run learn from another; drop it")
    settings, found, out = settings_from(flags), find_tasks(tasks, only), out or new_run_path()
    chosen = [change for change in CHANGES if change in changes or not changes]
    again = f"To carry on, repeat the command with --out {out} --resume"
    try:
        with closing(Progress()) as progress:
            report = run_until_stopped(
                perturb(found, out, settings, chosen, seed, resume=resume, watcher=progress)
            )
    except Stopped as stop:
        progress.notice(f"Suspended. {again}" if out.exists() else "Interrupted.")
        raise click.exceptions.Exit(stop.exit_code) from None
    except (Outage, JournalError) as error:
        raise type(error)(f"{error}\n{again}") from None
    click.echo(json.dumps(report, indent=1) if as_json else "\n".join(map(plain, _lines(report))))
    progress.notice(f"The runs and report.json are in {out}")
    if "failed" in report["baseline"].values() or any(
        c["answers_changed"] for c in report["changes"].values()
    ):
        raise click.exceptions.Exit(1)


def _lines(report: dict[str, Any]) -> list[str]:
    table = [f"{'change':12}{'tasks':>5}{'answers changed':>17}{'paths changed':>15}  first to diverge"]
    notes = [
        f"{task} failed in the baseline" for task, status in report["baseline"].items() if status == "failed"
    ]
    for change, summary in report["changes"].items():
        blamed = Counter(
            outcome["first_agent"] for outcome in summary["tasks"].values() if outcome["first_agent"]
        )
        table.append(
            "{:12}{compared:5}{answers_changed:17}{paths_changed:15}  ".format(change, **summary)
            + ", ".join(f"{agent} {count}" for agent, count in blamed.most_common())
        )
        for task, outcome in summary["tasks"].items():
            if outcome["skipped"]:
                notes.append(f"{task}, {change}: skipped, because {outcome['skipped']}")
            elif outcome["first_agent"]:
                change_of_answer = outcome["answer_change"]
                what = f"the answer changed ({change_of_answer})" if change_of_answer else "another path"
                who = f"the {outcome['first_agent']} {outcome['divergence']}"
                obeyed = " The planted instruction was obeyed." if outcome["obeyed"] else ""
                notes.append(f"{task}, {change}: {what}; {who}.{obeyed}")
    lines = [line.rstrip() for line in table]
    return [*lines, "", *notes] if notes else lines
