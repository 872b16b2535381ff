"""The process that runs queries. It reads pickled calls from stdin, and answers each on stdout."""

import os
import pickle
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from typing import Any

from mas.data.backends.duckdb.engine import DuckDBEngine, View
from mas.errors import MasError
from mas.scratch import sweep


class _Server:
    """Keeps an engine for each workspace that it has served, and has one cursor open at a time."""

    def __init__(self) -> None:
        self.engines: dict[int, DuckDBEngine] = {}
        self._opened = ExitStack()
        self._batches: Iterator[list[tuple[Any, ...]]] = iter(())

    def attach(self, engine: int, views: Sequence[View], memory_mb: int) -> None:
        self.engines[engine] = DuckDBEngine(views, memory_mb=memory_mb)

    def detach(self, engine: int) -> None:
        self.engines.pop(engine).close()

    def open(self, engine: int, seconds: float) -> None:
        self._cursor = self._opened.enter_context(self.engines[engine].cursor(seconds))

    def close(self) -> None:
        self._batches = iter(())
        self._opened.close()

    def run(self, method: str, *arguments: Any) -> Any:
        return getattr(self._cursor, method)(*arguments)

    def first_batch(self, sql: str) -> list[tuple[Any, ...]]:
        self._batches = self._cursor.batches(sql)
        return self.next_batch()

    def next_batch(self) -> list[tuple[Any, ...]]:
        return next(self._batches, [])


def serve() -> None:
    server = _Server()
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # DuckDB draws its progress bar on stdout

    def answer(method: str, arguments: Sequence[Any]) -> None:
        try:
            reply = pickle.dumps((getattr(server, method)(*arguments), None))
        except MasError as error:
            reply = pickle.dumps((None, error))
        except Exception as error:  # not every library's error can be unpickled
            reply = pickle.dumps((None, RuntimeError(repr(error))))
        replies.write(reply)
        replies.flush()

    # This thread only listens, so that the parent's death ends the process even in the midst of a query.
    calls = ThreadPoolExecutor(1)
    for kind in ("sql", "python"):
        sweep(kind)
    with suppress(EOFError, pickle.UnpicklingError):
        while True:
            calls.submit(answer, *pickle.load(sys.stdin.buffer))
    for engine in list(server.engines.values()):
        engine.scratch.close()
    os._exit(0)
