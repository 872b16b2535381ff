"""Tables in XML, and the text and web pages that programs export under the name `.xls`."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from mas.data.load import fixed_width, limits, plain, records
from mas.data.load.layout.page import Page, Row
from mas.data.load.layout.tables import add_tables
from mas.data.load.raw import Label
from mas.data.load.store import Store
from mas.errors import DataError

if TYPE_CHECKING:
    from lxml.etree import _Element as Element

_SHEETS = "{urn:schemas-microsoft-com:office:spreadsheet}"
_NIL = "{http://www.w3.org/2001/XMLSchema-instance}nil"
_DEPTH = 4
"""How far below the root the records may lie."""


def read_export(store: Store, path: Path) -> None:
    text = plain.as_utf8(store, path)
    head = plain.head(text, 4096).decode(errors="ignore").lstrip()
    if not head.startswith("<"):
        store.encoding = "utf-8"
        fixed_width.read(store, text)
    elif re.search(r"<(?:\w+:)?Workbook\b", head) and "<html" not in head.lower():
        read_xml(store, path)
    else:
        from mas.data.documents.blocks import Table
        from mas.data.documents.webpage import html_blocks

        limits.check_size(text.stat().st_size, limits.MARKUP_BYTES, "a web page")
        tables = [block for block in html_blocks(text.read_text("utf-8")) if isinstance(block, Table)]
        if not tables:
            raise DataError("it is a web page with no table, and not a workbook")
        # The longest is the export itself; the others are boxes around it, and need a name of their own.
        main = max(tables, key=lambda table: len(table.rows))
        for number, table in enumerate(tables, 1):
            label = Label(section=None if table is main else str(number))
            rows = [[table.caption], [], *table.rows] if table.caption else table.rows
            add_tables(store, Page(partial(enumerate, rows, 1)), label)


def read_xml(store: Store, path: Path) -> None:
    root = _parse(plain.unpacked(store, path))
    if root.tag == f"{_SHEETS}Workbook":
        sheets = root.iter(f"{_SHEETS}Worksheet")
        _add_sheets(store, {sheet.get(f"{_SHEETS}Name", ""): list(_sheet_rows(sheet)) for sheet in sheets})
        return
    lists: dict[str, list[Element]] = {}
    for element in _records(root, 1):
        lists.setdefault(_name(element), []).append(element)
    if not lists and len(root) == 1 and len(root[0]) + len(root[0].attrib) > 1:
        lists = {_name(root[0]): [root[0]]}
    for name, elements in lists.items():
        raw = records.from_records(store.engine, map(_record, elements))
        raw.strings, raw.typed_by_hand = set(), True  # XML has no way to mark a number
        store.add(raw, Label(section=name if len(lists) > 1 else None))


def _parse(path: Path) -> "Element":
    from lxml import etree

    limits.check_size(path.stat().st_size, limits.MARKUP_BYTES, "XML")
    parser = etree.XMLParser(resolve_entities=False, no_network=True, remove_comments=True, remove_pis=True)
    try:
        root = etree.fromstring(path.read_bytes(), parser)
    except etree.XMLSyntaxError as error:
        raise DataError(f"not valid XML ({error.msg})") from error
    if entity := [each.text for each in root.iter(etree.Entity)]:
        raise DataError(f"it uses the entity {entity[0]}, and entities are not expanded")
    return root


def _name(element: "Element") -> str:
    return element.tag.rpartition("}")[2]


def _records(parent: "Element", depth: int) -> Iterator["Element"]:
    """The outermost elements that repeat and have fields."""
    counts = Counter(child.tag for child in parent)
    for child in parent:
        if counts[child.tag] > 1 and (len(child) or child.attrib):
            yield child
        elif depth < _DEPTH:
            yield from _records(child, depth + 1)


def _record(element: "Element") -> object:
    """As JSON would hold it. `<field name="year">2024</field>` is the field `year`."""
    if element.get(_NIL) == "true":
        return None
    fields: dict[str, object] = {str(key).rpartition("}")[2]: value for key, value in element.items()}
    text = "".join(filter(None, [element.text, *(child.tail for child in element)])).strip()
    children: dict[str, list[object]] = {}
    for child in element:
        named = child.attrib.pop("name", "") if _name(child) in ("field", "column", "col") else ""
        children.setdefault(str(named) or _name(child), []).append(_record(child))
    for name, values in children.items():
        fields[f"{name}_2" if name in fields else name] = values[0] if len(values) == 1 else values
    if not fields:
        return text or None
    return {**fields, "text" if "value" in fields else "value": text} if text else fields


def _sheet_rows(sheet: "Element") -> Iterator[Row]:
    """A sheet in the XML of Excel 2003, where a cell after a gap gives its own place."""
    for row in sheet.iter(f"{_SHEETS}Row"):
        cells: Row = []
        for cell in row.iter(f"{_SHEETS}Cell"):
            place = max(_number(cell, "Index") - 1, len(cells))
            limits.check_width(place + _number(cell, "MergeAcross"))
            data = cell.find(f"{_SHEETS}Data")
            text = "" if data is None else "".join(map(str, data.itertext()))
            cells += [*[""] * (place - len(cells)), text, *[""] * _number(cell, "MergeAcross")]
        yield cells


def _number(cell: "Element", attribute: str) -> int:
    text = cell.get(f"{_SHEETS}{attribute}", "")
    return int(text[:9]) if text.isdecimal() else 0


def _add_sheets(store: Store, sheets: dict[str, list[Row]]) -> None:
    filled = {name: rows for name, rows in sheets.items() if any(map(any, rows))}
    for name, rows in filled.items():
        label = Label(section=name if len(filled) > 1 else None)
        add_tables(store, Page(partial(enumerate, rows, 1), name), label)
