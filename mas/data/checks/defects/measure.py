"""A column that a query reads as numbers, though it may be stored as text."""

from collections.abc import Callable
from dataclasses import dataclass

from mas.data.checks.defects.subject import Subject, Suspect, is_text
from mas.data.checks.defects.usage import ColumnUse
from mas.messages.data import Column
from mas.messages.defects import DefectKind


@dataclass(frozen=True)
class Measure:
    subject: Subject
    column: Column
    value: str
    """SQL for it as a float."""

    @property
    def use(self) -> ColumnUse:
        return self.subject.use_of(self.column)

    @property
    def sample(self) -> list[float | None]:
        return [] if is_text(self.column) else self.subject.sample.get(self.column, [])

    def flags(self, test: Callable[[float], bool]) -> list[bool | None]:
        return [None if value is None else test(value) for value in self.sample]

    def is_explained(self, test: Callable[[float], bool]) -> bool:
        """Whether a label marks these rows as a kind of their own, as "refund" does negative amounts."""
        return self.subject.explains(self.flags(test)) is not None

    def replacing(
        self, kind: DefectKind, where: str, value: str, *, problem: str, examples: str, condition: str
    ) -> Suspect:
        if is_text(self.column):
            value = f"CAST({value} AS VARCHAR)"
        return self.subject.replacing(
            kind, self.column, where, value, problem=problem, examples=examples, condition=condition
        )
