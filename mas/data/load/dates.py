"""The ways in which dates and times are written."""

import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Literal

from mas.data.load.value_format import Spelling

Order = Literal["day", "month"]

_YEAR = "[0-9]{4}"
_MONTH = "(?:0?[1-9]|1[0-2])"
_DAY = "(?:0?[1-9]|[12][0-9]|3[01])"
_NAME = (
    "(?i:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?"
    "|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
_ISO = "[0-9]{4}-[0-9]{2}-[0-9]{2}"
_CLOCK = "[T ][0-9]{2}:[0-9]{2}"
_ANY_CLOCK = r"(?:(?:T|,? +)[0-9]{1,2}:[0-9]{2}(?::[0-9]{2}(?:\.[0-9]{1,6})?)?(?: ?[AaPp][Mm])?)?"
_CLOCKS = ("", " %H %M", " %H %M %S", " %H %M %S %f", " %I %M %p", " %I %M %S %p")
_CENTURY = "has two-digit years, which were placed between 1969 and 2068"

# Only a sign, or more hours than a day has, tells it from a time of day.
DURATION = Spelling(
    "INTERVAL",
    r"[-+]?[0-9]{1,6}:[0-5][0-9]:[0-5][0-9](?:\.[0-9]{1,6})?",
    "ltrim({v}, '+')",
    witness="^(?:[-+]|2[4-9]:|[3-9][0-9]:|[0-9]{3})",
    written="CAST({v} AS VARCHAR)",
)

SHORT_DURATION = replace(DURATION, witness="")
"""For a column whose name says that it is no time of day."""
DAYS = Spelling(
    "INTERVAL",
    "[0-9]{1,6} days [0-2][0-9]:[0-5][0-9]:[0-5][0-9]",
    written="(date_part('day', {v}) || ' days ' || (TIME '00:00:00' + {v}))",
)
"""As pandas writes a duration."""

_STANDARD = (
    Spelling("DATE", _ISO, shortcut="strlen({v}) = 10 AND {v} LIKE '____-__-__'"),
    Spelling(
        "TIMESTAMP",
        rf"{_ISO}(?:{_CLOCK}(?::[0-9]{{2}}(?:\.[0-9]{{1,6}}0*)?)?)?",
        shortcut="strlen({v}) = 19 AND {v} LIKE '____-__-_____:__:__'",
    ),
    Spelling("TIMESTAMP_NS", rf"{_ISO}(?:{_CLOCK}(?::[0-9]{{2}}(?:\.[0-9]{{1,9}})?)?)?"),
    Spelling(
        "TIMESTAMPTZ",
        rf"{_ISO}{_CLOCK}(?::[0-9]{{2}}(?:\.[0-9]{{1,9}})?)?(?:Z| UTC| ?[-+][0-9]{{2}}(?::?[0-9]{{2}})?)",
        r"regexp_replace({v}, '^(.{16})([Z +-])', '\1:00\2').regexp_replace(' ([-+])', '\1')",
    ),
)


def _spelt(pattern: str, *layouts: str, notice: str = "") -> list[Spelling]:
    """A date and a timestamp. Values are reduced to words and numbers, so layouts need no punctuation."""
    words = r"regexp_replace(lower({v}), '([a-z]{3})[a-z]*', '\1')"
    words = rf"regexp_replace({words}, '([0-9])(?:st|nd|rd|th|t)', '\1 ', 'g')"
    words = rf"trim(regexp_replace(regexp_replace({words}, '([ap]m)$', ' \1'), '[^a-z0-9]+', ' ', 'g'))"
    with_clocks = [layout + clock for layout in layouts for clock in _CLOCKS]
    return [
        Spelling("DATE", f"(?:{pattern})", f"try_strptime({words}, {list(layouts)})", notice=notice),
        Spelling(
            "TIMESTAMP", f"(?:{pattern}){_ANY_CLOCK}", f"try_strptime({words}, {with_clocks})", notice=notice
        ),
    ]


def _short_year(pattern: str, layout: str, shown: str) -> list[Spelling]:
    day, moment = _spelt(pattern, layout, notice=_CENTURY)
    return [
        replace(day, written=f"strftime({{v}}, '{shown}')"),
        replace(moment, written=f"strftime({{v}}, '{shown} %H:%M')"),
    ]


def _numeric(first: str, second: str, layout: str) -> list[Spelling]:
    return [
        *_spelt(f"{first}[-/.]{second}[-/.]{_YEAR}", f"{layout} %Y"),
        *_spelt(f"{first}/{second}/[0-9]{{2}}", f"{layout} %y", notice=_CENTURY),
    ]


_NAMED_DAY = f"{_DAY}(?:st|nd|rd|th)?"
_UNMISTAKABLE = (
    *_spelt(f"[12][0-9]{{3}}(?:[-/.]{_MONTH}[-/.]{_DAY}|年{_MONTH}月{_DAY}日)", "%Y %m %d"),
    *_spelt(
        rf"{_NAMED_DAY}[- /]{_NAME}\.?,?[- /]{_YEAR}|{_NAME}\.? {_NAMED_DAY},? {_YEAR}",
        "%d %b %Y",
        "%b %d %Y",
    ),
    *_spelt(f"{_DAY}-{_NAME}-[0-9]{{2}}", "%d %b %y", notice=_CENTURY),
    *_short_year(f"{_DAY} {_NAME} [0-9]{{2}}", "%d %b %y", "%-d %b %y"),
    # Where dates are written with dots, the day comes first.
    *_spelt(rf"{_DAY}\.{_MONTH}\.{_YEAR}", "%d %m %Y"),
    # Without its zeros, 1.2.10 is more likely a version.
    *_short_year(r"(?:0[1-9]|[12][0-9]|3[01])\.(?:0[1-9]|1[0-2])\.[0-9]{2}", "%d %m %y", "%d.%m.%y"),
)
UNPADDED = _short_year(rf"{_DAY}\.{_MONTH}\.[0-9]{{2}}", "%d %m %y", "%-d.%-m.%y")
"""For a column whose name says that it holds dates."""
_ORDERED: dict[Order, list[Spelling]] = {
    "day": _numeric(_DAY, _MONTH, "%d %m"),
    "month": _numeric(_MONTH, _DAY, "%m %d"),
}
_EITHER_WAY = Spelling("VARCHAR", f"{_MONTH}(?:[-/]{_MONTH}[-/]{_YEAR}|/{_MONTH}/[0-9]{{2}}){_ANY_CLOCK}")
_OPENING = re.compile(rf"[0-9]{{1,4}}(?:[-/. 年]|st|nd|rd|th)[0-9A-Za-z ]|{_NAME}\.? [0-9]")


def order(values: Collection[str]) -> Order | None:
    """Whether the day or the month comes first, if a column proves it."""
    if not all(map(_OPENING.match, values)) or not any("/" in value or "-" in value for value in values):
        return None
    fitting = [first for first, spelt in _ORDERED.items() if any(each.fits(values) for each in spelt)]
    return fitting[0] if len(fitting) == 1 else None


def spellings(values: Collection[str], first: Order | None) -> Iterator[Spelling]:
    """Candidates, likeliest first. `first` is the order that the rest of the table uses."""
    if not all(map(_OPENING.match, values)):
        return
    yield from _STANDARD
    yield from _UNMISTAKABLE
    if first:
        yield from _ORDERED[first]
    else:
        yield replace(
            _EITHER_WAY,
            notice=f'is ambiguous: in dates such as "{next(iter(values))}" either the day or the month '
            "may come first, so it was left as text; convert it with strptime, or write the dates as "
            "YYYY-MM-DD",
        )
    yield from _ORDERED["day"]
    yield from _ORDERED["month"]


def is_date(text: str) -> bool:
    return any(spelling.fits([text]) for spelling in spellings([text], None))
