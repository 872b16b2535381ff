"""The verifier's eight checks. A check that rests on a guess about the question raises a doubt, not a
barrier."""

import re
from collections.abc import Sequence

from mas.messages.payloads import Submission
from mas.messages.verdicts import Check, CheckName, Objection, Topic

Outcome = tuple[str, bool] | None
"""What is wrong and whether it bars approval, or None for a pass."""

NO_SOURCE = "The result was not computed from any table."
UNSURE = 0.4
"""A solver that claims less confidence than this doubts its result."""


def run_checks(work: Submission, objections: Sequence[Objection]) -> tuple[Check, ...]:
    outcomes: dict[CheckName, Outcome] = {
        "output_schema": _output_schema(work),
        "row_count": _row_count(work),
        "column_count": _column_count(work),
        "business_rules": _raised(objections, "rule") or _thresholds(work),
        "cross_validation": _raised(objections, "cross_check", "reading"),
        "evidence": None if work.result.sources else (NO_SOURCE, True),
        "supportability": _supportability(work),
    }
    against = any(outcome and outcome[1] for outcome in outcomes.values()) or any(
        o.blocking and o.topic != "data" for o in objections
    )
    outcomes["confidence_calibration"] = _calibration(work.claimed_confidence, against)
    return tuple(
        Check(name=name, passed=False, detail=outcome[0], blocking=outcome[1])
        if outcome
        else Check(name=name, passed=True)
        for name, outcome in outcomes.items()
    )


def _output_schema(work: Submission) -> Outcome:
    result = work.result
    if any(kind.endswith("]") or kind.startswith(("STRUCT", "MAP")) for kind in result.types):
        return "A column holds lists or records, where plain values belong.", True
    blank = [
        name for name, nulls in zip(result.columns, result.nulls, strict=False) if nulls == result.rows > 0
    ]
    if blank:
        return f"Column {blank[0]} holds nothing but NULL, NaN or infinity.", True
    return None


def _row_count(work: Submission) -> Outcome:
    if not work.result.rows:
        return "The result is empty.", not work.brief.interactive
    if work.brief.reading and work.brief.reading.single_row and work.result.rows > 1:
        return f"One row was expected, and there are {work.result.rows:,}.", False
    return None


def _column_count(work: Submission) -> Outcome:
    expected = [
        len(source.columns) for source in (work.plan, work.brief.reading) if source and source.columns
    ]
    found = len(work.result.columns)
    if not expected or found in expected or work.brief.interactive:
        return None
    unanimous = len(expected) == 2 and expected[0] == expected[1]
    return f"{expected[0]} column(s) were expected, and there are {found}.", unanimous


def _raised(objections: Sequence[Objection], *topics: Topic) -> Outcome:
    raised = sorted((o for o in objections if o.topic in topics), key=lambda o: not o.blocking)
    return (raised[0].summary, raised[0].blocking) if raised else None


def _thresholds(work: Submission) -> Outcome:
    used = {float(number) for number in re.findall(r"\d+\.?\d*", work.result.code)}
    stated = {abs(number) for number in (work.plan.thresholds if work.plan else ())}
    if stated and not (stated | {number / 100 for number in stated}) & used:
        return "The plan applies a rule, but the query has none of its thresholds.", False
    return None


def _supportability(work: Submission) -> Outcome:
    brief = work.brief
    if gaps := brief.gaps_under(work.result.sources):
        return gaps[0].detail, gaps[0].blocking
    missing = bool(brief.missing)
    if brief.reading and not brief.reading.in_scope:
        return "The question does not seem to be about this data.", missing
    if brief.unread:
        return f"{len(brief.unread)} file(s) went unread, and the answer may depend on them.", missing
    return ("The schema analyst did not find all that the question needs.", False) if missing else None


def _calibration(claimed: float, against: bool) -> Outcome:
    if claimed >= 0.9 and against:
        return "The solver is sure of a result that the evidence speaks against.", False
    if claimed < UNSURE:
        return "The solver itself doubts the result.", False
    return None
