"""The listed tables of a database, as one role with one set of claims sees them."""

import time
from collections.abc import Mapping
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path
from typing import Any

from mas.config.data import NO_RULES, DatabaseSettings, HouseRules
from mas.data.backends.base import SEARCH_SECONDS, BaseWorkspace
from mas.data.backends.duckdb import engine
from mas.data.backends.postgres import attached, extensions, functions, results, structure, types
from mas.data.backends.postgres.dialect import POSTGRES, PROFILED_ROWS, SCANNED_ROWS
from mas.data.backends.postgres.engine import PostgresCursor, PostgresEngine
from mas.data.backends.postgres.firewall import Firewall
from mas.data.backends.postgres.profile import profiled
from mas.data.discovery import joins
from mas.data.errors import DescribedError, EngineError, Restricted, TimeUp
from mas.data.policy.house_rules import Rules
from mas.data.sources import Sources
from mas.data.sql.scopes import Tables
from mas.data.sql.syntax import Query
from mas.errors import ConfigError, DataError, QueryError
from mas.messages.base import digest
from mas.messages.data import Catalog, Result, Table

TABLE_SECONDS = 5
PROFILE_SECONDS = 60
"""For all the tables."""
# These differ between two tokens of one person, who should keep what was remembered.
_RENEWED = ("exp", "iat", "nbf", "jti")
_WHO = """
SELECT current_user::text, rolsuper OR rolbypassrls, session_user::text, current_database()::text,
    ARRAY(SELECT nspname::text FROM pg_namespace),
    ARRAY(SELECT nspname::text FROM pg_extension JOIN pg_namespace n ON n.oid = extnamespace
        WHERE extname = 'postgis')
FROM pg_roles WHERE rolname = current_user"""
_EXISTING = """
SELECT relname::text FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace
WHERE relkind NOT IN ('i', 'I', 'c') AND nspname = ANY(current_schemas(true))"""


class PostgresWorkspace(BaseWorkspace[PostgresCursor]):
    """See `Queryable`. The `claims` are trusted: take them from `verified_claims`."""

    def __init__(
        self,
        url: str,
        *,
        settings: DatabaseSettings,
        claims: Mapping[str, Any] | None = None,
        rules: HouseRules = NO_RULES,
        query_seconds: float = 60,
    ) -> None:
        role = settings.role or (claims or {}).get("role")
        if role is not None and not (isinstance(role, str) and role and "\0" not in role):
            raise ConfigError("the token's role claim is not a name")
        self._house = rules
        self._attached: dict[str, Table] = {}
        self._profiles: dict[str, tuple[Table, str]] = {}
        with ExitStack() as opened:
            self._engine = PostgresEngine(url, role, claims)
            opened.callback(self._engine.close)
            try:
                with self._engine.cursor(SEARCH_SECONDS) as cursor:
                    self._learn(cursor, settings, role, claims or {})
            except QueryError as error:
                raise ConfigError(
                    f"cannot use the database: {str(error).removeprefix('Restricted: ')}"
                ) from None
            super().__init__(POSTGRES, self._ruled(), query_seconds)
            self._local = engine.DuckDBEngine()
            opened.pop_all()

    def attach(self, sources: Sources) -> None:
        """Let queries join a few small tables by name. One replaces an earlier one of its name."""
        stored_names = {relation.table.name.lower() for relation in self._relations}
        for stored in sources.tables:
            if stored.table.name.lower() in stored_names:
                raise DataError(f"Cannot attach {stored.table.name}: the database has a table of that name.")
        steps = {stored.table.name: attached.step(stored) for stored in sources.tables}
        with self._cataloguing:
            self._engine.steps = {**self._engine.steps, **steps}
            self._attached |= {stored.table.name.lower(): stored.table for stored in sources.tables}
            self._declared += sources.declared_joins
            self._rules = self._ruled()
            self._tables, self._catalog = self._rules.tables, None

    def files(self) -> dict[str, tuple[Path, str]]:
        raise DescribedError("A program cannot read a live database. Write a query instead.")

    def close(self) -> None:
        self._engine.close()
        self._local.close()

    def _learn(
        self, cursor: PostgresCursor, settings: DatabaseSettings, role: str | None, claims: Mapping[str, Any]
    ) -> None:
        [(self._role, self._bypasses, login, database, schemas, spatial)] = cursor.rows(_WHO)
        if role not in (None, self._role):  # the role `none` means the user who logged in
            raise ConfigError(f"cannot use the database: there is no role {role}")
        if missing := [schema for schema in settings.schemas if schema not in schemas]:
            raise ConfigError(f"bad setting database.schemas: the database has no schema {missing[0]}")
        lasting = {name: value for name, value in claims.items() if name not in _RENEWED}
        self._identity = digest([self._engine.server, database, login, self._role, lasting])
        # Supabase keeps PostGIS in a schema of its own.
        path = list(dict.fromkeys([*settings.schemas, *spatial]))
        needed = extensions.schemas(cursor)
        added = [schema for schema in needed if schema not in path]
        self._unusable = [schema for schema, usable in needed.items() if not usable]
        self._engine.path = [*path, *added]
        self._engine.types = {oid: types.Type(*rest) for oid, *rest in cursor.rows(types.QUERY)}
        self._relations, self._declared = structure.read(cursor, settings, self._engine.types)
        self._firewall = Firewall(
            {(relation.schema, relation.own_name): relation for relation in self._relations},
            functions.read(cursor, path, settings.functions, added),
            closed_schemas=set(schemas) - set(path),
            existing={name for (name,) in cursor.rows(_EXISTING)},
            unlisted=extensions.unlisted(cursor, added),
        )
        self._engine.steps = {r.table.name: r.step for r in self._relations if not r.direct}

    def _ruled(self) -> Rules:
        tables = [*(relation.table for relation in self._relations), *self._attached.values()]
        return Rules(self._house, tables, {r.table.name: r.ungranted for r in self._relations})

    def _survey(self) -> Catalog:
        deadline = time.monotonic() + PROFILE_SECONDS
        for key in sorted(self._tables.keys() - self._attached.keys() - self._profiles.keys()):
            self._profiles[key] = self._profile(self._tables[key], deadline - time.monotonic())
        known = {**self._rules.tables, **{key: table for key, (table, _) in self._profiles.items()}}
        tables = {
            key: table.model_copy(update={"digest": digest([self._identity, table.model_dump()])})
            for key, table in known.items()
        }
        self._tables = tables
        shown = tuple(tables.values())
        with self._cursor(SEARCH_SECONDS) as cursor:
            found = joins.discover(cursor, shown, self._rules.shown_joins(self._declared))
        return Catalog(
            dialect=POSTGRES.name,
            identity=self._identity,
            tables=shown,
            joins=found,
            knowledge=structure.knowledge(self._relations, shown[: len(self._relations)]),
            notices=(*self.warnings(), *(notice for _, notice in self._profiles.values() if notice)),
        )

    def warnings(self) -> tuple[str, ...]:
        """Those of the catalog's notices that need no profile."""
        said = list(self._rules.notices)
        names = ", ".join(relation.table.name for relation in self._relations if relation.unprotected)
        if self._bypasses:
            said.append(f"The role {self._role} bypasses row-level security, and sees every row.")
        elif names:
            said.append(
                f"The role {self._role} bypasses row-level security in {names}, by an owner's rights."
            )
        said += [
            f"The role {self._role} lacks USAGE on the schema {schema}, so the operators of its extensions "
            "are missing, and citext is compared with regard to case."
            for schema in self._unusable
        ]
        if not self._relations:
            said.append(f"The role {self._role} can read no table in the listed schemas.")
        return tuple(said)

    def _profile(self, table: Table, seconds: float) -> tuple[Table, str]:
        """With a notice, unless the profile is whole."""
        try:
            with self._cursor(min(seconds, TABLE_SECONDS)) as cursor:
                table = profiled(cursor, table)
        except TimeUp:
            return table, f"{table.name} was not profiled in time, so its number of rows is unknown."
        except (EngineError, Restricted) as error:
            return (
                table,
                f"{table.name} was not profiled, so its number of rows is unknown. {error.without_values}",
            )
        count = f"{'at least ' * (table.rows == SCANNED_ROWS)}{table.rows:,}"
        notice = f"{table.name} has {count} rows. Its profile is from the first {PROFILED_ROWS:,}."
        return table, notice if table.rows > PROFILED_ROWS else ""

    def _profiled(self) -> Tables:
        return {table.name.lower(): table for table in self.catalog().tables}

    def _cursor(self, seconds: float) -> AbstractContextManager[PostgresCursor]:
        return self._engine.cursor(seconds)

    def _admit(self, query: Query) -> tuple[str, ...]:
        return self._firewall.admit(query, self._tables)

    def _vet(self, sql: str) -> None:
        # A side query is written back from the tree, so it is not the text that was admitted.
        try:
            query = Query(sql)
            self._admit(query)
            self._rules.check_forbidden(query)
        except DescribedError as error:
            raise EngineError(str(error)) from None

    def _collect(self, cursor: PostgresCursor, sql: str, keep: bool) -> tuple[Result, bytes | None]:
        with self._local.cursor(self._seconds) as local:
            return results.collect(cursor, local, sql, keep=keep)

    def _sign(self, cursor: PostgresCursor, sql: str) -> str:
        with self._local.cursor(self._seconds) as local:
            return results.signature(cursor, local, sql)
