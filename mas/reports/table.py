"""A result in the hands of a Python program or a notebook: as a frame, a chart or a file."""

import base64
import html
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from mas.errors import ConfigError, DataError
from mas.journal.rows import read_rows
from mas.messages.charts import Chart, chart_faults, choose_chart
from mas.messages.data import Row
from mas.reports import vega
from mas.reports.export import PICTURES, check_destination, save_table, typed_table, write_file
from mas.reports.plot import Plot, plot_of, printable
from mas.reports.units import units_of

if TYPE_CHECKING:
    import pandas

SHOWN_ROWS = 24
_DRAWN_ROWS = 50_000


@dataclass(frozen=True)
class Picture:
    """A chart, which a notebook displays."""

    _plot: Plot = field(repr=False)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write it as .png or .svg."""
        check_destination(file := Path(path), PICTURES)
        spec = vega.specification(self._plot)
        write_file(file, vega.png(spec) if file.suffix.lower() == ".png" else vega.svg(spec).encode())

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        return vega.png(vega.specification(self._plot)), {"width": vega.WIDTH}

    def _repr_html_(self) -> str:
        """A PNG, as a notebook that is not trusted shows no SVG."""
        picture, title = base64.b64encode(self._repr_png_()[0]).decode(), html.escape(self._plot.chart.title)
        return f'<img src="data:image/png;base64,{picture}" width="{vega.WIDTH}" alt="{title}">'


@dataclass(frozen=True)
class Table:
    columns: tuple[str, ...]
    types: tuple[str, ...]
    rows: int
    _content: bytes = field(repr=False)
    """As CSV."""
    _chart: Chart | None = field(default=None, repr=False)
    """The one that was journaled with it."""
    _code: str = field(default="", repr=False)
    _units: Mapping[str, str] = field(default_factory=dict, repr=False, hash=False)
    """Those that the source columns declare, by lower-case name."""

    @classmethod
    def of(cls, columns: Sequence[str], types: Sequence[str], rows: Sequence[Row]) -> "Table":
        """From cells as text, and their SQL types."""
        null = '""' if len(columns) == 1 else ""
        lines = (
            ",".join(null if cell is None else '"' + cell.replace('"', '""') + '"' for cell in row) + "\n"
            for row in (columns, *rows)
        )
        return cls(tuple(columns), tuple(types), len(rows), "".join(lines).encode())

    @cached_property
    def frame(self) -> "pandas.DataFrame":
        table = typed_table(self._content, self.columns, self.types)
        frame = table.to_pandas(date_as_object=False)
        for n, column in enumerate(table.columns):
            if column.null_count and "int" in str(column.type):  # as floats, long ids would lose digits
                frame.isetitem(n, column.to_pandas(integer_object_nulls=True).astype("Int64"))
        return frame

    def chart(self, **fields: Any) -> Picture:
        """A fitting chart, with any of its fields set otherwise. Raises DataError if none fits."""
        rows = read_rows(self._content, _DRAWN_ROWS)
        if isinstance(fields.get("y"), str):
            fields["y"] = [fields["y"]]
        hints = {name: fields[name] for name in ("x", "y", "form") if name in fields}
        try:
            Chart.model_validate({"form": "bar", "x": ""} | fields)
        except ValidationError as error:
            first = error.errors()[0]
            raise ConfigError(f"a chart's {first['loc'][0]}: {first['msg']}") from None
        base = self._chart
        if hints or not base or chart_faults(base, self.columns, self.types, rows):
            hints = hints or {"form": base and base.form}
            base = choose_chart(self.columns, self.types, rows, code=self._code, **hints)
        if not base and not {"form", "x"} <= fields.keys():
            raise DataError(
                f"no chart fits {self.rows:,} row(s) of {', '.join(self.columns)}: "
                "it takes amounts to compare, with one row for each label or time"
            )
        chart = Chart.model_validate((base.model_dump() if base else {}) | fields)
        if self._units:
            units = units_of(self._code, self._units)
            shared = {units.get(name, "") for name in chart.y}
            declared = {"x_unit": units.get(chart.x), "y_unit": shared.pop() if len(shared) == 1 else None}
            chart = chart.model_copy(update={k: v for k, v in declared.items() if v and k not in fields})
        if faults := chart_faults(chart, self.columns, self.types, rows):
            raise DataError(f"that chart does not fit the table. {' '.join(faults)}")
        return Picture(plot_of(chart, self.columns, self.types, rows, self.rows))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the rows as .csv, .parquet or .xlsx, or their chart as .png or .svg."""
        check_destination(file := Path(path))
        if file.suffix.lower() in PICTURES:
            self.chart().save(file)
        else:
            save_table(typed_table(self._content, self.columns, self.types), file)

    def _repr_html_(self) -> str:
        return table_html(self.columns, read_rows(self._content, SHOWN_ROWS), self.rows)


def table_html(columns: Sequence[str], rows: Sequence[Row], total: int) -> str:
    def line(tag: str, cells: Sequence[str | None]) -> str:
        return "".join(f"<{tag}>{html.escape(printable(cell or ''))}</{tag}>" for cell in cells)

    lines = [line("th", columns), *(line("td", row) for row in rows)]
    more = f"<p>{total:,} found, showing {len(rows)}</p>" if total > len(rows) else ""
    return not_mathematics(f"<table>{''.join(f'<tr>{each}</tr>' for each in lines)}</table>{more}")


def not_mathematics(body: str) -> str:
    """Keeps Jupyter from reading dollar signs as mathematics."""
    return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'
