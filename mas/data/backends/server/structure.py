"""The tables that the settings list and the user may read."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from mas.data.backends.server.dialect import ServerDialect
from mas.data.sql.quoting import quote
from mas.data.sql.scopes import Tables
from mas.data.sql.syntax import Query
from mas.errors import ConfigError
from mas.messages.data import Join, Table


@dataclass(frozen=True)
class Relation:
    path: tuple[str, ...]
    """Its full name in the server."""
    direct: bool
    """Whether the server takes the team's name for it, without a schema, to mean this relation."""
    table: Table
    """Not yet profiled, and with the columns that are not granted."""
    comments: dict[str, str] = field(default_factory=dict)
    """By column, and under the empty name the table's own."""
    ungranted: frozenset[str] = frozenset()
    version: str = ""
    """A kept profile is dropped when this changes."""

    def step(self, dialect: ServerDialect) -> str:
        """Gives the relation the team's name for it."""
        columns = ", ".join(quote(c.name) for c in self.table.columns if c.name not in self.ungranted)
        stored = ".".join(map(quote, self.path))
        return f"{quote(self.table.name)} AS {dialect.inlined}(SELECT {columns} FROM {stored})"


class Guard(Protocol):
    def admit(self, query: Query, tables: Tables) -> tuple[str, ...]:
        """The names of the tables that an acceptable query reads."""


class Structure(NamedTuple):
    identity: Sequence[object]
    """All that decides which rows are seen. Profiles and memory are kept under its digest."""
    relations: Sequence[Relation]
    joins: Sequence[Join]
    firewall: Guard
    warnings: Sequence[str] = ()


def spellings(path: Sequence[str]) -> set[str]:
    """The ways in which the settings may list a table."""
    return {".".join(path[start:]) for start in range(len(path))}


def check_listed(listed: Sequence[str] | None, paths: Sequence[Sequence[str]]) -> None:
    known = {name for path in paths for name in spellings(path)}
    if missing := [name for name in listed or () if name not in known]:
        raise ConfigError(
            f"bad setting database.tables: the role can read no {missing[0]} in the listed schemas"
        )


def team_names(paths: Sequence[Sequence[str]], dialect: ServerDialect) -> Iterator[str]:
    """Unique whatever the case. Of two tables with one name, the later takes its schema's before it."""
    taken: set[str] = set()
    for *_, schema, own in paths:
        prefixed = f"{schema}_{own}".encode()[: dialect.name_bytes - 4].decode(errors="ignore")
        name, number = own, 1
        while name.lower() in taken:
            name, number = prefixed if number == 1 else f"{prefixed}_{number}", number + 1
        taken.add(name.lower())
        yield name


def knowledge(relations: Sequence[Relation], shown: Sequence[Table]) -> str:
    """The comments on the tables and on their `shown` columns, as Markdown."""
    sections = []
    for relation, table in zip(relations, shown, strict=True):
        said = {column: " ".join(text.split()) for column, text in relation.comments.items() if text}
        lines = [f"- {said['']}"] if "" in said else []
        lines += [f"- **{c.name}**: {said[c.name]}" for c in table.columns if c.name in said]
        if lines:
            sections.append("\n".join([f"### {table.name}", *lines, ""]))
    return "\n".join(sections)
