"""How far each segment moved otherwise than the rest, in the metric's units and against chance."""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from mas.analysis.cube import Floats, Moments

_NOISE_FLOOR = 1e-12
_FEWEST_ROWS = 20


class Deviation(NamedTuple):
    effect: Floats
    """What the segment added to the change, beyond what it would have by moving like the rest."""
    z: Floats
    """In standard errors, if rows fall independently."""


class Noise(NamedTuple):
    """How much cells that no cause explains vary, where independent rows would give 1.

    A table that holds one total for each cell and period varies far less than that, and rows that come in
    clusters vary more.
    """

    dispersion: float
    freedom: int

    @classmethod
    def of(cls, deviation: Deviation) -> "Noise":
        z = deviation.z[np.isfinite(deviation.z)]
        return cls(max(_NOISE_FLOOR, float(np.mean(z**2))), len(z) - 1) if len(z) > 1 else cls(1, 0)

    def chance(self, z: float) -> float:
        """The two-sided probability of a deviation as large."""
        independent = math.erfc(abs(z) / math.sqrt(2))
        if not self.freedom:
            return independent
        measured = float(2 * special.stdtr(self.freedom, -abs(z) / math.sqrt(self.dispersion)))
        clustered = special.chdtrc(self.freedom, self.dispersion * self.freedom) < 0.01
        return measured if clustered else min(1, 2 * min(measured, independent))


def deviations(sums: Floats, whole: Floats, *, ratio: bool, cells: bool = False) -> list[Deviation]:
    """`sums` is by period, moment and segment, and `whole` by period and moment.

    A sum has two deviations: of itself, and of the size of its rows. So has a ratio: of its rate, and of its
    weight in the mix. With `cells`, the mix is measured whether or not it bears on the metric. What cannot be
    measured is NaN.
    """
    before, after = (Moments(*period) for period in sums)
    rest_before, rest_after = (Moments(*period) for period in whole[:, :, None] - sums)
    with np.errstate(all="ignore"):
        if not ratio:
            return [_of_sum(sums[:, :3], whole[:, :3]), _of_size(sums[:, :3], whole[:, :3], cells=cells)]
        spread = _spread(Moments(*whole.sum(axis=0)))
        own, rest = (
            np.maximum(spread, _spread(Moments(*part.sum(axis=0))))
            for part in (sums, whole[:, :, None] - sums)
        )
        moved = _rate(after) - _rate(before) - (_rate(rest_after) - _rate(rest_before))
        error = _variance(own, before, after) + _variance(rest, rest_before, rest_after)
        weight_before, weight_after = before.d / whole[0, 3], after.d / whole[1, 3]
        rate = Deviation(weight_after * moved, moved / np.sqrt(error))

        known = Moments(*np.where(before.d != 0, sums[0], sums[1]))  # a new segment has no earlier rate
        gap = _rate(known) - _rate(rest_before)
        by_chance = 2.5 * np.sqrt(spread / known.rows + spread / rest_before.rows)
        # A weight matters only where the segment's rate is not that of the rest.
        differs = np.abs(gap) > np.minimum(by_chance, 0.1 * np.abs(_rate(rest_before)))
        shift = _of_sum(sums[:, (0, 3, 4)], whole[:, (0, 3, 4)]).z
        mix = Deviation(
            (weight_after - weight_before) * gap, shift if cells else np.where(differs, shift, np.nan)
        )
        return [rate, mix]


def _of_sum(sums: Floats, whole: Floats) -> Deviation:
    """By period, then rows, sum and sum of squares."""
    (rows, before, before_squares), (_, after, after_squares) = sums
    (all_rows, all_before, all_before_squares), (later_rows, all_after, all_after_squares) = whole
    # A total near zero, as of profits and losses, is no base for a rate of growth.
    steady = all_before * all_after > 0 and all_before**2 > all_before_squares
    growth = all_after / all_before if steady else later_rows / max(all_rows, 1)
    share = before / all_before if steady else rows / max(all_rows, 1)
    surprise = after - growth * before - share * (all_after - growth * all_before)
    own = after_squares + growth**2 * before_squares
    rest = all_after_squares + growth**2 * all_before_squares - own
    error = np.sqrt((1 - share) ** 2 * own + share**2 * np.maximum(rest, 0))
    is_part = (own > 0) & (np.abs(1 - share) > 1e-9)
    return Deviation(surprise / (1 - share), np.where(is_part, surprise / error, np.nan))


def _of_size(sums: Floats, whole: Floats, *, cells: bool) -> Deviation:
    """A cut in price stands out in the mean row long before it does in a sum, whose rows vary in number."""

    def means(part: Floats) -> tuple[Floats, Floats]:
        rows, total, squares = part.swapaxes(0, 1)
        mean = np.where(rows >= _FEWEST_ROWS, total / rows, np.nan)
        return mean, np.maximum(0, squares / rows - mean**2) / (rows - 1)

    ((before, after), own), ((rest_before, rest_after), rest) = means(sums), means(whole[:, :, None] - sums)
    growth = np.where(rest_before * rest_after > 0, rest_after / rest_before, np.nan)
    surprise = after - growth * before
    error = own[1] + growth**2 * own[0] + (before / rest_before) ** 2 * (rest[1] + growth**2 * rest[0])
    error = np.where(error > _NOISE_FLOOR * before**2, error, np.nan)  # a count's rows are all alike
    z = surprise / np.sqrt(error)
    if cells:  # too few cells would give a poor measure of the noise
        return Deviation(surprise, z if np.isfinite(z).sum() >= _FEWEST_ROWS else z * np.nan)
    # It must have changed itself, since the rest's mean also moves with the mix within the rest.
    alone = (after - before) / np.sqrt(own.sum(axis=0) + _NOISE_FLOOR * before**2)
    z = np.where(z * alone > 0, np.sign(z) * np.minimum(np.abs(z), np.abs(alone)), np.nan)
    return Deviation(sums[1, 0] * surprise, z)


def _rate(sums: Moments) -> Floats:
    return np.where(sums.rows > 0.5, sums.n / sums.d, np.nan)


def _spread(sums: Moments) -> Floats:
    """The variance of a rate that rests on one row."""
    rate = sums.n / sums.d
    return np.maximum(0, sums.nn - 2 * rate * sums.nd + rate**2 * sums.dd) * sums.rows / sums.d**2


def _variance(spread: Floats, *periods: Moments) -> Floats:
    """Of the change in a rate. A period's own spread counts where it is larger, as with one extreme row."""
    return sum((np.maximum(spread, _spread(period)) / period.rows for period in periods), np.zeros(1))
