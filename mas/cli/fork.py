"""`mas fork`: carries a task on from one of its messages."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mas.cli.options import FOLDER, Inputs, settings_from, team_options
from mas.cli.replay import RUN
from mas.cli.terminal import plain

if TYPE_CHECKING:
    from mas.journal.history import History


@click.command("fork")
@RUN
@click.argument("task")
@click.option(
    "--at", metavar="MESSAGE", required=True, help="A message's id, or a type for its first message."
)
@click.option("--set", "edits", metavar="PATH=VALUE", multiple=True, help="Edit its payload. Repeatable.")
@click.option(
    "--data",
    type=Inputs(),
    metavar="TASKS",
    required=True,
    help="The inputs that the run was given.",
)
@click.option("--out", type=FOLDER, metavar="DIR", help="The new run's folder. [default: runs/<UTC time>]")
@team_options
def command(
    run: Path, task: str, at: str, edits: tuple[str, ...], data: Path, out: Path | None, **flags: Any
) -> None:
    """Carry TASK of RUN on from a message, into a new run.

    The message may be edited, and the model or the team changed. What came before it is copied, not repeated.
    """
    from contextlib import closing

    from mas.cli.answers import answer_lines, status_line
    from mas.cli.progress import Progress
    from mas.cli.report_text import report_lines
    from mas.cli.stopping import Stopped, run_until_stopped
    from mas.journal.file import Blobs
    from mas.journal.open import read_history
    from mas.replay.fork import fork_task
    from mas.reports.filled import FilledReport
    from mas.runs.folder import RunFolder, new_run_path

    if malformed := [edit for edit in edits if "=" not in edit]:
        raise click.BadParameter(f"{malformed[0]!r} is not PATH=VALUE", param_hint="--set")
    changes = dict(edit.split("=", 1) for edit in edits)
    settings, out = settings_from(flags), out or new_run_path()
    settings = settings.model_copy(update={"runtime": settings.runtime or "inline"})
    try:
        with closing(Progress()) as progress:
            work = fork_task(run, task, at, data, out, settings, edits=changes, watcher=progress)
            seen = run_until_stopped(work)
    except Stopped as stop:
        raise click.exceptions.Exit(stop.exit_code) from None

    parent, fork = (read_history(folder, seen.task_id) for folder in (run, out))
    click.echo(f"{click.style(plain(fork.task), bold=True)}  {status_line(seen)}")
    if filled := FilledReport.of(seen, out):
        click.echo("\n".join(report_lines(filled)))
    for line in () if filled else answer_lines(seen, Blobs(out), 5):
        click.echo(f"  {line}")
    before, after = map(_signatures, (parent, fork))
    result = "the same result" if before == after else "another result"
    result = "no answer" if not before else result if after else "an answer"
    family = [read_history(out, name) for name in RunFolder(out).tasks()]
    inherited = [call.seq < max(each.forks, default=0) for each in family for call in each.calls()]
    click.echo(plain(f"The parent is {parent.final.get('status', 'suspended')}, with {result}."))
    click.echo(f"Model calls: {sum(inherited)} inherited, {inherited.count(False)} new.")
    progress.notice(f"The run is in {out}\nDigest: {RunFolder(out).records()[-1].hash}")
    if seen.status == "failed":
        raise click.exceptions.Exit(1)


def _signatures(history: "History") -> list[str]:
    """Of its answer, or of its findings."""
    findings = (history.final.get("investigation") or {}).get("findings", ())
    results = [history.final.get("candidate"), *(finding["result"] for finding in findings)]
    return [result["signature"] for result in results if result]
