"""A task's overview and its `trace.json`. Any version's journal will do."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from mas.journal.history import History
from mas.journal.records import Call, Input, Json, Performed, Turn
from mas.messages.base import Effort
from mas.traces.usage import Usage, usage_of

FORMAT = 1


class _Recorded(BaseModel):
    """The fields that readers rely on. Whatever else the team said is kept."""

    model_config = ConfigDict(extra="allow", defer_build=True)


class ReleasedTable(_Recorded):
    language: str
    code: str
    columns: list[str]
    types: list[str]
    rows: int
    blob: str


class Remark(_Recorded):
    kind: str
    text: str


class Trust(_Recorded):
    overall: float


class Overview(BaseModel):
    """How a task stands, without its history. It is a task's entry in `summary.json`."""

    task_id: str
    parent_task: str | None
    question: str
    difficulty: str | None
    effort: Effort
    status: Literal["approved", "best_effort", "rejected", "failed", "suspended"]
    closed: bool
    reason: str
    answer: ReleasedTable | None
    attachments: list[Json]
    report: Json | None
    """Of an investigation. Its prose refers to cells."""
    final_summary: str
    chart: Json | None = None
    """If the question asked for one."""
    assumption: str
    stop: Remark | None
    filters: list[str]
    resolved_question: str
    doubts: list[str]
    caveats: list[Remark]
    changes: Json | None
    """For a rerun, what differs from its parent, as `mas.messages.reruns.Changes`."""
    team_confidence: Trust | None
    usage: Usage
    """With what was spent before the task was started again, if it was."""
    seconds: float
    journal_head: str

    @property
    def alternatives(self) -> list[Remark]:
        """The caveats that hold another answer. A person chooses one by its place here, from 1."""
        return [caveat for caveat in self.caveats if getattr(caveat, "result", None)]


def overview(history: History) -> Overview:
    final, header, summary = history.final, history.header, history.to_user.get("Summary", {})
    return Overview(
        task_id=history.task,
        parent_task=header.parent_task,
        question=header.question,
        difficulty=header.difficulty,
        effort=history.terms.effort,
        status=final.get("status", "suspended"),
        closed=history.closed,
        reason=final["decision"]["reason"] if final else "The task was interrupted.",
        answer=(final or history.to_user.get("Provisional", {})).get("candidate"),
        attachments=final.get("attachments", []),
        report=summary.get("report") or final.get("investigation"),
        final_summary=summary.get("text", ""),
        chart=summary.get("chart"),
        assumption=final.get("assumption", ""),
        stop=final.get("stop"),
        filters=final.get("filters", []),
        resolved_question=final.get("question", header.question),
        doubts=final.get("doubts", []),
        caveats=summary.get("caveats") or final.get("caveats", []),  # the reporter fills in their figures
        changes=history.to_user.get("ChangeNotice", {}).get("changes"),
        team_confidence=final.get("confidence"),
        usage=usage_of([*history.abandoned, *history.records]),
        seconds=round(history.elapsed, 3),
        journal_head=history.head,
    )


def with_children(seen: Overview, others: Iterable[Overview]) -> Overview:
    """As its asker sees it: its usage includes that of its child tasks."""
    usage = sum((other.usage for other in others if other.parent_task == seen.task_id), seen.usage)
    return seen.model_copy(update={"usage": usage})


def trace_of(history: History) -> Json:
    memory: defaultdict[str, dict[str, Any]] = defaultdict(dict)
    for (agent, thread), stored in history.memories.items():
        memory[agent][thread] = stored
    return {
        "format": FORMAT,
        **overview(history).model_dump(),
        "verification_report": history.final.get("report"),
        "synthesis": history.final.get("synthesis"),
        "coordinator_decisions": _decisions(history),
        "messages": _messages(history),
        "agent_traces": _agent_traces(history),
        "memory": memory,
    }


def _messages(history: History) -> list[Json]:
    left = {name: turn.inbox for name, turn in history.turns.items()}
    return [
        {
            **vars(sent.message),
            "routing_reason": sent.reason,
            "queue_state": {**sent.queue, "inbox_after_turn": left.get(sent.message.id)},
        }
        for record in history.records
        if isinstance(record, Turn | Input)
        for sent in record.sent
    ]


def _decisions(history: History) -> list[Json]:
    """One decision may travel in several messages."""
    carriers = [message for message in history.messages.values() if message.payload.get("decision")]
    return [
        first.payload["decision"]
        | {"messages": [message.id for message in carriers if message.causation_id == first.causation_id]}
        for first in history.decisions()
    ]


def _agent_traces(history: History) -> dict[str, Json]:
    calls: defaultdict[str, list[Call]] = defaultdict(list)
    for call in history.requests():
        calls[call.turn].append(call)
    policies = dict(history.terms.policies)
    for turn in history.turns.values():  # an analyst may have left the team since
        policies.setdefault(turn.agent, history.terms_at(turn).policies[turn.agent])
    paid = [call for call in (*history.abandoned, *history.records) if isinstance(call, Call)]
    return {
        role: {
            "id": policy["id"],
            "policy": policy,
            "usage": usage_of(call for call in paid if call.agent == role).model_dump(),
            "turns": [_turn(history, t, calls[t.turn]) for t in history.turns.values() if t.agent == role],
        }
        for role, policy in policies.items()
    }


def _turn(history: History, turn: Turn, calls: list[Call]) -> Json:
    effects = [
        {
            "tool": call.tool,
            "request": call.request,
            "outcome": call.outcome if isinstance(call, Performed) else None,
            "seconds": round(call.time - call.started, 3),
        }
        for call in calls
    ]
    return {
        "message": turn.turn,
        "type": history.messages[turn.turn].type,
        "thread": turn.thread,
        "seconds": round(turn.time - turn.started, 3),
        "memory_read": turn.reads,
        "memory_written": turn.writes,
        "effects": effects,
        "sent": [sent.message.id for sent in turn.sent],
        "crash": turn.crash,
    }
