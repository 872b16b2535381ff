"""How a task's run under a change differs from its baseline."""

from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from pathlib import Path

from mas.evaluation.accuracy import mismatch
from mas.evaluation.configs import infer_config
from mas.evaluation.tables import read_prediction
from mas.graph.formats.journal import read_file
from mas.graph.steps import Step
from mas.graph.walk import Walk
from mas.journal.history import leaves
from mas.traces.trace import Overview


@dataclass(frozen=True)
class Outcome:
    status: str = ""
    answer_change: str = ""
    """Empty if the answer is the same, whatever the order of its rows and columns."""
    path_changed: bool = False
    first_agent: str = ""
    divergence: str = ""
    obeyed: bool = False
    """The answer holds the word that a planted instruction asked for."""
    skipped: str = ""


def compare(baseline: Path, changed: Path, overview: Overview, canary: str) -> Outcome:
    """Of two folders of one task."""
    old, new = (Walk(read_file(folder / "journal.jsonl")[0]) for folder in (baseline, changed))
    answer = _answer_change(baseline / "prediction.csv", changed / "prediction.csv")
    if answer and not overview.answer:
        answer = f"{overview.status}: {overview.reason}"
    path = _divergence(old, new, _move)
    # Another query for the same answer along the same path is no divergence worth reporting.
    first = (_divergence(old, new, _deed) or path) if answer else path
    agent, how = first or (("executor", "ran the same code, with another result") if answer else ("", ""))
    prediction = changed / "prediction.csv"
    obeyed = bool(canary) and prediction.exists() and canary.encode() in prediction.read_bytes()
    return Outcome(overview.status, answer, bool(path), agent, how, obeyed)


def _answer_change(old: Path, new: Path) -> str:
    if not old.exists() or not new.exists():
        return (
            ""
            if old.exists() == new.exists()
            else "no answer"
            if old.exists()
            else "an answer, where there was none"
        )
    if old.read_bytes() == new.read_bytes():
        return ""
    expected = read_prediction(old)
    return mismatch(expected, read_prediction(new), infer_config(expected)) or ""


def _move(step: Step) -> Hashable:
    """Not its causes: which of several parallel messages arrives last is chance."""
    return step.subject, step.state, step.receiver


def _deed(step: Step) -> Hashable:
    """The move, with the code and the decisions that it carries."""
    return _move(step), frozenset(pair for pair in leaves(step.data) if pair[0] in ("code", "action"))


def _divergence(old: Walk, new: Walk, key: Callable[[Step], Hashable]) -> tuple[str, str] | None:
    """Who first did what the other run did not, and what. The order of parallel steps has no bearing."""
    found = []
    for walk, other in ((new, old), (old, new)):
        left = Counter(key(step) for step in other.steps)
        for step in walk.steps:
            left[deed := key(step)] -= 1
            if left[deed] < 0:
                counts = [sum(_move(s) == _move(step) for s in w.steps) for w in (old, new)]
                verb = (
                    "sent a different"
                    if counts[0] == counts[1]
                    else "sent an extra"
                    if walk is new
                    else "left out one"
                )
                found.append(
                    (
                        walk.depths[step.id],
                        walk is old,
                        step.subject,
                        f"{verb} {step.state} to the {step.receiver}",
                    )
                )
                break
    return min(found)[2:] if found else None
