"""The coordinator's policy: at each checkpoint, the actions that are open to it, the best first."""

from typing import Any, NamedTuple

from mas.agents.base import Policy
from mas.agents.coordinator.progress import Entry, Progress
from mas.messages.verdicts import Decision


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
_ALLOWANCES = {"low": Allowance(1, 2, 1), "standard": Allowance(2, 3, 1), "high": Allowance(2, 5, 2)}


def allowance(policy: Policy, progress: Progress) -> Allowance:
    simple = progress.understanding and progress.understanding.simple
    return Allowance(1, 1, 0) if policy.solo else _ALLOWANCES["low" if simple else policy.effort]


def miscited(progress: Progress) -> str:
    """Why the plan's citations cannot stand, if they cannot."""
    known = progress.understanding.findings if progress.understanding else ()
    cites = progress.plan.cites if progress.plan else ()
    if unknown := [cite for cite in cites if cite not in known]:
        return f"The plan cites {', '.join(unknown)}, which the brief does not hold."
    return "" if cites else "The plan cites no finding of the brief."


def planning_options(progress: Progress, exhausted: str) -> Options:
    def options(action: Any, reason: str, *others: str, conflict: bool = False) -> Options:
        return Options(
            Decision(checkpoint="planning", action=action, reason=reason), [action, *others], conflict
        )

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
        and sum(other.attempt == entry.attempt for other in progress.entries)
        <= allowance(policy, progress).retries
    ]


def final_options(progress: Progress, policy: Policy, exhausted: str) -> Options:
    limits = allowance(policy, progress)
    ranked = progress.ranked()
    open_to_retry = retriable(progress, policy)
    further = {
        "retry": bool(open_to_retry),
        "attempt": progress.attempts - progress.first_attempt + 1 < limits.attempts,
        "replan": bool(progress.plan) and policy.deliberates and progress.replans < MAX_REPLANS,
    }
    more = [] if exhausted else [action for action, possible in further.items() if possible]

    def options(action: Any, reason: str, *, conflict: bool = False) -> Options:
        endings = ["approve", "release", "reject"] if ranked and not ranked[0].typed_in else ["reject"]
        allowed = (
            list(dict.fromkeys([action, *endings, *more])) if not exhausted and action != "fail" else [action]
        )
        return Options(Decision(checkpoint="final", action=action, reason=reason), allowed, conflict)

    if not ranked:
        refusals = [e for e in progress.latest() if e.opinions[0].wants == "reject"]
        if "attempt" in more and len(refusals) < limits.agreement:
            return options("attempt", "No attempt has given a result yet.")
        return (
            options("reject", refusals[0].cause)
            if refusals
            else options("fail", exhausted or progress.entries[-1].cause)
        )

    best = ranked[0]
    votes, barriers = progress.votes(best), " ".join(best.barriers)
    if not barriers and votes >= limits.agreement:
        checked = "passes the checks" if best.report else "ran, and no one is on the team to check it"
        return options(
            "approve",
            f"{votes} attempts agree on a result that {checked}." if votes > 1 else f"The result {checked}.",
        )

    if best.missing and set(best.barriers) == set(best.missing):
        return options("release", barriers)
    sent_back = [entry for entry in open_to_retry if entry.barriers]
    misplanned = best.report and any(c.blocking and c.topic == "plan" for c in best.report.concerns)
    if misplanned and "replan" in more and progress.first_attempt == 1:
        return options("replan", barriers)
    if sent_back and "retry" in more:
        return options("retry", " ".join(dict.fromkeys(b for entry in sent_back for b in entry.barriers)))
    # When enough attempts have stood by a result after hearing the objection, one more would only repeat it.
    stood_by = votes >= limits.agreement and best.repeated and policy.strategy.weighs_objections
    if "attempt" in more and not stood_by:
        return options("attempt", barriers or "No two attempts agree yet.")
    if best.typed_in:
        return options("reject", barriers)
    why = f"{exhausted.capitalize()}." if exhausted else "No more attempts are allowed."
    why = "The solver stands by its result." if stood_by and not exhausted else why
    return options("release", f"{why} {barriers or 'No second attempt confirmed the result.'}", conflict=True)
