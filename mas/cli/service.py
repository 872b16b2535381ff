"""`mas up`, `mas status`, `mas down` and `mas doctor`."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mas.cli.options import CONFIG, settings_from, team_options
from mas.cli.terminal import plain

if TYPE_CHECKING:
    from mas.config.settings import Settings
    from mas.runtime.ray.daemon import Daemon


@click.command()
@CONFIG
@click.option("--no-model", is_flag=True, help="Do not keep the embedded model, even with no endpoint set.")
def up(config: Path | None, no_model: bool) -> None:
    """Keep a team, its dashboard and the embedded model running, for run and ask to use."""
    from mas.cli.progress import Progress
    from mas.config.settings import load_settings
    from mas.llm.weights import find_weights
    from mas.runtime.ray.daemon import bring_up, running_daemon

    model = load_settings(config).model
    embedded = not (no_model or model.base_url)
    if embedded and not running_daemon(any_version=True):
        progress = Progress()
        find_weights(model.name, progress.notice, progress.confirm)
    _describe(bring_up(model if embedded else None))


@click.command()
def status() -> None:
    """Say whether a team is up. Exits 1 if none is."""
    from mas.runtime.ray.daemon import running_daemon

    if not (running := running_daemon(any_version=True)):
        click.echo("No team is up. Start one with mas up.")
        raise click.exceptions.Exit(1)
    _describe(running)


@click.command()
def down() -> None:
    """Stop what mas up started."""
    from mas.runtime.ray.cluster import remove_abandoned_clusters
    from mas.runtime.ray.daemon import running_daemon, take_down

    if running := running_daemon(any_version=True):
        take_down(running)
    remove_abandoned_clusters()
    click.echo("The team is down." if running else "No team was up.")


def _describe(running: Daemon) -> None:
    from mas.journal.code_version import package_digest

    click.echo(f"A team is up, in process {running.pid}.\nRay dashboard: {running.cluster.dashboard}")
    if running.model:
        click.echo(f"Embedded model: {plain(running.model['name'])}")
    if running.code != package_digest():
        click.echo("It runs another version of mas, and is not used. Restart it with mas down and mas up.")


@click.command()
@team_options
def doctor(**flags: Any) -> None:
    """Check the model's endpoint, the sandbox and Ray. Exits 1 if one fails."""
    from mas.data.documents import missing
    from mas.errors import MasError

    settings, sound = settings_from(flags), True
    checks: dict[str, Callable[[Settings], str]] = {"model": _model, "sandbox": _sandbox, "ray": _ray}
    for name, check in checks.items():
        try:
            click.echo(f"{name:8} {click.style('ok', fg='green')}      {plain(check(settings))}")
        except MasError as error:
            click.echo(f"{name:8} {click.style('failed', fg='red')}  {plain(str(error))}")
            sound = False
    lacking = missing("ocr") or missing("speech")
    click.echo(
        f"media    absent  {lacking}"
        if lacking
        else "media    ok      OCR and speech recognition are installed"
    )
    if not sound:
        raise click.exceptions.Exit(1)


def _model(settings: Settings) -> str:
    import asyncio

    from mas.runs.team import Watcher, connected_model
    from mas.tools.model import Chat, Prompt

    async def probe() -> str:
        async with connected_model(settings, Watcher()) as model:
            await model.complete(
                Prompt(messages=(Chat(role="user", content="Say OK."),), max_tokens=16), seconds=60
            )
            return f"{model.traits.name} answers, with a window of {model.traits.window:,} tokens"

    return (
        asyncio.run(probe())
        if settings.model.base_url
        else "no endpoint is set, so the embedded model is used"
    )


def _sandbox(_: Settings) -> str:
    from mas.data.sandbox import run_program

    run_program("print(1)", {}, seconds=60, keep=False)
    return "a Python program ran confined"


def _ray(settings: Settings) -> str:
    import asyncio
    from contextlib import closing

    from mas.runs.policies import make_policies
    from mas.runs.team import start_runtime
    from mas.runtime.agent_host import Occasion
    from mas.tools.model import ModelTraits

    policies = make_policies(settings, ModelTraits(name="none", window=8192, small=True), lambda _: None)
    with closing(
        start_runtime(
            settings.model_copy(update={"runtime": "ray"}), {"coordinator": policies["coordinator"]}
        )
    ) as runtime:
        asyncio.run(runtime.call("coordinator", Occasion("doctor", "check", 1), "resume", "doctor", "", []))
        return f"an analyst started and answered, {'with' if runtime.dashboard else 'without'} a dashboard"
