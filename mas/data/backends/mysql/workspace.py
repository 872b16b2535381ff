"""A MySQL or MariaDB database, as one user with one role sees it."""

from collections.abc import Mapping, Sequence
from typing import Any

from mas.config.data import DatabaseSettings
from mas.data.backends.mysql.dialect import MYSQL
from mas.data.backends.mysql.engine import MySQLCursor, MySQLEngine
from mas.data.backends.mysql.firewall import Firewall
from mas.data.backends.server.address import listed_schemas, refuse_claims
from mas.data.backends.server.dialect import PROFILED_ROWS
from mas.data.backends.server.information_schema import ColumnRow, Path, TableRow, relations
from mas.data.backends.server.structure import Relation, Structure
from mas.data.backends.server.workspace import ServerWorkspace
from mas.data.sql.quoting import literal
from mas.errors import ConfigError
from mas.messages.data import Join

_SYSTEM = ("mysql", "information_schema", "performance_schema", "sys")
_KINDS = {
    **dict.fromkeys(("tinyint", "smallint", "mediumint", "int", "year"), "INTEGER"),
    **dict.fromkeys(("bigint", "bit"), "BIGINT"),
    **dict.fromkeys(("datetime", "timestamp"), "TIMESTAMP"),
    **dict.fromkeys(("binary", "varbinary", "tinyblob", "blob", "mediumblob", "longblob", "vector"), "BLOB"),
    **dict.fromkeys(("geometry", "point", "linestring", "polygon", "multipoint", "multipolygon"), "GEOMETRY"),
    **dict.fromkeys(("multilinestring", "geometrycollection", "geomcollection"), "GEOMETRY"),
    **{name: name.upper() for name in ("float", "double", "decimal", "date", "time", "json", "uuid")},
}
_TABLES = """SELECT table_schema, table_name, CASE WHEN table_type <> 'VIEW' THEN table_comment END,
    concat_ws(' ', create_time,
        CASE WHEN table_rows <= {small} THEN concat_ws(' ', table_rows, update_time) END)
FROM information_schema.tables WHERE table_schema = {schema}"""
_COLUMNS = """SELECT table_schema, table_name, column_name, data_type, column_comment, privileges
FROM information_schema.columns WHERE table_schema = {schema} ORDER BY ordinal_position"""
_KEYS = """SELECT table_schema, table_name, min(column_name), min(referenced_table_schema),
    min(referenced_table_name), min(referenced_column_name)
FROM information_schema.key_column_usage WHERE table_schema = {schema} AND referenced_table_name IS NOT NULL
GROUP BY table_schema, table_name, constraint_name HAVING count(*) = 1 ORDER BY 2, 3"""
_STORED = "SELECT routine_name FROM information_schema.routines WHERE routine_schema = database()"


class MySQLWorkspace(ServerWorkspace[MySQLCursor]):
    dialect = MYSQL
    _engine: MySQLEngine

    def _connect(self, url: str, settings: DatabaseSettings, claims: Mapping[str, Any] | None) -> MySQLEngine:
        refuse_claims(claims, "MySQL")
        engine = MySQLEngine(url, settings.role)
        self._schemas = listed_schemas(settings, engine.database, "mysql://user@host/database")
        if system := [schema for schema in self._schemas if schema.lower() in _SYSTEM]:
            raise ConfigError(f"the system database {system[0]} cannot be read")
        engine.database = self._schemas[0]
        return engine

    def _learn(self, cursor: MySQLCursor, settings: DatabaseSettings) -> Structure:
        # The server may know the first by a name in another case.
        [(user, role, first)] = cursor.rows("SELECT current_user(), current_role(), database()")
        schemas = [first, *self._schemas[1:]]
        known = {name for (name,) in cursor.rows("SELECT schema_name FROM information_schema.schemata")}
        if missing := [schema for schema in schemas if schema not in known]:
            raise ConfigError(f"bad setting database.schemas: the server has no database {missing[0]}")

        def rows(sql: str) -> list[tuple[Any, ...]]:
            """One database at a time, or MariaDB opens the tables of all."""
            return [
                r for s in schemas for r in cursor.rows(sql.format(schema=literal(s), small=PROFILED_ROWS))
            ]

        tables: dict[Path, TableRow] = {
            (schema, name): TableRow(*rest) for schema, name, *rest in rows(_TABLES)
        }
        columns = [
            ColumnRow((schema, table), name, _KINDS.get(kind, "VARCHAR"), comment, "select" in rights)
            for schema, table, name, kind, comment, rights in rows(_COLUMNS)
        ]
        found = relations(columns, tables, [(schema,) for schema in schemas], settings, MYSQL)
        firewall = Firewall(
            found,
            existing={name for _, name in tables},
            listed=settings.functions,
            stored={name for (name,) in cursor.rows(_STORED)},
        )
        address = self._engine.address
        identity = [
            "mysql",
            address.host,
            address.port,
            address.options.get("unix_socket"),
            first,
            address.user,
            user,
            role,
        ]
        warnings = [] if found else [f"The user {user} can read no table in {', '.join(schemas)}."]
        return Structure(identity, found, _joins(rows(_KEYS), found), firewall, warnings)


def _joins(keys: Sequence[tuple[Any, ...]], found: Sequence[Relation]) -> list[Join]:
    names = {relation.path: relation.table.name for relation in found}
    return [
        Join(table=names[key[:2]], column=key[2], to_table=names[key[3:5]], to_column=key[5], declared=True)
        for key in keys
        if key[:2] in names and key[3:5] in names
    ]
