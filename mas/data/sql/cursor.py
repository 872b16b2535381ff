"""What is asked of any engine's cursor, and how open cursors are stopped."""

import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from mas.data.errors import DescribedError, TimeUp

_CLOSED = "The workspace was closed."


class Cursor(ABC):
    """One thread's connection, with one deadline for all that it runs."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._deadline = time.monotonic() + seconds
        self._stopped = False

    @abstractmethod
    def rows(self, sql: str) -> list[tuple[Any, ...]]: ...

    @abstractmethod
    def describe(self, sql: str) -> list[tuple[str, str]]:
        """The name and type of each column, without running the query. Duplicate names survive."""

    @abstractmethod
    def close(self) -> None: ...

    def value(self, sql: str) -> Any:
        """The one cell of a query that returns one."""
        return self.rows(sql)[0][0]

    def stop(self) -> None:
        """Interrupt whatever runs, from any thread."""
        self._stopped = True

    def _check_time(self) -> None:
        if self._stopped:
            raise DescribedError(_CLOSED) from None
        if time.monotonic() >= self._deadline:
            raise TimeUp.after(self._seconds) from None


C = TypeVar("C", bound=Cursor)


class Cursors:
    """The open cursors of one engine."""

    def __init__(self) -> None:
        self._open: set[Cursor] = set()
        self._changed = threading.Condition()
        self._closed = False

    @contextmanager
    def opened(self, make: Callable[[], C]) -> Iterator[C]:
        with self._changed:
            if self._closed:
                raise DescribedError(_CLOSED)
            cursor = make()
            self._open.add(cursor)
        try:
            yield cursor
        finally:
            with self._changed:
                self._open.remove(cursor)
                cursor.close()
                self._changed.notify_all()

    def close(self) -> None:
        """Stop the queries that still run, and wait for them."""
        with self._changed:
            self._closed = True
            while self._open:
                for cursor in self._open:
                    cursor.stop()
                self._changed.wait(0.2)
