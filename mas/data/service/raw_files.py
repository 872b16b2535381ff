"""A data file's lines or cells as they were saved, for a solver that doubts how it was loaded."""

import gzip
import io
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from python_calamine import CalamineError

from mas.data.load.formats import format_of
from mas.encoding import detect
from mas.errors import DataError
from mas.words import clip

LINES = 30
LINE_CHARS = 1000
_DETECTED_BYTES = 2**24


def read_raw(path: Path, start: int, encoding: str | None) -> tuple[str, ...]:
    """Numbered lines from `start`, which counts from the end if negative. Of a workbook, each sheet's."""
    kind = format_of(path, chosen=True)
    try:
        if kind == "workbook":
            return tuple(_sheets(path, start))
        if kind in ("csv", "json"):
            return tuple(_excerpt(_lines(path, encoding), start))
    except (OSError, EOFError, CalamineError) as error:
        raise DataError(f"{path.name} cannot be read ({type(error).__name__})") from error
    raise DataError(f"{path.name} has no raw form: its values are stored with their types. Query it.")


def _excerpt(lines: Iterable[str], start: int) -> list[str]:
    numbered = enumerate(lines, 1)
    rest = deque(numbered, min(-start, 100_000)) if start < 0 else islice(numbered, max(start - 1, 0), None)
    shown = [f"{number}: {clip(line, LINE_CHARS)}" for number, line in islice(rest, LINES)]
    return shown or ["There is no such line."]


def _lines(path: Path, encoding: str | None) -> Iterator[str]:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    if encoding is None:
        with opener(path, "rb") as content:
            encoding = detect(io.BytesIO(content.read(_DETECTED_BYTES)))
    with opener(path, "rt", encoding=encoding, errors="backslashreplace") as file:
        while line := file.readline(LINE_CHARS + 1):
            yield line.removesuffix("\n")
            # JSON often has one line, which may not fit in memory.
            while line and not line.endswith("\n"):
                line = file.readline(2**20)


def _sheets(path: Path, start: int) -> Iterator[str]:
    from mas.data.load import workbook  # it loads numpy, which most commands do without

    for name, rows in workbook.raw_sheets(path):
        yield f"Sheet {name}"
        yield from _excerpt((" | ".join(row).rstrip(" |") for row in rows), start)
