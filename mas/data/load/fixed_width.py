"""Text whose columns are lined up with spaces, as older programs print it."""

import itertools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from mas.data.load import delimited, plain
from mas.data.load.layout.cells import kind
from mas.data.load.layout.page import Page, Row
from mas.data.load.layout.tables import add_tables
from mas.data.load.raw import Label
from mas.data.load.store import Store

_HEAD_LINES = 5000
_GAP = re.compile(r"\S {2,}\S")
_RULE = re.compile(r"[-=_+| ]*[-=_]{3}[-=_+| ]*")


def read(store: Store, path: Path) -> None:
    """Reads any text table: one that is not lined up is delimited."""
    path = plain.as_utf8(store, path)
    head = [line for _, line in itertools.islice(_lines(path), _HEAD_LINES) if line]
    if _has_single_spaces(head):
        add_tables(store, Page(lambda: ((number, line.split()) for number, line in _lines(path))), Label())
        return
    starts = _starts(head)
    if not starts:
        store.encoding = "utf-8"
        delimited.read(store, path)
        return
    label = Label()
    add_tables(store, Page(lambda: _rows(path, starts, label)), label)


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    with path.open(encoding="utf-8") as file:
        for number, line in enumerate(file, 1):
            if not _RULE.fullmatch(text := line.rstrip()):
                yield number, text


def _has_single_spaces(lines: Sequence[str]) -> bool:
    """Whether one space separates the cells. A column of numbers tells that from a list of names."""
    rows = [line.split(" ") for line in lines]
    if len(rows) < 2 or len(set(map(len, rows))) > 1 or any(re.search(r"[\t;,|]|  ", line) for line in lines):
        return False
    columns = list(zip(*rows[1:], strict=True))
    return len(columns) > 1 and any(all(kind(cell) == "number" for cell in column) for column in columns)


def _starts(lines: Sequence[str]) -> list[int]:
    """Where each column begins. Empty unless the lines have blanks in the same places."""
    spaced = [place for place, line in enumerate(lines) if _GAP.search(line)]
    body = lines[spaced[0] : spaced[-1] + 1] if len(spaced) > len(lines) / 2 else lines
    separated = any(sum(mark in line for line in body[:2]) == len(body[:2]) for mark in ";,|")
    if len(body) < 2 or separated or any("\t" in line for line in body):
        return []
    # The lines at the edges may be titles or notes, which run across the columns.
    for first, last in ((0, 0), (1, 0), (0, 1), (1, 1), (2, 0), (2, 1), (2, 2), (3, 3)):
        starts = _aligned(body[first : len(body) - last])
        if len(starts) > 1 and len(starts) >= len(_aligned(body[3:-3])[:-1]):
            kept = body[first : len(body) - last]
            # A header that has single spaces only lies just above.
            above = lines[: lines.index(kept[0])][-1:]
            return _aligned(
                [*(line for line in above if _fits(line, starts) and len(line) > starts[-1]), *kept]
            )
    return []


def _aligned(lines: Sequence[str]) -> list[int]:
    """A blank that all lines share divides two columns, unless it is one space with no name after it."""
    if len(lines) < 2:
        return []
    used = "".join(
        " " if set(marks) == {" "} else "x" for marks in itertools.zip_longest(*lines, fillvalue=" ")
    )
    starts = [0]
    for before, span in itertools.pairwise(re.finditer("x+", used)):
        named = lines[0][span.start() : span.end()].strip()
        filled = any(line[span.start() : span.end()].strip() for line in lines[1:])
        if (named and filled) or span.start() - before.end() > 1:
            starts.append(span.start())
    return starts


def _fits(line: str, starts: Sequence[int]) -> bool:
    """No word of the line lies across the edge of a column."""
    return not any(len(line[at - 1 : at + 1].replace(" ", "")) == 2 for at in starts[1:])


def _rows(path: Path, starts: Sequence[int], label: Label) -> Iterator[tuple[int, Row]]:
    warning = "some lines do not keep to the columns, so they were split at runs of spaces"
    for number, line in _lines(path):
        if _fits(line, starts):
            yield number, [line[start:end].strip() for start, end in itertools.pairwise([*starts, None])]
            continue
        cells = re.split(" {2,}", line.strip())
        if len(cells) > 1 and warning not in label.notices:
            label.notices.append(warning)
        yield number, cells
