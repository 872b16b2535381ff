"""What an investigation finds. Its prose holds references to cells, and no figure: see `figures`."""

import re
from collections.abc import Iterator
from typing import Literal

from mas.messages.base import Cells, Value
from mas.messages.caveats import Caveat
from mas.messages.charts import Chart
from mas.messages.verdicts import Candidate, Status

OVERVIEW = "Give an overview of this data: what stands out in it?"
"""The question of an investigation that has no goal."""
_NUMERAL = r"\d+(?:,\d{3}(?!\d))*(?:\.\d+)?"


class Statement(Value):
    text: Cells[str]
    """Its references are to `result`."""
    result: Candidate
    unsupported: str = ""
    """After a rerun, why the new figures no longer bear it out."""


class Challenge(Statement):
    """A critic's try at breaking a finding, with the query that it ran."""

    outcome: Literal["held", "weakened", "broken"]


class ReportFinding(Statement):
    id: str
    title: Cells[str]
    """Plain text, without figures."""
    chart: Chart | None = None
    caveats: tuple[Caveat, ...] = ()
    challenges: tuple[Challenge, ...] = ()
    task: str | None = None
    """The child task that gave the result."""
    lead: str | None = None
    """Or else the key of the lead that code found."""

    @property
    def limits(self) -> list[str]:
        """The numbers by which its rows were chosen, such as the 1,000 of "above 1,000"."""
        used = set(re.findall(_NUMERAL, self.result.code))
        return [number for number in re.findall(_NUMERAL, self.title) if number.replace(",", "") in used]


class Rewording(Value):
    title: Cells[str]
    text: Cells[str]


class ChildAnswer(Value):
    task: str
    status: Status
    reason: str
    candidate: Candidate | None = None
    caveats: tuple[Caveat, ...] = ()


class Sentence(Statement):
    finding: str
    """The id of the finding that it rests on, whose result it shares."""


class TableSize(Value):
    name: str
    rows: int


class Report(Value):
    goal: str
    """Empty for an overview."""
    title: Cells[str]
    """Plain text, without figures."""
    conclusion: tuple[Sentence, ...] = ()
    next_steps: Cells[tuple[str, ...]] = ()
    """Plain text, without figures."""
    findings: tuple[ReportFinding, ...] = ()
    """The most important first."""
    checked: tuple[ReportFinding, ...] = ()
    """What was looked at and showed nothing, or was broken by the critic. Its `text` may be empty."""
    caveats: tuple[Caveat, ...] = ()
    """Those that bear on the whole."""
    tables: tuple[TableSize, ...] = ()
    tests: int = 0
    """How many patterns code tried."""
    by_model: bool = False

    def statements(self) -> Iterator[Statement]:
        yield from self.conclusion
        for finding in (*self.findings, *self.checked):
            yield finding
            yield from finding.challenges
