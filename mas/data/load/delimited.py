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
from dataclasses import dataclass
from pathlib import Path

import duckdb

from mas.data.load import grid, limits, plain
from mas.data.load.raw import SAMPLE_ROWS, Label, Raw
from mas.data.load.store import Store
from mas.data.load.value_format import BLANKS
from mas.data.sql.quoting import literal
from mas.errors import DataError

ENGINE_BYTES = 1 << 17
"""Below this size Python's reader is the quicker one."""
_HEAD_BYTES = 1 << 16
_SEPARATORS = ("\t", ";", ",", "|")
_DECLARATION = re.compile(r'"?sep=(.)"?[,;]*\s*')
_FENCE = re.compile(r"```[a-z]*\s*")


@dataclass(frozen=True)
class _Dialect:
    separator: str
    escape: str | None = None

    def parse(self, lines: Iterable[str], *, strict: bool = False) -> Iterator[grid.Row]:
        return csv.reader(
            lines, delimiter=self.separator, escapechar=self.escape, skipinitialspace=True, strict=strict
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
    if path.stat().st_size >= ENGINE_BYTES:
        with suppress(duckdb.InvalidInputException, duckdb.ConversionException):
            if _read_strictly(store, path, dialect):
                return
    label = Label()
    raw = grid.read(store.engine, lambda: _rows(path, dialect), label.notices)
    raw.prefers_comma = dialect.separator == ";"
    store.add(raw, label)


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
        if decimal_commas:
            separator = ";"
        elif merits[separator][1] <= 0.5:
            separator = next((each for each in (",", *_SEPARATORS) if not merits[each][2]), ",")
    dialect, escaped = _Dialect(separator), _Dialect(separator, "\\")
    return escaped if '\\"' in head and not dialect.is_sound(lines) and escaped.is_sound(lines) else dialect


def _rows(path: Path, dialect: _Dialect) -> Iterator[tuple[int, grid.Row]]:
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
    with closing(_rows(path, dialect)) as rows:  # type: ignore[type-var]
        head = list(itertools.islice(rows, grid.HEAD_ROWS + SAMPLE_ROWS))
    layout = grid.find_layout([row for _, row in head[: grid.HEAD_ROWS]])
    width, body = len(layout.headers), head[layout.body :]
    ending = plain.tail(path, 4096).decode(errors="ignore").rstrip(BLANKS + ',;"').splitlines()[-1:]
    last_label = next((cell for row in dialect.parse(ending) for cell in row if cell.strip()), "")
    if width < 2 or not body or dialect.escape or grid.TOTAL.fullmatch(last_label.strip()):
        return False
    limits.check_width(width)
    skip = body[0][0] - 1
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
    sample = [row for _, row in body]
    raw = Raw(layout.headers, sql, sample, typed_by_hand=True, prefers_comma=dialect.separator == ";")
    store.add(raw, Label(notices=layout.notices))
    return True
