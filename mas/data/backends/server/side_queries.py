"""Queries that nobody asked for by name. A warehouse bills for them, so they are counted."""

import threading
from typing import Any

from mas.data.errors import TimeUp
from mas.data.sql.cursor import Cursor


class Budget:
    def __init__(self, queries: int) -> None:
        self._left = queries
        self._counting = threading.Lock()
        self.refused = 0

    def spend(self) -> None:
        """Past the budget, a check or a search ends as it does when its time is up."""
        with self._counting:
            if self._left <= 0:
                self.refused += 1
                raise TimeUp("The budget of side queries is spent.")
            self._left -= 1


class SideCursor(Cursor):
    """Spends a budget on another cursor, and asks nothing twice."""

    def __init__(self, cursor: Cursor, budget: Budget) -> None:
        super().__init__(0)
        self._cursor = cursor
        self._budget = budget
        self._answers: dict[str, list[tuple[Any, ...]]] = {}

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        if sql not in self._answers:
            self._budget.spend()
            self._answers[sql] = self._cursor.rows(sql)
        return self._answers[sql]

    def describe(self, sql: str) -> list[tuple[str, str]]:
        return self._cursor.describe(sql)

    def close(self) -> None:
        """The other cursor is its owner's to close."""
