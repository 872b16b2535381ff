"""How the team behaved on each task, folded from its journal."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from pathlib import Path

from pydantic import BaseModel

from mas.errors import JournalError
from mas.journal.file import well_formed
from mas.journal.history import History
from mas.journal.open import read_history
from mas.journal.records import Performed


class Work(BaseModel):
    turns: int = 0
    calls: int = 0
    """Of the model."""
    tool_calls: int = 0
    failures: int = 0
    """Calls of either kind that failed or were refused, and turns that crashed."""
    tokens: int = 0
    seconds: float = 0


class Conduct(BaseModel):
    status: str
    reason: str
    difficulty: str | None
    seconds: float
    analysts: dict[str, Work]
    decisions: Counter[str]
    attempts: int
    agreeing: int | None
    specialists: list[str]
    checks: dict[str, bool]
    """The verifier's, on the chosen candidate."""
    confidence: dict[str, float]
    """The team's, by stage."""
    claimed: dict[str, float]
    """Each analyst's own."""
    disagreements: int
    meaningful: int
    warnings: list[str]
    """The kind of each flaw that the auditor found in a distinct query."""
    released_warnings: list[str]
    doubts: list[str]
    out_of_budget: bool
    candidates: list[str]
    """The blobs of the submitted results."""


class Behaviour(BaseModel):
    count: int
    analysts: dict[str, Work]
    statuses: dict[str, int]
    decisions: dict[str, int]
    specialists: dict[str, int]
    failed_checks: dict[str, int]
    disagreements: int
    meaningful: int
    warnings: dict[str, int]


def read_conduct(run: Path, tasks: Iterable[str], notices: list[str]) -> dict[str, Conduct]:
    """Of the tasks that have a journal. One that cannot be read is left out, with a notice."""
    found = {}
    for task in tasks:
        if (path := run / task / "journal.jsonl").is_file():
            try:
                with well_formed(path):
                    found[task] = _conduct(read_history(run, task))
            except JournalError as error:
                notices.append(f"{error}, so the team's metrics for {task} are left out.")
    return found


def behaviour_of(tasks: Collection[Conduct]) -> Behaviour:
    totals: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for task in tasks:
        for role, work in task.analysts.items():
            totals[role].update(work.model_dump())

    def ranked(names: Iterable[str]) -> dict[str, int]:
        return dict(Counter(names).most_common())

    return Behaviour(
        count=len(tasks),
        analysts={role: Work.model_validate(total) for role, total in totals.items()},
        statuses=ranked(task.status for task in tasks),
        decisions=ranked(action for task in tasks for action in task.decisions.elements()),
        specialists=ranked(role for task in tasks for role in task.specialists),
        failed_checks=ranked(name for task in tasks for name, passed in task.checks.items() if not passed),
        disagreements=sum(task.disagreements for task in tasks),
        meaningful=sum(task.meaningful for task in tasks),
        warnings=ranked(kind for task in tasks for kind in task.warnings),
    )


def _conduct(history: History) -> Conduct:
    final = history.final
    synthesis = final.get("synthesis") or {}
    understood = [d for m in history.of_type("Understanding")[-1:] for d in m.payload["disagreements"]]
    disagreements = synthesis.get("disagreements", understood)
    effects = history.performed()
    audits = {e.request["sql"]: e.outcome.get("value", ()) for e in effects if e.tool == "Audit"}
    submitted = [message.payload["candidate"] for message in history.of_type("AttemptReport")]
    activated = {role for m in history.of_type("Activation") for role in m.payload["specialists"]}
    analysts = _work(history, effects)
    return Conduct(
        status=final.get("status", "suspended"),
        reason=final["decision"]["reason"] if final else "The task was interrupted.",
        difficulty=history.header.difficulty,
        seconds=history.elapsed,
        analysts=analysts,
        decisions=Counter(message.payload["decision"]["action"] for message in history.decisions()),
        attempts=len({message.thread for message in history.of_type("Assignment")}),
        agreeing=synthesis.get("agreeing"),
        specialists=[role for role, work in analysts.items() if role in activated and work.turns],
        checks={check["name"]: check["passed"] for check in (final.get("report") or {}).get("checks", ())},
        confidence=final.get("confidence") or {},
        claimed={opinion["analyst"]: opinion["confidence"] for opinion in synthesis.get("opinions", ())},
        disagreements=len(disagreements),
        meaningful=sum((d["topic"], d["severity"]) == ("interpretation", "high") for d in disagreements),
        warnings=[flaw["kind"] for flaws in audits.values() for flaw in flaws],
        released_warnings=[
            flaw["kind"] for flaw in audits.get((final.get("candidate") or {}).get("code"), ())
        ],
        doubts=final.get("doubts", []),
        out_of_budget=any(
            effect.outcome["value"]["exhausted"] for effect in effects if effect.tool == "ReadBudget"
        ),
        candidates=list({candidate["blob"]: 0 for candidate in submitted if candidate}),
    )


def _work(history: History, effects: list[Performed]) -> dict[str, Work]:
    analysts = defaultdict(Work, {role: Work() for role in history.terms.policies})
    for turn in history.turns.values():
        work = analysts[turn.agent]
        work.turns += 1
        work.failures += bool(turn.crash)
        work.seconds += turn.time - turn.started
    for effect in effects:
        work, tokens = analysts[effect.agent], effect.tokens
        work.calls += tokens is not None
        work.tool_calls += effect.tool != "AskModel"
        work.failures += "failure" in effect.outcome
        work.tokens += sum(tokens or ())
    return dict(analysts)
