"""Compares two runs task by task."""

import statistics

from pydantic import BaseModel

from mas.errors import ConfigError
from mas.evaluation.report import Cost, RunScore, Totals, cost_of
from mas.evaluation.uncertainty import Interval, bootstrap


class Side(Totals):
    cost: Cost | None


class Comparison(BaseModel):
    """Over the tasks that both runs attempted. Wins and the difference are from this run's side."""

    this: Side
    other: Side
    wins: list[str]
    losses: list[str]
    ties: list[str]
    difference: float
    interval: Interval | None
    """None for a single task, which says nothing about the spread."""


def compare(this: RunScore, other: RunScore) -> Comparison:
    """Both reports must be of the same benchmark."""
    shared = [name for name, task in this.tasks.items() if task.attempted and other.tasks[name].attempted]
    if not shared:
        raise ConfigError("The two runs attempted no task in common, so there is nothing to compare.")
    # Rounding keeps float noise from turning a tie into a win.
    gains = {name: round(this.tasks[name].score - other.tasks[name].score, 12) for name in shared}
    return Comparison(
        this=_side(this, shared),
        other=_side(other, shared),
        wins=[name for name, gain in gains.items() if gain > 0],
        losses=[name for name, gain in gains.items() if gain < 0],
        ties=[name for name, gain in gains.items() if gain == 0],
        difference=statistics.fmean(gains.values()),
        interval=bootstrap(list(gains.values())) if len(gains) > 1 else None,
    )


def _side(report: RunScore, names: list[str]) -> Side:
    tasks = [report.tasks[name] for name in names]
    return Side(**dict(Totals.of(tasks)), cost=cost_of(tasks))
