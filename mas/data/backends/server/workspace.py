"""The listed tables of a database server, as one identity sees them."""

import time
from abc import abstractmethod
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, suppress
from functools import partial
from typing import Any

from mas.config.data import NO_RULES, DatabaseSettings, HouseRules
from mas.data.backends.base import SEARCH_SECONDS, BaseWorkspace
from mas.data.backends.duckdb.engine import DuckDBEngine
from mas.data.backends.server import attached, profile, results, structure
from mas.data.backends.server.dialect import ServerDialect
from mas.data.backends.server.engine import Engine, S
from mas.data.backends.server.profile_cache import Entries, ProfileCache
from mas.data.backends.server.side_queries import Budget, SideCursor
from mas.data.backends.server.structure import Structure
from mas.data.discovery import joins, value_search
from mas.data.errors import DescribedError, EngineError, TimeUp
from mas.data.policy.house_rules import Rules
from mas.data.sources import Location, Sources
from mas.data.sql.cursor import Cursor
from mas.data.sql.dialect import speaking
from mas.data.sql.scopes import Tables
from mas.data.sql.syntax import Fix, Query
from mas.errors import ConfigError, DataError, QueryError
from mas.messages.base import digest
from mas.messages.data import Catalog, Join, Result, Table, ValueMatch

TABLE_SECONDS = 5
"""For one try at one table's profile."""
PROFILE_SECONDS = 60
"""For all the tables."""
_PROFILED_AT_ONCE = 3


class ServerWorkspace(BaseWorkspace[S]):
    """See `Queryable`. An engine gives its `dialect`, and how to `_connect` and to `_learn` its catalogue."""

    dialect: ServerDialect

    @abstractmethod
    def _connect(
        self, url: str, settings: DatabaseSettings, claims: Mapping[str, Any] | None
    ) -> Engine[S]: ...

    @abstractmethod
    def _learn(self, cursor: S, settings: DatabaseSettings) -> Structure: ...

    def _figures(self, cursor: S, sample: str, width: int) -> list[profile.Figures]:
        return profile.fetched_figures(cursor, sample, width)

    def __init__(
        self,
        url: str,
        *,
        settings: DatabaseSettings,
        claims: Mapping[str, Any] | None = None,
        rules: HouseRules = NO_RULES,
        query_seconds: float = 60,
    ) -> None:
        """The `claims` are trusted: take them from `verified_claims`."""
        self._house = rules
        self._settings = settings
        self._attached: dict[str, Table] = {}
        self._profiles: dict[str, tuple[Table, str]] = {}
        self._budget = Budget(settings.side_queries)
        self.profiled_at: float | None = None
        """When the oldest profile that was taken from the cache had been made."""
        with ExitStack() as opened:
            self._engine = self._connect(url, settings, claims)
            opened.callback(self._engine.close)
            try:
                with self._engine.cursor(max(SEARCH_SECONDS, query_seconds)) as cursor:
                    self._structure = self._learn(cursor, settings)
            except QueryError as error:
                cause = str(error).removeprefix("Restricted: ")
                raise ConfigError(f"cannot use the database: {cause}") from None
            self._identity = digest(self._structure.identity)
            self._relations = {r.table.name.lower(): r for r in self._structure.relations}
            self._declared = list(self._structure.joins)
            self._engine.steps = {
                r.table.name: r.step(self.dialect) for r in self._relations.values() if not r.direct
            }
            self._cache = ProfileCache(self._identity, settings.profile_hours)
            super().__init__(self.dialect, self._ruled(), query_seconds)
            self._local = DuckDBEngine()
            opened.pop_all()

    def attach(self, sources: Sources) -> None:
        """Let queries join a few small tables by name. One replaces an earlier one of its name."""
        for stored in sources.tables:
            if stored.table.name.lower() in self._relations:
                raise DataError(f"Cannot attach {stored.table.name}: the database has a table of that name.")
        steps = {stored.table.name: attached.step(stored, self.dialect) for stored in sources.tables}
        with self._cataloguing:
            self._engine.steps = {**self._engine.steps, **steps}
            self._attached |= {stored.table.name.lower(): stored.table for stored in sources.tables}
            self._declared += sources.declared_joins
            self._rules = self._ruled()
            self._tables, self._catalog = self._rules.tables, None

    def refresh(self) -> None:
        """Forget the profiles that are kept for this identity."""
        with self._cataloguing:
            self._cache.clear()
            self._profiles.clear()
            self._tables, self._catalog = self._rules.tables, None

    def warnings(self) -> tuple[str, ...]:
        """Those of the catalog's notices that need no profile."""
        return (*self._rules.notices, *self._structure.warnings)

    def match_values(self, question: str) -> tuple[ValueMatch, ...]:
        tables = tuple(self._profiled().values())
        with self._cache.opened() as kept, speaking(self.dialect), self._cursor(SEARCH_SECONDS) as cursor:
            sifting = SideCursor(cursor, Budget(self._settings.search_queries))
            return value_search.match(sifting, tables, question, partial(self._values, cursor, kept))

    def files(self) -> dict[str, Location]:
        raise DescribedError("A program cannot read a live database. Write a query instead.")

    def close(self) -> None:
        self._engine.close()
        self._local.close()

    def _ruled(self) -> Rules:
        relations = self._relations.values()
        tables = [*(relation.table for relation in relations), *self._attached.values()]
        return Rules(self._house, tables, {r.table.name: r.ungranted for r in relations})

    def _survey(self) -> Catalog:
        with self._cache.opened() as kept:
            self._profile_all(kept)
            known = {**self._rules.tables, **{key: table for key, (table, _) in self._profiles.items()}}
            self._tables = {
                key: table.model_copy(update={"digest": digest([self._identity, table.model_dump()])})
                for key, table in known.items()
            }
            shown = tuple(self._tables.values())
            found = self._joins(shown, kept)
        self.profiled_at = kept.oldest
        return Catalog(
            dialect=self.dialect.name,
            identity=self._identity,
            tables=shown,
            joins=found,
            knowledge=structure.knowledge(self._structure.relations, shown[: len(self._relations)]),
            notices=(*self.warnings(), *(said for _, (_, said) in sorted(self._profiles.items()) if said)),
        )

    def _profile_all(self, kept: Entries) -> None:
        deadline = time.monotonic() + PROFILE_SECONDS

        def one(key: str) -> tuple[Table, str]:
            table = self._rules.tables[key]
            entry = "profile", table.model_dump(), self._relations[key].version
            if found := kept.get(*entry):
                return Table.model_validate(found[0]), found[1]
            table, notice, lasting = self._profile(table, deadline)
            if lasting:
                kept.put([table.model_dump(mode="json"), notice], *entry)
            return table, notice

        keys = sorted(self._relations.keys() - self._profiles.keys())
        with ThreadPoolExecutor(_PROFILED_AT_ONCE) as threads:
            self._profiles.update(zip(keys, threads.map(one, keys), strict=True))

    def _profile(self, table: Table, deadline: float) -> tuple[Table, str, bool]:
        """With a notice unless the profile is whole, and whether the next question would fare the same."""
        unknown = "so its number of rows is unknown."
        for thorough in (True, False):
            seconds = min(deadline - time.monotonic(), self.patience * TABLE_SECONDS)
            try:
                with suppress(TimeUp), speaking(self.dialect), self._cursor(seconds) as cursor:
                    table = profile.profiled(cursor, self.dialect, table, self._figures, thorough=thorough)
                    return table, profile.notice(table, thorough=thorough), True
            except DescribedError as error:
                return table, f"{table.name} was not profiled, {unknown} {error.without_values}", False
        return (
            table,
            f"{table.name} was not profiled in time, {unknown}",
            seconds >= self.patience * TABLE_SECONDS,
        )

    def _joins(self, shown: tuple[Table, ...], kept: Entries) -> tuple[Join, ...]:
        """Kept while the tables have the same columns, and the same ones are empty."""
        declared = self._rules.shown_joins(self._declared)
        shapes = [(t.name, t.source, bool(t.rows), [(c.name, c.type) for c in t.columns]) for t in shown]
        entry = (
            "joins",
            shapes,
            [j.model_dump() for j in declared],
            [t.digest for t in self._attached.values()],
        )
        if (known := kept.get(*entry)) is not None:
            return tuple(map(Join.model_validate, known))
        with self._cursor(SEARCH_SECONDS) as cursor:
            found = joins.discover(cursor, shown, declared)
        kept.put([join.model_dump() for join in found], *entry)
        return found

    def _values(self, cursor: S, kept: Entries, table: Table, sql: str) -> list[tuple[Any, ...]]:
        """A table's text values, which no question changes."""
        if (relation := self._relations.get(table.name.lower())) is None:
            return cursor.rows(sql)
        entry = "values", table.digest, relation.version, sql
        rows: list[tuple[Any, ...]] | None = kept.get(*entry)
        if rows is None:
            kept.put(rows := cursor.rows(sql), *entry)
        return rows

    def _profiled(self) -> Tables:
        return {table.name.lower(): table for table in self.catalog().tables}

    def _cursor(self, seconds: float) -> AbstractContextManager[S]:
        return self._engine.cursor(seconds)

    def _side(self, cursor: S) -> Cursor:
        return SideCursor(cursor, self._budget)

    def _review(self, query: Query, result: Result, mend: bool) -> list[Fix]:
        before = self._budget.refused
        found = super()._review(query, result, mend)
        if self._budget.refused > before:
            found.append(Fix("This result was not checked in full, as database.side_queries is used up."))
        return found

    def _admit(self, query: Query) -> tuple[str, ...]:
        return self._structure.firewall.admit(query, self._tables)

    def _vet(self, sql: str) -> None:
        # A side query is written back from the tree, so it is not the text that was admitted.
        try:
            query = Query(sql)
            self._admit(query)
            self._rules.check_forbidden(query)
        except DescribedError as error:
            raise EngineError(str(error)) from None

    def _collect(self, cursor: S, sql: str, keep: bool) -> tuple[Result, bytes | None]:
        with self._local.cursor(self._seconds) as local:
            return results.collect(cursor, local, sql, keep=keep)

    def _sign(self, cursor: S, sql: str) -> str:
        self._budget.spend()
        with self._local.cursor(self._seconds) as local:
            return results.signature(cursor, local, sql)
