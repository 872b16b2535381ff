"""The examples, answered by a scripted team that replans, retries and fails on the way.

python -m tests.viewer.eventful OUT
"""

import asyncio
import json
import re
import sys
from pathlib import Path

from tests.scripted import TEAM, Scripted, objection, run, submit, text_of

EXAMPLES = Path(__file__).parents[2] / "tasks"
QUESTIONS = [json.loads(file.read_bytes())["question"] for file in EXAMPLES.glob("*/task.json")]
AVERAGES, OVERDUE = ((EXAMPLES / task / "reference.sql").read_text().strip() for task in ("task_1", "task_2"))
HASTY = OVERDUE.replace("45", "30")
RULE = "An invoice is overdue when its status is 'open' and age_days is greater than 45."


def _by_question(**lines):
    """A role's line for the task whose question holds the word."""

    def line(prompt):
        text = text_of(prompt)
        question = next(question for question in QUESTIONS if question in text)
        reply = next((reply for word, reply in lines.items() if word in question), None)
        return reply(text) if callable(reply) else reply

    return line


def _cites(text):
    return re.findall(r"(?m)^\[(T\d+|J\d+|R\d+(?=.*Overdue))\]", text)


def _plan_overdue(text):
    mended = "Paid invoices" in text
    steps = [
        "Keep the open invoices that are past the limit." if mended else "Keep old invoices.",
        "Count them.",
    ]
    return {"steps": steps, "columns": ["overdue_invoices"], "cites": _cites(text)}


def _solve_overdue(text):
    if "The limit is 45 days" in text:
        return submit(OVERDUE, thought="The rule says 45 days, not 30.")
    return submit(HASTY, thought="Open for more than a month.")


def _decide(prompt):
    action = prompt.reply_schema["properties"]["action"]["enum"][0]
    reasons = {"replan": "The plan ignores the status.", "retry": "The query departs from the rule."}
    return {"reason": reasons.get(action, "Nothing speaks against it."), "action": action}


def eventful_model():
    """task_1 goes smoothly, task_2 is replanned and retried, and no query for task_3 runs."""
    averages = {"steps": ["Join trips to stations.", "Average the minutes by district."]}
    unpaid = objection("Paid invoices would count too; filter on status.", evidence=RULE)
    limit = objection("The limit is 45 days, not 30.", evidence=RULE)
    return Scripted(
        TEAM,
        coordinator=_decide,
        domain=_by_question(overdue=lambda text: {"applicable": re.findall(r"(\d+)\W+Overdue", text)[:1]}),
        planner=_by_question(
            overdue=_plan_overdue, district=lambda text: {**averages, "cites": _cites(text)}
        ),
        plan_critic=_by_question(overdue=lambda text: unpaid if "Keep old" in text else None),
        executor=_by_question(
            overdue=_solve_overdue, district=submit(AVERAGES), flour=submit("SELECT name FROM millers")
        ),
        result_critic=_by_question(overdue=lambda text: None if OVERDUE in text else limit),
        reporter=_by_question(
            overdue={"summary": "Overdue means open and past the limit that the documentation sets."}
        ),
    )


async def eventful_run(out):
    await run(EXAMPLES, out, eventful_model(), effort="high")
    return out


if __name__ == "__main__":
    asyncio.run(eventful_run(Path(sys.argv[1])))
