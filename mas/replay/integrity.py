"""What holds of any journal. No analyst is run here, so naming other code excuses nothing."""

from collections.abc import Iterator, Sequence

from mas.bus.addressing import address
from mas.journal.file import Blobs
from mas.journal.history import History
from mas.journal.records import Call, Closed, Input, Json, Performed, Record, Terms, Turn
from mas.journal.rows import read_rows
from mas.messages.base import digest
from mas.router.table import RoutingError
from mas.runtime.agent_host import Outgoing
from mas.traces.audit.conduct import unsound_verdict
from mas.traces.difference import difference
from mas.traces.repeat import Divergence, comparable

_UNHEARD = 16
"""How many of a turn's first messages may have gone to absent analysts, and so left no trace."""


def check_integrity(whole: History, blobs: Blobs) -> None:
    """Raises Divergence."""
    past = History([whole.header])
    _check_policies(whole.header)
    for record in whole.records[1:]:
        fault = _fault(record, past, whole)
        past.apply(record)
        if fault := past.irregular.get(record.seq) or fault:
            raise Divergence(record, fault)
    for effect in whole.performed():
        _check_kept(effect, blobs)


def check_children(history: History, children: Sequence[History]) -> None:
    """What a task was told of each child is what that child was asked, and what it released."""
    by_name = {child.task: child for child in children}
    for effect in (effect for effect in history.performed("AskChild") if effect.value):
        if (child := by_name.get(effect.value["task"])) is None:
            raise Divergence(effect, f"the run has no child task {effect.value['task']}")
        told = (
            effect.request["question"],
            effect.value["status"],
            (effect.value["candidate"] or {}).get("blob"),
        )
        given = (
            child.header.question,
            child.final.get("status"),
            (child.final.get("candidate") or {}).get("blob"),
        )
        if told != given:
            raise Divergence(effect, f"it was told something else than {child.task} answered")


def check_release(history: History, blobs: Blobs, children: Sequence[History]) -> None:
    """Whatever reached the user is what some query or program gave, here or in a child task."""
    effects = [effect for each in (history, *children) for effect in each.performed()]
    results = [e.value for e in effects if isinstance(e.value, dict) and e.value.get("blob")]
    edited = any(fork.original for fork in history.forks.values())
    for record in (r for r in history.records if isinstance(r, Turn | Input)):
        for message in (sent.message for sent in record.sent if sent.message.receiver == "user"):
            for kept in _released(message.payload):
                blobs.get(kept["blob"])
                names = ("blob", "code", "columns", "rows") if "code" in kept else ("blob",)
                if not edited and all(any(kept[n] != r.get(n) for n in names) for r in results):
                    raise Divergence(record, f"its {message.type} holds a result that no query gave")
            if message.type == "Final" and not edited and (fault := unsound_verdict(message)):
                raise Divergence(record, fault)


def _released(payload: Json) -> Iterator[Json]:
    """The results in a message to the user: an answer, its attachments, and all that a report rests on."""
    yield from filter(None, [payload.get("candidate"), *payload.get("attachments", ())])
    report = payload.get("investigation") or payload.get("report") or {}
    for statement in (
        each for part in ("conclusion", "findings", "checked") for each in report.get(part, ())
    ):
        yield from (each["result"] for each in (statement, *statement.get("challenges", ())))


def _check_policies(terms: Terms) -> None:
    for role, policy in terms.policies.items():
        if policy["id"] != f"{role}-{digest(policy | {'id': role})[:8]}":
            raise Divergence(terms, f"the {role}'s policy is not the one that its id stands for")


def _fault(record: Record, past: History, whole: History) -> str:
    """What is wrong with a record, given those before it."""
    busy = any(past.due())
    match record:
        case Terms():
            _check_policies(record)
        case Closed() if busy or not past.finals:
            return "the task is closed before its team has finished"
        case Call():
            asker = past.messages.get(record.turn)
            if not asker or asker.receiver != record.agent or record.turn in past.turns:
                return f"this {record.tool} belongs to no turn of the {record.agent}"
            if record.tool not in past.terms.rules.tools[record.agent]:
                return f"the {record.agent} may not use {record.tool}"
        case Turn():
            if record.agent_id != past.terms.policies[record.agent]["id"]:
                return f"the {record.agent} acts under another id than its policy's"
            if unknown := set(record.reads) - past.memories.get((record.agent, record.thread), {}).keys():
                return f"it reads {min(unknown)!r}, which it never wrote"
            return _misaddressed(record, past, whole, "bus" if record.crash else record.agent)
        case Input():
            message = record.sent[0].message
            if past.messages and (busy or past.finals or message.type != "Final"):
                return f"a {message.type} comes from outside the team"
            if message.type == "Question" and message.payload["text"] != whole.header.question:
                return "the team was asked another question than the task's"
            return _misaddressed(record, past, whole, "user" if message.type == "Question" else "bus")
    return ""


def _misaddressed(record: Turn | Input, past: History, whole: History, sender: str) -> str:
    """Addresses the outbox again, by the routes that the journal states."""
    recorded, cause = comparable(record, whole)["sent"], record.turn if isinstance(record, Turn) else None
    faults = []
    try:
        for outbox in _outboxes(recorded):
            again = comparable(Input(sent=address(past, past.terms.rules, sender, cause, outbox)))["sent"]
            faults.append(difference({"sent": recorded}, {"sent": again}, "the bus"))
            if not faults[-1]:
                return ""
    except RoutingError as error:
        return str(error)
    return faults[0]


def _outboxes(sent: list[Json]) -> Iterator[list[Outgoing | None]]:
    """Each outbox that may have led to these messages."""
    items = {
        s["queue"]["outbox"]: Outgoing(s["type"], s["payload"], s["thread"], s["causes"]) for s in sent[::-1]
    }
    known = min(max(items, default=0), len(items) + _UNHEARD)
    for length in range(known, known + _UNHEARD):
        yield [items.get(left) for left in range(length, 0, -1)]


def _check_kept(effect: Performed, blobs: Blobs) -> None:
    """A kept result or image is there, and is what the analysts were told that it is."""
    value, unequal = effect.value, ""
    if effect.tool == "ReadRows" and value is not None:
        rows = read_rows(blobs.get(effect.request["blob"]), effect.request["limit"])
        unequal = difference(value, rows, "the kept result")
    elif isinstance(value, dict) and value.get("blob"):
        blobs.get(value["blob"])
    elif effect.tool == "AskModel":
        for chat in effect.request["prompt"]["messages"]:
            for image in chat.get("images", ()):
                blobs.get(image)
    if unequal:
        raise Divergence(effect, f"of the rows that it read, {unequal}")
