"""Our own runs: a step for each message, which carries the effects of the turn that sent it."""

import os
from collections import defaultdict
from pathlib import Path

from mas.errors import DataError
from mas.graph.formats.chats import prompts
from mas.graph.formats.fields import Found, Json, dig, objects
from mas.graph.steps import Call, Source, Step, Trace
from mas.journal.file import Blobs, Record, read_journal
from mas.journal.history import causes_of
from mas.journal.task_state import tokens_of

NAME = "mas"


def is_journal(head: bytes) -> bool:
    return head.startswith(b'{"format":') and b',"seq":0,"kind":' in head[:40]


def read_file(path: Path) -> list[Trace]:
    """Checked against its hash chain."""
    records = read_journal(path, Blobs(path.absolute().parent.parent))
    if records and records[0]["kind"] == "run":
        raise DataError(f"{path} holds only a run's settings; name the run's folder")
    with path.open("rb") as tail:
        tail.seek(-1, os.SEEK_END)
        torn = tail.read() != b"\n"
    if torn:
        raise DataError(f"{path} is cut short in line {len(records) + 1}; `mas run --resume` carries it on")
    steps: dict[str, Step] = {}
    effects: defaultdict[str, list[Record]] = defaultdict(list)
    file = str(path)
    for line, record in enumerate(records, 1):
        if record["kind"] == "effect":
            effects[record["turn"]].append(record)
        sent = [
            _step(delivery["message"], Source(file, line, f"/sent/{n}/message"))
            for n, delivery in enumerate(record.get("sent", ()))
            if delivery["message"]["id"] not in steps
        ]
        steps |= {step.id: step for step in sent}
        if record["kind"] == "turn":
            spent = effects.pop(record["turn"], [])
            carrier = sent[0] if sent else steps[record["turn"]]
            _charge(carrier, spent)
            carrier.error = record.get("crash", "")
            if sent and (asked := next(filter(tokens_of, spent), None)):
                carrier.system_prompt, carrier.instruction_prompt = prompts(asked["request"]["prompt"])
    for turn, spent in effects.items():
        _charge(steps[turn], spent)
    return [Trace(records[0]["task"], NAME, file, list(steps.values()))]


def is_folded(record: Json) -> bool:
    return "agent_traces" in record and isinstance(record.get("messages"), list)


def read_folded(records: list[Found]) -> list[Trace]:
    """`trace.json`, of which only the messages are read."""
    return [
        Trace(r["task_id"], NAME, at.file, [_step(*m) for m in objects(r["messages"], at.at("messages"))])
        for r, at in records
    ]


def _step(message: Record, source: Source) -> Step:
    time = round(message["timestamp"] * 1e6) * 1000 if "timestamp" in message else None
    return Step(
        id=str(message.get("id") or source),
        state=str(message["type"]),
        subject=str(message["sender"]),
        receiver=str(message["receiver"]),
        kind="message",
        name=str(message["type"]),
        type=str(message["type"]),
        after=list(dict.fromkeys(causes_of({"causation_id": None, "causes": ()} | message))),
        start=time,
        end=time,
        data=message.get("payload"),
        source=source,
        record=message,
    )


def _charge(step: Step, effects: list[Record]) -> None:
    for effect in effects:
        call = Call(
            effect["agent"], effect["tool"], "tool", seconds=max(0, effect["time"] - effect["started"])
        )
        call.error = dig(effect["outcome"], "failure", "message") or ""
        if tokens := tokens_of(effect):
            call.kind, call.tokens = "model", sum(tokens)
        elif call.name not in step.tools:
            step.tools.append(call.name)
        step.calls.append(call)
        step.tokens += call.tokens
