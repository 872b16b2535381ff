"""From the evidence to a report's findings. They are merged: none is outvoted or dropped in silence."""

from collections.abc import Iterator, Mapping

from mas.agents.investigator.evidence import Evidence, with_axes
from mas.agents.investigator.prompt import Claim, Note, WriteUp
from mas.agents.prompting.prose import fault_in
from mas.messages.figures import escaped
from mas.messages.reports import ReportFinding

_MOST_FINDINGS = 14


def faults(written: WriteUp, evidence: Mapping[str, Evidence], goal: str) -> Iterator[str]:
    claims: tuple[Claim | Note, ...] = (*written.findings, *written.nothing)
    for claim in claims:
        if fault := _fault(claim, evidence, goal):
            yield f"on {claim.source}, {fault}"


def merged(
    written: WriteUp | None, evidence: Mapping[str, Evidence], goal: str
) -> tuple[tuple[ReportFinding, ...], tuple[ReportFinding, ...]]:
    """The findings, and what was checked and showed nothing. Without a write-up, in code's words."""
    claims = [c for c in written.findings if c.source in evidence] if written else []
    notes = [n for n in written.nothing if not _fault(n, evidence, goal)] if written else []
    findings = [
        evidence[claim.source].draft  # what cannot be released as written is shown as it came
        if _fault(claim, evidence, goal)
        else _worded(with_axes(evidence[claim.source], claim.x, claim.y), claim)
        for claim in claims
    ]
    checked = [_worded(evidence[note.source].draft, note) for note in notes]
    used = {finding.id for finding in (*findings, *checked)}
    for name, each in evidence.items():
        if name in used:
            continue
        if each.origin == "answer":
            (checked if written else findings).append(each.draft)
        elif each.origin == "absent":
            checked.append(each.draft)
        elif not written or (each.origin == "found" and name not in written.leave_out):
            findings.append(each.draft)
        elif each.explains_change:
            checked.append(each.draft)
    return _numbered("F", findings[:_MOST_FINDINGS]), _numbered("C", [*checked, *findings[_MOST_FINDINGS:]])


def _fault(claim: Claim | Note, evidence: Mapping[str, Evidence], goal: str) -> str:
    if not (source := evidence.get(claim.source)):
        return "there is no such result"
    if not claim.text.strip() or not claim.title.strip():
        return "it needs a title and a text"
    if "{" in claim.title:
        return "a title holds no reference"
    limits = [goal, *source.draft.limits]
    return fault_in(f"{escaped(claim.title)}\n{claim.text}", source.draft.result, source.rows, limits)


def _worded(draft: ReportFinding, claim: Claim | Note) -> ReportFinding:
    return draft.model_copy(update={"title": claim.title.strip().rstrip("."), "text": claim.text.strip()})


def _numbered(letter: str, findings: list[ReportFinding]) -> tuple[ReportFinding, ...]:
    return tuple(each.model_copy(update={"id": f"{letter}{n}"}) for n, each in enumerate(findings, 1))
