"""Tests against chance. Each allows for the choices that it made itself."""

import math
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np
from scipy import special

from mas.analysis.cube import Floats

FALSE_DISCOVERIES = 0.02
FEWEST_ROWS = 8


def discoveries(chances: Sequence[float]) -> float:
    """The largest chance that counts as a finding, by the rule of Benjamini and Hochberg."""
    ranked = enumerate(sorted(chances), 1)
    return max((p for rank, p in ranked if p <= FALSE_DISCOVERIES * rank / len(chances)), default=-1)


def student(t: float, freedom: float) -> float:
    return 1.0 if math.isnan(t) or freedom < 1 else float(2 * special.stdtr(freedom, -abs(t)))


def binomial(hits: float, tries: float, rate: float) -> float:
    """Two-sided."""
    hits, tries = round(hits), round(tries)
    return min(1.0, 2 * float(min(special.bdtr(hits, tries, rate), special.bdtrc(hits - 1, tries, rate))))


class Standout(NamedTuple):
    group: int
    higher: bool
    effect: float
    chance: float


def standout(counts: Floats, sums: Floats, squares: Floats, *, share: bool) -> Standout | None:
    """The group whose mean differs most clearly from that of all other rows."""
    rows, total = counts.sum(), sums.sum()
    usable = (counts >= (3 if share else FEWEST_ROWS)) & (rows - counts >= FEWEST_ROWS)
    if (
        not usable.any()
        or not (variance := squares.sum() / rows - (total / rows) ** 2) > 1e-12 * squares.sum() / rows
    ):
        return None
    with np.errstate(all="ignore"):
        means, others = sums / counts, (total - sums) / (rows - counts)
        own = np.maximum(0, squares / counts - means**2)
        rest = np.maximum(0, (squares.sum() - squares) / (rows - counts) - others**2)
        # A group's own spread counts where it is larger, so that one extreme row makes no finding.
        own, rest = (variance, variance) if share else (np.maximum(own, rest), rest)
        errors = own / counts + rest / (rows - counts)
        t = np.where(usable, (means - others) / np.sqrt(errors + 1e-12 * variance), 0)
    best = int(np.argmax(np.abs(t) + 1e-9 * t))  # of two halves, the higher
    if share:
        chance = binomial(sums[best], counts[best], total / rows)
    else:
        chance = student(t[best], min(float(counts[best]), float(rows - counts[best])) - 1)
    between = float(np.nansum(counts * (means - total / rows) ** 2) / (rows * variance))
    explained = max(0, between - (np.count_nonzero(counts) - 1) / rows)
    gap = abs(means[best] - others[best]) / math.sqrt(variance)
    effect = min(1, max(math.sqrt(explained), gap / 4))
    return Standout(best, bool(t[best] > 0), effect, min(1, chance * usable.sum()))


class Shape(NamedTuple):
    kind: Literal["trend", "change_point", "spike"]
    start: int
    end: int
    """The periods that changed, from `start` up to `end`."""
    size: float
    chance: float


def best_shape(values: Floats, weights: Floats, noise: float) -> Shape | None:
    """`noise` is the least variance of a value of weight 1: what sampling alone would give it."""
    length = len(values)
    shapes = [fit(values, weights, noise, *form) for form in _forms(length)] if length >= 5 else []
    return min(shapes, key=lambda shape: shape.chance, default=None)


def fit(
    values: Floats,
    weights: Floats,
    noise: float,
    kind: Literal["trend", "change_point", "spike"],
    start: int,
    end: int,
) -> Shape:
    length = len(values)
    x = np.linspace(0, 1, length) if kind == "trend" else np.isin(np.arange(length), range(start, end)) * 1.0
    freedom, total = np.count_nonzero(weights) - 2, weights.sum()
    if freedom < 2 or (spread := weights @ (x - weights @ x / total) ** 2) < 1e-9:
        return Shape(kind, start, end, 0, 1)
    x, y = x - weights @ x / total, values - weights @ values / total
    size = float(weights @ (x * y) / spread)
    residual = float(weights @ (y - size * x) ** 2) / freedom
    t = size / math.sqrt(max(residual, noise, 1e-18 * float(weights @ values**2), 1e-300) / spread)
    # Where the residuals are no larger than sampling explains, the noise is known rather than estimated.
    known = noise > 0 and residual <= 1.3 * noise
    tries = {"trend": 1, "change_point": length, "spike": length * max(1, length // 3)}[kind]
    return Shape(
        kind,
        start,
        end,
        size,
        min(1, 3 * tries * student(t, max(int(freedom), 30) if known else int(freedom))),
    )


def _forms(length: int) -> Iterator[tuple[Literal["trend", "change_point", "spike"], int, int]]:
    yield "trend", length - length // 3, length
    for start in range(2, length - 1):
        yield "change_point", start, length
    for width in range(1, min(6, length // 3) + 1):
        for start in range(1, length - width + (width == 1)):
            yield "spike", start, start + width


def seasonal(values: Floats, seasons: Sequence[int]) -> tuple[Floats, float]:
    """What each value owes to its season, beside a straight trend, and the chance of so regular a pattern."""
    line = np.vander(np.arange(len(values)), 2).astype(np.float64)
    dummies = np.equal.outer(seasons, sorted(set(seasons))) * 1.0
    both = np.hstack([line[:, :1], dummies])
    plain, full = (np.linalg.lstsq(design, values, rcond=None)[0] for design in (line, both))
    without, left = (float(np.sum((values - d @ c) ** 2)) for d, c in ((line, plain), (both, full)))
    added, freedom = dummies.shape[1] - 1, len(values) - both.shape[1]
    if added < 1 or freedom < added or without <= 1e-12 * float(values @ values):
        return np.zeros(len(values)), 1
    ratio = max(0, without - left) / added / (max(left, 1e-12 * without) / freedom)
    return dummies @ (full[1:] - full[1:].mean()), float(special.fdtrc(added, freedom, ratio))
