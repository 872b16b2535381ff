"""SQLite databases: every table and view, with its foreign keys."""

import io
import shutil
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import Any

from mas.data.load import formats, limits
from mas.data.load.manifest import Reference
from mas.data.load.raw import SAMPLE_ROWS, Cells, Label, Raw, stage
from mas.data.load.store import Store
from mas.data.sql.quoting import quote
from mas.encoding import detect, notices
from mas.errors import DataError

ARROW_BYTES = 2 << 20
"""Below this size, importing Arrow costs more than it saves."""
_AFFINITIES = {"INT": "BIGINT", "REAL": "DOUBLE", "FLOA": "DOUBLE", "DOUB": "DOUBLE", "NUM": "DOUBLE"}
_AFFINITIES |= {"DEC": "DOUBLE", "DATETIME": "TIMESTAMP", "TIMESTAMP": "TIMESTAMP", "DATE": "DATE"}


def read(store: Store, path: Path) -> None:
    try:
        uri = _untouchable(store, path)
        large = path.stat().st_size >= ARROW_BYTES
        with closing(sqlite3.connect(uri, uri=True)) as database:
            database.execute("PRAGMA trusted_schema = OFF")
            database.text_factory = partial(_text, store)
            for name, kind in _relations(database):
                label = Label(name, references=tuple(_references(database, name)))
                if kind != "table":
                    _add_view(store, database, name, label)
                elif not (large and _add_by_columns(store, database, uri, name, label)):
                    store.add(_by_rows(store, database, name), label)
    except sqlite3.Error as error:
        raise DataError(f"SQLite cannot read it ({error})") from error


def _untouchable(store: Store, path: Path) -> str:
    """A URI through which SQLite sees all that was committed, and writes nothing beside the file.

    Even a read-only connection creates `-shm` and `-wal` files, and an immutable one ignores the log.
    """
    if logs := formats.logs_of(path):
        copy = store.engine.scratch()
        shutil.copyfile(path, copy)
        for ending, log in logs.items():
            shutil.copyfile(log, f"{copy}{ending}")
        with closing(sqlite3.connect(copy)) as database:
            database.execute("PRAGMA journal_mode = DELETE")
        path = copy
    return f"{path.absolute().as_uri()}?mode=ro&immutable=1"


def _relations(database: sqlite3.Connection) -> list[tuple[str, str]]:
    # Before SQLite 3.37 this pragma gives nothing, and the inner tables of full-text indexes are loaded too.
    kinds = {row[1]: row[2] for row in database.execute("PRAGMA table_list")}
    listed = database.execute("SELECT name, type FROM sqlite_master WHERE type IN ('table', 'view')")
    return [
        (name, kinds.get(name, kind))
        for name, kind in listed.fetchall()
        if not name.startswith("sqlite_") and kinds.get(name) != "shadow"
    ]


def _references(database: sqlite3.Connection, table: str) -> Iterator[Reference]:
    keys = database.execute('SELECT seq, "table", "from", "to" FROM pragma_foreign_key_list(?)', [table])
    for place, parent, column, named in keys.fetchall():
        primary = "SELECT name FROM pragma_table_info(?) WHERE pk = ?"
        target = (named,) if named else database.execute(primary, [parent, place + 1]).fetchone()
        if target:
            yield Reference(column=column, to_table=parent, to_column=target[0])


def _add_view(store: Store, database: sqlite3.Connection, name: str, label: Label) -> None:
    """A view may be endless, or need a function that only its application has. The tables are still good."""
    deadline = time.monotonic() + limits.VIEW_SECONDS
    database.set_progress_handler(lambda: time.monotonic() > deadline, 10_000)
    try:
        store.add(_by_rows(store, database, name), label)
    except sqlite3.OperationalError as error:
        late = time.monotonic() > deadline
        reason = f"it ran past the limit of {limits.VIEW_SECONDS:g} s" if late else error
        store.note(f'the view "{name}" was not loaded: {reason}')
    finally:
        database.set_progress_handler(None, 0)


def _text(store: Store, content: bytes) -> str:
    """SQLite's text is UTF-8, but it stores whatever bytes it is given."""
    with suppress(UnicodeDecodeError):
        return content.decode()
    encoding = store.encoding or detect(io.BytesIO(content))
    for notice in notices(encoding):
        store.note(f"some text was {notice}")
    return content.decode(encoding, "replace")


def as_text(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bytes):
        with suppress(UnicodeDecodeError):
            if (text := value.decode()).isprintable():
                return text
        return f"\\x{value.hex()}"
    return repr(value)


def _declared(database: sqlite3.Connection, name: str) -> dict[str, str]:
    return dict(database.execute("SELECT name, upper(type) FROM pragma_table_xinfo(?)", [name]))


def _add_by_columns(store: Store, database: sqlite3.Connection, uri: str, name: str, label: Label) -> bool:
    """False, with nothing stored, for a short table or one that `_by_rows` alone reads faithfully."""
    cursor = database.execute(f"SELECT * FROM {quote(name)} LIMIT {SAMPLE_ROWS}")
    headers, sample = [column[0] for column in cursor.description], cursor.fetchall()
    if len(sample) < SAMPLE_ROWS:
        return False
    from mas.data.load import sqlitestream

    raw = Raw(headers, "", [list(map(as_text, row)) for row in sample])
    seen = [set(map(type, column)) - {type(None)} for column in zip(*sample, strict=True)]
    return sqlitestream.add(store, uri, name, raw, label, seen, _declared(database, name))


def _by_rows(store: Store, database: sqlite3.Connection, name: str) -> Raw:
    """Any cell may hold any type, so all pass through text and the column's type follows from its values."""
    cursor = database.execute(f"SELECT * FROM {quote(name)}")
    headers = [column[0] for column in cursor.description]
    numeric: set[int] = set()

    def rows() -> Iterator[Cells]:
        while batch := cursor.fetchmany(1024):
            columns = list(zip(*batch, strict=True))
            for index, column in enumerate(columns):
                types = set(map(type, column))
                if types & {int, float}:
                    numeric.add(index)
                if types - {str, type(None)}:
                    columns[index] = tuple(map(as_text, column))
            yield from zip(*columns, strict=True)

    raw = stage(store.engine, headers, rows())
    raw.strings = set(range(len(headers))) - numeric
    declared = _declared(database, name)
    for index, header in enumerate(headers):
        if kind := next(
            (kind for word, kind in _AFFINITIES.items() if word in declared.get(header, "")), None
        ):
            raw.declared[index] = kind
    return raw
