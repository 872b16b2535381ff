"""What the executor is told, and how its steps so far are shown to it."""

import re
from collections.abc import Sequence

from mas.agents.executor.work import Work
from mas.agents.prompting.sections import Section, brief_sections, conventions, show_objections, show_plan
from mas.messages.base import Effort
from mas.messages.findings import Brief
from mas.messages.payloads import Assignment
from mas.tools.model import Chat, Prompt
from mas.words import clip

STEPS = {"low": 6, "standard": 14, "high": 24}
_JOB = """Compute the answer with SQL, in at most {steps} replies. One reply may make several calls. The \
answer is the whole result of the query that you submit, so compute it from the tables and never hard-code \
it. If what you are shown leaves no doubt, submit at once; otherwise look at the data first."""
_DIALECT_NOTES = {
    "duckdb": "- In DuckDB, 7/2 is 3.5, LIKE minds case and ILIKE does not, and x/0 is infinite: use NULLIF.",
    "postgres": (
        "- In Postgres, a name with a capital needs double quotes, 7/2 is 3, LIKE minds case and "
        "ILIKE does not, and x/0 is an error: use NULLIF."
    ),
    "mysql": (
        "- In MySQL here, text takes single quotes only and a backslash escapes nothing, 7/2 is 3.5, = and "
        "LIKE mostly ignore case, x/0 is NULL, and a selected column that is not grouped may be any row's. "
        "One date minus another is not a number of days: use DATEDIFF."
    ),
    "trino": (
        "- In Trino, 7/2 is 3 and decimals keep few places: cast to DOUBLE before dividing or averaging. "
        "Write DATE '2024-01-31'. LIKE minds case, and x/0 is an error: use NULLIF."
    ),
}
_KEEP_FILTERS = (
    "- If a condition of the question matches nothing, the answer is empty. Never drop the condition."
)
_LABEL = re.compile(r"(?m)^\[[A-Z]\d+\] ")
_OLD_RESULT_CHARS = 300


def job(effort: Effort, brief: Brief) -> str:
    lines = [
        _JOB.format(steps=STEPS[effort]),
        conventions(brief),
        _KEEP_FILTERS,
        _DIALECT_NOTES[brief.dialect],
    ]
    return "\n".join(lines)


def sections(assignment: Assignment, *, alone: bool) -> list[Section]:
    """`alone` says that no other analyst sends the model this evidence."""
    brief = assignment.brief
    unaided = assignment.unaided
    *evidence, question = brief_sections(brief, reading=not unaided)
    if alone:
        # A mid-sized model takes the label of a finding, such as [J1], for a table.
        evidence = [section._replace(text=_LABEL.sub("", section.text), shared=False) for section in evidence]
    more = f"{brief.more_rules} more passages can be searched with the rules action."
    plan = "" if unaided else show_plan(assignment.plan)
    return [
        *evidence,
        Section("More documentation", more if brief.more_rules else "", 5),
        Section("Documents", "\n".join(brief.documents), 5),
        question,
        Section("A colleague's plan; depart from it where the question or the data say otherwise", plan, 2),
        Section("Open objections to the plan", show_objections(assignment.cautions) if plan else "", 2),
    ]


def next_step(work: Work, question: str) -> str:
    """Follows the latest results. Left alone, a mid-sized model runs its answer again and again."""
    if not work.chat:
        return ""
    if work.left == 1:
        return "This is your last step: submit your best answer."
    latest = next((chat for chat in reversed(work.chat) if chat.calls), None)
    if latest and latest.calls[-1].name == "sql" and not work.error:
        again = "You ran that before. " if work.repeats else ""
        return f"{again}If this result answers the question, submit it. The question: {question}"
    return f"You did that before. Try something else for: {question}" if work.repeats else ""


def history(chats: Sequence[Chat], tokens: int) -> list[Chat]:
    """The chat within `tokens`. Old results shrink first, then old steps go, and last the newest shrinks."""
    steps: list[list[Chat]] = []
    for chat in chats:
        if chat.role == "assistant" or not steps:
            steps.append([])
        steps[-1].append(chat)

    def fits() -> bool:
        return Prompt(messages=tuple(chat for step in steps for chat in step), max_tokens=0).size <= tokens

    for index in range(len(steps) - 1):
        if not fits():
            steps[index] = _shortened(steps[index], _OLD_RESULT_CHARS)
    while len(steps) > 1 and not fits():
        del steps[0]
    length = tokens * 3
    while not fits() and length > _OLD_RESULT_CHARS:
        length = length * 2 // 3
        steps[0] = _shortened(steps[0], length)
    return [chat for step in steps for chat in step]


def _shortened(step: Sequence[Chat], length: int) -> list[Chat]:
    return [chat.model_copy(update={"content": clip(chat.content, length)}) for chat in step]
