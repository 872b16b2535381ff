"""One source file -> one DuckDB file and its manifest."""

from pathlib import Path
from typing import assert_never

import duckdb

from mas.data.load import delimited, formats, jsonfile, native, sqlite, workbook
from mas.data.load.engine import LoadEngine, cause
from mas.data.load.manifest import Manifest
from mas.data.load.store import Store
from mas.errors import DataError


def ingest(
    engine: LoadEngine, path: Path, kind: formats.Format, encoding: str | None
) -> tuple[Manifest, Path]:
    """The DuckDB file is closed, and lasts until the engine's next job."""
    engine.sweep()
    try:
        store = Store(engine, path.stat().st_size, encoding)
        try:
            _read(store, path, kind)
        finally:
            store.detach()
    except duckdb.Error as error:
        raise DataError(cause(error)) from error
    except RuntimeError as error:
        if str(error) == "Query interrupted":  # the engine's way of passing on Ctrl-C
            raise KeyboardInterrupt from None
        raise
    return store.manifest(), store.path


def _read(store: Store, path: Path, kind: formats.Format) -> None:
    match kind:
        case "csv":
            delimited.read(store, path)
        case "json":
            jsonfile.read(store, path)
        case "parquet":
            native.read_parquet(store, path)
        case "workbook":
            workbook.read(store, path)
        case "database":
            engine = formats.database_engine(path)
            if engine is None:
                raise DataError("neither a SQLite nor a DuckDB database; it may be damaged or encrypted")
            (sqlite.read if engine == "sqlite" else native.read_duckdb)(store, path)
        case _:
            assert_never(kind)
