"""A plot as one of Excel's own charts."""

from typing import Any

from mas.messages.charts import FRACTION
from mas.reports import vega
from mas.reports.plot import CURRENCIES, Plot, axis_title, printable

_DATA = "Chart data"
_ROW_PIXELS = 20


def add_chart(book: Any, sheet: Any, row: int, plot: Plot) -> int:
    """Returns how many rows it covers. Titles are references to cells, since literal ones can be formulas."""
    data = book.get_worksheet_by_name(_DATA) or book.add_worksheet(_DATA)
    top = 0 if data.dim_rowmax is None else data.dim_rowmax + 2
    spec, form = plot.chart, plot.chart.form
    titles = (spec.title, axis_title(spec.x_title, spec.x_unit), axis_title(spec.y_title, spec.y_unit))
    for column, text in enumerate(titles):
        data.write_string(top, column, printable(text))
    last = _write_points(data, top + 1, plot)

    lying = plot.axis == "names" and form != "pie"
    kind = "bar" if lying else "column" if "bar" in form or form == "histogram" else form
    chart = book.add_chart(
        {"type": kind} | ({"subtype": "stacked"} if form in ("stacked_bar", "area") else {})
    )
    for column, colour in enumerate(vega.series_colours(plot), 1):
        cells = {
            "name": [_DATA, top + 1, column],
            "categories": [_DATA, top + 2, 0, last, 0],
            "values": [_DATA, top + 2, column, last, column],
        }
        chart.add_series(cells | _look(plot, colour))
    plain = {"bold": False, "color": vega.FAINT}
    across: dict[str, Any] = {"name": [_DATA, top, 1], "name_font": plain} if titles[1] else {}
    amounts: dict[str, Any] = {"name": [_DATA, top, 2], "name_font": plain} if titles[2] else {}
    across |= {"label_position": "low", "reverse": lying, "line": {"color": vega.MUTED}}
    across |= {"crossing": "max"} if lying else {}
    grid = {"visible": True, "line": {"color": vega.GRID}}
    amounts |= {"num_format": _number_format(spec.y_unit), "major_gridlines": grid, "line": {"none": True}}
    if kind in ("bar", "column") and all((point.y or 0) >= 0 for point in plot.points):
        amounts["min"] = 0
    chart.set_x_axis(amounts if lying else across)
    chart.set_y_axis(across if lying else amounts)
    chart.set_title({"name": [_DATA, top, 0], "name_font": {"size": 12}} if spec.title else {"none": True})
    chart.set_legend({"position": "bottom"} if len(plot.series) > 1 or form == "pie" else {"none": True})
    height = max(260, 120 + 24 * len(plot.points)) if lying else 360
    chart.set_size({"width": 800, "height": height})
    sheet.insert_chart(row, 0, chart, {"description": printable(spec.title)})
    return -(-height // _ROW_PIXELS)


def _write_points(data: Any, top: int, plot: Plot) -> int:
    """A row for each label and a column for each series. Returns the last row."""
    names, scattered = plot.series, plot.chart.form == "scatter"
    for column, name in enumerate(names, 1):
        data.write_string(top, column, name or printable(plot.chart.y_title))
    rows: dict[str | int, int] = {}
    for n, point in enumerate(point for point in plot.points if point.label):
        row = rows.setdefault(n if scattered else point.label, top + 1 + len(rows))
        if scattered:
            data.write_number(row, 0, point.x)
        else:
            data.write_string(row, 0, point.label)
        if point.y is not None:
            data.write_number(row, 1 + names.index(point.series), point.y)
    return top + len(rows)


def _look(plot: Plot, colour: str) -> dict[str, Any]:
    solid = {"fill": {"color": colour}, "border": {"none": True}}
    match plot.chart.form:
        case "line":
            return {"line": {"color": colour, "width": 2}}
        case "scatter":
            return {"marker": {"type": "circle", "size": 4, **solid}}
        case "pie":
            return {"points": [{"fill": {"color": each}} for each in vega.COLOURS[: len(plot.points)]]}
        case "bar" | "waterfall" if len(plot.series) == 1:
            points = [{"fill": {"color": vega.point_colour(plot, point)}} for point in plot.points]
            return solid | {"gap": 40, "points": points}
        case form:
            return solid | {"gap": 4 if form == "histogram" else 40}


def _number_format(unit: str) -> str:
    if unit == FRACTION:
        return "0.0%"
    digits = "[>=1000]{0}#,##0{1};[<=-1000]-{0}#,##0{1};{0}General{1}"
    return digits.format(f'"{unit}"' if unit in CURRENCIES else "", '"%"' if unit == "%" else "")
