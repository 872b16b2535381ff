"""The flags of every command that puts a team to work."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

if TYPE_CHECKING:
    from mas.config.settings import Settings

F = TypeVar("F", bound=Callable[..., Any])
FOLDER = click.Path(file_okay=False, path_type=Path)
CONFIG = click.option(
    "--config", type=click.Path(path_type=Path), metavar="FILE", help="[default: ./mas.toml]"
)
ROLE = click.option(
    "--role",
    metavar="ROLE",
    help="The database role to take. For Postgres, put the asker's token in MAS_JWT.",
)
RULES = click.option(
    "--rules",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Where your rules are kept. [default: mas-rules.toml]",
)

_OPTIONS = (
    click.option(
        "--base-url", metavar="URL", help="An OpenAI-compatible endpoint. [default: an embedded model]"
    ),
    click.option("--model", metavar="NAME", help="The model's name at the endpoint."),
    click.option(
        "--effort", type=click.Choice(["low", "standard", "high"]), help="[default: standard; embedded: low]"
    ),
    click.option("--strict", is_flag=True, help="Release only approved answers."),
    click.option("--solo", is_flag=True, help="The solver with its grounding, and no planner or reviewer."),
    click.option(
        "--without", metavar="ANALYST", multiple=True, help="Leave out an optional analyst. Repeatable."
    ),
    click.option("--runtime", type=click.Choice(["ray", "inline"]), help="Where the analysts run."),
    click.option("--memory", type=FOLDER, metavar="DIR", help="Keep the analysts' notes between runs."),
    click.option("--max-tokens", type=int, metavar="N", help="Stop calling the model after N tokens in all."),
    click.option("--max-cost", type=float, metavar="DOLLARS", help="Spend no more than this on the model."),
    click.option("--concurrency", type=int, metavar="N", help="How many model calls may run at once."),
    click.option("--unconfined-python", is_flag=True, help="Run model-written Python without the sandbox."),
    click.option(
        "--privacy", type=click.Choice(["full", "schema-only"]), help="schema-only shows the model no cell."
    ),
    RULES,
    CONFIG,
    click.option("--address", metavar="RAY", help="Use the Ray cluster at HOST:PORT, or auto."),
    click.option("--teams", type=int, metavar="N", help="Spread N teams over the cluster's nodes."),
    click.option(
        "--log-dir", type=FOLDER, metavar="DIR", help="Also write JSON logs here. They hold no data."
    ),
    click.option("-v", "--verbose", is_flag=True, help="Log every turn."),
)


class Inputs(click.Path):
    """A path that exists. A URL is refused without being echoed, since it may hold a password."""

    def __init__(self) -> None:
        super().__init__(exists=True, path_type=Path)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if "://" in str(value):
            self.fail("it takes files, and not a database", param, ctx)
        return super().convert(value, param, ctx)


def team_options(command: F) -> F:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def settings_from(flags: dict[str, Any]) -> Settings:
    """Also sets up the logs."""
    from mas.cli.logs import configure_logs
    from mas.config.settings import load_settings

    settings = load_settings(
        flags["config"],
        model={"base_url": flags["base_url"], "name": flags["model"], "concurrency": flags["concurrency"]},
        limits={
            "run_tokens": flags["max_tokens"],
            "run_cost": flags["max_cost"],
            "run_seconds": flags.get("deadline"),
        },
        database={"role": flags.get("role")},
        teams=flags["teams"],
        **{
            name: flags[name] or None
            for name in (
                "effort",
                "strict",
                "solo",
                "without",
                "runtime",
                "memory",
                "rules",
                "unconfined_python",
                "privacy",
                "address",
            )
        },
    )
    configure_logs(flags["log_dir"], verbose=flags["verbose"])
    return settings
