"""Connections on which even SQL that no firewall has seen only reads, as one role, for a limited time."""

import json
import math
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import parse_qsl

import psycopg
from psycopg import errors, pq
from psycopg.conninfo import conninfo_to_dict
from psycopg.sql import SQL, Composed, Identifier

from mas.data.backends.duckdb import results
from mas.data.backends.postgres import types
from mas.data.backends.registry import without_password
from mas.data.backends.server.engine import MAX_SIDE_ROWS, Engine, ServerCursor, Texts
from mas.data.errors import DescribedError, EngineError, Restricted, TimeUp, withheld
from mas.errors import ConfigError
from mas.messages.data import Row
from mas.words import clip

_CONNECTING = {"connect_timeout": 10, "keepalives_idle": 30, "fallback_application_name": "mas"}
_FIXED = {
    "row_security": "on",
    "standard_conforming_strings": "on",
    "TimeZone": "UTC",
    "DateStyle": "ISO",
    "IntervalStyle": "postgres",
    "extra_float_digits": "1",
    "jit": "off",
}
# These change a setting or run SQL given as text. Only U& can spell a name in another way.
_CHANGES_TERMS = re.compile(
    r"(?<![a-z_])(?:set_config|(?:query|cursor)_to_xml\w*|ts_stat|ts_rewrite|dblink(?:_exec|_open|_send_query)?"
    r'|crosstab\d?|connectby)(?!\w)|u&"',
    re.IGNORECASE | re.ASCII,
)
_WHO = "SELECT current_user::text, pg_catalog.current_setting('request.jwt.claims')"


class PostgresCursor(ServerCursor):
    """Each statement has a read-only transaction to itself, which is rolled back."""

    def __init__(self, engine: "PostgresEngine", seconds: float) -> None:
        super().__init__(seconds)
        self._engine = engine
        self._connection: psycopg.Connection[Any] | None = None

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        with self.run(sql, MAX_SIDE_ROWS) as result:
            return result.fetchall()

    def describe(self, sql: str) -> list[tuple[str, str]]:
        with self.run(sql, 0) as result:
            return [(c.name, types.named(c.type_code, self._engine.types)) for c in result.description or ()]

    @contextmanager
    def texts(self, sql: str, limit: int) -> Iterator[Texts]:
        if not (described := self.describe(sql)):
            raise DescribedError("The query selects no column.")
        names, kinds = zip(*described, strict=True)
        cells = [f"c{i}" for i in range(len(names))]
        texts = ", ".join(f"{types.as_text(c, kind)} AS {c}" for c, kind in zip(cells, kinds, strict=True))
        size = " + ".join(f"coalesce(octet_length({cell})::int8, 0)" for cell in cells)
        # The server keeps the running size, and sends no cell once that is past the limit.
        sent = ", ".join(f"CASE WHEN size <= {results.MAX_BYTES} THEN {cell} END" for cell in cells)
        sized = (
            f"SELECT size::int8, {sent} FROM (SELECT *, sum({size}) OVER (ROWS UNBOUNDED PRECEDING) AS size "
            f"FROM (SELECT {texts} FROM (\n{sql}\n) AS mas_rows({', '.join(cells)}) LIMIT {limit}) "
            "AS mas_texts) AS mas_sized"
        )

        def batches() -> Iterator[list[Row]]:
            while batch := found.fetchmany(10_000):
                results.check_size(found.rowcount, batch[-1][0])
                yield [row[1:] for row in batch]

        with self.run(sized, limit) as found:
            yield Texts(names, kinds, batches())

    @contextmanager
    def run(self, sql: str, limit: int) -> Iterator[psycopg.RawCursor[Any]]:
        """The first rows of a query, which runs as a subquery."""
        if "\0" in sql or _CHANGES_TERMS.search(sql):
            raise Restricted("a query cannot change settings or run other SQL.")
        steps = self._engine.steps_for(sql)
        # With a parameter it goes by the extended protocol, where the server admits one statement only.
        statement = (
            f"{'WITH ' * bool(steps)}{', '.join(steps)} SELECT * FROM (\n{sql}\n) AS mas_query LIMIT $1"
        )
        self._check_time()
        try:
            connection = self._begin()
            try:
                before = connection.execute(_WHO).fetchone()
                with psycopg.RawCursor(connection) as result:
                    result.execute(statement, [limit])
                    # A function of the database's own may have done what the text did not show.
                    if connection.execute(_WHO).fetchone() != before:
                        raise Restricted("the query changed its role or claims.")
                    yield result
            finally:
                with suppress(psycopg.Error):
                    connection.rollback()
        except psycopg.Error as error:
            self._check_time()
            raise self._failure(error, reads_cells=limit > 0) from None

    def stop(self) -> None:
        super().stop()
        if connection := self._connection:
            with suppress(psycopg.Error):
                connection.cancel_safe(timeout=2)

    def close(self) -> None:
        if self._connection:
            self._engine.take_back(self._connection)

    def _begin(self) -> psycopg.Connection[Any]:
        milliseconds = math.ceil(min(max(1, 1000 * (self._deadline - time.monotonic())), 2**31 - 1))
        opening = self._engine.opening(milliseconds)
        if used := self._connection or self._engine.idle():
            self._connection = used
            # Servers and poolers drop connections that stay idle between two questions.
            with suppress(psycopg.Error):
                used.execute(opening)
                return used
            used.close()
        self._connection = self._engine.connect()
        try:
            self._connection.execute(opening)
        except psycopg.Error:
            self._connection.rollback()
            raise
        return self._connection

    def _failure(self, error: psycopg.Error, *, reads_cells: bool) -> DescribedError:
        if isinstance(error, errors.QueryCanceled):
            return TimeUp.after(self._seconds)
        if self._connection and self._connection.broken:
            return DescribedError("The connection to the database was lost.")
        said = error.diag.message_primary or str(error)
        message = clip(" ".join(f"{said}. {error.diag.message_hint or ''}".split()), 400)
        # Class 42 from a statement that fetches no row is about its text alone.
        safe = not reads_cells and (error.sqlstate or "").startswith("42") and not error.diag.context
        if isinstance(error, errors.InsufficientPrivilege):
            return Restricted(message if safe else "permission denied.")
        kind = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", type(error).__name__).lower()
        return EngineError(message, None if safe else withheld(kind))


class PostgresEngine(Engine[PostgresCursor]):
    """Lends connections. Nothing is set on one beyond a transaction, so a pooler may stand in between."""

    def __init__(self, url: str, role: str | None, claims: Mapping[str, Any] | None) -> None:
        super().__init__()
        self._options = {**_CONNECTING, **_options(url), "client_encoding": "UTF8"}
        self._terms = {**_FIXED, "request.jwt.claims": json.dumps(claims or {}, sort_keys=True)}
        # Supabase's older `auth.uid()` and `auth.role()` read one setting for each claim.
        for name in ("sub", "role", "email"):
            if isinstance(value := (claims or {}).get(name), str) and "\0" not in value:
                self._terms[f"request.jwt.claim.{name}"] = value
        self._address = without_password(url) if "://" in url else "the database"
        self._role = role
        self._idle: list[psycopg.Connection[Any]] = []
        self.server: tuple[object, ...] = ()
        """Who logged in where, however the URL and the environment shared in saying so."""
        self.path: Sequence[str] = ()
        """The schemas in which names are looked up, after `pg_catalog`."""
        self.types: dict[int, types.Type] = {}

    def _cursor(self, seconds: float) -> PostgresCursor:
        return PostgresCursor(self, seconds)

    def close(self) -> None:
        super().close()
        while self._idle:
            self._idle.pop().close()

    def opening(self, milliseconds: int) -> Composed:
        terms = {**self._terms, "statement_timeout": str(milliseconds)}
        statements = [
            SQL("SET LOCAL {} = {}").format(Identifier(name), value) for name, value in terms.items()
        ]
        path = SQL(", ").join(map(Identifier, ["pg_catalog", *self.path, "pg_temp"]))
        statements.append(SQL("SET LOCAL search_path = {}").format(path))
        if self._role:
            statements.append(SQL("SET LOCAL ROLE {}").format(Identifier(self._role)))
        return SQL("BEGIN READ ONLY; ") + SQL("; ").join(statements)

    def idle(self) -> psycopg.Connection[Any] | None:
        with suppress(IndexError):
            return self._idle.pop()
        return None

    def connect(self) -> psycopg.Connection[Any]:
        try:
            connection = psycopg.connect(**self._options, autocommit=True, prepare_threshold=None)
        except (psycopg.Error, UnicodeError) as error:
            cause = clip(str(error).strip().partition("\n")[0].removeprefix("connection failed: "), 300)
            raise ConfigError(f"cannot connect to {self._address}: {cause}") from None
        self.server = connection.info.host, connection.info.port, connection.info.user
        return connection

    def take_back(self, connection: psycopg.Connection[Any]) -> None:
        if not connection.closed:
            self._idle.append(connection)


def _options(url: str) -> dict[str, Any]:
    # libpq quotes what it cannot read or reach, and takes the end of an unescaped password for an address.
    with suppress(psycopg.Error, UnicodeError):
        options: dict[str, Any] = conninfo_to_dict(url)
        address = f"{options.get('host', '')}{options.get('port', '')}{options.get('dbname', '')}"
        if "@" not in address[1:] and re.fullmatch(r"[\d,]*", options.get("port", "")):
            return options
    if unknown := _unknown_options(url):
        raise ConfigError(f"Postgres does not know the URL's option {clip(unknown[0], 40)}: remove it")
    raise ConfigError("the database URL cannot be read: check its options, and percent-encode the password")


def _unknown_options(url: str) -> list[str]:
    """Only those that cannot be the rest of an unescaped password."""
    query = url.rpartition("@")[2].partition("?")[2]
    if "@" in url.partition("?")[2] or query != without_password(f"?{query}").removeprefix("?"):
        return []
    known = {option.keyword.decode() for option in pq.Conninfo.get_defaults()} | {"ssl"}
    return [name for name, _ in parse_qsl(query) if name not in known]
