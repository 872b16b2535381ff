"""A report as a Jupyter notebook. It holds the recorded results, and running it queries the data again."""

import base64
import json
from collections.abc import Iterable, Iterator
from typing import Any

from mas.messages.charts import Chart
from mas.reports import markdown, vega
from mas.reports.evidence import Evidence
from mas.reports.outline import Outline, Passage
from mas.reports.table import SHOWN_ROWS, table_html

Cell = dict[str, Any]

_RUNNING = """Running this notebook queries the data again and redraws the charts, with no model. \
The figures in the text stay as they were recorded."""


def notebook(outline: Outline) -> str:
    data = outline.filled.data
    cells = [_text(markdown.opening(outline)), _text([_RUNNING if data else ""])]
    cells.append(_code(f"import mas\n\nDATA = {data!r}" if data else "import mas"))
    cells += _remarks(outline, outline.caveats, None)
    for title, sections in outline.parts:
        cells.append(_text([f"## {title}"]))
        for section in sections:
            cells.append(_text(markdown.lead_in(section)))
            cells += _evidence(outline, section.evidence)
            cells += _remarks(outline, section.remarks, section.evidence)
    cells.append(_text(markdown.closing(outline)))
    document = {
        "nbformat": 4,
        "nbformat_minor": 5,
        "metadata": {
            "kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"},
            "language_info": {"name": "python"},
        },
        "cells": [
            {"id": f"cell-{n}", "metadata": {}, **cell} for n, cell in enumerate(cells) if cell["source"]
        ],
    }
    return json.dumps(document, indent=1) + "\n"


def _text(blocks: Iterable[str]) -> Cell:
    return {"cell_type": "markdown", "source": "\n\n".join(blocks)}


def _code(source: str, shown: dict[str, str] | None = None, about: Cell | None = None) -> Cell:
    outputs = [{"output_type": "display_data", "data": shown, "metadata": about or {}}] if shown else []
    return {"cell_type": "code", "source": source, "execution_count": None, "outputs": outputs}


def _remarks(outline: Outline, remarks: list[Passage], own: Evidence | None) -> Iterator[Cell]:
    for remark in remarks:
        yield _text([f"> {markdown.prose(remark)}"])
        if remark.evidence and remark.evidence is not own:
            yield from _evidence(outline, remark.evidence)


def _evidence(outline: Outline, evidence: Evidence) -> Iterator[Cell]:
    name, result, plot = f"table_{evidence.number}", evidence.result, evidence.plot
    yield _text([f"#### Table {evidence.number}"])
    known = {table.name for table in outline.filled.report.tables}
    if outline.filled.data and known.issuperset(result.sources):
        language = "" if result.language == "sql" else ", language='python'"
        making = f"mas.query(DATA, {_literal(result.code)}{language})"
    else:  # a model drew its table from a document, or the data was a DataFrame
        why = f"This data is out of reach. The cell holds the recorded {evidence.extent(len(evidence.rows))}."
        yield _text([why, markdown.fenced(result.code, result.language)])
        rows = "".join(f"    {row!r},\n" for row in evidence.rows)
        making = f"mas.Table.of({result.columns!r}, {result.types!r}, [\n{rows}])"
    shown = table_html(result.columns, evidence.rows[:SHOWN_ROWS], result.rows)
    yield _code(
        f"{name} = {making}\n{name}", {"text/html": shown, "text/plain": evidence.extent(result.rows)}
    )
    if plot:
        picture = base64.b64encode(vega.png(vega.specification(plot))).decode()
        source = f"{name}.chart(\n{_arguments(plot.chart)})"
        yield _code(
            source,
            {"image/png": picture, "text/plain": plot.chart.title},
            {"image/png": {"width": vega.WIDTH}},
        )


def _literal(code: str) -> str:
    """Python for the text, on its own lines where that is exact."""
    plain = code.replace("\n", "").isprintable() and '"""' not in code and "\\" not in code
    return f'"""\n{code}\n"""' if plain else repr(code)


def _arguments(chart: Chart) -> str:
    return "".join(
        f"    {name}={value!r},\n" for name, value in chart.model_dump(exclude_defaults=True).items()
    )
