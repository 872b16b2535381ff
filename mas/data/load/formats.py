"""Which files are data, and of what kind."""

from pathlib import Path, PurePath
from typing import Literal

Format = Literal["csv", "text", "export", "json", "xml", "database", "parquet", "workbook", "statistics"]
"""`text` is delimited or in fixed columns. An `export` is text, HTML or XML under a workbook's name."""

_SUFFIXES: dict[Format, tuple[str, ...]] = {
    "csv": (".csv", ".tsv", ".tab", ".psv"),
    "text": (".dat", ".fwf", ".prn"),
    "json": (".json", ".jsonl", ".ndjson"),
    "xml": (".xml",),
    "database": (".db", ".db3", ".sqlite", ".sqlite3", ".s3db", ".duckdb", ".ddb"),
    "parquet": (".parquet", ".parq", ".pq"),
    "workbook": (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"),
    "statistics": (".dta", ".sav", ".zsav", ".por", ".sas7bdat", ".xpt"),
}
PARQUET_MARK = b"PAR1"
"""How a Parquet file begins. Hive, Trino and Athena give theirs no extension."""
LOGS = ("-wal", "-journal", ".wal")
"""Endings of the files beside a database that hold part of its content."""
UNCERTAIN: tuple[Format, ...] = ("text", "xml")
"""Many files with these extensions hold no table, and are none the worse for it."""


def _unzipped(path: PurePath) -> PurePath:
    return path.with_suffix("") if path.suffix.lower() == ".gz" else path


def stem(path: PurePath) -> str:
    return _unzipped(path).stem


def by_name(path: PurePath) -> Format | None:
    suffix = _unzipped(path).suffix.lower()
    return next((kind for kind, suffixes in _SUFFIXES.items() if suffix in suffixes), None)


def format_of(path: Path, *, chosen: bool) -> Format | None:
    """A `.txt` file in a folder is a document; one that the user has `chosen` by name is meant as a table."""
    suffix = _unzipped(path).suffix.lower()
    if kind := by_name(path):
        return kind
    if chosen and suffix == ".txt":
        return "text"
    if suffix or not path.is_file():
        return None
    with path.open("rb") as file:
        if file.read(len(PARQUET_MARK)) == PARQUET_MARK:
            return "parquet"
    return "database" if database_engine(path) else None


def is_workbook(path: Path) -> bool:
    """Whether it begins as a zip or OLE file does. Many programs save text under the name `.xls`."""
    with path.open("rb") as file:
        return file.read(4) in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def database_engine(path: Path) -> Literal["sqlite", "duckdb"] | None:
    with path.open("rb") as file:
        head = file.read(16)
    if head == b"SQLite format 3\0":
        return "sqlite"
    return "duckdb" if head[8:12] == b"DUCK" else None


def logs_of(database: Path) -> dict[str, Path]:
    real = database.resolve()
    beside = {ending: real.with_name(real.name + ending) for ending in LOGS}
    return {ending: log for ending, log in beside.items() if log.is_file() and log.stat().st_size}
