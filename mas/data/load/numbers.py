"""The ways in which numbers are written."""

import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Literal

from mas.data.load.value_format import Spelling

Mark = Literal[".", ","]

# A leading zero marks a code, and a plus before many digits a telephone number.
_WHOLE = r"-?(?:0|[1-9][0-9]{0,18})|\+(?:0|[1-9][0-9]{0,5})"
_ANY_DECIMAL = r"(?:(?:0|[1-9][0-9]*)(?:\.[0-9]*)?|\.[0-9]+)"
_EXPONENT = r"[eE][-+]?(?:[0-2]?[0-9]{1,2}|30[0-8])|[eE]-3[0-9]{2}"
_INFINITY = "inf|Inf|INF|[Ii]nfinity"
# 17 significant digits are the most that a printed double has.
_FITS_A_DOUBLE = "|".join(
    [r"0|[1-9][0-9]{0,14}|0?\.0*[0-9]{1,17}0*|0\."]
    + [rf"[1-9][0-9]{{{whole - 1}}}\.[0-9]{{0,{17 - whole}}}0*" for whole in range(1, 18)]
)
# "1E5" by itself is more often a product code than a number.
_SURELY_REAL = r"\.[0-9]|[0-9]\.$|[eE][-+][0-9]|^[-+]?[iI]"

INTEGER = Spelling("BIGINT", _WHOLE, shortcut="TRY_CAST({v} AS BIGINT)::VARCHAR = {v}")
REAL = Spelling(
    "DOUBLE",
    rf"[-+]?(?:{_FITS_A_DOUBLE}|{_ANY_DECIMAL}(?:{_EXPONENT})|{_INFINITY})",
    witness=_SURELY_REAL,
    shortcut=r"strlen({v}) < 16 AND regexp_full_match({v}, '-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?')",
)
_ROUNDED = Spelling(
    "DOUBLE",
    rf"[-+]?(?:{_ANY_DECIMAL}(?:{_EXPONENT})?|{_INFINITY})",
    witness=_SURELY_REAL,
    notice="has numbers too long to hold exactly; they were rounded to 17 digits",
)
_FULL_WIDTH = "０１２３４５６７８９．，－−"
_NARROW = "0123456789.,--"
_EITHER_WAY = re.compile(r"[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}")


def _formatted(mark: Mark, *, whole: bool) -> Spelling:
    """Numbers as a spreadsheet shows them: grouped, in brackets if negative, or typed in full width."""
    digit, first = "[0-9０-９]", "[1-9１-９]"
    point, group = ("[.．]", "[,，]") if mark == "." else ("[,，]", "[.．]")
    # Whole numbers in groups with plain spaces are as likely to be telephone numbers.
    groups = (group, "['’\xa0\u202f\u2009]" if whole else "['’\xa0\u202f\u2009 ]")
    body = "|".join(
        [f"[0０]|{first}{digit}{{0,14}}", f"{first}{digit}?(?:{group}{digit}{{2}}){{1,5}},{digit}{{3}}"]
        + [f"{first}{digit}{{0,2}}(?:{each}{digit}{{3}}){{1,{5 if whole else 4}}}" for each in groups]
    )
    body = f"(?:{body})" if whole else f"(?:{body})(?:{point}{digit}+(?:[eE][-+]?[0-9]{{1,2}})?)?"
    plain = f"translate({{v}}, '{_FULL_WIDTH}', '{_NARROW}')"
    plain = f"regexp_replace({plain}, '[^-0-9eE({mark}]', '', 'g')"
    plain = rf"regexp_replace({plain}, '^\((.*)|^(.*)-$', '-\1\2')"
    return Spelling(
        "BIGINT" if whole else "DOUBLE",
        rf"[-−－]?{body}|\({body}\)|{body}-" + (r"|\+[0-9]{1,6}" if whole else rf"|\+{body}"),
        f"replace({plain}, ',', '.')",
        witness=r"^[^(].*[^-]$|^[0-9]$" if whole else f"{point}{digit}",
    )


_FORMATTED = {mark: (_formatted(mark, whole=True), _formatted(mark, whole=False)) for mark in (".", ",")}


def decimal_mark(values: Collection[str]) -> Mark | None:
    """The decimal mark that a column proves, if it can be read in only one way."""
    marked = [value for value in values if "." in value or "," in value]
    if all(map(_EITHER_WAY.fullmatch, marked)):
        return None
    if REAL.fits(values) or any(spelling.fits(values) for spelling in _FORMATTED["."]):
        return "."
    return "," if _FORMATTED[","][1].fits(values) else None


def spellings(values: Collection[str], mark: Mark | None, *, prefers_comma: bool) -> Iterator[Spelling]:
    """Candidates, likeliest first. `mark` is the decimal mark that the rest of the table uses."""
    yield INTEGER
    doubtful = next((value for value in values if _EITHER_WAY.fullmatch(value)), None)
    if doubtful and not decimal_mark(values):
        if mark == "," or (mark is None and prefers_comma and "," in doubtful):
            yield from (_with_doubt(each, doubtful, ",", mark) for each in _FORMATTED[","])
        elif mark is None and (prefers_comma or "," in doubtful):
            yield from (_with_doubt(each, doubtful, ".", mark) for each in _FORMATTED["."])
    yield REAL
    if _ROUNDED.fits(values):
        scale = max(len(value.partition(".")[2]) for value in values)
        if 0 < scale < 38:
            pattern = rf"[-+]?(?:0|[1-9][0-9]{{0,{37 - scale}}})?(?:\.[0-9]{{0,{scale}}})?"
            yield Spelling(f"DECIMAL(38,{scale})", pattern)
        yield _ROUNDED
    yield from _FORMATTED["."]
    if mark == ",":
        yield _FORMATTED[","][0]
    if mark != "." or prefers_comma:
        # Outside a file with semicolons, "1,2" may as well be a list.
        notice = "" if prefers_comma else "was read as numbers with a decimal comma"
        yield replace(_FORMATTED[","][1], notice=notice)


def _with_doubt(spelling: Spelling, example: str, chosen: Mark, proven: Mark | None) -> Spelling:
    if proven:
        return spelling
    reading = "the decimal mark" if chosen in example else "a thousands separator"
    return replace(spelling, notice=f'is ambiguous: the mark in "{example}" was taken for {reading}')
