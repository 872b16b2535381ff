"""Rows that were entered more than once, told from rows that merely happen to be alike."""

from collections import Counter
from collections.abc import Iterator, Sequence
from math import prod

from sqlglot import exp

from mas.data.checks.defects.subject import IDENTIFIERS, Subject, Suspect, Words, is_number
from mas.data.sql.dialect import spoken
from mas.data.sql.syntax import spell
from mas.messages.data import Column

_STAMPS = Words("file batch load loaded import imported ingested extracted exported updated modified synced")
_SERIALS = Words("no number num nr row")


def suspects(subject: Subject) -> Iterator[Suspect]:
    # Rows may differ in a column that this reader cannot see.
    if not subject.whole or len(subject.table.columns) < 2 or _looks_for_repeats(subject):
        return
    columns = subject.table.columns
    total = _rows(subject, ())
    # Comparing whole rows is the dearest of the checks, and a column without repeats makes it needless.
    keyed = total <= spoken().profiled_rows and any(column.distinct == total for column in columns)
    extra = 0 if keyed else total - _rows(subject, columns)
    if 0 < extra < total and _is_no_chance(subject, columns, total, extra):
        yield _repeated(subject, columns, "")
        return
    # A second entry of a row may have got a number or a time of its own.
    for ignored in [c for c in columns if _STAMPS.name(c) or (c is columns[0] and _is_key(c, total))][:3]:
        rest = [column for column in columns if column != ignored]
        if len(rest) >= 3 and not subject.use_of(ignored).purposes - {"counted"}:
            extra = total - _rows(subject, rest)
            if 0 < extra < total / 2 and _is_no_chance(subject, rest, total, extra):
                yield _repeated(subject, rest, ignored.name)
                return


def _looks_for_repeats(subject: Subject) -> bool:
    tests = subject.query.tree.find_all(exp.GT)
    return any(isinstance(test.this, exp.Count) and test.expression.name == "1" for test in tests)


def _names(columns: Sequence[Column]) -> str:
    return ", ".join(spell(column.name) for column in columns)


def _rows(subject: Subject, distinct: Sequence[Column], where: str = "TRUE") -> int:
    grouping = f" GROUP BY {_names(distinct)}" if distinct else ""
    rows = f"SELECT 1 AS one FROM {subject.name} WHERE {where}{grouping}"
    [(count,)] = subject.ask(f"SELECT count(*) FROM ({rows}) AS mas_rows") or [(0,)]
    return int(count)


def _is_key(column: Column, rows: int) -> bool:
    counts_rows = (column.low, column.high) in (("0", str(rows - 1)), ("1", str(rows)))
    return column.distinct >= 0.98 * rows and (
        counts_rows or IDENTIFIERS.name(column) or _SERIALS.name(column)
    )


def _is_no_chance(subject: Subject, columns: Sequence[Column], total: int, extra: int) -> bool:
    different = total - extra
    if different >= 5 and any(_is_key(column, different) for column in columns):
        return True
    odds = {
        column: sum(count**2 for count in Counter(cells).values()) / max(1, len(cells)) ** 2
        for column, cells in subject.sample.items()
        if column in columns
    }
    by_chance = prod(odds.values()) * total**2 / 2
    varied = sorted(columns, key=lambda column: (is_number(column), column.distinct), reverse=True)[:3]

    def alike_but_for(left: Column) -> int:
        return different - _rows(subject, [column for column in columns if column != left])

    # With one figure for each place and year, the other columns are a key: they repeat far less than chance.
    figure = varied[0]
    regular = 2 <= extra < min(total / 3, by_chance / (odds.get(figure) or 1) / 5)
    if regular and is_number(figure) and figure.distinct >= 10 and not alike_but_for(figure):
        return True
    if extra < max(2, 10 * by_chance):
        return False
    # Columns depend on each other, which makes chance likelier. But then rows that are alike in all
    # columns but one are common too.
    return max(map(alike_but_for, varied)) < extra or (extra > 1000 * by_chance > 0 and len(columns) <= 4)


def _repeated(subject: Subject, columns: Sequence[Column], ignored: str) -> Suspect:
    scope = subject.scope()
    _, total, _ = subject.share("TRUE")
    rows = total - _rows(subject, columns, scope)
    outputs = ", ".join(
        f"min({spell(c.name)}) AS {spell(c.name)}" if c.name == ignored else spell(c.name)
        for c in subject.table.columns
    )
    view = f"SELECT {outputs} FROM {subject.name} GROUP BY {_names(columns)}"
    if not ignored:
        view = f"SELECT DISTINCT {outputs} FROM {subject.name}"
    apart = f" but {spell(ignored)}" if ignored else ""
    return Suspect(
        kind="repeat",
        column="",
        rows=rows,
        summary=f"In {subject.among(rows, total, scope)}, every column{apart} repeats an earlier row",
        examples="",
        condition="with each row counted once",
        advice=f"In place of {subject.name}, read ({view})",
        cleaned=subject.over(view),
    )
