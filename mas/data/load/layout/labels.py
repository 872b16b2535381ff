"""The words with which people label a row that sums up others."""

import re
from functools import lru_cache
from typing import Literal, NamedTuple

Statistic = Literal["sum", "mean", "median", "min", "max", "count", "deviation"]

_WORDS: dict[Statistic, str] = {
    "mean": "mean|average|avg|mittelwert|durchschnitt|moyenne|promedio|média|gemiddelde|średnia|среднее"
    "|平均值?|평균",
    "median": "median[ae]?|médiane|медиана|中位数|中央値",
    "min": "min|minimum|mínimo|minimo|минимум|最小[值値]?",
    "max": "max|maximum|máximo|massimo|максимум|最大[值値]?",
    "count": "count|anzahl|количество|计数|件数",
    "deviation": r"sd|std|stdev|std?\.? ?dev|standard deviation|standardabweichung|écart.type|标准差",
    "sum": "(?:sub-?)?total(?:s|e|es|i|t)?|totaux|(?:sub|eind)?totaal|sum|summ[ae]|suma|soma|somm[ae]|overall"
    "|(?:zwischen|gesamt|end)summe|(?:ins)?gesamt|(?:gesamt|teil)ergebnis|zusammen|ensemble|razem|ogółem"
    "|celkem|spolu|összesen|yhteensä|i alt|kokku|kopā|iš viso|ukupno|skupaj|toplam|jumlah|tổng(?: cộng)?"
    '|итого?|всего|разом|усього|общо|σύνολο|المجموع|الإجمالي|جمع|סה"כ|कुल|รวม'
    "|[合总總小共累][计計]|汇总|集計|합계|소계|총계",
}
_PATTERNS = {
    statistic: re.compile(rf"(?<![a-zà-ÿа-я])(?:{words})(?![a-zà-ÿа-я])")
    for statistic, words in _WORDS.items()
}
_ANY = re.compile("|".join(_WORDS.values()))
_EVERYTHING = re.compile(r"(?:all|alle|tous|toutes|todos|todas|tutti)(?: \w+){0,2}")
_NEVER_A_NAME = re.compile(r"grand total|sub[- ]?total|sous.total|(?:zwischen|gesamt)summe|gesamtergebnis")


class SummaryLabel(NamedTuple):
    statistic: Statistic
    bare: bool
    """The cell holds nothing but the word, as opposed to "Total North" or "Total Wine Ltd"."""
    unmistakable: bool = False
    """No firm, person or product is called this."""


@lru_cache(1 << 14)
def summary_label(cell: str) -> SummaryLabel | None:
    if len(cell) > 60:
        return None
    text = cell.lower().strip(" :.*-=()")
    if _NEVER_A_NAME.fullmatch(text):
        return SummaryLabel("sum", bare=True, unmistakable=True)
    if _ANY.search(text):
        for statistic, pattern in _PATTERNS.items():
            if found := pattern.search(text):
                return SummaryLabel(statistic, bare=found[0] == text)
    return SummaryLabel("sum", bare=False) if _EVERYTHING.fullmatch(text) else None
