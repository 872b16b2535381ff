"""`mas mcp`: serves the team to other agents."""

import json
import os
import secrets
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import click

from mas.cli.options import FOLDER, ROLE, settings_from, team_options
from mas.cli.terminal import plain
from mas.errors import ConfigError

_SHORTEST_TOKEN = 16


@click.command("mcp")
@click.argument("path")
@click.option(
    "--http", is_flag=True, help="Serve on 127.0.0.1, behind the token in MAS_MCP_TOKEN or a new one."
)
@click.option("--port", type=click.IntRange(0, 65535), default=8765, show_default=True, help="For --http.")
@click.option("--runs", type=FOLDER, metavar="DIR", help="Where runs go. [default: your data folder for mas]")
@click.option("--embedded", is_flag=True, help="With no endpoint set, download and use the embedded model.")
@click.option("--print-config", is_flag=True, help="Print the lines for a client's settings, and exit.")
@ROLE
@team_options
def command(
    path: str, http: bool, port: int, runs: Path | None, embedded: bool, print_config: bool, **flags: Any
) -> None:
    """Serve the data in PATH to Claude, Cursor and other MCP clients, on stdio."""
    import platformdirs

    from mas.runs.tasks import locate

    if not find_spec("mcp"):
        raise ConfigError("mas mcp needs the mcp extra: run `pip install '.[mcp]'` in the folder of mas")
    settings, context = settings_from(flags), locate(path)
    if settings.unconfined_python:
        raise ConfigError("unconfined Python would let a client reach beyond PATH; turn it off for mas mcp")
    if print_config:
        if http:
            raise click.UsageError("with --http, the server prints its lines when it starts")
        click.echo(_client_settings(_stdio_entry(click.get_current_context(), context, settings.rules)))
        return
    token = None
    if http:
        token = os.environ.get("MAS_MCP_TOKEN", "").strip() or secrets.token_urlsafe(24)
        if len(token) < _SHORTEST_TOKEN or not (token.isascii() and token.isprintable()):
            raise ConfigError(f"MAS_MCP_TOKEN must be at least {_SHORTEST_TOKEN} plain ASCII characters")

    from mas.cli.stopping import Stopped, run_until_stopped
    from mas.mcp.server import open_server
    from mas.mcp.transports import listen, serve_http, serve_stdio, url_of
    from mas.runtime.ray.daemon import running_daemon

    # A client starts its servers in any folder, which may be one that cannot be written to.
    folder = (runs or platformdirs.user_data_path("mas") / "runs").absolute()
    kept = running_daemon()
    has_model = bool(settings.model.base_url or embedded or (kept and kept.model))

    async def serve() -> None:
        async with open_server(context, settings, folder, _tell, has_model=has_model, token=token) as server:
            if not token:
                await serve_stdio(server)
                return
            with listen(port) as listener:
                shown = "$MAS_MCP_TOKEN" if token == os.environ.get("MAS_MCP_TOKEN", "").strip() else token
                entry = {
                    "type": "http",
                    "url": url_of(listener),
                    "headers": {"Authorization": f"Bearer {shown}"},
                }
                click.echo(url_of(listener))
                _tell(f"For a client's settings:\n{_client_settings(entry)}")
                await serve_http(server, listener)

    if not has_model:
        _tell("No model is configured: ask is off, and report works by code.")
    try:
        run_until_stopped(serve())
    except Stopped as stop:
        raise click.exceptions.Exit(stop.exit_code) from None


def _stdio_entry(called: click.Context, context: Path | str, chosen: Path | None) -> dict[str, Any]:
    """This command as a client must give it, from whichever folder it is started in."""
    from mas.data.backends.registry import backend_of, without_password
    from mas.files import RULES_FILE

    given = dict(called.params, print_config=False)
    here = Path.cwd().resolve()
    found_anyway = isinstance(context, Path) and (here in context.parents or here.is_relative_to(context))
    if not given["config"] and Path("mas.toml").is_file():
        given["config"] = Path("mas.toml")
    if not (chosen or found_anyway) and Path(RULES_FILE).is_file():
        given["rules"] = Path(RULES_FILE)
    arguments = ["-m", "mas", "mcp", str(context) if isinstance(context, Path) else without_password(context)]
    if isinstance(context, str) and context not in arguments:
        variable = backend_of(context).password_variable
        _tell(f'The password is left out. Give it to the server as {variable}, in the entry\'s "env".')
    for option in (each for each in called.command.params if isinstance(each, click.Option)):
        value = given[option.name or ""]
        if value and value != option.default:
            for each in value if isinstance(value, tuple) else [value]:
                text = str(each.absolute()) if isinstance(each, Path) else without_password(str(each))
                arguments += [option.opts[-1]] if option.is_flag else [option.opts[-1], text]
    return {"command": sys.executable, "args": arguments}


def _client_settings(entry: dict[str, Any]) -> str:
    return json.dumps({"mcpServers": {"mas": entry}}, indent=2)


def _tell(text: str) -> None:
    click.echo(plain(text, lines=True), err=True)
