"""Infers a mapping by code: first from the names of fields, then from their values."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

from mas.graph.formats.fields import Json, dig, nanoseconds
from mas.graph.mapping.mapping import Mapping

Path = tuple[str, ...]
Columns = dict[Path, list[Any]]

_WORDS = {
    "time": "created_at timestamp start_time started_at start time ts at when date",
    "end": "end_time ended_at finished_at end",
    "trace": "trace_id run_id session_id conversation_id task_id trace run session episode",
    "id": "id message_id step_id event_id span_id uuid",
    "parent": "parent_id parent parent_message_id reply_to in_reply_to caused_by",
    "subject": "agent_name agent sender actor speaker author from who source agent_id role",
    "receiver": "receiver recipient to",
    "type": "message_type event_type step_type action act kind type event operation op step",
    "tool": "tool_name tool",
    "tokens": "total_tokens tokens",
    "error": "error",
    "content": "content text message body output payload",
}
_PEOPLE = {"user", "human"}
_DEPTH = 6
_YEAR_2001 = 10**18


def merged_orchestrator(document: Any) -> Mapping | None:
    """The fields of its messages are not specified, so they are inferred too."""
    for top in ((), ("data",)):
        path = (*top, "orchestrator_traces", "messages")
        if isinstance(messages := dig(document, *path), list):
            fields, _ = _fields(_columns([m for m in messages if isinstance(m, dict)]), len(messages))
            fields.pop("trace", None)  # one export is one conversation, whatever runs it took
            subject = f'({fields.get("subject", "null")} // "unknown")'
            return _mapping(_jq(path) + "[]", fields | {"subject": subject})
    return None


def guess(document: Any) -> Mapping | None:
    """For the array that looks most like steps. A plain table, which has no actor or words, gets none."""
    best: tuple[tuple[int, int], Mapping] | None = None
    for selector, records in _arrays([document], "", 0):
        fields, named = _fields(_columns(records), len(records))
        told = "content" in fields and ("time" in fields or "subject" in named)
        acted = "subject" in named and ("time" in fields or "type" in named)
        if len(records) > 1 and fields.keys() & {"subject", "type"} and (told or acted):
            rank = (len(fields.keys() & {"time", "subject", "type", "content"}), len(records))
            if best is None or rank > best[0]:
                best = rank, _mapping(selector, fields)
    return best[1] if best else None


def _mapping(records: str, fields: dict[str, str]) -> Mapping:
    pairs = [f"{role}: {expression}" for role, expression in fields.items()]
    if records.count("[]") > 1 and "trace" not in fields:
        pairs.append('trace: ($path[:-2] | map(tostring) | join("/"))')  # each inner array is a trace
    return Mapping(records=records, step=f"{{{', '.join(pairs)}}}")


def _jq(path: Path) -> str:
    return "".join(
        f".{key}" if re.fullmatch(r"[A-Za-z_]\w*", key, re.ASCII) else f".{json.dumps(key)}" for key in path
    )


def _arrays(values: list[Any], selector: str, depth: int) -> Iterator[tuple[str, list[Json]]]:
    """Each array of objects. Arrays in the same place of sibling objects are pooled."""
    if depth > _DEPTH:
        return
    if items := [item for value in values if isinstance(value, list) for item in value]:
        each = "[]" if all(isinstance(value, list) for value in values) else "[]?"
        inner = (selector or ".") + each
        if all(isinstance(item, dict) for item in items):
            yield inner, items
        yield from _arrays(items, inner, depth + 1)
    held = [value for value in values if isinstance(value, dict)]
    for key in dict.fromkeys(k for value in held for k, v in value.items() if isinstance(v, list | dict)):
        yield from _arrays([value.get(key) for value in held], selector + _jq((key,)), depth + 1)


def _columns(records: list[Json]) -> Columns:
    """The values of each field, and of the fields one level down where that level is always an object."""
    columns: Columns = defaultdict(list)
    for record in records:
        for key, value in record.items():
            if value is not None and value != "":
                columns[key,].append(value)
    for (key,), values in sorted(columns.items()):
        if all(isinstance(value, dict) for value in values):
            for inner, item in (pair for value in values for pair in value.items() if pair[1] is not None):
                columns[key, inner].append(item)
    return dict(sorted(columns.items(), key=lambda column: (len(column[0]), column[0])))


def _fields(columns: Columns, count: int) -> tuple[dict[str, str], set[str]]:
    """The jq expression for each role, and the roles that a field's name gave away."""
    fields: dict[str, Path] = {}

    def whole(values: list[Any]) -> bool:
        return len(values) == count

    def ids() -> set[str]:
        return set(map(str, columns[fields["id"]])) if "id" in fields else set()

    def unique(values: list[Any]) -> bool:
        scopes = columns[fields["trace"]] if "trace" in fields else [None] * count
        return _short(values) and whole(values) and len(set(zip(scopes, values, strict=True))) == count

    tests: dict[str, Callable[[list[Any]], bool]] = {
        "time": lambda values: 2 * len(values) > count and _times(values),
        "end": _times,
        "trace": lambda values: whole(values) and _short(values) and len(set(values)) < count,
        "id": unique,
        "parent": lambda values: _short(values) and not whole(values) and set(map(str, values)) <= ids(),
        "subject": _labels,
        "receiver": _labels,
        "type": lambda values: 2 * len(values) > count and _labels(values),
        "tool": _labels,
        "tokens": lambda values: all(isinstance(value, int) for value in values),
    }

    def free() -> Columns:
        return {path: values for path, values in columns.items() if path not in fields.values()}

    subjects: list[Path] = []
    for role, words in _WORDS.items():
        test = tests.get(role, bool)
        spelled = [(_spelling(path), path) for path, values in free().items() if test(values)]
        fitting = [path for word in words.split() for name, path in spelled if name == word.replace("_", "")]
        if role == "subject":
            subjects = fitting
            fitting = [path for path in fitting if whole(columns[path])] or fitting
        if fitting:
            fields[role] = fitting[0]
    named = set(fields)
    for role in ("time", "id", "parent"):
        fitting = [path for path, values in free().items() if tests[role](values) and not _prose(values)]
        if role not in fields and fitting:
            fields[role] = fitting[0]
    recurring = [
        p for p, v in free().items() if whole(v) and _labels(v) and not _prose(v) and 1 < len(set(v)) < count
    ]
    recurring.sort(key=lambda path: (not _PEOPLE & set(columns[path]), len(set(columns[path]))))
    if not named & {"subject", "type"}:
        fields |= zip(("subject", "type"), recurring, strict=False)
    elif "subject" not in named and recurring and _PEOPLE & set(columns[recurring[0]]):
        fields["subject"] = recurring[0]
    if "content" not in fields and (said := [path for path, values in free().items() if _prose(values)]):
        fields["content"] = max(said, key=lambda path: sum(map(len, columns[path])))
    expressions = {role: _jq(path) for role, path in fields.items()}
    if subjects and subjects[0] != fields["subject"]:  # an agent's name, and a role where there is none
        expressions["subject"] = f"({_jq(subjects[0])} // {expressions['subject']})"
    return expressions, named


def _spelling(path: Path) -> str:
    key = path[0] if path[1:] == ("name",) else path[-1]
    return re.sub(r"[\W_]", "", key).lower()


def _times(values: list[Any]) -> bool:
    return all((nanoseconds(value) or 0) > _YEAR_2001 for value in values)


def _short(values: list[Any]) -> bool:
    return all(isinstance(value, str | int) and len(str(value)) <= 64 for value in values)


def _labels(values: list[Any]) -> bool:
    return _short(values) and all(isinstance(value, str) and value.count(" ") < 4 for value in values)


def _prose(values: list[Any]) -> bool:
    return all(isinstance(value, str) for value in values) and any(value.count(" ") > 1 for value in values)
