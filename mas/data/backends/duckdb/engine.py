"""DuckDB, locked down so that it is safe even for SQL that no firewall has seen."""

import re
import sys
import threading
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import duckdb
import psutil

from mas.data.errors import DamagedCache, DescribedError, EngineError, TooHeavy, withheld
from mas.data.scans import Scan, explained, listed
from mas.data.sql.cursor import Cursor, Cursors
from mas.data.sql.quoting import literal, quote
from mas.data.threads import thread_limit
from mas.scratch import Scratch
from mas.words import clip

MEMORY_MB = 2000
SPILL_LIMIT = "20GB"
_SPARE_FILES = 256
HELD = "temp.main.mas_result"
"""Where `ResultCursor.hold` puts a result. Only that cursor sees it."""

# These run SQL given as text, where it is no longer a subquery and may hold a COPY.
_RUNS_TEXT = re.compile(r'"?(?:json_execute_serialized_sql|query|query_table)"?(?![\w$])|u&', re.IGNORECASE)
# These take the names of their columns from cells.
_NAMES_FROM_CELLS = re.compile(r"pivot", re.IGNORECASE)
CORRUPT = re.compile(r"(?:IO Error: )?Corrupt database file|IO Error: Could not read enough bytes")
"""How DuckDB says that a block of a file is damaged or missing."""
_SAMPLES = 256


class View(NamedTuple):
    name: str
    database: Path | None
    stored_as: str
    source: str
    scan: Scan | None = None


class ResultCursor(Cursor):
    """A cursor that can keep a result, and read it in parts."""

    @abstractmethod
    def hold(self, sql: str, limit: int, weight: str = "") -> None:
        """Run a query once and keep its first `limit` rows, in order, as the table `HELD`.

        `weight` is an expression over a row, whose columns are `#1`, `#2` and so on. A query whose weights
        add up to well over 1 may be given up early, with `TooHeavy`.
        """

    @abstractmethod
    def batches(self, sql: str) -> Iterator[list[tuple[Any, ...]]]: ...


def out_of_memory(memory_mb: int) -> DescribedError:
    return DescribedError(
        f"The query needs more than {memory_mb:,} MB of memory. "
        "Filter or aggregate before joining, and build no huge text or list."
    )


class DuckCursor(ResultCursor):
    """Runs queries and nothing else.

    SQL always runs as a subquery, where DuckDB's grammar admits nothing that writes. Checking the
    statement's type would not do: `WITH x AS (COPY ...) SELECT` counts as a SELECT.
    """

    def __init__(
        self,
        connection: duckdb.DuckDBPyConnection,
        seconds: float,
        paths: Sequence[str],
        memory_mb: int,
        prepare: Callable[[duckdb.DuckDBPyConnection, str], None],
    ) -> None:
        super().__init__(seconds)
        self._memory_mb = memory_mb
        self._connection = connection
        self._paths = paths
        self._prepare = prepare
        self._wake = threading.Event()
        self._done = threading.Event()
        self._watchdog = threading.Thread(target=self._watch, name="mas-query-watchdog", daemon=True)
        self._watchdog.start()

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        with self._errors():
            return self._connection.execute(self._subquery(sql)).fetchall()

    def batches(self, sql: str) -> Iterator[list[tuple[Any, ...]]]:
        with self._errors():
            self._connection.execute(self._subquery(sql))
            while batch := self._connection.fetchmany(10_000):
                yield batch

    def describe(self, sql: str) -> list[tuple[str, str]]:
        with self._errors(reads_cells=bool(_NAMES_FROM_CELLS.search(sql))):
            self._subquery(sql)
            return [row[:2] for row in self._connection.execute(f"DESCRIBE {sql}").fetchall()]

    def hold(self, sql: str, limit: int, weight: str = "") -> None:
        with self._errors():
            rows = self._subquery(sql)
            if weight:
                # A running sum would confine the query to one thread. Instead rows are counted at random,
                # in proportion to their weight. The odds that a total of 1 counts double are below 1e-40.
                self._connection.execute(
                    f"CREATE OR REPLACE TEMP SEQUENCE mas_weight MAXVALUE {2 * _SAMPLES}"
                )
                drawn = f"random() < {_SAMPLES} * ({weight})"
                rows += f" WHERE CASE WHEN {drawn} THEN nextval('mas_weight') > 0 ELSE true END"
            self._connection.execute(f"CREATE OR REPLACE TEMP TABLE mas_result AS {rows} LIMIT {limit}")

    def lend(self, name: str, table: object) -> None:
        """Let this cursor alone read an Arrow table."""
        self._connection.register(name, table)

    def stop(self) -> None:
        super().stop()
        self._wake.set()

    def close(self) -> None:
        self._done.set()
        self._wake.set()
        self._watchdog.join()
        self._connection.close()

    def _subquery(self, sql: str) -> str:
        self._check_time()
        # Text that parses by itself has balanced brackets, so it cannot leave the ones put around it.
        if "\0" in sql or len(self._connection.extract_statements(sql)) != 1 or _runs_text(sql):
            raise DescribedError("Only one read-only query can run.")
        self._prepare(self._connection, sql)
        return f"SELECT * FROM (\n{sql}\n)"

    def _watch(self) -> None:
        self._wake.wait(min(self._seconds, threading.TIMEOUT_MAX))
        # An interrupt that lands between two statements is lost, hence the loop.
        while not self._done.is_set():
            self._connection.interrupt()
            self._done.wait(0.05)

    @contextmanager
    def _errors(self, *, reads_cells: bool = True) -> Iterator[None]:
        try:
            yield
        except duckdb.OutOfMemoryException:
            raise out_of_memory(self._memory_mb) from None
        except duckdb.Error as error:
            message = _brief(explained(str(error)), self._paths)
            if CORRUPT.match(message):
                raise DamagedCache(f"A table's cached copy is damaged: {message}") from None
            if isinstance(error, duckdb.SequenceException) and "mas_weight" in message:
                raise TooHeavy("The result is too large.") from None
            self._check_time()
            kind = type(error).__name__.replace("Exception", " Error")
            raise EngineError(message, withheld(kind) if reads_cells else None) from None


class DuckDBEngine:
    """Each table is a view over a read-only file or Parquet. Queries may also read the `readable` files."""

    def __init__(
        self, views: Sequence[View] = (), *, readable: Sequence[Path] = (), memory_mb: int = MEMORY_MB
    ) -> None:
        self.scratch = Scratch("sql")
        self._memory_mb = memory_mb
        scratch = self.scratch.path
        self._scans = {view.name: view.scan for view in views if view.scan}
        self._defining = threading.Lock()
        scanned = list(
            dict.fromkeys(location for scan in self._scans.values() for location in scan.locations)
        )
        files = [*dict.fromkeys(view.database for view in views if view.database), *readable, scratch]
        self._paths = [str(form) for path in files for form in (path.resolve(), path)]
        self._paths += {location[: max(map(location.rfind, "/\\"))] for location in scanned} - {""}
        self._paths.sort(key=len, reverse=True)
        self._cursors = Cursors()
        self._connection = duckdb.connect(
            ":memory:",
            config={
                "autoinstall_known_extensions": False,
                "autoload_known_extensions": False,
                "allow_community_extensions": False,
                "allow_persistent_secrets": False,
                "python_enable_replacements": False,
                "extension_directory": str(scratch / "extensions"),
                "custom_extension_repository": str(scratch / "repository"),
                "secret_directory": str(scratch / "secrets"),
                "temp_directory": str(scratch / "spill"),
                "memory_limit": f"{memory_mb}MB",
                "max_temp_directory_size": SPILL_LIMIT,
                **thread_limit(),
            },
        )
        try:
            self._expose(views)
            for account in {scan.account for scan in self._scans.values() if scan.account}:
                account.lend(self._connection)
            self._connection.execute(
                f"SET allowed_paths = {listed([*map(str, readable), *scanned])};"
                "SET GLOBAL TimeZone = 'UTC'; SET enable_external_access = false;"
                "SET lock_configuration = true"
            )
        except BaseException:
            self.close()
            raise

    def cursor(self, seconds: float) -> AbstractContextManager[DuckCursor]:
        return self._cursors.opened(
            lambda: DuckCursor(self._connection.cursor(), seconds, self._paths, self._memory_mb, self._define)
        )

    def close(self) -> None:
        self._cursors.close()
        self._connection.close()
        self.scratch.close()

    def _define(self, connection: duckdb.DuckDBPyConnection, sql: str) -> None:
        """A scan's view costs a footer, and every partition has one, so it is made when it is named."""
        text = sql.lower()
        with self._defining:
            for name in [name for name in self._scans if quote(name)[1:-1].lower() in text]:
                connection.execute(f"CREATE VIEW {quote(name)} AS {self._scans[name].sql}")
                del self._scans[name]

    def _expose(self, views: Sequence[View]) -> None:
        _allow_open_files(len({view.database for view in views}))
        aliases: dict[Path, str] = {}
        for view in views:
            if not view.database:
                continue
            try:
                if view.database not in aliases:
                    aliases[view.database] = alias = f"mas_source_{len(aliases)}"
                    self._connection.execute(f"ATTACH {literal(str(view.database))} AS {alias} (READ_ONLY)")
                self._connection.execute(
                    f"CREATE VIEW {quote(view.name)} AS "
                    f"FROM {aliases[view.database]}.main.{quote(view.stored_as)}"
                )
            except duckdb.Error as error:
                cause = _brief(str(error), self._paths)
                raise DamagedCache(f"Cannot open the cached copy of {view.source}: {cause}") from None


def _allow_open_files(count: int) -> None:
    """Each attached file stays open, and a shell's usual soft limit is 1,024 for the whole process."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = psutil.Process().num_fds() + count + _SPARE_FILES
        if soft != resource.RLIM_INFINITY and wanted > soft:
            most = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
            resource.setrlimit(resource.RLIMIT_NOFILE, (most, hard))


def _runs_text(sql: str) -> bool:
    if not _RUNS_TEXT.search(sql):
        return False
    raw = sql.encode()  # the tokenizer counts bytes
    starts = [start for start, kind in duckdb.tokenize(sql) if kind != duckdb.token_type.comment]
    return any(
        raw[following : following + 1] == b"(" and _RUNS_TEXT.match(raw[start:following].decode())
        for start, following in pairwise(starts)
    )


def _brief(message: str, paths: Sequence[str]) -> str:
    message = re.split(r"\n\s*(?:LINE \d+:|Candidate functions:)", message)[0]
    for path in paths:
        message = message.replace(path, "<workspace>")
    return clip(" ".join(message.split()), 400)
