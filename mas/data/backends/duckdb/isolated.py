"""DuckDB in another process, which is killed when a query passes its time or its memory.

DuckDB looks for an interrupt only between batches of rows, and does not count the values that a function
builds against its memory limit. So one call of `repeat`, `range` or `levenshtein` can outlast both.
"""

import itertools
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, suppress
from typing import Any

from mas.data.backends.duckdb.engine import MEMORY_MB, DuckDBEngine, ResultCursor, View, out_of_memory
from mas.data.backends.duckdb.pool import POOL, ProcessEnded, QueryProcess
from mas.data.errors import DamagedCache, DescribedError
from mas.data.sql.cursor import Cursors
from mas.data.sql.quoting import quote
from mas.errors import DataError

_GRACE_SECONDS = 0.3
"""Past the deadline, in which an ordinary interrupt can spare the process."""
_HEADROOM = 1.5
"""Times the memory limit. A query that spills to disk as it should takes somewhat more than the limit."""
_POLL_SECONDS = 0.02
_CHECK_SECONDS = 600
_numbers = itertools.count()


class IsolatedEngine:
    """As `DuckDBEngine`. `reload` must put back any file of the views that is missing from the cache."""

    def __init__(
        self, views: Sequence[View], reload: Callable[[], None] = lambda: None, memory_mb: int = MEMORY_MB
    ) -> None:
        self.memory_mb = memory_mb
        self._views = views
        self._reload = reload
        self._cursors = Cursors()
        self._repairing = threading.Lock()
        self._number = next(_numbers)
        POOL.add(self._number)
        POOL.start_early()

    def cursor(self, seconds: float) -> AbstractContextManager["IsolatedCursor"]:
        return self._cursors.opened(lambda: IsolatedCursor(self, seconds))

    def close(self) -> None:
        self._cursors.close()
        with self._repairing:
            POOL.remove(self._number)

    def attached(self) -> tuple[QueryProcess, int]:
        """A process for the caller alone, and the number by which it knows this engine."""
        number = self._number
        process = POOL.take(number)
        if number not in process.engines:
            try:
                process.call("attach", number, self._views, self.memory_mb)
            except BaseException:
                POOL.give_back(process)
                raise
            process.engines.add(number)
        return process, number

    def repair(self) -> None:
        """Rebuild the cached files that are damaged or gone."""
        with self._repairing:
            for database in {view.database for view in self._views if view.database and _is_damaged(view)}:
                database.unlink(missing_ok=True)
            self._reload()
            # Under a new number, since processes still have the old files open.
            old, self._number = self._number, next(_numbers)
            POOL.add(self._number)
            POOL.remove(old)


class IsolatedCursor(ResultCursor):
    """Its time begins when a process is ready for it, and again after a repair of the cache."""

    def __init__(self, engine: IsolatedEngine, seconds: float) -> None:
        super().__init__(seconds)
        self._engine = engine
        self._process: QueryProcess | None = None
        self._watchdog: threading.Thread | None = None
        self._done = threading.Event()
        self._too_large = False

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        rows: list[tuple[Any, ...]] = self._call("run", "rows", sql)
        return rows

    def describe(self, sql: str) -> list[tuple[str, str]]:
        columns: list[tuple[str, str]] = self._call("run", "describe", sql)
        return columns

    def hold(self, sql: str, limit: int, weight: str = "") -> None:
        self._call("run", "hold", sql, limit, weight)

    def batches(self, sql: str) -> Iterator[list[tuple[Any, ...]]]:
        batch = self._call("first_batch", sql)
        while batch:
            yield batch
            batch = self._send("next_batch")

    def close(self) -> None:
        process, self._process = self._process, None
        self._done.set()
        if self._watchdog:
            self._watchdog.join()
        if process:
            with suppress(ProcessEnded):
                process.call("close")
            POOL.give_back(process)

    def _call(self, method: str, *arguments: Any) -> Any:
        try:
            return self._send(method, *arguments)
        except DamagedCache:
            self.close()
            self._engine.repair()
        return self._send(method, *arguments)

    def _send(self, method: str, *arguments: Any) -> Any:
        try:
            return (self._process or self._open()).call(method, *arguments)
        except ProcessEnded:
            if not self._process:
                raise DataError("The process that runs queries did not start.") from None
            if self._too_large:
                raise out_of_memory(self._engine.memory_mb) from None
            self._check_time()
            raise DescribedError(
                "The query's process ended abruptly. It may have run out of memory."
            ) from None

    def _open(self) -> QueryProcess:
        process, number = self._engine.attached()
        self._process = process
        self._deadline = time.monotonic() + self._seconds
        process.call("open", number, self._seconds)
        self._done.clear()
        ceiling = process.memory() + _HEADROOM * self._engine.memory_mb * 1e6
        self._watchdog = threading.Thread(
            target=self._watch, args=(process, ceiling), name="mas-query-watchdog", daemon=True
        )
        self._watchdog.start()
        return process

    def _watch(self, process: QueryProcess, ceiling: float) -> None:
        while not self._done.wait(_POLL_SECONDS):
            self._too_large = process.memory() > ceiling
            if self._too_large or self._stopped or time.monotonic() > self._deadline + _GRACE_SECONDS:
                process.kill()
                return


def _is_damaged(view: View) -> bool:
    """DuckDB's message names no file, and it verifies a block's checksum only on reading it."""
    try:
        with closing(DuckDBEngine([view])) as engine, engine.cursor(_CHECK_SECONDS) as cursor:
            cursor.rows(f"SELECT max(hash(COLUMNS(*))) FROM {quote(view.name)}")
    except DamagedCache:
        return True
    return False
