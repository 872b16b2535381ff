"""What stood where a line was broken: a space, nothing, or a hyphen that the typesetter added."""

import re
from collections.abc import Iterable

BULLET = re.compile(r"[•◦▪■●○‣·]\s*|[-–*]\s+")

_WIDE = re.compile("[\u2e80-\u9fff\uf900-\ufaff\ufe30-\ufe4f\uff00-\uffef\U00020000-\U0003ffff]")
_TOKEN = re.compile(r"[^\W\u2e80-\u9fff]+(?:[-./:,@][^\W\u2e80-\u9fff]+)*")
_PIECE = re.compile(r"(?:[^\W\u2e80-\u9fff]|[-./:,@%]){0,80}")
_DATE = re.compile(r"\d{4}[-/]\d\d[-/]\d\d")
# Words that keep their hyphen far more often than they begin a longer word.
_COMPOUNDING = re.compile(
    "self|well|non|cross|high|low|long|short|full|half|year|third|first|second|two|three|four|five"
    "|(?:twen|thir|for|fif|six|seven|eigh|nine)ty"
)
_COMPOUNDED = re.compile("based|related|specific|level|term|time|up|of|to|on|the|and|year|month|day|free")


def is_wide(text: str) -> bool:
    """Whether it has Chinese or Japanese in it, which are written without spaces."""
    return _WIDE.search(text) is not None


class Seams:
    """Decides by how the same document writes words and numbers in the middle of its lines."""

    def __init__(self, lines: Iterable[str]) -> None:
        self._words = {token.lower() for line in lines for token in _inner_tokens(line)}
        self._shapes = {_shape(word) for word in self._words}

    def join(self, before: str, after: str, *, spaced: bool, full: bool) -> tuple[str, str]:
        """`before` as it should stand, and what follows it. `full` if no more letters fitted its line."""
        chinese = is_wide(before[-30:] + after[:30])
        if is_wide(before[-1]) or is_wide(after[0]):
            return before, ""
        tail, head = _piece(before[::-1])[::-1], _piece(after).rstrip("-./:,")
        if before[-1] == "-" and len(tail) > 1 and head:
            return (before[:-1] if self._hyphenated(tail[:-1], head) and not chinese else before), ""
        if spaced or (_DATE.fullmatch(tail) and re.match(r"\d\d?:\d\d", head)):
            return before, " "
        if re.search(r"\S[/_@–—]$|[($€£¥]$", before[-2:]) or re.match(r"[,.:/_%)]|-\w", after):
            opens = re.match(r"[-.]|/\D", after)  # as -5, .5 and /usr do
            return before, " " if opens and not chinese and not self._is_one(tail, head) else ""
        if chinese:
            words = tail.isalpha() and head.isalpha() and head.istitle()
            return before, " " if words and not self._is_one(tail, head) else ""
        grouped = re.fullmatch(r"\d{1,3}(,\d{3})*,", tail) and re.fullmatch(
            r"\d{3}((,\d{3})+(\.\d+)?|\.\d+)", head
        )
        return before, "" if full and (grouped or self._is_one(tail, head)) else " "

    def _hyphenated(self, stem: str, rest: str) -> bool:
        if not (stem.isalpha() and rest.split("-")[0].isalpha()) or f"{stem}-{rest}".lower() in self._words:
            return False
        if (stem + rest).lower() in self._words:
            return True
        if not (rest.islower() and stem[1:].islower()):
            return False
        both_words = min(len(stem), len(rest)) > 3 and {stem.lower(), rest} <= self._words
        compound = _COMPOUNDING.fullmatch(stem.lower()) or _COMPOUNDED.fullmatch(rest.split("-")[0])
        return not (both_words or compound)

    def _is_one(self, tail: str, head: str) -> bool:
        """The whole is written elsewhere, or one of its shape is, and one of the halves never is."""
        tail, head = tail.lower(), head.lower()
        if not tail or not head:
            return False
        whole, halves = tail + head, {tail.rstrip(".,:"), head}
        if whole.isalpha() or whole.isdigit():
            return whole in self._words and not halves & self._words
        if whole in self._words:
            return not halves <= self._words
        return _shape(whole) in self._shapes and not set(map(_shape, halves)) <= self._shapes | {"9", "99"}


def _piece(text: str) -> str:
    found = _PIECE.match(text)
    return found[0] if found else ""


def _inner_tokens(line: str) -> list[str]:
    return [found[0] for found in _TOKEN.finditer(line) if found.start() > 1 and found.end() < len(line) - 1]


def _shape(token: str) -> str:
    return re.sub(r"\d", "9", token)
