"""What an audit observes, and how observations add up to a grade."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from pydantic import BaseModel

Grade = Literal["pass", "partial", "fail", "not exercised"]
_EXAMPLES = 3


class Citation(BaseModel):
    task: str
    messages: list[str]
    note: str


class Observation(NamedTuple):
    clause: str | None
    """What it shows, or None for a breach."""
    messages: list[str]
    note: str


def breach(note: str, *messages: str) -> Observation:
    return Observation(None, list(messages), note)


class Clause(BaseModel):
    text: str
    count: int = 0
    examples: list[Citation] = []


class Criterion(BaseModel):
    name: str
    grade: Grade = "not exercised"
    clauses: list[Clause]
    breaches: list[Citation] = []

    def weigh(self, task: str, observations: Iterable[Observation]) -> None:
        """One breach fails the criterion. It passes once every clause has been seen."""
        clauses = {clause.text: clause for clause in self.clauses}
        for text, messages, note in observations:
            if text is None:
                self.breaches.append(Citation(task=task, messages=messages, note=note))
                continue
            clause = clauses[text]
            clause.count += 1
            if len(clause.examples) < _EXAMPLES:
                clause.examples.append(Citation(task=task, messages=messages, note=note))
        seen = [clause.count > 0 for clause in self.clauses]
        self.grade = (
            "fail" if self.breaches else "pass" if all(seen) else "partial" if any(seen) else "not exercised"
        )
