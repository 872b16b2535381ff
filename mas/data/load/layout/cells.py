"""What one cell looks like."""

import math
import re
from functools import lru_cache
from typing import Literal

from mas.data.load import amounts, dates
from mas.data.load.value_format import MISSING

Kind = Literal["", "word", "number", "date"]
"""Empty for a cell that is blank or stands for a missing value."""

_NUMBER = re.compile(r"[-+−(]?[.,]?[0-9][0-9.,'’\s]*(?:[eE][-+]?[0-9]+)?[-)]?")
_DURATION = re.compile(r"([-+]?)([0-9]+):([0-5][0-9])(?::([0-5][0-9]))?")
_RULE = re.compile(r"[-=_+|: ]*(?:-{3}|--:|:--|={3}|_{3})[-=_+|: ]*")
_YEAR = re.compile(r"(?:19|20)[0-9]{2}")
_DIGIT = re.compile("[0-9]")
_ISO_DAY = re.compile("[0-9]{4}-[0-9]{2}-[0-9]{2}(?:$|[T ][0-9])")
_UNKNOWN = re.compile(
    r"(?i)unknown|tb[acd]|pending|absent|withheld|suppressed|error|not \w+|no \w+|[<>~≤≥].*"
)
_REMARK = re.compile(
    r"(?i)[*†‡§¹²³©]|# |[(\[][0-9a-z][)\]] |[0-9]\) |[0-9]+ (?:rows|records)\b|\([0-9]+ (?:rows?|records?)\b"
    r"|(?:(?:data )?sources?|notes?|footnotes?|nb|quellen?|hinweis|anmerkung|stand|fuente|notas?|fonte|bron"
    r"|remarque|источник|примечание|注|备注|(?:资料|数据)?来源|出典) ?[:：]"
    r"|(?:generated|exported|printed|prepared|downloaded|extracted|created|last updated)"
    r"(?::| (?:on|by|at|from)\b)"
    r"|end of (?:report|file|data)|page [0-9]+ of [0-9]"
)


@lru_cache(1 << 14)
def kind(cell: str) -> Kind:
    if cell in MISSING or is_rule(cell):
        return ""
    if len(cell) > 40 or not _DIGIT.search(cell):
        return "word"
    if _NUMBER.fullmatch(cell):
        return "date" if cell.count(".") == 2 and dates.is_date(cell) else "number"
    if _ISO_DAY.match(cell) or dates.is_date(cell):
        return "date"
    return "number" if _DURATION.fullmatch(cell) or amounts.parse(cell) else "word"


def is_rule(cell: str) -> bool:
    """Part of a line that is drawn across a table."""
    return bool(_RULE.fullmatch(cell))


def is_year(cell: str) -> bool:
    return bool(_YEAR.fullmatch(cell))


def stands_for_a_number(cell: str) -> bool:
    """A word that people write where they have no number, and never as a column's name."""
    return bool(_UNKNOWN.fullmatch(cell))


def opens_a_remark(cell: str) -> bool:
    return cell not in MISSING and bool(_REMARK.match(cell))


def figure(cell: str, *, decimal_comma: bool) -> float:
    """The cell's number, or NaN."""
    if cell.isascii() and cell.isdigit():
        return float(cell)
    if kind(cell) != "number":
        return math.nan
    if time := _DURATION.fullmatch(cell):
        seconds = int(time[2]) * 3600 + int(time[3]) * 60 + int(time[4] or 0)
        return -seconds if time[1] == "-" else seconds
    amount = amounts.parse(cell)
    digits = re.sub(r"[^-0-9eE.,]", "", amount.digits if amount else cell).strip("-")
    digits = digits.replace(".", "").replace(",", ".") if decimal_comma else digits.replace(",", "")
    try:
        size = float(digits) * (amount.factor if amount else 1)
    except ValueError:
        return math.nan
    negative = amount.negative if amount else cell[0] in "-−(" or cell[-1] == "-"
    return -size if negative else size
