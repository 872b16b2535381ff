"""A family's members -> one stored table, with a type for each column that holds for them all."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from mas.data.load.entries import Entries, Entry
from mas.data.load.family import Family, Found
from mas.data.load.manifest import Manifest
from mas.data.load.names import numbered
from mas.data.load.value_format import Unit
from mas.data.load.widening import common_nested
from mas.data.sources import column_key
from mas.data.sql.quoting import literal, quote
from mas.messages.data import Column

if TYPE_CHECKING:
    from mas.data.load.engine import LoadEngine

_DOUBLE_DIGITS = 15
Origins = dict[str, list[str | None]]


@dataclass(frozen=True)
class SharedColumn:
    """A column of the family."""

    name: str
    owners: dict[int, Column]
    """By the member's place in the family."""
    type: str | None
    """None where the members disagree, so that the text has to be read again."""


def entry(entries: Entries, family: Family) -> Entry:
    columns, added = shared_columns(family.members), origins(family)
    description = [[(member.entry.key, member.place) for member in family.members], added]
    if known := entries.known(description):
        return known
    members = _verbatim(entries, family.members, columns)
    return entries.derived(description, lambda engine: _build(engine, members, columns, added))


def shared_columns(members: Sequence[Found]) -> list[SharedColumn]:
    owners: defaultdict[str, dict[int, Column]] = defaultdict(dict)
    for place, member in enumerate(members):
        theirs = member.part.columns
        for key, column in zip(numbered([column_key(each.name) for each in theirs]), theirs, strict=True):
            owners[key][place] = column
    shared = []
    for own in owners.values():
        filled = {place: column for place, column in own.items() if column.distinct}
        guessed = {column.name in members[place].part.guessed for place, column in filled.items()}
        name = Counter(column.name for column in own.values()).most_common(1)[0][0]
        settled = True not in guessed or (guessed == {True} and len({c.type for c in filled.values()}) == 1)
        settled = settled and len({column.unit for column in filled.values()} - {None}) < 2
        kind = _type(list(filled.values())) if settled else None
        if not kind and all(members[place].file.kind == "parquet" for place in filled):
            kind = common_nested(list(dict.fromkeys(column.type for column in filled.values())))
        shared.append(SharedColumn(name, own, kind))
    return shared


def _type(columns: Sequence[Column]) -> str | None:
    """A type that holds the values of all these columns exactly."""
    types = {column.type for column in columns}
    if len(types) < 2:
        return min(types, default="VARCHAR")
    if types == {"DATE", "TIMESTAMP"}:
        return "TIMESTAMP"
    if types == {"BIGINT", "DOUBLE"}:
        ends = (
            end or "" for column in columns if column.type == "BIGINT" for end in (column.low, column.high)
        )
        return "DOUBLE" if max(map(len, ends)) <= _DOUBLE_DIGITS else None
    scales = [re.fullmatch(r"DECIMAL\([0-9]+,([0-9]+)\)", kind) for kind in types]
    return f"DECIMAL(38,{max(int(scale[1]) for scale in scales if scale)})" if all(scales) else None


def origins(family: Family) -> Origins:
    """The columns that say where a row comes from, with their value for each member."""
    members = family.members
    taken = frozenset.union(*(member.columns for member in members))
    keys = dict.fromkeys(key for member in members for key in member.partition)
    found = {key: [m.partition.get(key) for m in members] for key in keys if column_key(key) not in taken}
    places: Origins = {"file": [str(m.path.relative_to(family.folder)) for m in members]}
    if len({member.file for member in members}) < len(members):
        places["sheet"] = [member.part.section for member in members]
    for wanted, values in places.items():
        name = wanted
        while name in taken or name in map(column_key, found):
            name = f"source_{name}"
        found[name] = values
    return found


def _verbatim(entries: Entries, members: Sequence[Found], columns: Sequence[SharedColumn]) -> list[Found]:
    """The members, read again where a disputed column has lost its text: 1.10 may be a version."""
    again = {}
    for place, member in enumerate(members):
        disputed = (each.owners[place] for each in columns if not each.type and place in each.owners)
        names = tuple(column.name for column in disputed if column.type != "VARCHAR")
        if names and member.file.kind != "parquet":
            again[place] = replace(member.file, verbatim=names)
    result = list(members)
    for place, found in zip(again, entries.of(list(again.values())), strict=True):
        if isinstance(found, Entry) and _outline(found) == _outline(members[place].entry):
            result[place] = replace(members[place], entry=found)
    return result


def _outline(entry: Entry) -> object:
    return [(part.rows, [column.name for column in part.columns]) for part in entry.manifest.parts]


def _build(
    engine: "LoadEngine", members: Sequence[Found], columns: Sequence[SharedColumn], origins: Origins
) -> tuple[Manifest, Path]:
    from mas.data.load.ingest import storing
    from mas.data.load.raw import SAMPLE_ROWS, Label, Raw

    types = [column.type for column in columns]
    declared = ", ".join(f"c{index} {kind or 'VARCHAR'}" for index, kind in enumerate(types))
    added = ", ".join(
        f"{_list(values)}[member + 1] AS c{index}"
        for index, values in enumerate(origins.values(), len(types))
    )
    types += [None if any(name in member.partition for member in members) else "VARCHAR" for name in origins]
    disputed = ", ".join("NULL" if kind else f"c{index}" for index, kind in enumerate(types))
    with storing(engine, sum(member.file.size for member in members)) as store:
        engine.run(f"CREATE OR REPLACE TABLE pieces ({declared}, member INTEGER)")
        order = "" if _gather(engine, members, columns) else "ORDER BY member, rowid"
        source = f"(SELECT *, {added} FROM (FROM pieces {order}))"
        raw = Raw(
            [*(column.name for column in columns), *origins],
            source,
            [] if all(types) else engine.run(f"SELECT {disputed} FROM {source} LIMIT {SAMPLE_ROWS}"),
            typed_by_hand=True,
            native={index for index, kind in enumerate(types) if kind},
            units={index: _unit(column) for index, column in enumerate(columns)},
            prefers_comma=all(member.part.prefers_comma for member in members),
        )
        meanings = {c.name: own.description for c in columns for own in c.owners.values() if own.description}
        notes = tuple(note for note in members[0].part.notes if all(note in m.part.notes for m in members))
        store.add(raw, Label(descriptions=meanings, notes=notes, notices=list(warnings(members, columns))))
        engine.run("DROP TABLE pieces")
    return store.manifest(), store.path


def _unit(column: SharedColumn) -> Unit:
    units = [Unit(own.unit, own.written) for own in column.owners.values() if own.unit or own.written]
    if len({each.unit for each in units}) != 1:
        return Unit()
    return Counter(units).most_common(1)[0][0]


def warnings(members: Sequence[Found], columns: Sequence[SharedColumn]) -> Iterator[str]:
    for column in columns:
        if lacking := len(members) - len(column.owners):
            yield f'column "{column.name}" is not in {lacking:,} of the {len(members):,} tables, so is NULL'
    contents = [(member.entry.key, member.place) for member in members if member.part.rows]
    if repeated := len(contents) - len(set(contents)):
        yield f"{repeated:,} of the files are exact copies of others, so their rows count twice"


def _gather(engine: "LoadEngine", members: Sequence[Found], columns: Sequence[SharedColumn]) -> bool:
    """Copy the members' rows into `pieces`, and say whether they came in the members' order."""
    databases: defaultdict[Path, list[int]] = defaultdict(list)
    for place, member in enumerate(members):
        assert member.entry.database
        databases[member.entry.database].append(place)
    for database, places in databases.items():
        engine.run(f"ATTACH {literal(str(database))} AS piece (READ_ONLY)")
        try:
            for query in _copies(members, places, columns):
                engine.run(f"INSERT INTO pieces {query}")
        finally:
            engine.run("DETACH piece")
    order = [place for places in databases.values() for place in places]
    return order == sorted(order) and all(member.part.slot is None for member in members)


def _copies(
    members: Sequence[Found], places: Sequence[int], columns: Sequence[SharedColumn]
) -> Iterator[str]:
    """Queries for the members at `places`. Those of a batch that have the same columns need only one."""
    from mas.data.load import batch

    batched: defaultdict[str, list[int]] = defaultdict(list)
    for place in places:
        part = members[place].part
        names = [column.name for column in part.columns]
        cells = dict(
            zip(names, map(quote, names) if part.slot is None else batch.cells(part.columns), strict=True)
        )
        own = (column.owners.get(place) for column in columns)
        selected = ", ".join(cells[column.name] if column and column.distinct else "NULL" for column in own)
        if part.slot is None:
            yield f"SELECT {selected}, {place} FROM piece.{part.stored_as}"
        else:
            batched[selected].append(place)
    for selected, alike in batched.items():
        slots = [members[place].part.slot for place in alike]
        yield (
            f"SELECT {selected}, member FROM (SELECT unnest(lines) AS line, member FROM piece.{batch.TABLE} "
            f"JOIN (SELECT unnest({slots}) AS slot, unnest({alike}) AS member) USING (slot))"
        )


def _list(values: Sequence[str | None]) -> str:
    return f"""from_json({literal(json.dumps(values))}, '["VARCHAR"]')"""
