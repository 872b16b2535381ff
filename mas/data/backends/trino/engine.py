"""Queries over Trino's HTTP protocol, each of which the coordinator ends at its deadline."""

import base64
import getpass
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from typing import Any

import requests
import trino
from trino.exceptions import Error, HttpError, TrinoConnectionError, TrinoQueryError

from mas.data.backends.server.address import read_address
from mas.data.backends.server.engine import Engine
from mas.data.backends.server.streaming import Stream, StreamingCursor
from mas.data.backends.trino.dialect import TRINO
from mas.data.errors import DescribedError, EngineError, Restricted, TimeUp, withheld
from mas.errors import ConfigError
from mas.words import clip

_KINDS = {"real": "FLOAT", "varbinary": "BLOB", "char": "VARCHAR", "unknown": "VARCHAR", "row": "STRUCT"}
_ABOUT_THE_TEXT = re.compile(
    r"SYNTAX_ERROR|TYPE_MISMATCH|(?:COLUMN|FUNCTION|TABLE|TYPE)_NOT_FOUND|AMBIGUOUS_NAME|EXPRESSION_NOT_\w+"
)
_FAULTS = (Error, HttpError, OSError, ValueError, LookupError)
"""The last two when the server is not Trino."""
_REQUEST_SECONDS = (10, 60)


def kind_of(written: str) -> str:
    """A type under the name that the team knows from files."""
    if written.startswith("array("):
        return f"{kind_of(written[len('array(') : -1])}[]"
    name = (
        written.partition("(")[0].lower()
        if written.endswith(")")
        else re.sub(r"\(\d+\)", "", written).lower()
    )
    return _KINDS.get(name, name.upper())


class _Session(requests.Session):
    """Left to itself, requests prefers REQUESTS_CA_BUNDLE to a session's own authority."""

    def __init__(self, authority: str | None) -> None:
        super().__init__()
        self._authority = authority

    def send(self, request: requests.PreparedRequest, **options: Any) -> requests.Response:
        return super().send(request, **options | ({"verify": self._authority} if self._authority else {}))


class TrinoCursor(StreamingCursor):
    def __init__(self, engine: "TrinoEngine", seconds: float) -> None:
        super().__init__(engine, TRINO, seconds)
        self._engine = engine
        self._running: Any = None

    def stop(self) -> None:
        super().stop()
        self._cancel()

    def close(self) -> None:
        """No connection outlasts a query."""

    @contextmanager
    def _stream(self, sql: str, limit: int, seconds: float) -> Iterator[Stream]:
        try:
            with closing(self._engine.connect(seconds)) as connection:
                self._running = result = connection.cursor()
                try:
                    result.execute(sql)
                    described = [(column.name, kind_of(column.type_code)) for column in result.description]
                    yield described, _decoded(iter(result.fetchone, None), [kind for _, kind in described])
                    # A cancelled query ends as if it had no more rows.
                    if self._stopped:
                        self._check_time()
                finally:
                    self._cancel()
                    self._running = None
        except TrinoQueryError as error:
            self._check_time()
            raise self._failure(error) from None
        except _FAULTS as error:
            self._check_time()
            raise self._engine.address.unreachable(_cause(error)) from None

    def _cancel(self) -> None:
        if running := self._running:
            with suppress(*_FAULTS):
                running.cancel()

    def _failure(self, error: TrinoQueryError) -> DescribedError:
        name = error.error_name or ""
        if name == "EXCEEDED_TIME_LIMIT":
            return TimeUp.after(self._seconds)
        message = clip(re.sub(r"^line \d+:\d+: ", "", " ".join(f"{error.message}.".split())), 400)
        if name == "PERMISSION_DENIED":
            return Restricted(message)
        if name == "SYNTAX_ERROR":
            message = f"syntax error: {message.partition(' Expecting: ')[0]}"
        kind = name.lower().replace("_", " ")
        return EngineError(message, None if _ABOUT_THE_TEXT.fullmatch(name) else withheld(kind))


class TrinoEngine(Engine[TrinoCursor]):
    def __init__(self, url: str, role: str | None = None) -> None:
        super().__init__()
        self.address = address = read_address(url, ("ssl", "ssl_ca"), depth=2)
        self.user = address.user or getpass.getuser()
        self.catalog, self.schema = (*(part.lower() for part in address.path), None, None)[:2]
        self._role = role
        secure = address.flag("ssl")
        if secure is False and address.password:
            raise ConfigError("Trino takes a password only over TLS: remove ssl=false, or the password")
        self._secure = secure or (
            secure is None and bool(address.password or address.port == 443 or address.options)
        )

    def connect(self, seconds: float) -> Any:
        address = self.address
        return trino.dbapi.connect(  # type: ignore[no-untyped-call]
            host=f"[{address.host}]" if ":" in address.host else address.host,
            port=address.port,
            http_scheme="https" if self._secure else "http",
            http_session=_Session(address.options.get("ssl_ca")),
            user=self.user,
            auth=trino.auth.BasicAuthentication(self.user, address.password) if address.password else None,
            roles=self._role,
            catalog=self.catalog,
            schema=self.schema,
            source="mas",
            timezone="UTC",
            session_properties={
                "query_max_run_time": f"{math.ceil(1000 * min(max(seconds, 0.001), 86_400))}ms",
                "skip_redundant_sort": "false",  # an output guard wraps a query, and relies on its order
            },
            request_timeout=_REQUEST_SECONDS,
            legacy_primitive_types=True,  # as the server spells them
            encoding=None,  # rows come from the coordinator, and not from addresses that it names
        )

    def _cursor(self, seconds: float) -> TrinoCursor:
        return TrinoCursor(self, seconds)


def _decoded(rows: Iterable[list[Any]], kinds: Sequence[str]) -> Iterator[list[Any]]:
    binary = [place for place, kind in enumerate(kinds) if kind == "BLOB"]
    for row in rows:
        for place in binary:
            row[place] = row[place] and base64.b64decode(row[place])
        yield row


def _cause(error: Exception) -> str:
    if isinstance(error, TrinoConnectionError | OSError):
        found = re.search(r"\[(?:Errno -?\d+|SSL[^\]]*)\] ([^\"'()]+)", str(error))
        return found[1] if found else str(error)
    return str(error) if isinstance(error, HttpError) else "the server does not answer as Trino does"
