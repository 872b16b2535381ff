"""Every request that an agent can make of the world. The bus performs and journals each one."""

from functools import cache
from typing import Any, ClassVar, Generic, Literal, TypeVar

from pydantic import TypeAdapter

from mas.messages.analysis import Lead, Leads
from mas.messages.base import Value
from mas.messages.data import Catalog, Flaw, Result, Row, SavedTable, Table, ValueMatch, Variant
from mas.messages.defects import DataCheck
from mas.messages.documents import DocumentText, Extracted
from mas.messages.layouts import PageCells, Recipe
from mas.messages.reports import ChildAnswer
from mas.messages.reruns import Fit, FittedLayouts, ResultChange, SavedAnswer, SettledPage
from mas.messages.verdicts import Candidate
from mas.tools.model import Completion, Prompt

R = TypeVar("R")
FailureKind = Literal["data", "query", "budget", "overflow", "model"]


class ToolFailure(Exception):
    """An effect that did not succeed. It is journaled like one that did."""

    def __init__(self, kind: FailureKind, message: str, window: int | None = None) -> None:
        super().__init__(message)
        self.kind = kind
        self.message = message
        self.window = window
        """With an overflow, the model's real window, if its server named it."""


class Effect(Value, Generic[R]):
    returns: ClassVar[Any]


class Headroom(Value):
    calls: int
    tokens: int
    seconds: float
    exhausted: str = ""
    """The limit that has been reached, if any."""


class AskModel(Effect[Completion]):
    returns = Completion
    prompt: Prompt


class ReadBudget(Effect[Headroom]):
    returns = Headroom


class LoadCatalog(Effect[Catalog]):
    returns = Catalog


class MatchValues(Effect[tuple[ValueMatch, ...]]):
    returns = tuple[ValueMatch, ...]
    text: str


class RunSql(Effect[Result]):
    returns = Result
    sql: str
    keep: bool = False
    columns: tuple[str, ...] | None = None
    widen: bool = False
    """Whether casts that lose digits become casts to DOUBLE."""
    mend: bool = False
    saved: tuple[SavedTable, ...] = ()
    save_as: str | None = None
    """A name that must be free for the result."""


class RunPython(Effect[Result]):
    returns = Result
    code: str
    keep: bool = False
    saved: tuple[SavedTable, ...] = ()


class ReadRaw(Effect[tuple[str, ...]]):
    """Some lines or rows of a table's file, as they were saved."""

    returns = tuple[str, ...]
    name: str
    start: int


class Audit(Effect[tuple[Flaw, ...]]):
    returns = tuple[Flaw, ...]
    sql: str


class TryVariants(Effect[tuple[Variant, ...]]):
    returns = tuple[Variant, ...]
    sql: str
    only_fair: bool = False


class FindLeads(Effect[Leads]):
    returns = Leads
    goal: str


class FindDrivers(Effect[Lead]):
    returns = Lead
    table: str
    metric: str
    before: str
    after: str
    names: tuple[str, str, str]
    """Of the metric and the two periods, in words."""


class AskChild(Effect[ChildAnswer]):
    """Has the team answer a question as a task of its own, which is never paid for twice."""

    returns = ChildAnswer
    question: str


class CheckData(Effect[DataCheck]):
    """The defects that matter in the data under a result, which is given by these of its fields."""

    returns = DataCheck
    language: Literal["sql", "python"]
    code: str
    sources: tuple[str, ...]
    signature: str


class ReadRows(Effect[tuple[Row, ...]]):
    returns = tuple[Row, ...]
    blob: str
    limit: int


class Recall(Effect[dict[str, str]]):
    returns = dict[str, str]
    keys: tuple[str, ...]


class Remember(Effect[None]):
    returns = None
    notes: dict[str, str]


class ReadDocument(Effect[DocumentText]):
    returns = DocumentText
    source: str


class AddTable(Effect[None]):
    """Adds a table to this task's workspace, or replaces one that was added under its name."""

    returns = None
    table: Extracted


class ReadCells(Effect[PageCells]):
    """Of a page whose layout is in doubt."""

    returns = PageCells
    source: str
    sheet: str | None = None


class TryLayout(Effect[None]):
    """Fails, with the cause, if the recipe cannot be followed. It changes nothing."""

    returns = None
    recipe: Recipe


class SetLayout(Effect[None]):
    """From here on, this task reads the page by the recipe."""

    returns = None
    recipe: Recipe


class ReadSaved(Effect[SavedAnswer]):
    returns = SavedAnswer
    blob: str


class FitLayouts(Effect[FittedLayouts]):
    """Recipes for the pages in doubt, from those that were settled on earlier data. It changes nothing."""

    returns = FittedLayouts
    pages: tuple[SettledPage, ...]


class Refit(Effect[Fit]):
    """Saved code for today's tables. `before` are the tables of its day, of which it read `sources`."""

    returns = Fit
    language: Literal["sql", "python"]
    code: str
    sources: tuple[str, ...]
    question: str
    before: tuple[Table, ...]


class CompareRows(Effect[ResultChange]):
    returns = ResultChange
    before: Candidate
    after: Candidate


class ResolvePictures(Effect[tuple[str, ...]]):
    """The query's first column, if each value is a cell that the asker may read."""

    returns = tuple[str, ...]
    sql: str
    limit: int


class LoadPicture(Effect[str]):
    """The blob of a document's picture or, without a number, of the image that a cell points to."""

    returns = str
    source: str
    number: int | None = None


class ReadPicture(Effect[str]):
    """The text in such a picture, by OCR."""

    returns = str
    source: str
    number: int | None = None


class Transcribe(Effect[str]):
    returns = str
    source: str


EFFECTS: dict[str, type[Effect[Any]]] = {
    kind.__name__: kind
    for kind in (
        *(AskModel, ReadBudget, ReadRows, Recall, Remember),
        *(LoadCatalog, MatchValues, RunSql, RunPython, ReadRaw, Audit, TryVariants, CheckData),
        *(FindLeads, FindDrivers, AskChild),
        *(ReadCells, TryLayout, SetLayout),
        *(ReadSaved, FitLayouts, Refit, CompareRows),
        *(ReadDocument, AddTable, ResolvePictures, LoadPicture, ReadPicture, Transcribe),
    )
}


@cache
def _adapter(tool: str) -> TypeAdapter[Any]:
    return TypeAdapter(EFFECTS[tool].returns)


def succeeded(effect: Effect[R], value: R) -> dict[str, Any]:
    return {"value": _adapter(type(effect).__name__).dump_python(value, mode="json")}


def failed(kind: FailureKind, message: str, *, window: int | None = None) -> dict[str, Any]:
    return {"failure": {"kind": kind, "message": message} | ({"window": window} if window else {})}


def unwrap(effect: Effect[R], outcome: dict[str, Any]) -> R:
    """The value in a journaled outcome. Raises its ToolFailure, if it holds one."""
    if "failure" in outcome:
        raise ToolFailure(**outcome["failure"])
    value: R = _adapter(type(effect).__name__).validate_python(outcome["value"], extra="ignore")
    return value
