"""How the rows of a result differ from those that the same code gave before."""

import math
import re
from collections import defaultdict, deque
from collections.abc import Sequence

from mas.messages.charts import number, scale_of
from mas.messages.data import Row
from mas.messages.figures import is_numeric
from mas.messages.reruns import ResultChange, RowChange
from mas.messages.verdicts import Candidate

LISTED = 100


def row_changes(old: Candidate, old_rows: Sequence[Row], new: Candidate, rows: Sequence[Row]) -> ResultChange:
    """In the new result's columns. A pivot may have gained some, which were NULL before."""
    before = list(old_rows)
    if old.columns != new.columns:
        places = [old.columns.index(name) if name in old.columns else None for name in new.columns]
        before = [tuple(None if place is None else row[place] for place in places) for row in old_rows]
    keys = _keys(new, before, rows)
    waiting: defaultdict[Row, deque[int]] = defaultdict(deque)
    for place, row in enumerate(before):
        waiting[tuple(row[key] for key in keys)].append(place)
    differing: list[tuple[Row | None, Row | None]] = []
    paired = []
    for row in rows:
        if not (same_key := waiting[tuple(row[key] for key in keys)]):
            differing.append((None, row))
            continue
        paired.append(same_key.popleft())
        if not all(map(_equal, before[paired[-1]], row, new.types)):
            differing.append((before[paired[-1]], row))
    removed = [(before[place], None) for place in sorted(p for places in waiting.values() for p in places)]
    added = len(rows) - len(paired)
    listed = [*differing[: LISTED - min(len(removed), LISTED // 2)], *removed][:LISTED]
    return ResultChange(
        columns=new.columns,
        types=new.types,
        keys=tuple(new.columns[key] for key in keys),
        rows_before=len(before),
        rows_after=len(rows),
        added=added,
        removed=len(removed),
        changed=len(differing) - added,
        reordered=new.is_sorted and paired != sorted(paired),
        rows=tuple(RowChange(before=was, after=now) for was, now in listed),
    )


def _keys(result: Candidate, *sides: Sequence[Row]) -> list[int]:
    """The first labels that tell rows apart, or else whole rows. One row is paired with one row."""
    if all(len(rows) == 1 for rows in sides):
        return []
    labels = [
        place
        for place, (name, kind) in enumerate(zip(result.columns, result.types, strict=True))
        if scale_of(name, kind, [row[place] for row in sides[-1][:LISTED]]) != "number"
        or (not place and len(result.columns) > 1 and re.search("INT", kind))
    ]
    for count in range(1, len(labels) + 1):
        keys = labels[:count]
        if all(len({tuple(row[key] for key in keys) for row in rows}) == len(rows) for rows in sides):
            return keys
    return list(range(len(result.columns)))


def _equal(old: str | None, new: str | None, kind: str) -> bool:
    """A parallel sum of floats differs in its last digits, and 3 becomes 3.0 when a file brings cents."""
    if old == new or not is_numeric(kind) or "INT" in kind:
        return old == new
    was, now = number(old), number(new)
    return was is not None and now is not None and math.isclose(was, now, rel_tol=1e-11)
