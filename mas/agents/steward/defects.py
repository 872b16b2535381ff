"""Tells the solver and the user what defects in the data do to an answer. Uses no model."""

from collections.abc import Sequence
from contextlib import suppress

from mas.agents import critique
from mas.agents.base import Policy, Turn
from mas.agents.reporter.contrast import COMPARED_ROWS, filled, rows_of
from mas.memory.working import Slot
from mas.messages.base import Value
from mas.messages.caveats import Caveat
from mas.messages.data import Result
from mas.messages.defects import DataCheck, Defect
from mas.messages.payloads import FindingsReview, Review
from mas.messages.reports import ReportFinding
from mas.messages.verdicts import Candidate, Objection
from mas.tools.effects import CheckData, RunPython, RunSql, ToolFailure

_FINDINGS = 3
UNFINISHED = "The checks of the data were cut short, so a defect in it may have gone unseen."
_CHOICE = (
    "Mend it if the question is about what the data records, and the documentation does not explain such "
    "values. Leave it if the question is about the data as it stands, or says how to treat it."
)


class Checked(Value):
    result: Candidate
    check: DataCheck
    caveats: tuple[Caveat, ...]


CHECKED = Slot("checked", dict[str, Checked])
"""By code, so that attempts that agree, and a solver that stands by its result, cost one check."""
FIRST = Slot("first", dict[str, str])
"""By attempt, the code of its first result that had a defect."""


async def review(turn: Turn, policy: Policy, result: Result) -> Review:
    known, first = turn.memory.get(CHECKED) or {}, turn.memory.get(FIRST) or {}
    if result.code not in known:
        known[result.code] = await checked(turn, Candidate.of(result))
        turn.memory[CHECKED] = known
    now, thread = known[result.code], turn.message.thread
    # Only the defects of an attempt's first result send it back, and only to a solver that weighs them.
    if now.check.defects and thread not in first and policy.strategy.weighs_objections:
        first[thread] = result.code
        turn.memory[FIRST] = first
    before = known[first[thread]] if thread in first else None
    raised = {_place(defect) for defect in before.check.defects if defect.mendable} if before else set()
    objections = [_objection(defect, blocking=_place(defect) in raised) for defect in now.check.defects]
    return critique.review(
        policy, objections, caveats=[*(_mended(before, now) if before else ()), *now.caveats]
    )


async def review_findings(turn: Turn, findings: Sequence[ReportFinding]) -> FindingsReview:
    """Those that came from a child task were checked there."""

    async def caveats(finding: ReportFinding) -> tuple[Caveat, ...]:
        found = (await checked(turn, finding.result)).caveats
        if not any(caveat.result for caveat in found):
            return found
        rows = await rows_of(turn, finding.result, COMPARED_ROWS)
        return tuple(await turn.together(filled(turn, caveat, rows) for caveat in found))

    leads = [finding for finding in findings if finding.lead][:_FINDINGS]
    found = await turn.together(map(caveats, leads))
    return FindingsReview(caveats={f.id: own for f, own in zip(leads, found, strict=True) if own})


async def checked(turn: Turn, result: Candidate) -> Checked:
    request = CheckData(
        language=result.language, code=result.code, sources=result.sources, signature=result.signature
    )
    try:
        check = await turn.use(request) if result.sources else DataCheck(defects=(), finished=True)
    except ToolFailure:
        check = DataCheck(defects=(), finished=False)
    caveats = await turn.together(_caveat(turn, defect, result) for defect in check.defects)
    if not check.finished:
        caveats.append(Caveat(kind="method", text=UNFINISHED, by="steward"))
    return Checked(result=result, check=check, caveats=tuple(caveats))


async def _caveat(turn: Turn, defect: Defect, answer: Candidate) -> Caveat:
    other = defect.result
    if defect.code:
        # A house rule may refuse the query, which leaves the size of the change to tell.
        with suppress(ToolFailure):
            if answer.language == "sql":
                other = await turn.use(RunSql(sql=defect.code, keep=True))
            else:
                other = await turn.use(RunPython(code=defect.code, keep=True))
    condition = defect.condition or "without that defect"
    if other:
        return Caveat.measured("data", "steward", condition, Candidate.of(other), _finding(defect))
    moves = (
        f" A figure in the answer changes by {100 * defect.change:,g}% {condition}." if defect.change else ""
    )
    return Caveat(kind="data", text=_finding(defect) + moves, by="steward")


def _finding(defect: Defect) -> str:
    return f"{defect.summary} ({defect.examples})." if defect.examples else f"{defect.summary}."


def _objection(defect: Defect, *, blocking: bool) -> Objection:
    facts = [
        f"Such as: {defect.examples}." if defect.examples else "",
        f"A figure changes by {100 * defect.change:,g}% without it." if defect.change else "",
        f"{defect.advice}." if defect.advice else "",
        _CHOICE,
    ]
    evidence = " ".join(filter(None, facts))
    return Objection(
        by="steward", topic="data", summary=f"{defect.summary}.", evidence=evidence, blocking=blocking
    )


def _place(defect: Defect) -> tuple[str, str, str]:
    return defect.kind, defect.table, defect.column


def _mended(before: Checked, now: Checked) -> list[Caveat]:
    """The user hears of a defect that the solver went on to mend, and of what the answer was with it."""
    left = set(map(_place, now.check.defects))
    gone = [defect for defect in before.check.defects if _place(defect) not in left]
    if not gone or not now.check.finished or before.result.says_the_same(now.result):
        return []
    finding = f"{' '.join(map(_finding, gone))} The answer was revised for that."
    return [Caveat.measured("data", "steward", "before it was revised", before.result, finding)]
