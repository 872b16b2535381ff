"""What is asked of a server's connections."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Generic, NamedTuple, TypeVar

from mas.data.sql.cursor import Cursor, Cursors
from mas.data.sql.quoting import quote
from mas.messages.data import Row

MAX_SIDE_ROWS = 1_000_000


class Texts(NamedTuple):
    """A result as the server spells it."""

    names: tuple[str, ...]
    kinds: tuple[str, ...]
    """Under DuckDB's names, where it has the type."""
    batches: Iterator[Sequence[Row]]


class ServerCursor(Cursor):
    """Only reads, even if no firewall has seen the SQL. The server itself ends a query at the deadline."""

    @abstractmethod
    def texts(self, sql: str, limit: int) -> AbstractContextManager[Texts]:
        """The first rows of a query, in order. Gives up on a result that is past the size limit."""


S = TypeVar("S", bound=ServerCursor)


class Engine(ABC, Generic[S]):
    """Lends cursors, to any thread."""

    def __init__(self) -> None:
        self._cursors = Cursors()
        self.steps: Mapping[str, str] = {}
        """WITH steps that stand before any query that names them."""

    @abstractmethod
    def _cursor(self, seconds: float) -> S: ...

    def cursor(self, seconds: float) -> AbstractContextManager[S]:
        return self._cursors.opened(lambda: self._cursor(seconds))

    def close(self) -> None:
        """Stops the queries that still run."""
        self._cursors.close()

    def steps_for(self, sql: str) -> list[str]:
        return [step for name, step in self.steps.items() if quote(name)[1:-1].lower() in sql.lower()]
