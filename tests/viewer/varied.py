"""An answer with caveats and rules, a chart, an investigation, and reruns, by a scripted team.

python -m tests.viewer.varied OUT
"""

import asyncio
import json
import sys
from pathlib import Path

from mas.config.settings import Settings
from mas.runs.conversation import open_conversation
from mas.runs.rerun import rerun_originals, saved_in
from mas.runs.teaching import Teaching
from mas.tools.model import Completion, ToolCall
from tests.rerun.saved import write
from tests.scripted import Scripted, text_of
from tests.team.test_investigation import report, team

KNOWLEDGE = """## Definitions
- **Overdue**: An invoice is overdue when its `status` is 'open' and age_days is greater than 45.
- **Write-off**: A disputed invoice of less than 100 euros.
- **Interest**: amount * 0.02 * age_days, by the *current* terms.
"""
QUESTIONS = {"overdue": "How many invoices are overdue?", "chart": "Plot the amount by region"}
TAUGHT = "Leave out invoices whose region is Test."
OVERDUE = (
    "SELECT count(*) AS overdue\nFROM invoices\nWHERE status = 'open' AND age_days > 45 AND region <> 'Test'"
)
BY_REGION = "SELECT region, sum(amount) AS amount FROM invoices GROUP BY 1 ORDER BY 2 DESC"
INVOICES = """invoice,region,status,age_days,amount
1,North,open,60,120
2,North,open,50,80
3,South,disputed,70,300
4,South,paid,90,40
5,Test,open,99,10
6,East,open,10,70
"""
LATER = INVOICES.replace("6,East,open,10,70", "7,West,open,80,55\n8,North,paid,5,50")
SUBMISSION = {
    "code": OVERDUE,
    "assumptions": ["Ages are as of the day of the export."],
    "readings": [
        {"reading": "disputed invoices count", "sql": OVERDUE.replace("= 'open'", "IN ('open', 'disputed')")}
    ],
}


def _submit(prompt):
    arguments = {"code": BY_REGION} if "Plot the" in text_of(prompt) else SUBMISSION
    call = ToolCall(id="call_1", name="submit", arguments=json.dumps(arguments))
    return Completion(text="", calls=(call,), prompt_tokens=900, completion_tokens=60, cost=0.0123)


def _sales(north):
    """The North has that many orders a day in Q3, where it had four."""
    rows = [
        f"2024-0{month}-{day:02},{region},{('lamp', 'desk')[(day + n) % 2]},"
        f"{90 + (7 * day + 3 * n + month) % 21}"
        for month in range(4, 10)
        for day in range(1, 31, 3)
        for region, orders in (("North", north if month > 6 else 4), ("South", 3), ("East", 2))
        for n in range(orders)
    ]
    return {"sales.csv": "\n".join(["day,region,product,amount", *rows])}


async def answers(out):
    """Into out/overdue and out/chart, at low effort, and the chart on later data into out/chart-again."""
    settings = Settings(rules=out / "mas-rules.toml", runtime="inline", effort="low")
    data, later = (
        write(out / name, {"invoices.csv": invoices, "knowledge.md": KNOWLEDGE})
        for name, invoices in (("invoices", INVOICES), ("later", LATER))
    )
    Teaching(settings, data).remember(TAUGHT)
    model = Scripted(executor=_submit)
    model.traits = model.traits.model_copy(update={"tools": True})
    for name, question in QUESTIONS.items():
        async with open_conversation(data, out / name, settings, model=model) as conversation:
            await conversation.ask(question)
    await rerun_originals(saved_in(out / "chart"), later, out / "chart-again", settings)


async def reports(out):
    """Into out/report, and again into out/report-again, on data in which the North has recovered."""
    await report(write(out / "sales", _sales(1)), out / "report", team())
    later = write(out / "later-sales", _sales(5))
    await rerun_originals(saved_in(out / "report"), later, out / "report-again", Settings())


if __name__ == "__main__":
    for record in (answers, reports):
        asyncio.run(record(Path(sys.argv[1])))
