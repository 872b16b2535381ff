"""Numbers that are no measurements: codes for a missing value, and values that cannot be."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import replace
from math import inf

from sqlglot import exp

from mas.data.checks.defects import scale
from mas.data.checks.defects.casts import PLAIN_NUMBER
from mas.data.checks.defects.distribution import Distribution
from mas.data.checks.defects.labels import is_missing
from mas.data.checks.defects.measure import Measure
from mas.data.checks.defects.subject import (
    IDENTIFIERS,
    MAX_VALUES,
    Subject,
    Suspect,
    Words,
    is_number,
    is_text,
    listed,
    number,
    plain,
    some,
)
from mas.data.sql.dialect import spoken
from mas.data.sql.quoting import literal
from mas.data.sql.syntax import spell

_FEWEST_ROWS = 8
_FEW_MISSING, _MANY_MISSING = 0.03, 0.35
_CODE = re.compile(r"9+[678]?(\.9+)?|8{2,}|7{2,}|6{3,}|1{4,}|255|3276[78]|65535|214748364[78]|4294967295")
_NEVER_ZERO = Words(
    "weight height bmi pressure systolic diastolic glucose cholesterol pulse price salary wage rent "
    "area sqft horsepower population year lifespan expectancy"
)
_OFTEN_ZERO = Words(
    "discount tip fee tax bonus refund debt penalty toll shipping commission overtime damage claim paid "
    "count number num quantity qty stock"
)
_NEVER_NEGATIVE = Words(
    "age price cost quantity qty count units weight mass height length width depth distance duration "
    "area volume population salary wage hours minutes seconds speed fare visits bmi rainfall precipitation"
)
_SIGNED = Words(
    "change diff difference delta growth net profit margin balance gain loss return offset error residual "
    "log z std scaled normalized anomaly delay adjustment variance temp temperature lat latitude lon lng "
    "longitude elevation altitude"
)
_AGE = Words("age")
_PERCENT = Words("percent percentage pct humidity")
_LIMITS = (
    (_AGE, 0, 122),
    (_PERCENT, 0, 100),
    (Words("probability"), 0, 1),
    (Words("lat latitude"), -90, 90),
    (Words("lon lng longitude"), -180, 360),
)


def suspects(subject: Subject) -> Iterator[Suspect]:
    """Each check sees the values that the earlier ones left, so that one defect does not hide the next."""
    for measure in _measures(subject):
        values = _distribution(measure)
        if values.rows < _FEWEST_ROWS or len(values.values) < 3:
            continue
        yield from _unsummed(measure)
        if codes := _codes(measure, values):
            values = values.only(lambda value: value not in codes)
            if unknown := [c for c in codes if c and number(abs(c)) not in measure.use.literals]:
                yield _coded(measure, unknown)
        if _zero_is_missing(measure, values):
            values = values.only(bool)
            if "0" not in measure.use.literals:
                yield _coded(measure, [0.0])
        if _signs_are_wrong(measure, values):
            yield _outside(measure, values, 0, inf, "is negative, against all its other values")
            values = values.only(lambda value: value >= 0)
        if found := scale.slip(measure, values) or _out_of_range(measure, values):
            yield found
        elif bounds := scale.strays(measure, values):
            yield _outside(measure, values, *bounds, "lies far outside all its other values")


def _unsummed(measure: Measure) -> Iterator[Suspect]:
    """A total counts a missing value as zero. Where very many are missing, that is what they mean."""
    subject, name = measure.subject, spell(measure.column.name)
    summed = any(_is_summed(node) for node in measure.use.nodes)
    if not summed or "counted" in measure.use.purposes or subject.query.tree.find(exp.Avg):
        return
    empty = f"{name} IS NULL"
    if is_text(measure.column):
        words = [text for text in subject.counts(name, f"{measure.value} IS NULL") if is_missing(text)]
        empty = f"({empty} OR {name} || '' IN ({listed(words)}))" if words else empty
    elif not measure.column.nulls:
        return
    rows, total, _ = subject.share(empty, measure.column.name)
    if (
        _FEW_MISSING * total <= rows <= _MANY_MISSING * total
        and rows >= 3
        and not _is_blank_for_a_kind(measure)
    ):
        [(mean,)] = subject.ask(
            f"SELECT avg({measure.value}) FROM {subject.name} WHERE {subject.scope(measure.column.name)}"
        ) or [(None,)]
        if mean is not None:
            found = measure.replacing(
                "missing",
                empty,
                f"{mean:.6g}",
                problem="has no value, which the total counts as zero",
                examples="",
                condition="if those rows were like the average",
            )
            yield replace(found, advice="")


def _is_summed(node: exp.Expr) -> bool:
    """By itself, and with no word on what a missing value is."""
    while isinstance(node.parent, exp.Cast | exp.Paren):
        node = node.parent
    return isinstance(node.parent, exp.Sum)


def _is_blank_for_a_kind(measure: Measure) -> bool:
    return measure.subject.explains([value is None for value in measure.sample]) is not None


def _measures(subject: Subject) -> Iterator[Measure]:
    for column in subject.used:
        purposes = subject.use_of(column).purposes
        if "measured" not in purposes and ("joined" in purposes or IDENTIFIERS.name(column)):
            continue
        if is_number(column):
            yield Measure(subject, column, plain(column))
        elif is_text(column) and any(map(_is_converted, subject.use_of(column).nodes)):
            numeric = spoken().matches(plain(column), literal(f"^{PLAIN_NUMBER}$"))
            value = f"CASE WHEN {numeric} THEN CAST({spell(column.name)} AS DOUBLE PRECISION) END"
            yield Measure(subject, column, value)


def _is_converted(node: exp.Expr) -> bool:
    cast = node.find_ancestor(exp.Cast, exp.Select)
    return isinstance(cast, exp.Cast) and cast.to.is_type(*exp.DataType.NUMERIC_TYPES)


def _distribution(measure: Measure) -> Distribution:
    subject = measure.subject
    counts = subject.counts(measure.value)
    if len(counts) == MAX_VALUES:
        # A sample would miss a lone stray.
        for direction in ("ASC", "DESC"):
            counts |= subject.ask(
                f"SELECT {measure.value}, count(*) FROM {subject.name} WHERE {measure.value} IS NOT NULL "
                f"GROUP BY 1 ORDER BY 1 {direction} LIMIT 20"
            )
    return Distribution(counts)


def _looks_like_code(value: float) -> bool:
    # Single precision holds 999.9 as 999.900024.
    return value in (-1, -2, -7, -8) or bool(_CODE.fullmatch(number(round(abs(value), 3))))


def _codes(measure: Measure, values: Distribution) -> list[float]:
    ends = {*values.values[:3], *values.values[-3:]}
    candidates = [v for v, n in values.counts.items() if (v in ends or n >= 5) and _looks_like_code(v)]
    rest = values.only(lambda value: value not in candidates)
    if len(rest.values) < 2:
        return []
    # Where prices end in nine, so may the highest.
    nines = sum(number(value).endswith("9") for value in rest.values)
    priced = nines >= 3 and nines > 0.3 * len(rest.values)
    found = [v for v in candidates if (v < 0 or not priced) and _is_code(measure, v, values.counts[v], rest)]
    for end in (values.low, values.high):
        if end and end not in found and values.counts[end] >= 3:
            others = values.only(lambda value: value != end and value not in found)  # noqa: B023
            if (
                len(others.values) >= 10
                and _distance(end, others) > 5
                and _is_spike(end, values.counts[end], others)
            ):
                found.append(end)
    return sorted(found)


def _distance(value: float, rest: Distribution) -> float:
    """How far outside the other values, in units of their range. Negative inside them."""
    return max(value - rest.high, rest.low - value) / (rest.high - rest.low)


def _is_spike(value: float, count: int, rest: Distribution) -> bool:
    place = bisect_left(rest.values, value)
    return count >= 3 * max(rest.counts[near] for near in rest.values[max(0, place - 5) : place + 5])


def _is_code(measure: Measure, value: float, count: int, rest: Distribution) -> bool:
    distance = _distance(value, rest)
    if value < 0 <= rest.low:
        if value <= -99:
            return rest.high < -value or count > 1
        # A small negative number may be the next step of a scale.
        steps = len(rest.values) >= 4 and not _SIGNED.name(measure.column)
        return steps and (rest.low > 0 or count >= 3 or _NEVER_NEGATIVE.name(measure.column))
    if abs(value) >= 999 and count >= max(5, rest.rows / 200) and _is_spike(value, count // 2, rest):
        return True
    if abs(value) < 10:
        return count >= 3 and distance >= 0.75 and all(v.is_integer() for v in rest.values)
    if count == 1:
        return distance > (1 if abs(value) >= 999 else 3)
    return distance > 1 or (distance > 0.15 and _is_spike(value, count, rest))


def _zero_is_missing(measure: Measure, values: Distribution) -> bool:
    zeros = values.counts.get(0, 0)
    rest = values.only(bool)
    if not zeros or len(rest.values) < 8 or rest.low < 0 or zeros > 0.4 * values.rows:
        return False
    if _SIGNED.name(measure.column):
        return False
    # The other values must stop well short of zero, rather than run down to it.
    detached = rest.low > rest.values[4] - rest.low
    if _NEVER_ZERO.name(measure.column):
        suspect = detached
    else:
        narrow = rest.median > 3.5 * rest.spread and rest.quantile(0.01) > 0.3 * rest.median
        # Babies are not twice as many as people of any other age.
        piled = _AGE.name(measure.column) and zeros >= max(5, 2 * max(rest.counts.values()))
        apart = detached and narrow and zeros <= 0.25 * values.rows and len(rest.values) >= 15
        common = 0.04 * values.rows <= zeros <= 0.2 * values.rows and len(rest.values) >= 30
        odd = common and detached and rest.quantile(0.01) > 0.08 * rest.median and not _may_be_zero(measure)
        suspect = piled or apart or odd
    return suspect and not measure.is_explained(lambda value: value == 0)


def _may_be_zero(measure: Measure) -> bool:
    """By its name, or because another figure is zero in the same rows, as on a day without trade."""
    rows = [place for place, value in enumerate(measure.sample) if value == 0]
    return _OFTEN_ZERO.name(measure.column) or any(
        sum(cells[place] == 0 for place in rows) >= 0.9 * len(rows)
        for column, cells in measure.subject.sample.items()
        if is_number(column) and column != measure.column
    )


def _signs_are_wrong(measure: Measure, values: Distribution) -> bool:
    negative, rest = values.only(lambda value: value < 0), values.only(lambda value: value >= 0)
    if not negative.rows or negative.rows > 0.25 * values.rows or _SIGNED.name(measure.column):
        return False
    # In a signed quantity, the negative values are the small end of a tail that runs through zero.
    mirrored = rest.rows >= 20 and -negative.median >= rest.quantile(0.2) > 0 and rest.quantile(0.05) > 0
    near = -negative.median / 3
    hollow = negative.between(-near, 0) <= 0.3 * negative.rows and rest.between(0, near) <= 0.25 * rest.rows
    suspect = _NEVER_NEGATIVE.name(measure.column) or (
        mirrored and hollow and negative.rows <= 0.15 * values.rows
    )
    return suspect and not measure.is_explained(lambda value: value < 0)


def _out_of_range(measure: Measure, values: Distribution) -> Suspect | None:
    for words, low, high in _LIMITS:
        if words.name(measure.column) or (words is _PERCENT and measure.column.unit == "%"):
            inside = values.only(lambda value: low <= value <= high)  # noqa: B023
            signed = low == 0 and _SIGNED.name(measure.column)
            if 0.85 * values.rows <= inside.rows < values.rows and not signed:
                beyond = values.only(lambda value: value > high)  # noqa: B023
                # The ages of buildings run on past any limit, with no break.
                broken = not beyond.rows or beyond.median - inside.high > (inside.high - inside.median) / 2
                if broken or high != 122:
                    return _outside(measure, values, low, high, f"is not between {low} and {high}")
    return None


def _coded(measure: Measure, codes: list[float]) -> Suspect:
    shown = some([number(round(code, 3)) for code in codes])
    return measure.replacing(
        "code",
        f"{measure.value} IN ({listed(codes)})",
        "NULL",
        problem="holds what looks like a code for a missing value",
        examples=shown,
        condition=f"with {shown} taken as missing",
    )


def _outside(measure: Measure, values: Distribution, low: float, high: float, problem: str) -> Suspect:
    tests = [f"{measure.value} {op} {number(end)}" for op, end in (("<", low), (">", high)) if abs(end) < inf]
    odd = sorted((value for value in values.values if not low <= value <= high), key=abs, reverse=True)
    return measure.replacing(
        "impossible",
        " OR ".join(tests),
        "NULL",
        problem=problem,
        examples=some([number(value) for value in odd]),
        condition="with those values taken as missing",
    )
