"""Scales and units, and the rate between two ways of writing a measure."""

import re
from decimal import Decimal
from typing import NamedTuple

_SCALES = {"hundred": 2, "thousand": 3, "k": 3, "million": 6, "mn": 6, "billion": 9, "bn": 9, "trillion": 12}
_SCALES |= {"百": 2, "千": 3, "万": 4, "萬": 4, "亿": 8, "億": 8, "lakh": 5, "crore": 7}
_MONEY_SCALES = {"m": 6, "mm": 6, "b": 9}
_DIMENSIONS = {
    "length": "0.001 mm millimeter millimetre 毫米; 0.01 cm centimeter centimetre 厘米; 1 m meter metre 米; "
    "1000 km kilometer kilometre 公里 千米; 0.0254 inch inche; 0.3048 ft foot feet; 1609.344 mi mile",
    "area": "1 m2 平方米; 10000 ha hectare 公顷; 1000000 km2 平方公里 平方千米",
    "mass": "0.001 mg milligram 毫克; 1 g gram 克; 1000 kg kilo kilogram 公斤 千克; 1000000 t tonne 吨; "
    "453.59237 lb pound; 28.349523125 oz ounce; 500 斤",
    "time": "0.001 ms millisecond 毫秒; 1 s sec second 秒; 60 min minute 分钟; 3600 h hr hour 小时; "
    "86400 day 天; 604800 week 周",
    "calendar": "1 month 个月; 12 year yr 年",
    "volume": "0.001 ml milliliter millilitre 毫升; 1 l liter litre 升",
    "concentration": "1 mg/l; 10 mg/dl; 1000 g/l; 10000 g/dl",
    "energy": "1 wh; 1000 kwh 千瓦时; 1000000 mwh",
    "power": "1 w watt 瓦; 1000 kw kilowatt 千瓦; 1000000 mw megawatt 兆瓦",
    "heat": "1 kcal 千卡",
    "share": "1 % percent 百分点 个百分点; 0.1 ‰; 100 fraction; 0.01 bp",
    "$": "1 $ dollar usd 美元; 0.01 cent",
    "€": "1 € euro eur 欧元",
    "£": "1 £ gbp sterling 英镑",
    "¥": "1 ¥ 元 yuan cny rmb 人民币",
}
_UNITS = {
    name: (dimension, Decimal(factor))
    for dimension, units in _DIMENSIONS.items()
    for factor, *names in map(str.split, units.split(";"))
    for name in names
}
_SIGNS = sorted((word for word in (*_UNITS, *_SCALES) if not re.match("[a-z]", word)), key=len, reverse=True)
_WORD = re.compile("|".join([*map(re.escape, _SIGNS), r"[a-z]+(?:/[a-z]+|[23])?"]))
_FILLER = {"of", "in", "us"}


class Measure(NamedTuple):
    scale: Decimal
    dimension: str
    """Empty if no unit is named. A unit that is not known is a dimension of its own."""
    factor: Decimal


def _singular(word: str) -> str:
    return word if word in _UNITS or word in _SCALES else word.removesuffix("s")


def is_measure(word: str) -> bool:
    return _singular(word.lower()) in _UNITS or _singular(word.lower()) in _SCALES


def leading_measure(text: str) -> str:
    """The scale and unit with which `text` begins, if any."""
    end = 0
    for word in _WORD.finditer(text.lower()):
        if text[end : word.start()].strip() or not is_measure(word[0]) or text[word.end() :][:1] == "'":
            break
        end = word.end()
    return text[:end]


def measure(text: str, *, money: str = "") -> Measure:
    """`money` is the currency that is meant where none is named, as 5m or 5 pounds may be money."""
    text = re.sub(r"\b(?:square|sq\.?) ?(k)?(?:ilo)?m(?:et(?:er|re)s?)?\b", r"\1m2", text.lower())
    words = [_singular(word) for word in _WORD.findall(text) if word not in _FILLER]
    named = [_UNITS[word][0] for word in words if word in _UNITS]
    money = next((dimension for dimension in named if len(dimension) == 1), money)
    scales = _SCALES | _MONEY_SCALES if money else _SCALES
    units = ["£" if money and word == "pound" else word for word in words if word not in scales]
    scale = Decimal(10) ** sum(scales[word] for word in words if word in scales)
    scale *= int(multiple[1]) if (multiple := re.search(r"\b(10+) ?k\b", text)) else 1
    unit = next((word for word in units if word in _UNITS), units[0] if units else "")
    return Measure(scale, *_UNITS.get(unit, (unit, Decimal(1))))


def rate(written: str, unit: str, *, scaled: bool = False) -> Decimal:
    """What turns a number that has the words `written` into one in the column's `unit`. Raises ValueError.

    A bare number is in that unit already. `scaled` means that the number has its scale in it.
    """
    wanted = measure(unit)
    own = measure(written, money=wanted.dimension if len(wanted.dimension) == 1 else "")
    if not wanted.dimension and written.strip() in ("M", "B"):
        own = measure(written, money="$")
    known = own.dimension in _DIMENSIONS
    if own.dimension and wanted.dimension not in ("", own.dimension):
        if known and wanted.dimension not in _DIMENSIONS:  # the column's unit is a name such as AUD
            return own.scale / wanted.scale
        if known or wanted.dimension in _DIMENSIONS:
            raise ValueError(f"it cannot be given in {unit}; if it is in that unit, quote the number alone")
    if own.scale == 1 and not known and not scaled:
        return Decimal(1)
    converted = own.factor / wanted.factor if own.dimension == wanted.dimension else 1
    return (1 if scaled else own.scale) / wanted.scale * converted
