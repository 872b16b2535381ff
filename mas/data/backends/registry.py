"""The database engines, by the scheme of their URLs. Importing this loads none of them."""

import re
from importlib import import_module
from importlib.util import find_spec
from typing import Any, NamedTuple
from urllib.parse import unquote

from mas.errors import ConfigError

_SECRET_OPTIONS = re.compile(r"passw(?:or)?d|secret|token|scram_\w+_key")


class Backend(NamedTuple):
    workspace: str
    """A subclass of `ServerWorkspace`, as `module:class`."""
    driver: str
    """The module that its extra installs."""
    password_variable: str
    extra: str = ""


_POSTGRES = Backend("mas.data.backends.postgres:PostgresWorkspace", "psycopg", "PGPASSWORD")
_MYSQL = Backend("mas.data.backends.mysql:MySQLWorkspace", "pymysql", "MYSQL_PWD", "mysql")
BACKENDS = {
    "postgresql": _POSTGRES,
    "postgres": _POSTGRES,
    "mysql": _MYSQL,
    "mariadb": _MYSQL,
    "trino": Backend("mas.data.backends.trino:TrinoWorkspace", "trino", "TRINO_PASSWORD", "trino"),
}


def is_database(location: object) -> bool:
    return isinstance(location, str) and location.startswith(tuple(f"{scheme}://" for scheme in BACKENDS))


def plain_url(text: str) -> str:
    """A URL that was copied from SQLAlchemy's or JDBC's settings, with the scheme alone before its host."""
    return re.sub(r"(?i)^(?:jdbc:)?(\w+)(?:\+\w+)?(?=://)", lambda found: found[1].lower(), text.strip())


def backend_of(url: str) -> Backend:
    return BACKENDS[url.partition("://")[0]]


def open_database(url: str, **options: Any) -> Any:
    """The workspace of the URL's engine. The options are those of `ServerWorkspace`."""
    backend = backend_of(url)
    if not find_spec(backend.driver):
        how = f"run `pip install '.[{backend.extra}]'` in the folder of mas"
        raise ConfigError(f"{url.partition('://')[0]}:// needs a driver: {how}")
    module, _, name = backend.workspace.partition(":")
    return getattr(import_module(module), name)(url, **options)


def without_password(url: str) -> str:
    """The URL with neither `user:password@` nor a secret among its options."""
    url = re.sub(
        r"(?<=[?&])([\w%]+)=[^&]*&?", lambda o: "" if _SECRET_OPTIONS.search(unquote(o[1])) else o[0], url
    )
    # Up to the last @, since a password is often pasted in without being escaped.
    return re.sub(r"^(\w+:/+[^:/?\[]*):(?!\d+/[^@]*\?\w+=).*@", r"\1@", url, flags=re.DOTALL).rstrip("?&")


def without_passwords(message: str) -> str:
    """For an error that may quote a URL which was mistyped, or given in place of a path."""
    return re.sub(r"\b\w+:/\S*[^\s'\".,:?&]", lambda url: without_password(url[0]), message)
