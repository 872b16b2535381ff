"""Works out the recipe for a page that has none."""

import bisect
import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from mas.data.load.layout import headers, roles, strips
from mas.data.load.layout.cells import Kind
from mas.data.load.layout.labels import summary_label
from mas.data.load.layout.page import Line, Page, typed_columns
from mas.data.load.layout.roles import Body
from mas.data.load.layout.strips import Strip
from mas.messages.layouts import END, Region, column_letters

_MOST_PROPERTIES = 30
"""How long a list of names and values may be, and still be notes on a table beside it."""


@dataclass(frozen=True)
class Found:
    region: Region
    doubts: tuple[str, ...] = ()
    header_may_be_data: bool = False


def detect(page: Page) -> list[Found]:
    whole = Strip(page.lines).cut(page.left, END) if page.left else Strip(page.lines)
    found: list[tuple[Strip, Body]] = []
    for strip in strips.split(whole):
        for body in _bodies(strip.lines):
            roles.assign(body, page, strip.columns)
            found.append((strip, body))
    tables: list[tuple[Strip, Body]] = []
    for strip, body in found:
        if len(found) == 1 or _is_a_table(body, first=not tables):
            tables.append((strip, body))
    if found and not tables:
        tables = [max(found, key=lambda each: sum(len(line.filled) for line in each[1].lines))]
    tops = [line.number for line in page.lines if line.spaced]

    def reading_order(table: tuple[Strip, Body]) -> tuple[int, int]:
        strip, body = table
        first = (*body.head.rows, *body.lines, *body.totals)[0]
        return bisect.bisect_right(tops, first.number), strip.columns.start

    return [_described(strip, body, page) for strip, body in sorted(tables, key=reading_order)]


def _bodies(lines: Sequence[Line]) -> Iterator[Body]:
    """Each runs from its header to the next table's, so it includes the titles of that one."""
    start = 0
    doubt = None
    while start < len(lines) and (head := headers.find(lines, start)):
        top = lines.index(head.rows[0], start) if head.rows else head.body
        body = Body(head, [], doubts=list(filter(None, (doubt, head.doubt))))
        head.may_be_data = head.may_be_data or bool(doubt)
        if top and lines[top - 1].lone:
            body.title = lines[top - 1]
        start, doubt = _extend(body, lines)
        yield body


def _extend(body: Body, lines: Sequence[Line]) -> tuple[int, str | None]:
    """Adds the table's lines. Returns where the next table begins, and any doubt that it does."""
    head = body.head
    sample = headers.below(lines, head.body - 1) if head.rows else headers.below(lines, head.body)
    typed = typed_columns(sample)
    width = max(line.filled[-1] for line in head.rows or [lines[head.body]])
    for at in range(head.body, len(lines)):
        line, above = lines[at], lines[at - 1]
        if not line.lone and (body.lines or head.rows):
            if _repeats(line, body, lines, at):
                body.repeats.append(line)
            elif (sure := _begins_a_table(lines, at, body, typed, width)) is not None:
                # A title needs no blank row above it to belong to the next table.
                if body.lines and above.lone and above.filled[0] <= line.filled[0]:
                    body.lines.pop()
                return at, None if sure else f"row {line.number} was taken for the header of another table"
        body.lines.append(line)
    return len(lines), None


def _repeats(line: Line, body: Body, lines: Sequence[Line], at: int) -> bool:
    for row in body.head.rows:
        if line.filled != row.filled:
            continue
        first, *others = (line.cells[place].casefold() == row.cells[place].casefold() for place in row.filled)
        if first and all(others):
            return True
        if all(others) and (line.spaced or len(others) > 1) and not body.head.may_be_data:
            # Its first cell labels a section if the column below goes on as before.
            place = line.filled[0]
            known = {each.cell(place) for each in body.lines}
            following = headers.below(lines, at)
            return 2 * sum(each.cell(place) in known for each in following) > len(following)
    return False


def _begins_a_table(
    lines: Sequence[Line], at: int, body: Body, typed: dict[int, Kind], width: int
) -> bool | None:
    """None if it does not, and otherwise whether that is beyond doubt."""
    line, above = lines[at], lines[at - 1]
    titled = above.lone and above.spaced
    set_off = line.spaced or titled
    misfits = any(line.kinds.get(place) == "word" for place in typed)
    if not (set_off or misfits or line.filled[-1] > width):
        return None
    below = headers.below(lines, at)
    if not below or (line.has_values and summary_label(line.first)):
        return None
    theirs = typed_columns(below)
    reach = max(each.filled[-1] for each in (line, *below))
    # A header may have a row of groups above its names.
    grouped = set_off and not line.has_values and len(below) > 1 and headers.heads(below[0], below[1:])
    if headers.heads(line, below) or (grouped and (misfits or reach != width)):
        if reach != width or (theirs != typed and (set_off or not theirs.items() & typed.items())):
            return True if set_off or line.filled[-1] == reach else None
        named = {line.cell(place) for place in typed}
        return (titled or len(named) > 1) if set_off and body.lines else None
    if not set_off or line.has_values:
        unlike = set_off and len(below) > 2 and typed and theirs and not theirs.items() & typed.items()
        return False if unlike else None
    filled = all(len(each.filled) == len(line.filled) for each in below[:1])
    if line.filled[-1] > width and filled:
        return True
    if typed and not theirs and misfits and filled:
        return True
    narrower = reach < width and len(below) > 1 and all(each.filled[-1] == width for each in body.lines[:3])
    return False if narrower and filled and not typed else None


def _is_a_table(body: Body, *, first: bool) -> bool:
    """As opposed to a title with a separator in it, or a list such as "Account, 123" and "Period, May"."""
    lines = body.lines
    if len(lines) > _MOST_PROPERTIES:
        return True
    if not lines or all(line.lone for line in lines):
        return False
    if sum(line.first.endswith(":") for line in lines) > len(lines) / 2:
        return False
    wide = sum(len(line.filled) > 2 for line in lines) > len(lines) / 2
    if not body.head.rows:
        return wide and len(lines) > 2
    if lines[0].spaced and len(lines) < 3:
        return False
    typed = typed_columns(lines)
    uniform = any(all(line.kinds.get(place, "") in ("", typed[place]) for line in lines) for place in typed)
    if wide:
        return uniform or len(lines) > 1
    return len(lines) > 1 and (uniform or not first or not body.head.may_be_data)


def _described(strip: Strip, body: Body, page: Page) -> Found:
    head = body.head
    top = [*head.rows, *([head.units] if head.units else [])]
    content = [*body.lines, *body.totals]
    first = top[-1].number + 1 if top else min(line.number for line in content)
    last = max((line.number for line in content), default=first)
    reaches_the_end = page.lines[-1].number <= last
    start, stop = strip.columns.start, strip.columns.stop
    region = Region(
        columns=f"{column_letters(start)}-{column_letters(stop - 1) if stop < END else ''}",
        header=_listed(head.rows),
        units=_listed([head.units] if head.units else []),
        rows=f"{first}-" if reaches_the_end else f"{first}-{_last_before_a_gap(page, last)}",
        totals=_listed(body.totals),
        sections=_listed(body.sections),
        notes=_listed(line for line in body.notes if first <= line.number <= last),
        fill=", ".join(column_letters(start + place) for place in body.fill),
    )
    doubts = tuple(dict.fromkeys(filter(None, (strip.doubt, *body.doubts))))
    return Found(region, doubts, head.may_be_data)


def _last_before_a_gap(page: Page, last: int) -> int:
    """A table beside a longer one may end among the rows that were passed over."""
    following = next((line for line in page.lines if line.number > last), None)
    return following.number - 1 if following and following.resumes else last


def _listed(lines: Iterable[Line]) -> str:
    numbers = sorted({line.number for line in lines})
    parts = []
    for _, run in itertools.groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]):
        first, *rest = (number for _, number in run)
        parts.append(f"{first}-{rest[-1]}" if rest else str(first))
    return ", ".join(parts)
