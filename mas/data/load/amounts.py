"""Numbers that are written with a currency or a per cent sign."""

import itertools
import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import NamedTuple

from mas.data.load import numbers
from mas.data.load.value_format import Spelling
from mas.data.sql.quoting import literal

_CODES = "USD|EUR|GBP|CHF|JPY|CNY|RMB|CAD|AUD|NZD|INR|SEK|NOK|DKK|PLN|CZK|HUF|BRL|MXN|ZAR|SGD|HKD|KRW|RUB|TRY"
_CURRENCY = rf"(?:US|AU|CA|NZ|HK|[RACS])?\$|[€£¥￥₹₩₽₺₪฿₫₴₦₱]|{_CODES}|kr\.?|zł|Kč|Ft|Rs\.?|元|円"
_FACTORS = {"": 1, "k": 10**3, "K": 10**3, "万": 10**4, "m": 10**6, "M": 10**6, "亿": 10**8}
_FACTORS |= {"B": 10**9, "bn": 10**9}
_SPACE = "[ \xa0\u202f]*"
_DIGITS = "(?:[0-9][0-9.,'’ \xa0\u202f]*)?[0-9]|\\.[0-9]+"
_AMOUNT = re.compile(
    rf"(?P<open>[-+−(]?)(?P<before>(?:{_CURRENCY}){_SPACE})?(?P<sign>[-−(]?)(?P<digits>{_DIGITS})"
    rf"(?P<scale>bn|[kKmMB万亿])?(?P<inner>\)?)(?P<after>{_SPACE}(?:{_CURRENCY}|[%‰％]))?(?P<close>[-)]?)"
)
_BARE = re.compile(f"-?(?:{_DIGITS})")
_ZERO = re.compile(rf"(?:{_CURRENCY}){_SPACE}[-–]|[-–]{_SPACE}(?:{_CURRENCY})")
"""As a spreadsheet's accounting format shows it."""


class Amount(NamedTuple):
    before: str
    digits: str
    scale: str
    after: str
    signs: tuple[str, str, str, str]
    """What stands before the currency, before the digits, after the digits and at the end."""

    @property
    def unit(self) -> str:
        return (self.before or self.after).strip()

    @property
    def factor(self) -> int:
        return _FACTORS[self.scale]

    @property
    def negative(self) -> bool:
        return any(sign not in ("", "+") for sign in self.signs)


def parse(text: str) -> Amount | None:
    found = _AMOUNT.fullmatch(re.sub("[-–]", "0", text) if _ZERO.fullmatch(text) else text)
    if not found or bool(found["before"]) == bool(found["after"]) or text.count("(") != text.count(")"):
        return None
    signs = (found["open"], found["sign"], found["inner"], found["close"])
    return Amount(found["before"] or "", found["digits"], found["scale"] or "", found["after"] or "", signs)


def unit(text: str) -> str:
    amount = parse(text)
    return amount.unit if amount else ""


def decimal_mark(values: Collection[str]) -> numbers.Mark | None:
    """The mark that a column of amounts proves. A dollar or pound sign in front goes with a point."""
    amounts = list(itertools.takewhile(bool, map(parse, itertools.islice(values, 200))))
    digits = [amount.digits for amount in amounts if amount]
    anglo = amounts and amounts[0] and amounts[0].before in ("$", "£")
    return numbers.decimal_mark(digits) or ("." if anglo else None)


def spellings(
    values: Collection[str], mark: numbers.Mark | None, *, prefers_comma: bool
) -> Iterator[Spelling]:
    """Candidates for a column in one unit. Two currencies cannot be added up, so they stay text."""
    amounts, bare = [], []
    for value in values:
        if amount := parse(value):
            amounts.append(amount)
        elif not _BARE.fullmatch(value):
            return
        elif value != "0":
            bare.append(value)
    if len({amount.unit for amount in amounts}) != 1:
        return
    # Beside 50% or $2M, there is no telling what 0.5 means.
    if bare and (len(bare) > len(amounts) or any(each.scale or each.unit in "%‰％" for each in amounts)):
        return
    digits = {amount.digits for amount in amounts} | {value.lstrip("-") for value in bare}
    for number in numbers.spellings(digits, mark, prefers_comma=prefers_comma):
        if number.fits(digits):
            spelling = _spelling(number, amounts)
            if bare:
                notice = (
                    f'has figures without a unit, such as "{bare[0]}", taken to be in {spelling.unit} too'
                )
                spelling = replace(spelling, pattern=f"{spelling.pattern}|{number.pattern}", notice=notice)
            yield spelling
            return


def _spelling(number: Spelling, amounts: list[Amount]) -> Spelling:
    sample = amounts[0]
    sign = "".join(f"[{letter}]" for letter in sample.unit)
    scales = sorted({amount.scale for amount in amounts}, key=_FACTORS.__getitem__, reverse=True)
    body = f"(?:{number.pattern})(?:{'|'.join(scales)})"
    ways = [f"[-+−(]?{sign}{_SPACE}[-−(]?{body}[-)]?", f"[-+−(]?{body}[)]?{_SPACE}{sign}[-)]?", "0"]
    ways += [f"{sign}{_SPACE}[-–]", f"[-–]{_SPACE}{sign}"]
    digits = f"regexp_extract({{v}}, {literal('[.]?[0-9](?:.*[0-9])?')})"
    bare = f"coalesce(nullif({digits}, ''), '0')"
    if sample.unit.endswith("."):
        bare = bare.replace("{v}", f"replace({{v}}, {literal(sample.unit)}, '')")
    size = f"TRY_CAST({number.sql.replace('{v}', bare)} AS {number.type})"
    scaled = scales != [""]
    if scaled:
        cases = " ".join(
            f"WHEN regexp_matches({{v}}, '[0-9]{scale}') THEN {_FACTORS[scale]}" for scale in scales if scale
        )
        size = f"round({size}::DOUBLE * CASE {cases} ELSE 1 END, 4)"
    return replace(
        number,
        type="DOUBLE" if scaled else number.type,
        pattern="|".join(ways),
        sql=f"CASE WHEN regexp_matches({{v}}, '[-−(]') THEN 0 - {size} ELSE {size} END",
        witness="",
        shortcut="",
        unit=sample.unit,
        written=_written(amounts, scales, number),
    )


def _written(amounts: list[Amount], scales: list[str], number: Spelling) -> str:
    """SQL that writes the number `{v}` in the column's style."""
    point = "," if "'[^-0-9eE(,]'" in number.sql else "."
    decimals = {len(amount.digits.partition(point)[2]) for amount in amounts}
    marks = (re.search("[^0-9]", amount.digits.partition(point)[0]) for amount in amounts)
    group = next((found[0] for found in marks if found), "")

    def figure(scale: str) -> str:
        size = f"abs({{v}}) / {_FACTORS[scale]}"
        text = f"format('{{:,.{max(decimals)}f}}', {size})"
        if len(decimals) > 1:
            text = f"rtrim(rtrim({text}, '0'), '.')"
        if (group, point) != (",", "."):
            text = f"translate({text}, '.,', {literal(point + group)})"
        return f"{text} || '{scale}'" if scale else text

    *larger, least = scales
    cases = "".join(f"WHEN abs({{v}}) >= {_FACTORS[scale]} THEN {figure(scale)} " for scale in larger)
    digits = f"CASE {cases}ELSE {figure(least)} END" if larger else figure(least)

    def around(negative: bool) -> tuple[str, str]:
        model = next((amount for amount in amounts if amount.negative == negative), None)
        signs = model.signs if model else ("-" if negative else "", "", "", "")
        model = model or amounts[0]
        return literal(signs[0] + model.before + signs[1]), literal(signs[2] + model.after + signs[3])

    opening, closing = (
        plus if plus == minus else f"CASE WHEN {{v}} < 0 THEN {minus} ELSE {plus} END"
        for plus, minus in zip(around(False), around(True), strict=True)
    )
    return f"({opening} || {digits} || {closing})"
