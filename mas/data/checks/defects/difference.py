"""How much one result differs from another."""

from collections.abc import Iterable, Sequence
from decimal import Decimal
from math import inf, isfinite
from typing import Any

from mas.data.checks.defects.labels import label_key
from mas.messages.defects import Defect

MATERIAL = 0.005
"""The least change in a figure that is worth a word."""
COMPARED_ROWS = 5000
MAX_DEFECTS = 3


def difference(cleaned: Sequence[Sequence[Any]], given: Sequence[Sequence[Any]]) -> float:
    """The largest relative change in a figure. Infinite if the rows differ in anything else."""
    if len(cleaned) != len(given):
        return inf
    largest = 0.0
    for rows in zip(sorted(cleaned, key=_order), sorted(given, key=_order), strict=True):
        if len(rows[0]) != len(rows[1]):
            return inf
        for new, old in zip(*rows, strict=True):
            after, before = _figure(new), _figure(old)
            if after is not None and before is not None:
                if abs(after - before) > 1e-9 * max(1, abs(before)):
                    largest = max(largest, abs(after / before - 1) if before else inf)
            # Code that merges spellings itself may keep another one.
            elif label_key(str(new)) != label_key(str(old)):
                return inf
    return largest


def measured(defect: Defect, change: float) -> Defect:
    return defect.model_copy(update={"change": None if change == inf else float(f"{change:.2g}")})


def gravest(defects: Iterable[Defect]) -> tuple[Defect, ...]:
    """A change of rows counts as one of 10%, and a defect that could not be measured comes last."""
    ranked = sorted(defects, key=lambda defect: -(defect.change or (0.1 if defect.code else 0)))
    return tuple(ranked[:MAX_DEFECTS])


def _figure(cell: Any) -> float | None:
    if hasattr(cell, "total_seconds"):
        return float(cell.total_seconds())
    is_figure = isinstance(cell, int | float | Decimal) and not isinstance(cell, bool) and isfinite(cell)
    return float(cell) if is_figure else None


def _order(row: Sequence[Any]) -> tuple[list[str], list[float]]:
    figures = list(map(_figure, row))
    labels = [label_key(str(cell)) for cell, figure in zip(row, figures, strict=True) if figure is None]
    return labels, [figure for figure in figures if figure is not None]
