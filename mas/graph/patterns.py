"""Learns from traces which parts of a name vary by run.

A pattern is a name in which `{n}` stands for digits, `{name}` for one word and `{text}` for anything.
A brace of the name itself is doubled.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache

_VARIABLES = {"{n}": r"([0-9]+)", "{name}": r"[^\W_]+", "{text}": r".+?"}
_PIECES = re.compile(r"(\{\{|\}\}|\{n\}|\{name\}|\{text\})")
_WORDS = re.compile(r"([^\W_]+)")
_DIGITS = re.compile(r"[0-9]+")
_LONGEST = 200
_MOST_SLOTS = 3
"""With `_LONGEST`, it bounds how long a match can take."""
_NEARLY_ALL = 0.9
_SEVERAL = 4
_DATE_DIGITS = 6

Seen = Mapping[str, set[int]]
"""For each value, the traces that have it."""


@dataclass
class Sightings:
    """Of one name."""

    imported: str
    """What it is called if no pattern says otherwise: perhaps without its counters."""
    traces: set[int] = field(default_factory=set)
    tools: set[str] = field(default_factory=set)
    """Those that it uses, if it is an agent below the first."""
    subjects: set[str] = field(default_factory=set)
    """Those whose step it names, if it is no agent."""


Names = Mapping[str, Sightings]


def literal(name: str) -> str:
    return name.replace("{", "{{").replace("}", "}}")


def with_variables(patterns: Iterable[str]) -> list[str]:
    return sorted({pattern for pattern in patterns if _VARIABLES.keys() & _PIECES.findall(pattern)})


def best_match(patterns: Iterable[str], name: str) -> str | None:
    """The pattern that fits and spells out the most."""
    fitting = [p for p in patterns if _regex(p).fullmatch(name)] if len(name) <= _LONGEST else []
    return max(fitting, key=lambda p: (len(_PIECES.sub("", p)), -p.count("{text}"), p), default=None)


def learn(names: Names, *, words: bool) -> set[str]:
    """Without `words`, only a part with digits in it may vary."""
    names = {name: seen for name, seen in names.items() if len(name) <= _LONGEST}
    worded, kept = _word_patterns(names, words)
    families: defaultdict[str, dict[str, Sightings]] = defaultdict(dict)
    for name in names.keys() - kept:
        families[best_match(worded, name) or _shape(name)][name] = names[name]
    numbered = (_number_patterns(shape, family, names, shape in worded) for shape, family in families.items())
    return {*map(literal, kept)}.union(*numbered)


def varies(values: Seen) -> bool:
    """Whether new traces keep bringing new values. A closed set, such as a team's specialists, does not."""
    once = sum(len(traces) == 1 for traces in values.values())
    sightings = sum(map(len, values.values()))
    open_ended = 2 * len(values) > sightings or (once >= _SEVERAL and 3 * once >= len(values))
    return min(len(values), len(_all(values.values()))) >= _SEVERAL and open_ended


@lru_cache(4096)
def _regex(pattern: str) -> re.Pattern[str]:
    pieces = (
        _VARIABLES.get(piece) or re.escape(piece[0]) if index % 2 else re.escape(piece)
        for index, piece in enumerate(_PIECES.split(pattern))
    )
    return re.compile("".join(pieces), re.DOTALL)


def _shape(text: str) -> str:
    return _DIGITS.sub("{n}", literal(text))


def _all(groups: Iterable[set[int]]) -> set[int]:
    return set().union(*groups)


def _grouped(values: Seen, key: Callable[[str], str]) -> Seen:
    groups: defaultdict[str, set[int]] = defaultdict(set)
    for value, traces in values.items():
        groups[key(value)] |= traces
    return groups


def _recurring(values: Seen) -> set[str]:
    """The values that nearly every trace has, of the traces that have any."""
    least = max(2, _NEARLY_ALL * len(_all(values.values())))
    return {value for value, traces in values.items() if len(traces) >= least}


def _word_patterns(names: Names, words: bool) -> tuple[set[str], set[str]]:
    """The patterns, and the names that fit one but recur, so that they stay as they are."""
    frequency: defaultdict[str, set[int]] = defaultdict(set)
    for name, seen in names.items():
        for word in _WORDS.findall(name):
            frequency[_shape(word)] |= seen.traces
    candidates: defaultdict[tuple[str, ...], dict[str, list[str]]] = defaultdict(dict)
    for name in names:
        counts = [len(frequency[_shape(word)]) for word in _WORDS.findall(name)]
        for threshold in sorted(set(counts))[1:]:
            fixed, slots = _split(name, [count < threshold for count in counts])
            if len(slots) <= _MOST_SLOTS and any(map(str.isalpha, _PIECES.sub("", "".join(fixed)))):
                candidates[fixed][name] = slots
    patterns: set[str] = set()
    taken: set[str] = set()
    for fixed in sorted(candidates, key=lambda fixed: (-len(candidates[fixed]), -len("".join(fixed)), fixed)):
        members = {name: slots for name, slots in candidates[fixed].items() if name not in taken}
        if len(members) < _SEVERAL or _specialists([names[name] for name in members]):
            continue
        traces = {name: names[name].traces for name in members}
        columns = [dict(zip(members, texts, strict=True)) for texts in zip(*members.values(), strict=True)]
        variables = [_variable(_grouped(traces, column.__getitem__), words) for column in columns]
        if all(variables):
            patterns.add("".join(text + slot for text, slot in zip(fixed, [*variables, ""], strict=True)))
            taken |= members.keys()
    families = [{n: s.traces for n, s in names.items() if best_match([p], n)} for p in patterns]
    return patterns, set().union(*map(_recurring, families))


def _split(name: str, rare: list[bool]) -> tuple[tuple[str, ...], list[str]]:
    """The shapes around each run of rare words, and those runs."""
    lead, *rest = _WORDS.split(name)
    fixed, gap = [""], lead
    slots: list[str] = []
    for index, (word, after) in enumerate(zip(rest[::2], rest[1::2], strict=True)):
        if not rare[index]:
            fixed[-1] += gap + word
        elif index and rare[index - 1]:
            slots[-1] += gap + word
        else:
            fixed[-1:] = [fixed[-1] + gap, ""]
            slots.append(word)
        gap = after
    fixed[-1] += gap
    return tuple(map(_shape, fixed)), slots


def _variable(values: Seen, words: bool) -> str:
    """Empty if these values are no variable. In `refund_ann` and `order_bo`, the first word is none."""
    ends = (
        _grouped(values, lambda v: _WORDS.findall(v)[0]),
        _grouped(values, lambda v: _WORDS.findall(v)[-1]),
    )
    like_ids = 2 * sum(bool(_DIGITS.search(value)) for value in values) > len(values)
    if not ((words or like_ids) and all(map(varies, ends))):
        return ""
    return "{name}" if all(map(_WORDS.fullmatch, values)) else "{text}"


def _specialists(agents: Collection[Sightings]) -> bool:
    """Whether most of them have a tool of their own, as one agent under many names would not."""
    users = Counter(tool for agent in agents for tool in agent.tools)
    return 2 * sum(any(users[tool] == 1 for tool in agent.tools) for agent in agents) > len(agents)


def _number_patterns(shape: str, family: Names, names: Names, worded: bool) -> set[str]:
    """For names that differ only in their numbers, or also in a word if `worded`."""
    numbers = {name: match.groups() for name in family if (match := _regex(shape).fullmatch(name))}
    traces = {name: family[name].traces for name in numbers}
    columns = [dict(zip(numbers, texts, strict=True)) for texts in zip(*numbers.values(), strict=True)]
    apart = [_numbered_steps(column, names) for column in columns]
    groups: defaultdict[str, dict[str, set[int]]] = defaultdict(dict)
    for name, found in numbers.items():
        kept = [number if number in values else "{n}" for number, values in zip(found, apart, strict=True)]
        groups[_filled(shape, kept)][name] = traces[name]
    patterns = {shape} if worded else set()
    for pattern, members in groups.items():
        merged_on_import = len({family[name].imported for name in members}) == 1
        counts = _counts(_grouped(members, lambda name: "".join(numbers[name])))
        stripped = any(family[name].imported != name for name in members)
        if (counts and not merged_on_import) or (pattern != shape and (worded or stripped)):
            patterns.add(pattern)
    # What stays apart must not fall to a pattern that is there for the others.
    return patterns | groups.keys() if shape in patterns else patterns


def _numbered_steps(numbers: Mapping[str, str], names: Names) -> set[str]:
    """Of each name's number at one place, those that tell steps apart, as in `step_1` and `step_2`."""
    values = _grouped({name: names[name].traces for name in numbers}, numbers.__getitem__)
    # MLflow numbers a span only in a trace that has its name twice.
    bare = {names[name].imported for name in numbers} & names.keys()
    recurring = _recurring({**values, "": _all(names[name].traces for name in bare)}) - {""}
    last = max(map(int, recurring), default=0)
    is_loop = {last + 1, last + 2} <= set(map(int, values))
    subjects: defaultdict[str, set[str]] = defaultdict(set)
    for name, number in numbers.items():
        subjects[number] |= names[name].subjects
    # One number alone may be today's date, and steps of different subjects are apart without theirs.
    side_by_side = len({frozenset(subjects[number]) for number in recurring}) < len(recurring)
    return recurring if side_by_side and not is_loop else set()


def _counts(numbers: Seen) -> bool:
    """Whether these numbers belong to runs. `tier1` and `tier2`, each in many traces, do not."""
    once = sum(len(traces) == 1 for traces in numbers.values())
    many = once > 1 or len(numbers) > _SEVERAL or min(map(len, numbers)) >= _DATE_DIGITS
    return many and len({frozenset(traces) for traces in numbers.values()}) > 1


def _filled(shape: str, numbers: list[str]) -> str:
    rest = iter(numbers)
    return _PIECES.sub(lambda piece: next(rest) if piece[0] == "{n}" else piece[0], shape)
