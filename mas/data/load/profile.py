"""Describes a stored table's columns. The same table always gives the same description."""

import heapq
from collections import Counter
from collections.abc import Mapping, Sequence

from mas.data.load.engine import LoadEngine
from mas.messages.data import Column
from mas.words import clip

FEW = 12
"""A column with no more values than this lists them all."""
TOP = 5
CLIP = 80
EXACT_ROWS = 100_000
"""Longer tables get estimates for the columns that have very many values."""
_SAMPLE_ROWS = 4096
_SLICE_ROWS = 50_000


def profile(engine: LoadEngine, table: str) -> tuple[int, tuple[Column, ...]]:
    """The table's row count and its columns."""
    cursor = engine.connection.execute(f"FROM {table} LIMIT 0")
    types = {name: str(kind) for name, kind, *_ in cursor.description}
    # A column may itself be called rowid, so all are renamed.
    cells = [f"c{index}" for index in range(len(types))]
    source = f"{table} AS t({', '.join(cells)})"
    totals = ", ".join(f"count({c}), min({c})::VARCHAR, max({c})::VARCHAR" for c in cells)
    rows, *figures = engine.run(f"SELECT count(*), {totals} FROM {source}")[0]

    whole = rows <= _SAMPLE_ROWS
    texts = ", ".join(f"{cell}::VARCHAR" for cell in cells)
    sample = engine.run(f"SELECT {texts} FROM {source} LIMIT {_SAMPLE_ROWS}")
    columns = []
    for index, (name, kind) in enumerate(types.items()):
        filled, low, high = figures[3 * index : 3 * index + 3]
        counts = Counter(row[index] for row in sample if row[index] is not None)
        if whole or not filled:
            distinct, frequent = len(counts), _commonest(counts)
        elif rows <= EXACT_ROWS or len(counts) <= _SAMPLE_ROWS // 2:
            distinct, frequent = _count(engine, source, cells[index])
        else:
            distinct, frequent = _estimate(engine, source, cells[index], filled)
        columns.append(described(name, kind, rows - filled, distinct, (low, high), frequent))
    return rows, tuple(columns)


def profile_values(name: str, kind: str, ranked: Sequence[tuple[int, str | None]]) -> Column:
    """What `profile` gives for a short column, from each value's rank and its printed form."""
    filled = [(rank, value) for rank, value in ranked if value is not None]
    counts = Counter(value for _, value in filled)
    ends = (min(filled)[1], max(filled)[1]) if filled else (None, None)
    return described(name, kind, len(ranked) - len(filled), len(counts), ends, _commonest(counts))


def described(
    name: str, kind: str, nulls: int, distinct: int, ends: tuple[str | None, str | None], frequent: list[str]
) -> Column:
    low, high = (end and clip(end, CLIP) for end in ends)
    shown = tuple(clip(value, CLIP) for value in frequent[: FEW if distinct <= FEW else TOP])
    return Column(name=name, type=kind, nulls=nulls, distinct=distinct, low=low, high=high, frequent=shown)


def _commonest(counts: Mapping[str, int]) -> list[str]:
    return heapq.nsmallest(FEW, counts, key=lambda value: (-counts[value], value))


def _count(engine: LoadEngine, source: str, cell: str) -> tuple[int, list[str]]:
    found = engine.run(
        f"WITH counts AS MATERIALIZED (SELECT {cell} AS v, count(*) AS n FROM {source} "
        f"WHERE {cell} IS NOT NULL GROUP BY v) "
        f"SELECT v::VARCHAR, (SELECT count(*) FROM counts) FROM counts ORDER BY n DESC, v LIMIT {FEW}"
    )
    return found[0][1], [value for value, _ in found]


def _estimate(engine: LoadEngine, source: str, cell: str, filled: int) -> tuple[int, list[str]]:
    """Counts exactly within a slice of the hash space, and scales up.

    That is within about 1% for a column of keys, where `approx_count_distinct` can be 20% out,
    and it shows when a column has no duplicates.
    """
    parts = 1 << max(filled // _SLICE_ROWS, 1).bit_length()
    values, rows = engine.run(
        f"SELECT count(DISTINCT h), count(*) FROM (SELECT hash({cell}) AS h FROM {source} "
        f"WHERE {cell} IS NOT NULL) WHERE h & {parts - 1} = 0"
    )[0]
    distinct = filled if values == rows else min(values * parts, filled - 1)
    spread = f"(SELECT {cell} FROM {source} WHERE rowid % {parts * 4 + 1} = 0)"
    found = engine.run(
        f"SELECT {cell}::VARCHAR FROM {spread} WHERE {cell} IS NOT NULL "
        f"GROUP BY {cell} ORDER BY count(*) DESC, {cell} LIMIT {TOP}"
    )
    return max(distinct, _SAMPLE_ROWS // 2), [value for (value,) in found]
