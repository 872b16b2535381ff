"""Finds the defects in what a query read, and keeps those that change its result."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import count
from math import inf
from typing import Any

from mas.data.checks.defects import casts, dates, joins, labels, numbers, relations, repeats
from mas.data.checks.defects.difference import COMPARED_ROWS, MATERIAL, difference, measured
from mas.data.checks.defects.subject import Subject, Suspect
from mas.data.checks.defects.usage import uses
from mas.data.checks.probes import Probe
from mas.data.errors import DescribedError, EngineError
from mas.data.sql.syntax import Query
from mas.messages.defects import Defect
from mas.words import clip

SECONDS = 10
MAX_QUERIES = 60
"""Both are for all the checks of one answer."""
_CHECKS = (numbers, labels, casts, repeats, joins, dates, relations)


class Inspection:
    def __init__(self, probe: Probe, is_whole: Callable[[str], bool]) -> None:
        """`is_whole` tells whether this reader sees all of a table's columns."""
        asked = count(1)

        def vet(sql: str) -> None:
            if next(asked) > MAX_QUERIES:
                raise DescribedError(f"The checks were stopped after {MAX_QUERIES} queries.")
            probe.vet(sql)

        self.probe = replace(probe, vet=vet)
        self.is_whole = is_whole
        self._results: dict[str, list[tuple[Any, ...]] | None] = {}

    def of_query(self, query: Query) -> Iterator[Defect]:
        def weigh(suspect: Suspect, defect: Defect) -> Defect | None:
            if suspect.cleaned is None:
                return defect
            change = self._change(query.text, suspect.cleaned)
            if change is None or change < MATERIAL:
                return None
            if suspect.bypassed and self._change(query.text, suspect.bypassed) == 0:
                return None
            return measured(defect, change)

        subjects = [
            Subject(self.probe, query, use, whole=self.is_whole(use.table.name))
            for use in uses(query.tree, self.probe.tables)
        ]
        return defects(subjects, weigh)

    def _change(self, sql: str, other: str) -> float | None:
        """None if either query fails."""
        if (cleaned := self._rows(other)) is None or (given := self._rows(sql)) is None:
            return None
        if len(cleaned) == COMPARED_ROWS:
            return inf if self.probe.differs(sql, other) else 0
        return difference(cleaned, given)

    def _rows(self, sql: str) -> list[tuple[Any, ...]] | None:
        if sql not in self._results:
            try:
                self.probe.vet(sql)
                names = ", ".join(f"c{index}" for index, _ in enumerate(self.probe.cursor.describe(sql)))
                rows = f"SELECT {names} FROM ({sql}\n) AS mas_result({names}) LIMIT {COMPARED_ROWS}"
                self._results[sql] = self.probe.cursor.rows(rows)
            except EngineError:
                self._results[sql] = None
        return self._results[sql]


def defects(
    subjects: Sequence[Subject], weigh: Callable[[Suspect, Defect], Defect | None]
) -> Iterator[Defect]:
    """Those that `weigh` lets through, as it gives them back."""
    told: set[tuple[str, str]] = set()
    misspelt: set[str] = set()
    for check in _CHECKS:
        for subject in subjects:
            for suspect in check.suspects(subject):
                # A code or a slip also breaks a total, and is better told as what it is.
                place = (subject.name, suspect.column)
                if not suspect.rows or (suspect.kind in ("contradiction", "join") and place in told):
                    continue
                # Rows that a filter misses by their spelling may look like a gap.
                if suspect.kind == "gap" and subject.name in misspelt:
                    continue
                if defect := weigh(suspect, _defect(subject, suspect)):
                    told.add(place)
                    misspelt |= {subject.name} if suspect.kind == "label" else set()
                    yield defect


def _defect(subject: Subject, suspect: Suspect) -> Defect:
    return Defect(
        kind=suspect.kind,
        table=subject.table.name,
        column=suspect.column,
        rows=suspect.rows,
        summary=suspect.summary,
        examples=suspect.examples,
        advice=clip(suspect.advice, 1500),
        condition=suspect.condition,
        code=suspect.cleaned or "",
        mendable=bool(suspect.advice),
    )
