"""Rows that break a rule which the rest of their table keeps: a total of parts, or a start before an end."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, permutations
from math import isfinite, prod
from typing import Any

from sqlglot import exp

from mas.data.checks.defects.subject import IDENTIFIERS, Subject, Suspect, Words, is_date, is_number, plain
from mas.data.sql.syntax import spell
from mas.messages.data import Column

_MAX_COLUMNS = 14
_FEWEST_ROWS = 12
_TRIAL_ROWS = 24
_KEPT = 0.75
"""A rule is one that at least this share of rows keep."""
_FIRST = Words("start begin open order create admit admission birth born hire depart pickup issue min low")
_LAST = Words(
    "end ended finish stop close ship deliver delivery resolve complete discharge death died "
    "termination arrive arrival dropoff return expiry max high"
)


@dataclass(frozen=True)
class Formula:
    total: Column
    operator: str
    parts: tuple[Column, ...]

    def holds(self, total: float, parts: Sequence[float]) -> bool:
        """Allowing for rounding."""
        computed = sum(parts) if self.operator == "+" else prod(parts)
        return abs(total - computed) <= 0.011 + 0.002 * abs(total)

    def joined(self, parts: Sequence[str]) -> str:
        return f" {self.operator} ".join(parts)


def suspects(subject: Subject) -> Iterator[Suspect]:
    purposes = {column: subject.use_of(column).purposes for column in subject.used}
    used = [column for column in subject.used if purposes[column] & {"measured", "filtered"}]
    if any(is_number(column) or is_date(column) for column in used):
        yield from _totals(subject, used)
        yield from _orders(subject, used)


def _formulas(columns: Sequence[Column]) -> Iterator[Formula]:
    for total in columns:
        others = [column for column in columns if column != total]
        runs = [tuple(others[a:b]) for a in range(len(others)) for b in range(a + 4, len(others) + 1)]
        for parts in (*combinations(others, 2), *combinations(others, 3), *runs):
            yield Formula(total, "+", parts)
        for pair in combinations(others, 2):
            yield Formula(total, "*", pair)


def _kept(formula: Formula, sample: dict[Column, list[Any]], rows: slice) -> list[bool | None]:
    """None for a row that shows nothing, such as one that adds zero."""
    neutral = 0 if formula.operator == "+" else 1
    return [
        None
        if total is None
        or None in parts
        or not isfinite(total)
        or sum(p != neutral for p in parts) < 2
        or not total
        else formula.holds(total, parts)
        for total, *parts in zip(*(sample[c][rows] for c in (formula.total, *formula.parts)), strict=True)
    ]


def _is_rule(kept: list[bool | None], share: float, fewest: int) -> bool:
    return kept.count(True) >= max(fewest, share * (len(kept) - kept.count(None)))


def _totals(subject: Subject, used: Sequence[Column]) -> Iterator[Suspect]:
    sample = subject.sample
    numeric = [c for c in sample if is_number(c) and not IDENTIFIERS.name(c) and c.distinct > 2]
    places = [numeric.index(column) for column in used if column in numeric]
    if not places:
        return
    nearest = sorted(numeric, key=lambda c: min(abs(numeric.index(c) - place) for place in places))
    trial = slice(None, None, max(1, len(sample[numeric[0]]) // _TRIAL_ROWS))
    rules = []
    for formula in _formulas([column for column in numeric if column in nearest[:_MAX_COLUMNS]]):
        involved = formula.total in used or any(part in used for part in formula.parts)
        if involved and formula.total.distinct >= 8 and _is_rule(_kept(formula, sample, trial), 0.5, 3):
            kept = _kept(formula, sample, slice(None))
            if _is_rule(kept, _KEPT, _FEWEST_ROWS):
                rules.append((kept.count(False), formula, kept))
    for column in used:
        own = [rule for rule in rules if column in (rule[1].total, *rule[1].parts)]
        if own:
            _, formula, kept = min(own, key=lambda rule: rule[0])
            if not _has_another_term(subject, formula, kept):
                yield _contradicted(subject, formula, column)


def _has_another_term(subject: Subject, formula: Formula, kept: list[bool | None]) -> bool:
    """A discount, say, that only the odd rows have."""
    for column, cells in subject.sample.items():
        if is_number(column) and column not in (formula.total, *formula.parts):
            odd = [bool(cell) for cell, held in zip(cells, kept, strict=True) if held is False]
            rest = [bool(cell) for cell, held in zip(cells, kept, strict=True) if held]
            if odd and sum(odd) >= 0.9 * len(odd) and sum(rest) <= 0.2 * len(rest):
                return True
    return subject.explains([None if held is None else not held for held in kept]) is not None


def _contradicted(subject: Subject, formula: Formula, column: Column) -> Suspect:
    total, computed = plain(formula.total), formula.joined([plain(part) for part in formula.parts])
    others = formula.joined([plain(part) for part in formula.parts if part != column])
    if column == formula.total:
        value = computed
    else:
        value = f"{total} - ({others})" if formula.operator == "+" else f"{total} / nullif({others}, 0)"
    rule = f"{spell(formula.total.name)} = {formula.joined([spell(part.name) for part in formula.parts])}"
    return subject.replacing(
        "contradiction",
        column,
        f"abs({total} - ({computed})) > 0.011 + 0.01 * abs({total})",
        value,
        problem=f"breaks the rule {rule}, which the other rows keep",
        examples="",
        condition=f"with {spell(column.name)} computed by that rule",
    )


def _orders(subject: Subject, used: Sequence[Column]) -> Iterator[Suspect]:
    sample = subject.sample
    for first, last in permutations(sample, 2):
        named = _FIRST.name(first) and _LAST.name(last) and not (_LAST.name(first) or _FIRST.name(last))
        both = first in used and last in used
        if is_date(first) and is_date(last):
            related = (named and last in used) or (both and _subtracted(subject, first, last))
        else:
            related = named and both and is_number(first) and is_number(last)
        if not related or _compared(subject, first, last):
            continue
        pairs = [(a, b) for a, b in zip(sample[first], sample[last], strict=True) if None not in (a, b)]
        if not _is_rule([a <= b for a, b in pairs], _KEPT if named else 0.9, _FEWEST_ROWS):
            continue
        early, late = spell(first.name), spell(last.name)
        # A day without its time is not before a time on that day.
        alike = (first.type == "DATE") == (last.type == "DATE")
        where = f"{late} < {early}" if alike else f"{plain(last)} < {plain(first)}"
        rows, _, share = subject.share(where, first.name, last.name)
        yield Suspect(
            kind="contradiction",
            column=last.name,
            rows=rows,
            summary=f"In {share}, {late} {'comes before' if is_date(last) else 'is below'} {early}",
            examples="",
            condition="without those rows",
            advice=f"Leave out the rows where {where}",
            cleaned=None if not rows else subject.over(subject.view(without=where)),
        )


def _compared(subject: Subject, first: Column, last: Column) -> bool:
    """A query that tests their order itself knows of the rows that break it."""

    def tests(column: Column) -> set[int]:
        parents = (node.parent for node in subject.use_of(column).nodes)
        above = (parent.parent if isinstance(parent, exp.Cast) else parent for parent in parents)
        return {id(test) for test in above if isinstance(test, exp.LT | exp.LTE | exp.GT | exp.GTE)}

    return bool(tests(first) & tests(last))


def _subtracted(subject: Subject, first: Column, last: Column) -> bool:
    return all("measured" in subject.use_of(column).purposes for column in (first, last))
