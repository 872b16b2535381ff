"""An agent's working memory for one task and thread."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, Generic, TypeVar

from pydantic import TypeAdapter

T = TypeVar("T")


class Slot(Generic[T]):
    """A named place in memory, and the type that it holds."""

    def __init__(self, name: str, kind: type[T]) -> None:
        self.name = name
        self._kind = kind

    @cached_property
    def adapter(self) -> TypeAdapter[T]:
        return TypeAdapter(self._kind)

    def read(self, stored: Any) -> T:
        """Other code may have stored it, with a field that has since gone."""
        return self.adapter.validate_python(stored, extra="ignore")


class Memory:
    """One turn's view. Values are stored as JSON, so what is journaled is exactly what is remembered."""

    def __init__(self, stored: Mapping[str, Any]) -> None:
        self._stored = stored
        self.reads: set[str] = set()
        """Slots in which this turn found something from an earlier one."""
        self.writes: dict[str, Any] = {}
        self.slots: dict[str, Slot[Any]] = {}
        """Those that were written."""

    def get(self, slot: Slot[T]) -> T | None:
        if slot.name in self.writes:
            return slot.adapter.validate_python(self.writes[slot.name])
        if slot.name not in self._stored:
            return None
        self.reads.add(slot.name)
        return slot.read(self._stored[slot.name])

    def __getitem__(self, slot: Slot[T]) -> T:
        value = self.get(slot)
        if value is None:
            raise KeyError(f"nothing is remembered as {slot.name!r}")
        return value

    def __setitem__(self, slot: Slot[T], value: T) -> None:
        self.slots[slot.name] = slot
        self.writes[slot.name] = slot.adapter.dump_python(value, mode="json")
