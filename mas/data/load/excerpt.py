"""Rows from the middle and the end of a large text file, read without parsing all that comes before."""

import csv
import io
import itertools
import mmap
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from mas.data.load.layout.page import Row

_REACH = 1 << 13
_SIGHTINGS = 4
_TRIES = 40


def later_rows(
    path: Path, start: int, signs: Iterable[bytes], parse: Callable[[list[str]], Iterable[Row]], width: int
) -> Iterator[Row]:
    """The last rows, and before them those around the first few of each sign past the byte `start`."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        places = {len(content)}
        for sign in signs:
            at = start
            for _ in range(_SIGHTINGS):
                if (at := content.find(sign, at)) < 0:
                    break
                places.add(at)
                at += _REACH
        reach = max(_REACH, 200 * width)
        for at in sorted(places):
            begin, end = max(at - reach, start), content.find(b"\n", at + reach) + 1 or len(content)
            lines = list(io.StringIO(content[begin:end].decode(errors="ignore"), newline=""))
            yield from _aligned(lines[begin > start :], parse, width)
            start = end


def _aligned(lines: list[str], parse: Callable[[list[str]], Iterable[Row]], width: int) -> list[Row]:
    """The lines may begin and end inside a quoted cell."""
    best: list[Row] = []
    for skipped in range(min(len(lines), _TRIES)):
        rows: list[Row] = []
        try:
            rows.extend(parse(lines[skipped:]))
        except csv.Error:
            best = max(best, list(itertools.dropwhile(lambda row: len(row) != width, rows)), key=len)
        else:
            if len(rows[0]) == width or not any('"' in line for line in lines):
                return rows
    return best
