"""Finds groups whose subtotal stands above their items, and is written like one of them."""

import numpy as np
from numpy.typing import NDArray

Figures = NDArray[np.float64]

_MOST_LEVELS = 3
_DIGITS = 5
"""So many must agree in all, unless a grand total bears the groups out."""


def agree(these: Figures, those: Figures) -> bool:
    return bool((np.abs(these - those) <= 1e-9 * np.abs(these)).all())


def digits(figures: Figures) -> int:
    """How many significant digits the distinct figures have in all."""
    return sum(map(len, {f"{abs(value):.9e}"[:11].replace(".", "").rstrip("0") for value in figures}))


def groups(rows: Figures, total: Figures | None) -> dict[int, int]:
    """The place of each subtotal, with the levels below it. Empty unless every row falls into a group."""
    for levels in range(_MOST_LEVELS, 0, -1):
        if total is not None and not agree(total * (levels + 1), rows.sum(axis=0)):
            continue
        found: dict[int, int] = {}
        at: int | None = 0
        while at is not None and at < len(rows):
            at = _group(rows, at, levels, found)
        if at is None or list(found.values()).count(levels) < 2:
            continue
        # A group of one item only repeats it, as any two rows may.
        proven = [at for at in found if not agree(rows[at], rows[at + 1])]
        beyond_chance = len(proven) > 1 and digits(rows[proven].ravel()) >= _DIGITS
        if proven and (total is not None or beyond_chance):
            return found
    return {}


def _group(rows: Figures, start: int, levels: int, found: dict[int, int]) -> int | None:
    """Where the group that begins at `start` ends, or None if nothing below adds up to that row."""
    if not levels:
        return start + 1
    found[start] = levels
    added = np.zeros(rows.shape[1])
    at: int | None = start + 1
    while at is not None and at < len(rows):
        added = added + rows[at]
        at = _group(rows, at, levels - 1, found)
        if at is not None and agree(rows[start], added):
            # Items that add nothing belong to the group above them.
            while levels == 1 and at < len(rows) and not rows[at].any():
                at += 1
            return at
    return None
