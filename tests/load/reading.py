"""Loads files and reads the stored tables back, as the workspace does."""

import sqlite3
from contextlib import closing
from dataclasses import dataclass

import duckdb
import openpyxl

from mas.data.load import load


@dataclass
class Loaded:
    names: list
    types: list
    rows: list
    notices: str

    def column(self, name):
        return [row[self.names.index(name)] for row in self.rows]


def read_all(path):
    sources = load(path, in_place=True)
    found = {}
    with duckdb.connect() as engine:
        for stored in sources.tables:
            if stored.scan:
                rows = engine.execute(stored.scan.sql).fetchall()
            else:
                engine.execute(f"ATTACH '{stored.database}' AS stored (READ_ONLY)")
                rows = engine.execute(f"FROM stored.{stored.stored_as}").fetchall()
                engine.execute("DETACH stored")
            assert stored.table.rows == len(rows)
            columns = stored.table.columns
            found[stored.table.name] = Loaded(
                [each.name for each in columns],
                [each.type for each in columns],
                rows,
                "\n".join(sources.notices),
            )
    return found


def read(path, content=None):
    """The only table of `path`, which is first written if there is `content`."""
    if content is not None:
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    (table,) = (table for name, table in read_all(path).items() if not name.endswith("_totals"))
    return table


def write_sqlite(path, script, rows=()):
    """`rows` go into the table `t`."""
    with closing(sqlite3.connect(path)) as database, database:
        database.executescript(f"PRAGMA synchronous = OFF; {script}")
        if rows:
            database.executemany(f"INSERT INTO t VALUES ({', '.join('?' * len(rows[0]))})", rows)
    return path


def write_workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
        for cell in (cell for row in sheet.iter_rows() for cell in row if isinstance(cell.value, str)):
            cell.data_type = "s"  # or text that begins with = would be saved as a formula
    book.save(path)
    return path
