"""A task's history as the steps that its page shows. They name records by index, so nothing is held twice."""

from collections import defaultdict
from dataclasses import dataclass, field

from mas.journal.history import History, Mailbox
from mas.journal.records import Call, Closed, Input, Turn
from mas.messages.envelope import MAIN


@dataclass
class Step:
    """A turn, a message to the user, or whatever else was recorded. Times are seconds of work."""

    id: str
    agent: str
    thread: str
    started: float
    ended: float
    cause: str | None = None
    record: int | None = None
    effects: list[int] = field(default_factory=list)
    memory: dict[str, int] = field(default_factory=dict)
    """For each slot, the record that last wrote it before this step."""
    unfinished: bool = False


def steps_of(whole: History) -> list[Step]:
    past = History([whole.header])
    steps: list[Step] = []
    waiting: dict[str, Step] = {}
    written: defaultdict[Mailbox, dict[str, int]] = defaultdict(dict)
    for index, record in enumerate(whole.records[1:], 1):
        past.apply(record)
        now = past.elapsed
        step = Step(f"line-{record.seq + 1}", "bus", MAIN, now, now)
        if isinstance(record, Turn | Call):  # in a damaged journal, its message may be missing
            step = waiting.setdefault(record.turn, Step(record.turn, record.agent, MAIN, now, now))
            step.ended = now
        if isinstance(record, Call):
            step.effects.append(index)
        if isinstance(record, Call | Closed):
            continue
        step.record = index
        steps.append(step)
        if isinstance(record, Turn):
            del waiting[record.turn]
            step.thread, step.started = record.thread, max(0, now - (record.time - record.started))
            step.memory = dict(written[step.agent, step.thread])
            written[step.agent, step.thread] |= dict.fromkeys(record.writes, index)
        for sent in record.sent if isinstance(record, Turn | Input) else ():
            message = sent.message
            if isinstance(record, Input):
                step.agent = message.sender
            onward = Step(message.id, message.receiver, sent.thread, now, now, cause=step.id)
            if message.receiver == "user":
                steps.append(onward)
            else:
                waiting.setdefault(message.id, onward)
    for step in waiting.values():
        step.unfinished, step.memory = True, written[step.agent, step.thread]
    return [*steps, *waiting.values()]
