"""`trace.json`: a task's journal, folded for reading. Any version's journal will do."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from mas.journal.file import Record
from mas.journal.task_state import TaskState, tokens_of

FORMAT = 1


def usage_of(records: Sequence[Record]) -> dict[str, int]:
    calls = [tokens for r in records if r["kind"] == "effect" and (tokens := tokens_of(r))]
    return {
        "model_calls": len(calls),
        "prompt_tokens": sum(prompt for prompt, _ in calls),
        "completion_tokens": sum(completion for _, completion in calls),
    }


def overview(records: Sequence[Record], state: TaskState) -> dict[str, Any]:
    """How the task stands, without its history."""
    final = state.to_user.get("Final", {})
    answer = (final or state.to_user.get("Provisional", {})).get("candidate")
    return {
        "task_id": records[0]["task"],
        "question": records[0]["question"],
        "difficulty": records[0]["difficulty"],
        "effort": records[0]["effort"],
        "status": final.get("status", "suspended"),
        "closed": state.closed,
        "reason": final["decision"]["reason"] if final else "The task was interrupted.",
        "answer": answer,
        "final_summary": state.to_user.get("Summary", {}).get("text", ""),
        "assumption": final.get("assumption", ""),
        "stop": final.get("stop"),
        "filters": final.get("filters", []),
        "resolved_question": final.get("question", records[0]["question"]),
        "doubts": final.get("doubts", []),
        "team_confidence": final.get("confidence"),
        "usage": usage_of(records),
        "seconds": round(state.elapsed, 3),
        "journal_head": records[-1]["hash"],
    }


def trace_of(records: Sequence[Record], state: TaskState | None = None) -> dict[str, Any]:
    state = state or TaskState(records)
    final = state.to_user.get("Final", {})
    messages = _messages(records)
    memory: defaultdict[str, dict[str, Any]] = defaultdict(dict)
    for (agent, thread), stored in state.memories.items():
        memory[agent][thread] = stored
    return {
        "format": FORMAT,
        **overview(records, state),
        "verification_report": final.get("report"),
        "synthesis": final.get("synthesis"),
        "coordinator_decisions": _decisions(messages),
        "messages": messages,
        "agent_traces": _agent_traces(records, {message["id"]: message["type"] for message in messages}),
        "memory": memory,
    }


def _messages(records: Sequence[Record]) -> list[Record]:
    left = {record["turn"]: record["inbox"] for record in records if record["kind"] == "turn"}
    return [
        {
            **sent["message"],
            "routing_reason": sent["reason"],
            "queue_state": {**sent["queue"], "inbox_after_turn": left.get(sent["message"]["id"])},
        }
        for record in records
        for sent in record.get("sent", ())
    ]


def _decisions(messages: list[Record]) -> list[Record]:
    """One decision may travel in several messages."""
    decisions: dict[str | None, Record] = {}
    for message in messages:
        if decision := message["payload"].get("decision"):
            entry = decisions.setdefault(message["causation_id"], {**decision, "messages": []})
            entry["messages"].append(message["id"])
    return list(decisions.values())


def _agent_traces(records: Sequence[Record], types: dict[str, str]) -> dict[str, Record]:
    effects: defaultdict[str, list[Record]] = defaultdict(list)
    traces: dict[str, Record] = {
        role: {"id": policy["id"], "policy": policy, "usage": Counter(usage_of([])), "turns": []}
        for role, policy in records[0]["policies"].items()
    }
    for record in records:
        if record["kind"] in ("effect", "cancelled"):
            call = {key: record.get(key) for key in ("tool", "request", "outcome")}
            effects[record["turn"]].append({**call, "seconds": round(record["time"] - record["started"], 3)})
            traces[record["agent"]]["usage"].update(usage_of([record]))
        elif record["kind"] == "turn":
            turn = {
                "message": record["turn"],
                "type": types[record["turn"]],
                "thread": record["lane"],
                "seconds": round(record["time"] - record["started"], 3),
                "memory_read": record["reads"],
                "memory_written": record["writes"],
                "effects": effects[record["turn"]],
                "sent": [sent["message"]["id"] for sent in record["sent"]],
                "crash": record.get("crash"),
            }
            traces[record["agent"]]["turns"].append(turn)
    return traces
