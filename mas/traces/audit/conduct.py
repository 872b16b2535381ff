"""The criteria about how analysts deal with each other: communication, decisions and critique."""

from collections.abc import Iterator

from mas.journal.history import History, leaves
from mas.journal.records import Message
from mas.traces.audit.mechanics import Examiner
from mas.traces.audit.observations import Observation, breach
from mas.traces.audit.privacy import TELLTALE, reply_of, texts
from mas.traces.audit.verdicts import broken_findings, objections, orders

_NOT_PEERS = {"coordinator", "user", "bus"}
_STATUS = {"approve": "approved", "release": "best_effort", "reject": "rejected", "fail": "failed"}
_SUBMITTING = ("AttemptReport", "RerunResult")
_REASONING = ("thought", "reason", "reasoning", "risks")


class Communication(Examiner):
    name = "Agent-to-agent communication"
    clauses = ("two analysts write to each other directly", "a plan cites the specialists' findings")

    def examine(self, history: History) -> Iterator[Observation]:
        direct: dict[tuple[str, str], str] = {}
        for name, message in history.messages.items():
            pair = sender, receiver = message.sender, message.receiver
            if pair not in direct and sender != receiver and not _NOT_PEERS.intersection(pair):
                direct[pair] = name
                if first := direct.get((receiver, sender)):
                    yield Observation(self.clauses[0], [first, name], f"the {receiver} and the {sender}")
        if history.final.get("candidate") and not direct:
            yield breach("every message passes through the coordinator", history.finals[0].id)
        for message in history.of_type("Assignment"):
            if plan := message.payload["plan"]:
                authors = {f["id"]: f["by"] for f in message.payload["brief"]["findings"]}
                if unknown := [cite for cite in plan["cites"] if cite not in authors]:
                    yield breach(f"a plan that was run cites {unknown[0]}, which nobody found", message.id)
                elif not plan["cites"]:
                    yield breach("a plan that was run cites no finding", message.id)
                else:
                    cited = ", ".join(f"{cite} ({authors[cite]})" for cite in plan["cites"][:4])
                    yield Observation(self.clauses[1], [message.id], f"the plan cites {cited}")


class Autonomy(Examiner):
    name = "Autonomous decisions"
    clauses = ("an analyst chooses among outcomes", "the coordinator's choice sets the task's status")

    def __init__(self) -> None:
        self._choices: dict[tuple[str, str], str] = {}

    def examine(self, history: History) -> Iterator[Observation]:
        for name, turn in history.turns.items():
            sent = history.sent_by(name)
            message = history.messages.get(name)
            # To do as a decision says is no choice.
            if message and "decision" not in message.payload and not turn.crash and (choice := _choice(sent)):
                role, kind = turn.agent, message.type
                usual = self._choices.setdefault((role, kind), choice)
                if choice != usual:
                    note = f"on {kind} the {role} chooses {choice}, and elsewhere {usual}"
                    yield Observation(self.clauses[0], [name, sent[-1].id], note)
        for order in orders(history):
            if order.fate != "obeyed":
                yield breach(f"the decision to {order.text} has no effect: {order.then}", *order.messages)
        if len(history.finals) > 1 or (history.closed and not history.finals):
            yield breach(f"the task has {len(history.finals)} verdicts", *(m.id for m in history.finals))
        elif history.finals:
            yield from self._ending(history, history.finals[0])

    def _ending(self, history: History, message: Message) -> Iterator[Observation]:
        status, action = history.final["status"], history.final["decision"]["action"]
        answer = history.final.get("candidate")
        submitted = [m.payload["candidate"] for kind in _SUBMITTING for m in history.of_type(kind)]
        if fault := unsound_verdict(message):
            yield breach(fault, message.id)
        elif answer and answer not in submitted:
            yield breach("the released answer is none that an attempt submitted", message.id)
        elif message.sender == "coordinator":
            yield Observation(self.clauses[1], [message.id], f"{action} makes the task {status}")


def unsound_verdict(final: Message) -> str:
    """How a verdict contradicts itself or oversteps its sender's authority. Empty if it does neither."""
    status, action = final.payload["status"], final.payload["decision"]["action"]
    answer = final.payload.get("candidate")
    if status != _STATUS.get(action):
        return f"the decision is to {action}, yet the task is {status}"
    released = answer or final.payload.get("explains") or final.payload.get("investigation")
    if bool(released) != (status in ("approved", "best_effort")):
        return f"the task is {status}, yet {'an' if answer else 'no'} answer is out"
    if final.sender != "coordinator" and status != "failed":
        return f"the {final.sender} ends the task, not the coordinator"
    return ""


def _choice(sent: list[Message]) -> str:
    """What a turn settled on: a decision, a review, how its attempt ended, or else whom it asked for what."""
    for message in sent:
        payload = message.payload
        if "decision" in payload:
            return str(payload["decision"]["action"])
        if "objections" in payload:
            return "object" if any(objection["blocking"] for objection in payload["objections"]) else "accept"
        if message.type == "AttemptReport":  # no other analyst's wish is acted on
            return str(payload["opinion"]["wants"])
    return "+".join(sorted({message.type for message in sent if message.receiver != "user"}))


class Critique(Examiner):
    name = "Independent critique"
    clauses = ("a critic judges work without its author's reasoning", "an objection is acted on")

    def examine(self, history: History) -> Iterator[Observation]:
        for name, turn in history.turns.items():
            verdicts = [m for m in history.sent_by(name) if {"objections", "challenges"} & m.payload.keys()]
            if not verdicts or name not in history.messages:
                continue
            work, critic = history.messages[name], turn.agent
            prompts = [call.request for call in history.effects[name] if call.tool == "AskModel"]
            shown = "\n".join(texts([work.payload, prompts]))
            leaked = next((text for text in _reasoning(history, work) if text in shown), None)
            if work.sender == critic:
                yield breach(f"the {critic} reviews its own work", name)
            elif leaked:
                yield breach(f"the {critic} is shown the {work.sender}'s reasoning: {leaked[:60]!r}", name)
            else:
                note = f"the {critic} judges the {work.sender}'s {work.type}"
                yield Observation(self.clauses[0], [name, verdicts[0].id], note)
        for review, finding, released in broken_findings(history):
            if released:
                yield breach(
                    f"the {review.sender} broke {finding}, which was released all the same", review.id
                )
            else:
                yield Observation(
                    self.clauses[1], [review.id], f"the {review.sender} broke {finding}, and it was withdrawn"
                )
        for verdict in objections(history):
            note = f"the {verdict.by} objected, and {verdict.then}"
            if verdict.fate == "obeyed":
                yield Observation(self.clauses[1], verdict.messages, note)
            elif verdict.fate == "ignored":
                yield breach(f"{note} with no word of it", *verdict.messages)
            elif verdict.sent_back:
                note = f"the {verdict.by} objected, the work went back, and the user is told it stands"
                yield Observation(self.clauses[1], verdict.messages, note)


def _reasoning(history: History, work: Message) -> Iterator[str]:
    """What the author's model gave as its reasons, unless that only repeats its input or the work itself."""
    calls = [call for call in history.calls() if call.agent == work.sender]
    fields = [leaf for call in calls for leaf in leaves(reply_of(call)) if isinstance(leaf[1], str)]
    reasons = [text for field, text in fields if field in _REASONING and len(text) >= TELLTALE]
    if reasons:
        given = [m.payload for m in history.messages.values() if m.receiver == work.sender]
        public = "\n".join([*texts(given), *(text for field, text in fields if field not in _REASONING)])
        yield from (text for text in reasons if text not in public)
