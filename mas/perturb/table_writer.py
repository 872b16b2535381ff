"""Writes a task's tables out again, reordered or in another format, and proves that nothing else changed."""

from contextlib import suppress
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import duckdb

from mas.data.load import load
from mas.data.load.engine import connect
from mas.data.sources import StoredTable
from mas.data.sql.quoting import literal, quote
from mas.errors import DataError

_OPTIONS = {"csv": "FORMAT csv, HEADER", "json": "FORMAT json, ARRAY true", "parquet": "FORMAT parquet"}


class Writer:
    def __enter__(self) -> "Writer":
        self._spill = TemporaryDirectory()
        self._engine = connect(Path(self._spill.name))
        self._attached: dict[Path, str] = {}
        return self

    def __exit__(self, *_: object) -> None:
        self._engine.close()
        self._spill.cleanup()

    def rewrite(
        self,
        stored: StoredTable,
        folder: Path,
        formats: list[str],
        *,
        rows: Random | None,
        columns: Random | None,
    ) -> None:
        """In the first of `formats` that loads back with the same name, types and rows. Raises DataError."""
        table, names = stored.table, [quote(column.name) for column in stored.table.columns]
        order = columns.sample(names, len(names)) if columns else names
        order = order[::-1] if columns and order == names else order
        query = f"SELECT {', '.join(order)} FROM {self._name(stored)}{_shuffled(rows) if rows else ''}"
        for form in formats:
            with suppress(DataError, duckdb.Error):
                file = self._write(query, folder, table.name, form)
                with suppress(DataError, duckdb.Error):
                    if self._same(stored, load(file).tables, ", ".join(names)):
                        return
                file.unlink()
        raise DataError(f"the table {table.name} cannot be written out again without changing it")

    def distract(self, stored: StoredTable, folder: Path, name: str, random: Random) -> None:
        """A table with the columns of a real one, and half of its rows."""
        query = f"FROM {self._name(stored)}{_shuffled(random)} LIMIT {min(1000, stored.table.rows // 2 or 1)}"
        self._write(query, folder, name, "parquet")

    def _write(self, query: str, folder: Path, name: str, form: str) -> Path:
        file = folder / f"{name}.{form}"
        if file.parent != folder or file.exists():
            raise DataError(f"a table cannot be written as {file.name}")
        self._engine.execute(f"COPY ({query}) TO {literal(str(file.absolute()))} ({_OPTIONS[form]})")
        return file

    def _name(self, stored: StoredTable) -> str:
        assert stored.database
        if stored.database not in self._attached:
            alias = self._attached[stored.database] = f"source_{len(self._attached)}"
            self._engine.execute(f"ATTACH {literal(str(stored.database))} AS {alias} (READ_ONLY)")
        return f"{self._attached[stored.database]}.main.{quote(stored.stored_as)}"

    def _same(self, old: StoredTable, found: tuple[StoredTable, ...], names: str) -> bool:
        def outline(stored: StoredTable) -> object:
            return stored.table.name, stored.table.rows, {c.name: c.type for c in stored.table.columns}

        if [outline(stored) for stored in found] != [outline(old)]:
            return False
        sides = (f"SELECT {names} FROM {self._name(stored)}" for stored in (old, *found))
        return not self._engine.execute(f"{' EXCEPT ALL '.join(sides)} LIMIT 1").fetchall()


def _shuffled(random: Random) -> str:
    return f" ORDER BY hash(row_number() OVER () - 1 + {random.getrandbits(32)})"
