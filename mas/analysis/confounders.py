"""Whether a gap between a group and the other rows remains when like is compared with like."""

from collections.abc import Sequence

import numpy as np

from mas.analysis.scope import Contrast, Scope, Totals, heading, reference
from mas.analysis.source import Dimension, double, equals, identifier
from mas.analysis.variables import spoken
from mas.messages.analysis import LeadCheck
from mas.messages.figures import escaped

_OVERLAP = 0.15
"""With less, a dimension all but names the group, and leaves nothing to compare it with."""
_REMAINS = 0.4


def check(scope: Scope, contrast: Contrast, rivals: Sequence[Dimension]) -> LeadCheck | None:
    """Against the dimension that accounts for most of the gap, with the weights of Mantel and Haenszel."""
    dimension, value = contrast.group
    rivals = [r for r in rivals if r != dimension and r.name not in contrast.measure.columns]
    totals = scope.totals(
        [(dimension, rival) for rival in rivals], [contrast.measure], joined=contrast.joined
    )
    left = {rival: part for (_, rival), own in totals.items() if (part := _part_left(own, value)) is not None}
    if not left:
        return None
    rival = min(left, key=left.__getitem__)
    measure, name, inside = contrast.measure, spoken(rival.name), equals(dimension, value)
    present = [f"{each.sql} IS NOT NULL" for each in (dimension, rival, measure)]
    sql = f"""WITH strata AS (
  SELECT {rival.sql} AS label,
    {double(f"count(CASE WHEN {inside} THEN 1 END)")} AS n,
    sum(CASE WHEN {inside} THEN {measure.sql} END) AS total,
    {double(f"count(CASE WHEN NOT ({inside}) THEN 1 END)")} AS n_others,
    sum(CASE WHEN NOT ({inside}) THEN {measure.sql} END) AS total_others
  {scope.rows([dimension, rival, *contrast.joined], *present)} GROUP BY 1
), means AS (
  SELECT label, n, n_others, total, total_others, total / nullif(n, 0) AS own,
    total_others / nullif(n_others, 0) AS others, n * n_others / (n + n_others) AS weight
  FROM strata
)
SELECT label AS {identifier(heading(rival.name, "the group", "gap", "gap within"))},
  own AS "the group", others, CAST(n AS BIGINT) AS rows,
  sum(total) OVER () / sum(n) OVER () - sum(total_others) OVER () / sum(n_others) OVER () AS gap,
  sum(weight * (own - others)) OVER () / sum(weight) OVER () AS "gap within"
FROM means ORDER BY n DESC, 1"""
    group = escaped(f"{spoken(dimension.name)} {value}")
    gaps = (
        f"the gap between {group} and the rest is {reference('gap within', measure)}, "
        f"against {reference('gap', measure)} overall"
    )
    if left[rival] >= _REMAINS:
        return LeadCheck(outcome="held", text=f"Within each {escaped(name)}, {gaps}.", sql=sql)
    text = f"It goes mostly with {escaped(name)}: within each {escaped(name)}, {gaps}."
    return LeadCheck(outcome="weakened", text=text, sql=sql)


def _part_left(totals: Totals, value: str) -> float | None:
    strata = {label: n for n, label in enumerate(dict.fromkeys(key[1] for key in totals.keys))}
    counts, sums = np.zeros((2, 2, len(strata)))
    for (group, label), count, total in zip(totals.keys, totals.counts[0], totals.sums[0], strict=True):
        counts[int(group == value), strata[label]] += count
        sums[int(group == value), strata[label]] += total
    both = counts.all(axis=0)
    if not both.any():
        return None
    weights = counts[:, both].prod(axis=0) / counts[:, both].sum(axis=0)
    sizes = counts.sum(axis=1)
    gap = np.diff(sums.sum(axis=1) / sizes)[0]
    if not gap or weights.sum() < _OVERLAP * sizes.prod() / sizes.sum():
        return None
    return float(np.average(np.diff(sums[:, both] / counts[:, both], axis=0)[0], weights=weights) / gap)
