"""Parquet files -> tables that are queried where they lie. Only their footers are read here."""

import hashlib
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from mas.data.load import formats, limits
from mas.data.load.cache import Cache
from mas.data.load.entries import Entries, Entry
from mas.data.load.listing import DataFile
from mas.data.load.manifest import Manifest, Part
from mas.data.load.names import column_names
from mas.data.load.widening import widened
from mas.data.s3 import S3Account
from mas.data.scans import FILE, FileGroup, Scan, can_scan, listed
from mas.data.sql.quoting import literal, quote
from mas.errors import DataError
from mas.messages.base import digest
from mas.messages.data import Column

if TYPE_CHECKING:
    from mas.data.load.engine import LoadEngine

HASHED_BYTES = 64 << 20
"""Past this much Parquet in one context, a file is known by its size, time and end, and not read whole."""
_END_BYTES = 1 << 16


def stays(file: Path) -> bool:
    """Whether a file is queried where it lies."""
    try:
        return formats.format_of(file, chosen=False) == "parquet" and can_scan(str(file.absolute()))
    except OSError:
        return False


def versions(files: Sequence[Path]) -> dict[Path, str]:
    """For each file that can be read, a text that changes when it does."""
    cache, found = Cache(), {}
    whole = sum(os.path.getsize(file) for file in files if os.path.isfile(file)) <= HASHED_BYTES  # noqa: PTH113, PTH202
    for file in files:
        try:
            found[file] = cache.file_digest(file) if whole else _outline(file)
        except OSError:
            continue  # reading its footer will say why
    return found


def _outline(file: Path) -> str:
    stat = file.stat()
    with file.open("rb") as content:
        content.seek(max(0, stat.st_size - _END_BYTES))
        return hashlib.sha256(b"%d %d " % (stat.st_size, stat.st_mtime_ns) + content.read()).hexdigest()


def entries_of(entries: Entries, files: Sequence[DataFile], account: S3Account | None) -> list[Entry | str]:
    """As `Entries.of`, for files that have a `location`. Their columns are not yet profiled."""
    known = versions([file.path for file in files])
    # A stub tells only the size and time of its object.
    keys = [
        digest([known.get(file.path), *([account.endpoint, file.location] if account else [])])
        for file in files
    ]
    found: list[Entry | str] = []
    for file, key, footer in zip(files, keys, _footers(entries, files, keys, account), strict=True):
        try:
            found.append(footer if isinstance(footer, str) else _entry(file, key, footer, account))
        except DataError as error:
            found.append(str(error))
    return found


def _entry(file: DataFile, key: str, footer: Part, account: S3Account | None) -> Entry:
    limits.check_width(len(footer.columns))
    stored_as = tuple(column.name for column in footer.columns)
    if FILE in map(str.lower, stored_as):
        raise DataError(f"a column cannot be called {FILE}")
    columns, cells = [], []
    for place, (column, name) in enumerate(zip(footer.columns, column_names(stored_as), strict=True), 1):
        kind, sql = widened(column.type)
        columns.append(Column(name=name, type=kind))
        cells.append(f"{sql.format(f'#{place}')} AS {quote(name)}")
    part = footer.model_copy(update={"columns": tuple(columns)})
    group = FileGroup((file.location,), (footer.rows,), tuple(cells), stored_as)
    return Entry(key, Manifest(parts=(part,), notices=()), None, Scan((group,), account))


def _footers(
    entries: Entries, files: Sequence[DataFile], keys: Sequence[str], account: S3Account | None
) -> list[Part | str]:
    """With the files' own names and types. All at once, and by halves where that fails."""

    def build(engine: "LoadEngine") -> tuple[Manifest, Path]:
        return Manifest(
            parts=_read(engine, [file.location for file in files], account), notices=()
        ), engine.empty()

    try:
        return list(entries.derived(["footers", keys], build).manifest.parts) if files else []
    except DataError as error:
        if len(files) == 1:
            return [
                " ".join(
                    str(error).replace(f"'{files[0].location}'", "").replace(files[0].location, "").split()
                )
            ]
    half = len(files) // 2
    return [
        *_footers(entries, files[:half], keys[:half], account),
        *_footers(entries, files[half:], keys[half:], account),
    ]


def _read(engine: "LoadEngine", locations: Sequence[str], account: S3Account | None) -> tuple[Part, ...]:
    with engine.reading(account):
        names = listed(locations)
        rows = dict(engine.run(f"SELECT file_name, num_rows FROM parquet_file_metadata({names})"))
        schemas = dict(
            engine.run(
                "SELECT file_name, "
                "sum(hash(column_id, name, type, num_children, repetition_type, duckdb_type)) "
                f"FROM parquet_schema({names}) GROUP BY 1"
            )
        )
        described = {}
        for location in locations:
            if schemas[location] not in described:
                found = engine.run(
                    f"DESCRIBE FROM read_parquet({literal(location)}, hive_partitioning = false)"
                )
                described[schemas[location]] = tuple(Column(name=name, type=kind) for name, kind, *_ in found)
    return tuple(Part(stored_as="", rows=rows[each], columns=described[schemas[each]]) for each in locations)
