"""A family of Parquet files -> one scan of them all."""

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote

from mas.data.load import parquet_profile, union
from mas.data.load.entries import Entries, Entry
from mas.data.load.family import Family, Found
from mas.data.load.manifest import Manifest, Part
from mas.data.load.union import Origins, SharedColumn
from mas.data.scans import FILE, FileGroup, Scan, listed
from mas.data.sql.quoting import literal, quote
from mas.errors import DataError
from mas.messages.base import digest
from mas.messages.data import Column, Notice

if TYPE_CHECKING:
    from mas.data.load.engine import LoadEngine


def entry(entries: Entries, family: Family) -> Entry:
    """As `union.entry`, which is left for mixed kinds of file, and for types that only text reconciles."""
    scans = [member.entry.scan for member in family.members if member.entry.scan]
    if len(scans) == len(family.members):
        columns = union.shared_columns(_comparable(entries, family.members))
        if scans[0].account or all(column.type for column in columns):
            return _scanned(entries, family, columns)
    if any(scan.account for scan in scans):
        raise DataError("some are read in S3, and others were fetched")
    return union.entry(entries, replace(family, members=tuple(_copied(entries, family.members))))


def _copied(entries: Entries, members: Sequence[Found]) -> Iterator[Found]:
    for member in members:
        [found] = entries.of([member.file]) if member.entry.scan else [member.entry]
        if isinstance(found, str):
            raise DataError(found)
        yield replace(member, entry=found)


def _comparable(entries: Entries, members: Sequence[Found]) -> list[Found]:
    """Where types differ, it matters which columns are empty and how large their numbers are."""
    pairs = {(column.name.casefold(), column.type) for member in members for column in member.part.columns}
    agreed = len(pairs) == len({name for name, _ in pairs})
    if not agreed:
        return [replace(m, entry=parquet_profile.from_footer(entries, m.entry)) for m in members]
    filled: dict[tuple[Column, ...], Manifest] = {}
    for member in members:
        if (own := member.part.columns) not in filled:
            columns = tuple(column.model_copy(update={"distinct": 1}) for column in own)
            filled[own] = Manifest(parts=(member.part.model_copy(update={"columns": columns}),), notices=())
    return [replace(m, entry=replace(m.entry, manifest=filled[m.part.columns])) for m in members]


def _scanned(entries: Entries, family: Family, columns: Sequence[SharedColumn]) -> Entry:
    members, origins = family.members, union.origins(family)
    added, cells = _origins(entries, family, origins)
    own = [member.entry.scan.groups[0] for member in members if member.entry.scan]
    groups = []
    for _, run in itertools.groupby(
        range(len(own)), lambda n: (own[n].cells, members[n].part.columns, own[n].stored_as)
    ):
        places = list(run)
        first = places[0]
        names = [column.name for column in members[first].part.columns]
        selected: list[str] = []
        stored_as: list[str | None] = []
        for column in columns:
            place = names.index(column.owners[first].name) if first in column.owners else None
            cell = "NULL" if place is None else own[first].cells[place].partition(" AS ")[0]
            selected.append(f"CAST({cell} AS {column.type or 'VARCHAR'}) AS {quote(column.name)}")
            stored_as.append(None if place is None else own[first].stored_as[place])
        locations, rows = zip(*((*own[n].locations, *own[n].rows) for n in places), strict=True)
        groups.append(FileGroup(locations, rows, (*selected, *cells), tuple(stored_as)))
    shared = (Column(name=column.name, type=column.type or "VARCHAR") for column in columns)
    part = Part(stored_as="", rows=sum(member.part.rows for member in members), columns=(*shared, *added))
    notices = tuple(Notice(kind="warning", text=f"{text}.") for text in union.warnings(members, columns))
    key = digest([[member.entry.key for member in members], origins])
    scan = members[0].entry.scan
    return Entry(
        key,
        Manifest(parts=(part,), notices=notices),
        None,
        Scan(tuple(groups), scan.account if scan else None),
    )


def _origins(entries: Entries, family: Family, origins: Origins) -> tuple[list[Column], list[str]]:
    """The columns, and SQL that makes each of the file's name alone, so that a filter on it skips files."""
    members = family.members
    *keys, file = origins
    start = len(members[0].file.location) - len(origins[file][0] or "") + 1
    path = f"substr({FILE}, {start - sum(len(part) + 1 for part in family.folder.parts)})"
    rows = [member.part.rows for member in members]
    columns, cells = [], []
    for key, (kind, values) in zip(keys, _typed(entries, [origins[key] for key in keys]), strict=True):
        written = {
            name
            for m in members
            for part in m.path.parent.parts
            if unquote(name := part.partition("=")[0]) == key
        }
        pattern = rf"^(?:.*/)?((?:{'|'.join(map(re.escape, sorted(written)))})=[^/]*)/"
        folders = (found[1] if (found := re.match(pattern, m.file.source)) else "" for m in members)
        by_folder = dict(zip(folders, values, strict=True))
        folder = f"regexp_extract(replace({path}, '\\', '/'), {literal(pattern)}, 1)"
        place = f"list_position({listed(list(by_folder))}, {folder})"
        cells.append(f"({listed(list(by_folder.values()))}::{kind}[])[{place}] AS {quote(key)}")
        columns.append(parquet_profile.of_constants(key, kind, values, rows))
    cells.append(f"replace(substr({FILE}, {start}), '\\', '/') AS {quote(file)}")
    return [*columns, parquet_profile.of_constants(file, "VARCHAR", origins[file], rows)], cells


def _typed(entries: Entries, keys: Sequence[Sequence[str | None]]) -> list[tuple[str, list[str | None]]]:
    """The type and values of each partition key, read as a column of any other file would be."""
    rows = list(zip(*keys, strict=True))

    def build(engine: "LoadEngine") -> tuple[Manifest, Path]:
        from mas.data.load.convert import Conversion
        from mas.data.load.raw import SAMPLE_ROWS, Raw

        cells = [f"c{place}" for place in range(len(keys))]
        lists = ", ".join(
            f"unnest({listed(key)}::VARCHAR[]) AS {cell}" for key, cell in zip(keys, cells, strict=True)
        )
        with engine.reading(None):
            Conversion(Raw(cells, f"(SELECT {lists})", rows[:SAMPLE_ROWS], typed_by_hand=True)).write(
                engine, "keys"
            )
            kinds = [kind for _, kind, *_ in engine.run("DESCRIBE keys")]
            found = engine.run("SELECT COLUMNS(*)::VARCHAR FROM keys")
            engine.run("DROP TABLE keys")
        return Manifest(parts=(), notices=(), values=tuple(zip(kinds, *found, strict=True))), engine.empty()

    typed = entries.derived(["partition keys", rows], build).manifest.values if keys else ()
    return [(kind or "VARCHAR", values) for kind, *values in typed]
