"""The `mas` command. Each subcommand imports what it needs only when it runs, so that help is instant."""

import atexit
import gc
import os
import sys
from pkgutil import resolve_name
from typing import Any

import click

from mas.cli.terminal import plain
from mas.data.backends.registry import without_passwords
from mas.errors import ConfigError, MasError

_COMMANDS = {
    "run": "run:command",
    "contest": "contest:command",
    "ask": "ask:command",
    "report": "report:command",
    "remember": "remember:command",
    "mcp": "mcp:command",
    "rerun": "rerun:command",
    "inspect": "data:inspect",
    "sql": "data:sql",
    "drivers": "drivers:command",
    "eval": "evaluate:command",
    "view": "view:command",
    "replay": "replay:command",
    "fork": "fork:command",
    "audit": "audit:command",
    "export": "export:command",
    "graph": "graph:command",
    "perturb": "perturb:command",
    "up": "service:up",
    "status": "service:status",
    "down": "service:down",
    "doctor": "service:doctor",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return resolve_name(f"mas.cli.{_COMMANDS[cmd_name]}") if cmd_name in _COMMANDS else None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except click.ClickException as error:
            error.message = without_passwords(error.message)  # type: ignore[misc]
            raise
        except (click.exceptions.Exit, click.Abort, BrokenPipeError):
            raise
        except KeyboardInterrupt:
            click.echo("Interrupted.", err=True)
            ctx.exit(130)
        except Exception as error:
            if os.environ.get("MAS_DEBUG"):
                raise
            known = isinstance(error, MasError | OSError)
            text = str(error) if known else f"unexpected {error!r}. Set MAS_DEBUG=1 for a traceback."
            click.echo(f"Error: {plain(without_passwords(text), lines=True)}", err=True)
            ctx.exit(2 if isinstance(error, ConfigError) else 1)


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110}
)
@click.version_option(package_name="mas")
def main() -> None:
    """A team of analysts that answers questions over your data, and can prove how."""
    # By default the collector takes a seventh of the start, and more at exit, among imports that stay alive.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
