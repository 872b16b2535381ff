"""What analysis by code finds."""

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
