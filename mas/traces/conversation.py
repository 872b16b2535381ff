"""A task's messages, in a line each."""

from collections.abc import Collection
from typing import Any

from mas.journal.history import History
from mas.journal.records import Json, Message

# What passes along unchanged, or is bookkeeping, would crowd out what a message adds.
_CARRIED = ("plan", "opinion", "opinions", "question", "brief")
_TELLING = (
    ("action", "reason"),
    ("code", "rows"),
    ("analyst", "wants", "confidence"),
    ("name", "detail"),
    ("summary",),
    ("id",),
    ("name",),
    ("text",),
)


def selected(history: History, agents: Collection[str] = (), types: Collection[str] = ()) -> list[Message]:
    """The messages to or from any of `agents`, of any of `types`. An empty filter lets all pass."""
    kinds = {kind.casefold() for kind in types}
    return [
        message
        for message in history.messages.values()
        if (not agents or message.sender in agents or message.receiver in agents)
        and (not kinds or message.type.casefold() in kinds)
    ]


def gist(payload: Json) -> str:
    """The payload without its empty fields, and with its own content first."""
    own = {name: value for name, value in payload.items() if name not in _CARRIED}
    return _said(own | {name: payload[name] for name in _CARRIED if name in payload})


def _said(value: Any) -> str:
    if isinstance(value, list):
        return "; ".join(filter(None, map(_said, value)))
    if not isinstance(value, dict):
        return "" if value is None else " ".join(str(value).split())
    if value.get("passed") is True:
        return ""
    if names := next((names for names in _TELLING if value.keys() >= set(names)), None):
        return ", ".join(f"{value[name]} row(s)" if name == "rows" else _said(value[name]) for name in names)
    return " | ".join(f"{name}: {text}" for name, item in value.items() if (text := _said(item)))
