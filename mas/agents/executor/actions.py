"""What the executor is told, what it can do, and how its moves so far are shown to it."""

from functools import cache
from typing import Any, Literal

from pydantic import create_model

from mas.agents.base import Policy
from mas.agents.prompting.sections import CONVENTIONS, Section, brief_sections, show_objections, show_plan
from mas.agents.prompting.structured_reply import Reply
from mas.messages.base import Cells, Value
from mas.messages.findings import Brief
from mas.messages.payloads import Assignment
from mas.tools.model import Chat, estimate_tokens
from mas.words import clip

STEPS = {"low": 6, "standard": 14, "high": 24}
_JOB = """Compute the answer with SQL, one action per reply and at most {steps} in all. The answer is the \
whole result of the query that you submit, so compute it from the tables and never hard-code it. If what you \
are shown leaves no doubt, submit at once; otherwise look at the data first."""
_DIALECT_NOTES = {
    "duckdb": "- In DuckDB, 7/2 is 3.5, LIKE minds case and ILIKE does not, and x/0 is infinite: use NULLIF.",
    "postgres": (
        "- In Postgres, a name with a capital needs double quotes, 7/2 is 3, LIKE minds case and "
        "ILIKE does not, and x/0 is an error: use NULLIF."
    ),
}
_KEEP_FILTERS = (
    "- If a condition of the question matches nothing, the answer is empty. Never drop the condition."
)
_ACTIONS = {
    "sql": "run `code` and see the result.",
    "submit": (
        "run `code` as the final answer. With empty `code`, submit what you ran last. An empty "
        "or suspect result is first shown to you once."
    ),
    "tables": "see more of the data. `code` is table names, or words to search for in names and cells.",
    "rules": "search the documentation for the words in `code`.",
    "give_up": "the data cannot answer the question; `thought` says why.",
    "python": "for what SQL cannot do, such as a statistical test. `code` has pd, np and scipy, gets "
    "DataFrames from table(name) or sql(query), may print, and leaves the answer in `result` as a DataFrame. "
    "Nothing is kept between programs. To submit it, follow with submit and empty `code`.",
    "passages": "search the documents for the words in `code`.",
    "extract": "have the file named in `code` read in full and turned into a table. It is costly.",
    "images": "have a colleague look at images. `code` is a query whose first column holds their paths or "
    "URLs, exactly as in a table, and `thought` says what to find out about each. You get a table of the "
    "findings.",
}


class Move(Reply):
    thought: str = ""
    """one or two sentences"""
    action: str
    code: str = ""
    confidence: float = 0.7
    """with submit, 0 to 1, that it is the right answer; else 0"""


class Step(Value):
    move: str
    seen: Cells[str] = ""


class Work(Value):
    steps: tuple[Step, ...] = ()
    left: int
    last: tuple[Literal["sql", "python"], str] | None = None
    """The latest code that gave a table."""
    failed: bool = False
    """Something that ran after it failed."""
    warned: tuple[str, ...] = ()
    """Code whose result, with its warnings, the model has already seen."""

    def moved(self, move: str) -> "Work":
        return self.model_copy(update={"steps": (*self.steps, Step(move=move)), "left": self.left - 1})

    def saw(self, text: str) -> "Work":
        """With more to read after the latest move."""
        *earlier, latest = self.steps or (Step(move="{}"),)
        step = Step(move=latest.move, seen=f"{latest.seen}\n{text}".strip())
        return self.model_copy(update={"steps": (*earlier, step)})


def instructions(policy: Policy, brief: Brief) -> tuple[str, type[Move]]:
    """The job, and the shape of a reply. Both name only the actions that are open here."""
    closed = {
        "python": not policy.python or brief.dialect != "duckdb",
        "passages": not brief.documents,
        "extract": not brief.documents,
        "images": not brief.pictures,
    }
    actions = tuple(action for action in _ACTIONS if not closed.get(action))
    lines = [
        _JOB.format(steps=STEPS[policy.effort]),
        CONVENTIONS,
        _KEEP_FILTERS,
        _DIALECT_NOTES[brief.dialect],
        "Actions:",
    ]
    return "\n".join([*lines, *(f"- {action}: {_ACTIONS[action]}" for action in actions)]), _move(actions)


@cache
def _move(actions: tuple[str, ...]) -> type[Move]:
    action: Any = Literal[actions]
    return create_model("Move", __base__=Move, action=action)


def sections(assignment: Assignment) -> list[Section]:
    """Even attempts work without the others' views, so that agreement between attempts means something."""
    brief = assignment.brief
    unaided = assignment.attempt % 2 == 0 and not assignment.voted
    *evidence, question = brief_sections(brief, reading=not unaided)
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


def history(work: Work, tokens: int) -> list[Chat]:
    """The moves so far. When they grow long, the older ones shrink and then go."""
    pairs = [(step.move, step.seen) for step in work.steps]
    for index in range(len(pairs)):
        if sum(estimate_tokens(move + seen) for move, seen in pairs) <= tokens:
            break
        length = 300 if index < len(pairs) - 1 else tokens
        pairs[index] = (clip(pairs[index][0], length * 2), clip(pairs[index][1], length))
    while len(pairs) > 1 and sum(estimate_tokens(move + seen) for move, seen in pairs) > tokens:
        del pairs[0]
    if pairs and work.left == 1:
        pairs[-1] = (pairs[-1][0], f"{pairs[-1][1]}\nThis is your last step: submit your best answer.")
    return [
        chat
        for move, seen in pairs
        for chat in (Chat(role="assistant", content=move), Chat(role="user", content=seen or "Done."))
    ]
