"""A server's URL, read so that no error quotes its password."""

import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from mas.config.data import DatabaseSettings
from mas.data.backends.registry import backend_of, without_password
from mas.errors import ConfigError
from mas.words import clip


@dataclass(frozen=True)
class Address:
    shown: str
    host: str
    port: int | None
    user: str | None
    password: str = field(repr=False)
    path: tuple[str, ...]
    options: dict[str, str]

    def flag(self, name: str) -> bool | None:
        value = self.options.get(name, "").lower()
        if value and value not in ("true", "false", "1", "0"):
            raise ConfigError(f"the URL's option {name} must be true or false")
        return value in ("true", "1") if value else None

    def unreachable(self, cause: object) -> ConfigError:
        return ConfigError(f"cannot connect to {self.shown}: {clip(' '.join(str(cause).split()), 300)}")


def read_address(url: str, options: Collection[str], depth: int) -> Address:
    """The path may have `depth` parts."""
    try:
        parts = urlsplit(url)
        # A password with an unescaped / ? or # leaves its end, and the @, in a later part.
        if "@" in parts.path + parts.query + parts.fragment or parts.fragment or "\0" in unquote(url):
            raise ValueError
        port, given = parts.port, dict(parse_qsl(parts.query))
    except ValueError:
        raise ConfigError(
            "the database URL cannot be read: check its port, and percent-encode the password"
        ) from None
    user, password = given.pop("user", None), given.pop("password", None)
    if given.keys() - set(options):
        raise ConfigError(f"the URL has an unknown option; there are user, password, {', '.join(options)}")
    path = tuple(unquote(part) for part in parts.path.split("/") if part)
    if len(path) > depth:
        raise ConfigError(f"the URL must end at /{'/'.join(path[:depth])}; list tables in database.tables")
    for name in given.keys() & {"ssl_ca", "ssl_cert", "ssl_key"}:
        if not Path(given[name]).is_file():
            raise ConfigError(f"the URL's option {name} names {given[name]}, which is not a file")
    return Address(
        shown=without_password(url),
        host=parts.hostname or "localhost",
        port=port,
        user=unquote(parts.username or "") or user,
        password=unquote(parts.password or "")
        or password
        or os.environ.get(backend_of(url).password_variable, ""),
        path=path,
        options=given,
    )


def listed_schemas(settings: DatabaseSettings, in_url: str | None, example: str) -> list[str]:
    """The URL's own comes first. `public`, the default of the settings, is only Postgres's."""
    others = () if settings.schemas == DatabaseSettings().schemas else settings.schemas
    if not (schemas := list(dict.fromkeys(filter(None, (in_url, *others))))):
        raise ConfigError(f"the URL must say where the tables are, as in {example}")
    return schemas


def refuse_claims(claims: Mapping[str, Any] | None, engine: str) -> None:
    """Ignoring a token would show its holder every tenant's rows."""
    if claims is not None:
        raise ConfigError(f"{engine} cannot restrict rows by a token: unset MAS_JWT, and log in as the asker")
