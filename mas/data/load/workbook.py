"""Excel and OpenDocument workbooks: the tables of every sheet that has cells."""

import datetime
import re
import shutil
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from lxml import etree
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from mas.data.load import limits, xlsx_markup
from mas.data.load.layout.cells import is_year, kind
from mas.data.load.layout.page import Page, Row
from mas.data.load.layout.tables import add_tables
from mas.data.load.raw import Label
from mas.data.load.store import Store
from mas.data.load.xlsx_markup import Markup
from mas.errors import DataError
from mas.messages.layouts import column_letters


def read(store: Store, path: Path) -> None:
    limits.check_size(path.stat().st_size, limits.PARSED_BYTES, "a workbook")
    try:
        markup = _surveyed(path)
        try:
            pages = _pages(store, path, markup)
        except CalamineError:
            if not markup:
                raise
            # Some programs write archives whose two lists of members differ, which Excel forgives.
            pages = _pages(store, _repacked(path, store.engine.scratch()), markup)
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, etree.XMLSyntaxError) as error:
        raise DataError(f"not a readable workbook; it may be damaged or have a password ({error})") from error
    for page, label in pages:
        if len(pages) == 1:
            label.section = None
        add_tables(store, page, label)


def raw_sheets(path: Path) -> Iterator[tuple[str, Iterator[Row]]]:
    """Each sheet that `read` would open, with its cells as they are. Raises CalamineError."""
    surveyed = _surveyed(path)
    with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
        for about in book.sheets_metadata:
            if about.typ == SheetTypeEnum.WorkSheet and not _too_sparse(surveyed.get(about.name, Markup())):
                sheet = book.get_sheet_by_name(about.name)
                if sheet.start:
                    margin = [""] * sheet.start[1]
                    yield about.name, ([*margin, *map(str, row)] for row in sheet.iter_rows())


def _too_sparse(markup: Markup) -> bool:
    """The reader takes memory for every cell of the rectangle in use, empty or not."""
    return markup.last_row * markup.width > max(limits.SPARSE_CELLS, 50 * markup.cells)


def _surveyed(path: Path) -> dict[str, Markup]:
    if not zipfile.is_zipfile(path):
        return {}
    with zipfile.ZipFile(path) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
        limits.check_size(unpacked, 4 * limits.PARSED_BYTES, "a workbook, unpacked")
        if any(member.flag_bits & 1 for member in archive.infolist()):
            raise zipfile.BadZipFile("it is encrypted")
        return xlsx_markup.survey(archive)


def _repacked(path: Path, copy: Path) -> Path:
    with zipfile.ZipFile(path) as source, zipfile.ZipFile(copy, "w") as target:
        for name in dict.fromkeys(source.namelist()):
            with source.open(name) as member, target.open(name, "w") as packed:
                shutil.copyfileobj(member, packed)
    return copy


def _pages(store: Store, path: Path, surveyed: dict[str, Markup]) -> list[tuple[Page, Label]]:
    pages, refused = [], []
    # Opened by content, since an .xls file is often an .xlsx one.
    with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
        for about in book.sheets_metadata:
            if about.typ != SheetTypeEnum.WorkSheet:
                continue
            markup = surveyed.get(about.name, Markup())
            if _too_sparse(markup):
                refused.append(
                    f'sheet "{about.name}" has only {markup.cells:,} cells, but they reach as far as column '
                    f"{column_letters(markup.width - 1)} and row {markup.last_row}; delete the stray ones"
                )
                continue
            sheet = _Sheet(book.get_sheet_by_name(about.name), markup)
            label = Label(section=about.name, notices=list(sheet.notices()))
            if about.visible != SheetVisibleEnum.Visible:
                label.notices.append("the sheet is hidden in the workbook")
            if any(row for _, row in sheet.rows()):
                pages.append((Page(sheet.rows, about.name, sheet.left), label))
    if refused and not pages:
        raise DataError(refused[0])
    for cause in refused:
        store.note(f"a sheet was left out: {cause}")
    return pages


class _Sheet:
    def __init__(self, sheet: CalamineSheet, markup: Markup) -> None:
        self._sheet, self._markup = sheet, markup
        self.left = sheet.start[1] if sheet.start else 0
        self._merged: defaultdict[int, list[tuple[int, int]]] = defaultdict(list)
        """By its first row, the place and last row of each cell that is merged downwards."""
        for (top, place), (bottom, _) in sheet.merged_cell_ranges or ():
            if bottom > top:
                self._merged[top + 1].append((place, bottom + 1))

    def rows(self) -> Iterator[tuple[int, Row]]:
        if self._sheet.start is None:
            return
        carried: dict[int, tuple[str, int]] = {}
        for number, values in enumerate(self._sheet.iter_rows(), 1):
            cells = [""] * self.left + list(map(_as_text, values))
            for place, code in self._markup.padded.get(number, {}).items():
                if place < len(cells) and isinstance(values[place - self.left], int | float):
                    cells[place] = _padded(cells[place], code)
            carried = {place: each for place, each in carried.items() if each[1] >= number}
            own = any(cells)
            for place, (text, _) in carried.items():
                cells[place] = cells[place] or text
            for place, bottom in self._merged.get(number, ()):
                if place < len(cells) and self._is_label(cells, number, place):
                    carried[place] = cells[place], bottom
            yield number, cells if own else []

    def _is_label(self, cells: Row, number: int, place: int) -> bool:
        """A figure that several rows share would be added up several times, so it stays in the first."""
        if kind(cells[place]) != "number" or is_year(cells[place]):
            return True
        merged = {each for each, _ in self._merged[number]}
        return all(each in merged for each in range(place) if cells[each])

    def notices(self) -> Iterator[str]:
        markup = self._markup
        if rows := markup.hidden_rows:
            yield f"hidden or filtered rows were read like the others: {_some([f'row {n}' for n in rows])}"
        places = [p for p in range(markup.width) if any(p in each for each in markup.hidden_columns)]
        if places:
            yield f"hidden columns were read like the others: {_some(list(map(column_letters, places)))}"
        if markup.errors:
            yield f"cells with an error, such as #DIV/0!, were read as NULL: {_some(markup.errors)}"
        if markup.uncomputed:
            yield (
                f"formulas without a saved value were read as NULL: {_some(markup.uncomputed)}; "
                "open the workbook in a spreadsheet program and save it"
            )
        shared = [
            f"{column_letters(place)}{number}"
            for number, cells in (self.rows() if self._merged else ())
            for place, _ in self._merged.get(number, ())
            if place < len(cells) and not self._is_label(cells, number, place)
        ]
        if shared:
            yield f"a number that is merged over several rows counts only in the first: {_some(shared)}"


def _some(places: list[str]) -> str:
    return ", ".join(places[:3]) + (f" and {len(places) - 3:,} more" if len(places) > 3 else "")


def _padded(text: str, code: str) -> str:
    """As a format such as 00000-0000 shows a whole number."""
    if not text.isdecimal() or len(text) > code.count("0"):
        return text
    digits = iter(text.zfill(code.count("0")))
    return re.sub("0", lambda _: next(digits), code)


def _as_text(value: object) -> str:
    match value:
        case str():
            return value
        case float() if value.is_integer() and abs(value) < 2**63:
            return str(int(value))  # a workbook keeps every number as a double
        case float() if len(text := repr(value)) - text.find(".") == 4 and "e" not in text:
            return text + "0"  # 1.234 could be read as 1234, but a true number leaves no doubt
        case datetime.timedelta():
            minutes, seconds = divmod(round(abs(value).total_seconds()), 60)
            sign = "-" if value.days < 0 else "+"  # which tells it from a time of day
            return f"{sign}{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"
        case _:
            return str(value)
