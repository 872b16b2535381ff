"""What loading hands to the workspace."""

import re
from dataclasses import dataclass
from pathlib import Path

from mas.data.scans import Scan
from mas.messages.data import Join, Notice, Table
from mas.messages.layouts import PageCells


def column_key(name: str) -> str:
    """Equal for the names that a family takes for one column, such as `Order ID` and `order_id`."""
    return re.sub(r"[\s_]+", "_", name.casefold())


@dataclass(frozen=True)
class StoredTable:
    table: Table
    """Under the name that the team uses, which is unique whatever the case."""
    database: Path | None
    """A DuckDB file in the cache. It never changes, and may be attached read-only by many at once.

    Tables from one source file, or from identical ones, share it.
    """
    stored_as: str
    """The table's name in that file's `main` schema."""
    scan: Scan | None = None
    """In place of a `database`, for Parquet. The table's columns are then not yet profiled."""

    @property
    def location(self) -> "Location":
        found = self.scan or self.database
        assert found
        return found if isinstance(found, Scan) else (found, self.stored_as)


Location = tuple[Path, str] | Scan
"""A DuckDB file and the table's name in it, or else Parquet."""


@dataclass(frozen=True)
class Sources:
    tables: tuple[StoredTable, ...]
    declared_joins: tuple[Join, ...] = ()
    knowledge: str = ""
    documents: tuple[str, ...] = ()
    unread: tuple[str, ...] = ()
    typed_notices: tuple[Notice, ...] = ()
    broken: tuple[str, ...] = ()
    """For each data file that is corrupt, unreadable or past a limit, the notice that says so."""
    unsure_pages: tuple[tuple[str, PageCells], ...] = ()
    """Each with its file."""

    @property
    def notices(self) -> tuple[str, ...]:
        return tuple(notice.line for notice in self.typed_notices)
