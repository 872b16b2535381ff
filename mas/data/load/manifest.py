"""What the cache knows about one source file. Nothing here depends on the file's name or place."""

from mas.messages.base import Value
from mas.messages.data import Column, Notice
from mas.messages.layouts import Layout, PageCells


class Reference(Value):
    """A foreign key, in the source's own names."""

    column: str
    to_table: str
    to_column: str


class Part(Value):
    """One table of a file."""

    stored_as: str
    slot: int | None = None
    """Its row, if it is a view of a batch."""
    name: str | None = None
    """The name that the file gives it, if it gives one."""
    section: str | None = None
    """Its sheet or key, in a file that has several."""
    rows: int
    columns: tuple[Column, ...]
    references: tuple[Reference, ...] = ()
    guessed: tuple[str, ...] = ()
    """Columns whose values could be read in another way, which its family may settle."""
    prefers_comma: bool = False
    notes: tuple[str, ...] = ()
    layout: Layout | None = None
    suffix: str | None = None
    """Ends the name of any but the first table of a page."""
    holds_totals: bool = False
    """Its rows sum up the part before it."""


class Manifest(Value):
    parts: tuple[Part, ...]
    notices: tuple[Notice, ...]
    unsure_pages: tuple[PageCells, ...] = ()
    values: tuple[tuple[str | None, ...], ...] = ()
    """For the keys of partitions, each one's type and then its value for each file."""
    batched: dict[str, "Manifest"] = {}  # noqa: RUF012 - pydantic copies it
    """For an entry that many small files share, each file's own manifest by its key."""
