"""The tables that the settings list and the role may read, from the system catalogues."""

from collections import defaultdict

from mas.config.data import DatabaseSettings
from mas.data.backends.postgres import types
from mas.data.backends.postgres.dialect import POSTGRES
from mas.data.backends.server.dialect import PROFILED_ROWS
from mas.data.backends.server.structure import Relation, check_listed, team_names
from mas.data.sql.cursor import Cursor
from mas.data.sql.quoting import literal
from mas.messages.data import Column, Join, Table

# The last column changes with the definition and the policies, and for a small table with any write.
# The server counts a partitioned table's writes under its partitions.
# A partition is left out unless it is listed, since its parent's policies do not hold for it.
_RELATIONS = """
SELECT c.oid::int8, n.nspname::text, c.relname::text, pg_table_is_visible(c.oid), c.relispartition,
    obj_description(c.oid, 'pg_class'), c.relrowsecurity AND NOT row_security_active(c.oid),
    concat_ws(' ', c.oid, c.relfilenode, row_security_active(c.oid),
        ARRAY(SELECT xmin::text FROM pg_policy WHERE polrelid = c.oid ORDER BY oid),
        ARRAY(SELECT xmin::text FROM pg_rewrite WHERE ev_class = c.oid ORDER BY oid),
        CASE WHEN c.reltuples <= {small} THEN pg_stat_get_tuples_inserted(c.oid)
            + pg_stat_get_tuples_updated(c.oid) + pg_stat_get_tuples_deleted(c.oid) END,
        CASE WHEN c.relhassubclass THEN (
            WITH RECURSIVE parts(id) AS (
                SELECT inhrelid FROM pg_inherits WHERE inhparent = c.oid
                UNION SELECT inhrelid FROM pg_inherits JOIN parts ON inhparent = id)
            SELECT concat_ws(' ', sum(p.relfilenode::int8),
                CASE WHEN sum(greatest(p.reltuples, 0)) FILTER (WHERE p.relkind <> 'p') <= {small}
                    THEN sum(pg_stat_get_tuples_inserted(id)
                        + pg_stat_get_tuples_updated(id) + pg_stat_get_tuples_deleted(id)) END)
            FROM parts JOIN pg_class p ON p.oid = id) END)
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


def read(
    cursor: Cursor, settings: DatabaseSettings, known: dict[int, types.Type]
) -> tuple[list[Relation], list[Join], list[str]]:
    """Also the names of those that show rows which row-level security should hide."""
    schemas = ", ".join(map(literal, settings.schemas))
    found = cursor.rows(_RELATIONS.format(schemas=schemas, small=PROFILED_ROWS))
    check_listed(settings.tables, [row[1:3] for row in found])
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
    names = dict(
        zip((row[0] for row in found), team_names([row[1:3] for row in found], POSTGRES), strict=True)
    )
    for oid, schema, own_name, visible, _, comment, _, version in found:
        described = tuple(Column(name=c, type=types.named(kind, known)) for c, kind, _, _ in columns[oid])
        relations[oid] = Relation(
            (schema, own_name),
            direct=visible and names[oid] == own_name,
            table=Table(name=names[oid], source=f"{schema}.{own_name}", digest="", rows=0, columns=described),
            ungranted=frozenset(c for c, _, granted, _ in columns[oid] if not granted),
            comments={"": comment, **{c: text for c, _, _, text in columns[oid]}},
            version=version,
        )
    joins = [
        Join(table=names[child], column=column, to_table=names[parent], to_column=key, declared=True)
        for child, column, parent, key in cursor.rows(_KEYS.format(oids=oids))
    ]
    return list(relations.values()), joins, [names[row[0]] for row in found if row[6] or row[0] in open_views]
