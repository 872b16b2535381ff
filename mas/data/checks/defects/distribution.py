"""The values of a numeric column, in order and with their counts."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Mapping
from itertools import accumulate
from math import isfinite


class Distribution:
    def __init__(self, counts: Mapping[float, int]) -> None:
        self.counts = {value: counts[value] for value in sorted(filter(isfinite, counts))}
        self.values = list(self.counts)
        self._upto = [0, *accumulate(self.counts.values())]
        self.rows = self._upto[-1]

    def only(self, keep: Callable[[float], bool]) -> "Distribution":
        return Distribution({value: count for value, count in self.counts.items() if keep(value)})

    def mapped(self, change: Callable[[float], float]) -> "Distribution":
        return Distribution({change(value): count for value, count in self.counts.items()})

    def between(self, low: float, high: float) -> int:
        return self._upto[bisect_right(self.values, high)] - self._upto[bisect_left(self.values, low)]

    def quantile(self, share: float) -> float:
        return self.values[max(0, bisect_left(self._upto, share * self.rows) - 1)]

    @property
    def low(self) -> float:
        return self.values[0]

    @property
    def high(self) -> float:
        return self.values[-1]

    @property
    def median(self) -> float:
        return self.quantile(0.5)

    @property
    def spread(self) -> float:
        """The standard deviation, were the middle four fifths normal. Stray values do not move it."""
        return (self.quantile(0.9) - self.quantile(0.1)) / 2.56
