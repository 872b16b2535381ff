"""A report as an Excel workbook: a summary, and a sheet for each finding with a chart that can be edited."""

import io
import re
import textwrap
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from decimal import Decimal
from typing import Any

from xlsxwriter import Workbook

from mas.messages.charts import number
from mas.messages.figures import is_numeric
from mas.reports import vega
from mas.reports.evidence import Evidence
from mas.reports.excel_charts import add_chart
from mas.reports.export import EXCEL_CHARACTERS, needs_text
from mas.reports.outline import Outline, Passage, Section
from mas.reports.plot import printable
from mas.words import clip

_SPAN, _COLUMN_WIDTH = 7, 15
"""Text is merged across so many columns, each so many characters wide, and the first twice that."""
_WARNING = "#94540a"
_STYLES: dict[str, dict[str, Any]] = {
    "title": {"bold": True, "font_size": 18},
    "heading": {"bold": True, "font_size": 13, "font_color": vega.COLOURS[0], "bottom": 1},
    "text": {},
    "struck": {"font_strikeout": True, "font_color": vega.FAINT},
    "warning": {"font_color": _WARNING},
    "faint": {"font_color": vega.FAINT},
    "link": {"font_color": vega.COLOURS[0], "underline": 1},
    "code": {"font_name": "Consolas", "font_size": 9, "bg_color": "#f3f6fa"},
}


class _Sheet:
    """Written from the top down. Text goes through `write_string` alone, so none is a formula."""

    def __init__(self, book: Any, name: str) -> None:
        self._book, self.sheet, self.row = book, book.add_worksheet(name), 0
        self.sheet.hide_gridlines(2)
        self.sheet.set_column(0, 0, 2 * _COLUMN_WIDTH)
        self.sheet.set_column(1, 60, _COLUMN_WIDTH)
        self.sheet.fit_to_pages(1, 0)

    def say(self, text: str, style: str = "text", *, link: str = "") -> None:
        if not text:
            return
        text, look = clip(printable(text), EXCEL_CHARACTERS), _STYLES[style]
        size = look.get("font_size", 11)
        self.row += style == "heading"
        shape = self._book.add_format({"text_wrap": True, "valign": "top", **look})
        self.sheet.merge_range(self.row, 0, self.row, _SPAN - 1, "", shape)
        if link:
            self.sheet.write_url(self.row, 0, f"internal:{link}", shape)
        self.sheet.write_string(self.row, 0, text, shape)
        # Excel does not fit a row to merged cells.
        room = int((_SPAN + 1) * _COLUMN_WIDTH * 11 / max(size, 11))
        lines = sum(len(textwrap.wrap(line, room)) or 1 for line in text.splitlines())
        self.sheet.set_row(self.row, min(409, lines * size * 1.35 + (0 if style == "code" else 5)))
        self.row += 1

    def passage(self, passage: Passage) -> None:
        text = f"{passage.label}. {passage.text}" if passage.label else passage.text
        self.say(text, "struck" if passage.unsupported else "warning" if passage.warns else "text")
        self.say(passage.withdrawal, "warning")

    def evidence(self, evidence: Evidence) -> None:
        self.say(f"Table {evidence.number}: {evidence.extent(len(evidence.rows))}", "heading")
        for column, name in enumerate(evidence.headings):
            side = "right" if column in evidence.amounts else "left"
            look = {"bold": True, "bottom": 1, "text_wrap": True, "align": side}
            self.sheet.write_string(self.row, column, printable(name), self._book.add_format(look))
            shapes = [self._book.add_format(_look(evidence, column, cited=cited)) for cited in (False, True)]
            for n, row in enumerate(evidence.rows):
                value = _value(row[column], evidence.result.types[column])
                write = self.sheet.write_string if isinstance(value, str) else self.sheet.write
                write(self.row + 1 + n, column, value, shapes[(n, column) in evidence.cited])
        columns = range(len(evidence.headings))
        texts = [[evidence.cell(n, column) for column in columns] for n in range(len(evidence.rows))]
        for line in (evidence.headings, *texts):
            wrapped = (textwrap.wrap(text, _COLUMN_WIDTH * (1 if n else 2)) for n, text in enumerate(line))
            self.sheet.set_row(self.row, 15 * min(8, max(1, *map(len, wrapped))))
            self.row += 1
        self.row += 1
        for code in evidence.result.code.splitlines():
            self.say(code, "code")

    def remarks(self, remarks: Sequence[Passage], own: Evidence | None) -> None:
        for remark in remarks:
            if remark.evidence and remark.evidence is not own:
                self.row += 1
                self.passage(remark)
                self.evidence(remark.evidence)


def workbook(outline: Outline) -> bytes:
    with Workbook(content := io.BytesIO(), {"in_memory": True}) as book:
        # With no clock in it, the same report is the same file.
        book.set_properties({"title": clip(printable(outline.title), 250), "created": datetime(2000, 1, 1)})
        _summary(_Sheet(book, "Summary"), outline)
        sheets = [_Sheet(book, f"Finding {section.number}") for section in outline.findings]
        checked = _Sheet(book, "Checked") if outline.checked else None
        for sheet, section in zip(sheets, outline.findings, strict=True):
            sheet.say(section.title, "title")
            _section(book, sheet, section)
        for section in outline.checked:
            assert checked
            checked.say(section.title, "title")
            _section(book, checked, section)
            checked.row += 2
    return content.getvalue()


def _summary(sheet: _Sheet, outline: Outline) -> None:
    sheet.say(outline.title, "title")
    sheet.say(outline.goal and f"Question: {outline.goal}", "faint")
    sheet.say(outline.source and f"Data: {outline.source}", "faint")
    sheet.say(outline.warning, "warning")
    sheet.say("Conclusion", "heading")
    for sentence, _ in outline.conclusion:
        sheet.passage(sentence)
    sheet.say(outline.no_conclusion)
    for caveat in outline.caveats:
        sheet.passage(caveat)
    sheet.say("Next steps" if outline.next_steps else "", "heading")
    for step in outline.next_steps:
        sheet.say(step)
    for title, sections in outline.parts:
        sheet.say(title, "heading")
        for each in sections:
            name = f"Finding {each.number}" if each.number else "Checked"
            sheet.say(
                f"{each.number}. {each.title}" if each.number else each.title, "link", link=f"'{name}'!A1"
            )
    sheet.say("How this was made", "heading")
    sheet.say(" ".join([*outline.method, "Those cells are shaded.", f"{outline.record}."]), "faint")
    sheet.remarks(outline.caveats, None)


def _section(book: Any, sheet: _Sheet, section: Section) -> None:
    for passage in (section.passage, *section.remarks):
        sheet.passage(passage)
    if plot := section.evidence.plot:
        sheet.row += 1 + add_chart(book, sheet.sheet, sheet.row + 1, plot)
        sheet.say(" ".join(plot.notes), "faint")
    sheet.evidence(section.evidence)
    sheet.remarks(section.remarks, section.evidence)


def _look(evidence: Evidence, column: int, *, cited: bool) -> dict[str, Any]:
    look: dict[str, Any] = {"valign": "top"} | ({"bg_color": "#ffeaa7", "bold": True} if cited else {})
    if column in evidence.amounts:
        places, percent = evidence.amounts[column]
        return look | {"num_format": f"#,##0{'.' * bool(places)}{'0' * places}{'%' * percent}"}
    shapes = {"DATE": "yyyy-mm-dd", "TIMESTAMP": "yyyy-mm-dd hh:mm"}
    shape = shapes.get(evidence.result.types[column], "General")
    return look | {
        "shrink": shape != "General",
        "num_format": shape,
        "align": "left",
        "text_wrap": shape == "General",
    }


def _value(cell: str | None, kind: str) -> Any:
    if cell is None:
        return None
    value: Any = cell
    if is_numeric(kind) and number(cell) is not None:
        value = float(cell) if re.match("FLOAT|DOUBLE", kind) else Decimal(cell)
    elif kind in ("DATE", "TIMESTAMP"):
        with suppress(ValueError):
            value = datetime.fromisoformat(cell)
    return clip(printable(cell), EXCEL_CHARACTERS) if needs_text(value) else value
