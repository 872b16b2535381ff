"""Parquet and DuckDB files, whose columns have their types already."""

import shutil
import threading
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import duckdb

from mas.data.load import formats, limits
from mas.data.load.engine import cause, connect
from mas.data.load.manifest import Reference
from mas.data.load.names import column_names
from mas.data.load.raw import Label
from mas.data.load.store import Store
from mas.data.load.widening import widened
from mas.data.sql.quoting import literal, quote


def read_parquet(store: Store, path: Path) -> None:
    source = f"read_parquet({store.engine.file(path)}, hive_partitioning = false)"
    _copy(store.engine.connection, source, store.target)
    store.record(Label())


def read_duckdb(store: Store, path: Path) -> None:
    """A view is a stranger's SQL, so it runs in a connection of its own that can reach no other file."""
    # A copy can replay its log, and is not locked by a program that has the original open.
    copy = store.engine.scratch()
    shutil.copyfile(path, copy)
    if log := formats.logs_of(path).get(".wal"):
        shutil.copyfile(log, f"{copy}.wal")
    labels: list[Label] = []
    store.detach()
    with closing(connect(store.engine.scratch().with_suffix(".spill"))) as sealed:
        sealed.execute(f"ATTACH {literal(str(copy))} AS source (TYPE duckdb, READ_ONLY)")
        sealed.execute(f"ATTACH {literal(str(store.path))} AS store")
        sealed.execute("USE source; SET enable_external_access = false; SET lock_configuration = true")
        for schema, name, kind in sealed.execute(
            "SELECT table_schema, table_name, table_type FROM information_schema.tables "
            "WHERE table_catalog = 'source' ORDER BY ALL"
        ).fetchall():
            source, target = f"source.{quote(schema)}.{quote(name)}", f"store.t{len(labels)}"
            if kind != "VIEW":
                _copy(sealed, source, target)
            elif reason := _copy_view(sealed, source, target):
                store.note(f'the view "{name}" was not loaded: {reason}')
                continue
            labels.append(Label(_named(schema, name), references=tuple(_references(sealed, schema, name))))
    store.attach()
    for label in labels:
        store.record(label)


def _named(schema: str, table: str) -> str:
    return table if schema == "main" else f"{schema}_{table}"


def _copy(connection: duckdb.DuckDBPyConnection, source: str, target: str) -> None:
    found = connection.execute(f"FROM {source} LIMIT 0").description
    limits.check_width(len(found))
    names = column_names([column[0] for column in found])
    cells = ", ".join(
        f"{widened(str(column[1]))[1].format(f'#{place}')} AS {quote(name)}"
        for place, (column, name) in enumerate(zip(found, names, strict=True), 1)
    )
    connection.execute(f"CREATE TABLE {target} AS SELECT {cells} FROM {source}")


def _copy_view(connection: duckdb.DuckDBPyConnection, source: str, target: str) -> str | None:
    """Why the view could not be copied, if it could not."""
    timer = threading.Timer(limits.VIEW_SECONDS, connection.interrupt)
    timer.start()
    try:
        _copy(connection, source, target)
    except duckdb.InterruptException:
        return f"it ran past the limit of {limits.VIEW_SECONDS:g} s"
    except duckdb.Error as error:
        return cause(error)
    finally:
        timer.cancel()
    return None


def _references(connection: duckdb.DuckDBPyConnection, schema: str, table: str) -> Iterator[Reference]:
    keys = connection.execute(
        "SELECT constraint_column_names, referenced_table, referenced_column_names FROM duckdb_constraints() "
        f"WHERE database_name = 'source' AND schema_name = {literal(schema)} "
        f"AND table_name = {literal(table)} AND constraint_type = 'FOREIGN KEY' ORDER BY constraint_index"
    )
    for columns, parent, targets in keys.fetchall():
        for column, target in zip(columns, targets, strict=True):
            yield Reference(column=column, to_table=_named(schema, parent), to_column=target)
