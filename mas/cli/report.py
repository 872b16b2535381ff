"""`mas report`: investigates an open question, and writes what was found."""

from pathlib import Path
from typing import Any

import click

from mas.cli.options import FOLDER, ROLE, settings_from, team_options


@click.command("report")
@click.argument("path")
@click.argument("goal", default="")
@click.option(
    "--out",
    "files",
    multiple=True,
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Write the report as .html, .md, .xlsx or .ipynb. Repeatable.",
)
@click.option("--no-model", is_flag=True, help="Report what code finds. It needs no key and no download.")
@click.option("--json", "as_json", is_flag=True, help="Print the report as JSON.")
@click.option("--run", type=FOLDER, metavar="DIR", help="The run's folder. [default: runs/<UTC time>]")
@click.option("--resume", is_flag=True, help="Carry on the investigation in --run, or write it again.")
@ROLE
@team_options
def command(
    path: str,
    goal: str,
    files: tuple[Path, ...],
    no_model: bool,
    as_json: bool,
    run: Path | None,
    resume: bool,
    **flags: Any,
) -> None:
    """Investigate GOAL in the data in PATH, or without one, give an overview."""
    import json
    from contextlib import closing

    from mas.cli.answers import status_line
    from mas.cli.progress import Progress
    from mas.cli.report_text import report_lines
    from mas.cli.stopping import Stopped, run_until_stopped
    from mas.errors import JournalError, MasError
    from mas.llm.errors import Outage, OutOfCredit
    from mas.reports.export import check_destination
    from mas.reports.filled import FilledReport
    from mas.reports.writing import REPORT_SUFFIXES, write_report
    from mas.runs.folder import new_run_path
    from mas.runs.investigation import investigate
    from mas.runs.tasks import check_not_input, public_location
    from mas.runtime.base import ClusterLost

    if resume and not run:
        raise click.UsageError("name the run with --run DIR")
    for file in files:
        check_destination(file, REPORT_SUFFIXES)
        check_not_input(file, path)
    settings, run = settings_from(flags), run or new_run_path()
    carry_on = f"To carry on, repeat the command with --run {run} --resume"
    try:
        with closing(Progress()) as progress:
            work = investigate(path, goal, run, settings, no_model=no_model, resume=resume, watcher=progress)
            seen = run_until_stopped(work)
    except Stopped as stop:
        progress.notice(f"Suspended. {carry_on}" if (run / "run.jsonl").exists() else "Interrupted.")
        raise click.exceptions.Exit(stop.exit_code) from None
    except (Outage, OutOfCredit, JournalError, ClusterLost) as error:
        if not (run / "run.jsonl").exists():
            raise
        raise type(error)(f"{error}\n{carry_on}") from None

    if not (filled := FilledReport.of(seen, run, public_location(path))):
        if as_json:
            empty: dict[str, Any] = {
                "findings": [],
                "caveats": [],
                "status": seen.status,
                "reason": seen.reason,
            }
            click.echo(json.dumps(empty | {"run": str(run)}))
        raise MasError(f"there is no report: {seen.reason}\nThe run is in {run}")
    document = filled.to_json() | {"usage": seen.usage.model_dump()}
    click.echo(json.dumps(document) if as_json else "\n".join([*report_lines(filled), "", status_line(seen)]))
    for file in files:
        write_report(filled, file)
        progress.notice(f"Wrote {file}")
    progress.notice(f"The run is in {run}" + ("" if files else ". For charts, add --out report.html"))
