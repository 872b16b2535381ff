"""From a finished step to its record. The bus writes what these give, and a replay compares with it."""

import time
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress

from mas.agents.registry import AGENTS
from mas.journal.history import History, Mailbox
from mas.journal.records import Message, Rules, Sent, Terms, Turn
from mas.messages.base import Party, Role, digest
from mas.messages.envelope import MAIN
from mas.messages.payloads import Fault, Final
from mas.messages.verdicts import Decision
from mas.router.table import ROUTES, RoutingError, route
from mas.runtime.agent_host import Crashed, Finished, Outgoing


def rules_for(team: Collection[Role]) -> Rules:
    """Today's routes and tools, as they apply to this team."""
    tools = {role: [tool.__name__ for tool in AGENTS[role].tools] for role in team}
    rules = Rules(routes={}, tools=tools, per_thread=[role for role in team if AGENTS[role].per_thread])
    for kind in ROUTES:
        senders = rules.routes[kind] = {}
        for sender in ("user", "bus", *team):
            with suppress(RoutingError):
                senders[sender] = route(kind, sender, team)
    return rules


def address(
    history: History, rules: Rules, sender: Party, cause: str | None, outbox: Sequence[Outgoing | None]
) -> list[Sent]:
    """Raises RoutingError. None holds the place of an item that nobody receives."""
    sent = []
    added: Counter[Mailbox] = Counter()
    for position, item in enumerate(outbox):
        if item is None:
            continue
        if (receivers := rules.routes.get(item.type, {}).get(sender)) is None:
            raise RoutingError(f"the {sender} may not send {item.type}")
        for receiver, reason in receivers.items():
            message = Message(
                id=digest([history.task, item.causes or [cause], sender, position, item.type, receiver]),
                correlation_id=history.task,
                thread=item.thread,
                causation_id=cause,
                causes=list(item.causes),
                sender=sender,
                receiver=receiver,
                type=item.type,
                payload=item.payload,
                timestamp=round(time.time(), 6),
            )
            mailbox = receiver, item.thread if receiver in rules.per_thread else MAIN
            added[mailbox] += 1
            depth = len(history.inboxes.get(mailbox, ())) + added[mailbox]
            queue = {"inbox": depth, "outbox": len(outbox) - position}
            sent.append(Sent(message=message, reason=reason, thread=mailbox[1], queue=queue))
    return sent


def failure(history: History, cause: str) -> Outgoing:
    decision = Decision(checkpoint="final", action="fail", reason=cause)
    return Outgoing.of(Final(question=history.header.question, status="failed", decision=decision))


def turn_of(
    history: History, terms: Terms, mailbox: Mailbox, step: Finished | Crashed, started: float
) -> Turn:
    """The turn on the mailbox's next message. A crash is reported to whoever can end the task."""
    (role, thread), inbox = mailbox, history.inboxes[mailbox]
    turn = Turn(
        turn=inbox[0].id,
        agent=role,
        agent_id=terms.policies[role]["id"],
        thread=thread,
        started=round(started, 6),
        inbox=len(inbox) - 1,
        sent=[],
    )
    if isinstance(step, Finished):
        try:
            turn.sent = address(history, terms.rules, role, turn.turn, step.outbox)
        except RoutingError as error:
            step = Crashed(str(error))
        else:
            turn.reads, turn.writes = step.reads, step.writes
            return turn
    turn.crash, turn.deaths = f"the {role} failed on {inbox[0].type}: {step.cause}", step.deaths
    if not history.finals:
        alarm = (
            failure(history, turn.crash) if role == "coordinator" else Outgoing.of(Fault(cause=turn.crash))
        )
        turn.sent = address(history, terms.rules, "bus", turn.turn, [alarm])
    return turn


def died(deaths: int) -> Crashed:
    return Crashed(f"its process died {deaths} times", deaths=deaths)
