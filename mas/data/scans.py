"""A table that is read from Parquet files where they lie."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from mas.data.s3 import S3Account
from mas.data.sql.quoting import literal

FILE = "mas_file"
"""In a cell's SQL, the location of the row's file."""


def can_scan(location: str) -> bool:
    """DuckDB would take some names for patterns, and cannot be given one that is not text."""
    return not re.search(r"[*?\[\ud800-\udfff]|\.gz$", location, re.IGNORECASE)


def explained(message: str) -> str:
    """DuckDB passes on the words of its Thrift reader, which name neither Parquet nor the file."""
    damaged = re.match(r"[\w ]*:? ?(?:don't know what type|TProtocolException)", message)
    return "A Parquet file is damaged: its footer can be read, but its rows cannot." if damaged else message


def listed(texts: Sequence[str | None]) -> str:
    return f"[{', '.join('NULL' if text is None else literal(text) for text in texts)}]"


@dataclass(frozen=True)
class FileGroup:
    """Files that have the same columns, of the same types, in the same order."""

    locations: tuple[str, ...]
    rows: tuple[int, ...]
    cells: tuple[str, ...]
    """SQL for each column of the table, with its name."""
    stored_as: tuple[str | None, ...]
    """For each column of the table, its name in the files."""

    def query(self, locations: Sequence[str]) -> str:
        source = f"read_parquet({listed(locations)}, hive_partitioning = false, filename = '{FILE}')"
        return f"SELECT {', '.join(self.cells)} FROM {source}"


@dataclass(frozen=True)
class Scan:
    groups: tuple[FileGroup, ...]
    account: S3Account | None = None
    """For files in S3."""

    @property
    def locations(self) -> list[str]:
        return [location for group in self.groups for location in group.locations]

    @property
    def sql(self) -> str:
        return " UNION ALL ".join(group.query(group.locations) for group in self.groups)
