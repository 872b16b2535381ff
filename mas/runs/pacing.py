"""Spreading one deadline over many tasks."""

import math
import time
from collections import defaultdict
from statistics import fmean

from mas.messages.base import Effort

_COST: dict[Effort, float] = {"high": 12, "standard": 7, "low": 1}
"""Model calls in a row on a typical task, which stand in for time until some has been measured."""


class Pacer:
    def __init__(self, deadline: float | None, tasks: int, workers: int) -> None:
        """`deadline` is on the monotonic clock; `workers` is how many tasks run at once."""
        self._deadline = deadline
        self._waiting = tasks
        self._workers = workers
        self._took: defaultdict[Effort, list[float]] = defaultdict(list)

    def admit(self, wanted: Effort) -> tuple[Effort, float]:
        """The next task's effort and its seconds: the most that still leaves the others a low effort."""
        rounds = math.ceil(self._waiting / self._workers)
        self._waiting -= 1
        if self._deadline is None:
            return wanted, math.inf
        left = max(0.0, self._deadline - time.monotonic())
        share = left / max(1, rounds)
        if not self._took:
            # The first tasks take the measure at low effort, unless time is plainly ample.
            return wanted if share >= 10 * _COST[wanted] else "low", min(left, max(3 * share, left / 2))
        fitting = (
            e for e, cost in _COST.items() if cost <= _COST[wanted] and self._expected(e) <= 0.8 * share
        )
        # Where there is not time for all, some answers are better than a slice too thin for any.
        return next(fitting, "low"), min(left, 2 * max(share, self._expected("low")))

    def finished(self, effort: Effort, seconds: float) -> None:
        self._took[effort].append(seconds)

    def _expected(self, effort: Effort) -> float:
        if effort in self._took:
            return fmean(self._took[effort][-4 * self._workers :])
        return _COST[effort] * min(fmean(took) / _COST[known] for known, took in self._took.items())
