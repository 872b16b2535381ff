"""Finds where a table begins, and which of its rows name its columns."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from mas.data.load.layout.cells import Kind, is_year, opens_a_remark, stands_for_a_number
from mas.data.load.layout.page import Line, full_columns, typed_columns

_LOOKAHEAD = 24
_MOST_TITLES = 100
_MOST_HEADER_ROWS = 4
_UNIT = re.compile(r"[(\[].{0,20}[)\]]|[^\s0-9]{1,8}[23]?")
_ADDRESS = re.compile(r"[^@\s]+@[^@\s]+\.[a-z]+|https?://\S+")
_CODE = re.compile(r"[A-Za-z]{1,6}[-_]?(?=[0-9]{3})")
_FIELD = re.compile(
    r"(?i)(?:.*[ _])?(?:id|key|code|name|title|type|kind|category|class|group|label|status|description|text"
    r"|comment|notes?|value|definition|email|phone|address|city|state|country|region|department|team|role"
    r"|product|item|customer|language|gender|sex|url|date|year|field|column|variable|question|answer)"
)


@dataclass
class Head:
    """The top of a table."""

    body: int
    """The place, among the lines, of the first one below it."""
    rows: list[Line] = field(default_factory=list)
    units: Line | None = None
    doubt: str | None = None
    may_be_data: bool = False


def find(lines: Sequence[Line], start: int) -> Head | None:
    """The next table's top, past any titles."""
    top = next((at for at in range(start, len(lines)) if not lines[at].lone), None)
    if not start and (top is None or _is_one_column(lines, top)):
        titled = len(lines) > 2 and lines[1].spaced and heads(lines[1], lines[2:_LOOKAHEAD])
        return _single_row(lines, int(titled), lines[int(titled) + 1 : _LOOKAHEAD])
    if top is None:
        return None
    if top > start and _is_short_header(lines, top):
        doubt = f"row {lines[top - 1].number} was taken for a header with blank names, but may be a title"
        return Head(top, [lines[top - 1]], doubt=doubt, may_be_data=True)
    return _several_rows(lines, top) or _single_row(lines, top, below(lines, top))


def below(lines: Sequence[Line], at: int) -> list[Line]:
    """A sample of the rows that would be the data, if this line were their header."""
    sample: list[Line] = []
    for above, line in itertools.pairwise(lines[at : at + _LOOKAHEAD]):
        if sample and (line.spaced or above.lone) and not line.lone and _only_names(line):
            break
        if not line.lone:
            sample.append(line)
    return sample


def heads(line: Line, body: Sequence[Line]) -> bool:
    """Whether the line holds names where the body holds numbers or dates."""
    typed = typed_columns(body)
    named = False
    for place, kind in line.kinds.items():
        cell = line.cells[place]
        if place not in typed:
            if (kind == "number" and not is_year(cell)) or any(cell == row.cell(place) for row in body[:3]):
                return False
        elif kind:
            years = is_year(cell) and sum(is_year(row.cell(place)) for row in body) < len(body) / 2
            if stands_for_a_number(cell) or (kind == typed[place] and not years):
                return False
            named = True
    return named


def _only_names(line: Line) -> bool:
    years = [line.cells[place] for place, kind in line.kinds.items() if kind in ("number", "date")]
    return len(set(years)) != 1 and all(map(is_year, years))


def _is_one_column(lines: Sequence[Line], top: int) -> bool:
    """A list in which a few entries hold a separator, as opposed to titles above a table."""
    if top > _MOST_TITLES:
        return True
    if not top or lines[top].spaced or heads(lines[top], below(lines, top)):
        return False
    sample = lines[1 : top + _LOOKAHEAD]
    return sum(line.filled == lines[0].filled for line in sample) >= len(sample) / 2


def _is_short_header(lines: Sequence[Line], top: int) -> bool:
    """Whether the lone cell above this line names a column. A title is seldom one word in small letters."""
    lone, line = lines[top - 1], lines[top]
    if line.spaced or heads(line, body := below(lines, top)) or _several_rows(lines, top):
        return False
    if lone.filled[0] >= line.filled[-1]:
        return True
    if " " in lone.first or len(lone.cells) < len(line.cells) or _has_field_names(line, body):
        return False
    return line.has_values or (lone.first.islower() and not line.first.islower())


def _several_rows(lines: Sequence[Line], top: int) -> Head | None:
    """Groups above names, names above units, or a title with separators in it above either."""
    for last in range(min(top + _MOST_HEADER_ROWS, len(lines) - 1) - 1, top, -1):
        rows = list(lines[top : last + 1])
        if any(line.spaced for line in rows[1:]) or not all(_only_names(line) for line in rows[1:]):
            continue
        body = below(lines, last)
        typed = typed_columns(body)
        if len(body) > 1 and _is_units(rows[-1], rows[-2], typed, body):
            upper = _stacked(rows[:-1], typed, body) if len(rows) > 2 else Head(0, rows[:1])
            if upper and heads(rows[-2], body):
                return Head(last + 1, upper.rows, rows[-1], upper.doubt, upper.may_be_data)
        if heads(rows[-1], body) and (head := _stacked(rows, typed, body)):
            head.body = last + 1
            return head
    return None


def _stacked(rows: list[Line], typed: dict[int, Kind], body: Sequence[Line]) -> Head | None:
    """The header, if the last of these rows is more of it rather than the first row of data."""
    *_, upper, lower = rows
    if not all(map(_only_names, rows[1:])) or any(heads(line, body) and line.lone for line in rows[1:-1]):
        return None
    named = [place for place in typed if lower.kinds.get(place)]
    too_wide = upper.filled[-1] > max(line.filled[-1] for line in (lower, *body))
    repeats = any(left and left == right for left, right in itertools.pairwise(upper.cells))
    spanned = (place for place in lower.filled if place > upper.filled[0])
    has_gaps = any(not upper.cell(place) for place in (*named, *spanned))
    lacks_label = len(named) > 1 and bool(full_columns(body) - set(lower.filled))
    if too_wide or opens_a_remark(upper.first) or upper.first.endswith(":"):
        return Head(0, [lower])
    if has_gaps or repeats or lacks_label:
        return Head(0, [line for line in rows if _only_names(line) or line.filled[-1] > 1])
    if len(rows) == 2 and len({lower.cells[place] for place in named}) == len(typed) > 1:
        doubt = f"rows {upper.number} and {lower.number} were taken for one header"
        return Head(0, rows, doubt=doubt, may_be_data=True)
    return None


def _is_units(line: Line, names: Line, typed: dict[int, Kind], body: Sequence[Line]) -> bool:
    words = [place for place, kind in line.kinds.items() if kind]
    bracketed = [place for place in words if line.cells[place][0] in "(["]
    return (
        not line.has_values
        and any(place in typed for place in words)
        and all(_UNIT.fullmatch(line.cells[place]) and names.cell(place) for place in words)
        and (bracketed == words or len({names.cells[place] for place in words}) == len(words))
        and all(place in typed or place in bracketed for place in words)
        and not any(row.kinds.get(place) == "word" for row in body for place in words if place in typed)
        and bool(len(words) > 1 or bracketed or (len(line.cells) > 1 and not line.cells[0]))
    )


def _single_row(lines: Sequence[Line], top: int, body: Sequence[Line]) -> Head:
    line = lines[top]
    typed = typed_columns(body)
    if _is_data(line, typed, body) or (not typed and _has_codes(line, body)):
        return Head(
            top, doubt="the first row looks like data, so the columns are named column_1, column_2..."
        )
    head = Head(top + 1, [line])
    rest = lines[top + 1 :]
    recurs = (cell for row in rest[:60] if row.cells != line.cells for cell in _shared(line, row))
    named = heads(line, body)
    if not named and not typed and (value := next(recurs, None)):
        head.doubt = f'the first row was taken for the header, though "{value}" is also a value'
    years = sum(map(is_year, line.cells))
    plainly_named = named and (not line.has_values or years > 2)
    head.may_be_data = bool(head.doubt) or not (plainly_named or _has_field_names(line, body))
    return head


def _shared(line: Line, other: Line) -> list[str]:
    return [cell for cell, beneath in zip(line.cells, other.cells, strict=False) if cell and cell == beneath]


def _has_field_names(line: Line, body: Sequence[Line]) -> bool:
    """Above text, only its wording shows that a row is a header."""

    def is_field(place: int) -> bool:
        alike = (_FIELD.fullmatch(row.cell(place)) for row in body)
        return bool(_FIELD.fullmatch(line.cells[place])) and not any(alike)

    words = [place for place in line.filled if not is_year(line.cells[place])]
    return (
        all(line.kinds[place] == "word" for place in words)
        and 2 * sum(map(is_field, words)) >= len(words) > 0
    )


def _is_data(line: Line, typed: dict[int, Kind], body: Sequence[Line]) -> bool:
    """Numbers above numbers are data, unless they run like years or 1, 2, 3 and the rows below do not."""
    alike = sorted(place for place in typed if line.kinds.get(place))
    if not alike or any(line.kinds[place] != typed[place] for place in alike):
        return False

    def counts_up(row: Line) -> bool:
        picked = [row.cell(place) for place in alike]
        if not all(re.fullmatch("[0-9]{1,9}", cell) for cell in picked):
            return False
        steps = {int(right) - int(left) for left, right in itertools.pairwise(picked)}
        return all(map(is_year, picked)) or (steps == {1} and (len(picked) > 2 or int(picked[0]) < 2))

    return not counts_up(line) or sum(map(counts_up, body)) > len(body) / 2 > 1


def _has_codes(line: Line, body: Sequence[Line]) -> bool:
    """Whether it has an address, or a code such as A001, above others of the same form."""

    def form(cell: str) -> str:
        if _ADDRESS.fullmatch(cell):
            return "@"
        return re.sub("[0-9]", "0", cell) if _CODE.match(cell) else ""

    forms = {place: own for place in line.filled if (own := form(line.cells[place]))}
    alike = (all(form(row.cell(place)) == own for row in body) for place, own in forms.items())
    return bool(body) and any(alike) and not _has_field_names(line, body)
