"""Which words of a question name a given cell value."""

import re
import unicodedata
from collections.abc import Iterator, Set
from dataclasses import dataclass
from enum import IntEnum
from functools import cache, lru_cache

from anyascii import anyascii
from opencc import OpenCC
from rapidfuzz import process
from rapidfuzz.distance import OSA

from mas.words import STOPWORDS, fold, terms

_HAN = "\u3400-\u9fff"
_KANA = "\u3040-\u30ff"
_IS_HAN = re.compile(f"[{_HAN}]")
_LETTER = rf"(?:[^\W_{_HAN}{_KANA}]|[\u0300-\u036f\u0900-\u0dff])"
_WORD = re.compile(rf"[{_HAN}{_KANA}]|{_LETTER}+(?:(?<=\d)\.\d+)*(?:[+#]+(?!\w))?")
_QUOTED = re.compile(r"""(?<![A-Za-z0-9])(["'`])(.+?)\1(?![A-Za-z0-9])|([“‘「『《])(.+?)[”’」』》]""")
_QUERY_WORDS = """average count date first get highest last least less lowest max maximum mean min minimum
    more most name no none not number one order other over percent percentage rate ratio same sum top total
    two type under value 是 否 有 无 的 中 和 多 少 高 低 大 小 上 下 一 年 月 日 个 平均 总数 数量 多少"""
_PLAIN = STOPWORDS | frozenset(_QUERY_WORDS.split())
_CALENDAR = """january february march april june july august september october november december
    monday tuesday wednesday thursday friday saturday sunday spring summer autumn winter"""
_WELL_SPELT = frozenset(_CALENDAR.split())
"""Capitalised like names, but no slip for another word."""
_MAX_WORDS = 300
_MAX_SPAN = 30


class Likeness(IntEnum):
    """Best first."""

    SAME = 0
    ROMANISED = 1
    RESPELT = 2
    PART = 3
    INITIALS = 4


@dataclass(frozen=True)
class Phrase:
    text: str
    span: range
    words: tuple[str, ...]
    quoted: bool
    named: bool
    """Quoted, or capitalised where no sentence starts."""

    @property
    def key(self) -> str:
        return "".join(self.words)


def words(text: str) -> list[str]:
    """Words without case or accents, in Latin letters. Chinese gives single simplified characters."""
    if text.isascii():
        return _WORD.findall(text.lower())
    return [_normal(word) for word in _WORD.findall(unicodedata.normalize("NFKC", text))]


def scripts(text: str) -> set[str]:
    """The text as it is, in simplified and in traditional characters."""
    if not _IS_HAN.search(text):
        return {text}
    return {text, *(_converter(name).convert(text) for name in ("t2s", "s2t", "s2tw"))}


def same_value(written: str, real: str) -> bool:
    """Whether two spellings can only mean one thing. `Mario` and `Maria`, or `A+` and `A-`, can mean two."""
    if fold(written).strip() == fold(real).strip():
        return True
    ours, theirs = words(written), words(real)
    key = "".join(ours)
    if key == "".join(theirs):
        return bool(_IS_HAN.search(key)) or sum(map(str.isalpha, key)) >= 3
    if len(ours) != len(theirs):
        return False
    slips = [(a, b) for a, b in zip(ours, theirs, strict=True) if a != b]
    return len(slips) == 1 and all(
        (a + b).isalpha() and a[0] == b[0] and min(len(a), len(b)) >= 7 and OSA.distance(a, b) == 1
        for a, b in slips
    )


class Question:
    """`schema` holds the stems of table and column names. Such words name a value only if equal to it."""

    def __init__(self, text: str, schema: Set[str] = frozenset()) -> None:
        self._schema = schema
        self._whole: dict[str, list[Phrase]] = {}
        self._romanised: dict[str, Phrase] = {}
        self._loose: dict[str, Phrase] = {}
        self._initials: dict[str, Phrase] = {}
        self._by_shape: dict[tuple[str, int], list[str]] = {}
        self.telling: list[Phrase] = []
        """The single words that may be part of a value."""
        for phrase in _phrases(unicodedata.normalize("NFKC", text)):
            self._add(phrase)
        self._words = {word for phrase in self._loose.values() for word in phrase.words}

    def naming(self, value: str) -> Iterator[tuple[Phrase, Likeness]]:
        parts = words(value)
        if not (key := "".join(parts)):
            return
        if key in self._whole:
            yield from ((phrase, Likeness.SAME) for phrase in self._whole[key])
        elif phrase := self._romanised.get(key if key.isascii() else "\0" + anyascii(key).lower()):
            yield phrase, Likeness.ROMANISED
        elif phrase := self._respelt(key, proper=not value.islower()):
            yield phrase, Likeness.RESPELT
        elif phrase := self._part(parts):
            yield phrase, Likeness.PART
        elif phrase := self._abbreviated(value, parts):
            yield phrase, Likeness.INITIALS

    def is_schema(self, text: str) -> bool:
        return all(term in self._schema for term in terms(text))

    def _add(self, phrase: Phrase) -> None:
        key, chinese = phrase.key, not phrase.key.isascii()
        plain = key in _PLAIN or all(word in _PLAIN for word in phrase.words)
        code = phrase.named and phrase.text.isupper()
        short = len(key) < (4 if key.replace(".", "").isdigit() else 3) and not chinese
        if len(phrase.words) == 1 and (phrase.quoted or code or not plain):
            self.telling.append(phrase)
        # `in a` must not name the value `Ina`.
        ragged = not chinese and not phrase.named and len(key) < 8 and {*phrase.words} & STOPWORDS
        if not (phrase.quoted or code) and (plain or short or ragged):
            return
        self._whole.setdefault(key, []).append(phrase)
        # Many characters share a sound, so Chinese is compared by sound only with Latin letters.
        if chinese and len(phrase.words) > 1 and len(sound := anyascii(key).lower()) > 4:
            self._romanised.setdefault(sound, phrase)
        elif not chinese and len(key) > 4 and not self.is_schema(phrase.text):
            self._romanised.setdefault("\0" + key, phrase)
        edges = phrase.words[0] in STOPWORDS or phrase.words[-1] in STOPWORDS
        if phrase.quoted or not (edges or self.is_schema(phrase.text)):
            self._loose.setdefault(key, phrase)
            self._by_shape.setdefault((key[0], len(key)), []).append(key)
            if phrase.named and len(phrase.words) > 1:
                self._initials.setdefault(_initials(phrase.words), phrase)

    def _respelt(self, key: str, *, proper: bool) -> Phrase | None:
        """One letter turns a short word into another, so a short slip counts only between two names."""
        if len(key) < 4 or not key.isascii():
            return None
        for plural in (key + "s", key + "es", re.sub("y$", "ies", key), key.removesuffix("s")):
            if plural in self._loose:
                return self._loose[plural]
        allowed = 1 if len(key) < 10 else 2
        for length in range(len(key) - allowed, len(key) + allowed + 1):
            if not (rivals := self._by_shape.get((key[0], length))):
                continue
            if best := process.extractOne(key, rivals, scorer=OSA.distance, score_cutoff=allowed):
                phrase = self._loose[best[0]]
                long_enough = min(length, len(key)) >= (5 if phrase.named and proper else 7)
                if (
                    long_enough
                    and best[0] not in _WELL_SPELT
                    and re.findall(r"\d", key) == re.findall(r"\d", best[0])
                ):
                    return phrase
        return None

    def _part(self, parts: list[str]) -> Phrase | None:
        """The longest phrase inside a value, if it is enough of the value to pick it out."""
        found: Phrase | None = None
        for start in (i for i, part in enumerate(parts) if part in self._words):
            for stop in range(start + 1, len(parts) + 1):
                if parts[stop - 1] not in self._words:
                    break
                phrase = self._loose.get("".join(parts[start:stop]))
                if phrase and (not found or len(phrase.key) > len(found.key)):
                    found = phrase
        if found is None or found.quoted:
            return found
        size, share = len(found.words), len(found.words) / len(parts)
        if not found.key.isascii():
            return found if size >= 4 or (size >= 2 and share >= 0.5) or (size == 3 and share > 0.3) else None
        if found.key.isdigit() or len(found.key) < (3 if found.named else 5):
            return None
        return found if share >= (0.2 if found.named else 0.5) else None

    def _abbreviated(self, value: str, parts: list[str]) -> Phrase | None:
        if value.isupper() and (phrase := self._initials.get("".join(parts))):
            return phrase
        spaced = value[0].isupper() and " " in value
        phrase = self._loose.get(_initials(parts)) if 1 < len(parts) < 7 and spaced else None
        return phrase if phrase and phrase.text.isupper() and len(phrase.key) > 1 else None


def _phrases(text: str) -> Iterator[Phrase]:
    found = list(_WORD.finditer(text))[:_MAX_WORDS]
    normal = [_normal(word[0]) for word in found]
    quotes = set()
    for match in _QUOTED.finditer(text):
        if inside := [i for i, word in enumerate(found) if match.start() < word.start() < match.end()]:
            quotes.add(range(inside[0], inside[-1] + 1))
    for start, first in enumerate(found):
        opens = text[: first.start()].rstrip()[-1:] in ".?!"
        for stop in range(start + 1, min(start + _MAX_SPAN, len(found)) + 1):
            span, last = range(start, stop), found[stop - 1]
            capital = first[0][0].isupper() and not last[0][0].islower()
            named = span in quotes or (capital and (not opens or len(span) > 1 or first[0][1:].isupper()))
            written = text[first.start() : last.end()]
            yield Phrase(written, span, tuple(normal[start:stop]), span in quotes, named)


def _initials(parts: list[str] | tuple[str, ...]) -> str:
    return "".join(part[0] for part in parts if part not in STOPWORDS)


@lru_cache(maxsize=50_000)
def _normal(word: str) -> str:
    if _IS_HAN.match(word):
        return str(_converter("t2s").convert(word))
    return re.sub(r"[^a-z0-9+#.]", "", anyascii(word).lower()) or word


@cache
def _converter(name: str) -> OpenCC:
    return OpenCC(name)
