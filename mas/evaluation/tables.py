"""Reads gold and predicted CSV files. A prediction is read strictly, as the benchmarks read it."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from mas.encoding import read_text
from mas.errors import DataError

Column = tuple[str, ...]

LONGEST_CELL = 2**27
DECIMAL_COMMA = re.compile(r"[+-]?[\d. ]*\d,\d+%?")


@dataclass(frozen=True)
class AnswerTable:
    names: tuple[str, ...]
    columns: tuple[Column, ...]
    blemish: str | None = None
    """What is doubtful about the file, though it could be read."""

    @property
    def rows(self) -> int:
        return len(self.columns[0])


class _Line(NamedTuple):
    number: int
    cells: list[str]
    text: str


def read_prediction(path: Path) -> AnswerTable:
    """Blank lines are skipped and named in `blemish`. Any other ragged row is a `DataError`."""
    lines = list(_lines(read_text(path), ",", path.name))
    blank = next((line.number for line in lines if not line.cells), None)
    blemish = None if blank is None else f'line {blank} is blank; a lone null is written ""'
    return _answer([line for line in lines if line.cells], path.name, blemish)


def read_gold(path: Path, *, width: int | None = None) -> AnswerTable:
    """Accepts what a spreadsheet saves, and refuses what could be read in two ways.

    An official file has a config, which gives its `width` in columns. If commas give its header that many,
    it is read as the benchmark reads it. In any case a row of bare separators in it is a row of nulls.
    """
    text, label, official = read_text(path), str(path), width is not None
    plain = official and _header_width(text) == width
    delimiter = "," if plain else _delimiter(text)
    lines = list(_lines(text, delimiter, label))
    if not plain:
        lines = lines[1:] if text.startswith("sep=") else lines
        lines = [line if line.text.strip() else line._replace(cells=[]) for line in lines]
    filled = [index for index, line in enumerate(lines) if line.cells]
    if filled and len(lines[filled[0]].cells) == 1:
        _refuse_blank_lines(lines[filled[0] :], label)
    lines = [lines[index] for index in filled]

    blemish = None
    if bare := [
        line for line in lines[2:] if delimiter in line.text and not line.text.strip().strip(delimiter)
    ]:
        blemish = f"{label}, line {bare[0].number} holds only separators"
        if not official:
            raise DataError(f'{blemish}. Delete it, or write its first cell as "" if it is a row of nulls.')
        blemish += ", and counts as a row of nulls."
    answer = _answer(lines, label, blemish)
    if len(answer.names) > 1 and not official and not all(name.strip() for name in answer.names):
        raise DataError(
            f"{label}, line {lines[0].number}: a column has no name. "
            "Put the header first, and delete empty and index columns."
        )
    if delimiter != ",":
        _refuse_decimal_commas(lines[1:], label)
    return answer


def _header_width(text: str) -> int:
    return len(next((line.cells for line in _lines(text, ",", "", strict=False) if line.cells), ()))


def _delimiter(text: str) -> str:
    header = text.lstrip("\r\n").partition("\n")[0].partition("\r")[0]
    unquoted = re.sub(r'"[^"]*"', "", header)
    # SQL engines name columns after expressions, and `a || b` is no reason to split at a bar.
    if "," not in unquoted and "||" not in unquoted and "|" in unquoted:
        return "|"
    return max(",;\t", key=unquoted.count)


def _lines(text: str, delimiter: str, label: str, *, strict: bool = True) -> Iterator[_Line]:
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_CELL))
    physical = io.StringIO(text, newline="").readlines()
    reader = csv.reader(physical, delimiter=delimiter, strict=strict)
    start = 0
    try:
        for cells in reader:
            yield _Line(start + 1, cells, physical[start])
            start = reader.line_num
    except csv.Error as error:
        raise DataError(f"{label}, line {start + 1} is not valid CSV: {error}.") from None


def _answer(lines: list[_Line], label: str, blemish: str | None) -> AnswerTable:
    if not lines:
        raise DataError(f"{label} is empty. It needs at least a header row.")
    header, *body = lines
    for line in body:
        if len(line.cells) != len(header.cells):
            raise DataError(
                f"{label}, line {line.number} has {len(line.cells)} cell(s), "
                f"but the header on line {header.number} has {len(header.cells)}."
            )
    columns = tuple(tuple(line.cells[index] for line in body) for index in range(len(header.cells)))
    return AnswerTable(tuple(header.cells), columns, blemish)


def _refuse_blank_lines(lines: list[_Line], label: str) -> None:
    """With one column, a spreadsheet saves a null as a blank line. Only those after the data are padding."""
    last = max(index for index, line in enumerate(lines) if line.cells)
    for line in lines[1 : last or 2]:
        if not line.cells:
            raise DataError(f'{label}, line {line.number} is blank. Delete it, or write "" if it is a null.')


def _refuse_decimal_commas(lines: list[_Line], label: str) -> None:
    for line in lines:
        for cell in line.cells:
            if DECIMAL_COMMA.fullmatch(cell.strip()):
                raise DataError(
                    f"{label}, line {line.number}: {cell!r} may have a decimal comma. "
                    "Save the file with decimal points and no thousands separators."
                )
