"""Many small files -> one DuckDB file.

A query costs more than reading a small file does, so the values of all the files are converted
together, one query for each way of writing them. Each table is a row of `TABLE`, behind a view.
"""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import duckdb

from mas.data.load.convert import Conversion
from mas.data.load.engine import LoadEngine
from mas.data.load.ingest import read, storing
from mas.data.load.listing import DataFile
from mas.data.load.manifest import Manifest
from mas.data.load.profile import profile_values
from mas.data.load.raw import Label, Raw, stage
from mas.data.load.store import Store
from mas.data.sql.quoting import quote
from mas.errors import DataError
from mas.messages.data import Column

TABLE = "batch"
"""Has the columns `slot` and `lines`. A line is a list of cells, as the engine prints them."""

_Converted = dict[str | None, tuple[int, str | None]]
"""For each text, its value's place in their order, and that value as printed."""


def cells(columns: Sequence[Column]) -> list[str]:
    """SQL for each column of a `line`."""
    return [f"line[{place}]::{column.type}" for place, column in enumerate(columns, 1)]


@dataclass
class _Waiting:
    raw: Raw
    label: Label
    conversion: Conversion
    columns: dict[int, tuple[str, list[str | None]]] = field(default_factory=dict)
    """The SQL that converts each column, and its cells. Empty if the table needs a query of its own."""


class _Deferred(Store):
    """Takes a file's tables without writing them."""

    def __init__(self, engine: LoadEngine) -> None:
        super().__init__(engine, 0)
        self.waiting: list[_Waiting] = []

    def write(self, raw: Raw, label: Label) -> None:
        table = _Waiting(raw, label, Conversion(raw))
        if raw.complete and not raw.native and not raw.declared:
            for index in table.conversion.kept:
                texts = [row[index] if index < len(row) else None for row in raw.sample]
                table.columns[index] = table.conversion.sql(index, cell="c0", misfit="NULL"), texts
        self.waiting.append(table)


def ingest_batch(engine: LoadEngine, files: Mapping[str, DataFile]) -> tuple[Manifest, Path]:
    """The manifest has one for each key of `files`, apart from those that cannot be read."""
    with storing(engine, 0) as store:
        read_files = {}
        for key, file in files.items():
            with suppress(DataError, OSError, duckdb.Error):
                read(deferred := _Deferred(engine), file)
                read_files[key] = deferred
        converted = _convert(engine, [table for each in read_files.values() for table in each.waiting])
        engine.run(f"CREATE TABLE store.{TABLE} (slot INTEGER, lines VARCHAR[][])")
        writer = _Writer(store, converted)
        manifests = {}
        for key, deferred in read_files.items():
            store.take_over(deferred)
            for table in deferred.waiting:
                writer.write(table)
            manifests[key] = store.manifest()
        writer.finish()
    return Manifest(parts=(), notices=(), batched=manifests), store.path


def _convert(engine: LoadEngine, tables: Sequence[_Waiting]) -> dict[str, _Converted]:
    texts: defaultdict[str, set[str | None]] = defaultdict(set)
    for table in tables:
        for sql, own in table.columns.values():
            texts[sql].update(own)
    converted = {}
    for sql, distinct in texts.items():
        listed = list(distinct)
        source = stage(engine, ["", ""], ([text, str(n)] for n, text in enumerate(listed))).source
        found = engine.run(
            f"SELECT c1::INTEGER, v::VARCHAR FROM (SELECT c1, {sql} AS v FROM {source}) ORDER BY v"
        )
        converted[sql] = {listed[number]: (rank, value) for rank, (number, value) in enumerate(found)}
    return converted


class _Writer:
    def __init__(self, store: Store, converted: Mapping[str, _Converted]) -> None:
        self._store = store
        self._converted = converted
        self._lines: list[bytes] = []
        self._views: list[str] = []
        self._type_name = cache(lambda kind: str(store.engine.connection.sqltype(kind)))

    def write(self, table: _Waiting) -> None:
        store, conversion = self._store, table.conversion
        columns, values = [], []
        for index, (sql, texts) in table.columns.items():
            ranked = [self._converted[sql][text] for text in texts]
            lost = (text for text, (_, value) in zip(texts, ranked, strict=True) if value is None)
            if not all(conversion.is_missing(index, text) for text in lost):
                break  # such as 30 February, which only the engine can tell from a date
            columns.append(
                profile_values(conversion.names[index], self._type_name(conversion.type(index)), ranked)
            )
            values.append([value for _, value in ranked])
        if not columns or len(columns) < len(table.columns):
            store.write(table.raw, table.label)
            return
        slot = len(self._lines)
        self._lines.append(json.dumps({"slot": slot, "lines": list(zip(*values, strict=True))}).encode())
        named = ", ".join(
            f"{cell} AS {quote(c.name)}" for cell, c in zip(cells(columns), columns, strict=True)
        )
        self._views.append(
            f"CREATE VIEW {store.target} AS SELECT {named} "
            f"FROM (SELECT unnest(lines) AS line FROM {TABLE} WHERE slot = {slot})"
        )
        store.describe(table.label, len(table.raw.sample), tuple(columns), conversion, slot=slot)

    def finish(self) -> None:
        engine = self._store.engine
        path = engine.scratch()
        path.write_bytes(b"\n".join(self._lines))
        engine.run(
            f"INSERT INTO store.{TABLE} FROM read_json({engine.file(path)}, format = 'newline_delimited', "
            "columns = {slot: 'INTEGER', lines: 'VARCHAR[][]'}, hive_partitioning = false)"
        )
        engine.run(";".join(["BEGIN", *self._views, "COMMIT"]))
