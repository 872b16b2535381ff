"""From the words that a model quoted to a value. The arithmetic is done here, never by the model."""

import re
import unicodedata
from datetime import datetime
from decimal import Decimal

from mas.agents.document.units import is_measure, measure, rate
from mas.messages.documents import ValueType

_NUMBER = re.compile(
    r"(?!(?<=m)[23])(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+|(?=\.\d))(?:\.\d+)?(?:[eE][-+]?\d{1,2}\b)?(?<=\d)"
)
MINUS = r"(?:(?<![\w.])[-−–]|(?i:\bminus |\bnegative )|负|零下)[$€£¥]?"
_BLANK = {"", "-", "–", "—", "n/a", "na", "null", "none"}


def value_of(quote: str, given: str, kind: ValueType, unit: str) -> str:
    """`given` is the model's reading, taken only as far as the quote bears it out. Raises ValueError."""
    if kind == "number":
        return _number(unicodedata.normalize("NFKC", quote), given, unit)
    if kind == "date":
        return _date(quote, given)
    if given and (kind == "category" or given in quote):
        return given
    return (
        quote[1:-1]
        if len(quote) > 1 and quote[0] + quote[-1] in ('""', "“”", "''", "「」", "《》")
        else quote
    )


def _number(quote: str, given: str, unit: str) -> str:
    found = list(_NUMBER.finditer(quote))
    read = Decimal(given.replace(",", "")) if _NUMBER.fullmatch(given.removeprefix("-")) else None
    if len(found) > 1 and re.fullmatch(r"(\d+[百千]?[万亿千百])+\D*", quote):  # as in 3万5千
        parts = re.findall(r"(\d+)([百千万亿]+)(\D*)", quote)
        amount = sum((Decimal(digits) * measure(scale).scale for digits, scale, _ in parts), Decimal(0))
        return _plain(amount * rate(parts[-1][2], unit, scaled=True))
    if len(found) == 1:
        before, digits, after = (
            quote[: found[0].start()],
            found[0][0].replace(",", ""),
            quote[found[0].end() :],
        )
        factor = rate(f"{''.join(re.findall(r'[$€£¥]|[A-Z]{3}(?= ?$)', before))} {after}".strip(), unit)
        if re.search(f"{MINUS}$", before) or (read is not None and read < 0):
            digits = f"-{digits}"
        if read is not None and abs(read) not in (abs(Decimal(digits)), abs(Decimal(digits)) * factor):
            if _digits(given) == _digits(digits) and re.fullmatch(r"-?\d+[.,]\d{3}", found[0][0]):
                digits = str(read)  # 1.234 and 1,234 mean other numbers in other countries
            elif abs(read) != abs(Decimal(digits)) * measure(after).scale:
                raise ValueError(f"it does not say {given}")
        return (
            digits
            if factor == 1 and re.fullmatch(r"-?\d+(\.\d+)?", digits)
            else _plain(Decimal(digits) * factor)
        )
    if read is not None and not found:  # in words, of which only the last can be a unit
        last = re.sub(r"^.*(?:[\s-]|[零一二两三四五六七八九十百千万亿](?=.))", "", quote)
        scaled = bool(re.search("hundred|thousand|illion|[百千万亿]", quote))
        return _plain(read * rate(last if is_measure(last) else "", unit, scaled=scaled))
    if read is not None and _digits(given) == _digits(quote):  # in another convention, such as 1.234,5
        return _plain(read * rate(quote[found[-1].end() :], unit))
    raise ValueError("quote the one number alone, and if it is in words, give it in digits as value")


def _digits(text: str) -> str:
    return re.sub(r"\D", "", text)


def _plain(number: Decimal) -> str:
    return f"{number.normalize():f}"


def _date(quote: str, given: str) -> str:
    if written := re.search(
        r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[-+]\d\d:\d\d)?)?", quote
    ):
        given = given if len(given) > len(written[0]) and given.startswith(written[0]) else written[0]
    try:
        moment = datetime.fromisoformat(given)
    except ValueError:
        raise ValueError("give the date in ISO form as value") from None
    parts = {moment.year, moment.year % 100, moment.month, moment.day, moment.hour, moment.hour % 12 or 12}
    parts |= {moment.minute, moment.second, int(f"{moment:%Y%m%d}")}
    stated = [int(number) for number in re.findall(r"\d+", quote)]
    if not written and (not set(stated) <= parts or (len(stated) > 1 and moment.day not in (1, *stated))):
        raise ValueError(f"it does not say {given}")
    return given


def as_numbers(texts: list[str]) -> list[str | None] | None:
    """A printed table's column as numbers, if it holds nothing else."""
    bare = [re.sub(r"^[$€£¥]\s?", "", text.strip().replace("−", "-")) for text in texts]
    filled = [text for text in bare if text.lower() not in _BLANK]
    if not filled or not all(_NUMBER.fullmatch(text.removeprefix("-")) for text in filled):
        return None
    return [None if text.lower() in _BLANK else _number(text, "", "") for text in bare]
