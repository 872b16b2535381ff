"""Profiles of Parquet that is read in place: whole if it is small, and else from footers and a sample."""

import bisect
import itertools
import math
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING

from mas.data.load.entries import Entries, Entry
from mas.data.load.manifest import Manifest, Part
from mas.data.scans import Scan, explained, listed
from mas.data.sources import StoredTable, column_key
from mas.errors import DataError
from mas.messages.data import Column, Notice, Table

if TYPE_CHECKING:
    from mas.data.load.engine import LoadEngine

WHOLE_CELLS = 5_000_000
"""A table with no more is profiled from all its rows."""
SAMPLE_ROWS = 65_536
_SLICES = 32
_WHOLE_MEMBERS = 64
_RANGED = ("BIGINT", "UBIGINT", "DOUBLE", "DECIMAL", "DATE", "TIME")
_Footers = dict[tuple[str, str], tuple[int | None, str | None, str | None]]
"""By file and column: how many values are NULL, the least and the greatest."""


def profiled(stored: Sequence[StoredTable]) -> tuple[dict[str, Table], list[Notice]]:
    """Those of the tables that are read in place, by name. Their profiles are kept in the cache."""
    scanned = {each.table.name: each for each in stored if each.scan}
    members = {name for each in scanned.values() for name in each.table.members}
    tables: dict[str, Table] = {}
    notices = []
    with ExitStack() as cleanup:
        for each in (each for name, each in scanned.items() if name not in members):
            group = [each, *(scanned[name] for name in each.table.members)]
            where = {"sources": (each.table.source,), "tables": (each.table.name,)}
            try:
                parts = _parts(Entries(cleanup), group)
            except DataError as error:
                cause = re.split(r"""(?<!\w)['"]""", explained(str(error)))[0].strip(" :.")
                notices.append(Notice(kind="warning", text=f"it could not be profiled: {cause}.", **where))
                continue
            sampled = not _is_small(each.table)
            for own, part in zip(group, parts, strict=True):
                rough = sampled or (own is not each and len(group) > _WHOLE_MEMBERS)
                tables[own.table.name] = own.table.model_copy(
                    update={"columns": part.columns, "sampled": rough}
                )
            if sampled:
                text = "its common values and its numbers of distinct values are from a sample."
                notices.append(Notice(kind="routine", text=text, **where))
    return tables, notices


def from_footer(entries: Entries, entry: Entry) -> Entry:
    """One file's, with the NULLs and ranges that it declares."""
    [part], scan = entry.manifest.parts, entry.scan
    assert scan

    def build(engine: "LoadEngine") -> tuple[Manifest, Path]:
        with engine.reading(scan.account):
            columns = _declared(part.columns, scan, _footers(engine, scan), {})
        return Manifest(parts=(part.model_copy(update={"columns": columns}),), notices=()), engine.empty()

    return replace(entry, manifest=entries.derived(["footer", entry.key], build).manifest)


def of_constants(name: str, kind: str, values: Sequence[str | None], rows: Sequence[int]) -> Column:
    """A column that has one value for all the rows of a file."""
    from mas.data.load.profile import described

    counts: Counter[str] = Counter()
    for value, count in zip(values, rows, strict=True):
        if value is not None and count:
            counts[value] += count
    frequent = sorted(counts, key=lambda value: (-counts[value], value))
    return described(name, kind, sum(rows) - counts.total(), len(counts), _ends(kind, list(counts)), frequent)


def _is_small(table: Table) -> bool:
    return table.rows * len(table.columns) <= WHOLE_CELLS


def _parts(entries: Entries, group: Sequence[StoredTable]) -> tuple[Part, ...]:
    """A table, and then its members."""
    (table, scan), *members = [(each.table, each.scan) for each in group if each.scan]

    def build(engine: "LoadEngine") -> tuple[Manifest, Path]:
        small = _is_small(table)
        with engine.reading(scan.account):
            footers = {} if small and len(group) <= _WHOLE_MEMBERS else _footers(engine, scan)
            found = [_counted(engine, scan.sql)[1] if small else _estimated(engine, table, scan, footers)]
            family = {column_key(column.name): column for column in found[0]}
            for member, own in members:
                whole = small and len(group) <= _WHOLE_MEMBERS
                found.append(
                    _counted(engine, own.sql)[1] if whole else _declared(member.columns, own, footers, family)
                )
        parts = tuple(Part(stored_as="", rows=0, columns=columns) for columns in found)
        return Manifest(parts=parts, notices=()), engine.empty()

    return entries.derived(
        ["profile", WHOLE_CELLS, [each.table.digest for each in group]], build
    ).manifest.parts


def _counted(engine: "LoadEngine", sql: str) -> tuple[int, tuple[Column, ...]]:
    from mas.data.load.profile import profile

    engine.run(f"CREATE OR REPLACE TEMP TABLE sample AS {sql}")
    return profile(engine, "sample")


def _estimated(engine: "LoadEngine", table: Table, scan: Scan, footers: _Footers) -> tuple[Column, ...]:
    seen, sampled = _counted(engine, _sample(scan, min(SAMPLE_ROWS, WHOLE_CELLS // len(table.columns))))
    stored = len(scan.groups[0].stored_as)
    columns = []
    for place, column in enumerate(sampled[:stored]):
        nulls, low, high = _figures(column.type, place, scan, footers)
        if nulls is None:
            nulls = min(column.nulls * table.rows // max(seen, 1), table.rows - 1)
        distinct = _distinct(seen - column.nulls, column.distinct, table.rows - nulls)
        if column.type == "BIGINT" and low and high:
            distinct = min(distinct, int(high) - int(low) + 1)
        columns.append(
            column.model_copy(update={"nulls": nulls, "distinct": distinct, "low": low, "high": high})
        )
    return (*columns, *table.columns[stored:])


def _sample(scan: Scan, rows: int) -> str:
    """Slices at even steps through the table. Each costs about one row group."""
    files = [
        (g, location, count) for g in scan.groups for location, count in zip(g.locations, g.rows, strict=True)
    ]
    ends = list(itertools.accumulate(count for *_, count in files))
    length, slices = max(1, rows // _SLICES), []
    for first in sorted({(ends[-1] - length) * step // (_SLICES - 1) for step in range(_SLICES)}):
        place = bisect.bisect_right(ends, first)
        group, location, count = files[place]
        start = first - (ends[place] - count)
        # A file may have a column of its own by that name.
        taken = "file_row_number" in (str(name).lower() for name in group.stored_as)
        within = (
            f"OFFSET {start}" if taken else f"WHERE file_row_number BETWEEN {start} AND {start + length - 1}"
        )
        slices.append(f"({group.query([location])} {within} LIMIT {length})")
    return " UNION ALL ".join(slices)


def _distinct(seen: int, found: int, filled: int) -> int:
    """How many equally common values would show `found` different ones in `seen` draws."""
    if not found or found == seen:
        return filled if found else min(filled, 1)
    if found < seen / 8:
        return found
    counts = range(found, max(filled, found + 1))
    place = bisect.bisect_left(counts, float(found), key=lambda count: -count * math.expm1(-seen / count))
    return counts[min(place, len(counts) - 1)]


def _declared(
    columns: Sequence[Column], scan: Scan, footers: _Footers, family: dict[str, Column]
) -> tuple[Column, ...]:
    """One file's columns. Each is taken to have as many values as it can of its family's."""
    found = []
    for place, column in enumerate(columns):
        nulls, low, high = _figures(column.type, place, scan, footers)
        filled = sum(scan.groups[0].rows) - (nulls or 0)
        like = family.get(column_key(column.name))
        distinct = min(filled, like.distinct) if like else filled
        found.append(
            column.model_copy(update={"nulls": nulls or 0, "distinct": distinct, "low": low, "high": high})
        )
    return tuple(found)


def _footers(engine: "LoadEngine", scan: Scan) -> _Footers:
    """A figure is known only if every row group declares it."""
    empty = "stats_null_count = row_group_num_rows OR row_group_num_rows = 0"
    ends = ", ".join(
        f"CASE WHEN bool_and(coalesce({end} IS NOT NULL OR {empty}, false)) THEN "
        f"first({end} ORDER BY "
        f"TRY_CAST({end} AS DOUBLE) {way}, TRY_CAST({end} AS HUGEINT) {way}, {end} {way}) "
        f"FILTER ({end} IS NOT NULL) END"
        for end, way in (
            ("coalesce(stats_min_value, stats_min)", "ASC"),
            ("coalesce(stats_max_value, stats_max)", "DESC"),
        )
    )
    found = engine.run(
        "SELECT file_name, path_in_schema, CASE WHEN count(stats_null_count) = count(*) "
        f"THEN sum(stats_null_count) END, {ends} "
        f"FROM parquet_metadata({listed(scan.locations)}) GROUP BY 1, 2"
    )
    return {(file, column): (nulls, low, high) for file, column, nulls, low, high in found}


def _figures(
    kind: str, place: int, scan: Scan, footers: _Footers
) -> tuple[int | None, str | None, str | None]:
    """A column's NULLs and range over all the files, as far as they declare them."""
    nulls: list[int | None] = []
    ends: list[str | None] = []
    for group in scan.groups:
        name = group.stored_as[place]
        for location, rows in zip(group.locations, group.rows, strict=True):
            missing, *own = (
                footers.get((location, name), (None, None, None)) if name and rows else (rows, None, None)
            )
            nulls.append(missing)
            ends += own if missing != rows else ()
    known = [end for end in ends if end is not None]
    ranged = kind.startswith(_RANGED) and not kind.endswith("]") and len(known) == len(ends)
    return None if None in nulls else sum(filter(None, nulls)), *_ends(kind, known if ranged else [])


def _ends(kind: str, values: Sequence[str]) -> tuple[str | None, str | None]:
    order = Decimal if kind.startswith(("BIGINT", "UBIGINT", "HUGEINT", "DOUBLE", "DECIMAL")) else str
    values = [value for value in values if order is str or "nan" not in value]
    return (min(values, key=order), max(values, key=order)) if values else (None, None)
