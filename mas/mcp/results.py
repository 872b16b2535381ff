"""What the tools return. It goes into a model's window, so every part has a limit."""

import json
from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict

from mas.messages.data import Row
from mas.words import clip

T = TypeVar("T")
MOST_ROWS = 1000
MOST_CHARS = 40_000
"""Of the rows in one result, and of the tables in one description."""
TEXT_CHARS = 2000
CELL_CHARS = 500
CODE_CHARS = 8000
MOST_NOTES = 20


class Result(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)


class Caveat(Result):
    kind: str
    """assumption, reading, data or method."""
    text: str
    query: str = ""
    """Gives the alternative that the text speaks of, if there is one."""
    rule: str = ""
    """The id of the user's own rule that it cites."""


class Rows(Result):
    query: str = ""
    language: str = "sql"
    columns: list[str] = []
    types: list[str] = []
    rows: list[list[str | None]] = []
    """As text, so that no digit is lost."""
    row_count: int | None = None
    """Of the whole result."""
    truncated: bool = False
    """Rows or columns were left out, or long cells were cut."""


class Queried(Rows):
    caveats: list[Caveat]


class Answered(Queried):
    status: str
    """approved; best_effort, with open doubts; rejected, with the reason or a question back; or failed."""
    summary: str
    confidence: float | None
    file: str | None
    """The whole result, as CSV."""
    run: str
    """The folder that `mas view` shows and `mas replay` checks."""
    task: str
    usage: dict[str, Any]


class Finding(Result):
    title: str
    text: str
    evidence: Rows
    caveats: list[Caveat]


class Reported(Result):
    status: str
    title: str
    conclusion: str
    findings: list[Finding]
    """The most important first."""
    caveats: list[Caveat]
    file: str
    """The whole report, as a page for a person."""
    run: str
    task: str
    usage: dict[str, Any]


class Explained(Result):
    before: float
    after: float
    change: float
    drivers: list[dict[str, Any]]
    """The best explanation first. Each has its `segment` and its `contribution` to the change."""
    remainder: float
    dimensions: list[str]
    """The columns that were searched."""
    query: str
    caveats: list[Caveat]


class Described(Result):
    dialect: str
    tables: list[dict[str, Any]]
    other_tables: list[str]
    """Those for which there was no room. Ask for one by its name."""
    joins: list[str]
    documents: list[str]
    rules: list[str]
    """The user's own rules and the house rules. Keep them in any query that you write."""
    caveats: list[Caveat]


def fitting(items: Iterable[T], chars: int) -> list[T]:
    """The first items, as many as fit in JSON."""
    kept = []
    for item in items:
        if (chars := chars - len(json.dumps(item, ensure_ascii=False)) - 2) < 0:
            break
        kept.append(item)
    return kept


def rows_of(result: Any, rows: Sequence[Row], chars: int = MOST_CHARS) -> Rows:
    """`result` has the code, columns, types and row count, and `rows` are its first."""
    width = len(fitting(([clip(name, 200), "type"] for name in result.columns), chars // 4))
    share = max(20, min(CELL_CHARS, chars // 2 // max(1, width)))
    shown = fitting(([cell and clip(cell, share) for cell in row[:width]] for row in rows), chars)
    return Rows(
        query=clip(result.code, CODE_CHARS),
        language=result.language,
        columns=[clip(name, 200) for name in result.columns[:width]],
        types=[clip(kind, 100) for kind in result.types[:width]],
        rows=shown,
        row_count=result.rows,
        truncated=len(shown) < result.rows or any(a != list(b) for a, b in zip(shown, rows, strict=False)),
    )


def caveats_of(caveats: Iterable[dict[str, Any]], chars: int = MOST_CHARS // 4) -> list[Caveat]:
    fields = [
        {name: clip(each.get(name) or "", TEXT_CHARS) for name in Caveat.model_fields} for each in caveats
    ]
    kept = [Caveat(**each) for each in fitting(fields[:MOST_NOTES], chars)]
    more = len(fields) - len(kept)
    return [*kept, Caveat(kind="method", text=f"{more} more caveats were left out.")] if more else kept


def remarks(kind: str, texts: Iterable[str]) -> list[dict[str, Any]]:
    return [{"kind": kind, "text": text} for text in texts if text]
