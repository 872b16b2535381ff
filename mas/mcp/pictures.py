"""The charts that go with a result, as PNG."""

from contextlib import suppress
from itertools import islice
from pathlib import Path

from mas.api.results import answer_of
from mas.errors import DataError
from mas.reports import vega
from mas.reports.filled import FilledReport
from mas.reports.outline import Outline
from mas.traces.trace import Overview

MOST_PICTURES = 4


def chart_of(seen: Overview, run: Path) -> list[bytes]:
    """Unless the question asked for one, a list of records gets none."""
    if seen.answer and (seen.chart or (len(seen.answer.columns) <= 4 and 1 < seen.answer.rows <= 1000)):
        with suppress(DataError):
            return [answer_of(seen, run).chart()._repr_png_()[0]]
    return []


def charts_of(filled: FilledReport) -> list[bytes]:
    plots = filter(None, (section.evidence.plot for section in Outline(filled).findings))
    return [vega.png(vega.specification(plot)) for plot in islice(plots, MOST_PICTURES)]
