"""The verdict on a saved answer that was computed again."""

from typing import Any

from mas.agents.base import Policy
from mas.messages.payloads import Final, RerunResult
from mas.messages.verdicts import Decision


def rerun_verdict(policy: Policy, rerun: RerunResult) -> Final:
    """An approval holds for the code, so it carries over unless the new data puts the code in doubt."""
    about = {name: getattr(rerun, name) for name in ("question", "doubts", "filters", "assumption")}
    released: dict[str, Any] = {
        "candidate": rerun.candidate,
        "investigation": rerun.report,
        "saved_chart": rerun.chart,
        "caveats": rerun.caveats,
    }
    if rerun.sound:
        reason = f"The answer that was approved in {rerun.parent} fits the new data."
        decision = Decision(checkpoint="final", action="approve", reason=reason)
        return Final(status="approved", decision=decision, confidence=rerun.confidence, **about, **released)
    reason = f"The answer saved in {rerun.parent} was computed again, with open doubts."
    if policy.strict:
        reason = f"{reason} Strict mode releases only what is approved."
        decision = Decision(checkpoint="final", action="reject", reason=reason)
        return Final(status="rejected", decision=decision, **about)
    decision = Decision(checkpoint="final", action="release", reason=reason)
    return Final(status="best_effort", decision=decision, **about, **released)
