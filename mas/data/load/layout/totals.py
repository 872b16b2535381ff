"""Finds the rows that sum up others. A label only proposes one, for a company may be called Total."""

import bisect
import itertools
import math
import re
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from mas.data.load.layout import outline
from mas.data.load.layout.cells import figure
from mas.data.load.layout.labels import Statistic, SummaryLabel, summary_label
from mas.data.load.layout.outline import Figures
from mas.data.load.layout.page import Line, Row, full_columns, typed_columns
from mas.data.load.value_format import BLANKS

_MOST_COLUMNS = 16
_LEVELS = 40
"""How many earlier subtotals back a group may begin."""
_DECIMAL_COMMA = re.compile(r",(?:[0-9]{1,2}|[0-9]{4,})(?![0-9,.])|\.[0-9]{3}[.,][0-9]")
_DECIMAL_POINT = re.compile(r"\.(?:[0-9]{1,2}|[0-9]{4,})(?![0-9,.])|,[0-9]{3}[.,][0-9]")
_STATISTICS: dict[Statistic, Callable[[Figures], float]] = {
    "mean": np.mean,
    "median": np.median,
    "min": np.min,
    "max": np.max,
    "count": len,
    "deviation": lambda values: float(np.std(values, ddof=min(1, len(values) - 1))),
}


@dataclass
class Totals:
    rows: set[int] = field(default_factory=set)
    doubts: list[str] = field(default_factory=list)
    headings: set[int] = field(default_factory=set)
    """Totals that also name the group below them."""


def find(
    lines: Sequence[Line],
    starts: set[int],
    every_row: Iterator[tuple[int, Row]] | None,
    *,
    prefers_comma: bool,
) -> Totals:
    """`starts` are the rows that begin a group. `every_row` is for `lines` that pass over some."""
    if len(lines) < 2:
        return Totals()
    search = _Search(lines, starts, prefers_comma)
    if every_row:
        if not search.has_candidates():
            return Totals()
        search.read(every_row)
    return search.run()


class _Search:
    def __init__(self, lines: Sequence[Line], starts: set[int], prefers_comma: bool) -> None:
        self._lines = lines
        self._starts = starts
        self._typed = typed_columns(lines)
        self._columns = sorted(p for p, kind in self._typed.items() if kind == "number")[-_MOST_COLUMNS:]
        self._label_columns = full_columns(lines, 0.55) - set(self._columns)
        self._labels = _named_after_groups(lines)
        self._labels |= {line.number: label for line in lines if (label := _label(line))}
        text = " ".join(line.cell(place) for line in lines for place in self._columns)
        self._comma = not _DECIMAL_POINT.search(text) and (prefers_comma or bool(_DECIMAL_COMMA.search(text)))
        self._found = Totals()
        self.read((line.number, line.cells) for line in lines)

    def read(self, rows: Iterator[tuple[int, Row]]) -> None:
        self._numbers, figures = array("q"), array("d")
        for number, row in rows:
            self._numbers.append(number)
            cells = (row[place].strip(BLANKS) if place < len(row) else "" for place in self._columns)
            figures.extend(figure(cell, decimal_comma=self._comma) for cell in cells)
        self._figures: Figures = np.array(figures).reshape(len(self._numbers), len(self._columns))
        self._figures[np.isinf(self._figures)] = math.nan
        self._is_data = np.ones(len(self._numbers), dtype=bool)

    def has_candidates(self) -> bool:
        """Whether a long table is worth adding up."""
        if any(label.bare and label.statistic == "sum" for label in self._labels.values()):
            return True
        ends = (self._lines[0], *self._lines[-3:])
        odd = [line for line in self._lines if self._stands_out(line)]
        if any(line.number in self._labels for line in (*ends, *odd)) or (odd and {*odd} <= {*ends}):
            return True
        with np.errstate(over="ignore"):
            sizes = np.nan_to_num(np.abs(self._figures))
            return bool(((2 * sizes[[0, -1]] > sizes.sum(axis=0)) & ((sizes > 0).sum(axis=0) > 10)).any())

    @np.errstate(all="ignore")
    def run(self) -> Totals:
        sums = np.zeros((len(self._numbers) + 1, len(self._columns)))
        np.cumsum(np.nan_to_num(self._figures), axis=0, out=sums[1:])
        if not self._find_outline():
            self._look_up(sums)
            self._look_down()
            self._find_balances()
        self._settle_labels()
        return self._found

    def _place(self, line: Line) -> int:
        return bisect.bisect_left(self._numbers, line.number)

    def _take(self, line: Line) -> None:
        self._found.rows.add(line.number)
        self._is_data[self._place(line)] = False

    def _find_outline(self) -> bool:
        """A pivot table's compact form: nothing but its figures marks a group's row above its items."""
        lines = self._lines
        if len(lines) != len(self._numbers) or len(self._label_columns) != 1 or not self._columns:
            return False
        closed = lines[-1].number in self._labels
        if any(label.bare for number, label in self._labels.items() if number != lines[-1].number):
            return False
        figures = np.nan_to_num(self._figures)
        items = figures[:-1] if closed else figures
        found = outline.groups(items, figures[-1] if closed else None)
        if not found:
            return False
        for at in (*found, *([len(items)] if closed else [])):
            self._take(lines[at])
        self._found.headings = {lines[at].number for at in found}
        if max(found.values()) > 1:
            self._found.doubts.append("its groups lie within groups, and only the innermost label the rows")
        return True

    def _find_balances(self) -> None:
        """A row just below a total that adds it to an earlier one or takes it off, as Net income does."""
        earlier: list[Figures] = []
        for above, line in itertools.pairwise(self._lines):
            if above.number not in self._found.rows:
                continue
            last, own = (np.nan_to_num(self._figures[self._place(each)]) for each in (above, line))
            results = (other + sign * last for other in earlier[-3:] for sign in (-1, 1))
            ends = line is self._lines[-1] or line.spaced or self._ends_group(line)
            telling = outline.digits(own) > 1 and list(line.kinds.values()).count("word") == 1
            if ends and telling and any(outline.agree(own, result) for result in results):
                self._take(line)
            earlier.append(last)

    def _ends_group(self, line: Line) -> bool:
        following = self._lines[self._lines.index(line) + 1]
        return following.spaced or following.number in self._starts

    def _look_up(self, sums: Figures) -> None:
        """Rows that sum up those above them, back to the top or to the start of some group."""
        taken = np.zeros(len(self._columns))
        groups = [(0, sums[0])]
        own = self._figures
        near = np.abs(own - sums[:-1]) <= 0.005 * np.abs(own)
        may_close_first_group = (near & (own != 0)).any(axis=1)
        for index, line in enumerate(self._lines):
            at = self._place(line)
            if (line.spaced or line.number in self._starts) and groups[-1][0] != at:
                groups.append((at, sums[at] - taken))
            label = self._labels.get(line.number)
            if not at or not (label or len(groups) > 1 or may_close_first_group[at]):
                continue
            tried = [groups[0], *groups[1:][-_LEVELS if label else -1 :]]
            spans = [(start, sums[at] - taken - before) for start, before in tried if start < at]
            if any(self._sums_up(index, range(start, at), added) for start, added in reversed(spans)):
                self._take(line)
                taken = taken + np.nan_to_num(own[at])
                groups.append((at + 1, sums[at + 1] - taken))

    def _look_down(self) -> None:
        """Rows that sum up those below them. From the last one, so that subtotals are out of the way."""
        stops = [len(self._numbers)]
        for index, line in reversed(list(enumerate(self._lines))):
            at = self._place(line)
            opens = line.number in self._labels or not index or line.spaced or line.number in self._starts
            if not self._is_data[at]:
                stops.append(at)
            elif opens or (self._stands_out(line) and len(self._lines) < 2000):
                for stop in dict.fromkeys((*stops[:-4:-1], stops[0])):
                    span = range(at + 1, stop)
                    if span and self._sums_up(index, span, np.nansum(self._data(span), axis=0)):
                        self._take(line)
                        break
                if opens or not self._is_data[at]:
                    stops.append(at)

    def _data(self, span: range) -> Figures:
        return self._figures[span.start : span.stop][self._is_data[span.start : span.stop]]

    def _sums_up(self, index: int, span: range, added: Figures) -> bool:
        line = self._lines[index]
        own = self._figures[self._place(line)]
        label = self._labels.get(line.number)
        if label and label.statistic != "sum":
            return self._is_statistic(index, label, span)
        slack = np.minimum(self._rounding(line) * len(span), 0.005 * np.abs(own)) if label else 0
        given = (own != 0) & ~np.isnan(own)
        equal = given & (np.abs(own - added) <= slack + 1e-9 * np.abs(own))
        if label and label.bare:
            return bool(equal.any()) and (len(span) > 1 or self._is_expected(line))
        if not equal.any() or 2 * equal.sum() < given.sum():
            return False
        addends = int((np.nan_to_num(self._data(span))[:, equal] != 0).any(axis=1).sum())
        if label:
            return addends > 1 or self._is_expected(line)
        return addends > 1 and self._is_beyond_chance(index, own[equal], addends)

    def _is_expected(self, line: Line) -> bool:
        """The total of a single row is only a copy of it, so something else must show what it is."""
        bare = sum(label.bare for label in self._labels.values())
        return bool(self._found.rows) or bare > 1 or len(self._lines) == 2 or self._stands_out(line)

    def _is_beyond_chance(self, index: int, equal: Figures, addends: int) -> bool:
        """1 + 2 = 3 happens in any table. The more digits agree, the less can it be chance."""
        line = self._lines[index]
        stands_out = self._stands_out(line) and bool((np.abs(equal) >= 10).any())
        labelled = any(line.kinds.get(place) == "word" for place in self._label_columns)
        if not stands_out and (not labelled or "date" in line.kinds.values()):
            return False
        digits = outline.digits(equal)
        at_an_end = index in (0, len(self._lines) - 1)
        if stands_out and (digits > 1 or at_an_end or addends > 2 or self._has_twin(line)):
            return True
        if digits >= 3 + 2 * (addends == 2) + 2 * (not at_an_end):
            return True
        if at_an_end and addends > 2 and digits + addends > 4:
            self._found.doubts.append(
                f'row {line.number}, "{line.first}", equals the sum of the others, but was kept as data'
            )
        return False

    def _has_twin(self, line: Line) -> bool:
        """Subtotals come several at a time, and are written alike."""
        return any(other is not line and other.filled == line.filled for other in self._lines[:2000])

    def _is_statistic(self, index: int, label: SummaryLabel, span: range) -> bool:
        line = self._lines[index]
        own, data = self._figures[self._place(line)], self._data(span)
        agreed = []
        for value, slack, column in zip(own, self._rounding(line), data.T, strict=True):
            if not math.isnan(value) and len(values := column[~np.isnan(column)]) > 1:
                expected = _STATISTICS[label.statistic](values)
                agreed.append(abs(value - expected) <= slack + 1e-9 * abs(value))
        if not agreed or 2 * sum(agreed) <= len(agreed):
            return False
        # Max is also a name, and SD a state.
        in_company = any(
            other.number in self._labels
            for other in self._lines[max(index - 1, 0) : index + 2]
            if other != line
        )
        is_word = label.bare and len(line.first) > 3
        return is_word or in_company or line.spaced or self._stands_out(line) or sum(agreed) > 2

    def _rounding(self, line: Line) -> Figures:
        """Half of the last digit that each figure shows."""
        mark = "," if self._comma else r"\."
        fractions = (re.search(f"{mark}([0-9]+)", line.cell(place)) for place in self._columns)
        return np.array([0.5 * 10.0 ** -len(found[1]) if found else 0.5 for found in fractions])

    def _stands_out(self, line: Line) -> bool:
        """It lacks a label that the other rows have, or has a word where they have a date or a number."""
        if line.kinds[line.filled[0]] == "word" and line.filled[0] in self._typed:
            return True
        return not self._label_columns <= line.kinds.keys()

    def _settle_labels(self) -> None:
        """Rows with one label share one fate, since rounding or a withheld figure can spoil a few sums."""
        alike: dict[str, list[Line]] = defaultdict(list)
        for line in self._lines:
            if (label := self._labels.get(line.number)) and label.bare and label.statistic == "sum":
                alike[next(cell for cell in line.cells if summary_label(cell) == label)].append(line)
        for word, lines in alike.items():
            failed = [line for line in lines if line.number not in self._found.rows]
            if not failed:
                continue
            line = failed[0]
            closes = line is self._lines[-1] and self._stands_out(line)
            said = f'row {line.number} is called "{word}" but is not the sum of the rows beside it'
            if 2 * len(failed) <= len(lines) or self._labels[line.number].unmistakable or closes:
                self._found.rows.update(each.number for each in failed)
                if self._columns:
                    self._found.doubts.append(f"{said}; it was set aside as a total all the same")
            else:
                self._found.rows.difference_update(each.number for each in lines)
                if self._columns:
                    self._found.doubts.append(f"{said}, so it was kept")


def _label(line: Line) -> SummaryLabel | None:
    words = [line.cells[place] for place, kind in line.kinds.items() if kind == "word"][:4]
    return max(filter(None, map(summary_label, words)), key=lambda label: label.bare, default=None)


def _named_after_groups(lines: Sequence[Line]) -> dict[int, SummaryLabel]:
    """In any language, a spreadsheet labels a subtotal with its group's name and one more word.

    The labels of the items, to the right of it, are left empty.
    """
    found = {}
    latest: dict[int, str] = {}
    for line in lines:
        words = {place: line.cells[place] for place, kind in line.kinds.items() if kind == "word"}
        if words and (place := max(words)) < max(latest, default=0) and "date" not in line.kinds.values():
            cell = words[place]
            if latest.get(place) in (cell.partition(" ")[2], cell.rpartition(" ")[0]):
                found[line.number] = SummaryLabel("sum", bare=False)
                continue
        latest |= words
    # A spreadsheet adds one for every group, so a single one is only a longer name.
    return found if len(found) > 1 else {}
