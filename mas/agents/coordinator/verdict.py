"""The final message: a decision, with the answer that it releases and all that is known of it."""

from typing import Any

from mas.agents.base import Policy
from mas.agents.coordinator.caveats import UNCONFIRMED, caveats_of
from mas.agents.coordinator.checkpoints import is_confirmed
from mas.agents.coordinator.confidence import confidence
from mas.agents.coordinator.progress import Entry, Progress
from mas.messages.findings import Stop
from mas.messages.payloads import Final
from mas.messages.verdicts import Decision, Status

_STATUS: dict[str, Status] = {
    "approve": "approved",
    "release": "best_effort",
    "reject": "rejected",
    "fail": "failed",
}


def verdict(policy: Policy, progress: Progress, decision: Decision, chosen: Entry | None) -> Final:
    if decision.action == "release" and policy.strict:
        reason = f"{decision.reason} Strict mode releases only what is approved."
        decision = decision.model_copy(update={"action": "reject", "reason": reason})
    status = _STATUS[decision.action]
    about: dict[str, Any] = {}
    if understood := progress.understanding:
        about = {"filters": understood.filters, "assumption": understood.assumption, "stop": understood.stop}
    if chosen:
        unconfirmed = not is_confirmed(policy, progress, chosen)
        caveats = caveats_of(progress, chosen, unconfirmed=unconfirmed)
        high_risk = status == "approved" and (bool(chosen.barriers) or unconfirmed)
        about |= {
            "doubts": _doubts(progress, chosen, unconfirmed=unconfirmed),
            "report": chosen.report,
            "confidence": confidence(progress, chosen, caveats),
            "synthesis": progress.synthesis(chosen, high_risk=high_risk),
        }
        if status in ("approved", "best_effort"):
            about |= {"candidate": chosen.candidate, "caveats": caveats}
    return Final(
        question=progress.question,
        status=status,
        decision=decision,
        interactive=progress.interactive,
        chart_request=progress.chart_request,
        **about,
    )


def _doubts(progress: Progress, chosen: Entry, *, unconfirmed: bool) -> tuple[str, ...]:
    doubts = [*chosen.barriers, *(chosen.report.doubts if chosen.report else ())]
    doubts += [gap.detail for gap in chosen.gaps]
    if unconfirmed:
        doubts.append(UNCONFIRMED)
    elif rivals := len(progress.dissenters(chosen)):
        doubts.append(f"{rivals} other attempt(s) reached a different result.")
    return tuple(dict.fromkeys(doubts))


def explanation(progress: Progress) -> Final:
    """Says how the last answer was reached. The reporter may put that in plainer words."""
    last = next(exchange for exchange in reversed(progress.earlier) if exchange.blob)
    lines = [
        f'The answer to "{last.question}" is the whole result of this {"query" if last.sql else "program"}:',
        last.sql or last.program,
        *last.assumptions,
    ]
    reason = "The question is about the last answer, and needs no new query."
    return Final(
        question=progress.question,
        status="approved",
        decision=Decision(checkpoint="understanding", action="approve", reason=reason),
        stop=Stop(kind="explanation", text="\n".join(lines)),
        filters=last.filters,
        interactive=True,
        explains=last,
    )
