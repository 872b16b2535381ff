"""Finds the segments of a cube that moved otherwise than the rest.

The segment that deviates most against its own noise is the one that holds the whole of a cause and
nothing else: a wider one adds noise, and a narrower one loses signal. It is taken out, and the search
repeats. As in a test for several outliers, the picks are then judged from the last to the first, so that a
second cause does not pass for noise and hide the first.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from mas.analysis.cube import MOST_CELLS, MOST_DIMENSIONS, Codes, Cube, Floats, Mask
from mas.analysis.deviation import Noise, deviations
from mas.analysis.source import Dimension

MOST_SEGMENTS = 5
FALSE_ALARM = 0.01
_EXTENDED_PAIRS = 3
_MATERIAL = 0.1
"""Of the largest effect. Among millions of rows, a trifle too stands out from chance."""


class Pick(NamedTuple):
    values: dict[Dimension, str | None]
    contribution: float
    effect: float
    """The part of that which it would not have had by moving like the rest."""
    chance: float
    """Of finding as strong a segment among so many where there is none."""


class _Split(NamedTuple):
    """The segments of some dimensions."""

    segment: Codes
    """By cell."""
    example: Codes
    """A cell of each segment."""
    named: Mask
    """It has none of the merged values."""


class _Candidate(NamedTuple):
    positions: tuple[int, ...]
    segment: int
    test: int
    effect: float
    z: float
    moved: float
    """Its own change, as a share of its size."""


def most_telling(margins: Sequence[Cube], *, ratio: bool) -> dict[Dimension, list[str | None]]:
    """The values that deviate most on their own, as many as a cube of MOST_CELLS has room for."""
    scored = []
    for cube in margins:
        for found in deviations(cube.sums, cube.sums.sum(axis=2), ratio=ratio):
            z = np.nan_to_num(np.abs(found.z))
            scored += [
                (z[n], cube.dimensions[0], cube.values[0][cube.codes[0][n]]) for n in np.argsort(-z)[:40]
            ]
    kept: dict[Dimension, list[str | None]] = {}
    for _, dimension, value in sorted(scored, key=lambda entry: -entry[0]):
        values = kept.get(dimension, [])
        grown = kept | {dimension: [*values, value]}
        fits = math.prod(len(each) + 1 for each in grown.values()) <= MOST_CELLS
        if value not in values and fits and len(grown) <= MOST_DIMENSIONS:
            kept = grown
    return {cube.dimensions[0]: kept[cube.dimensions[0]] for cube in margins if cube.dimensions[0] in kept}


def search(cube: Cube, *, ratio: bool) -> list[Pick]:
    """In the order in which they were taken out. Those that stand out from chance come first."""
    finder = _Finder(cube, ratio)
    left = np.ones(cube.sums.shape[2], dtype=np.bool_)
    picks: list[Pick] = []
    while len(picks) < MOST_SEGMENTS and 2 * left.sum() >= len(left):
        least = _MATERIAL * max((abs(pick.effect) for pick in picks), default=0)
        if not (pick := finder.best(left, least)):
            break
        picks.append(pick)
        left &= ~finder.cells_of(pick)
    judged = [
        pick._replace(chance=min(later.chance for later in picks[number:]))
        for number, pick in enumerate(picks)
    ]
    sure = [pick for pick in judged if pick.chance <= FALSE_ALARM]
    return _refined(finder, sure) if len(sure) > 1 else judged


def _refined(finder: "_Finder", picks: list[Pick]) -> list[Pick]:
    """Each is picked again without the others. Where two causes overlap, the first pick was too wide."""
    kept = list(picks)
    for pick in picks:
        others = [other for other in kept if other is not pick]
        taken = [finder.cells_of(other) for other in others]
        again = finder.best(~np.logical_or.reduce(taken), 0) if others else None
        if again and again.chance <= FALSE_ALARM and again.values.items() > pick.values.items():
            kept[kept.index(pick)] = again
    return kept


class _Finder:
    def __init__(self, cube: Cube, ratio: bool) -> None:
        self._cube = cube
        self._ratio = ratio
        self._splits: dict[tuple[int, ...], _Split] = {}

    def best(self, left: Mask, least: float) -> Pick | None:
        sums = self._cube.sums * left
        positions = [n for n in range(len(self._cube.dimensions)) if not self._cube.marks_period(n)]
        searched = [*combinations(positions, 1), *combinations(positions, 2)]
        found = [candidate for each in searched for candidate in self._strongest(each, sums, least)]
        pairs = sorted((c for c in found if len(c.positions) == 2), key=lambda c: -abs(c.z))[:_EXTENDED_PAIRS]
        triples = sorted(
            {tuple(sorted({*c.positions, third})) for c in pairs for third in positions} - {*searched}
        )
        found += [candidate for each in triples for candidate in self._strongest(each, sums, least)]
        largest = max((abs(candidate.effect) for candidate in found), default=0)
        found = [candidate for candidate in found if abs(candidate.effect) >= _MATERIAL * largest]
        if not found:
            return None

        strongest = max(found, key=lambda candidate: abs(candidate.z))
        noises = self._noises(left & ~self._cells(strongest))

        def merit(candidate: _Candidate) -> tuple[float, float]:
            """Naming a finer segment must buy more than the luck of having more to choose from."""
            choices = len(self._split(candidate.positions).example)
            price = 2 * math.log(choices) + 2 * len(candidate.positions)
            score = candidate.z**2 / noises[candidate.test].dispersion
            # Of two halves, each deviates as much from the other. The one that moved is the cause.
            return float(f"{score:.7g}") - price, candidate.moved

        chosen = max(found, key=merit)
        rest = left & ~self._cells(chosen)
        tried = len(noises) * sum(len(self._split(each).example) for each in (*searched, *triples))
        chance = min(1.0, tried * self._noises(rest)[chosen.test].chance(chosen.z))
        cell = self._split(chosen.positions).example[chosen.segment]
        cube = self._cube
        values = {cube.dimensions[n]: cube.values[n][cube.codes[n][cell]] for n in chosen.positions}
        return Pick(values, cube.contribution(left & ~rest, ratio=self._ratio), chosen.effect, chance)

    def cells_of(self, pick: Pick) -> Mask:
        cube = self._cube
        places = {cube.dimensions.index(dimension): value for dimension, value in pick.values.items()}
        found: Mask = np.logical_and.reduce(
            [cube.codes[n] == cube.values[n].index(v) for n, v in places.items()]
        )
        return found

    def _strongest(self, positions: tuple[int, ...], sums: Floats, least: float) -> Iterator[_Candidate]:
        split = self._split(positions)
        totals = np.zeros((2, 6, len(split.example)))
        for period in range(2):
            for moment in range(6 if self._ratio else 3):
                totals[period, moment] = np.bincount(split.segment, sums[period, moment])
        for test, (effect, z) in enumerate(deviations(totals, totals.sum(axis=2), ratio=self._ratio)):
            size = np.where(split.named & np.isfinite(z) & np.isfinite(effect), np.abs(effect), 0)
            material = size > max(least, _MATERIAL * size.max())
            strength = np.where(material, np.abs(z), 0)
            for n in np.argsort(-strength, kind="stable")[:2]:
                if strength[n] > 1e-9:
                    moved = _moved(totals[:, :, n], test if self._ratio else None)
                    yield _Candidate(positions, int(n), test, float(effect[n]), float(z[n]), moved)

    def _noises(self, cells: Mask) -> list[Noise]:
        sums = self._cube.sums[:, :, cells]
        return [Noise.of(each) for each in deviations(sums, sums.sum(axis=2), ratio=self._ratio, cells=True)]

    def _cells(self, candidate: _Candidate) -> Mask:
        found: Mask = self._split(candidate.positions).segment == candidate.segment
        return found

    def _split(self, positions: tuple[int, ...]) -> _Split:
        if positions not in self._splits:
            codes = [self._cube.codes[n] for n in positions]
            values = [self._cube.values[n] for n in positions]
            key = np.ravel_multi_index(codes, [len(each) + 1 for each in values])
            _, example, segment = np.unique(key, return_index=True, return_inverse=True)
            named = [code[example] < len(each) for code, each in zip(codes, values, strict=True)]
            self._splits[positions] = _Split(segment, example, np.logical_and.reduce(named))
        return self._splits[positions]


def _moved(totals: Floats, test: int | None) -> float:
    (_, n_before, _, d_before, *_), (_, n_after, _, d_after, *_) = totals
    before, after = n_before, n_after
    if test == 0:
        before, after = n_before / d_before, n_after / d_after
    elif test == 1:
        before, after = d_before, d_after
    return float(abs(after - before) / (abs(after) + abs(before) or 1))
