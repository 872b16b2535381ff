"""A Postgres database, as one role with one set of claims sees it."""

from collections.abc import Mapping, Sequence
from typing import Any

from mas.config.data import DatabaseSettings
from mas.data.backends.postgres import extensions, functions, profile, structure, types
from mas.data.backends.postgres.dialect import POSTGRES
from mas.data.backends.postgres.engine import PostgresCursor, PostgresEngine
from mas.data.backends.postgres.firewall import Firewall
from mas.data.backends.server.profile import Figures
from mas.data.backends.server.structure import Structure
from mas.data.backends.server.workspace import ServerWorkspace
from mas.errors import ConfigError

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


class PostgresWorkspace(ServerWorkspace[PostgresCursor]):
    dialect = POSTGRES
    _engine: PostgresEngine

    def _connect(
        self, url: str, settings: DatabaseSettings, claims: Mapping[str, Any] | None
    ) -> PostgresEngine:
        self._claims = claims or {}
        self._role = role = settings.role or self._claims.get("role")
        if role is not None and not (isinstance(role, str) and role and "\0" not in role):
            raise ConfigError("the token's role claim is not a name")
        return PostgresEngine(url, role, claims)

    def _learn(self, cursor: PostgresCursor, settings: DatabaseSettings) -> Structure:
        [(role, bypasses, login, database, schemas, spatial)] = cursor.rows(_WHO)
        if self._role not in (None, role):  # the role `none` means the user who logged in
            raise ConfigError(f"cannot use the database: there is no role {self._role}")
        if missing := [schema for schema in settings.schemas if schema not in schemas]:
            raise ConfigError(f"bad setting database.schemas: the database has no schema {missing[0]}")
        # Supabase keeps PostGIS in a schema of its own.
        path = list(dict.fromkeys([*settings.schemas, *spatial]))
        needed = extensions.schemas(cursor)
        added = [schema for schema in needed if schema not in path]
        self._engine.path = [*path, *added]
        self._engine.types = {oid: types.Type(*rest) for oid, *rest in cursor.rows(types.QUERY)}
        relations, declared, unprotected = structure.read(cursor, settings, self._engine.types)
        firewall = Firewall(
            relations,
            functions.read(cursor, path, settings.functions, added),
            extensions.unlisted(cursor, added),
            closed_schemas=set(schemas) - set(path),
            existing={name for (name,) in cursor.rows(_EXISTING)},
        )
        warnings = _warnings(role, bypasses, unprotected, needed)
        if not relations:
            warnings.append(f"The role {role} can read no table in the listed schemas.")
        lasting = {name: value for name, value in self._claims.items() if name not in _RENEWED}
        identity = [self._engine.server, database, login, role, lasting]
        return Structure(identity, relations, declared, firewall, warnings)

    def _figures(self, cursor: PostgresCursor, sample: str, width: int) -> list[Figures]:
        return profile.figures(cursor, sample, width)


def _warnings(role: str, bypasses: bool, unprotected: Sequence[str], usable: Mapping[str, bool]) -> list[str]:
    said = []
    if bypasses:
        said.append(f"The role {role} bypasses row-level security, and sees every row.")
    elif unprotected:
        said.append(
            f"The role {role} bypasses row-level security in {', '.join(unprotected)}, by an owner's rights."
        )
    return said + [
        f"The role {role} lacks USAGE on the schema {schema}, so the operators of its extensions "
        "are missing, and citext is compared with regard to case."
        for schema in usable
        if not usable[schema]
    ]
