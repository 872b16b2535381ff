"""What analysts can learn about the data. Cell values travel as text, with None for NULL."""

from collections.abc import Iterable
from typing import Literal

from pydantic import model_validator

from mas.messages.base import Cells, Value
from mas.messages.corrections import Correction
from mas.messages.documents import Document
from mas.messages.layouts import Layout, Recipe, Region

Row = tuple[str | None, ...]


class Column(Value):
    name: str
    type: str
    nulls: int = 0
    distinct: int = 0
    """Exact in small tables, estimated in large ones."""
    low: Cells[str | None] = None
    high: Cells[str | None] = None
    frequent: Cells[tuple[str, ...]] = ()
    """The commonest values first, long ones clipped. All of them when there are few."""
    description: Cells[str] = ""
    """What it means, if its file or a data dictionary says."""
    unit: Cells[str | None] = None
    """Such as `$`, `%` or `kg`. 15% is stored as 15."""
    written: Cells[str | None] = None
    """SQL that turns the value `{v}` back into the file's text, for a query that treats it as text."""


class Table(Value):
    name: str
    source: str
    """The file, relative to the context."""
    digest: str
    """Changes whenever the content does."""
    rows: int
    columns: tuple[Column, ...]
    members: tuple[str, ...] = ()
    """For a family, the tables whose rows it holds. Its `source` is then a pattern."""
    describes: tuple[str, ...] = ()
    """For a data dictionary, the tables whose columns it defines."""
    notes: Cells[tuple[str, ...]] = ()
    """Its titles and footnotes."""
    layout: Layout | None = None
    """For a table of a sheet or a text file."""
    totals_of: str | None = None
    """The table from which these rows of totals were set aside."""
    sampled: bool = False
    """Its columns may have rare values that their profiles lack."""


NoticeKind = Literal["broken", "guess", "warning", "unread", "routine"]
"""The gravest first. A `broken` file and an `unread` one were left out; the second may hold no table."""


class Notice(Value):
    """Something to know about how files were read."""

    kind: NoticeKind
    text: Cells[str]
    sources: tuple[str, ...] = ()
    tables: tuple[str, ...] = ()
    """Those that it bears on. Without any, it may bear on every question."""
    column: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_line(cls, value: object) -> object:
        """Older journals hold a notice as its line."""
        return {"kind": "warning", "text": value} if isinstance(value, str) else value

    @property
    def line(self) -> str:
        named = ", ".join(self.sources[:3])
        if len(self.sources) > 3:
            named += f" and {len(self.sources) - 3:,} more"
        if self.kind in ("broken", "unread"):
            return f"{named} {'were' if len(self.sources) > 1 else 'was'} not loaded: {self.text}"
        return f"{named}: {self.text}" if named else self.text


def recipes_of(tables: Iterable[Table]) -> list[Recipe]:
    """For each page, the recipe that reads it as these tables were read."""
    pages: dict[tuple[str, str | None], list[Region]] = {}
    for table in tables:
        if table.layout:
            pages.setdefault((table.source, table.layout.sheet), []).append(table.layout.region)
    return [Recipe(file=file, sheet=sheet, tables=tuple(found)) for (file, sheet), found in pages.items()]


def primary(tables: Iterable[Table]) -> list[Table]:
    """Without those that repeat or describe others: a family's members, totals and data dictionaries."""
    tables = list(tables)
    members = {name for table in tables for name in table.members}
    return [table for table in tables if not (table.name in members or table.totals_of or table.describes)]


class Join(Value):
    """`table.column` refers to `to_table.to_column`."""

    table: str
    column: str
    to_table: str
    to_column: str
    declared: bool
    """A foreign key in the source, as opposed to an overlap of values."""


class Catalog(Value):
    dialect: str = "duckdb"
    identity: str | None = None
    """Whose view of the data this is, where the source has access control."""
    tables: tuple[Table, ...] = ()
    joins: tuple[Join, ...] = ()
    knowledge: str = ""
    """The text of `knowledge.md`."""
    documents: tuple[Document, ...] = ()
    unread: tuple[str, ...] = ()
    """Files that are neither tables nor documents, relative to the context. Each also has a notice."""
    notices: Cells[tuple[str, ...]] = ()
    """What a user and the team should know about how the files were read."""
    typed_notices: Cells[tuple[Notice, ...]] = ()
    """The first of the `notices`, as far as their source gives them a kind."""
    house_rules: str = ""
    """Those of `mas.toml`, in words. They may name today's date."""
    corrections: tuple[Correction, ...] = ()
    """What the user has taught about this data, the oldest first."""
    files: dict[str, str] = {}  # noqa: RUF012 - pydantic copies it
    """The SHA-256 of each file that was read, by which a resumed run knows its data."""

    @property
    def documentation(self) -> str:
        return (
            f"{self.knowledge}\n\n# House rules\n{self.house_rules}" if self.house_rules else self.knowledge
        )


class ValueMatch(Value):
    """Words of a question that name a value in a column."""

    phrase: str
    table: str
    column: str
    value: Cells[str]
    exact: bool
    """Equal apart from case, accents and script, as opposed to near in spelling or contained."""


class Result(Value):
    """What a query or program returned. The rows themselves are a blob in the run folder."""

    language: Literal["sql", "python"]
    code: str
    """What ran, after any output guard."""
    columns: tuple[str, ...]
    types: tuple[str, ...]
    rows: int
    """The true count, however short the preview."""
    preview: Cells[tuple[Row, ...]] = ()
    nulls: tuple[int, ...] = ()
    """For each column, how many values are NULL, NaN or infinite."""
    signature: str = ""
    """Equal for results that differ only in names, in row or column order, or by float noise."""
    column_signatures: tuple[str, ...] = ()
    """The same for each column by itself."""
    sources: tuple[str, ...] = ()
    """The workspace tables that it was computed from. Values that were typed in have none."""
    blob: str | None = None
    """SHA-256 of the whole result as CSV, when it was kept."""
    guards: tuple[str, ...] = ()
    """What the repairs and the output guards changed."""
    mended: bool = False
    """The query as it was written failed or misled, and code repaired it."""
    remarks: Cells[str] = ""
    """Why a result is empty, or what a program printed."""


class SavedTable(Value):
    """An intermediate result that the solver named. It lasts for one attempt."""

    name: str
    sql: str
    """Reads only tables of the data."""
    repairs: tuple[str, ...] = ()


class Probe(Value):
    """Something that the solver ran on the way to its answer, without its reasons."""

    language: Literal["sql", "python"]
    code: str
    seen: Cells[str]
    saved_as: str = ""
    """The name by which later probes read its result."""


class Flaw(Value):
    """A fault that the audit found in a query."""

    kind: Literal["absent_value", "fan_out", "cut_tie", "distinct", "no_source"]
    certain: bool
    """Shown on the data to change the result, as opposed to merely suspect."""
    summary: str
    """Names tables and columns, but no cell value."""
    evidence: Cells[str]
    """What was measured, and what would mend it."""


class Variant(Value):
    """A query under another reading of the question, such as `>=` for `>`."""

    reading: str
    sql: str
    changes_result: bool
    fair: bool = False
    """However the question is worded, a reader could have meant it."""
