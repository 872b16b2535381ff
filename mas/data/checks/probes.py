"""Side questions about a query, put to the data under one short deadline."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from mas.data.errors import EngineError
from mas.data.sql.cursor import Cursor
from mas.data.sql.scopes import Tables
from mas.messages.data import Join


@dataclass(frozen=True)
class Probe:
    """A probe that the engine rejects, as it does a correlated subquery taken alone, shows nothing."""

    cursor: Cursor
    tables: Tables
    joins: Callable[[], Sequence[Join]]
    sign: Callable[[str], str]
    """A query's signature."""
    vet: Callable[[str], None]
    """Raises `EngineError` for SQL that must not run."""
    _signatures: dict[str, str | None] = field(default_factory=dict)

    def rows(self, sql: str) -> list[tuple[Any, ...]] | None:
        try:
            self.vet(sql)
            return self.cursor.rows(sql)
        except EngineError:
            return None

    def is_empty(self, sql: str) -> bool:
        return self.rows(f"SELECT 1 FROM ({sql}) AS mas_rows LIMIT 1") == []

    def differs(self, sql: str, other: str) -> bool | None:
        """Whether two queries give different results. None if either does not run."""
        for query in (other, sql):
            if query not in self._signatures:
                try:
                    self.vet(query)
                    self._signatures[query] = self.sign(query)
                except EngineError:
                    self._signatures[query] = None
            if self._signatures[query] is None:
                return None
        return self._signatures[sql] != self._signatures[other]
