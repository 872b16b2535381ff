"""An answer as it was saved, how it fits new data, and what has changed since."""

from collections.abc import Iterator
from typing import Literal

from mas.messages.base import Cells, Value
from mas.messages.caveats import Caveat
from mas.messages.charts import Chart
from mas.messages.data import Catalog, Row
from mas.messages.documents import Extracted
from mas.messages.layouts import PageCells, Recipe
from mas.messages.reports import Report
from mas.messages.verdicts import Candidate, Confidence

Consequence = Literal["fails", "doubt", "caveat"]
"""Of a mismatch: there is no answer; it is not approved; or the user is told."""


class SettledPage(Value):
    """A layout that the steward chose, with the cells that it saw."""

    recipe: Recipe
    cells: PageCells
    overruled: bool
    """Code had read the page otherwise."""


class Approval(Value):
    """What the team made of an answer when it was first given. A rerun of a rerun starts from the same."""

    approved: bool
    doubts: tuple[str, ...] = ()
    caveats: tuple[Caveat, ...] = ()
    flaws: tuple[str, ...] = ()
    """The summaries of those that the audit found, and the team let pass."""
    rules: Cells[tuple[str, ...]] = ()
    """What the user had taught."""
    knowledge: str = ""
    pages: tuple[SettledPage, ...] = ()
    quoted: tuple[str, ...] = ()
    """The documents from which the team was shown passages."""
    chart: Chart | None = None
    confidence: Confidence | None = None
    report: Report | None = None
    """With the figures that it was written for."""
    leads: tuple[str, ...] = ()
    """The keys of the patterns that code found."""


class Mismatch(Value):
    """A way in which the new data does not fit a saved answer."""

    kind: Literal["table", "column", "meaning", "layout", "document", "rule", "period", "query"]
    effect: Consequence
    text: str
    """Whole sentences that name files, tables and columns, but hold no cell."""
    evidence: Cells[str] = ""
    files: tuple[str, ...] = ()
    """Those in which it lies, if it lasts as long as they do."""

    @property
    def line(self) -> str:
        return f"{self.text} {self.evidence}".strip()


class SavedAnswer(Value):
    """All that a rerun takes from its parent."""

    version: Literal[1] = 1
    run: str
    task: str
    question: str
    """As it stands alone."""
    filters: tuple[str, ...] = ()
    assumption: str = ""
    answer: Candidate | None = None
    report: Report | None = None
    approval: Approval
    catalog: Catalog
    """Only the tables that were read have their columns."""
    extracted: tuple[Extracted, ...] = ()
    """The tables that were drawn from documents, and read."""
    mismatches: tuple[Mismatch, ...] = ()
    doubts: tuple[str, ...] = ()
    """Those of a parent that was itself a rerun."""

    def results(self) -> Iterator[Candidate]:
        if self.answer:
            yield self.answer
        if self.report:
            yield from (statement.result for statement in self.report.statements())


class Fit(Value):
    code: str
    """With the tables that now take the place of those that it named."""
    columns: tuple[tuple[str, str], ...] = ()
    """Those that it uses, each with its table as that was named before."""
    mismatches: tuple[Mismatch, ...] = ()


class FittedLayouts(Value):
    recipes: tuple[Recipe, ...] = ()
    unfitted: tuple[str, ...] = ()
    """Files with a page in doubt, which is unlike the one on which the steward overruled code."""


class RowChange(Value):
    before: Cells[Row | None] = None
    after: Cells[Row | None] = None
    """One side is None for a row that was added or removed."""


class ResultChange(Value):
    columns: tuple[str, ...]
    types: tuple[str, ...]
    keys: tuple[str, ...]
    """The columns by which rows were paired."""
    rows_before: int
    rows_after: int
    added: int = 0
    removed: int = 0
    changed: int = 0
    reordered: bool = False
    rows: tuple[RowChange, ...] = ()
    """The first that differ."""

    @property
    def same(self) -> bool:
        return not (self.added or self.removed or self.changed or self.reordered)


class TableChange(Value):
    name: str
    rows_before: int | None
    rows_after: int | None
    """None where the table is absent."""
    columns_added: tuple[str, ...] = ()
    columns_removed: tuple[str, ...] = ()


class Changes(Value):
    """What differs from the parent."""

    run: str
    task: str
    """The parent."""
    files_added: tuple[str, ...] = ()
    files_changed: tuple[str, ...] = ()
    files_removed: tuple[str, ...] = ()
    tables: tuple[TableChange, ...] = ()
    """Of those that were read."""
    mismatches: tuple[Mismatch, ...] = ()
    code_before: str = ""
    """Empty unless the code was changed, to read other tables."""
    result: ResultChange | None = None
    findings: dict[str, ResultChange] = {}  # noqa: RUF012 - pydantic copies it
    """For a report, by the id of each finding."""
    unsupported: int = 0
    """How many statements of a report were marked."""
