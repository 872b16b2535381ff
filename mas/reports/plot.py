"""The points that a chart shows of a result, whichever library draws them."""

import random
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from math import floor, log10
from typing import Literal, NamedTuple

from mas.messages.charts import FRACTION, MAX_SERIES, Chart, Scale, heading, number, scale_of
from mas.messages.data import Row
from mas.messages.figures import is_numeric, money, shown

CURRENCIES = ("$", "€", "£", "¥", "₹")
MISSING = "(missing)"
_MOST_BARS = {"category": 25, "time": 120, "number": 120}
_MOST_DOTS = 3000
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


class Point(NamedTuple):
    label: str
    x: float | None
    """Its place on a continuous axis. For a time, milliseconds since 1970."""
    y: float | None
    series: str
    """Empty where there is only one."""
    highlighted: bool = False


@dataclass(frozen=True)
class Plot:
    chart: Chart
    axis: Literal["names", "steps", "dates", "numbers"]
    """Along x. Names have no order of their own. Steps have one, but are evenly spaced labels."""
    points: tuple[Point, ...]
    notes: tuple[str, ...]
    """What was left out."""

    @property
    def series(self) -> list[str]:
        return list(dict.fromkeys(point.series for point in self.points))

    @property
    def labels(self) -> list[str]:
        return list(dict.fromkeys(point.label for point in self.points))


def printable(text: str) -> str:
    """With control characters spelled out. XML cannot hold them, and some reorder the text around them."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def amount(value: float, unit: str) -> str:
    """As the prose of a report would show it. A unit that is a word belongs in the title of the axis."""
    if unit in CURRENCIES:
        return money(unit, Decimal(repr(value)), 0)
    return shown(repr(value), "DOUBLE", "%" if unit == FRACTION else "") + ("%" if unit == "%" else "")


def axis_title(title: str, unit: str) -> str:
    if unit in ("", "%", FRACTION, *CURRENCIES) or unit.lower() in re.findall(r"\w+", title.lower()):
        return title
    return f"{title} ({unit})" if title else unit


def plot_of(
    chart: Chart, columns: Sequence[str], types: Sequence[str], rows: Sequence[Row], total: int
) -> Plot:
    """`rows` are the first of the result's `total`, and the chart has no fault with them."""
    notes = [f"The first {len(rows):,} of {total:,} rows."] if total > len(rows) else []
    place = {name: n for n, name in enumerate(columns)}
    cells, kind = [row[place[chart.x]] for row in rows], types[place[chart.x]]
    if chart.form == "histogram":
        return _histogram(chart, cells, notes)
    scale = "number" if chart.form == "scatter" else scale_of(chart.x, kind, cells)
    labels = _labels(cells, kind, scale)
    continuous = chart.form in ("line", "area", "scatter") and scale != "category"
    places = {cell: number(cell) if is_numeric(kind) else _moment(cell) for cell in set(cells)}
    continuous = continuous and any(at is not None for at in places.values())
    continuous = continuous and (is_numeric(kind) or all(places[c] is not None for c in cells if c))
    if scale != "category":
        by_text = not is_numeric(kind) and not continuous
        rows = sorted(rows, key=lambda row: _order(row[place[chart.x]], places, by_text=by_text))
    groups = (
        {} if chart.series is None else _labels([row[place[chart.series]] for row in rows], "", "category")
    )
    names = [heading(name) for name in chart.y]
    names = names if len(set(names)) == len(names) else list(chart.y)
    points = []
    for row in rows:
        cell = row[place[chart.x]]
        key = cell if chart.series is None else row[place[chart.series]]
        label = f"{labels[cell]} / {groups[key]}" if groups and len(names) > 1 else labels[cell]
        for column, name in zip(chart.y, names, strict=True):
            series = printable(name) if len(names) > 1 else groups[key] if groups else ""
            at = places[cell] if continuous else None
            points.append(Point(label, at, number(row[place[column]]), series, key in chart.highlight))
    if continuous and (unplaced := sum(places[cell] is None for cell in cells)):
        points = [point for point in points if point.x is not None]
        notes.append(f"Not shown: {unplaced:,} row(s) with no {heading(chart.x).lower()}.")
    points = _fewer_series(points, notes)
    points = _fewer_dots(points, notes) if chart.form == "scatter" else points
    if not continuous:
        points = _fewer_bars(points, _MOST_BARS[scale if "bar" in chart.form else "time"], notes)
        points = _ranked(points) if chart.form == "bar" and scale == "category" else points
        named = scale == "category" and chart.form not in ("line", "area")
        return Plot(chart, "names" if named else "steps", tuple(points), tuple(notes))
    return Plot(chart, "numbers" if is_numeric(kind) else "dates", tuple(points), tuple(notes))


def _order(cell: str | None, places: dict[str | None, float | None], *, by_text: bool) -> tuple[float, str]:
    if cell is None:
        return float("inf"), ""
    return (0, re.sub(r"\d+", lambda run: run[0].zfill(4), cell)) if by_text else (places[cell] or 0, "")


def _moment(cell: str | None) -> float | None:
    """A time with a zone is placed by its own clock, which is what the table shows."""
    try:
        moment = datetime.fromisoformat(
            f"{cell}-01" if re.fullmatch(r"\d{4}-\d\d", cell or "") else cell or ""
        )
    except ValueError:
        return None
    return None if "W" in (cell or "") else moment.replace(tzinfo=UTC).timestamp() * 1000


def _labels(cells: Sequence[str | None], kind: str, scale: Scale) -> dict[str | None, str]:
    """Cells that differ get labels that differ. Dates lose the parts that say nothing."""
    present = list(dict.fromkeys(cell for cell in cells if cell is not None))
    texts = [shown(cell, kind) if scale == "number" else printable(cell) for cell in present]
    if scale == "time" and not is_numeric(kind):
        for idle in (r" 00:00:00(\+00)?$", r"(?<=^\d{4}-\d\d)-01$", r"(?<=^\d{4})-01$"):
            if all(re.search(idle, text) for text in texts):
                texts = [re.sub(idle, "", text) for text in texts]
    if len(set(texts)) < len(texts):
        texts = [printable(cell) for cell in present]
    missing = MISSING if MISSING not in texts else "(null)"
    return {None: missing} | {cell: text or '""' for cell, text in zip(present, texts, strict=True)}


def _fewer_series(points: list[Point], notes: list[str]) -> list[Point]:
    sizes: dict[str, float] = {}
    for point in points:
        sizes[point.series] = sizes.get(point.series, 0) + abs(point.y or 0)
    if len(sizes) <= MAX_SERIES:
        return points
    wanted = {point.series for point in points if point.highlighted}
    kept = sorted(sizes, key=lambda name: (name not in wanted, -sizes[name]))[:MAX_SERIES]
    notes.append(f"{len(kept)} of {len(sizes):,} series, chosen by size.")
    return [point for point in points if point.series in kept]


def _fewer_bars(points: list[Point], most: int, notes: list[str]) -> list[Point]:
    labels = list(dict.fromkeys(point.label for point in points))
    if len(labels) <= most:
        return points
    kept = set(labels[:most])
    notes.append(f"The first {most} of {len(labels):,} values.")
    return [point for point in points if point.label in kept]


def _ranked(points: list[Point]) -> list[Point]:
    """A ranking that puts its subject in the first row shows it in its place. Bands keep their order."""
    rest = [point.y or 0 for point in points[1:]]
    ranking = len(rest) > 2 and rest == sorted(rest, reverse=True) and points[0].highlighted
    if not ranking or points[0].series or any(re.search(r"\d", point.label) for point in points):
        return points
    return sorted(points, key=lambda point: -(point.y or 0))


def _fewer_dots(points: list[Point], notes: list[str]) -> list[Point]:
    points = [point for point in points if point.y is not None]
    if len(points) <= _MOST_DOTS:
        return points
    notes.append(f"A sample of {_MOST_DOTS:,} of {len(points):,} points.")
    return [points[n] for n in sorted(random.Random(0).sample(range(len(points)), _MOST_DOTS))]


def _histogram(chart: Chart, cells: Sequence[str | None], notes: list[str]) -> Plot:
    """Each point is a bin's lower edge, and a last one without a count is the upper edge of them all."""
    values = [value for cell in cells if (value := number(cell)) is not None]
    if missing := len(cells) - len(values):
        notes.append(f"Not shown: {missing:,} row(s) with no {heading(chart.x).lower()}.")
    bins = min(30, max(5, len(values) ** 0.5))
    rough = max(values) / bins - min(values) / bins or 1
    rough = max(rough, 1) if all(value.is_integer() for value in values) else rough
    power = 10.0 ** floor(log10(rough))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
    counts = Counter(floor(round(value / step, 9)) for value in values)
    points = [
        Point(
            f"{amount(n * step, chart.x_unit)} to {amount((n + 1) * step, chart.x_unit)}",
            n * step,
            counts[n],
            "",
        )
        for n in range(min(counts), max(counts) + 1)
    ]
    return Plot(chart, "numbers", (*points, Point("", (max(counts) + 1) * step, None, "")), tuple(notes))
