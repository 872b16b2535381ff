"""Whether a column that saved code uses is still there and means the same, judged by its profiles."""

import calendar
import re
from collections.abc import Collection, Iterator, Sequence
from statistics import median

from mas.data.load.profile import FEW
from mas.data.sources import column_key
from mas.messages.charts import number, scale_of
from mas.messages.data import Column, Table
from mas.messages.figures import is_numeric
from mas.messages.reruns import Consequence, Mismatch
from mas.words import fold, listed, terms

_RESCALED = 20
"""How many times larger or smaller the largest value must be, to be taken for another unit."""
_ENOUGH_ROWS = 20
_DATE = re.compile(r"(?<![\w.-])((?:19|20)[0-9]{2})(?:-([01][0-9])(?:-[0-3][0-9])?)?(?![\w.])")
_PART = re.compile(
    r"""(?ix) \b(?:month|quarter|week)\b (?:(?:\(|\s+from\s+|',\s*)[\w."]+\)|")?
    \s*(?:==?|<=?|>=?|in\b|between\b) [\s(']*\d\d?\b"""
)
"""As in `month(day) = 3`."""
_RELATIVE = re.compile(
    r"(?i)\b(?:(?:last|latest|this|current|previous|past|recent)\s+(?:\w+\s+)?(?:day|week|month|quarter|year)s?"
    r"(?!\s+(?:of|in)\b)|so far|to[ -]date|[ymq]td|yesterday|today)\b"
)


def departures(
    old: Column, new: Table, arrivals: Sequence[Table], texts: Collection[str]
) -> Iterator[Mismatch]:
    """`arrivals` are a family's new members, which its own profile would drown. `texts` are the code's."""
    if (column := find(old, new)) is None:
        there = f"It has {listed([each.name for each in new.columns], 12)}."
        yield Mismatch(
            kind="column", effect="fails", text=f"The column {old.name} of {new.name} has gone. {there}"
        )
        return
    for member in arrivals:
        if own := find(old, member):
            yield from _changes(old, own, member, texts, part=True, whole=column)
        elif member.rows:
            text = f"The column {old.name} of {new.name} has gone from {member.source}."
            yield Mismatch(kind="column", effect="fails", text=text)
    yield from _changes(old, column, new, texts, part=False, whole=column)


def find(column: Column, table: Table) -> Column | None:
    return next((each for each in table.columns if column_key(each.name) == column_key(column.name)), None)


def _changes(
    old: Column, new: Column, table: Table, texts: Collection[str], *, part: bool, whole: Column
) -> Iterator[Mismatch]:
    def changed(how: str, evidence: str = "") -> Mismatch:
        text = f"The column {old.name} has changed its meaning in {table.source or table.name}: {how}."
        return Mismatch(kind="meaning", effect="fails", text=text, evidence=evidence)

    if not (old.distinct and table.rows):
        return
    if new.nulls >= table.rows:
        if not old.nulls:
            text = f"The column {old.name} is empty in {table.source or table.name}."
            yield Mismatch(kind="column", effect="fails", text=text)
    elif _kind(old) != _kind(whole):  # in one file, codes may look like numbers
        if _kind(old) != _kind(new):
            how = f"it held {_kind(old)}, and now holds {_kind(new)}"
            yield changed(how, f"It runs from {new.low} to {new.high}." if new.low else "")
    elif old.unit and new.unit and old.unit != new.unit:
        yield changed("its unit differs", f"It was {old.unit}, and is {new.unit}.")
    elif (
        old.description and new.description and not set(terms(old.description)) <= set(terms(new.description))
    ):
        yield changed("it is described otherwise", f'It was "{old.description}", and is "{new.description}".')
    elif direction := _rescaled(old, new):
        ranges = f"It ran from {old.low} to {old.high}, and runs from {new.low} to {new.high}."
        yield changed(f"its values are many times {direction}, as with another unit", ranges)
    elif turned := _turned(old, new, table.rows):
        text = f"The column {old.name} is {turned} throughout {table.source or table.name}, as it never was."
        yield Mismatch(kind="meaning", effect="doubt", text=text, files=(table.source,))
    elif _kind(old) == "text" and max(old.distinct, new.distinct) <= FEW:
        named = [value for value in old.frequent if value in texts]
        gone = [value for value in named if value not in new.frequent]
        fresh = [value for value in new.frequent if value not in old.frequent and value not in texts]
        respelt = {_plain(value) for value in named} & {_plain(value) for value in fresh}
        # One file may well lack a rare label, and a file's own month is new each time.
        telling = new.distinct > 1 and (
            set(old.frequent).isdisjoint(new.frequent)
            or (old.frequent[:1] == tuple(gone[:1]) and table.rows >= _ENOUGH_ROWS)
        )
        evidence = f"The code names {listed(list(map(repr, named)))}. New: {listed(list(map(repr, fresh)))}."
        if gone and fresh and (respelt or telling or not part):
            yield changed("a label that the code names has given way to another", evidence)
        elif fresh and named:
            text = f"The column {old.name} has new labels, of which the code knows nothing."
            effect: Consequence = "doubt" if respelt else "caveat"
            yield Mismatch(kind="meaning", effect=effect, text=text, evidence=evidence, files=(table.source,))


def _plain(label: str) -> str:
    return re.sub(r"[\W_]", "", fold(label))


def _kind(column: Column) -> str:
    kind = column.type.upper()
    if is_numeric(kind) or kind.startswith(("NUMERIC", "REAL", "DOUBLE")):
        return "numbers"
    if kind.startswith(("DATE", "TIMESTAMP")):
        return "dates"
    return "text" if re.match("(VAR)?CHAR|TEXT|ENUM", kind) else kind.partition("(")[0].lower()


def _rescaled(old: Column, new: Column) -> str:
    """An outlier moves one end alone, and a small file may have only small values. A unit moves them all."""
    if _kind(old) != "numbers" or scale_of(old.name, "DOUBLE", old.frequent) != "number":
        return ""
    was, now = (
        sorted(abs(value) for cell in {c.low, c.high, *c.frequent} if (value := number(cell)))
        for c in (old, new)
    )
    if min(len(was), len(now)) < 3:
        return ""
    for direction, small, large in (("larger", was, now), ("smaller", now, was)):
        if (
            large[-1] >= _RESCALED * small[-1]
            and median(large) >= 8 * median(small)
            and large[0] >= 5 * small[0]
        ):
            return direction
    return ""


def _turned(old: Column, new: Column, rows: int) -> str:
    """As when an export books sales as credits, or a feed writes zeros."""
    was, least, most = number(old.low), number(new.low), number(new.high)
    if _kind(old) != "numbers" or rows < _ENOUGH_ROWS or was is None or least is None or most is None:
        return ""
    if least == most == 0:
        return "zero" if was > 0 else ""
    return "negative or zero" if was >= 0 >= most else ""


def is_relative(question: str) -> bool:
    """Whether its period moves with the data."""
    return _RELATIVE.search(question) is not None


def fixed_period(code: str, question: str, dates: Sequence[tuple[Column, Column]]) -> Iterator[Mismatch]:
    """ "Last month" was written as dates, which stay behind when the data moves on."""
    asked, relative = question.casefold(), is_relative(question)
    fixed = [
        found[0]
        for found in _DATE.finditer(code)
        if (
            found[1] not in asked
            or (relative and found[2] and found[0] not in asked and found[0][5:] != "01-01")
        )
        and not (found[2] and _month(found[2]) in re.findall(r"\b\w{3}", asked))
    ]
    last = max(fixed, default="")
    if relative and not fixed and _PART.search(code):
        fixed = ["a month, week or quarter by its number"]
    elif _DATE.search(asked) and not relative:
        return
    for old, new in dates:
        is_time = _kind(old) == "dates" or scale_of(old.name, old.type, old.frequent) == "time"
        if _kind(old) == "dates" and (new.high or "") < last:  # the new rows lie within the period
            continue
        if fixed and is_time and old.high and new.high and new.high > old.high:
            yield Mismatch(
                kind="period",
                effect="doubt",
                text=f"The code names {listed(sorted(set(fixed)))}, which the question does not. Such a date "
                f"stays fixed, although {old.name} now runs later.",
                evidence=f"It ran to {old.high}, and runs to {new.high}.",
            )
            return


def _month(digits: str) -> str:
    return calendar.month_abbr[int(digits) % 13].lower()
