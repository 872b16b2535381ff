"""Gives each row below a header its role: data, section label, total or note."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from mas.data.load import amounts
from mas.data.load.layout import totals
from mas.data.load.layout.cells import is_rule, is_year, opens_a_remark, stands_for_a_number
from mas.data.load.layout.headers import Head
from mas.data.load.layout.labels import summary_label
from mas.data.load.layout.page import (
    Line,
    Page,
    Row,
    WholePageNeeded,
    blocks,
    full_columns,
    is_blank,
    typed_columns,
)

_MOST_REMARKS = 8
"""A longer block of rows is data, however badly it fits."""


@dataclass
class Body:
    """The rows of one table."""

    head: Head
    lines: list[Line]
    """Its data, once the other roles have been given."""
    title: Line | None = None
    """A lone cell just above the header."""
    repeats: list[Line] = field(default_factory=list)
    """Rows that give the header again."""
    sections: list[Line] = field(default_factory=list)
    totals: list[Line] = field(default_factory=list)
    notes: list[Line] = field(default_factory=list)
    fill: list[int] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)

    def move(self, lines: Sequence[Line], role: list[Line]) -> None:
        moved = set(lines)
        role += lines
        self.lines = [line for line in self.lines if line not in moved]


def assign(body: Body, page: Page, columns: range) -> None:
    if sum(line.lone for line in body.lines) == len(body.lines) and all(row.lone for row in body.head.rows):
        _find_list_remarks(body)
        return
    _find_rules(body)
    _find_repeated_sections(body)
    _find_totals(body, page, columns)
    _find_footnotes(body)
    _find_lone_lines(body)
    _find_grouping_columns(body)


def _find_list_remarks(body: Body) -> None:
    """In a table of one column, only its wording marks a footnote."""
    remarks = list(itertools.takewhile(lambda line: opens_a_remark(line.first), reversed(body.lines)))
    rest = body.lines[: len(body.lines) - len(remarks)]
    if remarks and rest and (remarks[-1].spaced or typed_columns(rest)):
        body.move(remarks, body.notes)


def _find_rules(body: Body) -> None:
    """Three dashes also stand for a missing value, so they are a rule only just below the header."""

    def is_drawn(line: Line) -> bool:
        cells = [line.cells[place] for place in line.filled]
        return all(map(is_rule, cells)) and (line is body.lines[0] or set(cells) != {"---"})

    body.move(list(filter(is_drawn, body.lines)), body.notes)


def _find_repeated_sections(body: Body) -> None:
    """Where the header is given again, a lone cell above it or a new first name labels what follows."""
    if not body.repeats:
        return
    places = {line: at for at, line in enumerate(body.lines)}
    again, names = set(body.repeats), {line.first.casefold() for line in body.head.rows}
    labels = []
    for line in body.repeats:
        above = body.lines[places[line] - 1]
        if line.first.casefold() not in names:
            labels.append(line)
        elif above.lone and above not in again and not _is_prose(above, ()):
            labels.append(above)
    titled = [body.title] if body.title else []
    body.move([line for line in body.repeats if line not in labels], body.notes)
    if len({line.first for line in (*titled, *labels)}) > bool(titled):
        body.move([*titled, *labels], body.sections)
    else:
        body.move(labels, body.notes)


def _find_totals(body: Body, page: Page, columns: range) -> None:
    lines = [line for line in body.lines if not line.lone or line.kinds[line.filled[0]] == "number"]
    aside = {line.number for line in (*body.lines, *body.sections, *body.notes)}
    aside -= {line.number for line in lines}
    ordered = sorted({*aside, *(line.number for line in lines)})
    starts = {number for above, number in itertools.pairwise(ordered) if above in aside}

    def every_row() -> Iterator[tuple[int, Row]]:
        if page.is_excerpt:
            raise WholePageNeeded
        for number, row in page.rows():
            cells = row[columns.start : columns.stop]
            if lines[0].number <= number <= lines[-1].number and number not in aside and not is_blank(cells):
                yield number, cells

    whole = not page.is_excerpt and not any(line.resumes for line in body.lines)
    found = totals.find(lines, starts, None if whole else every_row(), prefers_comma=page.prefers_comma)
    body.move([line for line in lines if line.number in found.rows], body.totals)
    body.doubts += found.doubts
    if not body.sections:
        body.sections += [line for line in lines if line.number in found.headings]
    if len(lines) > 1 and body.lines and (last := body.lines[-1]).lone and typed_columns(lines):
        # Its formulas were saved without their values.
        label = summary_label(last.first)
        if label and label.bare and label.statistic == "sum":
            body.move([last], body.totals)


def _is_prose(line: Line, data: Sequence[Line]) -> bool:
    """A remark, as opposed to a row of which only one cell is known."""
    place, text = line.filled[0], line.first
    usual = [row.cell(place) for row in data[:200]]
    if opens_a_remark(text):
        return not any(map(opens_a_remark, usual))
    if not data:
        return text.endswith(".") and text.count(" ") > 4
    return text.count(" ") > 3 and len(text) > 1.5 * max(map(len, usual)) and place <= data[0].filled[0]


def _find_footnotes(body: Body) -> None:
    """Works up from the last row, for as long as what it meets is not data."""
    while True:
        *above, last = blocks(body.lines) or [[]]
        data = [line for block in above for line in block if not line.lone]
        tight = any(len(block) > 1 for block in above) or len(above) == 1
        if not (data and tight and _is_foreign(last, data, body)):
            break
        body.move(last, body.notes)
    closed = max((line.number for line in body.totals), default=0)
    typed = typed_columns(body.lines)

    def has_figures(line: Line) -> bool:
        return any(line.kinds.get(place) == kind for place, kind in typed.items())

    tail = list(itertools.takewhile(lambda line: not has_figures(line), body.lines[:0:-1]))[::-1]
    if not typed:
        tail = list(itertools.takewhile(lambda line: line.lone or opens_a_remark(line.first), tail[::-1]))[
            ::-1
        ]
    data = body.lines[: len(body.lines) - len(tail)]
    for at, line in enumerate(tail):
        misplaced = line.filled[0] in typed and line.kinds[line.filled[0]] == "word"
        misplaced &= line.lone or (
            line.filled[-1] < max(typed, default=0) and not stands_for_a_number(line.first)
        )
        remark = _is_prose(line, data) and (line.lone or opens_a_remark(line.first))
        if remark or misplaced or (data[-1].number < closed < line.number):
            body.move(tail[at:], body.notes)
            return


def _is_foreign(block: Sequence[Line], data: Sequence[Line], body: Body) -> bool:
    """Whether a last block, below a blank row, is no part of the table."""
    typed, full = typed_columns(data), full_columns(data)
    rows = [line for line in block if not line.lone]
    if not rows:
        first = block[0]
        is_value = first.kinds[first.filled[0]] == typed.get(first.filled[0])
        return not is_value and (len(full) > 1 or _is_prose(first, data))
    if opens_a_remark(block[0].first) and _is_prose(block[0], data):
        return True
    if len(rows) > _MOST_REMARKS or len(data) < 2:
        return False
    width = max(line.filled[-1] for line in (*body.head.rows, *data))
    units = {place: {amounts.unit(line.cell(place)) for line in data[:200]} for place in typed}

    def misfit(line: Line) -> int:
        """One for a gap, which data may have. Two for what data hardly has."""
        lacking = full - line.kinds.keys()
        strange = any(
            line.kinds[place] != kind or amounts.unit(line.cells[place]) not in units[place]
            for place, kind in typed.items()
            if line.kinds.get(place)
        )
        odd = strange or line.filled[-1] > width or line.first.endswith(":") or 2 * len(lacking) > len(full)
        return 2 if odd else bool(lacking)

    misfits = list(map(misfit, rows))
    if max(misfits) < 2 or sum(misfits) < len(rows) + 1:
        return False
    if len(rows) == 1 and full <= rows[0].kinds.keys() and not rows[0].first.endswith(":"):
        return False
    if any(line.has_values for line in rows):
        where = f"row {rows[0].number}" if len(rows) == 1 else f"rows {rows[0].number}-{rows[-1].number}"
        body.doubts.append(f"{where} did not fit the table above, and became notes")
    return True


def _find_lone_lines(body: Body) -> None:
    """A lone cell among the data is a section's label, a remark, or a row of which little is known."""
    data = [line for line in body.lines if not line.lone]
    if not data:
        return
    left = min(line.filled[0] for line in data)
    lone = [line for line in body.lines if line.lone and line.filled[0] <= left]
    worded = [line for line in lone if line.kinds[line.filled[0]] == "word"]
    remarks = [line for line in worded if _is_prose(line, data) and not line.first.endswith(":")]
    followed = {line for line, after in itertools.pairwise(body.lines) if not after.lone}
    labels = [line for line in lone if line in followed]
    if labels and labels[0] is body.lines[0] and not body.sections:
        if len(labels) == len({*lone} - {*remarks} | {*labels}) and _are_sections(labels, data, body):
            body.move(labels, body.sections)
            remarks = [line for line in remarks if line not in labels]
        elif len(labels) > 1 and len(data) >= 2 * len(labels) and len(full_columns(data)) > 1:
            body.doubts.append(
                f'rows with one cell, such as row {labels[0].number}, "{labels[0].first}", '
                "were kept as data, but may label the rows below them"
            )
    body.move(remarks, body.notes)


def _are_sections(labels: Sequence[Line], data: Sequence[Line], body: Body) -> bool:
    place = labels[0].filled[0]
    values = [line.cell(place) for line in data]
    if len(labels) < 2 or {line.first for line in labels} & set(values):
        return False
    typed = typed_columns(data)
    return (
        not any(values)
        or (all(line.spaced for line in labels[1:]) and not any(line.spaced for line in data))
        or len(body.totals) >= len(labels)
        or all(line.first.endswith(":") for line in labels)
        or (place in typed and all(line.kinds[line.filled[0]] != typed[place] for line in labels))
        or (all(line.first.isupper() for line in labels) and not any(map(str.isupper, values)))
        or (len(set(values)) <= 0.6 * len(values) and len(data) >= 2 * len(labels))
    )


def _find_grouping_columns(body: Body) -> None:
    """A label that was merged down a group of rows is saved as text once, above empty cells."""
    lines = body.lines
    if len(lines) < 4 or not body.head.rows:
        return
    first = lines[0].filled[0]
    if any(line.filled[0] < first for line in lines):
        return
    levels = list(itertools.takewhile(lambda place: _may_group(lines, first, place), itertools.count(first)))
    if not levels:
        return
    labels = [line.cell(first) for line in lines if line.cell(first)]
    blanks = len(lines) - len(labels)
    if 3 * blanks < len(lines):
        return
    itemised = all(line.kinds.get(levels[-1] + 1) in ("word", "date") for line in lines)
    sure = itemised and len(set(labels)) == len(labels) and blanks >= len(labels)
    names = " and ".join(f'"{body.head.rows[-1].cell(place)}"' for place in (levels if sure else levels[:1]))
    if sure:
        body.fill += levels
        body.doubts.append(f"empty cells in {names} were taken to repeat the label above them")
    else:
        body.doubts.append(f"empty cells in {names} were left NULL, but may repeat the label above them")


def _may_group(lines: Sequence[Line], first: int, place: int) -> bool:
    """Whether a column has labels with gaps, and a new one wherever the group to its left begins."""
    labels = [line.cell(place) for line in lines if line.cell(place)]
    if not 1 < len(labels) < len(lines):
        return False
    if place > first:
        return all(line.kinds.get(place) == "word" for line in lines if line.cell(place - 1))
    named = lines[0].kinds[place] == "word" or all(map(is_year, labels))
    return named and all(above != below for above, below in itertools.pairwise(labels))
