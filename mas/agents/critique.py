"""What the critics share."""

from collections.abc import Iterable
from typing import Literal

from mas.agents.base import Policy
from mas.agents.executor.output_guards import guarded
from mas.agents.prompting.sections import Section, brief_sections, show_result
from mas.agents.prompting.structured_reply import Reply, opinion_of
from mas.messages import payloads as p
from mas.messages.verdicts import Objection
from mas.tools.effects import RunSql

STANDARD = """Object only to a fault that changes the answer, and only with evidence: quote the words of the \
question, a finding or the work that show it. Style, column names and harmless choices are no faults. Most \
work is right, and a needless objection makes it worse."""


class Complaint(Reply):
    topic: Literal["columns", "rows", "filter", "join", "rule", "plan"] = "plan"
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


def review(policy: Policy, objections: Iterable[Objection], reply: Reply | None = None) -> p.Review:
    """An advisory reviewer's objections are typed as such: none of them blocks."""
    raised = tuple(
        o.model_copy(update={"blocking": False}) if policy.settings.advisory else o for o in objections
    )
    wants = "proceed"
    if any(objection.blocking for objection in raised):
        wants = "replan" if policy.role == "plan_critic" else "retry"
    return p.Review(
        objections=raised, opinion=opinion_of(policy, reply, *(o.summary for o in raised), wants=wants)
    )


def submission_sections(work: p.Submission) -> list[Section]:
    """The evidence and the artefact, without anyone's reasoning about them."""
    return [
        *brief_sections(work.brief, reading=False),
        Section(
            "The solver's query" if work.result.language == "sql" else "The solver's program",
            work.result.code,
        ),
        Section("Its result", show_result(work.result), 2),
    ]


def rival_query(sql: str, work: p.Submission) -> RunSql:
    """Under the same guards as the submission, so that the two results can be compared."""
    return guarded(sql, work.brief, work.plan)


def unreviewed(policy: Policy, what: str) -> Objection:
    summary = (
        f"The {what} went unreviewed, as the {policy.role.replace('_', ' ')} got no reply from the model."
    )
    return Objection(by=policy.role, topic="source", summary=summary, evidence="", blocking=False)
