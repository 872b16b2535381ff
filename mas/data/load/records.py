"""JSON of any shape -> tables."""

import json
import re
from collections.abc import Iterable, Iterator
from decimal import Decimal
from typing import Any

from mas.data.load import limits
from mas.data.load.engine import LoadEngine
from mas.data.load.layout.page import Page
from mas.data.load.layout.tables import read_page
from mas.data.load.raw import Cells, Label, Raw, stage
from mas.data.load.store import Store
from mas.errors import DataError


def _exact_number(text: str) -> float | Decimal:
    """Keeps the digits that a float would lose."""
    if len(text) < 19 or len(text.lower().partition("e")[0].replace(".", "").lstrip("-0")) <= 17:
        return float(text)
    return Decimal(text)


_DECODER = json.JSONDecoder(parse_float=_exact_number, strict=False)
_VALUE = re.compile(r"\S")
_PAGING = {
    "per_page",
    "page_size",
    "pagesize",
    "total_pages",
    "next_page",
    "has_more",
    "nextpagetoken",
    "next_cursor",
}
_FIELD_NAME = re.compile(r"[a-z_$@][\w.-]*|[A-Z][a-z]+(?:[A-Z_][A-Za-z]*)+")
_MOST_FIELDS = 40


def values(text: str) -> Iterator[Any]:
    """One document, or several in a row as in JSON Lines."""
    place = 0
    try:
        while start := _VALUE.search(text, place):
            value, place = _DECODER.raw_decode(text, start.start())
            yield value
    except json.JSONDecodeError as error:
        raise DataError(f"line {error.lineno} is not valid JSON ({error.msg})") from error
    except RecursionError as error:
        raise _too_deep() from error
    except ValueError as error:
        raise DataError("it holds a number with thousands of digits") from error


def as_text(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, list | dict):
        _check_nesting(value, 1)
        return json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=float)
    return str(value)


def _too_deep() -> DataError:
    return DataError(f"nested deeper than the limit of {limits.NESTING} levels")


def _check_nesting(value: Any, depth: int) -> None:
    if depth > limits.NESTING:
        raise _too_deep()
    for item in value.values() if isinstance(value, dict) else value:
        if isinstance(item, list | dict):
            _check_nesting(item, depth + 1)


class Flattener:
    """Gives every key a column as it first appears. The key `city` inside `address` is `address_city`."""

    def __init__(self) -> None:
        self.places: dict[tuple[str, ...], int] = {}
        self.headers: list[str] = []
        self._texts: set[int] = set()
        self._others: set[int] = set()

    @property
    def strings(self) -> set[int]:
        return self._texts - self._others

    def row(self, record: Any) -> Cells:
        cells: list[str | None] = [None] * len(self.headers)
        if record is not None:
            self._fill(cells, record if isinstance(record, dict) else {"value": record}, ())
        return cells

    def _fill(self, cells: list[str | None], record: dict[str, Any], parents: tuple[str, ...]) -> None:
        if len(parents) >= limits.NESTING:
            raise _too_deep()
        for key, value in record.items():
            path = (*parents, key)
            if isinstance(value, dict) and value:
                self._fill(cells, value, path)
                continue
            if (place := self.places.get(path)) is None:
                place = self.places[path] = len(self.headers)
                self.headers.append("_".join(path))
                cells.append(None)
                limits.check_width(len(cells))
            if isinstance(value, str):
                cells[place] = value
                self._texts.add(place)
            elif value is not None and value != {}:
                cells[place] = as_text(value)
                self._others.add(place)

    def hollow(self) -> list[int]:
        """Columns that exist only because an object was null in some records."""
        parents = {path[:length] for path in self.places for length in range(1, len(path))}
        filled = self._texts | self._others
        return [place for path, place in self.places.items() if path in parents and place not in filled]


def from_records(engine: LoadEngine, records: Iterable[Any]) -> Raw:
    flattener = Flattener()
    raw = stage(engine, flattener.headers, map(flattener.row, records))
    raw.strings = flattener.strings
    for place in flattener.hollow():
        raw.headers[place] = ""
    return raw


def own_name(document: dict[str, Any]) -> str | None:
    name = document.get("table")
    return name if isinstance(name, str) and name.strip() else None


def left_out(keys: Iterable[str]) -> list[str]:
    names = [f'"{key}"' for key in keys if key != "table"]
    return [f"the keys beside the records were not loaded: {', '.join(names[:10])}"] if names else []


def tables(store: Store, document: Any) -> Iterator[tuple[Raw, Label]]:
    if isinstance(document, list):
        yield from _from_list(store, document)
    elif not isinstance(document, dict):
        return
    elif split := _split(document):
        key, records = split
        others = [each for each in document if each not in ("columns", key)]
        yield from_records(store.engine, records), Label(own_name(document), notices=left_out(others))
    elif not _is_keyed(document) and (lists := dict(_record_lists(document, ()))):
        notices = left_out(key for key in document if key not in {path[0] for path in lists})
        for path, records in lists.items():
            label = Label(own_name(document)) if len(lists) == 1 else Label(section="_".join(path))
            label.notices, notices = notices, []
            yield from_records(store.engine, records), label
    else:
        yield from_records(store.engine, _implied_records(document)), Label()


def _from_list(store: Store, items: list[Any]) -> Iterator[tuple[Raw, Label]]:
    if items and all(isinstance(item, list) for item in items):
        rows = [[as_text(cell) or "" for cell in item] for item in items]
        yield from read_page(store, Page(lambda: enumerate(rows, 1)), Label())
    elif wrapped := _wrapped(items):
        keys = (key for item in items if isinstance(item, dict) for key in item)
        yield from_records(store.engine, wrapped), Label(notices=left_out(keys))
    elif items and all(isinstance(item, dict) and own_name(item) and "records" in item for item in items):
        for item in items:
            yield from tables(store, item)
    else:
        yield from_records(store.engine, items), Label()


def _wrapped(items: list[Any]) -> list[Any]:
    """The records of `[{"page": 1}, [records]]`, or of pages such as `{"has_more", "data"}`."""
    lists = [item for item in items if isinstance(item, list)]
    if len(lists) == 1 and len(items) <= 3 and all(isinstance(item, dict) for item in lists[0]):
        return lists[0]
    pages = [item for item in items if isinstance(item, dict) and _PAGING.intersection(map(str.lower, item))]
    if pages and len(pages) == len(items):
        held = [dict(_record_lists(page, ())) for page in pages]
        if len({path for each in held for path in each}) == 1:
            return [record for each in held for records in each.values() for record in records]
    return []


def _split(document: dict[str, Any]) -> tuple[str, list[dict[str, Any]]] | None:
    """`{"columns": [names], "data": [[values]]}`, as pandas and many APIs write it."""
    names = document.get("columns")
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        return None
    for key in ("records", "data", "rows", "values"):
        rows = document.get(key)
        if isinstance(rows, list) and rows and all(isinstance(row, list) for row in rows):
            if len(set(names)) < len(names) or any(len(row) > len(names) for row in rows):
                raise DataError(f'"columns" does not give each value in "{key}" a name of its own')
            return key, [dict(zip(names, row, strict=False)) for row in rows]
    return None


def _record_lists(
    node: dict[str, Any], parents: tuple[str, ...]
) -> Iterator[tuple[tuple[str, ...], list[Any]]]:
    for key, value in node.items():
        if isinstance(value, list) and (key == "records" or any(isinstance(item, dict) for item in value)):
            yield (*parents, key), value
        elif isinstance(value, dict) and len(parents) < (4 if len(node) == 1 else 2):
            yield from _record_lists(value, (*parents, key))


def _is_keyed(document: dict[str, Any]) -> bool:
    """Several objects that have keys in common."""
    values = list(document.values())
    if len(values) < 2 or not all(isinstance(value, dict) for value in values):
        return False
    return bool(set(values[0]).intersection(*values[1:]))


def _is_lookup(document: dict[str, Any]) -> bool:
    """`{"DE": "Germany", "FR": "France"}`: values of one kind, under keys that are themselves data."""
    kinds = {float if type(value) is int else type(value) for value in document.values() if value is not None}
    if len(document) < 2 or len(kinds) != 1 or dict in kinds:
        return False
    if len(document) > _MOST_FIELDS or all(
        len(key) <= 3 and len(key) == len(min(document)) > 1 for key in document
    ):
        return True
    if any(map(_FIELD_NAME.fullmatch, document)):
        return False
    return len(document) > 4 or kinds != {str} or not any(key.istitle() and key.isalpha() for key in document)


def _implied_records(document: dict[str, Any]) -> list[dict[str, Any]]:
    values = list(document.values())
    if values and all(isinstance(value, list) and len(value) == len(values[0]) for value in values):
        return [dict(zip(document, row, strict=True)) for row in zip(*values, strict=True)]
    if _is_lookup(document):
        listed = ((key, value if isinstance(value, list) else [value]) for key, value in document.items())
        return [{"key": key, "value": item} for key, items in listed for item in items or [None]]
    if not _is_keyed(document):
        return [document]
    if all(key.isdecimal() for value in values for key in value):  # pandas' default: {column: {row: value}}
        rows = dict.fromkeys(key for value in values for key in value)
        return [{name: column.get(row) for name, column in document.items()} for row in rows]
    name = "key"
    while any(name in value for value in values):
        name = f"_{name}"
    return [{name: key, **value} for key, value in document.items()]
