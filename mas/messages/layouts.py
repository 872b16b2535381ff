"""Where the tables of a sheet or text file lie. Code, the steward and a user all say it in this form."""

import json
import re
import sys
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from mas.messages.base import Cells, Value

END = sys.maxsize
"""Where a range stops that runs to the end of the page."""


def row_ranges(text: str) -> list[range]:
    """`"3, 5-9, 12-"` as ranges of row numbers."""
    ranges = []
    for part in filter(None, text.replace(" ", "").split(",")):
        found = re.fullmatch(r"([1-9][0-9]{0,11})(-([1-9][0-9]{0,11})?)?", part)
        if not found or (found[3] and int(found[3]) < int(found[1])):
            raise ValueError(f'"{part}" is not a row or a range of rows, such as "3", "5-9" or "12-"')
        last = found[3] if found[2] else found[1]
        ranges.append(range(int(found[1]), int(last) + 1 if last else END))
    return ranges


def column_ranges(text: str) -> list[range]:
    """`"A, C-E, H-"` as ranges of places, counted from 0."""
    ranges = []
    for part in filter(None, text.upper().replace(" ", "").split(",")):
        found = re.fullmatch(r"([A-Z]{1,3})([-:]([A-Z]{1,3})?)?", part)
        if not found or (found[3] and column_place(found[3]) < column_place(found[1])):
            raise ValueError(f'"{part}" is not a column or a range of columns, such as "A", "C-E" or "H-"')
        last = found[3] if found[2] else found[1]
        ranges.append(range(column_place(found[1]), column_place(last) + 1 if last else END))
    return ranges


def column_place(letters: str) -> int:
    place = 0
    for letter in letters:
        place = place * 26 + ord(letter) - ord("A") + 1
    return place - 1


def column_letters(place: int) -> str:
    before, last = divmod(place, 26)
    return (column_letters(before - 1) if before else "") + chr(ord("A") + last)


def _listed(value: object) -> object:
    """In TOML it is natural to write `header = 3` or `totals = [8, 15]`."""
    if isinstance(value, list):
        return ", ".join(map(str, value))
    return str(value) if isinstance(value, int) else value


Places = Annotated[str, BeforeValidator(_listed)]


class Region(Value):
    """One table. Rows are a sheet's row numbers or a file's line numbers, and columns are letters."""

    columns: Places = "A-"
    header: Places = ""
    """Several rows are joined. With none, the columns are numbered."""
    units: Places = ""
    rows: Places = Field(min_length=1)
    """The data, apart from any row that another field names."""
    totals: Places = ""
    sections: Places = ""
    """Rows whose first cell labels the data below them. One may also be among the totals."""
    notes: Places = ""
    fill: Places = ""
    """Columns in which an empty cell repeats the one above."""

    @model_validator(mode="after")
    def _well_formed(self) -> Self:
        if len(column_ranges(self.columns)) != 1:
            raise ValueError('columns must be one range, such as "A-D"')
        if not row_ranges(self.rows):
            raise ValueError("rows must name the rows of data")
        column_ranges(self.fill)
        for either in (self.totals, self.sections):
            roles = (self.header, self.units, either, self.notes)
            reached = 0
            for rows in sorted((each for role in roles for each in row_ranges(role)), key=lambda r: r.start):
                if rows.start < reached:
                    raise ValueError(f"row {rows.start} has two roles")
                reached = rows.stop
        return self


class Recipe(Value):
    """How to read one page. A cell that no table claims becomes a note."""

    version: Literal[1] = 1
    file: str = Field(min_length=1)
    """A path within the data folder, or its end. `*` stands for any text."""
    sheet: str | None = None
    """None is every sheet."""
    content: str | None = None
    """Set by the steward, whose recipe holds only for the cells that it saw."""
    tables: tuple[Region, ...] = Field(min_length=1)

    def as_toml(self) -> str:
        def assigned(value: Value) -> list[str]:
            fields = value.model_dump(exclude_defaults=True, exclude={"tables"})
            return [f"{name} = {json.dumps(text, ensure_ascii=False)}" for name, text in fields.items()]

        lines = ["[[layouts]]", *assigned(self)]
        for table in self.tables:
            lines += ["[[layouts.tables]]", *assigned(table)]
        return "\n".join(lines)


class PageCells(Value):
    """Enough of a page's raw cells to judge its layout by."""

    sheet: str | None = None
    content: str
    lines: Cells[tuple[str, ...]] = ()
    doubts: Cells[tuple[str, ...]] = ()


class Layout(Value):
    """How a table was cut from its page."""

    sheet: str | None = None
    region: Region
    prescribed: bool = False
    """By a recipe, as opposed to found by code."""
    doubts: Cells[tuple[str, ...]] = ()
    """Where code had to guess."""
