"""Sessions that only read, and in which the server ends each query at its deadline."""

import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import pymysql
from pymysql.constants import FIELD_TYPE
from pymysql.cursors import SSCursor

from mas.data.backends.mysql.dialect import MYSQL
from mas.data.backends.server.address import read_address
from mas.data.backends.server.engine import Engine
from mas.data.backends.server.streaming import Stream, StreamingCursor
from mas.data.errors import DescribedError, EngineError, Restricted, TimeUp, withheld
from mas.errors import ConfigError
from mas.words import clip

_FILES = ("unix_socket", "ssl_ca", "ssl_cert", "ssl_key")
_FLAGS = ("ssl_verify_cert", "ssl_verify_identity", "ssl_disabled")
# The defaults round a quotient to four places, and cut a list or a recursion short with only a warning.
_TERMS = (
    "sql_mode = '{mode}ANSI_QUOTES,PIPES_AS_CONCAT,NO_BACKSLASH_ESCAPES', time_zone = '+00:00', "
    "div_precision_increment = 16, group_concat_max_len = 16777216, sql_select_limit = {limit}, "
)
_MARIADB_TERMS = "max_statement_time = {seconds:.3f}, max_recursive_iterations = 4294967295"
_MYSQL_TERMS = "max_execution_time = {milliseconds}, information_schema_stats_expiry = 0"
_LONGEST_SECONDS = 86_400
_KINDS = {
    **dict.fromkeys((FIELD_TYPE.TINY, FIELD_TYPE.SHORT, FIELD_TYPE.INT24, FIELD_TYPE.YEAR), "INTEGER"),
    **dict.fromkeys((FIELD_TYPE.DECIMAL, FIELD_TYPE.NEWDECIMAL, FIELD_TYPE.LONGLONG), "DECIMAL"),
    **dict.fromkeys((FIELD_TYPE.DATETIME, FIELD_TYPE.TIMESTAMP), "TIMESTAMP"),
    **dict.fromkeys((FIELD_TYPE.FLOAT, FIELD_TYPE.DOUBLE), "DOUBLE"),
    **dict.fromkeys((FIELD_TYPE.LONG, FIELD_TYPE.BIT), "BIGINT"),
    FIELD_TYPE.DATE: "DATE",
    FIELD_TYPE.TIME: "TIME",
}
_DECODERS: dict[Any, Any] = {FIELD_TYPE.BIT: lambda bits: str(int.from_bytes(bits))}
"""All else stays as the server spells it."""
_TIMED_OUT = (1969, 3024)
_DENIED = (1044, 1045, 1142, 1143, 1227, 1370)
_ABOUT_THE_TEXT = (1052, 1054, 1055, 1056, 1060, 1064, 1066, 1111, 1140, 1146, 1222, 1235, 1248, 1305, 1582)


class MySQLCursor(StreamingCursor):
    def __init__(self, engine: "MySQLEngine", seconds: float) -> None:
        super().__init__(engine, MYSQL, seconds)
        self._engine = engine
        self._connection: Any = None

    def stop(self) -> None:
        super().stop()
        if connection := self._connection:
            self._engine.interrupt(connection)

    def close(self) -> None:
        if self._connection:
            self._engine.take_back(self._connection)

    @contextmanager
    def _stream(self, sql: str, limit: int, seconds: float) -> Iterator[Stream]:
        try:
            result = self._begin(limit, seconds).cursor(SSCursor)
            try:
                result.execute(sql)
                if not result.description:
                    raise DescribedError("Only one read-only query can run.")
                yield [(name, _KINDS.get(kind, "VARCHAR")) for name, kind, *_ in result.description], result
                unread = result.fetchone() is not None
            except BaseException as error:
                self._abandon(result, running=not isinstance(error, pymysql.Error))
                raise
            if unread:
                self._abandon(result, running=True)
            result.close()
        except pymysql.Error as error:
            self._check_time()
            raise self._failure(error) from None

    def _abandon(self, result: Any, *, running: bool) -> None:
        """The protocol has no way to say that the remaining rows are not wanted."""
        if running:
            self._engine.interrupt(self._connection)
        with suppress(pymysql.Error):
            if self._connection.open:
                result.close()
        result.connection = None
        if running:  # the interrupt may have come late, and would hit the next query
            self._connection, ended = None, self._connection
            _close(ended)

    def _begin(self, limit: int, seconds: float) -> Any:
        if used := self._connection or self._engine.idle():
            self._connection = used
            # Servers drop connections that stay idle between two questions.
            with suppress(pymysql.Error):
                return self._engine.set_terms(used, limit, seconds)
            _close(used)
        self._connection = self._engine.connect()
        return self._engine.set_terms(self._connection, limit, seconds)

    def _failure(self, error: pymysql.Error) -> DescribedError:
        code, said = (*error.args, "")[:2]
        if code in _TIMED_OUT:
            return TimeUp.after(self._seconds)
        if self._connection and not self._connection.open:
            return DescribedError("The connection to the database was lost.")
        if code in _DENIED:
            return Restricted("permission denied.")
        if code == 1064:
            said = f"syntax error{''.join(said.partition(' near ')[1:])}"
        message = clip(" ".join(f"{said}.".split()), 400)
        return EngineError(message, None if code in _ABOUT_THE_TEXT else withheld(f"error {code}"))


class MySQLEngine(Engine[MySQLCursor]):
    def __init__(self, url: str, role: str | None = None) -> None:
        super().__init__()
        # Many URLs name a charset. The server converts all text to the session's, so it has no effect.
        self.address = address = read_address(url, (*_FILES, *_FLAGS, "charset"), depth=1)
        self.database = address.path[0] if address.path else None
        self._options: dict[str, Any] = {
            **{name: address.options.get(name) for name in _FILES},
            **{name: address.flag(name) for name in _FLAGS},
        }
        if "ssl_ca" in address.options and "ssl_verify_cert" not in address.options:
            self._options["ssl_verify_cert"] = True
        self._role = role
        self._idle: list[Any] = []
        self._strict = False

    def connect(self) -> Any:
        connection = self._open()
        try:
            with connection.cursor() as session:
                if self._role:
                    session.execute(f"SET ROLE `{self._role.replace('`', '``')}`")
                    if self.database:
                        connection.select_db(self.database)
                # Literals then compare as the database's columns do. Views may rely on loose grouping.
                session.execute("SELECT @@collation_database, @@global.sql_mode")
                collation, mode = session.fetchone()
                self._strict = "ONLY_FULL_GROUP_BY" in mode
                if collation.startswith("utf8mb4_"):
                    session.execute(f"SET collation_connection = {collation}")
        except pymysql.Error as error:
            _close(connection)
            raise ConfigError(f"cannot use the database: {error.args[-1]}") from None
        return connection

    def set_terms(self, connection: Any, limit: int, seconds: float) -> Any:
        """Before every query, since a function of the database's own may have changed them."""
        seconds = min(max(seconds, 0.001), _LONGEST_SECONDS)
        terms = _TERMS + (_MARIADB_TERMS if "MariaDB" in connection.get_server_info() else _MYSQL_TERMS)
        mode = "ONLY_FULL_GROUP_BY," * self._strict
        connection.query("SET SESSION TRANSACTION READ ONLY")
        connection.query(
            "SET "
            + terms.format(mode=mode, limit=limit, seconds=seconds, milliseconds=math.ceil(1000 * seconds))
        )
        return connection

    def interrupt(self, connection: Any) -> None:
        with suppress(pymysql.Error, ConfigError), self._open() as other:
            other.query(f"KILL QUERY {connection.thread_id()}")

    def idle(self) -> Any:
        with suppress(IndexError):
            return self._idle.pop()
        return None

    def take_back(self, connection: Any) -> None:
        if connection.open:
            self._idle.append(connection)

    def close(self) -> None:
        super().close()
        while self._idle:
            _close(self._idle.pop())

    def _cursor(self, seconds: float) -> MySQLCursor:
        return MySQLCursor(self, seconds)

    def _open(self) -> Any:
        address = self.address
        try:
            return pymysql.connect(
                host=address.host,
                port=address.port or 3306,
                user=address.user,
                password=address.password.encode(errors="surrogateescape"),
                # A role may be what grants the database.
                database=None if self._role else self.database,
                charset="utf8mb4",
                autocommit=True,
                conv=_DECODERS,
                program_name="mas",
                **self._options,
            )
        except (pymysql.Error, OSError, UnicodeError, ValueError) as error:
            raise address.unreachable(error.args[-1]) from None


def _close(connection: Any) -> None:
    with suppress(pymysql.Error):
        connection.close()
