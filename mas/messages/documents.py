"""Documents, and the tables that are drawn from them."""

from typing import Literal

from mas.messages.base import Cells, Value

ValueType = Literal["text", "number", "date", "category"]


class Document(Value):
    source: str
    """The file, relative to the context."""
    kind: Literal["text", "image", "video"]
    digest: str


class QuotedCell(Value):
    """A cell, and the span of the document's text that supports it."""

    value: Cells[str | None]
    start: int = 0
    end: int = 0
    quote: Cells[str] = ""


class Extracted(Value):
    name: str
    source: str
    columns: tuple[str, ...]
    types: tuple[ValueType, ...]
    rows: tuple[tuple[QuotedCell | None, ...], ...]


class DocumentText(Value):
    text: Cells[str] = ""
    grids: tuple[Extracted, ...] = ()
    """What is already a table, as text and under its title."""
    pictures: tuple[str, ...] = ()
    """The labels of the image, the scanned pages or the key frames."""
    notices: tuple[str, ...] = ()


class Transcript(Value):
    """What could be seen and heard in a file."""

    source: str
    text: Cells[str]
    unread: str = ""
    """What could not, and why."""


class Gap(Value):
    """Evidence that is missing."""

    detail: str
    table: str = ""
    """The only table that it affects, if there is one."""
    blocking: bool = False
    """An answer that rests on it cannot be approved."""
    until_retried: bool = False
    """It comes of a request that failed, so the reply to a later request closes it."""
