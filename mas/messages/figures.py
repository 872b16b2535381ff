"""Prose whose figures are references to the cells of a result, filled in by code.

`{total}` is the first row's cell in the column `total`, and `{total@3}` is the third row's. After a colon
comes a style: `%` shows a fraction as a percentage, and `abs` leaves out the sign, as in `{change:abs%}`.
A brace that is meant as text is doubled.
"""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from decimal import Decimal, InvalidOperation
from typing import NamedTuple

from mas.messages.data import Row

_TOKEN = re.compile(r"\{\{|\}\}|\{([^{}]+?)(?:@([0-9]{1,9}))?(?::(abs%?|%))?\}")
_NUMERAL = re.compile(r"\d+(?:,\d{3}(?!\d))*(?:\.\d+)?")
_IDENTIFIER = re.compile(r"(?i:(?:^|[ _])(?:id|code|zip|year))$|[a-z]I[Dd]$")
_AMOUNT = re.compile(
    r"(?i)(?:^|[ _(])(?:n|rows|count|total|sum|change|number of)(?:$|[ _(])|^[a-z]{3,}[^\W\d_siu]s$"
)
_SMALL = ("two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve")
_SPELLED = re.compile(
    rf"(?i)\b({'|'.join(_SMALL)}|(?:twen|thir|for|four|fif|six|seven|eigh|nine)(?:teen|ty)"
    r"|dozen|hundred|thousand|[mb]illion|trillion)s?\b"
)


class Figure(NamedTuple):
    text: str
    row: int
    column: int
    """Both count from 0."""


class BadReference(ValueError):
    """It names a cell that the result does not have."""


def escaped(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")


def resolve(
    prose: str, columns: Sequence[str], types: Sequence[str], rows: Sequence[Row], *, places: int = 0
) -> list[str | Figure]:
    """The prose in pieces: the writer's own words, and figures. Raises BadReference."""
    pieces: list[str | Figure] = []
    end = 0
    for token in _TOKEN.finditer(prose):
        start, end_of_words, end = end, token.start(), token.end()
        pieces.append(prose[start:end_of_words])
        if token[1] is None:
            pieces.append(token[0][0])
            continue
        row = int(token[2] or 1) - 1
        if token[1] not in columns:
            raise BadReference(f"{token[0]} names no column; there are {', '.join(columns)}")
        if not 0 <= row < len(rows):
            raise BadReference(f"{token[0]} names no row; there are {len(rows)}")
        column = columns.index(token[1])
        cell, style, before = rows[row][column], token[3] or "", prose[start:end_of_words][-1:]
        text = shown(cell, _kind(token[1], types[column]), style, places=places)
        if (
            before
            and unicodedata.category(before) == "Sc"
            and is_numeric(types[column])
            and text[-1:].isdigit()
        ):
            pieces[-1] = prose[start : end_of_words - 1]
            text = money(before, abs(Decimal(cell or 0)) if style == "abs" else Decimal(cell or 0), places)
        pieces.append(Figure(text, row, column))
    return [piece for piece in (*pieces, prose[end:]) if piece]


def filled(prose: str, columns: Sequence[str], types: Sequence[str], rows: Sequence[Row]) -> str:
    pieces = resolve(prose, columns, types, rows)
    return "".join(piece if isinstance(piece, str) else piece.text for piece in pieces)


def is_numeric(kind: str) -> bool:
    return bool(re.match(r"U?(TINY|SMALL|BIG|HUGE)?INT(EGER)?$|FLOAT$|DOUBLE$|DECIMAL", kind))


def shown(cell: str | None, kind: str, style: str = "", *, places: int = 0) -> str:
    """A cell for a reader: thousands are set apart, and a fraction keeps three or four digits.

    One with no more than `places` decimals keeps them all, as someone has rounded it already.
    """
    if cell is None:
        return "none"
    if not is_numeric(kind):
        return cell.removesuffix(" 00:00:00") if kind.startswith("TIMESTAMP") else cell
    try:
        number = Decimal(cell)
    except InvalidOperation:
        return cell
    if not number.is_finite():
        return cell
    number = abs(number) if style.startswith("abs") else number
    if style.endswith("%"):
        return f"{_rounded(number * 100, 3)}%"
    if "INT" in kind and abs(number) < 10_000:  # it may be a year
        return str(number)
    if places and len(f"{number:f}".partition(".")[2].rstrip("0")) <= places:
        return _rounded(number, number.adjusted() + 1 + places)
    return _rounded(number, 4)


def unbacked(words: str, backing: Iterable[str]) -> list[str]:
    """The numerals in a writer's own words that none of the `backing` texts holds."""
    known = {_plain(numeral) for text in backing for numeral in _NUMERAL.findall(text)}
    return [numeral for numeral in _NUMERAL.findall(words) if _plain(numeral) not in known]


def unbacked_words(words: str, backing: Iterable[str]) -> list[str]:
    """As `unbacked`, for numbers from two up that are spelled out in English."""
    texts = list(backing)
    known = {word.lower() for text in texts for word in _SPELLED.findall(text.replace("_", " "))}
    return [
        word
        for word in _SPELLED.findall(words)
        if word.lower() not in known
        and (word.lower() not in _SMALL or unbacked(str(_SMALL.index(word.lower()) + 2), texts))
    ]


def money(sign: str, amount: Decimal, places: int) -> str:
    """Whole units from a hundred on, unless someone has rounded it to cents already."""
    size = abs(amount)
    cents = size != int(size) and (size < 100 or (places and size == round(size, 2)))
    digits = (
        _rounded(size, 4) if 0 < size < 1 and size != round(size, 2) else f"{size:,.{2 if cents else 0}f}"
    )
    return f"{'-' if amount < 0 else ''}{sign}{digits}"


def _kind(column: str, kind: str) -> str:
    """A column's name may say whether its whole numbers are labels or amounts."""
    if "INT" not in kind or not is_numeric(kind):
        return kind
    return "VARCHAR" if _IDENTIFIER.search(column) else "DECIMAL" if _AMOUNT.search(column) else kind


def _plain(numeral: str) -> Decimal:
    return Decimal(numeral.replace(",", ""))


def _rounded(number: Decimal, digits: int) -> str:
    places = max(0, digits - 1 - number.adjusted()) if number else 0
    text = f"{number:,.{min(places, 12)}f}"
    text = text.rstrip("0").rstrip(".") if "." in text else text
    return "0" if text == "-0" else text
