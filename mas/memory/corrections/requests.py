"""Hearing "remember that" in what a person typed. Code does it, so that no model can put words in a rule."""

import re
from itertools import takewhile
from typing import NamedTuple

from mas.memory.corrections.wording import subject

_LONGEST = 4000
"""A longer message is a pasted text, and not the person's own words."""
# What stands in quotes may have been pasted from a cell, so it never starts a sentence.
_SENTENCE = re.compile(
    r"""(?s)(?=\S)(?:"[^"]*"|“[^”]*”|(?<!\w)'[^']*'(?!\w)|`[^`]*`|\b(?:e\.g|i\.e)\.|.)+?"""
    r"(?:(?<=[.!?])(?=\s)|(?<=[。！？])|\Z)"
)
_LASTING = (
    r"(?:from now on|from here on|going forward|for future reference|for next time"
    r"|(?:(?:in|for) (?:the )?future|next time|permanently)(?!\s+\w))"
)
_POLITE = r"(?:(?:and|also|so|oh|no|ok|okay|please|always|can you|could you|请)[\s,，]*)*"
_REMEMBER = r"(?:remember|memori[sz]e|keep in mind|don['’]?t forget|do not forget)"
_THAT = rf"(?:{_REMEMBER}(?: (?:that|this|it)(?: rule)?)?|keep th(?:at|is) in mind|save th(?:at|is) rule)"
_BARE = (
    rf"{_POLITE}(?:{_LASTING}[\s,]*)?{_POLITE}(?:{_THAT}|记住(?:这[个条点])?)(?:[\s,]*(?:{_LASTING}|please))*"
)
_ALONE = re.compile(rf"(?is){_BARE}[\s.!?。！]*")
_AFTER = re.compile(rf"(?is)(.+?)(?:\s*[,;，；—–]\s*|\s+-+\s+|\s+(?=and\b)){_BARE}[\s.!。！]*")
# "Remember to …" is how people add a condition to one question.
_BEFORE = re.compile(
    rf"(?is){_POLITE}(?:{_LASTING}[\s,:]+{_POLITE}(?:{_REMEMBER}(?: that| to)?[\s,:]+)?"
    rf"|(?:{_REMEMBER}|note(?= {_LASTING}))"
    rf"(?:(?: that| this)?(?:[\s,]+{_LASTING})?\s*[:,]\s*|(?: {_LASTING})? that\s+"
    rf"|\s+(?!to\b|when\b|what\b|how\b|the last\b))"
    r"|记住[\s:：,，]*|(?:从现在起|从今以后|以后)[，,]\s*)(.+)"
)
_ENDING = re.compile(rf"(?is){_POLITE}(?:{_REMEMBER} to )?(.+?)[\s,]+(?:from now on|going forward)[\s.!]*")
_ASKS = re.compile(
    r"(?is).*[?？]\s*|\W*(what|which|who|how|why|(when|where) (is|are|was|were|do|does|did)|list|find"
    r"|forecast|predict|estimate)\b.*"
)
_MAY_ASK = re.compile(
    r"(?i)\W*(?:(?:now|then|so)\W+)?(show|give|tell|calculate|compute|plot|sum|count|total|what)\b"
)
_NAMES_A_TABLE = re.compile(r"(?i)\W*(top|bottom|number of)\b|.*\b(by|per) \w+( \w+)?(,? please)?\W*$")
_THEN_ASKS = re.compile(r"(?is)(.+?)\s*[\n;,]\s*(?:(?:and|so)\s+)?((?:what|which|who|how|why)\b.*\?)\s*")
_REMINDS = re.compile(rf"(?is){_POLITE}{_REMEMBER}\s+(?:the|about|our|my|any|all)\b")
_CORRECTS = re.compile(
    r"(?i)^\W*(no|nope|wrong|actually|that['’]?s (not|wrong)|that is (not|wrong))\b"
    r"|\b(only counts?|is defined as|should (always|never|only))\b"
    r"|\b(remember (to|the)|(don['’]?t|do not) forget)\b"
)


class Request(NamedTuple):
    rule: str
    """A piece of the message, word for word. Empty for a bare "Remember that"."""
    question: str
    """What else the message asks."""


def request_in(message: str) -> Request | None:
    """None unless the message asks for something to be remembered."""
    sentences = _SENTENCE.findall(message.strip()) if len(message) <= _LONGEST else []
    sentences = [part for sentence in sentences for part in _parted(sentence)]
    for number, sentence in enumerate(sentences):
        before, after = sentences[:number], sentences[number + 1 :]
        if _ALONE.fullmatch(sentence):
            if not before and after and not _ASKS.fullmatch(after[0]):
                more = _statements(after[1:])
                return Request(" ".join([after[0], *more]), " ".join(after[1 + len(more) :]))
            told = [] if not before or _ASKS.fullmatch(before[-1]) else [before.pop()]
            told = [*reversed([before.pop() for _ in _statements(before[::-1])]), *told] if told else []
            return Request(" ".join(told), " ".join([*before, *after]))
        if (rule := _rule_in(sentence)) and not _ASKS.fullmatch(rule):
            more = _statements(after)
            rest = [*(before[len(_statements(before)) :] and before), *after[len(more) :]]
            told = [each for each in more if not _ALONE.fullmatch(each)]
            return Request(" ".join([rule, *told]), " ".join(rest))
    return None


def _parted(sentence: str) -> tuple[str, ...]:
    """A question may follow a rule with no full stop between them."""
    found = _THEN_ASKS.fullmatch(sentence)
    return found.groups() if found and _is_clause(_rule_in(found[1])) else (sentence,)


def _is_clause(text: str) -> bool:
    return bool(subject(text)) or _instructs(text)


def _rule_in(sentence: str) -> str:
    if found := _AFTER.fullmatch(sentence):
        return found[1]
    if found := _BEFORE.fullmatch(sentence):
        if _REMINDS.match(sentence) and not _is_clause(found[1]):  # "Don't forget the refunds"
            return ""
        polite = re.match(r"(?i)(can|could) you", sentence)
        return found[1].rstrip("?") if polite else found[1]
    found = _ENDING.fullmatch(sentence)
    return found[1] if found and _instructs(found[1]) else ""


def _instructs(text: str) -> bool:
    """As opposed to "Deliveries due from now on", which is a question."""
    verbs = (
        "always|never|only|use|treat|exclude|ignore|include|leave|round|means?|counts|is|excludes|includes"
    )
    return re.search(rf"(?i)\b({verbs})\b", text) is not None


def _statements(sentences: list[str]) -> list[str]:
    """Those before the first that could be a question, as a few words with no full stop could."""

    def states(text: str) -> bool:
        if _NAMES_A_TABLE.match(text) and not _is_clause(text):  # "Top customers by revenue."
            return False
        return is_statement(text) and (text.endswith((".", "。", "!")) or bool(subject(text)))

    return list(takewhile(states, sentences))


def is_statement(text: str) -> bool:
    return not (_ASKS.fullmatch(text) or (_MAY_ASK.match(text) and not subject(text)))


def is_correction(message: str) -> bool:
    """Whether it reads as something that the person would expect to last."""
    return any(not _ASKS.fullmatch(each) and _CORRECTS.search(each) for each in _SENTENCE.findall(message))
