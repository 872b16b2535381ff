"""Chooses each column's spelling from the values seen so far."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from mas.data.load import amounts, dates, numbers
from mas.data.load.value_format import (
    BLANKS,
    BOOLEAN,
    EMPTY,
    MISSING,
    STATISTICAL_CODES,
    TEXT,
    Spelling,
    Unit,
)
from mas.messages.data import NoticeKind

T = TypeVar("T")

_NUMBER = re.compile(r"[-+]?[0-9][0-9,.]*")
_CODE = re.compile(r"0[0-9]|\+|[0-9]{16}")
_UNIT = r"(?:[$€£¥₹%°][A-Z]?|USD|EUR|GBP|CNY|[万亿]?元|[万亿])"
_AMOUNT = re.compile(rf"-?{_UNIT} ?-?[0-9][0-9,.]*|-?[0-9][0-9,.]*(?: ?{_UNIT}|\s[^\W\d]{{1,3}})")
_SERIAL_DAY = re.compile(r"[2-5][0-9]{4}(?:\.[0-9]+)?")
_DATE_NAME = re.compile(r"(?i)(?:^|[\W_])(?:date|day|datum)$|^date[\W_]|_at$|日期")
_VERSION = re.compile(r"[0-9]{1,4}(?:\.[0-9]{1,3}){0,2}")
_VERSION_NAME = re.compile(r"(?i)(?:^|[\W_])(?:version|ver|release|firmware|chapter|clause|section)$|版本")
_MINOR_VERSION = re.compile(r"[0-9]{1,2}\.[12]?[0-9]")
_MEASURE_NAME = re.compile(r"(?i)price|amount|cost|rate|value|score|weight|total|fee|preis|betrag")
_DURATION_NAME = re.compile(r"(?i)duration|elapsed|run ?_?time|length|spent|dauer|durée|duración|时长")
_TWO_PARTS = re.compile(r"[0-9]{1,4}:[0-5][0-9]")
_SPELT_DURATION = re.compile(r"P(?=.*[0-9])[0-9.DTHMS]+|(?:[0-9]+ ?(?:d|h|hrs?|m|mins?|s|secs?) ?)+")
_FLAGGED = re.compile(r"[-+]?[0-9][0-9,.]*(?P<flag> [a-z]{1,3}| ?[*†‡]+| ?[(\[][a-z0-9][)\]])?")
_COUNT_NAME = re.compile(r"(?i)#|(?:^|[\W_])(?:count|number|population|no\.)(?:$|[\W_])")
_OFFSET = re.compile(r":[0-9.]+ ?([-+](?!00:?00$|00$)[0-9:]+)$")


@dataclass
class ColumnStats:
    """What has been seen of one column."""

    declared_text: bool
    name: str = ""
    values: Counter[str] = field(default_factory=Counter)
    missing: set[str] = field(default_factory=set)
    refuted: set[tuple[str, str]] = field(default_factory=set)
    """Spellings that matched a value which then could not be converted, such as 30 February."""
    impossible: str | None = None

    def add(self, cells: Iterable[str | None]) -> None:
        for cell, count in Counter(cells).items():
            if cell is None:
                continue
            if (value := cell.strip(BLANKS)) in MISSING:
                self.missing.add(value)
            else:
                self.values[value] += count

    def refute(self, spelling: Spelling, cells: Sequence[str]) -> None:
        """Take in values that the engine could not read in this spelling."""
        self.add(cells)
        if spelling is not EMPTY and spelling.fits(self.values):
            self.refuted.add((spelling.type, spelling.pattern))
            self.impossible = cells[0]


def choose(columns: Sequence[ColumnStats], *, prefers_comma: bool) -> list[Spelling]:
    """A column that can be read in two ways follows the columns that cannot."""
    mark = _agreed(
        numbers.decimal_mark(column.values) or amounts.decimal_mark(column.values)
        for column in columns
        if not column.declared_text
    )
    has_counts = not prefers_comma and any(map(_holds_counts, columns))
    first = _agreed(dates.order(column.values) for column in columns)

    def candidates(column: ColumnStats) -> Iterator[Spelling]:
        yield BOOLEAN
        if _are_versions(column):
            return
        if not column.declared_text:
            own = mark or ("." if has_counts and not numbers.decimal_mark(column.values) else None)
            yield from numbers.spellings(column.values, own, prefers_comma=prefers_comma)
            yield from amounts.spellings(column.values, mark, prefers_comma=prefers_comma)
            yield dates.SHORT_DURATION if _DURATION_NAME.search(column.name) else dates.DURATION
            yield dates.DAYS
        yield from dates.spellings(column.values, first)
        if _DATE_NAME.search(column.name):
            yield from dates.UNPADDED

    def best(column: ColumnStats) -> Spelling:
        if not column.values:
            return EMPTY
        open_ = (each for each in candidates(column) if (each.type, each.pattern) not in column.refuted)
        return next((each for each in open_ if each.fits(column.values)), TEXT)

    return [best(column) for column in columns]


def _holds_counts(column: ColumnStats) -> bool:
    """Whether the comma in 1,234 can only group digits. A format with three decimals never writes 664."""
    values = column.values
    plain = any(len(value) == 3 and value.isdigit() for value in values)
    likely = plain or bool(_COUNT_NAME.search(column.name))
    return likely and any("," in value for value in values) and not numbers.decimal_mark(values)


def _are_versions(column: ColumnStats) -> bool:
    """As numbers, 3.1 and 3.10 would be the same."""
    values = column.values
    if not all(map(_VERSION.fullmatch, values)):
        return False
    if _VERSION_NAME.search(column.name):
        return any(re.search(r"\.[0-9]*[1-9]0+$|\..*\.", value) for value in values)
    twins = any(f"{value}0" in values for value in values if not value.endswith("0"))
    return twins and all(map(_MINOR_VERSION.fullmatch, values)) and not _MEASURE_NAME.search(column.name)


def unit_of(column: ColumnStats, spelling: Spelling, stated: str | None) -> Unit:
    """`stated` is the unit that the header gives."""
    written = spelling.written
    if not written and spelling.type != "VARCHAR" and column.missing & STATISTICAL_CODES:
        written = "CAST({v} AS VARCHAR)"
    return Unit(spelling.unit or stated, written)


def _agreed(opinions: Iterable[T | None]) -> T | None:
    held = {opinion for opinion in opinions if opinion is not None}
    return held.pop() if len(held) == 1 else None


def remarks(name: str, column: ColumnStats, spelling: Spelling) -> Iterator[tuple[NoticeKind, str]]:
    """What a reader of the column would not expect, as predicates of a sentence."""
    if spelling.notice:
        yield "guess", spelling.notice
    if spelling.type != "VARCHAR" and (words := sorted(column.missing - {""})):
        yield (
            "routine",
            "has " + ", ".join(f'"{word}"' for word in words) + " for missing values, read as NULL",
        )
    if spelling is TEXT and (reason := _why_text(column)):
        yield "warning", reason
    zones = filter(None, map(_OFFSET.search, column.values))
    if spelling.type == "TIMESTAMPTZ" and (zone := next(zones, None)):
        yield "warning", f"has times with the offset {zone[1]}, shifted to UTC; some may fall on another day"
    serial = spelling.type in ("BIGINT", "DOUBLE") and all(map(_SERIAL_DAY.fullmatch, column.values))
    if serial and _DATE_NAME.search(name):
        yield "warning", "holds numbers that may be spreadsheet dates, which count the days since 1899-12-30"


def _why_text(column: ColumnStats) -> str | None:
    values = column.values
    if _are_versions(column):
        return "was left as text because it seems to hold versions, in which 3.1 is not 3.10"
    some = list(itertools.islice(values, 200))
    units = {amounts.unit(value) for value in some}
    if len(units) > 1 and all(amounts.unit(value) or _NUMBER.fullmatch(value) for value in some):
        return f"was left as text because it mixes the units {', '.join(u or 'none' for u in sorted(units))}"
    if column.impossible and dates.is_date(column.impossible):
        return f'was left as text because "{column.impossible}" is not a real date'
    if any(map(_CODE.match, values)) and all(map(_NUMBER.fullmatch, values)):
        return None
    if column.declared_text and any(each.fits(values) for each in (numbers.INTEGER, numbers.REAL)):
        return "holds numbers stored as text; cast it before sorting or calculating"
    if all(map(_AMOUNT.fullmatch, values)):
        return f'was left as text because its numbers have units, as in "{next(iter(values))}"'
    if all(map(_TWO_PARTS.fullmatch, values)) and (
        _DURATION_NAME.search(column.name) or any(int(value[:-3]) > 24 for value in values)
    ):
        return (
            f'was left as text because "{next(iter(values))}" may be hours and minutes or minutes and '
            "seconds; split it at the colon before sorting or calculating"
        )
    if all(map(_SPELT_DURATION.fullmatch, values)) and re.search("[hH]", " ".join(values)):
        return f'holds durations as text, such as "{next(iter(values))}"; convert them before sorting'
    flagged = list(itertools.takewhile(bool, map(_FLAGGED.fullmatch, values)))
    if len(flagged) == len(values) and (marked := next((f[0] for f in flagged if f and f["flag"]), None)):
        return f'is mostly numbers, but was left as text because of marks, as in "{marked}"'
    for kind, test in (("number", _NUMBER.fullmatch), ("date", dates.is_date)):
        odd, allowed = [], values.total() * 0.4
        for value, count in values.items():
            if not test(value):
                odd.append(value)
                if (allowed := allowed - count) < 0:
                    break
        else:
            if odd:
                return f'is mostly {kind}s, but was left as text because of values such as "{odd[0][:40]}"'
            return f"was left as text because its {kind}s are not all written in one known way"
    return None
