"""Values far from all others, totals that a few hold, and words that most of a text column shares."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from mas.analysis.groups import SHOWN
from mas.analysis.scope import Scope, Test, Totals, heading
from mas.analysis.significance import binomial
from mas.analysis.source import Dimension, double, identifier, text
from mas.analysis.variables import Measure, spoken
from mas.messages.figures import escaped
from mas.words import STOPWORDS

_COMMONEST_TEXTS = 2000
_FILLER = STOPWORDS | {"not", "but", "can", "will", "our", "you", "your", "into", "after", "about"}


class Spread(NamedTuple):
    rows: int
    total: float
    least: float
    most: float
    quartiles: list[float]
    high: float
    """The 95th percentile."""


def spreads(scope: Scope, measures: Sequence[Measure]) -> dict[Measure, Spread]:
    """Percentiles need a sort, so a long table's come from its first rows."""
    if not measures:
        return {}
    values = ", ".join(f"{measure.sql} AS m{n}" for n, measure in enumerate(measures))
    numbers = range(len(measures))
    whole = ", ".join(f"count(m{n}), sum(m{n}), min(m{n}), max(m{n})" for n in numbers)
    parts = ", ".join(
        f"percentile_cont({share}) WITHIN GROUP (ORDER BY m{n})"
        for n in numbers
        for share in (0.25, 0.5, 0.75, 0.95)
    )
    (totals,) = scope.source.fetch(f"SELECT {whole} FROM (SELECT {values} {scope.rows([])}) AS facts")
    (ranks,) = scope.source.fetch(
        f"SELECT {parts} FROM (SELECT {values} {scope.rows([])} LIMIT 500000) AS facts"
    )
    found = {}
    for n, measure in enumerate(measures):
        figures = [float(cell or "nan") for cells in (totals, ranks) for cell in cells[4 * n : 4 * n + 4]]
        if all(map(math.isfinite, figures)):
            rows, total, least, most, *quartiles, high = figures
            found[measure] = Spread(int(rows), total, least, most, quartiles, high)
    return found


def outlier(scope: Scope, measure: Measure, spread: Spread, labels: Sequence[Dimension]) -> Test | None:
    """Skewed amounts have long tails of their own, so those are judged by their logarithm."""
    low, middle, upper = spread.quartiles
    scale = math.log if low > 0 and spread.most > 0 else float
    deviation = max((scale(upper) - scale(low)) / 1.349, (scale(spread.high) - scale(middle)) / 1.645)
    if deviation <= 0 or spread.rows < 20:
        return None
    # The lowest is judged on the plain scale, where a small amount is not far from anything.
    above, below = (
        (scale(spread.most) - scale(middle)) / deviation,
        (middle - spread.least) / (upper - low or math.inf),
    )
    z, highest = max(above, below), above >= below
    y = heading(measure.name)
    named = [(label, heading(label.name, y, "median")) for label in labels[:3]]
    columns = [
        *(f"{label.sql} AS {identifier(name)}" for label, name in named),
        f"{measure.sql} AS {identifier(y)}",
    ]
    median = f"SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY {measure.sql}) {scope.rows([])}"
    order = ", ".join([f"{len(columns)} {'DESC' if highest else 'ASC'}", *map(str, range(1, len(columns)))])
    return Test(
        kind="outlier",
        about=(measure.name,),
        subject="high" if highest else "low",
        title=f"{scope.prefix}the {'highest' if highest else 'lowest'} values of {measure.name}",
        claim=f"{scope.prefix}a value of {measure.name} lies far from the rest",
        found=escaped(
            f"{scope.prefix}the {'highest' if highest else 'lowest'} {measure.name} lies far from the rest: "
        )
        + f"{{{y}}}, where the median is {{median}}.",
        absent=escaped(f"{scope.prefix}no value of {measure.name} lies far from the rest."),
        sql=f"SELECT {', '.join(columns)}, ({median}) AS median\n"
        f"{scope.rows(labels[:3], f'{measure.sql} IS NOT NULL')}\nORDER BY {order} LIMIT 10",
        x=named[0][1] if named else "",
        y=(y,),
        effect=min(
            0.5, z / 40 + abs((spread.most if highest else spread.least) / (spread.total or math.inf))
        ),
        # Real tails are heavier than the normal curve's, so half as far again is asked for.
        chance=min(1, spread.rows * math.erfc(z / 1.5 / math.sqrt(2))),
        caveats=("It may be an error in the data.",),
    )


def few_hold_most(
    scope: Scope, dimension: Dimension, measures: Sequence[Measure], totals: Totals
) -> Iterator[Test]:
    """Whether a tenth of a dimension's values hold most of an amount, and far more rows than the others."""
    top = len(totals.keys) // 10
    for number, measure in enumerate(measures):
        sums = totals.sums[number]
        if measure.kind != "amount" or top < 2 or sums.min() < 0 or not sums.any():
            continue
        leaders = np.argsort(-sums, kind="stable")[:top]
        share, rows = sums[leaders].sum() / sums.sum(), totals.rows[leaders].sum()
        name, x = spoken(dimension.name), heading(dimension.name, "place")
        y = heading(f"total {measure.name}", x)
        sql = f"""WITH grouped AS (
  SELECT {dimension.sql} AS label, sum({measure.sql}) AS total
  {scope.rows([dimension], f"{dimension.sql} IS NOT NULL", f"{measure.sql} IS NOT NULL")} GROUP BY 1
)
SELECT label AS {identifier(x)}, total AS {identifier(y)},
  row_number() OVER (ORDER BY total DESC, label) AS place,
  sum(total) OVER (ORDER BY total DESC, label) / sum(total) OVER () AS share, count(*) OVER () AS others
FROM grouped ORDER BY place LIMIT {max(top, SHOWN)}"""
        yield Test(
            kind="concentration",
            about=(measure.name, name),
            subject="",
            title=f"{scope.prefix}total {measure.name} by {name}",
            claim=f"{scope.prefix}a few values of {name} hold most of the {measure.name}",
            found=escaped(
                f"{scope.prefix}a few values of {name} hold most of the {measure.name}: the largest "
            )
            + f"{{place@{top}}} of {{others}} have {{share@{top}:%}} of it.",
            absent=escaped(f"{scope.prefix}no few values of {name} hold most of the {measure.name}."),
            sql=sql,
            x=x,
            y=(y,),
            effect=float(share) / 2,
            chance=binomial(rows, totals.rows.sum(), 0.25)
            if share > 0.5 and rows > totals.rows.sum() / 4
            else 1,
        )


def word_counts(scope: Scope, column: str) -> tuple[Counter[str], int]:
    """In how many rows each word of a text column occurs, and the rows that were read."""
    name = identifier(column)
    found = scope.source.fetch(
        f"SELECT substr({name}, 1, 400), count(*) {scope.rows([], f'{name} IS NOT NULL')} "
        f"GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT {_COMMONEST_TEXTS}"
    )
    counts: Counter[str] = Counter()
    for value, rows in found:
        for word in sorted(set(re.findall(r"[^\W\d_][^\W_]{2,}", (value or "").lower())) - _FILLER):
            counts[word] += int(rows or 0)
    return counts, sum(int(rows or 0) for _, rows in found)


def wording(scope: Scope, column: str, everywhere: tuple[Counter[str], int]) -> Test | None:
    """The words that a segment's texts have far more often than the others do."""
    assert scope.within
    (own, rows), (known, all_rows) = word_counts(scope, column), everywhere
    if not 0 < rows < all_rows:
        return None
    lead = {word: n / rows - max(0, known[word] - n) / (all_rows - rows) for word, n in own.items()}
    obvious = scope.within[1].lower()
    words = [word for word in sorted(lead, key=lambda word: -lead[word]) if word not in obvious][:6]
    if len(words) < 3:
        return None
    listed = " UNION ALL ".join(f"SELECT {text(word)} AS word" for word in words)
    # The engines share no regular expressions, so a whole word is one between spaces.
    spaced = f"lower({identifier(column)})"
    for mark in ".,;:!?，。()/-_'\"\n":
        spaced = f"replace({spaced}, {text(mark)}, ' ')"
    has_word = "CASE WHEN strpos(written, ' ' || word || ' ') > 0 THEN 1 ELSE 0 END"
    sql = f"""WITH texts AS (
  SELECT ' ' || {spaced} || ' ' AS written {scope.rows([], f"{identifier(column)} IS NOT NULL")}
)
SELECT word, sum({has_word}) AS rows, avg({double(has_word)}) AS share
FROM texts CROSS JOIN ({listed}) AS words GROUP BY word ORDER BY rows DESC, word"""
    name, first = spoken(column), words[0]
    return Test(
        kind="wording",
        about=(name,),
        subject=first,
        title=f"{scope.prefix}common words in {name}",
        claim=f'{scope.prefix}"{first}" recurs in the {name}',
        found=escaped(f"{scope.prefix}the {name} keeps to a few words: ")
        + '"{word}" is in {share:%} of rows, "{word@2}" in {share@2:%} and "{word@3}" in {share@3:%}.',
        absent=escaped(f"{scope.prefix}no word stands out in the {name}."),
        sql=sql,
        x="word",
        y=("rows",),
        effect=max(0, lead[first]) * 0.7,
        chance=min(
            1, len(own) * binomial(own[first], rows, min(1, max(known[first], own[first]) / all_rows))
        ),
    )
