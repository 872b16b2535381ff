"""What a user should know before relying on an answer."""

from typing import Literal

from mas.messages.base import Cells, Role, Value
from mas.messages.verdicts import Candidate

CaveatKind = Literal["assumption", "reading", "data", "method"]


class Figures(Value):
    """The answer and its alternative in a few words each, taken from their cells by code."""

    answer: Cells[str]
    alternative: Cells[str]


class Caveat(Value):
    """Its author states no result. That stays in a blob, so a caveat can pass through the coordinator."""

    kind: CaveatKind
    text: str
    """Whole sentences. The reporter adds the figures."""
    by: Role
    condition: str = ""
    """When the alternative holds, as it reads after a figure: "if cancelled orders count"."""
    query: str = ""
    """The code that gives the alternative."""
    result: Candidate | None = None
    """The alternative. Its rows are kept, so that a user can choose it."""
    figures: Figures | None = None
    rule: str = ""
    """The id of the user's rule or example that it cites."""

    @classmethod
    def measured(
        cls, kind: CaveatKind, by: Role, condition: str, result: Candidate, finding: str = ""
    ) -> "Caveat":
        """A caveat with an alternative. `finding` says what is wrong, where the condition does not."""
        text = finding or f"The answer differs {condition}."
        return cls(kind=kind, text=text, by=by, condition=condition, query=result.code, result=result)


class RivalReading(Value):
    """Another fair reading of the question, which has yet to be run."""

    reading: str
    """As it reads after "if": "cancelled orders count"."""
    sql: str
