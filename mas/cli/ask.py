"""`mas ask`: one question, or a conversation, about a folder, a file or a database."""

import re
from pathlib import Path
from typing import Any

import click

from mas.cli.options import ROLE, settings_from, team_options


@click.command("ask")
@click.argument("path")
@click.argument("question", required=False)
@click.option("--json", "as_json", is_flag=True, help="Print each answer as one line of JSON.")
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Save the table (.csv, .parquet, .xlsx), its chart (.png, .svg) or a report (.html, .md, .ipynb).",
)
@click.option(
    "--session", metavar="NAME", help="Keep the conversation in runs/NAME, and carry on from there."
)
@click.option("--fresh", is_flag=True, help="Ask the team even if the question has a saved answer.")
@ROLE
@team_options
def command(
    path: str,
    question: str | None,
    as_json: bool,
    out: Path | None,
    session: str | None,
    fresh: bool,
    **flags: Any,
) -> None:
    """Answer QUESTION from the data in PATH, or without one, open a conversation.

    PATH is a folder, a file, a task, or a postgresql://, mysql://, trino:// or s3:// URL.
    """
    import asyncio
    from contextlib import AsyncExitStack

    from mas.cli.chat import Chat
    from mas.cli.progress import Progress
    from mas.cli.stopping import Stopped, run_until_stopped
    from mas.errors import DataError
    from mas.runs.conversation import open_conversation
    from mas.runs.folder import RunFolder, new_run_path
    from mas.runs.tasks import checked_question

    if session is not None and not re.fullmatch(r"\w[\w.-]{0,80}", session):
        raise click.UsageError("a session's name has letters, digits, dots, dashes and underscores only")
    try:
        question = None if question is None else checked_question(question)
    except DataError as error:
        raise click.UsageError(str(error)) from None
    settings, folder = settings_from(flags), Path("runs") / session if session else new_run_path()
    progress, cleanup = Progress(), AsyncExitStack()
    with asyncio.Runner() as runner:
        chat = Chat(runner, folder, path, as_json=as_json, out=out, goes_on=bool(session or not question))
        try:
            opening = open_conversation(
                path, folder, settings, watcher=progress, reuse=not fresh, sole_question=question
            )
            conversation = run_until_stopped(cleanup.enter_async_context(opening), runner)
            answered = chat.answer(conversation, question) if question else chat.converse(conversation)
        except Stopped as stop:
            raise click.exceptions.Exit(stop.exit_code) from None
        finally:
            runner.run(cleanup.aclose())
    progress.notice(f"The run is in {folder}\nDigest: {RunFolder(folder).records()[-1].hash}")
    if not answered:
        raise click.exceptions.Exit(1)
