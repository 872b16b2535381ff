"""Our own runs: a step for each message, which carries the effects of the turn that sent it."""

import os
from pathlib import Path

from mas.errors import DataError
from mas.graph.formats.chats import prompts
from mas.graph.formats.fields import Found, Json, objects
from mas.graph.steps import Call, Source, Step, Trace
from mas.journal.file import Blobs, read_journal
from mas.journal.history import History
from mas.journal.records import Input, Performed, RunStarted, Turn

NAME = "mas"


def is_journal(head: bytes) -> bool:
    return head.startswith(b'{"format":') and b',"seq":0,"kind":' in head[:40]


def read_file(path: Path) -> list[Trace]:
    """Checked against its hash chain."""
    records = read_journal(path, Blobs(path.absolute().parent.parent))
    if records and isinstance(records[0], RunStarted):
        raise DataError(f"{path} holds only a run's settings; name the run's folder")
    with path.open("rb") as tail:
        tail.seek(-1, os.SEEK_END)
        torn = tail.read() != b"\n"
    if torn:
        raise DataError(f"{path} is cut short in line {len(records) + 1}; `mas run --resume` carries it on")
    history, file = History(records), str(path)
    steps: dict[str, Step] = {}
    for record in history.records:
        for n, sent in enumerate(record.sent if isinstance(record, Turn | Input) else ()):
            source = Source(file, record.seq + 1, f"/sent/{n}/message")
            steps.setdefault(sent.message.id, _step(vars(sent.message), source))
    for name in dict.fromkeys([*history.turns, *history.effects]):
        spent, onward = history.effects[name], history.sent_by(name)
        carrier = steps[onward[0].id if onward else name]
        _charge(carrier, spent)
        if turn := history.turns.get(name):
            carrier.error = turn.crash or ""
        if onward and (asked := next((effect for effect in spent if effect.tokens), None)):
            carrier.system_prompt, carrier.instruction_prompt = prompts(asked.request["prompt"])
    return [Trace(history.task, NAME, file, list(steps.values()))]


def is_folded(record: Json) -> bool:
    return "agent_traces" in record and isinstance(record.get("messages"), list)


def read_folded(records: list[Found]) -> list[Trace]:
    """`trace.json`, of which only the messages are read."""
    return [
        Trace(r["task_id"], NAME, at.file, [_step(*m) for m in objects(r["messages"], at.at("messages"))])
        for r, at in records
    ]


def _step(message: Json, source: Source) -> Step:
    time = round(message["timestamp"] * 1e6) * 1000 if "timestamp" in message else None
    return Step(
        id=str(message.get("id") or source),
        state=str(message["type"]),
        subject=str(message["sender"]),
        receiver=str(message["receiver"]),
        kind="message",
        name=str(message["type"]),
        type=str(message["type"]),
        after=list(dict.fromkeys(filter(None, [message.get("causation_id"), *message.get("causes", ())]))),
        start=time,
        end=time,
        data=message.get("payload"),
        source=source,
        record=message,
    )


def _charge(step: Step, effects: list[Performed]) -> None:
    for effect in effects:
        call = Call(effect.agent, effect.tool, "tool", seconds=max(0, effect.time - effect.started))
        call.error = effect.failure["message"] if effect.failure else ""
        if tokens := effect.tokens:
            call.kind, call.tokens, call.cost = "model", sum(tokens), effect.spend.cost or 0
        elif call.name not in step.tools:
            step.tools.append(call.name)
        step.calls.append(call)
        step.tokens += call.tokens
        step.cost += call.cost
