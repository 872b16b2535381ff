"""Extensions that own a column's type. Their operators work only while their schema is on the search path.

Off the path, a comparison of `citext` falls back to that of `text` without a word, and gives other rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from mas.data.sql.cursor import Cursor
from mas.data.sql.quoting import literal

# The columns of unlisted tables count too, since a view or a policy may call a function that reads them.
_SCHEMAS = """
WITH RECURSIVE used(type) AS (
    SELECT atttypid FROM pg_attribute JOIN pg_class c ON c.oid = attrelid
    WHERE relkind IN ('r', 'p', 'v', 'm', 'f', 'c') AND NOT attisdropped
    UNION
    SELECT greatest(typbasetype, typelem) FROM used JOIN pg_type t ON t.oid = type)
SELECT nspname::text, bool_and(has_schema_privilege(n.oid, 'USAGE')) FROM used
JOIN pg_type t ON t.oid = type AND typtype = 'b' JOIN pg_namespace n ON n.oid = typnamespace
JOIN pg_depend d ON d.classid = 'pg_type'::regclass AND d.objid = type AND d.deptype = 'e'
WHERE nspname <> 'pg_catalog' GROUP BY 1 ORDER BY 1"""
# The names that only those schemas bring within reach, and that are no extension's.
_OTHER_NAMES = """
SELECT {prefix}name::text FROM {catalog} o JOIN pg_namespace n ON n.oid = {prefix}namespace
LEFT JOIN pg_depend d ON d.classid = '{catalog}'::regclass AND d.objid = o.oid AND d.deptype = 'e'
WHERE nspname = ANY(current_schemas(true))
GROUP BY 1 HAVING bool_and(d.objid IS NULL AND nspname IN ({schemas}))"""


@dataclass(frozen=True)
class Unlisted:
    """What else lies in the schemas that are on the path only for their extensions."""

    types: frozenset[str] = frozenset()
    """Every table is also a type, which tells the names of its columns."""
    operators: frozenset[str] = frozenset()


def schemas(cursor: Cursor) -> dict[str, bool]:
    """Each with whether the role may use it. The server leaves the others off the path."""
    return dict(cursor.rows(_SCHEMAS))


def unlisted(cursor: Cursor, added: Sequence[str]) -> Unlisted:
    """`added` must be on the cursor's path."""

    def names(catalog: str, prefix: str) -> frozenset[str]:
        sql = _OTHER_NAMES.format(catalog=catalog, prefix=prefix, schemas=", ".join(map(literal, added)))
        return frozenset(name for (name,) in cursor.rows(sql))

    return Unlisted(names("pg_type", "typ"), names("pg_operator", "opr")) if added else Unlisted()
