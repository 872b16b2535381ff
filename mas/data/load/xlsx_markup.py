"""What an .xlsx sheet says beside its values, which the workbook reader does not pass on."""

import posixpath
import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field

from lxml import etree

from mas.messages.layouts import column_place

_CHUNK = 1 << 22
_TAG = rb"<(?:\w+:)?"
_CELL = re.compile(_TAG + rb'c [^>]*?\br="([A-Z]{1,3})([0-9]{1,7})"[^>]*(?<!/)>(?!</)')
_HIDDEN_ROW = re.compile(_TAG + rb'row (?=[^>]*\bhidden="(?:1|true)")[^>]*?\br="([0-9]+)"[^>]*(?<!/)>')
_HIDDEN_COLUMNS = re.compile(
    _TAG + rb'col (?=[^>]*\bhidden="(?:1|true)")(?=[^>]*\bmin="([0-9]+)")(?=[^>]*\bmax="([0-9]+)")'
)
_ERROR = re.compile(_TAG + rb'c (?=[^>]*\bt="e")[^>]*?\br="([A-Z]+[0-9]+)"')
_UNCOMPUTED = re.compile(
    _TAG + rb'c (?![^>]*\bt="str")[^>]*?\br="([A-Z]+[0-9]+)"[^>]*><f>[^<]*</f>(?:<v ?/>|<v></v>)?</c>'
)
_PADDED = re.compile(r"0{3,}(?:[- ]0+)*")


@dataclass
class Markup:
    cells: int = 0
    last_row: int = 0
    width: int = 0
    hidden_rows: list[int] = field(default_factory=list)
    hidden_columns: list[range] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    uncomputed: list[str] = field(default_factory=list)
    """Formulas that were saved without their values."""
    padded: dict[int, dict[int, str]] = field(default_factory=dict)
    """Formats such as 00000, by row number and place."""


def survey(archive: zipfile.ZipFile) -> dict[str, Markup]:
    """By the sheet's name. Empty for a workbook of another kind."""
    members = set(archive.namelist())
    if not {"xl/workbook.xml", "xl/_rels/workbook.xml.rels"} <= members:
        return {}
    links = _parsed(archive, "xl/_rels/workbook.xml.rels")
    targets = {link.get("Id"): link.get("Target", "") for link in links}
    padded = _padded_styles(_parsed(archive, "xl/styles.xml")) if "xl/styles.xml" in members else {}
    found = {}
    for sheet in _parsed(archive, "xl/workbook.xml").iterfind(".//{*}sheet"):
        link = next((value for name, value in sheet.items() if str(name).endswith("}id")), "")
        member = posixpath.normpath(posixpath.join("/xl", targets.get(str(link), "")))[1:]
        if member in members:
            found[sheet.get("name", "")] = _scanned(_pieces(archive, member), padded)
    return found


def _parsed(archive: zipfile.ZipFile, member: str) -> etree._Element:
    return etree.fromstring(archive.read(member), etree.XMLParser(resolve_entities=False))


def _padded_styles(styles: etree._Element) -> dict[bytes, str]:
    codes = {
        each.get("numFmtId"): re.sub(r'[\\"]|;.*', "", each.get("formatCode", ""))
        for each in styles.iterfind("{*}numFmts/{*}numFmt")
    }
    used = (codes.get(style.get("numFmtId"), "") for style in styles.iterfind("{*}cellXfs/{*}xf"))
    return {b"%d" % number: code for number, code in enumerate(used) if _PADDED.fullmatch(code)}


def _pieces(archive: zipfile.ZipFile, member: str) -> Iterator[bytes]:
    """Each ends with a whole row."""
    rest = b""
    with archive.open(member) as file:
        while chunk := file.read(_CHUNK):
            piece, end, rest = (rest + chunk).rpartition(b"row>")
            yield piece + end
    yield rest


def _scanned(pieces: Iterator[bytes], padded: dict[bytes, str]) -> Markup:
    """By patterns, since parsing the sheet a second time would take ten times as long as reading it."""
    found = Markup()
    styled = re.compile(_TAG + rb'c (?=[^>]*\bs="(%s)")[^>]*?\br="([A-Z]+)([0-9]+)"' % b"|".join(padded))
    for piece in pieces:
        if cells := _CELL.findall(piece):
            letters, numbers = map(set, zip(*cells, strict=True))
            found.cells += len(cells)
            found.last_row = max(found.last_row, *map(int, numbers))
            found.width = max(found.width, *(column_place(each.decode()) + 1 for each in letters))
        if b"hidden=" in piece:
            found.hidden_rows += map(int, _HIDDEN_ROW.findall(piece))
            found.hidden_columns += [range(int(a) - 1, int(b)) for a, b in _HIDDEN_COLUMNS.findall(piece)]
        if b't="e"' in piece:
            found.errors += map(bytes.decode, _ERROR.findall(piece))
        if b"</f>" in piece:
            found.uncomputed += map(bytes.decode, _UNCOMPUTED.findall(piece))
        for style, column, row in styled.findall(piece) if padded else ():
            found.padded.setdefault(int(row), {})[column_place(column.decode())] = padded[style]
    return found
