"""Which chart shows a result. A chart names the result's columns and holds no data, code or address."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Literal

from mas.messages.base import Cells, Value
from mas.messages.data import Row
from mas.messages.figures import is_numeric
from mas.words import clip

Form = Literal["bar", "stacked_bar", "line", "area", "scatter", "histogram", "pie", "waterfall"]
Scale = Literal["time", "number", "category"]

FRACTION = "fraction"
"""The unit of a share that is stored as 0.15 and shown as 15%."""
MAX_SERIES = 8

_PERIOD = re.compile(r"[12]\d{3}(-\d\d(-\d\d([ T][\d:.+Z-]+)?)?|[- ]?[QWH]\d\d?)?")
_CALENDAR = {"year", "yr", "quarter", "month", "week", "day", "hour", "weekday", "dow"}
_IDENTIFIERS = {"id", "key", "code", "zip", "rank", "no"}
_SHARES = {"share", "fraction", "proportion"}
_PERCENTS = {"pct", "percent", "percentage"}
_CURRENCIES = {"usd": "$", "eur": "€", "gbp": "£"}
# A plot of land, a film's plot and a place in the charts are none of these.
_REQUEST = re.compile(
    r"""(^|[.?!,;:]\s*|\b(and|then|now|please|you|also|just)\s+)(re)?(plot|chart|graph)\s+
        (?!(ids?|numbers?|sizes?|areas?|positions?|summar\w+|names?)\b)
    | \b(bar|column|line|area|pie|scatter|stacked|waterfall)[ -]?(chart|graph|plot)\b
    | \b(as|in|into|on|with|draw|make|create|show|give|want|save)(\s+me)?
        \s+an?\s+(\w+\s+)?(chart|graph|png|svg)\b
    | \b(as|draw|make|create|show|give|want)(\s+me)?\s+a\s+plot\b | ^an?\s+(chart|graph|plot)\s+of\b
    | \b(histogramm?[ae]?|visuali[sz]e|(\w*diagramm)|graphique|gr[aá]fic[oa])\b
    | 图表|画图|[线状饼点方]图|グラフ""",
    re.IGNORECASE | re.VERBOSE,
)
_FORM_WORDS: dict[str, Form] = {
    r"\bstacked (bar|column|chart)": "stacked_bar",
    r"\b(bar|column) ?(chart|graph|plot)|\bas (bars|columns)\b": "bar",
    r"\bline (chart|graph|plot)|\bas (a line|lines)\b": "line",
    r"\barea (chart|graph|plot)": "area",
    r"\bwaterfall": "waterfall",
    r"\bscatter": "scatter",
    r"\bhistogram": "histogram",
    r"\bpie (chart|graph)|\bas a pie\b": "pie",
}


class Chart(Value):
    form: Form
    x: str
    """The column of labels, times or, for a scatter plot and a histogram, numbers."""
    y: tuple[str, ...] = ()
    """The columns of amounts, which share one axis. A histogram has none."""
    series: str | None = None
    """The column whose values each get a colour. Beside several `y`, they are added to the names instead."""
    title: Cells[str] = ""
    x_title: Cells[str] = ""
    y_title: Cells[str] = ""
    x_unit: Cells[str] = ""
    y_unit: Cells[str] = ""
    """Such as `$`, `days`, `%` where 15 means 15%, or FRACTION."""
    highlight: Cells[tuple[str, ...]] = ()
    """Values of `series`, or else of `x`, that stand out from the rest."""


def asks_for_chart(question: str) -> bool:
    return bool(_REQUEST.search(question.strip() + " "))


def form_named(question: str) -> Form | None:
    return next((form for words, form in _FORM_WORDS.items() if re.search(words, question.lower())), None)


def number(cell: str | None) -> float | None:
    """None for what cannot be drawn."""
    try:
        value = float(cell or "")
    except ValueError:
        return None
    return value if math.isfinite(value) else None


def heading(column: str) -> str:
    """A column's name as an axis would show it."""
    if call := re.fullmatch(r"""(sum|avg|count|min|max|median)\("?(?:\w+\.)?([\w ]+)"?\)""", column):
        names = {"sum": "total", "avg": "average", "count": "count of", "min": "lowest", "max": "highest"}
        column = f"{names.get(call[1], call[1])} {call[2]}"
    text = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])|_+", " ", "count" if column in ("count_star()", "n") else column)
    if " " not in column:  # an identifier's capitals only part its words
        text = re.sub(r"(?<= )[A-Z](?=[a-z])", lambda letter: letter[0].lower(), text)
    text = text.strip()
    text = re.sub(r"\b(usd|eur|gbp|id)\b", lambda word: word[0].upper(), text)
    return text[:1].upper() + text[1:] or column


def scale_of(column: str, kind: str, cells: Sequence[str | None]) -> Scale:
    present = [cell for cell in cells if cell is not None]
    words = _words(column)
    if is_numeric(kind):
        whole = all(re.fullmatch(r"\d{1,4}(\.0)?", cell) for cell in present)
        # `delivery_hour` is a time, but `orders_per_hour` is an amount.
        if whole and words and words[-1] in _CALENDAR and not {"per", "this", "last"} & set(words):
            return "time"
        return "category" if words and words[-1] in _IDENTIFIERS else "number"
    return "time" if present and all(_PERIOD.fullmatch(cell) for cell in present) else "category"


def choose_chart(
    columns: Sequence[str],
    types: Sequence[str],
    rows: Sequence[Row],
    *,
    x: str | None = None,
    y: Sequence[str] = (),
    form: Form | None = None,
    units: Mapping[str, str] | None = None,
    code: str = "",
) -> Chart | None:
    """A fitting chart, or None where none would help. A hint that does not fit the result is ignored.

    `units` are by column. Without one, a unit is taken from the column's name if that states it.
    `code` is what gave the result.
    """
    if not rows or len(set(columns)) < len(columns):
        return None
    cells = {name: [row[n] for row in rows] for n, name in enumerate(columns)}
    scales = {name: scale_of(name, kind, cells[name]) for name, kind in zip(columns, types, strict=True)}
    numeric = [name for name, kind in zip(columns, types, strict=True) if is_numeric(kind)]
    amounts = [name for name in y if name in numeric and name != x]
    candidates = amounts or [name for name in numeric if scales[name] == "number" and name != x]
    labels = [name for name in columns if scales[name] != "number" and name not in candidates]
    # A label that never varies says nothing, and time runs along the axis.
    labels.sort(key=lambda name: (len(set(cells[name])) == 1, scales[name] != "time", name in numeric))
    unit = {name: (units or {}).get(name) or stated_unit(name, cells[name], code) for name in numeric}

    drafts: list[Chart] = []
    for across in [x] if x is not None and x in columns else labels or candidates[:1]:
        if others := [name for name in candidates if name != across]:
            drawn = amounts or _comparable(others, cells, unit)
            for series in [None, *(name for name in labels if name != across)]:
                forms = _forms(scales[across], cells[across], series is not None)
                if {"contribution", "change", "delta", "impact"} & set(_words(drawn[0])):
                    forms = ["waterfall", *forms]
                if series and len(drawn) > 1:
                    drafts.append(Chart(form="bar", x=across, y=tuple(drawn), series=series))
                shown = tuple(drawn[:1] if series else drawn)
                drafts += [Chart(form=each, x=across, y=shown, series=series) for each in forms]
    if len(candidates) > 1:
        drafts.append(Chart(form="scatter", x=candidates[0], y=(candidates[1],)))
    if len(rows) >= 20 or form == "histogram":
        drafts += [Chart(form="histogram", x=name) for name in candidates or numeric if not amounts]
    if form == "histogram":
        drafts.sort(key=lambda draft: draft.form != form)
    elif form:
        wanted = [draft.model_copy(update={"form": form}) for draft in drafts]
        drafts = [*wanted, *(draft.model_copy(update={"y": draft.y[:1]}) for draft in wanted), *drafts]
    fitting = (draft for draft in drafts if not chart_faults(draft, columns, types, rows))
    chart = next(fitting, None)
    return _titled(chart, unit) if chart and (len(rows) > 1 or len(chart.y) > 1) else None


def refitted(chart: Chart, columns: Sequence[str], types: Sequence[str], rows: Sequence[Row]) -> Chart | None:
    """For new rows: the same chart, or else the nearest that draws them truly."""
    for candidate in (chart, chart.model_copy(update={"highlight": ()})):
        if not chart_faults(candidate, columns, types, rows):
            return candidate
    return choose_chart(
        columns, types, rows, x=chart.x, y=chart.y, units=dict.fromkeys(chart.y, chart.y_unit)
    )


def chart_faults(
    chart: Chart, columns: Sequence[str], types: Sequence[str], rows: Sequence[Row]
) -> list[str]:
    """Why the chart would misdraw the result, in sentences that a model can act on. Empty if it fits."""
    named = [chart.x, *chart.y, *([] if chart.series is None else [chart.series])]
    if unknown := [name for name in named if list(columns).count(name) != 1]:
        return [f"{unknown[0]!r} does not name one column; there are {', '.join(columns)}."]
    if len(set(named)) < len(named):
        return ["A column can have only one part in a chart."]
    cells = {name: [row[columns.index(name)] for row in rows] for name in named}
    measured = [*chart.y, *([chart.x] if chart.form in ("scatter", "histogram") else [])]
    for name in measured:
        if not is_numeric(types[columns.index(name)]) or all(number(cell) is None for cell in cells[name]):
            return [f"{name!r} holds no numbers."]
    groups = [None] * len(rows) if chart.series is None else cells[chart.series]
    values = [value for name in chart.y for cell in cells[name] if (value := number(cell)) is not None]
    across = scale_of(chart.x, types[columns.index(chart.x)], cells[chart.x])
    several = chart.series is not None or len(chart.y) > 1
    rules = {
        "A histogram takes x alone, and every other form needs y.": (chart.form == "histogram")
        == bool(chart.y)
        or (chart.form == "histogram" and several),
        "Only bars over names can have both several y columns and a series.": chart.series is not None
        and len(chart.y) > 1
        and (chart.form, across) != ("bar", "category"),
        f"More than {MAX_SERIES} y columns cannot be told apart.": len(chart.y) > MAX_SERIES,
        "Several rows share one x and series, and a chart does not add them up.": chart.form
        not in ("scatter", "histogram")
        and len(set(zip(cells[chart.x], groups, strict=True))) < len(rows),
        "A line or an area needs times or numbers along x.": chart.form in ("line", "area")
        and across == "category"
        and not in_calendar_order(cells[chart.x]),
        f"A pie shows one amount in at most {MAX_SERIES} parts.": chart.form == "pie"
        and (several or len(rows) > MAX_SERIES),
        "A waterfall needs a first row that is the sum of the others.": chart.form == "waterfall"
        and (
            several
            or not 3 <= len(values) == len(rows) <= 20
            or across != "category"
            or not math.isclose(values[0], sum(values[1:]), rel_tol=1e-4, abs_tol=1e-12)
        ),
        "Parts of a whole cannot be negative.": chart.form in ("pie", "area", "stacked_bar")
        and (min(values, default=0) < 0 or not any(values)),
        f"A stack has at most {MAX_SERIES} parts.": chart.form in ("area", "stacked_bar")
        and len(set(groups)) > MAX_SERIES,
        "A highlight must be a value of the series, or else of x.": not set(chart.highlight)
        <= set(cells[chart.x if chart.series is None else chart.series]),
        "A title has at most 120 characters, and a unit 20.": max(
            len(chart.title), len(chart.x_title), len(chart.y_title)
        )
        > 120
        or max(len(chart.x_unit), len(chart.y_unit)) > 20,
    }
    return [fault for fault, broken in rules.items() if broken]


def in_calendar_order(cells: Sequence[str | None]) -> bool:
    """They are the names of months or weekdays, which keep the order of their rows."""
    names = r"jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?|oct(ober)?"
    names += r"|nov(ember)?|dec(ember)?|(mon|tue|tues|wed|wednes|thu|thurs|fri|sat|satur|sun)(day)?|q[1-4]"
    return all(re.fullmatch(rf"({names})([ -]\d{{2,4}})?", (cell or "").lower()) for cell in cells)


def _words(column: str) -> list[str]:
    return re.findall(r"[^\W_]+", heading(column).lower())


def _forms(scale: Scale, cells: Sequence[str | None], split: bool) -> list[Form]:
    points = len(set(cells))
    if scale == "category":
        return ["line", "bar"] if points > 7 else ["bar"]
    if scale == "time":
        return ["line" if points > (2 if split else 4) else "bar"]
    values = [number(cell) or 0.0 for cell in dict.fromkeys(cells)]
    if points <= 12 and all(value.is_integer() for value in values) and values == sorted(values):
        return ["bar", "scatter"]
    return ["line", "scatter"] if values == sorted(values) and not split else ["scatter"]


def _comparable(
    names: Sequence[str], cells: Mapping[str, Sequence[str | None]], unit: Mapping[str, str]
) -> list[str]:
    """The amounts that can share an axis with the leading one: the same unit and size, and a like name."""
    size = {name: max(abs(number(cell) or 0) for cell in cells[name]) for name in names}
    counts = {"n", "rows", "records"}
    first = next((name for name in names if name.lower() not in counts), names[0])
    pairs = ({"before", "after"}, {"actual", "budget", "plan", "target", "forecast"}, {"revenue", "cost"})
    own = set(_words(first))
    related = own.union(*(pair for pair in pairs if pair & own)) - {"total", "avg", "average", "of"}
    return [
        name
        for name in names
        if name == first
        or (
            unit[name] == unit[first]
            and size[first] / 8 < size[name] < size[first] * 8
            and related & set(_words(name))
        )
    ][:4]


def stated_unit(column: str, cells: Sequence[str | None], code: str) -> str:
    """The unit that a column's name gives away, if any."""
    named = _words(column)
    words = set(named)
    if words & _PERCENTS or "%" in column:
        return "%"
    if (words & _SHARES or named[-1:] == ["rate"]) and all(abs(number(cell) or 0) <= 1 for cell in cells):
        # Where the code multiplies by a hundred, 0.8 may well be 0.8%.
        scaled = re.search(r"\*\s*100(\.0*)?\b|\b100(\.0*)?\s*\*", code)
        return "" if scaled or words & {"exchange", "fx", "hourly", "interest", "price", "per"} else FRACTION
    return next((sign for word, sign in _CURRENCIES.items() if word in words), "")


def _titled(chart: Chart, unit: Mapping[str, str]) -> Chart:
    def lower(text: str) -> str:
        return text[:1].lower() + text[1:] if text[1:2].islower() else text

    def named(column: str) -> str:
        """The ticks show the sign, so `revenue_usd` is plain revenue."""
        bare = re.sub(r"(?i)(?<=\w) (in )?(usd|eur|gbp|pct|percent)$", "", heading(column))
        return bare if unit.get(column) else heading(column)

    across, amounts = named(chart.x), [named(name) for name in chart.y]
    what = " and ".join([*amounts[:1], *map(lower, amounts[1:])])
    if chart.form == "histogram":
        title, what = f"Distribution of {lower(across)}", "Rows"
    elif chart.form == "scatter":
        title = f"{what} against {lower(across)}"
    else:
        title = f"{what} by {lower(across)}"
    if chart.series is not None:
        title += f"{', by' if chart.form == 'scatter' else ' and'} {lower(heading(chart.series))}"
    shared = {unit[name] for name in chart.y}
    return chart.model_copy(
        update={
            "title": clip(title, 120),
            "x_title": clip(across, 120),
            "y_title": clip(what, 120) if len(chart.y) < 2 else "",
            "x_unit": clip(unit.get(chart.x, ""), 20),
            "y_unit": clip(shared.pop(), 20) if len(shared) == 1 else "",
        }
    )
