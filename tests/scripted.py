"""A scripted model, and a way to take one question through the real team with it."""

import json
import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from mas.config.settings import Settings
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


def agreeable(role, text):
    """What a role says when the test has no line for it."""
    suggested = re.search(r"## What the standing rules suggest\n(\w+)", text)
    return {
        "coordinator": {"reason": "Fine.", "specialists": ["resolver"], "action": suggested and suggested[1]},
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
    }[role]


class Scripted:
    """A role's line is a reply, a function of the prompt, or a list of them whose last one repeats.

    An exception is raised, and a coroutine awaited.
    """

    def __init__(self, window=32768, small=False, concurrency=4, **lines):
        self.traits = ModelTraits(name="scripted", window=window, small=small, grammars=small)
        self.concurrency = concurrency
        self.lines = lines
        self.prompts = defaultdict(list)

    def seen_by(self, role):
        return "\n".join(map(text_of, self.prompts[role]))

    async def complete(self, prompt, *, seconds):
        role, text = prompt.reply_name, text_of(prompt)
        self.prompts[role].append(prompt)
        line = self.lines.get(role)
        if isinstance(line, list):
            line = line[min(len(self.prompts[role]), len(line)) - 1]
        line = line(prompt) if callable(line) else line
        line = await line if hasattr(line, "__await__") else line
        if isinstance(line, Exception):
            raise line
        line = agreeable(role, text) if line is None else line
        said = line if isinstance(line, str) else json.dumps(line)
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


@dataclass
class Ran:
    run: Path
    task: str = "task_1"

    @property
    def trace(self):
        return json.loads((self.run / self.task / "trace.json").read_bytes())

    @property
    def records(self):
        return RunFolder(self.run).records(self.task)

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
    return await run_tasks(find_tasks(tasks), out, settings, model=model, **options)


async def solve(folder, model, /, question=QUESTION, files=None, **settings):
    """Writes folder/tasks/task_1, and answers it into folder/run."""
    write_task(folder / "tasks" / "task_1", question, files)
    await run(folder / "tasks", folder / "run", model, **settings)
    return Ran(folder / "run")
