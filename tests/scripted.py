"""A scripted model, and a way to take one question through the real team with it."""

import inspect
import json
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from mas.config.settings import Settings
from mas.journal.records import to_json
from mas.runs.batch import run_tasks
from mas.runs.folder import RunFolder
from mas.runs.tasks import find_tasks
from mas.tools.model import Completion, ModelTraits

ORDERS = "order_id,customer_id,amount,state\n1,10,120,paid\n2,10,80,open\n3,11,300,paid\n4,12,40,paid\n"
CUSTOMERS = [
    {"customer_id": 10, "name": "Ada", "city": "Oslo"},
    {"customer_id": 11, "name": "Bo", "city": "Lund"},
    {"customer_id": 12, "name": "Cy", "city": "Oslo"},
]
KNOWLEDGE = "# Shop\n## orders\n- **amount**: In euros.\n## Rules\n- Revenue counts paid orders only.\n"
QUESTION = "What is the revenue from orders?"
RIGHT = "SELECT sum(amount) AS revenue FROM orders WHERE state = 'paid'"
WRONG = "SELECT sum(amount) AS revenue FROM orders"


def submit(sql, **fields):
    return {"action": "submit", "code": sql, **fields}


def objection(problem, topic="rule", evidence="R1 says so."):
    return {"objections": [{"topic": topic, "problem": problem, "evidence": evidence}]}


def text_of(prompt):
    return "\n".join(chat.content for chat in prompt.messages)


def asks_for(prompt, field):
    """Whether the reply that is wanted has this field, which tells one job of a role from another."""
    return field in (prompt.reply_schema or {}).get("properties", {})


def moves_made(prompt):
    """How many replies the model has given in this attempt."""
    return sum(chat.role == "assistant" for chat in prompt.messages)


def in_turn(*replies):
    """A line for each attempt alike: its first reply, its second, and so on. The last one repeats."""
    return lambda prompt: replies[min(moves_made(prompt), len(replies) - 1)]


def unless_shown(words, reply):
    """A line that agrees once the prompt holds `words`, which are the test's own, such as its query."""
    return lambda prompt: AGREE if words in text_of(prompt) else reply


def _coordinator_agrees(prompt):
    return {"reason": "Fine.", "action": prompt.reply_schema["properties"]["action"]["enum"][0]}


AGREE = None
"""As a reply: the role finds nothing to add or to object to, and the executor submits RIGHT."""
_AGREEMENT = {
    "coordinator": _coordinator_agrees,
    "resolver": {"restated": "The question."},
    "schema": {"tables": []},
    "domain": {"applicable": []},
    "synthesizer": {"ruling": "Read it plainly."},
    "planner": {"steps": ["Sum it."], "cites": ["T1"]},
    "plan_critic": {"objections": []},
    "executor": submit(RIGHT),
    "result_critic": {"objections": []},
    "hypothesis": {"reading": ""},
    "verifier": {"reason": "Fine."},
    "reporter": {"summary": "Here it is."},
}
TEAM = tuple(_AGREEMENT)
"""The roles that can agree. The document and vision analysts always need lines."""


@dataclass
class Always:
    """As the last of a list of replies: this one, for any number of further calls, or for none."""

    reply: object


class Scripted:
    """A model that says only what the test gave it to say.

    `agreeing` names the roles that AGREE, as often as they are asked, unless they have a line.
    A role's line is one reply for all its calls, or a list with one for each call. A reply is an object,
    text, a Completion, AGREE, an exception to raise, or a function of the prompt, async or not, giving one.
    A call with no reply, or a reply with no call, fails the test: see `faults`.
    """

    made: ClassVar[list["Scripted"]] = []

    def __init__(self, agreeing=(), /, *, window=32768, small=False, concurrency=4, **lines):
        self.traits = ModelTraits(name="scripted", window=window, small=small, grammars=small)
        self.concurrency = concurrency
        self.lines = {role: [Always(AGREE)] for role in agreeing}
        for role, line in lines.items():
            self.lines[role] = line if isinstance(line, list) else [line, Always(line)]
        self.prompts = defaultdict(list)
        self._unscripted = []
        self.made.append(self)

    def seen_by(self, role):
        return "\n".join(map(text_of, self.prompts.get(role, ())))

    def faults(self):
        """Read after each test, since the team survives a model that raises."""
        unused = [
            f"reply {number} of the {role} was never asked for"
            for role, line in self.lines.items()
            for number, reply in enumerate(line, 1)
            if number > len(self.prompts.get(role, ())) and not isinstance(reply, Always)
        ]
        return self._unscripted + unused

    def _next(self, role):
        line, number = self.lines.get(role, []), len(self.prompts[role])
        if line and number >= len(line) and isinstance(line[-1], Always):
            return line[-1].reply
        if number > len(line):
            self._unscripted.append(f"call {number} of the {role} has no reply in the script")
            raise AssertionError(self._unscripted[-1])
        return line[number - 1]

    async def complete(self, prompt, *, seconds):
        role, text = prompt.reply_name, text_of(prompt)
        self.prompts[role].append(prompt)
        reply = self._next(role)
        while reply is AGREE or callable(reply):
            reply = _AGREEMENT[role] if reply is AGREE else reply(prompt)
            reply = await reply if inspect.isawaitable(reply) else reply
        if isinstance(reply, Exception):
            raise reply
        if isinstance(reply, Completion):
            return reply
        said = reply if isinstance(reply, str) else json.dumps(reply)
        return Completion(text=said, prompt_tokens=len(text) // 4, completion_tokens=len(said) // 4)


def write_task(folder, question=QUESTION, files=None):
    """A small shop. `files` adds to its context, and None removes from it."""
    shop = {"orders.csv": ORDERS, "customers.json": json.dumps(CUSTOMERS), "knowledge.md": KNOWLEDGE}
    (folder / "context").mkdir(parents=True, exist_ok=True)
    (folder / "task.json").write_text(json.dumps({"task_id": folder.name, "question": question}))
    for name, content in (shop | (files or {})).items():
        if content is not None:
            (folder / "context" / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def plain_records(run, task=None):
    """As JSON in which no two parts are one object, so that a test can edit one alone."""
    return json.loads(json.dumps([to_json(record) for record in RunFolder(run).records(task)]))


@dataclass
class Ran:
    run: Path
    task: str = "task_1"

    @property
    def trace(self):
        return json.loads((self.run / self.task / "trace.json").read_bytes())

    @property
    def records(self):
        return plain_records(self.run, self.task)

    @property
    def status(self):
        return self.trace["status"]

    @property
    def prediction(self):
        file = self.run / self.task / "prediction.csv"
        return file.read_text().splitlines() if file.exists() else None

    @property
    def actions(self):
        return [decision["action"] for decision in self.trace["coordinator_decisions"]]

    def messages(self, kind):
        return [message for message in self.trace["messages"] if message["type"] == kind]


async def run(tasks, out, model, /, *, resume=False, retry_failed=False, watcher=None, **settings):
    settings = Settings.model_validate({"runtime": "inline", **settings})
    options = {"resume": resume, "retry_failed": retry_failed, "watcher": watcher}
    overviews = await run_tasks(find_tasks(tasks), out, settings, model=model, **options)
    return {task: seen.model_dump() for task, seen in overviews.items()}


async def solve(folder, model, /, question=QUESTION, files=None, **settings):
    """Writes folder/tasks/task_1, and answers it into folder/run."""
    write_task(folder / "tasks" / "task_1", question, files)
    await run(folder / "tasks", folder / "run", model, **settings)
    return Ran(folder / "run")
