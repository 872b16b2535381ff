"""What a workspace does with a query, whichever engine runs it."""

import re
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from typing import Generic, Protocol, Self

from sqlglot.errors import SqlglotError

from mas.data.checks import audit, filters, variants
from mas.data.checks.constants import is_constant_query
from mas.data.checks.defects import inspection, programs
from mas.data.checks.defects.difference import gravest
from mas.data.checks.probes import Probe
from mas.data.discovery import value_search
from mas.data.errors import DescribedError, EngineError
from mas.data.policy.firewall import UnknownTable
from mas.data.policy.house_rules import Rules
from mas.data.refit.fitting import refit
from mas.data.repair import dispatch, silent_pitfalls
from mas.data.sources import Location
from mas.data.sql import output_guards, saved_tables
from mas.data.sql.as_written import with_written_text
from mas.data.sql.cursor import C, Cursor
from mas.data.sql.dialect import Dialect, speaking
from mas.data.sql.scopes import Tables
from mas.data.sql.syntax import Fix, Query, Unparsed
from mas.data.sql.views import over_views
from mas.errors import QueryError
from mas.messages.data import Catalog, Flaw, Result, SavedTable, ValueMatch, Variant
from mas.messages.defects import DataCheck, Defect
from mas.messages.reruns import Fit
from mas.tools.effects import Refit
from mas.words import clip

PROBE_SECONDS = 5
"""For all the side queries of one diagnosis, audit or set of variants."""
SEARCH_SECONDS = 20
MAX_REPAIRS = 12


class Queryable(Protocol):
    """Tables as one read-only SQL surface. Safe to share between threads: each call has its own deadline."""

    def __enter__(self) -> Self: ...

    def __exit__(self, *_: object) -> None: ...

    def catalog(self) -> Catalog: ...

    def query(
        self,
        sql: str,
        *,
        keep: bool = False,
        columns: tuple[str, ...] | None = None,
        widen: bool = False,
        mend: bool = False,
    ) -> tuple[Result, bytes | None]:
        """Run one read-only query. A `QueryError` gives the cause and, on a second line, the fix.

        `keep` also returns the whole result as CSV. `columns` and `widen` switch on the output guards.
        With `mend`, fixes that leave no choice are applied instead of reported.
        """

    def standalone(
        self, sql: str, saved: Sequence[SavedTable], save_as: str | None = None
    ) -> tuple[str, list[SavedTable]]:
        """The query with the saved tables that it reads folded in, and those tables."""

    def over(self, sql: str, views: Mapping[str, str]) -> str:
        """The query, reading a view wherever it reads the table of that name."""

    def match_values(self, question: str) -> tuple[ValueMatch, ...]:
        """The cells that the question's words name, best first."""

    def audit(self, sql: str) -> tuple[Flaw, ...]:
        """The faults found within `PROBE_SECONDS` in a query that runs, the certain ones first."""

    def variants(self, sql: str, *, only_fair: bool = False) -> tuple[Variant, ...]:
        """The rival readings that keep the house rules and could be tried within `PROBE_SECONDS`."""

    def defects(self, sql: str) -> DataCheck:
        """What is wrong with the rows and columns that a query uses, where that changes its result."""

    def suspects(self, program: str, sources: Collection[str]) -> DataCheck:
        """The same for a Python program that read these tables, before it is known what matters."""

    def files(self) -> dict[str, Location]:
        """For a Python program: where each table is, or a `QueryError`."""

    def close(self) -> None: ...


class BaseWorkspace(Queryable, ABC, Generic[C]):
    patience: float = 1
    """Multiplies the time that checks and profiles get, for an engine that is slow to start a query."""

    def __init__(self, dialect: Dialect, rules: Rules, query_seconds: float) -> None:
        self._dialect = dialect
        self._rules = rules
        self._tables: Tables = rules.tables
        self._seconds = query_seconds
        self._catalog: Catalog | None = None
        self._cataloguing = threading.RLock()

    @abstractmethod
    def _cursor(self, seconds: float) -> AbstractContextManager[C]: ...

    @abstractmethod
    def _survey(self) -> Catalog: ...

    @abstractmethod
    def _admit(self, query: Query) -> tuple[str, ...]:
        """The firewall. Returns the names of the tables that the query reads."""

    @abstractmethod
    def _collect(self, cursor: C, sql: str, keep: bool) -> tuple[Result, bytes | None]: ...

    @abstractmethod
    def _sign(self, cursor: C, sql: str) -> str: ...

    def _vet(self, sql: str) -> None:
        """Checks a side query, where the engine does not confine it by itself."""

    def _adapted(self, query: Query) -> Query:
        """An admitted query as it is to run."""
        return with_written_text(query, self._tables)

    def _side(self, cursor: C) -> Cursor:
        """The cursor as side queries may use it."""
        return cursor

    def _profiled(self) -> Tables:
        return self._tables

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def catalog(self) -> Catalog:
        with self._cataloguing, speaking(self._dialect):
            if self._catalog is None:
                self._catalog = self._survey()
            return self._catalog

    def query(
        self,
        sql: str,
        *,
        keep: bool = False,
        columns: tuple[str, ...] | None = None,
        widen: bool = False,
        mend: bool = False,
    ) -> tuple[Result, bytes | None]:
        mended: list[str] = []
        while True:
            may_mend = mend and len(mended) < MAX_REPAIRS
            try:
                query, result, content = self._run(sql, keep, columns, widen)
            except (Unparsed, UnknownTable, EngineError) as error:
                fix = self._fix(sql, error)
                if not (may_mend and fix and fix.sql):
                    raise _advised(error, fix) from None
            else:
                fixes = self._review(query, result, may_mend)
                fix = next((fix for fix in fixes if may_mend and fix.sql), None)
                if not (fix and fix.sql):
                    notes = (*dict.fromkeys(mended), *result.guards)
                    remarks = "\n".join(fix.advice for fix in fixes)
                    facts = {"guards": notes, "mended": bool(mended), "remarks": remarks}
                    return result.model_copy(update=facts), content
            sql = fix.sql
            mended.append(f"Mended: {fix.advice}")

    def fetch(self, sql: str) -> tuple[Result, bytes | None]:
        """A query that code wrote, kept whole. It passes the firewall, and gets no side query for advice."""
        return self._run(sql, True, None, False)[1:]

    def standalone(
        self, sql: str, saved: Sequence[SavedTable], save_as: str | None = None
    ) -> tuple[str, list[SavedTable]]:
        with speaking(self._dialect):
            if save_as is not None:
                saved_tables.check_name(save_as, self._tables)
            return saved_tables.in_query(sql, saved)

    def over(self, sql: str, views: Mapping[str, str]) -> str:
        with speaking(self._dialect):
            return over_views(Query(sql), views)

    def match_values(self, question: str) -> tuple[ValueMatch, ...]:
        tables = tuple(self._profiled().values())
        with speaking(self._dialect), self._cursor(SEARCH_SECONDS) as cursor:
            return value_search.match(cursor, tables, question)

    def audit(self, sql: str) -> tuple[Flaw, ...]:
        query, read = self._checked(sql)
        found: list[Flaw] = []
        with self._probe(self._profiled()) as probe:
            found += audit.flaws(probe, query, read)
        return tuple(sorted(dict.fromkeys(found), key=lambda flaw: not flaw.certain))

    def variants(self, sql: str, *, only_fair: bool = False) -> tuple[Variant, ...]:
        query, _ = self._checked(sql)
        found: list[Variant] = []
        with self._probe(self._profiled()) as probe:
            tried = variants.tried(probe, query, only_fair=only_fair)
            found += (variant for variant in tried if self._keeps_rules(variant.sql))
        return tuple(found)

    def defects(self, sql: str) -> DataCheck:
        query, _ = self._checked(sql)
        check = self._inspect(lambda inspector: inspector.of_query(query))
        return DataCheck(defects=gravest(check.defects), finished=check.finished)

    def suspects(self, program: str, sources: Collection[str]) -> DataCheck:
        return self._inspect(lambda inspector: programs.suspects(inspector, program, sources))

    def _inspect(self, find: Callable[[inspection.Inspection], Iterator[Defect]]) -> DataCheck:
        found: list[Defect] = []
        finished = False
        tables = {table.name.lower(): table for table in self.catalog().tables}
        # Extreme values can overflow the statistics, which must not cost the answer.
        with self._probe(tables, inspection.SECONDS) as probe, suppress(ArithmeticError, ValueError):
            found += find(inspection.Inspection(probe, self._rules.shows_all))
            finished = True
        return DataCheck(defects=tuple(found), finished=finished)

    def refit(self, saved: Refit) -> Fit:
        with speaking(self._dialect):
            return refit(saved, self.catalog())

    def _checked(self, sql: str) -> tuple[Query, tuple[str, ...]]:
        with speaking(self._dialect):
            query = Query(sql)
            read = self._admit(query)
            self._rules.check(query)
            return self._adapted(query), read

    def _keeps_rules(self, sql: str) -> bool:
        try:
            return not self._rules.checks_anything or bool(self._checked(sql))
        except QueryError:
            return False

    def _run(
        self, sql: str, keep: bool, columns: tuple[str, ...] | None, widen: bool
    ) -> tuple[Query, Result, bytes | None]:
        """The query is returned as it was before any column was dropped."""
        query, sources = self._checked(sql)
        notes = []
        with speaking(self._dialect), self._cursor(self._seconds) as cursor:
            names = [name for name, _ in cursor.describe(query.text)] if columns else []
            if widen and (rewrite := output_guards.with_doubles(query)):
                query, _ = self._checked(rewrite.sql)
                notes.append(rewrite.note)
            sql = query.text
            rewrite = output_guards.only_columns(query, names, columns) if columns else None
            if rewrite and self._keeps_rules(rewrite.sql):
                sql = rewrite.sql
                notes.append(rewrite.note)
            result, content = self._collect(cursor, sql, keep)
        sources = () if is_constant_query(query.tree) else sources
        return query, result.model_copy(update={"sources": sources, "guards": tuple(notes)}), content

    def _fix(self, sql: str, error: QueryError) -> Fix | None:
        with self._probe(self._tables) as probe:
            return dispatch.fix(probe, sql, error)
        return None

    def _review(self, query: Query, result: Result, mend: bool) -> list[Fix]:
        """What is amiss with a query that ran."""
        found: list[Fix] = []
        with self._probe(self._tables) as probe:
            for absent in filters.absent(probe, query) if mend else ():
                if absent.mended:
                    return [
                        Fix(f"{absent.describe(probe)} Its spelling in the data was used.", absent.mended)
                    ]
            found += silent_pitfalls.misleading(probe, query, result)
            # An aggregate over no rows gives one row of zeros and NULLs.
            if result.rows <= 1 and all(cell in (None, "0", "0.0") for row in result.preview for cell in row):
                found += map(Fix, filters.why_empty(probe, query))
        return found

    @contextmanager
    def _probe(self, tables: Tables, seconds: float = PROBE_SECONDS) -> Iterator[Probe]:
        """Advice is optional, so running out of time or memory for it only ends the block."""
        with (
            speaking(self._dialect),
            self._cursor(min(self._seconds, self.patience * seconds)) as cursor,
            suppress(QueryError, SqlglotError, RecursionError),
        ):
            yield Probe(
                self._side(cursor),
                tables,
                lambda: self.catalog().joins,
                partial(self._sign, cursor),
                self._vet,
            )


def _advised(error: DescribedError, fix: Fix | None) -> DescribedError:
    if not (fix and fix.advice):
        return error

    def advised(message: str) -> str:
        # The engine's own guesses go by spelling alone, and would contradict the advice.
        guesses = r" (?:Candidate (?:bindings|tables)|Did you mean|You might need|Perhaps you meant)"
        cause = re.split(guesses, message)[0].replace("Values list", "Table")  # DuckDB's word for a view
        return f"{cause}\n{clip(fix.advice, 800)}"

    safe = error.without_values
    return DescribedError(advised(str(error)), safe if fix.quotes_cells else advised(safe))
