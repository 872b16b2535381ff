"""Relations from the rows of a standard `information_schema`."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from mas.config.data import DatabaseSettings
from mas.data.backends.server.dialect import ServerDialect
from mas.data.backends.server.structure import Relation, check_listed, spellings, team_names
from mas.messages.data import Column, Table

Path = tuple[str, ...]


class ColumnRow(NamedTuple):
    table: Path
    name: str
    kind: str
    comment: str | None
    granted: bool = True


class TableRow(NamedTuple):
    comment: str | None = None
    version: str = ""


def relations(
    columns: Iterable[ColumnRow],
    tables: Mapping[Path, TableRow],
    schemas: Sequence[Path],
    settings: DatabaseSettings,
    dialect: ServerDialect,
) -> list[Relation]:
    """The first of the `schemas` is where the server looks for a bare name."""
    found = defaultdict(list)
    for column in columns:
        found[column.table].append(column)
    paths = [path for path, own in found.items() if path[:-1] in schemas and any(c.granted for c in own)]
    check_listed(settings.tables, paths)
    paths = [path for path in paths if settings.tables is None or spellings(path) & set(settings.tables)]
    paths.sort(key=lambda path: (schemas.index(path[:-1]), path))
    made = []
    for path, name in zip(paths, team_names(paths, dialect), strict=True):
        own, (comment, version) = found[path], tables.get(path, TableRow())
        described = tuple(Column(name=column.name, type=column.kind) for column in own)
        made.append(
            Relation(
                path,
                direct=path == (*schemas[0], name),
                table=Table(name=name, source=".".join(path), digest="", rows=0, columns=described),
                comments={"": comment or "", **{column.name: column.comment or "" for column in own}},
                ungranted=frozenset(column.name for column in own if not column.granted),
                version=version,
            )
        )
    return made
