"""`mas view`: a run as a page."""

from pathlib import Path

import click

from mas.cli.options import FOLDER
from mas.cli.terminal import plain
from mas.errors import ConfigError


@click.command("view")
@click.argument("run", type=FOLDER)
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path), help="[default: RUN/view.html]")
@click.option("--task", "only", metavar="ID", multiple=True, help="Put only this task in it. Repeatable.")
@click.option("--follow", is_flag=True, help="Serve the run on this machine, and show it as it goes on.")
@click.option("--port", type=click.IntRange(1, 65535), metavar="N", help="For --follow. [default: any]")
@click.option("--open", "launch", is_flag=True, help="Open the page in a browser.")
def command(
    run: Path, out: Path | None, only: tuple[str, ...], follow: bool, port: int | None, launch: bool
) -> None:
    """Write RUN as one HTML file that works offline."""
    if follow and (out or only):
        raise click.UsageError("--follow serves the whole run and writes no file; drop --out and --task")
    if port and not follow:
        raise click.UsageError("--port needs --follow")
    if out and out.suffix.lower() not in (".html", ".htm"):
        raise click.UsageError("--out must end in .html")
    if follow:
        _follow(run, port or 0, launch)
    else:
        _write(run, out or run / "view.html", only, launch)


def _write(run: Path, out: Path, only: tuple[str, ...], launch: bool) -> None:
    import webbrowser

    from mas.files import write_atomically
    from mas.reports.viewer_charts import draw
    from mas.traces.viewer.render import render

    html, damage = render(run, only, draw)
    try:
        write_atomically(out, html, sync=False)
    except OSError as error:
        raise ConfigError(f"cannot write {out}: {error.strerror}; choose another place with --out") from None
    for fault in damage:
        click.echo(f"Warning: {plain(fault)}", err=True)
    click.echo(plain(str(out)))
    if launch:
        webbrowser.open(out.resolve().as_uri())


def _follow(run: Path, port: int, launch: bool) -> None:
    import threading
    import webbrowser
    from contextlib import suppress

    from mas.reports.viewer_charts import draw
    from mas.traces.viewer.server import Follower

    with Follower(run, port, draw) as server, suppress(KeyboardInterrupt):
        doing = "Following" if (run / "run.jsonl").exists() else "Waiting for a run in"
        click.echo(server.url)
        click.echo(f"{doing} {plain(str(run))}. Ctrl-C stops.", err=True)
        if launch:  # some launchers return only when the browser closes
            threading.Thread(target=webbrowser.open, args=(server.url,), daemon=True).start()
        server.serve_forever()
