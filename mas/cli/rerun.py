"""`mas rerun`: computes a run's answers again on new data, with no model."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from mas.cli.options import CONFIG, FOLDER, ROLE, RULES
from mas.cli.replay import RUN

if TYPE_CHECKING:
    from mas.runs.rerun import Original


@click.command("rerun")
@RUN
@click.option(
    "--data",
    metavar="PATH",
    required=True,
    help="The new data: a folder, a file, a folder of tasks or a URL.",
)
@click.option("--task", "only", metavar="ID", multiple=True, help="Rerun only this task. Repeatable.")
@click.option("--out", type=FOLDER, metavar="DIR", help="The new run's folder. [default: runs/<UTC time>]")
@click.option(
    "--save",
    "files",
    multiple=True,
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Write the one answer or report, in a format that mas ask or mas report writes. Repeatable.",
)
@click.option("--json", "as_json", is_flag=True, help="Print each answer as one line of JSON.")
@click.option("--strict", is_flag=True, help="Release no answer that is in doubt, and exit 1.")
@click.option("--unconfined-python", is_flag=True, help="Run saved Python without the sandbox.")
@RULES
@ROLE
@CONFIG
def command(
    run: Path,
    data: str,
    only: tuple[str, ...],
    out: Path | None,
    files: tuple[Path, ...],
    as_json: bool,
    strict: bool,
    unconfined_python: bool,
    rules: Path | None,
    role: str | None,
    config: Path | None,
) -> None:
    """Compute the answers of RUN again on new data, with no model, into a new run.

    Exits 1 if a column has gone or changed its meaning, or an answer needs a model.
    """
    import json
    from contextlib import closing

    from mas.api.results import answer_of
    from mas.cli.changes import rerun_lines
    from mas.cli.chat import answer_json
    from mas.cli.logs import configure_logs
    from mas.cli.progress import Progress
    from mas.cli.stopping import Stopped, run_until_stopped
    from mas.config.settings import load_settings
    from mas.runs.folder import RunFolder, new_run_path
    from mas.runs.rerun import rerun_originals, saved_in
    from mas.runs.tasks import public_location

    flags = {"strict": strict or None, "unconfined_python": unconfined_python or None, "rules": rules}
    settings, out = load_settings(config, database={"role": role}, **flags), out or new_run_path()
    configure_logs(None, verbose=False)
    try:
        with closing(Progress()) as progress:
            originals = saved_in(run, only, progress)
            _check_files(files, originals, data)
            overviews = run_until_stopped(rerun_originals(originals, data, out, settings, watcher=progress))
    except Stopped as stop:
        raise click.exceptions.Exit(stop.exit_code) from None

    for seen in overviews.values():
        chart = out / seen.task_id / "chart.png"
        if as_json:
            click.echo(json.dumps(answer_json(seen, out, chart)))
        else:
            click.echo("\n".join([*rerun_lines(seen, out, 50 if len(overviews) == 1 else 5), ""]))
        answer = answer_of(seen, out, public_location(data))
        for file in (*files, *([chart] if seen.chart else ())) if seen.answer or seen.report else ():
            (answer.report or answer).save(file)
            progress.notice(f"Wrote {file}")
    progress.notice(f"The run is in {out}\nDigest: {RunFolder(out).records()[-1].hash}")
    failed = [seen for seen in overviews.values() if seen.status in ("failed", "rejected")]
    for seen in failed:
        progress.notice(f"Error: {seen.task_id}: {' '.join([seen.reason, *seen.doubts])}")
    if failed:
        raise click.exceptions.Exit(1)


def _check_files(files: tuple[Path, ...], originals: "dict[str, Original]", data: str) -> None:
    from mas.reports.export import FORMATS, check_destination
    from mas.reports.writing import REPORT_SUFFIXES
    from mas.runs.tasks import check_not_input

    if files and len(originals) > 1:
        raise click.UsageError(f"--save takes one answer; choose among {', '.join(originals)} with --task")
    for file in files:
        check_destination(
            file, REPORT_SUFFIXES if any(o.saved.report for o in originals.values()) else FORMATS
        )
        check_not_input(file, data)
