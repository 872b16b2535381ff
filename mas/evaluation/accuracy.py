"""DataSpace's task accuracy: some one-to-one mapping of columns makes the whole table equal.

Trying every mapping takes factorial time. Instead, rows get a colour for what is known about them, and a
column can only map to one with the same values in rows of the same colours. Each narrows the other.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from mas.evaluation.configs import Rule, TaskConfig
from mas.evaluation.tables import AnswerTable, Column

Codes = tuple[int, ...]
"""A column's cells, or the rows' colours, with equal things numbered alike."""

SEARCH_CELLS = 20_000_000
"""Tables built to defeat the colouring end the search here, rather than never."""


class _Colours(NamedTuple):
    gold: Codes
    predicted: Codes


class _Group(NamedTuple):
    """Gold columns that cannot be told apart yet, and the predicted ones that they could map to."""

    gold: list[Codes]
    predicted: dict[int, Codes]


class _TooSymmetric(Exception):
    pass


def mismatch(gold: AnswerTable, prediction: AnswerTable, config: TaskConfig) -> str | None:
    """Why the prediction fails, or None if it passes. `ValueError` if the gold does not fit its config."""
    if prediction.blemish:
        return prediction.blemish
    if len(prediction.columns) != len(gold.columns):
        return f"{len(prediction.columns)} column(s), expected {len(gold.columns)}"
    if prediction.rows != gold.rows:
        return f"{prediction.rows} row(s), expected {gold.rows}"
    search = _Search(gold, prediction, config.columns)
    alike, numbered = (0,) * gold.rows, tuple(range(gold.rows))
    try:
        if config.order_sensitive and search.succeeds(_Colours(numbered, numbered)):
            return None
        if not search.succeeds(_Colours(alike, alike)):
            return "values differ"
    except _TooSymmetric:
        return "the columns are too alike to find a mapping"
    return "rows are in another order" if config.order_sensitive else None


class _Search:
    def __init__(self, gold: AnswerTable, prediction: AnswerTable, rules: Sequence[Rule]) -> None:
        self._codes: dict[Hashable, int] = {}
        self._gold = [
            (rule, self._read(rule, cells)) for rule, cells in zip(rules, gold.columns, strict=True)
        ]
        self._predicted: list[tuple[Rule, int, Codes]] = []
        for rule in dict.fromkeys(rules):
            for index, cells in enumerate(prediction.columns):
                with suppress(ValueError):
                    self._predicted.append((rule, index, self._read(rule, cells)))
        self._steps = max(100, SEARCH_CELLS // max(1, gold.rows * (len(rules) + len(self._predicted))))

    def _read(self, rule: Rule, cells: Column) -> Codes:
        return tuple(self._codes.setdefault(rule.read(cell), len(self._codes)) for cell in cells)

    def succeeds(self, start: _Colours) -> bool:
        guesses: list[Iterator[_Colours]] = [iter([start])]
        while guesses:
            guess = next(guesses[-1], None)
            if guess is None:
                guesses.pop()
            elif refined := self._refine(guess):
                colours, groups = refined
                shades = len(set(colours.gold))
                unsettled = [
                    group
                    for group in groups
                    if len(set(zip(colours.gold, group.gold[0], strict=True))) > shades
                ]
                if unsettled:
                    guesses.append(_guesses(colours, min(unsettled, key=lambda group: len(group.predicted))))
                elif _each_gets_its_own(groups):
                    return True
        return False

    def _refine(self, colours: _Colours) -> tuple[_Colours, list[_Group]] | None:
        """Split colours until they are stable. None when no mapping can agree with them."""
        while True:
            groups = self._groups(colours)
            if any(len(group.predicted) < len(group.gold) for group in groups):
                return None
            finer = _split(colours, [group for group in groups if len(group.predicted) == len(group.gold)])
            if Counter(finer.gold) != Counter(finer.predicted):
                return None
            if len(set(finer.gold)) == len(set(colours.gold)):
                return colours, groups
            colours = finer

    def _groups(self, colours: _Colours) -> list[_Group]:
        self._steps -= 1
        if self._steps < 0:
            raise _TooSymmetric
        groups: dict[Hashable, _Group] = defaultdict(lambda: _Group([], {}))
        for rule, cells in self._gold:
            groups[rule, _bag(zip(colours.gold, cells, strict=True))].gold.append(cells)
        for rule, index, cells in self._predicted:
            if group := groups.get((rule, _bag(zip(colours.predicted, cells, strict=True)))):
                group.predicted[index] = cells
        return list(groups.values())


def _bag(items: Iterable[Hashable]) -> Hashable:
    return frozenset(Counter(items).items())


def _split(colours: _Colours, groups: Sequence[_Group]) -> _Colours:
    """Whichever way a group's columns are paired, a row keeps the same bag of values within it."""
    palette: dict[Hashable, int] = {}

    def paint(old: Codes, blocks: Iterable[Iterable[Codes]]) -> Codes:
        bags = [[tuple(sorted(row)) for row in zip(*block, strict=True)] for block in blocks]
        return tuple(palette.setdefault(row, len(palette)) for row in zip(old, *bags, strict=True))

    return _Colours(
        paint(colours.gold, (group.gold for group in groups)),
        paint(colours.predicted, (group.predicted.values() for group in groups)),
    )


def _guesses(colours: _Colours, group: _Group) -> Iterator[_Colours]:
    for cells in dict.fromkeys(group.predicted.values()):
        yield _split(colours, [_Group(group.gold[:1], {0: cells})])


def _each_gets_its_own(groups: Sequence[_Group]) -> bool:
    """Under different rules, one predicted column can suit several groups."""
    suitors = Counter(index for group in groups for index in group.predicted)
    if max(suitors.values()) == 1:
        return True
    from scipy.sparse import csr_array  # slow to import, and seldom needed
    from scipy.sparse.csgraph import maximum_bipartite_matching

    suits = [[index in group.predicted for index in suitors] for group in groups for _ in group.gold]
    return bool((maximum_bipartite_matching(csr_array(suits), perm_type="column") >= 0).all())
