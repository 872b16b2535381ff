"""What the specialists find out, and the brief and plan that are built on it."""

from collections.abc import Collection
from typing import Literal

from mas.messages.base import Cells, Role, Value
from mas.messages.corrections import Correction
from mas.messages.data import Join, ValueMatch
from mas.messages.documents import Gap

QuestionKind = Literal["metadata", "records", "aggregation", "linking", "images", "open", "general"]


class Opinion(Value):
    analyst: Role
    confidence: float
    """The analyst's own claim. Team confidence does not rest on it."""
    risks: tuple[str, ...] = ()
    wants: Literal["proceed", "replan", "retry", "reject"] = "proceed"


class Disagreement(Value):
    topic: Literal["interpretation", "scope", "value", "result", "action"]
    severity: Literal["low", "medium", "high"]
    between: tuple[Role, ...]
    detail: str

    @property
    def meaningful(self) -> bool:
        return self.topic == "interpretation" and self.severity == "high"


class Reading(Value):
    """The question as the resolver understands it. What is empty is unknown."""

    restated: str
    kind: QuestionKind = "general"
    filters: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()
    grain: str = ""
    single_row: bool = False
    in_scope: bool = True
    restricted: bool = False
    rival_readings: tuple[str, ...] = ()


class Pick(Value):
    """The alternative of an answer that the person chose in its place."""

    language: Literal["sql", "python"]
    code: str
    assumptions: tuple[str, ...] = ()
    replaces: str = ""
    """The query of the answer whose place it takes."""


class Exchange(Value):
    """An earlier turn of a conversation."""

    question: str
    """As it stands alone."""
    filters: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()
    sql: str = ""
    asked_back: str = ""
    program: str = ""
    """In place of `sql`, where Python gave the answer."""
    types: tuple[str, ...] = ()
    rows: int = 0
    blob: str = ""
    """The rows of the answer, if there was one."""
    assumptions: tuple[str, ...] = ()
    alternatives: tuple[str, ...] = ()
    """When each holds, in the order in which the person saw them."""
    pick: Pick | None = None
    """Set only for the task that is to release it."""


class Stop(Value):
    """Why a person gets words instead of a table."""

    kind: Literal["ambiguous", "unanswerable", "restricted", "explanation"]
    text: str


class Passage(Value):
    """A line or block of `knowledge.md`, word for word."""

    number: int
    heading: str
    text: str
    about_field: bool = False


class FieldNote(Value):
    table: str
    column: str
    text: str


class ColumnCard(Value):
    name: str
    type: str
    meaning: str = ""
    profile: Cells[str] = ""


class TableCard(Value):
    name: str
    rows: int
    note: Cells[str] = ""
    columns: tuple[ColumnCard, ...]


class Grounds(Value):
    """The part of the data that a question is about, most relevant first."""

    tables: tuple[TableCard, ...] = ()
    joins: tuple[Join, ...] = ()
    join_notes: tuple[str, ...] = ()
    values: tuple[ValueMatch, ...] = ()
    others: tuple[str, ...] = ()
    """Tables left out, with their columns while there is room."""


class Finding(Value):
    id: str
    kind: Literal[
        "reading",
        "table",
        "join",
        "value",
        "rule",
        "passage",
        "remark",
        "notice",
        "ruling",
        "earlier",
        "correction",
    ]
    by: Role
    text: Cells[str]
    tables: tuple[str, ...] = ()
    """Of a notice, the tables that it bears on. Without any, it may bear on all."""


class Brief(Value):
    question: str
    reading: Reading | None = None
    findings: tuple[Finding, ...]
    grounds: Grounds
    corrections: tuple[Correction, ...] = ()
    """The user's own, which are among the findings too."""
    more_rules: int = 0
    """How many passages of `knowledge.md` were left out."""
    unread: tuple[str, ...] = ()
    missing: str = ""
    """What the question needs that, in the schema analyst's view, no table holds."""
    dialect: str = "duckdb"
    interactive: bool = False
    documents: tuple[str, ...] = ()
    pictures: bool = False
    """A table points to images, and there is an analyst to look at them."""
    gaps: tuple[Gap, ...] = ()
    pick: Pick | None = None

    def gaps_under(self, tables: Collection[str]) -> list[Gap]:
        """Those that bear on a result drawn from `tables`, the worst first."""
        return sorted(
            (g for g in self.gaps if not g.table or g.table in tables), key=lambda g: not g.blocking
        )


class Plan(Value):
    columns: tuple[str, ...] = ()
    grain: str = ""
    steps: tuple[str, ...] = ()
    cites: tuple[str, ...]
    thresholds: tuple[float, ...] = ()
    """The limits that the cited rules set."""
