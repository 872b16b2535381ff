"""A result as a report shows it: which rows, how each cell reads, and its chart."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from math import floor, log10

from mas.messages.charts import FRACTION, Chart, chart_faults, heading, number, scale_of, stated_unit
from mas.messages.data import Row
from mas.messages.figures import Figure, is_numeric, shown
from mas.messages.verdicts import Candidate
from mas.reports.plot import Plot, plot_of


@dataclass
class Evidence:
    number: int
    """Readers know it as "Table 3"."""
    result: Candidate
    rows: tuple[Row, ...]
    task: str
    chart: Chart | None = None
    figures: list[Figure] = field(default_factory=list)
    """Those that the prose takes from it."""

    @cached_property
    def cited(self) -> set[tuple[int, int]]:
        return {(figure.row, figure.column) for figure in self.figures}

    @property
    def headings(self) -> list[str]:
        return [heading(name) for name in self.result.columns]

    @property
    def code_name(self) -> str:
        return "Query" if self.result.language == "sql" else "Program"

    def first_rows(self, limit: int) -> list[int]:
        """With every row that the prose cites, wherever it is."""
        return sorted({*range(min(limit, len(self.rows))), *(row for row, _ in self.cited)})

    def extent(self, rows: int) -> str:
        total = self.result.rows
        return f"{total:,} row{'s' * (total != 1)}" if rows == total else f"{rows:,} of {total:,} rows"

    @cached_property
    def amounts(self) -> dict[int, tuple[int, bool]]:
        """For each column of amounts, its decimal places and whether it shows as a percentage."""
        found = {}
        for n, (name, kind) in enumerate(zip(self.result.columns, self.result.types, strict=True)):
            cells = [row[n] for row in self.rows]
            if is_numeric(kind) and scale_of(name, kind, cells) == "number":
                percent = (
                    any(figure.column == n and figure.text.endswith("%") for figure in self.figures)
                    or bool(self.chart and self.chart.y_unit == FRACTION and name in self.chart.y)
                    or stated_unit(name, cells, self.result.code) == FRACTION
                )
                values = [value * (100 if percent else 1) for cell in cells if (value := number(cell))]
                cited = (re.search(r"\.(\d+)", figure.text) for figure in self.figures if figure.column == n)
                found[n] = max([_places(values), *(len(each[1]) for each in cited if each)]), percent
        return found

    def cell(self, row: int, column: int) -> str:
        """A column's amounts have the same decimal places, unless that would make one look like zero."""
        cell, kind = self.rows[row][column], self.result.types[column]
        if cell is None:
            return ""
        if column not in self.amounts or (value := number(cell)) is None:
            return cell if is_numeric(kind) else shown(cell, kind)
        places, percent = self.amounts[column]
        if "INT" in kind and not percent:
            return f"{int(cell):,}"
        value = value * (100 if percent else 1) + 0
        if 0 < abs(value) < 10**-places:
            return shown(cell, kind, "%" if percent else "")
        return f"{value:,.{places}f}{'%' * percent}"

    @cached_property
    def plot(self) -> Plot | None:
        """None if there is no chart, or if a rerun has left rows that it would misdraw."""
        columns, types = self.result.columns, self.result.types
        if not self.chart or chart_faults(
            self.chart.model_copy(update={"highlight": ()}), columns, types, self.rows
        ):
            return None
        chart = self.chart
        key = columns.index(chart.x if chart.series is None else chart.series)
        values = {row[key] for row in self.rows}
        named = chart.highlight or [
            self.rows[row][key] for row, column in sorted(self.cited) if column == key
        ]
        if (
            chart.form == "bar"
            and not chart.highlight
            and any(_falls(self.rows, columns.index(y)) for y in chart.y)
        ):
            named = ()  # colour tells a fall from a rise
        named = () if chart.form == "waterfall" else named
        highlight = tuple(value for value in dict.fromkeys(named) if value is not None and value in values)
        percent = chart.y and all(self.amounts.get(columns.index(y), (0, False))[1] for y in chart.y)
        settled = {
            "highlight": highlight if len(highlight) < len(values) else (),
            "y_unit": FRACTION if percent else chart.y_unit,
        }
        return plot_of(chart.model_copy(update=settled), columns, types, self.rows, self.result.rows)


def _falls(rows: Iterable[Row], column: int) -> bool:
    return any((number(row[column]) or 0) < 0 for row in rows)


def _places(values: list[float]) -> int:
    """Enough for three digits of the middle value, and no more than any value needs."""
    if not values:
        return 0
    sizes = sorted(floor(log10(abs(value))) for value in values)
    most = min(12, max(0, 2 - sizes[len(sizes) // 2], min(1, 3 - sizes[-1])))
    return next(n for n in range(most + 1) if all(round(v, n) == round(v, most) for v in values))
