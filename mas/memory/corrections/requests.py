"""Hearing "remember that" in what a person typed. Code does it, so that no model can put words in a rule."""

import re
from typing import NamedTuple

_SENTENCE = re.compile(r"(?<=[.!?])(?<!\be\.g\.)(?<!\bi\.e\.)\s+|(?<=[。！？])\s*")
_LASTING = (
    r"(?:from now on|from here on|going forward|in (?:the )?future|for (?:the )?future(?: reference)?"
    r"|for next time|next time|permanently)"
)
_POLITE = r"(?:(?:and|also|so|oh|no|ok|okay|please|always|can you|could you|请)[\s,，]*)*"
_REMEMBER = r"(?:remember|memori[sz]e|keep in mind|don['’]?t forget|do not forget)"
_THAT = rf"(?:{_REMEMBER}(?: (?:that|this|it)(?: rule)?)?|keep (?:that|this) in mind|save (?:that|this) as a rule)"
_BARE = rf"{_POLITE}(?:{_LASTING}[\s,]*)?{_POLITE}(?:{_THAT}|记住(?:这[个条点])?)(?:[\s,]*(?:{_LASTING}|please))*"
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
    r"(?is).*[?？]\s*|\W*(what|which|who|how|when|where|why|list|show|give|find|forecast|predict|project"
    r"|estimate|tell|calculate|compute|plot|sum|count|total)\b.*"
)
_CORRECTS = re.compile(
    r"(?i)^\W*(no|nope|wrong|actually|that['’]?s (not|wrong)|that is (not|wrong))\b"
    r"|\b(only counts?|is defined as|should (always|never|only)|remember to)\b"
)


class Request(NamedTuple):
    rule: str
    """A piece of the message, word for word. Empty for a bare "Remember that"."""
    question: str
    """What else the message asks."""


def request_in(message: str) -> Request | None:
    """None unless the message asks for something to be remembered."""
    sentences = [each for each in _SENTENCE.split(message.strip()) if each]
    for number, sentence in enumerate(sentences):
        before, after = sentences[:number], sentences[number + 1 :]
        if _ALONE.fullmatch(sentence):
            told = _statements(before[::-1])[::-1]
            before = before[: len(before) - len(told)]
            return Request(" ".join(told), " ".join([*before, *after]))
        if (rule := _rule_in(sentence)) and not rule.rstrip().endswith(("?", "？")):
            more = _statements(after)
            rest = [each for each in (*before, *after[len(more) :]) if not is_statement(each)]
            more = [each for each in more if not _ALONE.fullmatch(each)]
            return Request(" ".join([rule, *more]), " ".join([*before, *after[len(more) :]]) if rest else "")
    return None


def _rule_in(sentence: str) -> str:
    if found := _AFTER.fullmatch(sentence):
        return found[1] if is_statement(found[1]) else ""
    if found := _BEFORE.fullmatch(sentence):
        polite = re.match(r"(?i)(can|could) you", sentence)
        return found[1].rstrip("?") if polite else found[1]
    found = _ENDING.fullmatch(sentence)
    return found[1] if found and is_statement(found[1]) and _instructs(found[1]) else ""


def _instructs(text: str) -> bool:
    """As opposed to "Deliveries due from now on", which is a question."""
    verbs = "always|never|only|use|treat|exclude|ignore|include|leave|round|means?|counts|is|excludes|includes"
    return re.search(rf"(?i)\b({verbs})\b", text) is not None


def _statements(sentences: list[str]) -> list[str]:
    """Those before the first question."""
    end = next((n for n, each in enumerate(sentences) if not is_statement(each)), len(sentences))
    return sentences[:end]


def is_statement(text: str) -> bool:
    defines = re.match(r"(?i)\W*total \w+ (is|means|only|counts|excludes|includes)\b[^?]*$", text)
    return bool(defines) or not _ASKS.fullmatch(text)


def is_correction(message: str) -> bool:
    """Whether it reads as something that the person would expect to last."""
    return any(is_statement(each) and _CORRECTS.search(each) for each in _SENTENCE.split(message))
