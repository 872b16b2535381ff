"""Values in another unit than the rest of their column, told from a long tail by the gap before them."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import accumulate, pairwise
from math import exp, inf, log, sqrt
from statistics import median

from mas.data.checks.defects.distribution import Distribution
from mas.data.checks.defects.measure import Measure
from mas.data.checks.defects.subject import (
    IDENTIFIERS,
    Suspect,
    Words,
    is_date,
    is_number,
    is_text,
    listed,
    number,
    plain,
    some,
)
from mas.data.sql.syntax import spell
from mas.messages.data import Column

_POWERS = (1000.0, 100.0, 1e6, 10.0, 1e4)
_MAX_LISTED = 400
_CONVERSIONS = (
    (Words("weight mass kg lb lbs pounds"), (2.2046, 453.6)),
    (Words("height length width depth altitude elevation cm inches feet ft"), (2.54, 3.281, 12.0, 30.48)),
    (Words("distance km miles speed mph kph"), (1.609, 3.6)),
    (Words("duration time seconds minutes hours secs mins"), (60.0, 3600.0, 24.0)),
    (Words("age salary wage income rent tenure"), (12.0,)),
)
_TEMPERATURE = Words("temp temperature celsius fahrenheit")
_UNITS = Words("unit uom currency ccy")
_ORIGINS = Words("file source batch system feed sensor device station meter lab vendor")


def slip(measure: Measure, values: Distribution) -> Suspect | None:
    logs = values.only(lambda value: value > 0).mapped(log)
    if logs.rows < 12 or len(logs.values) < 6:
        return None
    return (
        _stated_units(measure)
        or _degrees(measure, values)
        or _by_batch(measure)
        or _by_size(measure, logs)
        or _by_neighbours(measure)
        or _by_echoes(measure, values)
        or _by_zeros(measure, values)
    )


def strays(measure: Measure, values: Distribution) -> tuple[float, float] | None:
    """The bounds beyond which a few values lie apart from all others, on a plain and on a log scale."""
    if values.rows < 20 or len(values.values) < 5:
        return None
    high = _break(values, 1)
    low = -_break(values.mapped(lambda value: -value), -1)
    if (low, high) == (-inf, inf) or _is_real(measure, measure.flags(lambda value: not low <= value <= high)):
        return None
    return low, high


def _break(values: Distribution, sign: int) -> float:
    start, middle = values.quantile(0.9), values.median
    for last, following in pairwise(values.values):
        if last >= start and last > middle:
            far = following - last > 3 * (last - values.quantile(0.1))
            # A long tail has wide gaps too, but none that is wide on a log scale.
            if sign > 0 and far:
                base = middle if middle > 0 else values.only(lambda value: value > middle).low
                far = last <= 0 or base <= 0 or log(following / last) > 1.5 * log(last / base)
            if far and values.between(-inf, last) >= 20 and sum(v <= last for v in values.values) >= 4:
                return last
    return inf


def _is_real(measure: Measure, flags: list[bool | None]) -> bool:
    """Rows that are of a kind of their own, or stand out in another measure too, are no slips."""
    for column, others in measure.subject.sample.items():
        if column == measure.column or not is_number(column) or IDENTIFIERS.name(column):
            continue
        pairs = [(flag, other) for flag, other in zip(flags, others, strict=False) if other is not None]
        flagged = [other for flag, other in pairs if flag]
        rest = Distribution(Counter(other for flag, other in pairs if flag is False))
        is_counter = rest.rows > 20 and others == sorted(other for _, other in pairs)
        if flagged and len(rest.values) >= 10 and not is_counter:
            tail = 0.01 if len(flagged) < 3 else 0.05
            if not rest.quantile(tail) <= median(flagged) <= rest.quantile(1 - tail):
                return True
    kind = measure.subject.explains(flags)
    return kind is not None and not _ORIGINS.name(kind)


def _factors(column: Column) -> list[float]:
    """What a stray value may have been multiplied by."""
    named = [factor for words, factors in _CONVERSIONS if words.name(column) for factor in factors]
    return [way for factor in (*_POWERS, *named) for way in (factor, 1 / factor)]


def _by_size(measure: Measure, logs: Distribution) -> Suspect | None:
    fits = [(*fit, factor) for factor in _factors(measure.column) if (fit := _second_peak(logs, log(factor)))]
    if not fits:
        return None
    _, border, rows, factor = min(fits)
    limit = float(f"{exp(border):.3g}")
    if 1 / 99 < factor < 1 and _is_flat_to_zero(logs.mapped(exp), limit):
        return None
    flags = measure.flags(lambda value: value > limit if factor > 1 else 0 < value < limit)
    # Many rows that match the rest at a hundredth or a thousandth are no chance, whatever else they share.
    if (rows < 10 or abs(log(factor)) < log(99)) and _is_real(measure, flags):
        return None
    where = f"{measure.value} > {number(limit)}"
    if factor < 1:
        where = f"{measure.value} > 0 AND {measure.value} < {number(limit)}"
    return _rescaled(measure, where, factor, f"those {'above' if factor > 1 else 'below'} {number(limit)}")


def _is_flat_to_zero(values: Distribution, limit: float) -> bool:
    """On a log scale, the low end of evenly spread values looks like a group of its own."""
    low, rest = values.only(lambda value: value < limit), values.only(lambda value: value >= limit)
    if not low.rows or not rest.rows:
        return False
    spacing = (rest.median - rest.low) / (rest.rows / 2)
    return low.rows * spacing <= 3 * limit and rest.low - low.high <= 6 * spacing


def _second_peak(logs: Distribution, shift: float) -> tuple[float, float, int] | None:
    """Whether a minority repeats the majority's shape at this distance: the misfit, the border, the rows."""
    if shift < 0:
        fit = _second_peak(logs.mapped(lambda value: -value), -shift)
        return fit and (fit[0], -fit[1], fit[2])
    border = logs.median + shift / 2
    if logs.high <= border:
        return None
    centre = logs.only(lambda value: value <= border).median
    # The border is where values are scarcest, since a skewed column does not have it half way.
    width = shift / 10
    steps = sorted(range(6, 17), key=lambda step: abs(step - 10))
    cut = min((centre + shift * s / 20 for s in steps), key=lambda at: logs.between(at - width, at + width))
    main, odd = logs.only(lambda value: value <= cut), logs.only(lambda value: value > cut)
    if not odd.rows or len(main.values) < 5 or odd.rows > main.rows:
        return None
    misfit = abs(odd.median - shift - main.median)
    if misfit > 0.08 + 3.2 * main.spread / sqrt(odd.rows):
        return None
    gap, tail = odd.low - main.high, main.high - main.median
    if odd.rows < 5:
        apart = gap > max(1.5 * tail, shift / 3) and main.rows >= 15
    else:
        valley = logs.between(cut - width, cut + width)
        peak = logs.between(odd.median - width, odd.median + width)
        alike = main.spread / 3 <= odd.spread <= 2 * main.spread + 0.05 or odd.rows < 10
        hollow = peak >= 3 * valley + 3 * sqrt(valley) + 3 or gap > max(0.75 * tail, shift / 4)
        # A wide column leaves no valley, but its own tail would have thinned out long before.
        upper = main.quantile(0.9)
        decay = max((upper - main.median) / 1.6, (main.quantile(0.99) - upper) / 2.3)
        beyond = (
            shift > log(99)
            and 8 <= odd.rows <= main.rows / 8
            and odd.median > main.quantile(0.99) + 2.5 * decay
        )
        apart = alike and (hollow or beyond) and len(odd.values) >= 3
    return (misfit, cut, odd.rows) if apart else None


def _by_neighbours(measure: Measure) -> Suspect | None:
    """In a series that moves by small steps, however far in all, a slip is a jump out and back."""
    series = [value for value in measure.sample if value is not None and 0 < value < inf]
    if len(series) < 30 or len(measure.sample) < measure.subject.table.rows:
        return None
    logs = list(map(log, series))
    jumps = [value - median(logs[max(0, n - 5) : n + 6]) for n, value in enumerate(logs)]
    step = median(abs(after - before) for before, after in pairwise(logs))
    best: tuple[list[float], float] = ([], 1)
    for factor in (way for power in _POWERS for way in (power, 1 / power)):
        odd = [
            v
            for v, jump in zip(series, jumps, strict=True)
            if abs(jump - log(factor)) < min(0.7, 0.1 + 4 * step)
        ]
        best = max(best, (odd, factor), key=lambda found: len(found[0]))
    odd, factor = best
    # Rows that are sorted within groups jump as well, but by any amount.
    wild = sum(abs(jump) > 1 for jump in jumps)
    if (
        not 0 < step < min(0.25, Distribution(Counter(logs)).spread / 2)
        or len(odd) < max(1, 0.7 * wild)
        or len(set(odd)) > _MAX_LISTED
    ):
        return None
    # One value that stands in for many is a code, and one that is at home elsewhere cannot be picked out.
    if len(set(odd)) < len(odd) / 3 or sum(map(set(odd).__contains__, series)) > 1.1 * len(odd):
        return None
    shown = some([number(value) for value in dict.fromkeys(odd)])
    return _rescaled(measure, f"{measure.value} IN ({listed(dict.fromkeys(odd))})", factor, shown)


def _by_echoes(measure: Measure, values: Distribution) -> Suspect | None:
    """The highest values are each just a hundred or a thousand times one that the column holds anyway."""
    known = {f"{value:.10g}" for value in values.values}
    falling = [value for value in reversed(values.values) if value > 0]
    for factor in (1000.0, 100.0):
        echoes = [f"{value / factor:.10g}" in known for value in falling]
        run = _leading(echoes)
        # Round numbers echo each other anyway, as 5,000 does 50.
        telling = [v for v, echo in zip(falling[:run], echoes, strict=False) if echo and v % factor]
        if len(telling) >= 4 and sum(echoes[run : run + 20]) <= 2:
            limit = float(f"{sqrt(falling[run - 1] * falling[run]):.3g}")
            return _rescaled(
                measure, f"{measure.value} > {number(limit)}", factor, f"those above {number(limit)}"
            )
    return None


def _by_zeros(measure: Measure, values: Distribution) -> Suspect | None:
    """The highest values all end in 00 or 000, and those below them are not rounded at all."""
    falling = [value for value in reversed(values.values) if value > 0]
    for factor in (1000.0, 100.0):
        run = _leading([value % factor == 0 for value in falling])
        # Prices and estimates are round too, but then most are rounder still.
        telling = [value for value in falling[:run] if value % factor == 0 and value % (factor * 5)]
        below = [value for value in falling[run:] if value % factor][:20]
        if len(telling) >= max(5, run / 2) and sum(value % 10 == 0 for value in below) <= len(below) / 3:
            limit, times = number(falling[run - 1]), f"{measure.value} / {number(factor)}"
            where = f"{measure.value} >= {limit} AND {times} = floor({times})"
            return _rescaled(measure, where, factor, f"the round ones from {limit} up")
    return None


def _leading(marks: list[bool]) -> int:
    """The length of the opening stretch, a third at most, in which marks most outnumber the rest."""
    scores = [0, *accumulate(1 if mark else -1 for mark in marks[: len(marks) // 3])]
    return scores.index(max(scores))


def _batches(measure: Measure) -> Iterator[tuple[Column, str, list[str | None]]]:
    """The ways to divide rows by where or when they came in: a column, SQL, and the sample's batches."""
    for column, cells in measure.subject.sample.items():
        if is_date(column):
            yield column, f"substr({plain(column)}, 1, 7)", [cell and cell[:7] for cell in cells]
        elif is_text(column) and 2 <= column.distinct <= 200:
            yield column, plain(column), cells


def _by_batch(measure: Measure) -> Suspect | None:
    """Finds a slip that a wide spread hides, where it struck a whole month, file or place."""
    for column, batch, cells in _batches(measure):
        groups: dict[str, list[float]] = defaultdict(list)
        for cell, value in zip(cells, measure.sample, strict=False):
            if cell is not None and value is not None and 0 < value < inf:
                groups[cell].append(log(value))
        centres = {cell: median(logs) for cell, logs in groups.items() if len(logs) >= 5}
        origin = is_date(column) or _ORIGINS.name(column)
        if len(centres) < (2 if origin else 3):
            continue
        usual = median(value for logs in groups.values() for value in logs)
        usual = min(centres.values(), key=lambda centre: abs(centre - usual))
        spread = Distribution(Counter(v - centres[c] for c in centres for v in groups[c])).spread
        for factor in _factors(measure.column):
            shift = log(factor)
            if abs(shift) < log(9 if origin else 99):
                continue
            odd = [c for c in centres if abs(centres[c] - usual) > abs(shift) / 2]
            level = [value for cell in centres if cell not in odd for value in groups[cell]]
            moved = [value for cell in odd for value in groups[cell]]
            steady = all(
                abs(centres[c] - usual - (shift if c in odd else 0)) < abs(shift) / 4 for c in centres
            )
            if odd and steady and len(moved) <= len(level):
                error = 3 * spread * sqrt(1 / len(moved) + 1 / len(level))
                if abs(median(moved) - median(level) - shift) < 0.1 + error < abs(shift) / 3:
                    which = f"where {spell(column.name)} is {some(sorted(odd))}"
                    return _rescaled(measure, f"{batch} IN ({listed(sorted(odd))})", factor, which)
    return None


def _rescaled(measure: Measure, where: str, factor: float, examples: str) -> Suspect:
    times = round(max(factor, 1 / factor), 4)
    return measure.replacing(
        "unit",
        where,
        f"{measure.value} {'/' if factor > 1 else '*'} {number(times)}",
        problem=f"is about {times:,.10g} times {'larger' if factor > 1 else 'smaller'} than elsewhere, "
        "as if in another unit",
        examples=examples,
        condition=f"with those values {'divided' if factor > 1 else 'multiplied'} by {times:,.10g}",
    )


def _degrees(measure: Measure, values: Distribution) -> Suspect | None:
    if not _TEMPERATURE.name(measure.column):
        return None
    gap, border = max((high - low, (low + high) / 2) for low, high in pairwise(values.values))
    cool, warm = values.only(lambda value: value < border), values.only(lambda value: value > border)
    main = max(cool, warm, key=lambda part: part.rows)
    for name, times, plus in (("Fahrenheit", 1.8, 32), ("kelvins", 1, 273.15)):
        if gap > main.spread > 0 and abs(cool.median * times + plus - warm.median) < 2 * times * main.spread:
            if main is cool:
                test, value = ">", f"({measure.value} - {plus}) / {times}"
            else:
                test, value = "<", f"{measure.value} * {times} + {plus}"
            return measure.replacing(
                "unit",
                f"{measure.value} {test} {number(border)}",
                value,
                problem=f"seems to be in {name if main is cool else 'Celsius'}, unlike the rest",
                examples=f"those {'above' if main is cool else 'below'} {border:g}",
                condition="with those values converted",
            )
    return None


def _stated_units(measure: Measure) -> Suspect | None:
    """A column beside the measure names its unit, and the query takes no notice."""
    subject, columns = measure.subject, measure.subject.table.columns
    place = columns.index(measure.column)
    for column in columns[max(0, place - 1) : place + 2]:
        names_unit = is_text(column) and _UNITS.name(column) and "business" not in column.name.lower()
        if not names_unit or column in subject.used or "measured" not in measure.use.purposes:
            continue
        units = subject.counts(f"lower({plain(column)})", subject.scope(measure.column.name))
        grouped = any("grouped" in subject.use_of(other).purposes for other in subject.used)
        if 2 <= len(units) <= 8 and not grouped:
            usual, *others = units
            return measure.replacing(
                "unit",
                f"lower({plain(column)}) IN ({listed(others)})",
                "NULL",
                problem=f"is in another unit than the rest, according to {spell(column.name)}",
                examples=f"{some(others)}, against {usual}",
                condition=f"from the rows in {usual} alone",
            )
    return None
