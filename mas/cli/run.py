"""`mas run`: answers a folder of tasks."""

from pathlib import Path
from typing import Any

import click

from mas.cli.options import FOLDER, Inputs, settings_from, team_options
from mas.cli.terminal import plain


@click.command("run")
@click.argument("tasks", type=Inputs())
@click.option("--out", type=FOLDER, metavar="DIR", help="The run's folder. [default: runs/<UTC time>]")
@click.option("--task", "only", metavar="ID", multiple=True, help="Answer only this task. Repeatable.")
@click.option("--resume", is_flag=True, help="Carry on the run in --out.")
@click.option("--retry-failed", is_flag=True, help="As --resume, and start its failed tasks afresh.")
@click.option("--deadline", type=float, metavar="SECONDS", help="One time limit for all tasks.")
@team_options
def command(
    tasks: Path, out: Path | None, only: tuple[str, ...], resume: bool, retry_failed: bool, **flags: Any
) -> None:
    """Answer the tasks in TASKS, a folder of tasks or one task."""
    import json
    from contextlib import closing

    from mas.cli.answers import answer_lines, status_line
    from mas.cli.progress import Progress
    from mas.cli.stopping import Stopped, run_until_stopped
    from mas.errors import JournalError
    from mas.journal.file import Blobs
    from mas.llm.errors import Outage, OutOfCredit
    from mas.runs.batch import run_tasks
    from mas.runs.folder import RunFolder, new_run_path
    from mas.runs.tasks import find_tasks
    from mas.runtime.base import ClusterLost
    from mas.traces.usage import Usage

    if (resume or retry_failed) and not (out and (out / "run.jsonl").exists()):
        raise click.UsageError(f"{out} holds no run to carry on" if out else "name the run with --out DIR")
    settings, found, out = settings_from(flags), find_tasks(tasks, only), out or new_run_path()
    carry_on = f"To carry on, repeat the command with --out {out} --resume"
    try:
        with closing(Progress()) as progress:
            work = run_tasks(found, out, settings, resume=resume, retry_failed=retry_failed, watcher=progress)
            overviews = run_until_stopped(work)
    except Stopped as stop:
        progress.notice(f"Suspended. {carry_on}" if (out / "run.jsonl").exists() else "Interrupted.")
        raise click.exceptions.Exit(stop.exit_code) from None
    except (Outage, OutOfCredit, JournalError, ClusterLost) as error:
        if not (out / "run.jsonl").exists():
            raise
        raise type(error)(f"{error}\n{carry_on}") from None

    for seen in overviews.values():
        click.echo(f"{click.style(plain(seen.task_id), bold=True)}  {status_line(seen)}")
        for line in filter(None, (plain(seen.question), *answer_lines(seen, Blobs(out), 5))):
            click.echo(f"  {line}")
        click.echo()
    summary = json.loads((out / "summary.json").read_bytes())
    statuses = ", ".join(f"{count} {status}" for status, count in sorted(summary["statuses"].items()))
    spent = Usage(**summary["usage"]).describe()
    if (superseded := RunFolder(out).superseded_usage()).tokens:
        spent += f"; superseded attempts: {superseded.describe()}"
    progress.notice(f"{statuses} ({spent}). The run is in {out}\nDigest: {summary['digest']}")
    if any(seen.status == "failed" for seen in overviews.values()):
        raise click.exceptions.Exit(1)
