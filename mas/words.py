"""Comparing words across case, accents, naming styles and scripts."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

from Stemmer import Stemmer

_HUMPS = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
_HAN = "\u3040-\u30ff\u3400-\u9fff"
_RUNS = re.compile(rf"[{_HAN}]+|\d+|[^\W\d_{_HAN}]+")
_FILLER = """a all an and any are as at be been by did do does each for from give had has have how in is it
    its list many me much of on or per return show than that the their them there these they this those to
    was were what when where which who whose with"""
STOPWORDS = frozenset(_FILLER.split())


def fold(text: str) -> str:
    """Lower case, without accents, and with full-width letters made plain."""
    if text.isascii():
        return text.lower()
    return "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c)).casefold()


def clip(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def listed(names: Sequence[str], most: int = 3) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def terms(text: str) -> list[str]:
    """The stems of the words in prose or an identifier. Chinese, which has no spaces, gives pairs."""
    found: list[str] = []
    for run in _RUNS.findall(fold(_HUMPS.sub(" ", text))):
        if not run.isascii() and re.match(f"[{_HAN}]", run):
            found += [run[i : i + 2] for i in range(max(1, len(run) - 1))]
        elif run not in STOPWORDS:
            found.append(_stem(run))
    return found


@lru_cache(1 << 16)
def _stem(word: str) -> str:
    stem: str = Stemmer("english").stemWord(word)  # one for each call, as threads cannot share it
    # Snowball leaves the s of "skus". It writes i for a final y, which could not be found inside text.
    return re.sub(r"(?<=...)[si]$", "", stem)
