"""What a rule's words say, as far as code can tell: its subject, and whether another says otherwise."""

import re
from collections.abc import Iterable

from mas.messages.corrections import Correction
from mas.words import fold, terms

_VERBS = {
    "format": r"(?:is|are|should be|must be) (?:always )?(?:in|shown|given|reported|rounded|stored)\b",
    "scope": r"(?:(?:only|also|always|never|should|must|not|does not|doesn't|do not|don't) )*"
    r"(?:counts?|includes?|excludes?|covers?|ignores?|leaves? out)\b",
    "meaning": r"(?:(?:should|must) be|is|are|means?|equals?|refers? to|starts?|begins?|ends?)\b",
}
_DEFINES = re.compile(
    r"\W*(?:(?:no|actually|please|also)\W+)*(?P<subject>.{1,60}?)(?:\s+(?:"
    + "|".join(f"(?P<{name}>{verbs})" for name, verbs in _VERBS.items())
    + r")|\s*(?:[=:：]|是指|指的是|只算|只包括|不包括|是))"
)
_NEGATIVE = re.compile(r"\b(not|no|never|without|exclud\w+|ignor\w+|drop|omit|out)\b|n't|不")
_LEAVES_OUT = re.compile(
    r"\W*(?:\w+ ){0,2}(?:exclude|ignore|leave|drop|omit|skip|filter|only"
    r"|(?:not|never|don't) (?:count|include))\b"
)
_PLAIN = frozenset(
    terms(
        """only also always never not no should must count include exclude ignore cover leave out without mean
        equal our we us you use please every drop omit keep don t doesn define i say total"""
    )
)


def content(text: str) -> set[str]:
    return set(terms(text)) - _PLAIN


def subject(text: str) -> set[str]:
    """The term that a definition defines. Empty for an instruction."""
    found = _DEFINES.match(fold(text))
    words = content(found["subject"]) if found else set()
    return words if len(words) <= 4 else set()


def _kind(text: str) -> str:
    found = _DEFINES.match(fold(text))
    return next((name for name in _VERBS if found and found[name]), "meaning")


def restricts(text: str) -> bool:
    return bool(_NEGATIVE.search(fold(text)) or re.search(r"\bonly\b|只", fold(text)))


def leaves_out(text: str) -> bool:
    return bool(_LEAVES_OUT.match(fold(text)))


def widens(text: str) -> bool:
    """Such as "Revenue includes returns", which a query keeps by leaving a condition out."""
    return not restricts(text) and bool(re.search(r"\b(includ\w+|all|every|regardless)\b|包括", fold(text)))


def bears_on(correction: Correction, question: str, tables: Iterable[str] = ()) -> bool:
    """Whether the question asks for what it defines. Leaving rows out bears on whatever reads their table."""
    asked, said, tables = content(question), content(correction.text), set(tables)
    if correction.kind == "example":
        return 2 * len(asked & said) > len(asked | said)
    if defined := subject(correction.text):
        meaning = said - defined if _kind(correction.text) == "meaning" else set()
        return defined <= asked or (bool(meaning) and meaning <= asked)
    owners = {column.partition(".")[0] for column in correction.columns}
    nouns = {term for table in tables | owners for term in terms(table)}
    if leaves_out(correction.text):
        return bool(owners & tables or asked & said or (not owners and said & nouns))
    return bool((asked & said) - nouns)


def contradict(old: Correction, new: Correction, tables: Iterable[str] = ()) -> bool:
    """Whether two rules may not both hold. It goes by their words, so it is a reason to look, not a proof."""
    if "example" in (old.kind, new.kind):
        return False
    a, b = content(old.text), content(new.text)
    numbers = {term for term in a | b if term.isdigit()}
    opposed = bool(_NEGATIVE.search(fold(old.text))) != bool(_NEGATIVE.search(fold(new.text)))
    if a == b and not opposed:
        return False
    defined, other = subject(old.text), subject(new.text)
    if defined and defined == other:
        kinds = {_kind(old.text), _kind(new.text)}
        if "format" in kinds:
            return len(kinds) == 1
        if not opposed and _NEGATIVE.search(fold(old.text)):
            return False  # two things can both be left out
        if all("includ" in fold(rule.text) and not restricts(rule.text) for rule in (old, new)):
            return False  # or both be included
        shared = (a & b) - defined
        columns = [{c for c in rule.columns if not set(terms(c)) >= defined} for rule in (old, new)]
        if kinds == {"meaning"} or columns[0] & columns[1]:
            return True
        narrows = not opposed and not all(columns) and "only" in fold(f"{old.text} {new.text}")
        return bool(shared if narrows else shared - {term for name in tables for term in terms(name)})
    if defined and other:
        return False
    a, b = a - numbers, b - numbers
    alike = 3 * len(a & b) >= 2 * len(a | b) > 0
    return alike and (opposed or (a == b and bool(numbers)))
