"""Schemas of one or more catalogues of a Trino cluster, as one user sees them."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from mas.config.data import DatabaseSettings
from mas.data.backends.server.address import listed_schemas, refuse_claims
from mas.data.backends.server.firewall import ListFirewall, Word, about_the_server
from mas.data.backends.server.information_schema import ColumnRow, Path, TableRow, relations
from mas.data.backends.server.structure import Relation, Structure
from mas.data.backends.server.workspace import ServerWorkspace
from mas.data.backends.trino.dialect import TRINO
from mas.data.backends.trino.engine import TrinoCursor, TrinoEngine, kind_of
from mas.data.errors import DescribedError, Restricted
from mas.data.sql.quoting import literal, quote
from mas.data.sql.syntax import Query
from mas.errors import ConfigError
from mas.messages.data import Table

_EXAMPLE = "trino://user@host:8080/catalog/schema"
# A schema without a table still gives a row.
_COLUMNS = """
SELECT table_name, column_name, data_type, comment
FROM (SELECT 1 FROM {quoted}.information_schema.schemata WHERE schema_name = {schema}) AS listed
LEFT JOIN (SELECT table_name, column_name, data_type, comment, ordinal_position
    FROM {quoted}.information_schema.columns WHERE table_schema = {schema}) AS found ON true
ORDER BY ordinal_position"""
_COMMENTS = """SELECT table_name, comment FROM system.metadata.table_comments
WHERE catalog_name = {catalog} AND schema_name = {schema}"""


class Firewall(ListFirewall):
    """Trino's own functions only compute. A connector's may run any SQL, but need a schema's name."""

    server_words = frozenset(f"current_{name}" for name in ("user", "role", "catalog", "schema", "path"))

    def __init__(
        self, found: Sequence[Relation], catalog: str, existing: set[str], listed: Sequence[str]
    ) -> None:
        super().__init__(TRINO, found, existing=existing, listed=listed)
        self._catalog = catalog

    def _is_named(self, table: Table, key: str) -> bool:
        return True  # no name minds case

    def _path(self, written: tuple[str, ...]) -> tuple[str, ...]:
        return (self._catalog, *written) if len(written) == 2 else written

    def _check_call(self, word: Word, name: str) -> None:
        if name in ("version", "current_groups"):
            raise about_the_server(f"{name}()")
        if word.before.name == "function":
            raise DescribedError("WITH FUNCTION is not accepted. Write a plain SELECT.")


class TrinoWorkspace(ServerWorkspace[TrinoCursor]):
    dialect = TRINO
    patience = 3
    _engine: TrinoEngine

    def _connect(self, url: str, settings: DatabaseSettings, claims: Mapping[str, Any] | None) -> TrinoEngine:
        refuse_claims(claims, "Trino")
        engine = TrinoEngine(url, settings.role)
        self._schemas: list[Path] = []
        for listed in listed_schemas(settings, engine.schema, _EXAMPLE):
            catalog, _, schema = listed.lower().rpartition(".")
            if not (catalog := catalog or engine.catalog or ""):
                raise ConfigError(f"the URL must name a catalogue, as in {_EXAMPLE}")
            if catalog == "system" or schema == "information_schema":
                raise ConfigError(f"the system schema {catalog}.{schema} cannot be read")
            self._schemas += [(catalog, schema)] * ((catalog, schema) not in self._schemas)
        engine.catalog, engine.schema = self._schemas[0]
        return engine

    def _learn(self, cursor: TrinoCursor, settings: DatabaseSettings) -> Structure:
        columns: list[ColumnRow] = []
        tables: dict[Path, TableRow] = {}
        for catalog, schema in self._schemas:
            names = {"quoted": quote(catalog), "catalog": literal(catalog), "schema": literal(schema)}
            if not (rows := cursor.rows(_COLUMNS.format(**names))):
                raise ConfigError(f"cannot use the database: the catalogue {catalog} has no schema {schema}")
            columns += [
                ColumnRow((catalog, schema, t), c, kind_of(kind), said) for t, c, kind, said in rows if t
            ]
            with suppress(Restricted):  # many users may not read `system`
                comments = cursor.rows(_COMMENTS.format(**names))
                tables |= {(catalog, schema, table): TableRow(said) for table, said in comments}
        found = relations(columns, tables, self._schemas, settings, TRINO)
        existing = {path[-1] for path in (*tables, *(column.table for column in columns))}
        engine = self._engine
        identity = [
            "trino",
            engine.address.host,
            engine.address.port,
            self._schemas[0],
            engine.user,
            settings.role,
        ]
        warnings = [] if found else [f"The user {engine.user} can read no table in the listed schemas."]
        firewall = Firewall(found, self._schemas[0][0], existing, settings.functions)
        return Structure(identity, found, (), firewall, warnings)

    def _adapted(self, query: Query) -> Query:
        return TRINO.typed(query, self._tables)
