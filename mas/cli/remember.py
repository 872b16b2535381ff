"""`mas remember`: a user's rules and verified examples, with no model and no Ray."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from mas.cli.options import CONFIG, ROLE, RULES
from mas.cli.terminal import plain

if TYPE_CHECKING:
    from mas.runs.teaching import Taught


@click.command("remember")
@click.argument("path")
@click.argument("text", required=False)
@click.option("--forget", metavar="ID", help="Remove the rule or example with this id, or these words.")
@click.option(
    "--json", "as_json", is_flag=True, help="Print a JSON list of what was saved, removed or found."
)
@RULES
@ROLE
@CONFIG
def command(
    path: str,
    text: str | None,
    forget: str | None,
    as_json: bool,
    rules: Path | None,
    role: str | None,
    config: Path | None,
) -> None:
    """Save TEXT as a rule for the data in PATH, or without it, list what is known."""
    from dataclasses import asdict

    from mas.api.results import rule_of
    from mas.config.settings import load_settings
    from mas.runs.tasks import locate
    from mas.runs.teaching import Taught, Teaching

    if text is not None and (forget is not None or not text.strip()):
        raise click.UsageError("give TEXT or --forget, not both" if text.strip() else "the rule is empty")
    teaching = Teaching(load_settings(config, rules=rules, database={"role": role}), locate(path))
    if text is not None:
        found = [teaching.remember(text)]
        lines = found[0].text.split("\n")
    elif forget is not None:
        found = [Taught(gone := teaching.forget(forget), ())]
        lines = [f"Removed {gone.correction.cited} from {gone.file}"]
    else:
        lines = list(listing(found := teaching.known()))
        for notice in teaching.strays():
            click.echo(plain(notice), err=True)
    if as_json:
        click.echo(json.dumps([asdict(rule_of(taught)) for taught in found], default=str, indent=2))
    else:
        click.echo("\n".join(map(plain, lines)))


def listing(known: Sequence[Taught]) -> Iterator[str]:
    if not known:
        yield "Nothing is remembered for this data."
    for file in dict.fromkeys(taught.saved.file for taught in known):
        yield f"In {file}"
        for (each, _, _), warnings in (taught for taught in known if taught.saved.file == file):
            yield f"{each.id}  {each.kind:7}  {' '.join(each.text.split())}"
            yield from (f"{'':17}{line}" for line in each.code.splitlines())
            yield from (f"{'':8}Warning: {warning}" for warning in warnings)
