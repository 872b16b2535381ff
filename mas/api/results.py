"""What the functions return."""

import html
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from mas.api.inputs import PathLike
from mas.errors import DataError
from mas.messages.charts import Chart
from mas.reports.filled import FilledReport
from mas.reports.table import Picture, Table, not_mathematics
from mas.reports.units import declared_units
from mas.runs.folder import RunFolder
from mas.runs.teaching import Taught
from mas.traces.trace import Overview, ReleasedTable

if TYPE_CHECKING:
    import pandas


@dataclass(frozen=True)
class Investigation:
    """A report. Its findings and caveats have the fields that `mas report --json` prints."""

    goal: str
    status: Literal["approved", "best_effort"]
    title: str
    conclusion: str
    findings: list[dict[str, Any]] = field(repr=False, hash=False)
    caveats: list[dict[str, Any]] = field(repr=False, hash=False)
    usage: dict[str, Any] = field(repr=False, hash=False)
    run: Path
    _filled: FilledReport = field(repr=False, compare=False)

    def save(self, path: PathLike) -> None:
        """Write the report as .html, .md, .xlsx or .ipynb."""
        from mas.reports.writing import write_report

        write_report(self._filled, Path(path))

    def _repr_html_(self) -> str:
        from mas.reports.writing import report_html

        page = html.escape(report_html(self._filled))
        return f'<div><iframe srcdoc="{page}" style="width:100%;height:48em;border:0"></iframe></div>'


@dataclass(frozen=True)
class Answer:
    question: str
    status: Literal["approved", "best_effort", "rejected", "failed", "suspended"]
    confidence: float | None
    sql: str | None
    """None if there is no answer, or if a Python program computed it."""
    summary: str
    """The answer in words; or the question asked back, or why there is none."""
    doubts: tuple[str, ...]
    run: Path
    _table: ReleasedTable | None = field(repr=False, compare=False)
    caveats: list[dict[str, Any]] = field(default_factory=list, hash=False)
    """What could change the answer. Each has a `kind` and a `text`."""
    usage: dict[str, Any] = field(default_factory=dict, hash=False)
    """Model calls, tokens and `cost` in dollars, which is None if a price is unknown."""
    changes: dict[str, Any] | None = field(default=None, repr=False, hash=False)
    """For a rerun, what differs from its parent."""
    report: Investigation | None = field(default=None, repr=False)
    """In place of a table, if the question was an open one."""
    _task: str = field(default="", repr=False, compare=False)
    _chart: dict[str, Any] | None = field(default=None, repr=False, compare=False)

    @property
    def frame(self) -> "pandas.DataFrame | None":
        """The whole result, or None if nothing was released."""
        return self._released.frame if self._table else None

    def chart(self, **fields: Any) -> Picture:
        """A fitting chart of the result, with any of its fields set otherwise."""
        return self._released.chart(**fields)

    def save(self, path: PathLike) -> None:
        """Write the whole result as .csv, .parquet or .xlsx, its chart as .png or .svg, or a report."""
        (self.report or self._released).save(path)

    @cached_property
    def _released(self) -> Table:
        if not (table := self._table):
            raise DataError(f"there is no table to save or draw. {self.summary}")
        chart = Chart.model_validate(self._chart, extra="ignore") if self._chart else None
        folder = RunFolder(self.run)
        content, units = folder.blobs.get(table.blob), declared_units(folder.history(self._task))
        return Table(tuple(table.columns), tuple(table.types), table.rows, content, chart, table.code, units)

    def _repr_html_(self) -> str:
        if self.report:
            return self.report._repr_html_()
        trust = "" if self.confidence is None else f", confidence {self.confidence:.2f}"
        parts = [f"<p>{html.escape(self.summary)}</p>"]
        if table := self._table:
            # Unasked, only a result that is a chart's own table gets one, and no list of records.
            if self._chart or (len(table.columns) <= 4 and table.rows <= 1000):
                with suppress(DataError):
                    parts.append(self.chart()._repr_html_())
            parts.append(self._released._repr_html_())
            parts.append(f"<details><summary>How</summary><pre>{html.escape(table.code)}</pre></details>")
        parts += [f"<p>Caveat: {html.escape(caveat['text'])}</p>" for caveat in self.caveats]
        parts += [f"<p>Doubt: {html.escape(doubt)}</p>" for doubt in self.doubts if not self.caveats]
        return not_mathematics(f"{''.join(parts)}<p><b>{html.escape(self.status)}</b>{trust}</p>")


@dataclass(frozen=True)
class Run:
    path: Path
    answers: Mapping[str, Answer]
    """By task."""


@dataclass(frozen=True)
class Rule:
    """A rule, or a verified example."""

    id: str
    kind: Literal["rule", "example"]
    text: str
    code: str
    """An example's query or program."""
    file: Path
    warnings: tuple[str, ...]
    """What it contradicts, and which of its columns have gone."""


def rule_of(taught: Taught) -> Rule:
    each, file, _ = taught.saved
    return Rule(each.id, each.kind, each.text, each.code, file, taught.warnings)


def investigation_of(seen: Overview, run: Path, data: str = "") -> Investigation | None:
    if not (filled := FilledReport.of(seen, run, data)):
        return None
    fields = filled.to_json()
    return Investigation(
        **{name: fields[name] for name in ("goal", "status", "title", "findings", "caveats")},
        conclusion=seen.final_summary,
        usage=seen.usage.model_dump(),
        run=run.absolute(),
        _filled=filled,
    )


def answer_of(seen: Overview, run: Path, data: str = "") -> Answer:
    table = seen.answer
    return Answer(
        question=seen.question,
        status=seen.status,
        confidence=seen.team_confidence.overall if seen.team_confidence else None,
        sql=table.code if table and table.language == "sql" else None,
        summary=seen.final_summary or seen.reason,
        doubts=tuple(seen.doubts),
        run=run.absolute(),
        _table=table,
        _task=seen.task_id,
        _chart=seen.chart,
        caveats=[caveat.model_dump() for caveat in seen.caveats],
        usage=seen.usage.model_dump(),
        changes=seen.changes,
        report=investigation_of(seen, run, data),
    )
