"""What each analyst is doing, in words for whoever watches. Only the bus knows, since turns wait there."""

from collections.abc import Sequence
from typing import NamedTuple

from mas.messages.base import Role

IDLE = "idle"
_WAITS = {
    "AskModel": "the model",
    "AskChild": "a child task",
    "LoadCatalog": "its data to load",
    "RunSql": "a query",
    "RunPython": "a Python program",
    "ReadDocument": "a document",
}
_LISTED = 12


class Activity(NamedTuple):
    """One inbox that is not empty."""

    role: Role
    task: str
    messages: tuple[str, ...]
    """Their types. The first is being handled."""
    since: float
    """When that turn began."""
    awaited: tuple[str, ...]
    """The tools that the turn waits for."""


class Status(NamedTuple):
    line: str
    """Of the turn that has taken longest."""
    turns: tuple[str, ...] = ()
    inbox: int = 0


def status_of(activities: Sequence[Activity]) -> Status:
    """It names tasks, types of messages and tools, and never anything of a question or the data."""
    if not activities:
        return Status(IDLE)
    first, *others = ordered = sorted(activities, key=lambda activity: activity.since)
    inbox = sum(len(activity.messages) for activity in activities)
    more = f" | {len(others)} more in progress" if others else ""
    turns = [
        _turn(each) + (f", then {', '.join(each.messages[1:])}" if each.messages[1:] else "")
        for each in ordered[:_LISTED]
    ]
    if len(ordered) > _LISTED:
        turns.append(f"and {len(ordered) - _LISTED} more")
    return Status(f"{_turn(first)} | inbox {inbox}{more}", tuple(turns), inbox)


def _turn(activity: Activity) -> str:
    task = "".join(c if c.isprintable() else "?" for c in activity.task[:60])
    awaited = " and ".join(dict.fromkeys(_WAITS.get(tool, tool) for tool in activity.awaited))
    return f"{task} {activity.messages[0]} " + (f"waits for {awaited}" if awaited else "is being handled")
