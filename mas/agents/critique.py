"""What the critics share."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Literal

from mas.agents.base import Policy, Turn
from mas.agents.executor.output_guards import guarded
from mas.agents.prompting.structured_reply import Reply, opinion_of
from mas.messages import payloads as p
from mas.messages.base import Role
from mas.messages.caveats import Caveat
from mas.messages.data import Result
from mas.messages.verdicts import Candidate, Objection, Scrutiny
from mas.tools.effects import ToolFailure

STANDARD = """Object only to a fault that changes the answer, and only with evidence: quote the words of the \
question, a finding or the work that show it. Style, column names and harmless choices are no faults. Most \
work is right, and a needless objection makes it worse."""


class Complaint(Reply):
    topic: Literal["columns", "rows", "filter", "join", "rule", "plan"] = "rows"
    """plan means that the whole approach is wrong"""
    problem: str
    """one sentence, with what to do instead"""
    evidence: str = ""


class Critique(Reply):
    objections: tuple[Complaint, ...]
    """empty if the work is right"""
    confidence: float = 0.7
    """0 to 1, that the work is right"""


def objections_of(policy: Policy, reply: Critique | None) -> list[Objection]:
    """An objection without evidence is recorded, but bars nothing."""
    return [
        Objection(
            by=policy.role,
            topic=c.topic,
            summary=c.problem,
            evidence=c.evidence,
            blocking=bool(c.evidence.strip()),
        )
        for c in (reply.objections[:4] if reply else ())
    ]


def review(
    policy: Policy,
    objections: Iterable[Objection],
    reply: Reply | None = None,
    *,
    caveats: Iterable[Caveat] = (),
    scrutiny: Scrutiny = "code",
) -> p.Review:
    """An advisory reviewer's objections are typed as such: none of them blocks."""
    raised = tuple(
        o.model_copy(update={"blocking": False}) if policy.settings.advisory else o for o in objections
    )
    wants = "proceed"
    if any(objection.blocking for objection in raised):
        wants = "replan" if policy.role == "plan_critic" else "retry"
    return p.Review(
        objections=raised,
        opinion=opinion_of(policy, reply, *(o.summary for o in raised), wants=wants),
        caveats=tuple(caveats),
        scrutiny=scrutiny,
    )


async def run_rival(turn: Turn, sql: str, work: p.Submission) -> Result | None:
    """Under the submission's guards, so that the two can be compared. None where it shows nothing."""
    if not sql.strip():
        return None
    try:
        result = await turn.use(guarded(sql, work.brief, work.plan))
    except ToolFailure:
        return None
    return result if result.sources else None


async def reading_caveats(turn: Turn, by: Role, queries: dict[str, str], work: p.Submission) -> list[Caveat]:
    """Runs the query for each condition, and keeps those that change the answer or could not be run."""

    async def measured(condition: str, sql: str) -> Caveat | None:
        if sql.strip():
            with suppress(ToolFailure):
                result = await turn.use(guarded(sql, work.brief, work.plan))
                return reading_caveat(by, condition, result if result.sources else None, work)
        text = f"The answer may differ {condition}, which could not be computed."
        return Caveat(kind="reading", text=text, by=by, condition=condition)

    found = await turn.together(measured(*reading) for reading in queries.items())
    return [caveat for caveat in found if caveat]


def reading_caveat(by: Role, condition: str, result: Result | None, work: p.Submission) -> Caveat | None:
    # Remarks on an empty result say that a filter names a value which is not there: a slip, and no reading.
    if result is None or (result.remarks and not result.rows):
        return None
    rival = Candidate.of(result)
    if rival.says_the_same(Candidate.of(work.result)):
        return None
    return Caveat.measured("reading", by, condition, rival)


def rival_objection(caveat: Caveat, evidence: str = "") -> Objection:
    """With evidence that the reading is the better one, it sends the result back."""
    changes = "changes" if caveat.result else "may change"
    return Objection(
        by=caveat.by,
        topic="reading",
        summary=f"Another reading {changes} the answer: {caveat.condition}.",
        evidence=evidence,
        blocking=bool(evidence),
    )


def unreviewed(policy: Policy, what: str) -> Objection:
    summary = (
        f"The {what} went unreviewed, as the {policy.role.replace('_', ' ')} got no reply from the model."
    )
    return Objection(by=policy.role, topic="source", summary=summary, evidence="", blocking=False)
