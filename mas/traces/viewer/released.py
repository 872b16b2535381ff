"""What a task released, as its page shows it: a report with its figures filled in, and charts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from mas.journal.file import Blobs
from mas.journal.records import Json
from mas.journal.rows import read_rows
from mas.messages.charts import Chart
from mas.messages.data import Row
from mas.messages.figures import Figure, resolve
from mas.messages.reports import Report, ReportFinding, Statement
from mas.messages.verdicts import Candidate

Draw = Callable[[Chart, Candidate, tuple[Row, ...], Sequence[Figure]], Json | None]
"""Gives a chart's pictures. It is passed in, since what draws charts lies above the traces."""
ROWS = 500
"""How much of a result the page holds."""
_DRAWN_ROWS = 50_000


@dataclass(frozen=True)
class Released:
    blobs: Blobs
    draw: Draw | None

    def chart(self, chart: Json, answer: Json) -> Json | None:
        result = Candidate.model_validate(answer, extra="ignore")
        specified = Chart.model_validate(chart, extra="ignore")
        return self.draw(specified, result, self._rows(result), ()) if self.draw else None

    def report(self, recorded: Json) -> Json:
        """Each statement gains `pieces`: its words, and its figures with their cells."""
        report = Report.model_validate(recorded, extra="ignore")
        return recorded | {
            "conclusion": [self._statement(sentence) for sentence in report.conclusion],
            "findings": [self._finding(finding, drawn=True) for finding in report.findings],
            "checked": [self._finding(finding, drawn=False) for finding in report.checked],
        }

    def _rows(self, result: Candidate) -> tuple[Row, ...]:
        return read_rows(self.blobs.get(result.blob), _DRAWN_ROWS)

    def _statement(self, statement: Statement, chart: Chart | None = None) -> Json:
        result = statement.result
        rows = self._rows(result)
        pieces = resolve(statement.text, result.columns, result.types, rows)
        shown = statement.model_dump(mode="json") | {
            "pieces": [p if isinstance(p, str) else p._asdict() for p in pieces],
            "rows": rows[:ROWS],
        }
        if self.draw and chart:
            shown["picture"] = self.draw(chart, result, rows, [p for p in pieces if isinstance(p, Figure)])
        return shown

    def _finding(self, finding: ReportFinding, *, drawn: bool) -> Json:
        shown = self._statement(finding, finding.chart if drawn else None)
        return shown | {"challenges": list(map(self._statement, finding.challenges))}
