"""A plot as a Vega-Lite specification, and as a picture.

The fields of the data have fixed names, and no text of the user's enters an expression.
"""

import textwrap
from dataclasses import replace
from itertools import accumulate
from typing import Any

from mas.messages.charts import FRACTION
from mas.reports.plot import CURRENCIES, Plot, Point, amount, axis_title, printable

Spec = dict[str, Any]

WIDTH = 720
COLOURS = ("#1f5fa8", "#d9822b", "#2a9d8f", "#8e5bb5", "#c2456b", "#7a8b2e", "#4fb0dd", "#8a6a4f")
MUTED, FALLING = "#b4bfcc", "#c0483b"
INK, FAINT, GRID, PAPER = "#1c2530", "#5b6776", "#e4e8ed", "#ffffff"
_FONT = "'Liberation Sans', Arial, Helvetica, sans-serif"
"""vl-convert brings the first, so every machine lays a chart out alike. The others have its widths."""
_DAY = 86_400_000
_CHARACTER = 6.8
"""About how wide one is in a label."""
_CONFIG = {
    "aria": False,
    "font": _FONT,
    "view": {"stroke": None},
    "axis": {
        "labelColor": FAINT,
        "labelFontSize": 12,
        "labelPadding": 6,
        "titleColor": FAINT,
        "titleFontSize": 12,
        "titleFontWeight": "normal",
        "titlePadding": 10,
        "gridColor": GRID,
        "domainColor": MUTED,
        "tickColor": MUTED,
    },
    "legend": {"orient": "top", "labelColor": INK, "labelFontSize": 12, "columnPadding": 16},
    "text": {"color": INK, "fontSize": 12},
    "title": {"anchor": "start", "color": INK, "fontSize": 16, "offset": 16, "subtitleColor": FAINT},
}


def svg(spec: Spec) -> str:
    import vl_convert

    return vl_convert.vegalite_to_svg(spec, allowed_base_urls=[])


def png(spec: Spec) -> bytes:
    import vl_convert

    return vl_convert.vegalite_to_png(spec, scale=2, allowed_base_urls=[])


def specification(plot: Plot, width: int = WIDTH, *, titled: bool = True) -> Spec:
    """Without `titled` it has no margin or background either, for a page that gives it a caption."""
    form = plot.chart.form
    draw = {
        "histogram": _histogram,
        "pie": _pie,
        "scatter": _scatter,
        "line": _lines,
        "area": _lines,
        "waterfall": _waterfall,
    }
    body = draw.get(form, _bars if plot.axis == "names" else _columns)(plot, width)
    spec = {
        "$schema": "https://vega.github.io/schema/vega-lite/v6.json",
        "width": width,
        "height": min(300 if titled else 230, round(width * 0.6)),
        "autosize": {"type": "fit-x", "contains": "padding"},
        "padding": 20 if titled else 4,
        "background": PAPER if titled else "transparent",
        "config": _CONFIG,
        "data": {"values": _values(plot)},
    }
    if titled:
        lines = textwrap.wrap(printable(plot.chart.title), width // 9)
        spec["title"] = {"text": lines or "", "subtitle": [printable(note) for note in plot.notes] or ""}
    return spec | body


def _values(plot: Plot) -> list[Spec]:
    """Labels and series are numbered, as Vega keeps values in objects where "constructor" is special."""
    labels = {label: n for n, label in enumerate(plot.labels)}
    series = {name: n for n, name in enumerate(plot.series)}
    return [
        {
            "x": labels[point.label] if point.x is None else point.x,
            "y": point.y,
            "series": series[point.series],
            "text": "" if point.y is None else amount(point.y, plot.chart.y_unit),
            "label": point.label if point.highlighted else "",
            "colour": point_colour(plot, point),
            "marked": point.highlighted and plot.chart.series is None and not series[point.series],
        }
        for point in plot.points
    ]


def point_colour(plot: Plot, point: Point) -> str:
    if plot.chart.form == "waterfall" and point is plot.points[0]:
        return FAINT
    if plot.chart.highlight and not point.highlighted:
        return MUTED
    return FALLING if (point.y or 0) < 0 and plot.chart.form != "scatter" else COLOURS[0]


def series_colours(plot: Plot) -> list[str]:
    """The others are grey beside a highlighted series, if there is only one other to tell apart."""
    names, by_series = plot.series, plot.chart.series is not None and len(plot.chart.y) == 1
    chosen = {point.series for point in plot.points if point.highlighted and by_series}
    chosen = chosen or {name for name in names if name.lower() not in ("others", "other", "rest")}
    if len(names) == 2 and len(chosen) == 1:
        return [COLOURS[0] if name in chosen else MUTED for name in names]
    order = sorted(names, key=lambda name: name not in chosen)
    return [COLOURS[order.index(name)] for name in names]


def _parameters(**lists: list[Any]) -> Spec:
    """Names reach axes and legends as data, which a label looks up by its number."""
    return {"params": [{"name": name, "value": values} for name, values in lists.items()]}


def _named(plot: Plot, room: float = 40) -> Spec:
    labels = [] if plot.axis in ("dates", "numbers") else plot.labels
    return _parameters(
        labels=[_wrapped(label, int(room)) for label in labels],
        names=[" ".join(name.split()) for name in plot.series],
    )


def _wrapped(label: str, room: int) -> list[str]:
    """On at most two lines. The end of a long one is kept, as that is often where labels differ."""
    lines = textwrap.wrap(label, room) or [" "]
    return lines if len(lines) <= 2 else [lines[0], "…" + " ".join(label.split())[1 - room :]]


def _by_series(plot: Plot, width: int, symbol: str = "square") -> Spec:
    names = plot.series
    if len(names) == 1:
        return {"value": COLOURS[0]}
    widest = min(max(map(len, names)) * _CHARACTER + 36, width - 30)
    legend = {
        "title": None,
        "labelExpr": "names[datum.value]",
        "labelLimit": widest,
        "symbolType": symbol,
        "symbolOpacity": 1,
        "offset": 26 if plot.chart.highlight else 10,  # leaves room for the label of a marked time
        "columns": max(1, int(width * 0.85 // widest)),
    }
    scale = {"domain": list(range(len(names))), "range": series_colours(plot)}
    return {"field": "series", "type": "nominal", "scale": scale, "legend": legend}


def _fill(plot: Plot, width: int) -> Spec:
    own = {"field": "colour", "type": "nominal", "scale": None}
    return own if len(plot.series) == 1 else _by_series(plot, width)


def _ticks(values: list[float], unit: str) -> Spec:
    large = max(map(abs, values), default=0) >= 20_000
    digits = "format(abs(datum.value), ',.12~r')"
    if unit == FRACTION:
        digits = "format(abs(datum.value) * 100, ',.12~r')"
    elif large:
        digits = "replace(format(abs(datum.value), '.9~s'), 'G', 'B')"
    before, after = unit if unit in CURRENCIES else "", "%" if unit in ("%", FRACTION) else ""
    ticks: Spec = {"labelExpr": f"(datum.value < 0 ? '-' : '') + '{before}' + {digits} + '{after}'"}
    return ticks | ({"tickMinStep": 1} if unit != FRACTION and all(v % 1 == 0 for v in values) else {})


def _title(title: str, unit: str, room: float) -> list[str] | None:
    return textwrap.wrap(printable(axis_title(title, unit)), int(room / 6)) or None


def _amounts(plot: Plot, room: float, *, zero: bool = True, **axis: Any) -> Spec:
    chart, values = plot.chart, [point.y for point in plot.points if point.y is not None]
    axis = {"domain": False, "ticks": False, "tickCount": 5, **_ticks(values, chart.y_unit), **axis}
    return {
        "field": "y",
        "type": "quantitative",
        "stack": "zero" if chart.form in ("stacked_bar", "area") else None,
        "scale": {"zero": zero, "nice": 5},
        "axis": {"title": _title(chart.y_title, chart.y_unit, room), **axis},
    }


def _across(plot: Plot, width: int) -> Spec:
    chart, places = plot.chart, sorted({point.x for point in plot.points if point.x is not None})
    axis: Spec = {"title": _title(chart.x_title, chart.x_unit, width - 60), "grid": False, "labelAngle": 0}
    if plot.axis == "steps":
        room = (width - 70) // (min(max(map(len, plot.labels)), 20) * _CHARACTER + 10)
        every = -(-len(plot.labels) // max(1, int(room)))
        axis |= {"values": list(range(0, len(plot.labels), every)), "labelExpr": "labels[datum.value]"}
        return {"field": "x", "type": "ordinal", "axis": axis | {"ticks": every > 1}}
    axis |= {"tickCount": max(1, min(len(places) - 1, width // 90)), "labelSeparation": 8}
    if plot.axis == "dates":
        grain = max(map(len, plot.labels))
        span = places[-1] - places[0]
        shape = "%Y" if grain == 4 else "%b %Y" if grain == 7 or span > 300 * _DAY else "%-d %b %Y"
        axis["format"] = "%-d %b %H:%M" if grain > 10 and span < 8 * _DAY else shape
        return {"field": "x", "type": "temporal", "scale": {"type": "utc", "padding": 12}, "axis": axis}
    years = all(1000 <= place < 3000 and place % 1 == 0 for place in places) and not chart.x_unit
    axis |= {"format": "d", "tickMinStep": 1} if years else _ticks(places, chart.x_unit)
    scale = {"zero": False, "nice": False, "padding": 12}
    return {"field": "x", "type": "quantitative", "scale": scale, "axis": axis}


def _grouping(plot: Plot, offset: str) -> Spec:
    if plot.chart.form == "stacked_bar":
        return {"order": {"field": "series"}}
    return {offset: {"field": "series", "type": "ordinal"}} if len(plot.series) > 1 else {}


def _bars(plot: Plot, width: int) -> Spec:
    """Lying down, so that names can be read. Each is labelled with its amount, and so needs no grid."""
    stacked, room = plot.chart.form == "stacked_bar", width * 0.36 / _CHARACTER
    lanes = 1 if stacked else len(plot.series)
    step = max(36 if max(map(len, plot.labels)) > room else 30, lanes * 15 + 10)
    names: Spec = {"title": None, "labelExpr": "labels[datum.value]", "labelColor": INK, "labelLimit": 0}
    names |= {"ticks": False, "domain": False, "labelPadding": 10, "labelLineHeight": 14}
    names["labelOffset"] = {"expr": "-7 * (length(labels[datum.value]) - 1)"}
    axis: Spec = {"tickCount": width // 130} if stacked else {"grid": False, "labels": False}
    if axis_title(plot.chart.y_title, plot.chart.y_unit).lower() in plot.chart.title.lower():
        axis["title"] = None
    layers: list[Spec] = [{"mark": {"type": "bar"}, "encoding": {"color": _fill(plot, width)}}]
    if not stacked:
        layers.append(
            {
                "transform": [{"calculate": "max(datum.y, 0)", "as": "y"}],
                "mark": {"type": "text", "align": "left", "dx": 6},
                "encoding": {"text": {"field": "text"}},
            }
        )
    return _named(plot, room) | {
        "height": step * len(plot.labels),
        "encoding": {
            "y": {"field": "x", "type": "ordinal", "axis": names, "scale": {"paddingInner": 0.28}},
            "x": _amounts(plot, width * 0.55, **axis) | {"scale": {"nice": stacked}},
            **_grouping(plot, "yOffset"),
        },
        "layer": layers,
    }


def _waterfall(plot: Plot, width: int) -> Spec:
    """Each part begins where the last one ended, and the total, which is the first row, closes them."""
    total, *parts = plot.points
    colours = [point_colour(plot, point) for point in plot.points]
    plot = replace(plot, points=(*parts, total))
    spec = _bars(plot, width)
    ends = list(accumulate(part.y or 0 for part in parts))
    values = [
        value | {"start": start, "y": end, "right": max(start, end), "colour": colour}
        for value, start, end, colour in zip(
            _values(plot), [0, *ends[:-1], 0], [*ends, total.y or 0], [*colours[1:], colours[0]], strict=True
        )
    ]
    joins = [{"y": end, "x": n, "next": n + 1} for n, end in enumerate(ends)]
    rule = {"mark": {"type": "rule", "color": MUTED}, "encoding": {"y2": {"field": "next"}}}
    bar = {"mark": "bar", "encoding": {"x2": {"field": "start"}, "color": _fill(plot, width)}}
    label = spec["layer"][1] | {"transform": [{"calculate": "datum.right", "as": "y"}]}
    return spec | {"data": {"values": values}, "layer": [rule | {"data": {"values": joins}}, bar, label]}


def _columns(plot: Plot, width: int) -> Spec:
    layers: list[Spec] = [{"mark": {"type": "bar"}, "encoding": {"color": _fill(plot, width)}}]
    widest = max(len(amount(point.y or 0, plot.chart.y_unit)) for point in plot.points)
    if plot.chart.form == "bar" and len(plot.points) * (widest * _CHARACTER + 8) < (width - 70) * 0.85:
        layers.append(
            {
                "transform": [{"calculate": "max(datum.y, 0)", "as": "y"}],
                "mark": {"type": "text", "baseline": "bottom", "dy": -4},
                "encoding": {"text": {"field": "text"}},
            }
        )
    across = _across(plot, width) | {"scale": {"paddingInner": 0.25, "paddingOuter": 0.2}}
    encoding = {"x": across, "y": _amounts(plot, width * 0.4), **_grouping(plot, "xOffset")}
    return _named(plot, 20) | {"encoding": encoding, "layer": layers}


def _lines(plot: Plot, width: int) -> Spec:
    """The axis of a line leaves out zero only where the line would look flat with it."""
    values = [point.y for point in plot.points if point.y is not None] or [0]
    zero = plot.chart.form == "area" or max(values) - min(values) > max(map(abs, values)) / 4
    if plot.chart.form == "area":
        layers: list[Spec] = [
            {"mark": {"type": "area", "opacity": 0.85}, "encoding": {"order": {"field": "series"}}}
        ]
    else:
        few = len(plot.labels) <= width / 16
        layers = [{"mark": {"type": "line", "strokeWidth": 2.2 if few else 1.5, "strokeJoin": "round"}}]
        if few or len(values) < len(plot.points):  # a value between two gaps has no line
            layers.append({"mark": {"type": "circle", "size": 28 if few else 6, "opacity": 1}})
    for layer in layers:
        layer["encoding"] = layer.get("encoding", {}) | {"color": _by_series(plot, width, "circle")}
    marked = {"transform": [{"filter": "datum.marked"}]}
    if plot.chart.highlight and plot.chart.form == "line":
        ring = {"type": "point", "size": 110, "stroke": INK, "strokeWidth": 1.5, "opacity": 1}
        rule = {
            "mark": {"type": "rule", "color": FAINT, "strokeDash": [3, 3]},
            "encoding": {"y2": {"value": -6}},
        }
        label = {
            "mark": {"type": "text", "baseline": "bottom", "fontWeight": "bold"},
            "encoding": {"y": {"value": -8}, "text": {"field": "label"}},
        }
        extras: list[Spec] = (
            [rule, {"mark": ring}, label] if len(plot.chart.highlight) == 1 else [{"mark": ring}]
        )
        layers += [marked | extra for extra in extras]
    encoding = {"x": _across(plot, width), "y": _amounts(plot, width * 0.4, zero=zero)}
    return _named(plot, 20) | {"encoding": encoding, "layer": layers}


def _scatter(plot: Plot, width: int) -> Spec:
    crowded = len(plot.points) > 200
    encoding = {
        "x": _across(plot, width),
        "y": _amounts(plot, width * 0.4, zero=False),
        "color": _fill(plot, width) if len(plot.series) == 1 else _by_series(plot, width, "circle"),
    }
    mark = {"type": "circle", "size": 20 if crowded else 60, "opacity": 0.45 if crowded else 0.85}
    return _named(plot) | {"mark": mark, "encoding": encoding}


def _histogram(plot: Plot, width: int) -> Spec:
    pairs = zip(plot.points, plot.points[1:], strict=False)
    across = _across(plot, width) | {"scale": {"zero": False, "nice": False}}
    return {
        "data": {"values": [{"x": low.x, "end": high.x, "y": low.y} for low, high in pairs]},
        "mark": {"type": "rect", "color": COLOURS[0], "stroke": PAPER},
        "encoding": {
            "x": across,
            "x2": {"field": "end"},
            "y": _amounts(plot, width * 0.4),
            "y2": {"datum": 0},
        },
    }


def _pie(plot: Plot, width: int) -> Spec:
    """The legend holds the amounts, as a thin slice has no room for one."""
    names = [
        f"{' '.join(_wrapped(point.label, 18))}: {amount(point.y or 0, plot.chart.y_unit)}"
        for point in plot.points
    ]
    legend = {"title": None, "labelExpr": "names[datum.value]", "labelLimit": 0, "direction": "vertical"}
    colour = {"field": "x", "type": "nominal", "scale": {"range": list(COLOURS)}}
    return _parameters(names=names) | {
        "mark": {"type": "arc", "stroke": PAPER, "strokeWidth": 2},
        "encoding": {
            "theta": {"field": "y", "type": "quantitative"},
            "order": {"field": "x"},
            "color": colour | {"legend": legend | {"orient": "right" if width > 500 else "bottom"}},
        },
    }
