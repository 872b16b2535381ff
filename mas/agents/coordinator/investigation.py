"""What an investigation releases: every finding that its reviewers did not break."""

import re
from collections.abc import Iterator

from pydantic import BaseModel

from mas.agents.base import Policy
from mas.messages import payloads as p
from mas.messages.base import Role
from mas.messages.caveats import Caveat
from mas.messages.reports import Report, ReportFinding, Sentence
from mas.messages.verdicts import Decision

REVIEWERS = ("result_critic", "steward")
NO_CAUSE = "The findings show what goes together in this data. None shows that one thing causes another."
_CONCLUDING = 3
_SENTENCE_END = re.compile(r"(?:(?<=[})]\.)|(?<=the change\.)) (?=[A-Z])")


class Reviewing(BaseModel):
    proposed: p.FindingsReport | None = None
    reviews: dict[Role, p.FindingsReview] = {}

    def is_complete(self, policy: Policy) -> bool:
        return bool(self.proposed) and all(role in self.reviews for role in REVIEWERS if role in policy.team)


def release(policy: Policy, question: str, reviewing: Reviewing, fault: str = "") -> p.Final:
    """`fault` is why the reviews were not waited for."""
    assert reviewing.proposed
    report, reviews = reviewing.proposed.report, list(reviewing.reviews.values())
    reviewed = [_reviewed(finding, reviews) for finding in report.findings]
    broken = [finding for finding in reviewed if any(c.outcome == "broken" for c in finding.challenges)]
    findings = [finding for finding in reviewed if finding not in broken]
    doubts = tuple(filter(None, [fault, reviewing.proposed.shortfall, *(r.shortfall for r in reviews)]))
    reason = " ".join(doubts) or f"Findings that stand: {len(findings)} of {len(reviewed)}."
    if doubts and policy.strict:
        reason = f"{reason} Strict mode releases only what is approved."
        decision = Decision(checkpoint="final", action="reject", reason=reason)
        return p.Final(question=question, status="rejected", decision=decision, doubts=doubts)
    findings = [finding.model_copy(update={"id": f"F{n}"}) for n, finding in enumerate(findings, 1)]
    checked = [*map(_withdrawn, broken), *report.checked]
    caveats = [Caveat(kind="method", text=text, by="coordinator") for text in doubts]
    caveats += [
        *report.caveats,
        *([Caveat(kind="method", text=NO_CAUSE, by="coordinator")] if findings else ()),
    ]
    released = Report.model_validate(
        dict(report)
        | {
            "conclusion": list(_conclusion(findings)),
            "findings": findings,
            "checked": [finding.model_copy(update={"id": f"C{n}"}) for n, finding in enumerate(checked, 1)],
            "caveats": caveats,
        }
    )
    return p.Final(
        question=question,
        status="best_effort" if doubts else "approved",
        decision=Decision(checkpoint="final", action="release" if doubts else "approve", reason=reason),
        doubts=doubts,
        caveats=released.caveats,
        investigation=released,
    )


def _reviewed(finding: ReportFinding, reviews: list[p.FindingsReview]) -> ReportFinding:
    for review in reviews:
        rewording = review.rewordings.get(finding.id)
        update = {
            "challenges": (*finding.challenges, *review.challenges.get(finding.id, ())),
            "caveats": (*review.caveats.get(finding.id, ()), *finding.caveats),
        }
        finding = finding.model_copy(update=update | dict(rewording or ()))
    return finding


def _withdrawn(finding: ReportFinding) -> ReportFinding:
    return finding.model_copy(update={"title": f"Withdrawn: {finding.title}", "text": "", "chart": None})


def _conclusion(findings: list[ReportFinding]) -> Iterator[Sentence]:
    """The whole of the first finding, and how the next ones open. The reporter may write a better one."""
    for place, finding in enumerate([finding for finding in findings if finding.text][:_CONCLUDING]):
        for text in _SENTENCE_END.split(finding.text)[: 1 if place else None]:
            yield Sentence(text=text, result=finding.result, finding=finding.id)
