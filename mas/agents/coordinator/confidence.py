"""A figure that ranks answers. It rises only with agreement and review, and falls with what is left open."""

from mas.agents.coordinator.progress import Entry, Progress
from mas.messages.caveats import Caveat
from mas.messages.verdicts import Confidence

_DISAGREEMENT = {"low": 0.97, "medium": 0.85, "high": 0.75}
_SCRUTINY = {"code": 0.8, "model": 0.95, "query": 1.0}
_UNCHECKED = 0.7


def confidence(progress: Progress, chosen: Entry, caveats: tuple[Caveat, ...]) -> Confidence:
    """A model's word for its own work can lower it, but never raises it."""
    kinds = [caveat.kind for caveat in caveats if not (caveat.rule and caveat.kind == "assumption")]
    understanding = 0.8 ** kinds.count("reading") * 0.95 ** kinds.count("assumption")
    for disagreement in progress.understanding.disagreements if progress.understanding else ():
        understanding *= _DISAGREEMENT[disagreement.severity]

    planning = (0.5 + progress.plan.support / 2 if progress.plan else 1) * 0.9**progress.replans
    if progress.plan_verdict and progress.plan_verdict.report.barriers:
        planning *= 0.7

    agreeing = max(1, progress.votes(chosen))
    execution = (agreeing + 2) / (progress.attempts + 2.5)
    if any(entry.attempt == chosen.attempt and entry is not chosen for entry in progress.entries):
        execution *= 0.9  # it was sent back

    verification = _SCRUTINY[chosen.scrutiny] if chosen.report else _UNCHECKED
    verification *= 0.75 ** kinds.count("data") * 0.9 ** kinds.count("method")
    verification *= 0.5 ** min(2, len(chosen.barriers))
    return Confidence(
        understanding=round(understanding, 3),
        planning=round(planning, 3),
        execution=round(execution, 3),
        verification=round(verification, 3),
        overall=round(understanding * planning**0.5 * execution * verification, 3),
    )
