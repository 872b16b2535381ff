"""The coordinator's policy: at each checkpoint, the actions that are open to it, the best first."""

from typing import Any, NamedTuple

from mas.agents.base import Policy
from mas.agents.coordinator.progress import Entry, Progress
from mas.agents.verifier.checks import UNSURE
from mas.messages.verdicts import Decision, Escalation


class Allowance(NamedTuple):
    agreement: int
    """How many attempts must reach a result before it is approved."""
    attempts: int
    retries: int
    """For each attempt."""


class Options(NamedTuple):
    proposal: Decision
    allowed: list[str]
    conflict: bool = False


MAX_REPLANS = 2
_ALLOWANCES = {"low": Allowance(1, 2, 1), "standard": Allowance(1, 3, 1), "high": Allowance(2, 5, 2)}


def allowance(policy: Policy) -> Allowance:
    return Allowance(1, 1, 0) if policy.solo else _ALLOWANCES[policy.effort]


def call_for_agreement(policy: Policy, progress: Progress) -> Escalation | None:
    """Why one attempt's word is not enough, if it is not."""
    if allowance(policy).agreement > 1:
        return "effort"
    for entry in progress.latest() if policy.deliberates else ():
        concerns = entry.report.concerns if entry.report else ()
        if any(concern.topic == "cross_check" and not concern.blocking for concern in concerns):
            return "cross_check"
        if entry.candidate and not entry.cause and entry.opinions[0].confidence < UNSURE:
            return "solver_doubt"
    return None


def is_confirmed(policy: Policy, progress: Progress, entry: Entry) -> bool:
    return not call_for_agreement(policy, progress) or progress.votes(entry) >= 2


def miscited(progress: Progress) -> str:
    """Why the plan's citations cannot stand, if they cannot."""
    known = progress.understanding.findings if progress.understanding else ()
    cites = progress.plan.cites if progress.plan else ()
    if unknown := [cite for cite in cites if cite not in known]:
        return f"The plan cites {', '.join(unknown)}, which the brief does not hold."
    return "" if cites else "The plan cites no finding of the brief."


def planning_options(progress: Progress, exhausted: str) -> Options:
    def options(action: Any, reason: str, *others: str, conflict: bool = False) -> Options:
        evidence: Escalation | None = "objection" if action == "replan" or conflict else None
        decision = Decision(checkpoint="planning", action=action, reason=reason, evidence=evidence)
        return Options(decision, [action, *others], conflict)

    if fault := miscited(progress):
        return options("replan" if progress.replans <= MAX_REPLANS else "fail", fault)
    barriers = " ".join(progress.plan_verdict.report.barriers if progress.plan_verdict else ())
    if exhausted or progress.replans >= MAX_REPLANS:
        return options("proceed", "No more replanning is allowed." if barriers else "The plan stands.")
    if not barriers:
        return options("proceed", "The plan cites the brief, and no objection stands.", "replan")
    if not progress.replans:
        return options("replan", barriers, "proceed")
    return options(
        "proceed", f"The solver is told what the critic still objects to: {barriers}", "replan", conflict=True
    )


def retriable(progress: Progress, policy: Policy) -> list[Entry]:
    """The present plan's attempts that may be sent back."""
    return [
        entry
        for entry in progress.latest()
        if entry.attempt >= progress.first_attempt
        and entry.candidate
        and not entry.repeated
        and sum(other.attempt == entry.attempt for other in progress.entries) <= allowance(policy).retries
    ]


def final_options(progress: Progress, policy: Policy, exhausted: str) -> Options:
    limits = allowance(policy)
    ranked = progress.ranked()
    open_to_retry = retriable(progress, policy)
    further = {
        "retry": bool(open_to_retry),
        "attempt": progress.attempts - progress.first_attempt + 1 < limits.attempts,
        "replan": "planner" in policy.team and policy.deliberates and progress.replans < MAX_REPLANS,
    }
    more = [] if exhausted else [action for action, possible in further.items() if possible]

    def options(action: Any, reason: str, evidence: Escalation | None = None) -> Options:
        endings = ["approve", "release", "reject"] if ranked and not ranked[0].typed_in else ["reject"]
        allowed = (
            list(dict.fromkeys([action, *endings, *more])) if not exhausted and action != "fail" else [action]
        )
        decision = Decision(checkpoint="final", action=action, reason=reason, evidence=evidence)
        return Options(decision, allowed, conflict=action == "release" and evidence is not None)

    if not ranked:
        refusals = [e for e in progress.latest() if e.opinions[0].wants == "reject"]
        if "attempt" in more and len(refusals) < (2 if policy.deliberates else 1):
            return options("attempt", "No attempt has given a result yet.", "no_result")
        if refusals:
            return options("reject", refusals[0].cause)
        return options("fail", exhausted or progress.entries[-1].cause)

    best = ranked[0]
    barriers, confirmed = " ".join(best.barriers), is_confirmed(policy, progress, best)
    if not barriers and confirmed and not (best.defects and best in open_to_retry and "retry" in more):
        approval = options("approve", _grounds_for_approval(progress, best))
        # A defect that the solver chose to live with is the user's to weigh, so no ruling may withhold it.
        return approval._replace(allowed=["approve"]) if best.defects else approval

    if best.missing and set(best.barriers) == set(best.missing):
        return options("release", barriers)
    misplanned = best.report and any(c.blocking and c.topic == "plan" for c in best.report.concerns)
    if misplanned and "replan" in more and progress.first_attempt == 1:
        return options("replan", barriers, "approach")
    if "retry" in more and (
        faults := [f for entry in open_to_retry for f in (*entry.barriers, *entry.defects)]
    ):
        return options("retry", " ".join(dict.fromkeys(faults)), "objection")
    # When enough attempts have stood by a result after hearing the objection, one more would only repeat it.
    stood_by = confirmed and best.repeated and policy.strategy.weighs_objections
    evidence = "objection" if barriers else call_for_agreement(policy, progress)
    if "attempt" in more and not stood_by:
        return options("attempt", barriers or "No two attempts agree yet.", evidence)
    if best.typed_in:
        return options("reject", barriers)
    if stood_by and not exhausted:
        return options("release", f"The solver stands by its result. {barriers}", "stood_by")
    why = f"{exhausted.capitalize()}." if exhausted else "No more attempts are allowed."
    return options("release", f"{why} {barriers or 'No second attempt confirmed the result.'}", evidence)


def _grounds_for_approval(progress: Progress, best: Entry) -> str:
    checked = "passes the checks" if best.report else "ran, and no one is on the team to check it"
    votes = progress.votes(best)
    return f"{votes} attempts agree on a result that {checked}." if votes > 1 else f"The result {checked}."
