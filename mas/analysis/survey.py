"""Every test that is made of one table: of all its rows, or of one segment's."""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from itertools import combinations

from mas.analysis import changes, confounders, extremes, groups, series
from mas.analysis.goal import Goal
from mas.analysis.periods import labels_of_periods, pair_for, timeline
from mas.analysis.scope import Scope, Segment, Test
from mas.analysis.series import Quantity
from mas.analysis.source import Dimension, Source
from mas.analysis.variables import Measure, brackets, find_axis, find_measures
from mas.messages.analysis import LeadCheck

MOST_DIMENSIONS = 12
MOST_MEASURES = 10
_FEW_VALUES = 30
"""A dimension with more is not crossed with another, or with time."""


class Survey:
    def __init__(self, source: Source, goal: Goal) -> None:
        self.source = source
        self._goal = goal
        self._axis = axis = find_axis(source)
        measures = find_measures(source, axis)
        measures.sort(key=lambda measure: -goal.nearness([measure.name], [measure]))
        self.measures = measures[:MOST_MEASURES]
        self._texts = [column.name for column in source.table.columns if _is_prose(column.frequent)][:2]
        unfit = {*self._texts, axis and axis.column}
        dimensions = [dimension for dimension in source.dimensions() if dimension.name not in unfit]
        dimensions.sort(key=lambda d: (not goal.names(d.name), d.distinct > _FEW_VALUES))
        self._timed = labels_of_periods(source, axis, dimensions[:MOST_DIMENSIONS]) if axis else set()
        # One with two values may mark a change that was made, such as a new plan.
        self._dimensions = [
            d for d in dimensions[:MOST_DIMENSIONS] if d not in self._timed or d.distinct == 2
        ]
        self.left_out = [measure.name for measure in measures[MOST_MEASURES:]]
        self.left_out += [dimension.name for dimension in dimensions[MOST_DIMENSIONS:]]
        self._alike: set[frozenset[Dimension]] = set()
        """Pairs of which one settles the other, which is how the data is built and no finding."""
        self._words: dict[str, tuple[Counter[str], int]] = {}
        self.named: list[Segment] = []
        """The segments that the goal names."""

    def changes(self) -> Iterator[Test]:
        if not self._axis:
            return
        line = timeline(self._axis)
        totals = {} if self._axis.first else Scope(self.source).totals([(line.dimension,)])
        pair = pair_for(
            self._goal.text, self._axis, [key[0] for each in totals.values() for key in each.keys]
        )
        if pair:
            near = [m for m in self.measures if self._goal.nearness([m.name], [m])]
            chosen = (near or [m for m in self.measures if m.kind == "amount"])[:2]
            for quantity in (*(Quantity(m, summed=m.kind == "amount") for m in chosen), Quantity()):
                test = changes.change(self.source, pair, quantity.name, quantity.sql(), quantity.measure)
                yield test
                pair = pair._replace(named=False)  # the goal is about one quantity

    def tests(self, within: Segment | None = None) -> Iterator[Test]:
        """Those of the whole table come first, since they show which dimensions repeat each other."""
        scope = Scope(self.source, within)
        yield from (test for test in self._associations(scope) if test)
        dimensions = self._free(scope)
        measures = [m for m in self.measures if not (within and within[0].name in m.columns)]
        cuts = {m: cut for m, spread in self._spreads.items() if (cut := brackets(m, spread.quartiles))}
        totals = scope.totals([(each,) for each in (*dimensions, *cuts.values())], measures)
        for dimension in dimensions:
            own = totals[dimension,]
            if not within and dimension.distinct <= 10 * _FEW_VALUES:
                self.named += [(dimension, key[0]) for key in own.keys if self._goal.quotes(key[0])]
            if crowded := groups.concentration(scope, dimension, own):
                yield crowded
            yield from groups.differences(scope, dimension, measures, own)
            yield from extremes.few_hold_most(scope, dimension, measures, own)
        for number, measure in enumerate(measures):
            for cause, cut in cuts.items():
                # Of two, the one that is likelier to be the outcome is measured.
                later = measure not in cuts or _rank(cause, measures) < _rank(measure, measures)
                if later and cause in measures and not cause.columns & measure.columns:
                    yield from filter(
                        None, [groups.correlation(scope, cause, cut, measure, number, totals[cut,])]
                    )
        if self._axis:
            few = [d for d in dimensions if d.distinct <= _FEW_VALUES and d not in self._timed]
            yield from series.over_time(scope, timeline(self._axis), [] if within else few, measures)
        if within:
            for column in self._texts:
                if column not in self._words:
                    self._words[column] = extremes.word_counts(Scope(self.source), column)
                yield from filter(None, [extremes.wording(scope, column, self._words[column])])
        else:
            found = (extremes.outlier(scope, m, spread, dimensions) for m, spread in self._spreads.items())
            yield from filter(None, found)

    def check(self, test: Test, within: Segment | None) -> LeadCheck | None:
        if not test.contrast:
            return None
        scope, own = Scope(self.source, within), (test.contrast.group[0], *test.contrast.joined)
        few = (dimension for dimension in self._free(scope) if dimension.distinct <= _FEW_VALUES)
        rivals = [rival for rival in few if all({rival, each} not in self._alike for each in own)]
        return confounders.check(scope, test.contrast, rivals)

    @cached_property
    def _spreads(self) -> dict[Measure, extremes.Spread]:
        return extremes.spreads(Scope(self.source), [m for m in self.measures if m.kind != "share"])

    def _free(self, scope: Scope) -> list[Dimension]:
        """Without the dimension that the scope fixes, and those that go with it."""
        fixed = scope.within and scope.within[0]
        return [
            each
            for each in self._dimensions
            if not fixed
            or (each != fixed and not ({each, fixed} in self._alike and each.distinct <= fixed.distinct))
        ]

    def _associations(self, scope: Scope) -> Iterator[Test | None]:
        statuses = {
            column for measure in self.measures if measure.kind == "share" for column in measure.columns
        }
        few = [dimension for dimension in self._free(scope) if dimension.distinct <= _FEW_VALUES]
        crossed = scope.totals(list(combinations(few, 2)))
        for (first, second), totals in crossed.items():
            if not scope.within and groups.determines(totals):
                self._alike.add(frozenset((first, second)))
                if _about_as_many(first, second) and {first, second} <= set(self._dimensions):
                    self._dimensions.remove(second)
            elif not scope.within and groups.share_labels(totals):
                self._alike.add(frozenset((first, second)))
        for (first, second), totals in crossed.items():
            kept = {first, second} <= set(self._dimensions) and {first, second} not in self._alike
            if kept and not statuses & {first.name, second.name}:
                yield groups.association(scope, (first, second), totals)


def _about_as_many(first: Dimension, second: Dimension) -> bool:
    return max(first.distinct, second.distinct) <= 1.3 * min(first.distinct, second.distinct)


def _rank(measure: Measure, measures: list[Measure]) -> tuple[bool, int]:
    return measure.kind == "duration", -measures.index(measure)


def _is_prose(values: tuple[str, ...]) -> bool:
    return len(values) >= 3 and sum(len(value.split()) for value in values) >= 3.5 * len(values)
