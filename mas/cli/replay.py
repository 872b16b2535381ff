"""`mas replay`: checks a run by taking its turns again."""

from __future__ import annotations

import json
import re
import shutil
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from mas.cli.options import Inputs
from mas.cli.terminal import plain

if TYPE_CHECKING:
    from mas.journal.history import History
    from mas.replay.verify import Finding, Replay

RUN = click.argument("run", type=click.Path(exists=True, file_okay=False, path_type=Path))
ONLY = click.option("--task", "only", metavar="ID", multiple=True, help="Only this task. Repeatable.")


def histories(run: Path, only: Sequence[str]) -> Iterator[History]:
    """One at a time, so that a large run need not fit in memory."""
    from mas.journal.open import read_history, with_child_tasks
    from mas.runs.folder import RunFolder

    return (read_history(run, task) for task in with_child_tasks(run, RunFolder(run).tasks(), only))


@click.command("replay")
@RUN
@ONLY
@click.option("--digest", metavar="HEX", help="The digest that the run printed, which must match.")
@click.option(
    "--data",
    type=Inputs(),
    metavar="TASKS",
    help="Also run the queries again on these inputs.",
)
@click.option(
    "--report",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Also check this .html or .md report against the run.",
)
@click.option("--strict", is_flag=True, help="Fail a run that is only intact.")
@click.option("--show", is_flag=True, help="Print the conversation.")
@click.option("--agent", "agents", metavar="NAME", multiple=True, help="Show only this analyst's messages.")
@click.option("--type", "types", metavar="TYPE", multiple=True, help="Show only messages of this type.")
@click.option("--full", is_flag=True, help="Show whole payloads and routing reasons.")
def command(
    run: Path,
    only: tuple[str, ...],
    digest: str | None,
    data: Path | None,
    report: Path | None,
    strict: bool,
    show: bool,
    agents: tuple[str, ...],
    types: tuple[str, ...],
    full: bool,
) -> None:
    """Check that RUN is what its team wrote, with no model and no data.

    Verifies the hash chains, runs the analysts again on the recorded effects, and compares every message,
    memory write and file. A run by another version is graded by how much of it this one repeats.
    Exits 1 on any sign of an edit.
    """
    import asyncio

    from mas.replay.verify import replay_run

    if digest is not None and not re.fullmatch("[0-9a-f]{64}", digest := digest.strip().lower()):
        raise click.BadParameter("a digest is 64 hexadecimal digits", param_hint="--digest")
    if show or agents or types or full:
        _show(run, only, agents, types, full)
    replay = asyncio.run(replay_run(run, only, digest=digest, data=data))
    for line in (*replay.remarks, *_verdict(replay, pinned=digest is not None, data=data is not None)):
        click.echo(plain(line))
    if replay.findings or (strict and replay.unrepeated):
        raise click.exceptions.Exit(1)
    if report:
        from mas.replay.exported import difference_in

        unequal = difference_in(report, run)
        click.echo(plain(f"{report} differs: {unequal}." if unequal else f"{report} is what the run gives."))
        if unequal:
            raise click.exceptions.Exit(1)


def _show(run: Path, only: Sequence[str], agents: Sequence[str], types: Sequence[str], full: bool) -> None:
    from mas.traces.conversation import gist, selected

    width, shown = max(80, shutil.get_terminal_size((160, 0)).columns), 0
    parties: set[str] = set()
    kinds: set[str] = set()
    for history in histories(run, only):
        parties.update(message.receiver for message in history.messages.values())
        kinds.update(message.type for message in history.messages.values())
        if not (messages := selected(history, agents, types)):
            continue
        shown += len(messages)
        click.secho(plain(f"{history.task}  {history.header.question}"), bold=True)
        for message in messages:
            thread = "" if message.thread == "main" else f" [{message.thread}]"
            said = plain(f"{message.sender} → {message.receiver}  {message.type}{thread}")
            click.echo(f"{click.style(plain(message.id[:8]), dim=True)}  {click.style(said, fg='cyan')}")
            if full:
                body = json.dumps(message.payload, indent=2, ensure_ascii=False).split("\n")
                lines = [f"Routed because {history.deliveries[message.id].reason}.", *body]
            else:
                text = gist(message.payload)
                lines = [text if len(text) <= width - 10 else f"{text[: width - 11]}…"]
            for line in filter(None, lines):
                click.echo(f"{'':10}{plain(line)}")
        click.echo()
    if not shown:
        there = f"Analysts: {', '.join(sorted(parties))}. Types: {', '.join(sorted(kinds))}."
        click.echo(plain(f"No message matches. {there}"), err=True)


def _verdict(replay: Replay, *, pinned: bool, data: bool) -> Iterator[str]:
    from mas.replay.verify import Grade

    total, counts = len(replay.tasks), replay.counts
    if replay.findings:
        yield from map(_finding, replay.findings)
        bad = sum(finding.task is not None for finding in replay.findings)
        yield f"Replay failed: {f'{bad} of {total} task(s) differ' if bad else 'the run as a whole differs'}."
        return
    graded = Counter(replay.grades.values())
    if replay.other_code:
        yield f"The code differs: another version of the analysts worked on {len(replay.other_code)} task(s)."
    for grade, firsts in ((Grade.REWORDED, replay.reworded), (Grade.INTACT, replay.unrepeated)):
        if firsts:
            yield f"{graded[grade]} task(s): {grade}. The first difference is at {_finding(firsts[0])}"
    repeated = (
        f"{counts['turns']:,} turns, {counts['messages']:,} messages, {counts['writes']:,} memory writes"
    )
    if graded[Grade.EXACT] == total:
        yield f"Replayed {total} task(s) exactly: {repeated}."
    else:
        yield f"This version repeats {repeated}. It would take {counts['departed']:,} turn(s) otherwise."
    yield f"Grade: {replay.grade}."
    yield f"{counts['predictions']} prediction(s) and {total} trace(s) match the journals."
    if data:
        yield f"{counts['queries']:,} queries and look-ups give the same outcome on the data."
    yield f"Digest: {replay.digest}" + (", as given." if pinned else "")
    if not pinned and replay.grade != Grade.EXACT:
        yield "Anyone can claim that other code made a run. Trust this grade only with the run's --digest."
    elif not pinned:
        yield "Only a digest kept elsewhere shows that the whole run was not rewritten: give it as --digest."


def _finding(finding: Finding) -> str:
    where = (
        finding.task or "run",
        finding.line and f"line {finding.line}",
        finding.turn and f"turn {finding.turn}",
        finding.agent,
    )
    return f"{', '.join(str(part) for part in where if part)}: {finding.difference}"
