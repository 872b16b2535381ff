"""A cursor for a server that takes a query as it stands, since a subquery there may lose its order."""

import json
import time
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from itertools import islice, pairwise
from typing import Any

from mas.data.backends.duckdb import results
from mas.data.backends.server.dialect import INTEGERS, NUMBERS
from mas.data.backends.server.engine import MAX_SIDE_ROWS, Engine, ServerCursor, Texts
from mas.data.backends.server.respelling import RespellingDialect
from mas.data.errors import DescribedError
from mas.data.sql.dialect import speaking
from mas.data.sql.saved_tables import with_steps
from mas.data.sql.syntax import Script
from mas.messages.data import Row

Described = Sequence[tuple[str, str]]
Stream = tuple[Described, Iterable[Sequence[Any]]]
_BATCH_ROWS = 10_000
_LOCKS = {("for", "update"), ("for", "share"), ("lock", "in")}


class StreamingCursor(ServerCursor):
    def __init__(self, engine: Engine[Any], dialect: RespellingDialect, seconds: float) -> None:
        super().__init__(seconds)
        self._steps_for = engine.steps_for
        self._dialect = dialect

    @abstractmethod
    def _stream(self, sql: str, limit: int, seconds: float) -> AbstractContextManager[Stream]:
        """The columns and rows of a query. Leaving the block ends it on the server, as `seconds` do."""

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        with self.texts(sql, MAX_SIDE_ROWS) as (_, kinds, batches):
            return [tuple(map(_value, row, kinds)) for batch in batches for row in batch]

    def describe(self, sql: str) -> list[tuple[str, str]]:
        depth, end = 0, len(sql)
        for word in self._dialect.words(sql):
            depth += (word.text == "(") - (word.text == ")")
            if not depth and word.kind == "word" and word.name in ("limit", "fetch"):
                end = word.start
        with self.texts(f"{sql[:end]}\nLIMIT 0", 0) as (names, kinds, _):
            return list(zip(names, kinds, strict=True))

    @contextmanager
    def texts(self, sql: str, limit: int) -> Iterator[Texts]:
        statement = self._statement(sql)
        self._check_time()
        with self._stream(statement, limit, self._deadline - time.monotonic()) as (described, rows):
            names, kinds = zip(*described, strict=True)
            yield Texts(names, kinds, self._batches(islice(rows, limit)))

    def _statement(self, sql: str) -> str:
        """One query that neither writes, locks, nor hands SQL on, whatever the text was."""
        sql = self._dialect.prepared(sql)
        words = [w.name if w.kind == "word" else w.text for w in self._dialect.words(sql)]
        first = next((word for word in words if word != "("), "")
        pairs = set(pairwise(words))
        if first not in ("select", "with") or {";", "into"} & set(words) or pairs & {*_LOCKS, ("table", "(")}:
            raise DescribedError("Only one read-only query can run: start with SELECT or WITH.")
        if not (steps := self._steps_for(sql)):
            return sql
        with speaking(self._dialect):
            return with_steps(Script(sql), steps)

    def _batches(self, rows: Iterable[Sequence[Any]]) -> Iterator[list[Row]]:
        size, batch = 0, []
        for row in rows:
            batch.append(cells := tuple(c if c is None or type(c) is str else _text(c) for c in row))
            size += sum(map(len, filter(None, cells)))
            results.check_size(0, size)
            if len(batch) == _BATCH_ROWS:
                self._check_time()
                yield batch
                batch = []
        if batch:
            yield batch


def _text(cell: Any) -> str:
    if isinstance(cell, bytes):  # as DuckDB spells them
        return "".join(chr(b) if 32 <= b < 127 and chr(b) not in "\\'\"" else f"\\x{b:02X}" for b in cell)
    return json.dumps(cell, ensure_ascii=False)


def _value(text: str | None, kind: str) -> Any:
    if text is None or kind not in (*NUMBERS, "BOOLEAN"):
        return text
    if kind == "BOOLEAN":
        return text == "true"
    return int(text) if kind in INTEGERS or text.lstrip("-").isdecimal() else float(text)
