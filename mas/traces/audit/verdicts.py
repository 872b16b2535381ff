"""What became of each forceful verdict: a blocking objection, a blocking check, or a decision."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from mas.journal.history import History, leaves
from mas.journal.records import Json, Message, Turn

Fate = Literal["obeyed", "overruled", "ignored"]
"""Overruled is not obeyed, but passed on with the work, so that whoever relies on it is told."""


class Verdict(NamedTuple):
    by: str
    text: str
    fate: Fate
    then: str
    """What followed."""
    messages: list[str]
    changed: bool = False
    """What it objected to is not what was approved."""
    sent_back: bool = False
    """It is to a defect in the data, and got all that it asks: the solver's chance to mend that."""


def objections(history: History) -> Iterator[Verdict]:
    """In a task that has been decided. One that the task's end overtook has no fate, and is left out."""
    for name, turn in history.turns.items() if history.final else ():
        sent = history.sent_by(name)
        raised = dict.fromkeys(text for message in sent for text in _blocking(message.payload))
        later = history.following(message.id for message in sent) if raised else []
        answer = next((message for message in later if "decision" in message.payload), None)
        if answer is None:
            continue
        work, end = _judged(history, turn), answer
        action = answer.payload["decision"]["action"]
        released = history.final.get("candidate") or {}
        approved = history.final["status"] == "approved"
        if "result" in work:
            stands = approved and released.get("code") == work["result"]["code"]
            changed = not approved or released.get("signature") != work["result"]["signature"]
            told, end = history.final.get("doubts", ()), history.finals[0] if stands else answer
            then = "the result was approved" if stands else f"the coordinator chose to {action}"
            then += " another result" if action == "approve" and not stands else ""
        else:
            stands, changed = action == "proceed", action != "proceed"
            passed_on = [m.payload for m in later if m.type == "Assignment"]
            told = [text for key, text in leaves(passed_on) if key == "summary"]
            then = f"the coordinator chose to {action}"
        said = [o for message in sent for o in message.payload.get("objections", ())]
        mendable = {o["summary"] for o in said if o["topic"] == "data" and action == "retry"}
        for text in raised:
            fate: Fate = "obeyed" if not stands else "overruled" if text in told else "ignored"
            yield Verdict(turn.agent, text, fate, then, [sent[0].id, end.id], changed, text in mendable)


def orders(history: History) -> Iterator[Verdict]:
    """The coordinator's decisions, each of which must set its receiver to work."""
    for name, message in history.messages.items():
        decision, turn = message.payload.get("decision"), history.turns.get(name)
        if not decision or not turn or turn.crash:
            continue
        sent, receiver = history.sent_by(name), message.receiver
        if sent:
            then = f"the {receiver} sent {sent[0].type}"
            yield Verdict(message.sender, decision["action"], "obeyed", then, [name, sent[0].id])
        else:
            then = f"the {receiver} did nothing"
            yield Verdict(message.sender, decision["action"], "ignored", then, [name])


def _blocking(payload: Json) -> list[str]:
    """A check that only repeats a reviewer's objection is that reviewer's."""
    report = {} if "decision" in payload else payload.get("report") or {}
    repeated = {concern["summary"] for concern in report.get("concerns", ())}
    checks = [c["detail"] for c in report.get("checks", ()) if c["blocking"] and c["detail"] not in repeated]
    return [o["summary"] for o in payload.get("objections", ()) if o["blocking"]] + checks


def _judged(history: History, turn: Turn) -> Json:
    """The plan or the result that a turn passed judgement on. At a join it came in an earlier message."""
    for name in (turn.turn, *turn.sent[0].message.causes):
        if (message := history.messages.get(name)) and "result" in message.payload:
            return message.payload
    return {}


def broken_findings(history: History) -> Iterator[tuple[Message, str, bool]]:
    """Each review that broke a finding, with the finding's id and whether the report has it still."""
    findings = (history.final.get("investigation") or {}).get("findings", ())
    released = [challenge for finding in findings for challenge in finding["challenges"]]
    for review in history.of_type("FindingsReview") if history.final.get("investigation") else ():
        for name, challenges in review.payload["challenges"].items():
            if broken := [challenge for challenge in challenges if challenge["outcome"] == "broken"]:
                yield review, name, any(challenge in released for challenge in broken)
