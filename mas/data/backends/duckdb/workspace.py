"""The tables of one context as one read-only SQL surface."""

from collections.abc import Callable
from contextlib import AbstractContextManager

from mas.config.data import NO_RULES, HouseRules
from mas.data.backends.base import SEARCH_SECONDS, BaseWorkspace
from mas.data.backends.duckdb import results
from mas.data.backends.duckdb.engine import View
from mas.data.backends.duckdb.isolated import IsolatedCursor, IsolatedEngine
from mas.data.discovery import dictionaries, joins
from mas.data.errors import DescribedError
from mas.data.load import parquet_profile
from mas.data.policy import firewall
from mas.data.policy.house_rules import Rules
from mas.data.sources import Location, Sources, StoredTable
from mas.data.sql.dialect import DUCKDB
from mas.data.sql.scopes import Tables
from mas.data.sql.syntax import Query
from mas.messages.data import Catalog, Result, primary


def view_of(stored: StoredTable) -> View:
    return View(stored.table.name, stored.database, stored.stored_as, stored.table.source, stored.scan)


class Workspace(BaseWorkspace[IsolatedCursor]):
    """Files that were loaded into DuckDB, and Parquet where it lies. See `Queryable`."""

    def __init__(
        self,
        sources: Sources,
        *,
        query_seconds: float = 60,
        rules: HouseRules = NO_RULES,
        reload: Callable[[], None] = lambda: None,
    ) -> None:
        """`reload` loads the sources again, when a damaged file has been removed from the cache."""
        super().__init__(DUCKDB, Rules(rules, (stored.table for stored in sources.tables)), query_seconds)
        self._sources = sources
        self._house = rules
        self._engine = IsolatedEngine([view_of(stored) for stored in sources.tables], reload)

    def files(self) -> dict[str, Location]:
        if self._rules.checks_anything:
            raise DescribedError(
                "House rules can be checked only in SQL. Write a query instead of a program."
            )
        return {stored.table.name: stored.location for stored in self._sources.tables}

    def repair(self) -> None:
        """Rebuild what is damaged in the cache. A query does so by itself."""
        self._engine.repair()

    def close(self) -> None:
        self._engine.close()

    def _cursor(self, seconds: float) -> AbstractContextManager[IsolatedCursor]:
        return self._engine.cursor(seconds)

    def _survey(self) -> Catalog:
        profiles, notices = parquet_profile.profiled(self._sources.tables)
        if profiles:
            self._rules = Rules(
                self._house, (profiles.get(s.table.name, s.table) for s in self._sources.tables)
            )
            self._tables = self._rules.tables
        tables = tuple(self._tables.values())
        with self._cursor(SEARCH_SECONDS) as cursor:
            tables = dictionaries.applied(cursor, tables)
            found = joins.discover(
                cursor, primary(tables), self._rules.shown_joins(self._sources.declared_joins)
            )
        return Catalog(
            tables=tables,
            joins=found,
            knowledge=self._sources.knowledge,
            unread=self._sources.unread,
            notices=(*self._sources.notices, *(notice.line for notice in notices), *self._rules.notices),
            typed_notices=(*self._sources.typed_notices, *notices),
        )

    def _profiled(self) -> Tables:
        if any(stored.scan for stored in self._sources.tables):
            self.catalog()
        return self._tables

    def _admit(self, query: Query) -> tuple[str, ...]:
        return firewall.admit(query, self._tables)

    def _collect(self, cursor: IsolatedCursor, sql: str, keep: bool) -> tuple[Result, bytes | None]:
        return results.collect(cursor, sql, keep=keep)

    def _sign(self, cursor: IsolatedCursor, sql: str) -> str:
        return results.signature(cursor, sql)
