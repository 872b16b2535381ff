"""Finds the table in rows of cells that were laid out for people: under a title, above a total."""

import itertools
import math
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from mas.data.load import dates, numbers
from mas.data.load.engine import LoadEngine
from mas.data.load.raw import Raw, stage
from mas.data.load.value_format import BLANKS, MISSING

Row = list[str]
Rows = Callable[[], Iterator[tuple[int, Row]]]
"""Starts again from the top, and gives each row with its line number."""

HEAD_ROWS = 60
TOTAL = re.compile(r"(?i)(?:grand |sub)?totals?:?|sum:?|summe|gesamt|totale|totaal|итого|合计|总计|合計|總計")
_YEAR = re.compile(r"(?:19|20)[0-9]{2}")
_NUMERIC = re.compile(r"[-+−(]?[.,]?[0-9][0-9.,'\s]*(?:[eE][-+]?[0-9]+)?[-)]?")
_UNIT = re.compile(r"[(\[].{0,20}[)\]]|[^\s0-9]{1,8}|")


@dataclass
class Layout:
    headers: list[str]
    body: int
    """How many rows precede the data."""
    notices: list[str] = field(default_factory=list)


def read(engine: LoadEngine, rows: Rows, notices: list[str]) -> Raw:
    layout = find_layout([row for _, row in itertools.islice(rows(), HEAD_ROWS)])
    notices += layout.notices
    raw = stage(engine, layout.headers, _without_total(lambda said: _body(rows, layout, said), notices))
    raw.typed_by_hand = True
    return raw


def find_layout(head: Sequence[Row]) -> Layout:
    rows = [[cell.strip(BLANKS) for cell in row] for row in head]
    used = [index for index, row in enumerate(rows) if any(row)]
    if not used:
        return Layout([], len(rows))
    kinds = [[_kind(cell) for cell in row] for row in rows]
    top = _header_row(rows, kinds, used)
    layout = Layout(rows[top], top + 1)
    if above := [index for index in used if index < top]:
        text = " / ".join(" ".join(filter(None, rows[index])) for index in above)
        layout.notices.append(f'the rows above the header were skipped: "{text[:200]}"')
        if above[-1] == top - 1:
            layout.headers = _grouped(rows[top - 1], rows[top])
    below = [index for index in used if index > top]
    typed = _typed_columns([kinds[index] for index in below])
    if _is_data(rows[top], kinds[top], typed, [rows[index] for index in below]):
        layout.headers, layout.body = [""] * len(rows[top]), top
        layout.notices.append("the first row looks like data, so the columns are named column_1, column_2...")
    elif len(below) > 2 and _is_units(rows[below[0]], kinds[below[0]], [kinds[index] for index in below[1:]]):
        units = zip(layout.headers, rows[below[0]], strict=False)
        said = ", ".join(f"{name}: {unit}" for name, unit in units if unit)
        layout.notices.append(f"the row below the header was taken for units and skipped ({said})")
        layout.body = below[0] + 1
    elif not typed and (value := _recurring(rows[top], [rows[index] for index in below])):
        layout.notices.append(f'the first row was taken for the header, though "{value}" is also a value')
    return layout


def _kind(cell: str) -> str | None:
    if cell in MISSING:
        return None
    if dates.is_date(cell):
        return "date"
    return "number" if _NUMERIC.fullmatch(cell) else "word"


def _typed_columns(body: Sequence[Sequence[str | None]]) -> dict[int, str]:
    """The columns that hold mostly numbers or mostly dates."""
    typed = {}
    for index, column in enumerate(itertools.zip_longest(*body)):
        counts = Counter(filter(None, column))
        for kind in ("number", "date"):
            if counts[kind] > 0.7 * counts.total():
                typed[index] = kind
    return typed


def _header_row(rows: Sequence[Row], kinds: Sequence[Sequence[str | None]], used: list[int]) -> int:
    """The first row, unless a later one is plainly the header. Skipping data is the worse mistake."""
    filled = {index: sum(map(bool, rows[index])) for index in used}
    for place, index in enumerate(used[1 : HEAD_ROWS // 2], 1):
        above, below = used[:place], used[place + 1 :]
        widest = max(filled[each] for each in above)
        spaced = above[-1] < index - 1
        usual = Counter(filled[each] for each in below).most_common(1)[0][0] if below else 0
        if not below or filled[index] < max(usual - 1, widest):
            continue
        cells = [(cell, kind) for cell, kind in zip(rows[index], kinds[index], strict=True) if cell]
        labels = all(kind == "word" or _YEAR.fullmatch(cell) for cell, kind in cells)
        typed = _typed_columns([kinds[each] for each in below])
        heads_values = labels and any(kinds[index][each : each + 1] == ["word"] for each in typed)
        # A lone cell over the last column is a header whose other names are blank.
        last = max(column for column, cell in enumerate(rows[index]) if cell)
        titles = widest == 1 and all(
            rows[each][0] or (filled[index] > 2 and (spaced or any(rows[each][:last]))) for each in above
        )
        if titles and filled[index] > 1 and usual > 1 and (labels or spaced or filled[index] > 2):
            return index
        if heads_values and (filled[index] > widest or (spaced and widest <= 2)):
            return index
        if labels and spaced and widest < filled[index] and max(len(rows[each]) for each in above) < usual:
            return index
    return used[0]


def _grouped(groups: Row, names: Row) -> Row:
    """Under a row of merged cells, repeated names take their group's name, and blank ones the name above."""
    if sum(map(bool, groups)) < 2:
        return names
    padded = [*groups, *[""] * len(names)][: len(names)]
    spread: Iterator[str] = itertools.accumulate(padded, lambda previous, cell: cell or previous)
    counts = Counter(names)
    return [
        (f"{group} {name}".strip() if counts[name] > 1 else name) if name else above
        for group, above, name in zip(spread, padded, names, strict=True)
    ]


def _is_data(row: Row, kinds: Sequence[str | None], typed: dict[int, str], body: Sequence[Row]) -> bool:
    """Numbers above numbers are data, unless they run like years or 1, 2, 3 and the rows below do not."""
    alike = [index for index in typed if index < len(row) and row[index]]
    if not alike or any(kinds[index] != typed[index] for index in alike):
        return False

    def counts_up(cells: Row) -> bool:
        picked = [cells[index] for index in alike if index < len(cells)]
        if not all(re.fullmatch("[0-9]{1,9}", cell) for cell in picked):
            return False
        steps = {int(right) - int(left) for left, right in itertools.pairwise(picked)}
        return all(map(_YEAR.fullmatch, picked)) or steps == {1}

    return not counts_up(row) or sum(map(counts_up, body)) > len(body) / 2 > 1


def _recurring(header: Row, body: Sequence[Row]) -> str | None:
    """In a table of nothing but text, this is the only sign that the header is missing."""
    pairs = (pair for row in body for pair in zip(header, row, strict=False))
    return next((name for name, cell in pairs if name and name == cell), None)


def _is_units(row: Row, kinds: Sequence[str | None], body: Sequence[Sequence[str | None]]) -> bool:
    typed = _typed_columns(body)
    words = [index for index, kind in enumerate(kinds) if kind == "word"]
    return (
        all(kind in (None, "word") for kind in kinds)
        and all(map(_UNIT.fullmatch, row))
        and all(index in typed or row[index][0] in "([" for index in words)
        and any(index in typed for index in words)
        and not any(
            cells[index : index + 1] == ["word"] for cells in body for index in words if index in typed
        )
        and (len(words) > 1 or row[words[0]][0] in "([" or (len(row) > 1 and not row[0]))
    )


def _body(rows: Rows, layout: Layout, notices: list[str]) -> Iterator[Row]:
    width = len(layout.headers)
    short: Counter[str] = Counter()
    first: dict[str, int] = {}
    for line, row in itertools.islice(rows(), layout.body, None):
        # In a table of one column, a quoted empty cell is the only way to write NULL.
        if not "".join(row).strip(BLANKS) and not (width == 1 and row == [""]):
            continue
        if len(row) < width and any(layout.headers[len(row) :]):
            fault = "fewer cells than the header, and the rest are NULL"
        elif len(row) > width and any(row[width:]):
            fault = (
                "more cells than the header, kept in extra columns; look for a separator that lacks quotes"
            )
        else:
            yield row
            continue
        short[fault] += 1
        first.setdefault(fault, line)
        yield row
    for fault, count in short.items():
        others = f" and {count - 1:,} more have" if count > 1 else " has"
        notices.append(f"line {first[fault]}{others} {fault}")


def _without_total(body: Callable[[list[str]], Iterator[Row]], notices: list[str]) -> Iterator[Row]:
    """A last row is dropped only if it is called a total and is one, for a company may be called Total."""
    last, count = None, 0
    for row in body(notices):
        if last is not None:
            yield last
            count += 1
        last = row
    if last is None:
        return
    cells = [cell.strip(BLANKS) for cell in last]
    label = next(filter(None, cells), "")
    if count and TOTAL.fullmatch(label):
        if _adds_up(itertools.islice(body([]), count), cells):
            notices.append(f'the last row, "{label}", is the sum of the others and was skipped')
            return
        notices.append(f'the last row is called "{label}" but is not the sum of the others, so it was kept')
    yield last


def _adds_up(rows: Iterator[Row], total: Row) -> bool:
    claimed = {index: found for index, cell in enumerate(total) if (found := numbers.readings(cell))}
    sums = {index: [0.0, 0.0] for index in claimed}
    for row in rows:
        for index, running in sums.items():
            if index < len(row) and (found := numbers.readings(row[index].strip(BLANKS))):
                running[0] += found[0]
                running[1] += found[-1]
    return any(
        value and math.isclose(value, found, rel_tol=1e-4)
        for index, values in claimed.items()
        for value in values
        for found in sums[index]
    )
