"""`mas contest`: the entry command of the container."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from mas.cli.options import FOLDER, F, settings_from, team_options


def _folder(name: str, purpose: str, default: str | None = None) -> Callable[[F], F]:
    variable = f"MAS_{name.upper()}"
    return click.option(
        f"--{name}",
        f"{name}_folder",
        type=FOLDER,
        default=default,
        envvar=variable,
        metavar="DIR",
        help=purpose,
        show_default=True,
        show_envvar=True,
    )


@click.command("contest")
@_folder("input", "The tasks.", "/input")
@_folder("output", "Gets each task's prediction.csv, and nothing else.", "/output")
@_folder("logs", "Gets runtime.log, which holds no data.", "/logs")
@_folder("run", "The run's folder, which holds data. By default, run in the folder of logs.")
@click.option(
    "--deadline",
    type=float,
    envvar="MAS_DEADLINE",
    show_envvar=True,
    metavar="SECONDS",
    help="One time limit for all tasks.",
)
@team_options
def command(
    input_folder: Path, output_folder: Path, logs_folder: Path, run_folder: Path | None, **flags: Any
) -> None:
    """Answer a folder of tasks unattended, and carry on if started again."""
    from mas.cli.logs import configure_logs
    from mas.cli.progress import Progress
    from mas.cli.stopping import Stopped, run_until_stopped
    from mas.errors import ConfigError
    from mas.logs import log
    from mas.runs.tasks import find_tasks
    from mas.runs.unattended import UnattendedRun

    settings, run_folder = settings_from(flags), run_folder or logs_folder / "run"
    written = (output_folder, logs_folder, run_folder)
    if inside := [folder for folder in written if folder.resolve().is_relative_to(input_folder.resolve())]:
        raise ConfigError(f"{inside[0]} lies among the inputs, which are never written to")
    if inside := [
        folder for folder in written[1:] if folder.resolve().is_relative_to(output_folder.resolve())
    ]:
        raise ConfigError(f"{inside[0]} lies in {output_folder}, which is only for predictions")
    configure_logs(logs_folder, verbose=flags["verbose"], name="runtime.log")
    try:
        if not settings.model.base_url:
            raise ConfigError(
                "no model is named: set MODEL_API_URL, and MODEL_API_KEY and MODEL_NAME if needed"
            )
        tasks = find_tasks(input_folder)
        output_folder.mkdir(parents=True, exist_ok=True)
        run_until_stopped(UnattendedRun(tasks, run_folder, output_folder, settings, Progress()).run())
    except Stopped as stop:
        log.info("suspended")
        click.echo("Suspended. Start it again to carry on.", err=True)
        raise click.exceptions.Exit(stop.exit_code) from None
    except Exception as error:
        log.info("stopped", cause=str(error) if isinstance(error, ConfigError) else type(error).__name__)
        raise
    log.info("finished")
