"""A column of numbers as a person reads it. Files and JSON keep every digit."""

import re
from collections.abc import Sequence
from decimal import Decimal

from mas.messages.figures import is_numeric

_LABEL_WORDS = {"id", "key", "code", "no", "nr", "year", "yr", "zip", "postcode", "phone", "isbn", "sku"}
_DECIMAL = re.compile(r"-?\d+(\.\d+)?([eE][-+]?\d+)?")
_KEPT_PLACES = 6
"""A number with no more decimals than this was written or rounded so on purpose."""
_DIGITS = 4


def readable(name: str, kind: str, cells: Sequence[str | None]) -> list[str | None]:
    """With thousands set apart and the same number of decimals in each, unless the numbers are labels."""
    numbers = {cell: Decimal(cell) for cell in cells if cell and _DECIMAL.fullmatch(cell)}
    if not is_numeric(kind) or not numbers or _labels(name, list(numbers.values())):
        return list(cells)
    places = max(map(_places, numbers.values()))
    if places > 2 * _KEPT_PLACES or any(number.adjusted() > 20 for number in numbers.values()):
        return [f"{numbers[cell]:.{_DIGITS}g}" if cell in numbers else cell for cell in cells]
    return [f"{numbers[cell]:,.{places}f}" if cell in numbers else cell for cell in cells]


def _labels(name: str, numbers: list[Decimal]) -> bool:
    """Years and ids are whole numbers that count nothing."""
    words = re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    named = bool(words) and (words[-1] in {*_LABEL_WORDS, "number"} or words[0] == "id")
    return all(n == n.to_integral_value() and (named or abs(n) < 10_000) for n in numbers)


def _places(number: Decimal) -> int:
    """Fourteen digits leave out the noise of floating point, as in 0.30000000000000004."""
    for form in (number, Decimal(f"{number:.14g}")):
        if (places := len(f"{form:f}".partition(".")[2].rstrip("0"))) <= _KEPT_PLACES:
            return places
    return max(_DIGITS, _DIGITS - 1 - number.adjusted())
