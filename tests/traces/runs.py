"""A model that gives the team something to do, and a forger who knows how the hashes are made."""

import asyncio
import os
import sys
from contextlib import suppress
from types import SimpleNamespace

from click.testing import CliRunner

from mas.cli import main
from mas.journal.history import History
from mas.journal.records import from_json
from mas.runs.folder import RunFolder
from mas.runs.team import Watcher
from tests.scripted import (
    QUESTION,
    RIGHT,
    TEAM,
    WRONG,
    Scripted,
    in_turn,
    objection,
    plain_records,
    submit,
    text_of,
    unless_shown,
)

THOUGHT = "Privately I suspect that unsettled invoices belong in it."


def eventful():
    def planner(prompt):
        guess = QUESTION in text_of(prompt) and "Guess." not in text_of(prompt)
        return {"steps": ["Guess."], "cites": ["T1"]} if guess else None

    def executor(prompt):
        text = text_of(prompt)
        if "weather" in text:
            return {"action": "give_up", "thought": "No table holds it."}
        if QUESTION not in text:
            return submit(RIGHT)
        return in_turn({"action": "rules", "code": "revenue"}, submit(WRONG, thought=THOUGHT), submit(RIGHT))

    return Scripted(
        TEAM,
        concurrency=1,
        planner=planner,
        executor=executor,
        plan_critic=lambda p: objection("It guesses.", "plan") if "Guess." in text_of(p) else None,
        result_critic=unless_shown(RIGHT, UNPAID),
    )


UNPAID = objection("Count paid orders only.")


def mas(*arguments):
    return CliRunner().invoke(main, [str(argument) for argument in arguments], catch_exceptions=False)


async def command(*arguments, **environment):
    """In a process of its own, as a command that handles signals must be."""
    pipes = {"stdout": asyncio.subprocess.PIPE, "stderr": asyncio.subprocess.PIPE}
    line = [sys.executable, "-m", "mas", *map(str, arguments)]
    process = await asyncio.create_subprocess_exec(*line, env=os.environ | environment, **pipes)
    stdout, stderr = await process.communicate()
    return SimpleNamespace(code=process.returncode, stdout=stdout.decode(), stderr=stderr.decode())


def first(records, **fields):
    return next(record for record in records if fields.items() <= record.items())


def sent(records, kind, receiver=None):
    """The first delivery of a type, and the record that holds it."""
    return next(
        (item, record)
        for record in records
        for item in record.get("sent", ())
        if item["message"]["type"] == kind and receiver in (None, item["message"]["receiver"])
    )


def message(records, kind, receiver=None):
    return sent(records, kind, receiver)[0]["message"]


def history_of(records):
    return History(map(from_json, records))


def rewrite(run, task, edit):
    """Edits a journal, and computes its numbers and hashes anew."""
    records = plain_records(run, task)
    edit(records)
    (run / task / "journal.jsonl" if task else run / "run.jsonl").unlink()
    with RunFolder(run).journal(task) as journal:
        for record in records:
            journal.append(from_json(record))
    return journal.records


def forge(run, edit, task="task_1"):
    """Edits a task's journal, and makes the seal and every other file agree."""
    folder = RunFolder(run)
    records = rewrite(run, task, edit)
    sealed = rewrite(run, None, lambda own: own[-1]["heads"].update({task: records[-1].hash}))
    with suppress(LookupError, ValueError):  # some forgeries cannot even be folded
        folder.summarise(sealed, {name: folder.publish(folder.history(name)) for name in folder.tasks()})


def as_other_code(records):
    for record in records:
        if "code" in record:
            record["code"] = "0" * 16


def claim_other_code(run):
    rewrite(run, None, as_other_code)
    for task in RunFolder(run).tasks():
        forge(run, as_other_code, task)


class Notices(Watcher):
    text = ""

    def notice(self, text):
        self.text += f"{text}\n"
