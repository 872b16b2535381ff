"""What reviewers and the coordinator conclude."""

import re
from collections import Counter
from typing import Literal

from mas.messages.base import Cells, Role, Value, digest
from mas.messages.data import Result
from mas.messages.findings import Disagreement, Opinion

Status = Literal["approved", "best_effort", "rejected", "failed"]
Topic = Literal[
    "plan", "columns", "rows", "filter", "join", "rule", "cross_check", "reading", "source", "data"
]
"""An objection about `data` is to a measured defect. The solver may mend it, but it never bars approval."""
Scrutiny = Literal["code", "model", "query"]
"""How a result was judged, the weakest first. `query` means that a critic's own query gave it too."""
Escalation = Literal[
    "effort", "no_result", "objection", "approach", "cross_check", "solver_doubt", "stood_by"
]
"""What called for a plan, a retry, another attempt or a ruling."""
CheckName = Literal[
    "output_schema",
    "row_count",
    "column_count",
    "business_rules",
    "cross_validation",
    "confidence_calibration",
    "evidence",
    "supportability",
]
_SORTS = re.compile(r"(?i)\border\s+by\b|sort_values")


class Concern(Value):
    """An objection without its evidence, which is all that the coordinator is told."""

    by: Role
    topic: Topic
    summary: str
    blocking: bool


class Objection(Concern):
    evidence: Cells[str]

    def concern(self) -> Concern:
        return Concern(by=self.by, topic=self.topic, summary=self.summary, blocking=self.blocking)


class Check(Value):
    name: CheckName
    passed: bool
    blocking: bool = False
    """A failure that bars approval, as opposed to one that is released as a doubt."""
    detail: str = ""


class CheckReport(Value):
    checks: tuple[Check, ...]
    concerns: tuple[Concern, ...] = ()

    @property
    def barriers(self) -> list[str]:
        """What bars approval."""
        failed = [c.detail for c in self.checks if not c.passed and c.blocking]
        raised = [c.summary for c in self.concerns if c.blocking and c.topic != "data"]
        return list(dict.fromkeys(raised + failed))

    @property
    def defects(self) -> list[str]:
        """What is wrong with the data, that the solver should have the chance to mend."""
        return [c.summary for c in self.concerns if c.blocking and c.topic == "data"]

    @property
    def doubts(self) -> list[str]:
        failed = [c.detail for c in self.checks if not c.passed]
        return list(dict.fromkeys([c.summary for c in self.concerns] + failed))


class Candidate(Value):
    """A result without its rows."""

    language: Literal["sql", "python"]
    code: str
    columns: tuple[str, ...]
    types: tuple[str, ...]
    rows: int
    signature: str
    blob: str
    guards: tuple[str, ...] = ()
    sources: tuple[str, ...] = ()
    order: tuple[str, ...] = ()
    """A digest of each of the first rows, if the code sorts them."""
    column_signatures: tuple[str, ...] = ()

    @classmethod
    def of(cls, result: Result) -> "Candidate":
        order = [digest(sorted(map(str, row)))[:6] for row in result.preview if _SORTS.search(result.code)]
        return cls.model_validate({**result.model_dump(include=set(cls.model_fields)), "order": order})

    @property
    def is_sorted(self) -> bool:
        return self.rows > 1 and bool(_SORTS.search(self.code))

    @property
    def identity(self) -> str:
        """Equal only for the same rows in the same order. Where rows are withheld, the code stands for it."""
        return digest([self.signature, (self.order or self.code) if self.is_sorted else None])

    def confirms(self, other: "Candidate") -> bool:
        """The same rows and, if this one sorts them, in the same order."""
        return self.identity == other.identity if self.is_sorted else self.signature == other.signature

    def says_the_same(self, other: "Candidate") -> bool:
        """They agree, or one only has more columns than the other."""
        fewer, more = sorted((Counter(c.column_signatures) for c in (self, other)), key=Counter.total)
        return self.agrees_with(other) or (self.rows == other.rows and bool(fewer) and fewer < more)

    def agrees_with(self, other: "Candidate") -> bool:
        """The same rows, and not sorted in opposite directions. Ties may fall either way."""
        mine, theirs = self.order, other.order
        opposite = mine == theirs[::-1] != theirs if self.rows == len(mine) else not set(mine) & set(theirs)
        return self.signature == other.signature and not (mine and theirs and opposite)


class Decision(Value):
    checkpoint: Literal["understanding", "planning", "final"]
    action: Literal[
        "activate", "proceed", "replan", "retry", "attempt", "approve", "release", "reject", "fail"
    ]
    reason: str
    by: Literal["code", "model"] = "code"
    evidence: Escalation | None = None


class Confidence(Value):
    understanding: float
    planning: float
    execution: float
    verification: float
    overall: float


class Synthesis(Value):
    attempts: int
    agreeing: int
    """Attempts that reached the chosen result."""
    opinions: tuple[Opinion, ...]
    disagreements: tuple[Disagreement, ...]
    high_risk: bool
    """Approved over a barrier, or without the agreement that the effort calls for."""
