"""A report with the rows that its figures refer to. Every format is written from this."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mas.journal.file import Blobs
from mas.journal.rows import read_rows
from mas.messages.data import Row
from mas.messages.figures import Figure, resolve
from mas.messages.reports import Report, ReportFinding, Statement
from mas.traces.trace import Overview

MOST_ROWS = 2000
"""Of each result. The run folder has them all."""


@dataclass(frozen=True)
class FilledReport:
    report: Report
    tables: Mapping[str, tuple[Row, ...]]
    """By blob."""
    status: str
    run: Path
    task: str
    digest: str
    """The head of the task's journal."""
    data: str = ""
    """The path that was investigated, or the URL without its password. Empty if it is not known."""

    @classmethod
    def of(cls, seen: Overview, run: Path, data: str = "") -> "FilledReport | None":
        """None for a task that released no report."""
        if not seen.report:
            return None
        report, blobs = Report.model_validate(seen.report, extra="ignore"), Blobs(run)
        names = {statement.result.blob for statement in report.statements()}
        caveats = [
            *report.caveats,
            *(c for each in (*report.findings, *report.checked) for c in each.caveats),
        ]
        names |= {caveat.result.blob for caveat in caveats if caveat.result}
        tables = {name: read_rows(blobs.get(name), MOST_ROWS) for name in names}
        return cls(report, tables, seen.status, run, seen.task_id, seen.journal_head, data)

    def rows(self, statement: Statement) -> tuple[Row, ...]:
        return self.tables[statement.result.blob]

    def pieces(self, statement: Statement) -> list[str | Figure]:
        return resolve(statement.text, statement.result.columns, statement.result.types, self.rows(statement))

    def text(self, statement: Statement) -> str:
        return "".join(piece if isinstance(piece, str) else piece.text for piece in self.pieces(statement))

    def to_json(self) -> dict[str, Any]:
        """What `mas report --json` prints."""
        return self.stored() | {"run": str(self.run)}

    def stored(self) -> dict[str, Any]:
        """A task's `report.json`, which holds wherever the run is moved."""
        report = self.report
        return {
            "format": 1,
            "goal": report.goal,
            "title": report.title,
            "status": self.status,
            "conclusion": [self._statement(s) | {"finding": s.finding} for s in report.conclusion],
            "next_steps": list(report.next_steps),
            "findings": [self._finding(finding) for finding in report.findings],
            "checked": [self._finding(finding) for finding in report.checked],
            "caveats": [caveat.model_dump(mode="json") for caveat in report.caveats],
            "task": self.task,
        }

    def _statement(self, statement: Statement) -> dict[str, Any]:
        columns, rows = statement.result.columns, self.rows(statement)
        figures = [
            {"text": f.text, "row": f.row, "column": columns[f.column], "cell": rows[f.row][f.column]}
            for f in self.pieces(statement)
            if isinstance(f, Figure)
        ]
        mark = "No longer supported: " if statement.unsupported else ""  # for a reader of the text alone
        return {"text": mark + self.text(statement), "figures": figures, "unsupported": statement.unsupported}

    def _evidence(self, statement: Statement) -> dict[str, Any]:
        result = statement.result
        return {
            "language": result.language,
            "query": result.code,
            "columns": list(result.columns),
            "rows": [list(row) for row in self.rows(statement)],
            "row_count": result.rows,
            "blob": result.blob,
        }

    def _finding(self, finding: ReportFinding) -> dict[str, Any]:
        return {
            "id": finding.id,
            "title": finding.title,
            **self._statement(finding),
            "evidence": self._evidence(finding) | {"task": finding.task or self.task},
            "chart": finding.chart and finding.chart.model_dump(mode="json"),
            "caveats": [caveat.model_dump(mode="json") for caveat in finding.caveats],
            "challenges": [
                {"outcome": each.outcome, **self._statement(each), "evidence": self._evidence(each)}
                for each in finding.challenges
            ],
        }
