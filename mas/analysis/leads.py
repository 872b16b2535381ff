"""Looks for patterns in the tables nearest to a goal, and ranks those that stand out from chance."""

import math
import time
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from mas.analysis.goal import Goal
from mas.analysis.scope import Segment, Test
from mas.analysis.significance import discoveries
from mas.analysis.source import Fetch, Source, is_time
from mas.analysis.survey import Survey
from mas.analysis.variables import spoken
from mas.analysis.wording import lead_of
from mas.errors import QueryError
from mas.messages.analysis import Lead, Leads
from mas.messages.data import Catalog, Table, primary

MOST_TABLES = 3
_CLOSER_LOOKS = 4
_LEAST_EFFECT = 0.08
"""Among millions of rows, a trifle too stands out from chance."""
_FEWEST_ROWS = 10


class _Tried(NamedTuple):
    survey: Survey
    within: Segment | None
    test: Test


def find_leads(
    catalog: Catalog, fetch: Fetch, goal: str = "", *, most: int = 12, seconds: float = 60
) -> Leads:
    """No query is begun after `seconds`. What fails or is not reached is listed as skipped."""
    return _Search(catalog, fetch, Goal(goal), time.monotonic() + seconds).run(most)


class _Search:
    def __init__(self, catalog: Catalog, fetch: Fetch, goal: Goal, deadline: float) -> None:
        self._catalog = catalog
        self._fetch = fetch
        self._goal = goal
        self._deadline = deadline
        self._tried: list[_Tried] = []
        self._skipped: list[str] = []

    def run(self, most: int) -> Leads:
        tables = [table for table in primary(self._catalog.tables) if table.rows >= _FEWEST_ROWS]
        tables.sort(key=self._promise, reverse=True)
        surveys = [survey for table in tables[:MOST_TABLES] if (survey := self._survey(table))]
        if others := [table.name for table in tables[MOST_TABLES:]]:
            self._skipped.append(f"Tables further from the goal: {', '.join(others[:12])}.")
        wanted = [(survey, segment) for survey in surveys for segment in survey.named]
        wanted += [
            (each.survey, each.test.segment)
            for each in _varied(self._notable(), self._worth, 8)
            if each.test.segment
        ]
        for survey, segment in list(dict.fromkeys(wanted))[:_CLOSER_LOOKS]:
            self._make(survey, segment, survey.tests(segment))
        notable = self._new(self._notable())
        background = [each for each in notable if self._is_background(each)]
        found = [each for each in notable if not self._is_background(each)]
        leads = [self._checked(each) for each in _varied(found, self._worth, most)]
        leads.sort(key=lambda lead: bool(lead.check and lead.check.outcome == "weakened"))
        return Leads(
            found=tuple(leads),
            background=tuple(map(_lead, _varied(background, self._worth, 3))),
            absent=tuple(_lead(each, absent=True) for each in _varied(self._absent(), self._interest, 8)),
            tests=len(self._tried),
            tables={survey.source.table.name: survey.source.table.rows for survey in surveys},
            skipped=tuple(dict.fromkeys(self._skipped)),
        )

    def _checked(self, tried: _Tried) -> Lead:
        try:
            check = tried.survey.check(tried.test, tried.within)
        except QueryError as error:
            self._skip(tried.survey.source.table.name, error)
            check = None
        return _lead(tried).model_copy(update={"check": check})

    def _promise(self, table: Table) -> tuple[float, int]:
        """A table of events says more than one that it refers to, whose columns it is split by anyway."""
        named = sum(self._goal.names(column.name) for column in table.columns)
        referred_to = any(join.to_table == table.name != join.table for join in self._catalog.joins)
        dated = any(map(is_time, table.columns))
        return 2 * self._goal.names(table.name) + min(named, 3) + dated - referred_to, table.rows

    def _timely(self, sql: str) -> Sequence[tuple[str | None, ...]]:
        if time.monotonic() > self._deadline:
            raise QueryError("The time for the search was up.")
        return self._fetch(sql)

    def _survey(self, table: Table) -> Survey | None:
        try:
            survey = Survey(Source(self._catalog, table.name, self._timely), self._goal)
        except QueryError as error:
            self._skip(table.name, error)
            return None
        if survey.left_out:
            self._skipped.append(f"In {table.name}, for their number: {', '.join(survey.left_out[:12])}.")
        self._make(survey, None, survey.changes())
        self._make(survey, None, survey.tests())
        return survey

    def _make(self, survey: Survey, within: Segment | None, tests: Iterable[Test]) -> None:
        try:
            for test in tests:
                self._tried.append(_Tried(survey, within, test))
        except QueryError as error:
            self._skip(survey.source.table.name, error)

    def _skip(self, table: str, error: QueryError) -> None:
        cause = getattr(error, "without_values", str(error)).partition("\n")[0]
        self._skipped.append(f"Some tests of {table} were not made. {cause}")

    def _notable(self) -> list[_Tried]:
        bar = discoveries([each.test.chance for each in self._tried])
        return [
            each
            for each in self._tried
            if each.test.chance <= bar and (each.test.effect >= _LEAST_EFFECT or each.test.kind == "drivers")
        ]

    def _new(self, notable: list[_Tried]) -> list[_Tried]:
        """What holds in a segment only as it does everywhere, or is told of it already, is left out."""
        general = {(e.survey, frozenset(e.test.about)): e.test for e in notable if not e.within}
        courses = {
            (e.survey, e.test.segment, e.test.about[0])
            for e in notable
            if "time" in e.test.about and not e.within
        }

        def repeats(each: _Tried) -> bool:
            same = general.get((each.survey, frozenset(each.test.about)))
            if "time" in each.test.about and (each.survey, each.within, each.test.about[0]) in courses:
                return True
            alike = same and (same.subject == each.test.subject or "time" in same.about)
            return bool(same and alike and each.test.effect < 1.5 * same.effect)

        return [each for each in notable if not (each.within and repeats(each))]

    def _is_background(self, each: _Tried) -> bool:
        test = each.test
        of_one_column = test.kind == "concentration" and len(test.about) == 1 and not each.within
        return of_one_column and not self._goal.names(test.about[0])

    def _absent(self) -> list[_Tried]:
        """Tests that came nowhere near a finding. Of a status, one value speaks for the others."""

        def topic(each: _Tried) -> object:
            columns = {measure.name: measure.columns for measure in each.survey.measures}
            return each.survey, each.within, tuple(columns.get(name, name) for name in each.test.about)

        clearest: dict[object, _Tried] = {}
        for each in sorted(self._tried, key=lambda each: each.test.chance):
            clearest.setdefault(topic(each), each)
        return [each for each in clearest.values() if each.test.chance > 0.02]

    def _worth(self, each: _Tried) -> float:
        """A finding's effect, weighted by its nearness to the goal."""
        near = self._goal.nearness(each.test.about, each.survey.measures, each.test.kind)
        if {each.within, each.test.segment} & set(each.survey.named):
            near += 0.7
        if each.test.kind == "drivers" and self._goal.nearness(["change"]):
            near += 2
        return math.sqrt(each.test.effect) * (1 + near) * (0.8 if each.within else 1)

    def _interest(self, each: _Tried) -> float:
        """That nothing was found matters most where the goal expects something of a plain test."""
        names = [*each.test.about, *([spoken(each.within[0].name)] if each.within else [])]
        near = [self._goal.nearness([name], each.survey.measures) for name in names]
        aside = sum(
            not points and name not in ("rows", "time") for name, points in zip(names, near, strict=True)
        )
        return (1 + min(2, sum(near))) * 0.65 ** (aside + len(names) - 2) * (0.5 if len(names) == 1 else 1)


def _varied(tried: list[_Tried], worth: Callable[[_Tried], float], most: int) -> list[_Tried]:
    """The best first. Each that is taken lowers those that are about the same things."""
    left = [(worth(each), each) for each in tried]
    taken: list[_Tried] = []
    while left and len(taken) < most:
        best = max(left, key=lambda entry: entry[0])
        taken.append(best[1])
        left = [(value * _novelty(each, best[1]), each) for value, each in left if each is not best[1]]
    return taken


def _novelty(one: _Tried, other: _Tried) -> float:
    if set(one.test.about) == set(other.test.about) or (one.test.segment or one) == other.test.segment:
        return 0.7
    return 0.85 if (one.test.kind, one.test.about[0]) == (other.test.kind, other.test.about[0]) else 1


def _lead(tried: _Tried, *, absent: bool = False) -> Lead:
    return lead_of(tried.test, tried.survey.source.table, tried.within, absent=absent)
