"""One label written in several ways, and words that stand for a missing value."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping
from math import sqrt

from mas.data.checks.defects.subject import (
    IDENTIFIERS,
    Subject,
    Suspect,
    Words,
    is_number,
    is_text,
    listed,
    plain,
    some,
)
from mas.data.sql.quoting import literal
from mas.messages.data import Column
from mas.words import fold

_MAX_LABELS = 300
"""Among more, many real names are one letter apart."""
_FEW_LABELS = 25
_MAX_VARIANTS = 400
_MISSING = re.compile(
    r"|n/?a|n\.a\.?|#n/a|nan|null|nil|missing|unknown|unk|undefined|unspecified|tbd|[-?.]+|-9+"
    r"|not (available|known|given|specified|provided|recorded|stated)|no data|#(ref|value|div/0)!"
)
_SYNONYMS = ({"yes", "y", "true", "t", "1"}, {"no", "n", "false", "f", "0"})
_TIMES = Words("year month week day date time")
_COMPASS = re.compile(r"\b(north|south)(?=east|west)")


def is_missing(text: str) -> bool:
    return bool(_MISSING.fullmatch(text.strip().lower()))


def label_key(label: str) -> str:
    """Without case, accents, spaces and punctuation. A sign stays, as in A-, C++, <5 and 1.5."""
    label = re.sub(r"(?<=[^\W\d]{3}) ?[*†‡!?;:]+$", "", label.strip())
    return re.sub(r"(?<!\d)[.,]|[.,](?!\d)|(?<=[^\W\d])\s*-\s*(?=\w)|[\s_'’\"\u200b\ufeff]", "", fold(label))


def suspects(subject: Subject) -> Iterator[Suspect]:
    for column in filter(is_text, subject.used):
        use = subject.use_of(column)
        if not use.purposes & {"filtered", "grouped", "counted"} and not subject.query.tree.args.get(
            "distinct"
        ):
            continue
        counts: dict[str, int] = subject.counts(plain(column))
        blanks = [label for label in counts if is_missing(label)]
        labels = {label: count for label, count in counts.items() if label not in blanks}
        # Among codes, NA is a place. In a list of groups, the user sees "unknown" for what it is.
        if labels and all(len(label) == 2 for label in labels):
            blanks = [label for label in blanks if label != "NA"]
        named = any(map(is_missing, use.literals))
        if blanks and labels and use.purposes & {"counted", "ranked"} and not named:
            yield subject.replacing(
                "code",
                column,
                _one_of(column, blanks),
                "NULL",
                problem="holds a word for a missing value",
                examples=some([repr(label) for label in blanks]),
                condition="with those values taken as missing",
            )
        if variants := _variants(subject, column, labels):
            yield _merged(subject, column, variants)


def _one_of(column: Column, labels: list[str]) -> str:
    # In lower case, as a house rule may forbid comparing this column by case.
    lowered = (literal(label.lower()) if label.isascii() else f"lower({literal(label)})" for label in labels)
    return f"lower({plain(column)}) IN ({', '.join(dict.fromkeys(lowered))})"


def _merged(subject: Subject, column: Column, variants: Mapping[str, list[str]]) -> Suspect:
    named = subject.use_of(column).literals
    # Where the query picks labels, the others' variants are beside the point.
    picked = {usual: odd for usual, odd in variants.items() if usual in named}
    shown = picked if picked and "grouped" not in subject.use_of(column).purposes else variants
    cases = " ".join(f"WHEN {_one_of(column, odd)} THEN {literal(usual)}" for usual, odd in shown.items())
    return subject.replacing(
        "label",
        column,
        f"{plain(column)} || '' IN ({listed(label for odd in shown.values() for label in odd)})",
        f"CASE {cases} END" if len(shown) > 1 else literal(next(iter(shown))),
        problem="holds another spelling of a label",
        examples=some([f"{label!r} for {usual!r}" for usual, odd in shown.items() for label in odd]),
        condition="with the spellings merged",
    )


def _variants(subject: Subject, column: Column, counts: Mapping[str, int]) -> dict[str, list[str]]:
    """Each label's other spellings. The one that the query names, if any, is the one to keep."""
    groups: dict[str, list[str]] = defaultdict(list)
    for label in counts:
        groups[label_key(label)].append(label)
    sizes = {key: sum(counts[label] for label in labels) for key, labels in groups.items()}
    named = subject.use_of(column).literals
    asked = {label_key(label) for label in named} & groups.keys()
    few = len(groups) <= min(_MAX_LABELS, sum(sizes.values()) / 3)
    if not IDENTIFIERS.name(column):
        for key in sorted(groups, key=sizes.__getitem__):
            rivals = list(groups) if few else sorted(asked & groups.keys())
            meant = [o for o in rivals if o != key and _stands_for(key, o, groups, sizes)]
            initialled = [other for other in meant if key == _initials(groups[other][0])]
            # A short form of several labels may be of the one that was asked about.
            picked = [other for other in meant if other in asked and len(key) >= 3]
            meant = initialled or picked or meant
            if len(meant) == 1 and not _differ_elsewhere(subject, column, groups[key], groups[meant[0]]):
                groups[meant[0]] += groups.pop(key)
    found = {}
    for labels in [labels for labels in groups.values() if len(labels) > 1][:_MAX_VARIANTS]:
        usual = max(labels, key=lambda label: (label in named, counts[label]))
        found[usual] = [label for label in labels if label != usual]
    return found


def _initials(label: str) -> str:
    words = re.findall(r"[^\W\d_]+", _COMPASS.sub(r"\1 ", fold(label)))
    return "".join(word[0] for word in words if word not in ("of", "and", "the"))


def _stands_for(key: str, other: str, groups: Mapping[str, list[str]], sizes: Mapping[str, int]) -> bool:
    if len(groups) <= 10 and all(any(k in words for words in _SYNONYMS) for k in groups):
        return any({key, other} <= words for words in _SYNONYMS) and other == max(
            (k for k in groups if any({key, k} <= words for words in _SYNONYMS)), key=sizes.__getitem__
        )
    if not key or key[0] != other[:1] or re.sub(r"[^\d+#<>-]", "", key) != re.sub(r"[^\d+#<>-]", "", other):
        return False
    short, full = groups[key][0].strip(), groups[other][0]
    initials = _initials(full)
    if (
        len(groups) <= _MAX_LABELS
        and len(initials) >= 2
        and len(key) <= 4
        and key in (initials, f"{initials}a" if initials == "us" else "")
    ):
        return True
    if sizes[other] < 4:
        return False
    if _is_typo(key, other, full) and sizes[key] * (4 if len(key) == len(other) else 2) <= sizes[other]:
        return True
    if short.endswith(".") and len(key) >= 3 and other.startswith(key) and sizes[key] < sizes[other]:
        return True
    if len(groups) > _FEW_LABELS or len(other) < max(4, len(key) + 2) or not key.isalpha():
        return False
    # "Fair" beside "Fairly good" is a label of its own: a short form is marked as one, or lacks its vowels.
    marked = (
        short.endswith(".") or len(key) <= 2 or (short.isupper() and not full.isupper() and len(key) <= 4)
    )
    clipped = (
        other.startswith(key) and len(key) <= 4 and " " not in full.strip() and sizes[key] * 2 <= sizes[other]
    )
    letters = iter(other)
    within = all(letter in letters for letter in key)
    shortened = within and (marked or clipped or not re.search("[aeiouy]", key[1:]))
    return shortened and (sizes[key] <= sizes[other] or len(groups) <= 6)


def _is_typo(key: str, other: str, label: str) -> bool:
    """One letter dropped, added, changed or swapped with the next, in a word long enough to tell."""
    pairs = list(zip(key, other, strict=False))
    start = next((place for place, (one, two) in enumerate(pairs) if one != two), len(pairs))
    one, two = key[start:], other[start:]
    changed = one[1:] == two[1:]
    near = changed or one[1:] == two or one == two[1:] or (one[:2] == two[1::-1] and one[2:] == two[2:])
    if not near or len(other) < (5 if changed else 4):
        return False
    # "Type A" and "Type B", or "Stage II" and "Stage III", differ in a word that is all distinction.
    for word in map(label_key, re.split(r"[\s_-]+", label)):
        if start < len(word):
            break
        start -= len(word)
    return len(word) >= 4


def _differ_elsewhere(subject: Subject, column: Column, some_labels: list[str], others: list[str]) -> bool:
    """Two labels are two things if their rows differ, as by a code of their own or by size."""
    labels = subject.sample.get(column, [])
    for other, cells in subject.sample.items():
        if other != column and other.distinct > 2:
            one = [cell for label, cell in zip(labels, cells, strict=False) if label in some_labels]
            two = [cell for label, cell in zip(labels, cells, strict=False) if label in others]
            if len(one) >= 2 and len(two) >= 5 and len(set(one)) == len(set(two)) == 1 and one[0] != two[0]:
                return True
            # A spelling may well belong to one stretch of ids or years.
            measure = is_number(other) and not IDENTIFIERS.name(other) and not _TIMES.name(other)
            if measure and other.distinct < 0.98 * subject.table.rows and _lie_apart(one, two):
                return True
    return False


def _lie_apart(one: list[float | None], two: list[float | None]) -> bool:
    """By the Mann-Whitney test, at four standard errors."""
    few, many = ([value for value in values if value is not None] for values in (one, two))
    many.sort()
    pairs = len(few) * len(many)
    above = sum(bisect_left(many, value) + bisect_right(many, value) for value in few) / 2
    return abs(above - pairs / 2) > 4 * sqrt(pairs * (len(few) + len(many) + 1) / 12)
