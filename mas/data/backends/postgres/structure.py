"""The tables that the settings list and the role may read, from the system catalogues."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from mas.config.data import DatabaseSettings
from mas.data.backends.postgres import types
from mas.data.backends.postgres.dialect import NAME_BYTES
from mas.data.sql.cursor import Cursor
from mas.data.sql.quoting import literal, quote
from mas.errors import ConfigError
from mas.messages.data import Column, Join, Table

# A partition is left out unless it is listed, since its parent's policies do not hold for it.
_RELATIONS = """
SELECT c.oid::int8, n.nspname::text, c.relname::text, pg_table_is_visible(c.oid), c.relispartition,
    obj_description(c.oid, 'pg_class'), c.relrowsecurity AND NOT row_security_active(c.oid)
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE n.nspname IN ({schemas}) AND c.relkind IN ('r', 'p', 'v', 'm', 'f')
    AND has_schema_privilege(n.oid, 'USAGE') AND has_any_column_privilege(c.oid, 'SELECT')
    AND NOT EXISTS (
        SELECT FROM pg_depend d
        WHERE d.classid = 'pg_class'::regclass AND d.objid = c.oid AND d.deptype = 'e')
ORDER BY 4 DESC, 2, 3"""
_COLUMNS = """
SELECT attrelid::int8, attname::text, atttypid::int8, has_column_privilege(attrelid, attnum, 'SELECT'),
    col_description(attrelid, attnum)
FROM pg_attribute WHERE attrelid IN ({oids}) AND attnum > 0 AND NOT attisdropped ORDER BY attrelid, attnum"""
_KEYS = """
SELECT k.conrelid::int8, a.attname::text, k.confrelid::int8, b.attname::text
FROM pg_constraint k
JOIN pg_attribute a ON a.attrelid = k.conrelid AND a.attnum = k.conkey[1]
JOIN pg_attribute b ON b.attrelid = k.confrelid AND b.attnum = k.confkey[1]
WHERE k.contype = 'f' AND cardinality(k.conkey) = 1 AND k.conrelid IN ({oids}) AND k.confrelid IN ({oids})
ORDER BY k.conrelid, a.attnum"""
# The views through which a protected table is read with the rights of an owner whom no policy binds.
_OPEN_VIEWS = """
WITH RECURSIVE reads(top, view, relation) AS (
    SELECT oid, 0::oid, oid FROM pg_class WHERE oid IN ({oids})
    UNION
    SELECT top, relation, d.refobjid FROM reads
    JOIN pg_rewrite w ON w.ev_class = relation
    JOIN pg_depend d ON d.classid = 'pg_rewrite'::regclass AND d.objid = w.oid
        AND d.refclassid = 'pg_class'::regclass AND d.refobjid <> relation)
SELECT DISTINCT top::int8 FROM reads
JOIN pg_class t ON t.oid = relation AND t.relrowsecurity
JOIN pg_class v ON v.oid = view JOIN pg_roles o ON o.oid = v.relowner
WHERE v.relkind = 'm' OR (
    coalesce(v.reloptions::text, '') !~* 'security_invoker=(t|on|y|1)' AND (
        o.rolsuper OR o.rolbypassrls
        OR (pg_has_role(o.oid, t.relowner, 'USAGE') AND NOT t.relforcerowsecurity)))
"""


@dataclass(frozen=True)
class Relation:
    schema: str
    own_name: str
    direct: bool
    """Whether the server takes the team's name for it, without a schema, to mean this relation."""
    table: Table
    """Not yet profiled, and with the columns that are not granted."""
    ungranted: frozenset[str]
    comments: dict[str, str]
    """By column, and under the empty name the table's own."""
    unprotected: bool
    """It shows rows that row-level security should hide."""

    @property
    def step(self) -> str:
        """Gives the relation the team's name for it."""
        columns = ", ".join(quote(c.name) for c in self.table.columns if c.name not in self.ungranted)
        stored = f"{quote(self.schema)}.{quote(self.own_name)}"
        return f"{quote(self.table.name)} AS NOT MATERIALIZED (SELECT {columns} FROM {stored})"


def read(
    cursor: Cursor, settings: DatabaseSettings, known: dict[int, types.Type]
) -> tuple[list[Relation], list[Join]]:
    found = cursor.rows(_RELATIONS.format(schemas=", ".join(map(literal, settings.schemas))))
    for listed in settings.tables or ():
        if not any(listed in (name, f"{schema}.{name}") for _, schema, name, *_ in found):
            raise ConfigError(
                f"bad setting database.tables: the role can read no {listed} in the listed schemas"
            )
    found = [
        row
        for row in found
        if (not row[4] if settings.tables is None else {row[2], f"{row[1]}.{row[2]}"} & set(settings.tables))
    ]
    oids = ", ".join(str(oid) for oid, *_ in found) or "0"
    columns = defaultdict(list)
    for oid, *column in cursor.rows(_COLUMNS.format(oids=oids)):
        columns[oid].append(column)
    open_views = {oid for (oid,) in cursor.rows(_OPEN_VIEWS.format(oids=oids))}
    relations: dict[int, Relation] = {}
    taken: set[str] = set()
    for oid, schema, own_name, visible, _, comment, bypassed in found:
        name = next(name for name in _names(schema, own_name) if name.lower() not in taken)
        taken.add(name.lower())
        described = tuple(Column(name=c, type=types.named(kind, known)) for c, kind, _, _ in columns[oid])
        comments = {"": comment, **{c: text for c, _, _, text in columns[oid]}}
        relations[oid] = Relation(
            schema,
            own_name,
            direct=visible and name == own_name,
            table=Table(name=name, source=f"{schema}.{own_name}", digest="", rows=0, columns=described),
            ungranted=frozenset(c for c, _, granted, _ in columns[oid] if not granted),
            comments={c: " ".join(text.split()) for c, text in comments.items() if text},
            unprotected=bypassed or oid in open_views,
        )
    names = {oid: relation.table.name for oid, relation in relations.items()}
    joins = [
        Join(table=names[child], column=column, to_table=names[parent], to_column=key, declared=True)
        for child, column, parent, key in cursor.rows(_KEYS.format(oids=oids))
    ]
    return list(relations.values()), joins


def knowledge(relations: Sequence[Relation], shown: Sequence[Table]) -> str:
    """The comments on the tables and on their `shown` columns, as Markdown."""
    sections = []
    for relation, table in zip(relations, shown, strict=True):
        said = relation.comments
        lines = [f"- {said['']}"] if "" in said else []
        lines += [f"- **{c.name}**: {said[c.name]}" for c in table.columns if c.name in said]
        if lines:
            sections.append("\n".join([f"### {table.name}", *lines, ""]))
    return "\n".join(sections)


def _names(schema: str, name: str) -> Iterator[str]:
    yield name
    prefixed = f"{schema}_{name}".encode()[: NAME_BYTES - 4].decode(errors="ignore")
    yield prefixed
    yield from (f"{prefixed}_{n}" for n in range(2, 1000))
