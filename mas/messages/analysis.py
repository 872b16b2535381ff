"""What analysis by code finds."""

from typing import Literal

from mas.messages.base import Cells, Value

Segment = dict[str, str | None]
"""Each dimension's value as text, with None for a missing one."""


class Driver(Value):
    segment: Cells[Segment]
    contribution: float
    """To the change, in the metric's units."""
    share: float | None
    """Of the change. None if there was none."""
    before: float | None
    after: float | None
    """The metric within the segment."""
    rate: float | None = None
    mix: float | None = None
    """For a ratio, the parts of the contribution that come from the segment's rate and its weight."""
    significant: bool
    """It stands out from chance, allowing for the number of segments that were tried."""
    outside: Cells[tuple[Segment, ...]] = ()
    """Other drivers, whose rows do not count for this one too."""


class Drivers(Value):
    before: float
    after: float
    change: float
    drivers: tuple[Driver, ...]
    """The best explanation first. Empty if every segment moved alike."""
    remainder: float
    """With the contributions, it adds up to the change."""
    dimensions: tuple[str, ...]
    """Those that were searched."""
    caveats: tuple[str, ...] = ()
    sql: Cells[str]
    """Gives every figure: a row for the whole, one for each driver, and one for the rest."""


LeadKind = Literal[
    "drivers",
    "trend",
    "change_point",
    "spike",
    "seasonality",
    "outlier",
    "concentration",
    "wording",
    "difference",
    "correlation",
]


class LeadCheck(Value):
    """Whether a third variable accounts for a lead."""

    outcome: Literal["held", "weakened"]
    text: Cells[str]
    sql: Cells[str]


class Lead(Value):
    """A pattern that code looked for, and the query that shows it."""

    key: str
    """The same for the same test, with the same subject and direction, on other rows."""
    kind: LeadKind
    table: str
    title: Cells[str]
    """What was found or, if nothing was, what was looked at."""
    text: Cells[str]
    """Its figures are references to the query's result. See `mas.messages.figures`."""
    sql: Cells[str]
    x: str
    y: tuple[str, ...]
    """The result's columns that a chart would show."""
    titles: Cells[tuple[str, ...]] = ()
    """Of the chart, and of its two axes."""
    units: Cells[dict[str, str]] = {}  # noqa: RUF012 - pydantic copies it
    effect: float
    """From 0 to 1."""
    chance: float
    """Of so clear a pattern where there is none, before allowing for the other tests."""
    caveats: tuple[str, ...] = ()
    check: LeadCheck | None = None


class Leads(Value):
    found: tuple[Lead, ...]
    """Those that stand out from chance, allowing for the number of tests. The most telling is first."""
    background: tuple[Lead, ...] = ()
    """How the rows are spread over a column that the goal does not ask about. That is no finding."""
    absent: tuple[Lead, ...]
    """The tests nearest to the goal that showed nothing."""
    tests: int
    tables: dict[str, int]
    """Those that were searched, with their rows."""
    skipped: tuple[str, ...] = ()
    """What was not looked at, and why."""
