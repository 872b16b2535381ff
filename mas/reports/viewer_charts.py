"""Charts for the run viewer. They are images, so that nothing in one can become markup."""

import base64
from collections.abc import Sequence
from typing import Any

from mas.messages.charts import Chart
from mas.messages.data import Row
from mas.messages.figures import Figure
from mas.messages.verdicts import Candidate
from mas.reports import vega
from mas.reports.evidence import Evidence

_WIDTHS = {"wide": 620, "narrow": 320}


def draw(
    chart: Chart, result: Candidate, rows: tuple[Row, ...], figures: Sequence[Figure]
) -> dict[str, Any] | None:
    """None if the chart would misdraw these rows."""
    plot = Evidence(0, result, rows, "", chart, list(figures)).plot
    if not plot:
        return None
    pictures = {name: vega.svg(vega.specification(plot, px, titled=False)) for name, px in _WIDTHS.items()}
    return {"title": chart.title, "notes": plot.notes} | {
        name: f"data:image/svg+xml;base64,{base64.b64encode(picture.encode()).decode()}"
        for name, picture in pictures.items()
    }
