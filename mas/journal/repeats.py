"""Keeps a large value once in a journal, however many records hold it.

A repeat is written as null. The record's `same` lists each such place with that of the first copy. A place
is a path of keys and indices, and the first copy's begins with its record's `seq`.
"""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import pydantic_core

from mas.journal.records import Json

Place = tuple[str | int, ...]
_LEAST = 240
"""Bytes. A shorter value costs little more than the two paths."""
_DEPTH = 4
_WIDEST = 200
"""Items. The rows of a result are not worth comparing one by one."""


def with_contents(fields: Json, change: Callable[[Any, Place], Any]) -> Json:
    """A copy of a record with each payload, request, outcome and memory write changed."""
    changed: Json = {name: change(fields[name], (name,)) for name in ("request", "outcome") if name in fields}
    if "writes" in fields:
        changed["writes"] = {slot: change(v, ("writes", slot)) for slot, v in fields["writes"].items()}
    if "sent" in fields:
        changed["sent"] = []
        for n, sent in enumerate(fields["sent"]):
            payload = change(sent["message"]["payload"], ("sent", n, "message", "payload"))
            changed["sent"].append(sent | {"message": sent["message"] | {"payload": payload}})
    return fields | changed


class Repeats:
    def __init__(self) -> None:
        self._first: dict[bytes, Place] = {}

    def removed_from(self, fields: Json) -> Json:
        same: list[tuple[Place, Place]] = []

        def once(value: Any, place: Place, depth: int = _DEPTH) -> Any:
            text = b""
            if value and isinstance(value, dict | list | str):
                with suppress(ValueError):  # a lone surrogate
                    text = pydantic_core.to_json(value)
            if len(text) < _LEAST:
                return value
            if first := self._first.get(text):
                same.append((place, first))
                return None
            self._first[text] = (fields["seq"], *place)
            if not depth or isinstance(value, str) or len(value) > _WIDEST:
                return value
            if isinstance(value, list):
                return [once(item, (*place, n), depth - 1) for n, item in enumerate(value)]
            return {key: once(item, (*place, key), depth - 1) for key, item in value.items()}

        lean = with_contents(fields, once)
        return lean | {"same": same} if same else lean


def restore(fields: Json, records: Mapping[int, Json]) -> None:
    """Puts the repeats back, from `records` by `seq`. The copies are one object, so none may be changed."""
    for (*path, last), source in fields.pop("same", ()):
        holder: Any = fields
        value: Any = records
        for key in path:
            holder = holder[key]
        for key in source:
            value = value[key]
        holder[last] = value
