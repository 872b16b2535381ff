"""The results that an investigation gathers, from code and from child tasks."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from mas.agents.base import Turn
from mas.agents.prompting.prose import rows_of, text_of
from mas.messages.analysis import Lead, LeadCheck
from mas.messages.caveats import Caveat
from mas.messages.charts import Chart, choose_chart
from mas.messages.data import Row
from mas.messages.figures import BadReference, resolve
from mas.messages.reports import Challenge, ReportFinding
from mas.messages.verdicts import Candidate
from mas.tools.effects import AskChild, FindDrivers, RunSql, ToolFailure
from mas.words import clip

Origin = Literal["found", "background", "absent", "answer"]
_CAVEATS = 3


class Evidence(NamedTuple):
    origin: Origin
    draft: ReportFinding
    """As code would word it. An answer has its question for a title, and no text."""
    rows: tuple[Row, ...]
    explains_change: bool = False
    doubt: str = ""
    """What weakens it, with its figures."""


class Failure(NamedTuple):
    id: str
    asked: str
    cause: str


async def from_lead(turn: Turn, name: str, origin: Origin, lead: Lead) -> Evidence | Failure:
    try:
        result = Candidate.of(await turn.use(RunSql(sql=lead.sql, keep=True)))
        rows = await rows_of(turn, result)
        resolve(lead.text, result.columns, result.types, rows)
        challenge, said = await _challenge(turn, lead.check) if lead.check else (None, "")
    except (ToolFailure, BadReference) as error:
        return Failure(name, lead.title, str(error))
    draft = ReportFinding(
        id=name,
        title=lead.title,
        text=lead.text,
        result=result,
        chart=_chart(lead, result, rows),
        caveats=tuple(Caveat(kind="method", text=text, by="investigator") for text in lead.caveats),
        challenges=(challenge,) if challenge else (),
        lead=lead.key,
    )
    doubt = said if challenge and challenge.outcome != "held" else ""
    return Evidence(
        origin, draft, rows, explains_change=lead.kind == "drivers" and origin == "found", doubt=doubt
    )


def _chart(lead: Lead, result: Candidate, rows: Sequence[Row]) -> Chart | None:
    chart = choose_chart(
        result.columns, result.types, rows, code=result.code, x=lead.x, y=lead.y, units=lead.units
    )
    if not chart or (chart.x, chart.y) != (lead.x, lead.y):
        return chart
    titles = zip(("title", "x_title", "y_title"), lead.titles, strict=False)
    return chart.model_copy(update={name: clip(title, 119) for name, title in titles})


async def _challenge(turn: Turn, check: LeadCheck) -> tuple[Challenge, str]:
    result = Candidate.of(await turn.use(RunSql(sql=check.sql, keep=True)))
    challenge = Challenge(outcome=check.outcome, text=check.text, result=result)
    return challenge, text_of(challenge, await rows_of(turn, result))


async def from_drivers(turn: Turn, name: str, wanted: FindDrivers) -> Evidence | Failure:
    try:
        return await from_lead(turn, name, "found", await turn.use(wanted))
    except ToolFailure as failure:
        return Failure(name, f"What drove {wanted.metric}", failure.message)


async def from_child(turn: Turn, name: str, question: str) -> Evidence | Failure:
    try:
        child = await turn.use(AskChild(question=question))
    except ToolFailure as failure:
        return Failure(name, question, failure.message)
    if not (result := child.candidate):
        return Failure(name, question, child.reason)
    rows, caveats = await rows_of(turn, result), child.caveats[:_CAVEATS]
    if child.status != "approved":
        caveats = (Caveat(kind="method", text=f"Not approved. {child.reason}", by="coordinator"), *caveats)
    draft = ReportFinding(
        id=name,
        title=question,
        text="",
        result=result,
        chart=choose_chart(result.columns, result.types, rows, code=result.code),
        caveats=caveats,
        task=child.task,
    )
    return Evidence("answer", draft, rows)


def with_axes(evidence: Evidence, x: str, y: Sequence[str]) -> ReportFinding:
    """Its draft, charted by the columns that the model chose, where those fit."""
    draft, result, chart = evidence.draft, evidence.draft.result, evidence.draft.chart
    if not (x or y) or (chart and (x or chart.x, tuple(y) or chart.y) == (chart.x, chart.y)):
        return draft
    chosen = choose_chart(result.columns, result.types, evidence.rows, x=x or None, y=y, code=result.code)
    return draft.model_copy(update={"chart": chosen or chart})
