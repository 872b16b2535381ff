"""What every format of a report says, and in which order. A format decides only how it looks."""

from dataclasses import dataclass
from pathlib import PurePath

from mas.messages.caveats import Caveat
from mas.messages.charts import Chart
from mas.messages.figures import Figure
from mas.messages.reports import ReportFinding, Statement
from mas.messages.verdicts import Candidate
from mas.reports.evidence import Evidence
from mas.reports.filled import FilledReport

_OUTCOMES = {"held": "Checked", "weakened": "Weakened", "broken": "Did not hold"}
_CAVEATS = {"assumption": "Assumed", "reading": "Another reading", "data": "In the data", "method": "Caveat"}


@dataclass(frozen=True)
class Passage:
    pieces: list[str | Figure]
    evidence: Evidence | None = None
    """Where its figures come from."""
    label: str = ""
    warns: bool = False
    unsupported: str = ""

    @property
    def text(self) -> str:
        return "".join(piece if isinstance(piece, str) else piece.text for piece in self.pieces)

    @property
    def withdrawal(self) -> str:
        return f"No longer supported: {self.unsupported}" if self.unsupported else ""


@dataclass(frozen=True)
class Section:
    number: int
    title: str
    passage: Passage
    evidence: Evidence
    remarks: list[Passage]
    """Caveats and the critic's checks. Some have evidence of their own."""


class Outline:
    def __init__(self, filled: FilledReport) -> None:
        self.filled, report = filled, filled.report
        self.title, self.next_steps = report.title, report.next_steps
        self.goal = (
            "" if report.goal.strip(" .?").lower() == report.title.strip(" .?").lower() else report.goal
        )
        self.evidence: list[Evidence] = []
        self.findings = [self._section(n, each) for n, each in enumerate(report.findings, 1)]
        self.checked = [self._section(0, each) for each in report.checked]
        self.caveats = [self._caveat(caveat, filled.task) for caveat in report.caveats]
        owners = zip((*report.findings, *report.checked), (*self.findings, *self.checked), strict=True)
        by_id = {finding.id: section for finding, section in owners}
        self.conclusion = [
            (self._passage(sentence, by_id[sentence.finding].evidence), by_id[sentence.finding].number)
            for sentence in report.conclusion
        ]
        """Each sentence, with the number of its finding, or 0 if it rests on what was also checked."""

    @property
    def parts(self) -> list[tuple[str, list[Section]]]:
        parts = [("Findings", self.findings), ("Also checked", self.checked)]
        return [part for part in parts if part[1]]

    @property
    def no_conclusion(self) -> str:
        """What stands in the place of a conclusion."""
        if self.conclusion:
            return ""
        return "See the findings below." if self.findings else "Nothing that was checked stood out."

    @property
    def warning(self) -> str:
        status = self.filled.status
        return (
            ""
            if status == "approved"
            else f"This report was not approved: its status is {status.replace('_', ' ')}."
        )

    @property
    def source(self) -> str:
        """Without the folders of the writer's machine, as a report is passed on."""
        tables = self.filled.report.tables
        sizes = [f"{table.name} ({table.rows:,} rows)" for table in tables[:6]]
        sizes += [f"{len(tables) - 6} more"] if len(tables) > 6 else []
        name = PurePath(self.filled.data.partition("?")[0].rpartition("@")[2]).name
        return ": ".join(filter(None, [name, ", ".join(sizes)]))

    @property
    def method(self) -> list[str]:
        report = self.filled.report
        said = (
            [f"Code tested {report.tests:,} patterns, and allowed for their number."] if report.tests else []
        )
        said.append(
            "A language model chose the questions and wrote the words."
            if report.by_model
            else "No language model took part."
        )
        return [
            *said,
            "Each figure in the text was filled in by code from a cell of a query's result.",
            "Things that move together need not cause one another.",
        ]

    @property
    def record(self) -> str:
        filled = self.filled
        return f"Run {filled.run.name}, {filled.task}, journal {filled.digest[:16]}"

    def _evidence(self, result: Candidate, task: str, chart: Chart | None = None) -> Evidence:
        self.evidence.append(
            Evidence(len(self.evidence) + 1, result, self.filled.tables[result.blob], task, chart)
        )
        return self.evidence[-1]

    def _passage(self, statement: Statement, evidence: Evidence, outcome: str = "") -> Passage:
        pieces = self.filled.pieces(statement)
        evidence.figures += [piece for piece in pieces if isinstance(piece, Figure)]
        label, warns = _OUTCOMES.get(outcome, ""), outcome in ("weakened", "broken")
        return Passage(pieces, evidence, label, warns, statement.unsupported)

    def _caveat(self, caveat: Caveat, task: str) -> Passage:
        alternative = self._evidence(caveat.result, task) if caveat.result else None
        return Passage([caveat.text], alternative, _CAVEATS[caveat.kind], warns=True)

    def _section(self, number: int, finding: ReportFinding) -> Section:
        task = finding.task or self.filled.task
        evidence = self._evidence(finding.result, task, finding.chart if number else None)
        remarks = [self._caveat(caveat, task) for caveat in finding.caveats]
        for each in finding.challenges:
            own = (each.result.blob, each.result.code) != (finding.result.blob, finding.result.code)
            tried = self._evidence(each.result, self.filled.task) if own else evidence
            remarks.append(self._passage(each, tried, each.outcome))
        return Section(number, finding.title, self._passage(finding, evidence), evidence, remarks)
