"""What the parent and the child agree on."""

from typing import TypedDict

READY = b"\0ready\0"
"""Printed once the process is confined and its libraries are loaded. The program's clock starts there."""

REPORT = "mas-report.json"
RESULT = "mas-result.parquet"


class Rows(TypedDict):
    """What a query to a live database returned."""

    file: str
    """As CSV."""
    columns: list[str]
    types: list[str]
    sources: list[str]


class Database(TypedDict):
    tables: list[str]
    fetched: dict[str, Rows]
    """By the argument of `sql` or `table` that asks for them."""


class Job(TypedDict):
    code: str
    tables: dict[str, tuple[str, str]]
    """Workspace name -> the database file and the table's name in it, or no file and a query of Parquet."""
    database: Database | None
    parent: int
    packages: list[str]
    readable: list[str] | None
    """All that may be read outside the scratch folder. None when the child is not to confine itself."""
    cpu_seconds: int
    memory: int
    disk: int
