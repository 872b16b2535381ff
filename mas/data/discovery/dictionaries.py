"""Finding the tables that only say what the columns of other tables mean."""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import PurePosixPath

from mas.data.errors import EngineError, TimeUp
from mas.data.sql.cursor import Cursor
from mas.data.sql.quoting import quote
from mas.messages.data import Column, Table
from mas.words import clip

_MAX_ROWS = 5000
_MAX_COLUMNS = 15
_MAX_CHARS = 600
_FIELD = re.compile(
    r"(?i)col|field|var|attrib|name|feature|element|header|key|item|term|feld|spalte|champ|字段"
)
_MEANING = re.compile(r"(?i)descr|defin|meaning|label|expla|comment|note|beschreib|bedeut|说明|含义|描述")
_TITLE = re.compile(
    r"(?i)dictionar|code_?book|glossar|metadata|schema|readme|definition|variables|fields|columns"
)

_Meanings = dict[tuple[str, str], str]


def applied(cursor: Cursor, tables: Sequence[Table]) -> tuple[Table, ...]:
    """The tables, with each dictionary marked, and its definitions on the columns that they describe."""
    homes: defaultdict[str, list[tuple[Table, Column]]] = defaultdict(list)
    for table in tables:
        for column in table.columns:
            homes[_key(column.name)].append((table, column))
    meanings: _Meanings = {}
    describes = {}
    with suppress(TimeUp):
        for table in tables:
            with suppress(EngineError):
                if found := _definitions(cursor, table, homes):
                    meanings = found | meanings
                    describes[table.name] = tuple(dict.fromkeys(name for name, _ in found))
    if not meanings:
        return tuple(tables)
    return tuple(_described(table, meanings, describes.get(table.name, ())) for table in tables)


def _described(table: Table, meanings: _Meanings, describes: tuple[str, ...]) -> Table:
    columns = tuple(
        column.model_copy(update={"description": meanings.get((table.name, column.name), column.description)})
        for column in table.columns
    )
    return table.model_copy(update={"columns": columns, "describes": describes})


def _key(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())


def _definitions(cursor: Cursor, table: Table, homes: dict[str, list[tuple[Table, Column]]]) -> _Meanings:
    texts = [column for column in table.columns if column.type == "VARCHAR" and column.distinct]
    if not (len(texts) > 1 and table.rows <= _MAX_ROWS and len(table.columns) <= _MAX_COLUMNS):
        return {}
    announced = _TITLE.search(table.name) or (
        any(_FIELD.search(c.name) for c in texts) and any(_MEANING.search(c.name) for c in texts)
    )
    if not announced or not any(_key(value) in homes for column in texts for value in column.frequent):
        return {}
    cells = ", ".join(f"{quote(column.name)}::VARCHAR" for column in table.columns)
    rows = cursor.rows(f"SELECT {cells} FROM {quote(table.name)}")

    def named(place: int) -> int:
        keys = (_key(row[place] or "") for row in rows)
        return sum(any(owner is not table for owner, _ in homes.get(key, ())) for key in keys if key)

    field = max(range(len(table.columns)), key=named)
    if named(field) < max(2, len(rows) / 2):
        return {}
    owners = {_key(name) for places in homes.values() for owner, _ in places for name in _names(owner)}
    scope = next(
        (
            n
            for n in range(len(table.columns))
            if n != field and all(_file_key(row[n]) in owners for row in rows)
        ),
        None,
    )
    found: _Meanings = {}
    for row in rows:
        text = _definition(table, row, skipped={field, scope})
        for owner, column in homes.get(_key(row[field] or ""), ()) if text else ():
            if owner is not table and (scope is None or _file_key(row[scope]) in map(_key, _names(owner))):
                earlier = found.get((owner.name, column.name))
                found[owner.name, column.name] = clip(f"{earlier} | {text}" if earlier else text, _MAX_CHARS)
    return found if scope is not None else _for_likeliest(found)


def _names(table: Table) -> tuple[str, ...]:
    return table.name, PurePosixPath(table.source).stem, *table.members


def _file_key(cell: str | None) -> str:
    return _key(re.sub(r"\.\w{2,7}$", "", cell or ""))


def _definition(table: Table, row: Sequence[str | None], skipped: set[int | None]) -> str:
    """The meaning first, then the row's other cells, such as a unit or the codes."""
    cells = [
        (c.name, cell)
        for n, (c, cell) in enumerate(zip(table.columns, row, strict=True))
        if cell and n not in skipped
    ]
    cells.sort(key=lambda cell: (not _MEANING.search(cell[0]), -len(cell[1])))
    return "; ".join([cell if not place else f"{name}: {cell}" for place, (name, cell) in enumerate(cells)])


def _for_likeliest(found: _Meanings) -> _Meanings:
    """A dictionary that names no table is about those that have its columns, not any that has an `id`."""
    columns: defaultdict[str, set[str]] = defaultdict(set)
    for table, column in found:
        columns[table].add(_key(column))
    covered: set[str] = set()
    chosen = set()
    most = max(map(len, columns.values()), default=0)
    for table in sorted(columns, key=lambda table: -len(columns[table])):
        if columns[table] - covered or len(columns[table]) > most / 2:
            chosen.add(table)
            covered |= columns[table]
    return {place: text for place, text in found.items() if place[0] in chosen}
