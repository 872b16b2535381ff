"""CSV and its relatives.

The dialect and the header are settled here and never by the engine's sniffer, which drops rows
without a word. The engine reads a large file strictly; whatever it refuses, Python's reader takes.
"""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import duckdb

from mas.data.load import excerpt, limits, plain
from mas.data.load.layout.page import Page, Row
from mas.data.load.layout.tables import add_tables, rectangle
from mas.data.load.raw import SAMPLE_ROWS, Label
from mas.data.load.store import Store
from mas.data.load.value_format import BLANKS
from mas.data.sql.quoting import literal
from mas.errors import DataError

ENGINE_BYTES = 1 << 17
"""Below this size Python's reader is the quicker one."""
_HEAD_BYTES = 1 << 16
_SEPARATORS = ("\t", ";", ",", "|")
_DECLARATION = re.compile(r'"?sep=(.)"?[,;]*\s*')
_UNPAIRED = re.compile(rb'^(?:(?: *"(?:[^"]|"")*+" *|(?! *")[^\t]*+)\t)*+ *"(?!(?:[^"]|"")*+" *\r?$)')
_GROUPED = re.compile(r"(?:[-(]?[$£¥]?[0-9]{1,3}(?:,[0-9]{3})*(?:\.[0-9]+)?\)?)?\s*")
_FENCE = re.compile(r"```[a-z]*\s*")


@dataclass(frozen=True)
class _Dialect:
    separator: str
    escape: str | None = None
    literal: bool = False
    """A quote is a character like any other."""

    def parse(self, lines: Iterable[str], *, strict: bool = False) -> Iterator[Row]:
        return csv.reader(
            lines,
            delimiter=self.separator,
            escapechar=self.escape,
            skipinitialspace=True,
            strict=strict,
            quoting=csv.QUOTE_NONE if self.literal else csv.QUOTE_MINIMAL,
        )

    def is_sound(self, lines: Iterable[str]) -> bool:
        try:
            for _ in self.parse(lines, strict=True):
                pass
        except csv.Error:
            return False
        return True


def read(store: Store, path: Path) -> None:
    csv.field_size_limit(max(csv.field_size_limit(), limits.ROW_BYTES))
    path = plain.as_utf8(store, path)
    head = plain.head(path, _HEAD_BYTES).decode(errors="ignore")
    if re.match(r"(?i)\s*<(?:!doctype|html|\?xml)", head):
        raise DataError("line 1 begins a web page or XML, not a table")
    dialect = _sniff(head)
    if dialect == _Dialect("\t") and _has_literal_quotes(path):
        dialect = _Dialect("\t", literal=True)
    if path.stat().st_size >= ENGINE_BYTES:
        with suppress(duckdb.InvalidInputException, duckdb.ConversionException):
            if _read_strictly(store, path, dialect):
                return
    label = Label(notices=["its quotes do not pair up, so they were read as text"] if dialect.literal else [])
    add_tables(store, Page(partial(_rows, path, dialect), prefers_comma=dialect.separator == ";"), label)


def _has_literal_quotes(path: Path) -> bool:
    """Many programs write tabs between cells and never quote one, so that every line is a whole row."""
    widths: set[int] = set()
    unpaired = False
    with path.open("rb") as file:
        if not any(b'"' in chunk for chunk in iter(partial(file.read, 1 << 20), b"")):
            return False
        file.seek(0)
        for line in iter(partial(file.readline, limits.ROW_BYTES), b""):
            if line.strip() and (widths or b"\t" in line):
                widths.add(line.count(b"\t"))
                unpaired = unpaired or bool(b'"' in line and _UNPAIRED.search(line))
    return unpaired and len(widths) == 1


def _sniff(head: str) -> _Dialect:
    lines = list(itertools.islice(io.StringIO(head, newline=""), 200))
    if lines and (declared := _DECLARATION.fullmatch(lines[0])) and declared[1] not in '" \r\n':
        return _Dialect(declared[1])

    def merit(separator: str) -> tuple[bool, float, int]:
        rows = [row for row in _Dialect(separator).parse(lines) if any(cell.strip() for cell in row)]
        widths = Counter(len(row) for row in rows if len(row) > 1)
        if not widths:
            return False, 0, 0
        width, count = widths.most_common(1)[0]
        share = (count + widths.total()) / 2 / len(rows)
        # Decimal commas and lists in cells split the rows evenly too, but they do not split the header.
        opening = next(row for row in rows if len(row) > 1)
        headed = len(rows[0]) > 1 or not any(re.search(r"^[-0-9]|[0-9]$", cell) for cell in opening[:2])
        broken_quotes = any(cell.count('"') % 2 for row in rows for cell in row)
        usable = headed and (len(rows[0]) > 1 or share > 0.5)
        return usable, round(share - 0.2 * broken_quotes, 2), width

    merits = {separator: merit(separator) for separator in _SEPARATORS}
    separator = max(merits, key=merits.__getitem__)
    if not merits[separator][0]:
        # One column, unless a title stands above a table of numbers.
        body = "".join(lines[1:])
        decimal_commas = re.fullmatch(r"(?:-?[0-9.]+(?:,[0-9]+)?|\s)*+", body) and "," in body
        if "," in body and all(map(_GROUPED.fullmatch, lines[1:])) and not re.search(r"(?m)^-?0,", body):
            separator = "\t"
        elif decimal_commas:
            separator = ";"
        elif merits[separator][1] <= 0.5:
            separator = next((each for each in (",", *_SEPARATORS) if not merits[each][2]), ",")
    dialect, escaped = _Dialect(separator), _Dialect(separator, "\\")
    return escaped if '\\"' in head and not dialect.is_sound(lines) and escaped.is_sound(lines) else dialect


def _rows(path: Path, dialect: _Dialect) -> Iterator[tuple[int, Row]]:
    """Forgives a stray quote within a line, but not one that swallows the lines after it."""
    record: list[str] = []
    ended = False

    def lines(file: io.TextIOBase) -> Iterator[str]:
        nonlocal ended
        fenced = False
        for count, line in enumerate(iter(lambda: file.readline(limits.ROW_BYTES), "")):
            if len(line) == limits.ROW_BYTES:
                raise DataError(f"line {count + 1} is longer than the limit of {limits.ROW_BYTES >> 20} MB")
            if not count:
                fenced = bool(_FENCE.fullmatch(line))
            is_wrapping = (fenced and not record and _FENCE.fullmatch(line)) or (
                not count and _DECLARATION.fullmatch(line)
            )
            record.append("\n" if is_wrapping or line == "\x1a" else line)
            yield record[-1]
        ended = True

    number = 1
    with path.open(encoding="utf-8", newline="") as file:
        try:
            for row in dialect.parse(lines(file)):
                if (ended or len(record) > 1) and not dialect.is_sound(record):
                    raise csv.Error
                yield number, row
                number += len(record)
                record.clear()
        except csv.Error as error:
            raise DataError(f"line {number} opens a quote that is not properly closed") from error


def _read_strictly(store: Store, path: Path, dialect: _Dialect) -> bool:
    """Let the engine read the body, unless the file shows something that only Python's reader handles."""
    table = None if dialect.escape or dialect.literal else rectangle(store, _excerpt(path, dialect))
    if not table or not table.raw.sample or (width := len(table.raw.headers)) < 2:
        return False
    skip = table.first_row - 1
    if skip > 1:
        # The engine counts blank and quoted lines in its own way.
        with path.open(encoding="utf-8", newline="") as file:
            start = sum(len(line.encode()) for line in itertools.islice(file, skip))
        path, skip = plain.copy_range(path, start, path.stat().st_size, store.engine.scratch()), 0
    cells = [f"c{index}" for index in range(width)]
    has_value = (
        f"CASE WHEN c0 >= '!' THEN true ELSE trim(concat({', '.join(cells)}), {literal(BLANKS)}) <> '' END"
    )
    sql = (
        f"(FROM read_csv({store.engine.file(path)}, auto_detect = false, header = {bool(skip)}, "
        f"delim = {literal(dialect.separator)}, quote = '\"', escape = '\"', comment = '', "
        "strict_mode = true, compression = 'none', hive_partitioning = false, "
        f"columns = {dict.fromkeys(cells, 'VARCHAR')}) WHERE {has_value})"
    )
    store.add(replace(table.raw, source=sql), table.label)
    return True


def _excerpt(path: Path, dialect: _Dialect) -> Page:
    """The first rows, the last, and those where a total or another table may lie between them."""
    with closing(_rows(path, dialect)) as rows:  # type: ignore[type-var]
        head = list(itertools.islice(rows, SAMPLE_ROWS))
        following = next(rows, None)
    if following:
        with path.open(encoding="utf-8", newline="") as file:
            lines = [line.encode() for line in itertools.islice(file, following[0] - 1)]
        width = len(following[1])
        ending = b"\r\n" if lines[-1].endswith(b"\r\n") else b"\n"
        blank, padded = (b"\n" + dialect.separator.encode() * count + ending for count in (0, width - 1))
        signs = (blank, padded, b"\n" + lines[0], b"otal")
        later = excerpt.later_rows(
            path, sum(map(len, lines)), signs, partial(dialect.parse, strict=True), width
        )
        head += enumerate(later, following[0])
    return Page(lambda: iter(head), prefers_comma=dialect.separator == ";", is_excerpt=bool(following))
