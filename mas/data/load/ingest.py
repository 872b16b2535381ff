"""One source file -> one DuckDB file and its manifest."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import assert_never

import duckdb

from mas.data.load import (
    delimited,
    fixed_width,
    formats,
    jsonfile,
    listing,
    markup,
    native,
    sqlite,
    statistics,
    workbook,
)
from mas.data.load.engine import LoadEngine, cause
from mas.data.load.listing import DataFile
from mas.data.load.manifest import Manifest
from mas.data.load.store import Store
from mas.errors import DataError


def ingest(engine: LoadEngine, file: DataFile) -> tuple[Manifest, Path]:
    """The DuckDB file is closed, and lasts until the engine's next job."""
    with storing(engine, file.size) as store:
        read(store, file)
    return store.manifest(), store.path


@contextmanager
def storing(engine: LoadEngine, source_bytes: int) -> Iterator[Store]:
    """Starts a job. The engine's errors become `DataError`."""
    engine.sweep()
    try:
        store = Store(engine, source_bytes)
        store.attach()
        try:
            yield store
        finally:
            store.detach()
    except duckdb.Error as error:
        raise DataError(cause(error)) from error
    except RuntimeError as error:
        if str(error) == "Query interrupted":  # the engine's way of passing on Ctrl-C
            raise KeyboardInterrupt from None
        raise


def read(store: Store, file: DataFile) -> None:
    store.encoding, store.verbatim = file.encoding, file.verbatim
    store.directions = file.directions
    path = listing.unpack(file.path, file.member, store.engine.scratch()) if file.member else file.path
    kind = file.kind
    if kind == "workbook" and file.source.lower().endswith(".xls") and not formats.is_workbook(path):
        kind = "export"
    match kind:
        case "csv":
            delimited.read(store, path)
        case "text":
            fixed_width.read(store, path)
        case "export":
            markup.read_export(store, path)
        case "json":
            jsonfile.read(store, path)
        case "xml":
            markup.read_xml(store, path)
        case "parquet":
            native.read_parquet(store, path)
        case "workbook":
            workbook.read(store, path)
        case "statistics":
            statistics.read(store, path, Path(file.source).suffix.lower())
        case "database":
            engine = formats.database_engine(path)
            if engine is None:
                raise DataError("neither a SQLite nor a DuckDB database; it may be damaged or encrypted")
            (sqlite.read if engine == "sqlite" else native.read_duckdb)(store, path)
        case _:
            assert_never(kind)
