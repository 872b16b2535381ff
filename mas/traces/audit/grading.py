"""Grades a run from its journals. The models here are the JSON that `mas audit --json` prints."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from pydantic import BaseModel

from mas.journal.file import well_formed
from mas.journal.history import History
from mas.journal.records import Call
from mas.traces.audit.conduct import Autonomy, Communication, Critique
from mas.traces.audit.influence import changed, consumed
from mas.traces.audit.mechanics import Examiner, Identity, Isolation, MessagePassing, OwnedState, Routing
from mas.traces.audit.observations import Citation, Clause, Criterion
from mas.traces.audit.privacy import PrivateContext
from mas.traces.audit.prompts import PromptParts, split_prompts
from mas.traces.audit.verdicts import Fate, objections, orders
from mas.traces.usage import Usage, usage_of

_EXAMINERS: tuple[type[Examiner], ...] = (
    *(Identity, OwnedState, Isolation, PrivateContext, MessagePassing),
    *(Communication, Routing, Autonomy, Critique),
)


class Analyst(BaseModel):
    turns: int = 0
    ran: int = 0
    """In how many tasks."""
    consumed: list[Citation] = []
    """One for each task."""
    changed: list[Citation] = []
    caveats: int = 0
    """How many of those that reached the user it raised."""
    usage: Usage = Usage()


class Unobeyed(Citation):
    by: str
    fate: Fate


class Audit(BaseModel):
    format: int = 1
    tasks: list[str] = []
    criteria: list[Criterion]
    analysts: dict[str, Analyst] = {}
    escalations: dict[str, int] = {}
    """How often each kind of evidence called for more work."""
    obeyed: int = 0
    unobeyed: list[Unobeyed] = []
    prompts: list[PromptParts] = []


def audit(histories: Iterable[History]) -> Audit:
    examiners = [kind() for kind in _EXAMINERS]
    criteria = [Criterion(name=e.name, clauses=[Clause(text=text) for text in e.clauses]) for e in examiners]
    report = Audit(criteria=criteria)
    for history in histories:
        report.tasks.append(history.task)
        with well_formed(Path(history.task, "journal.jsonl")):
            for examiner, criterion in zip(examiners, report.criteria, strict=True):
                criterion.weigh(history.task, examiner.examine(history))
            _add_analysts(report, history)
            _add_verdicts(report, history)
            report.prompts += split_prompts(history)
    return report


def _add_analysts(report: Audit, history: History) -> None:
    turns = Counter(turn.agent for turn in history.turns.values())
    used, decisive = consumed(history), changed(history)
    paid = [call for call in (*history.abandoned, *history.records) if isinstance(call, Call)]
    for role in dict.fromkeys([*history.terms.policies, *turns]):
        analyst = report.analysts.setdefault(role, Analyst())
        analyst.turns += turns[role]
        analyst.ran += role in turns
        analyst.caveats += sum(caveat["by"] == role for caveat in history.final.get("caveats", ()))
        analyst.usage += usage_of(call for call in paid if call.agent == role)
        if name := used.get(role):
            note = f"the outcome rests on its {history.messages[name].type}"
            analyst.consumed.append(Citation(task=history.task, messages=[name], note=note))
        if role in decisive:
            name, note = decisive[role]
            analyst.changed.append(Citation(task=history.task, messages=[name], note=note))


def _add_verdicts(report: Audit, history: History) -> None:
    for message in history.decisions():
        if evidence := message.payload["decision"].get("evidence"):
            report.escalations[evidence] = report.escalations.get(evidence, 0) + 1
    for verdict in (*objections(history), *orders(history)):
        if verdict.fate == "obeyed":
            report.obeyed += 1
            continue
        where = {"task": history.task, "messages": verdict.messages}
        note = f"{verdict.text.rstrip('.')}; but {verdict.then}"
        report.unobeyed.append(Unobeyed(**where, note=note, by=verdict.by, fate=verdict.fate))
