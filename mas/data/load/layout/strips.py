"""Cuts a page along the empty columns between tables that stand side by side."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from mas.data.load.layout.labels import summary_label
from mas.data.load.layout.page import Line, blocks, typed_columns
from mas.messages.layouts import END, column_letters


@dataclass(frozen=True)
class Strip:
    """Some columns of some rows. Within its lines, places count from the first of those columns."""

    lines: Sequence[Line]
    columns: range = range(END)
    doubt: str | None = None

    def cut(self, start: int, stop: int) -> "Strip":
        lines = []
        spaced = resumes = False
        for line in self.lines:
            spaced, resumes = spaced or line.spaced, resumes or line.resumes
            if any(line.cells[start:stop]):
                lines.append(Line(line.number, line.cells[start:stop], spaced=spaced, resumes=resumes))
                spaced = resumes = False
            else:
                spaced = True
        end = self.columns.stop if stop == END else self.columns.start + stop
        return Strip(lines, range(self.columns.start + start, end), self.doubt)


def split(strip: Strip) -> Iterator[Strip]:
    """In reading order. Each strip holds its tables one below the other."""
    runs = blocks(strip.lines)
    done = at = 0
    while at < len(runs):
        gap = _gap(runs[at])
        if gap is None:
            at += 1
            continue
        place, sure = gap
        end = at + 1
        while end < len(runs) and not any(line.cell(place) for line in runs[end]):
            end += 1
        if done < at:
            yield replace(strip, lines=list(itertools.chain(*runs[done:at])))
        both = replace(strip, lines=list(itertools.chain(*runs[at:end])))
        if not sure:
            letter = column_letters(strip.columns.start + place)
            both = replace(both, doubt=f"the empty column {letter} was taken to part two tables")
        yield from split(both.cut(0, place))
        yield from split(both.cut(max(place, _next_used(both.lines, place)), END))
        done = at = end
    if done < len(runs):
        yield replace(strip, lines=list(itertools.chain(*runs[done:])))


def _next_used(lines: Sequence[Line], place: int) -> int:
    return min(each for line in lines for each in line.filled if each >= place)


def _gap(lines: Sequence[Line]) -> tuple[int, bool] | None:
    """The first empty column with a table on each side, and whether that is beyond doubt."""
    used = {place for line in lines if not line.lone for place in line.filled}
    if len(lines) < 2 or not used:
        return None
    for place in range(min(used) + 2, max(used) - 1):
        if place in used or place - 1 not in used:
            continue
        start = min(each for each in used if each > place)
        stop = next(each for each in itertools.count(start) if each not in used)
        whole = Strip(lines)
        left, right = (
            [line for line in side.lines if not line.lone and not summary_label(line.first)]
            for side in (whole.cut(0, place), whole.cut(start, stop))
        )
        if len(left) > 1 and len(right) > 1 and (sure := _apart(left, right)) is not None:
            return place, sure
    return None


def _apart(left: Sequence[Line], right: Sequence[Line]) -> bool | None:
    """None where the empty column is only a margin within one table."""
    names, others = (_names(side) for side in (left, right))
    if not (names and others):
        return None
    known, key = set(names.cells), others.first
    if key == names.first or (key in known and not known >= {*filter(None, others.cells)}):
        return True
    unbroken = not any(line.spaced for line in right[1:]) and all(line.cell(0) for line in right)
    if unbroken and (left[-1].number != right[-1].number or names.number != others.number):
        return True
    typed = typed_columns(right[1:])
    has_own_labels = typed and typed.get(0) != "number"
    return False if unbroken and has_own_labels and typed_columns(left[1:]) else None


def _names(lines: Sequence[Line]) -> Line | None:
    worded = [line for line in lines[:3] if list(line.kinds.values()).count("word") == len(line.filled)]
    if not worded and lines[0].kinds[lines[0].filled[0]] == "word":
        return lines[0]
    return max(worded, key=lambda line: len(line.filled), default=None)
