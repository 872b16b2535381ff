"""Values that a query turns into NULL, or leaves out, because they are not written as it expects."""

import re
from collections.abc import Iterator

from sqlglot import exp

from mas.data.checks.defects.labels import is_missing
from mas.data.checks.defects.subject import Subject, Suspect, is_text, listed, plain, some
from mas.data.sql.dialect import spoken
from mas.data.sql.quoting import literal
from mas.data.sql.syntax import render, spell
from mas.messages.data import Column

PLAIN_NUMBER = r" *[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,2})? *"
_WRITTEN_NUMBER = r"^[^0-9]{0,12}[0-9][0-9., ']*[^0-9]{0,14}$"
_DATE_FORMATS = (
    *("%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%d.%m.%Y", "%Y-%m-%d %H:%M:%S"),
    *("%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%b %d, %Y", "%B %d, %Y"),
)
_MAX_WORDS = 50


def suspects(subject: Subject) -> Iterator[Suspect]:
    for column in filter(is_text, subject.used):
        nodes = subject.use_of(column).nodes
        for cast in dict.fromkeys(filter(None, map(_conversion, nodes))):
            if found := _lost(subject, column, cast):
                yield found
                break


def _conversion(node: exp.Column) -> exp.Expr | None:
    """The outermost conversion around a column that needs no other column, with any fallback that it has."""
    found = None
    place: exp.Expr | None = node
    while place is not None and not isinstance(place, exp.Select | exp.AggFunc):
        if any(other != node for other in place.find_all(exp.Column)):
            break
        converts = isinstance(place, exp.Cast) and not place.to.is_type(*exp.DataType.TEXT_TYPES)
        parses = isinstance(place, exp.StrToTime) or (
            isinstance(place, exp.Anonymous) and place.name.lower() == "try_strptime"
        )
        falls_back = isinstance(place, exp.Coalesce) and all(e.find(exp.Column) for e in place.expressions)
        if converts or parses or (found and falls_back):
            found = place
        place = place.parent
    return found


def _case_around(cast: exp.Expr) -> exp.Case | None:
    """One whose other branches may read the values that this one cannot."""
    case = cast.parent.parent if cast.parent and cast.arg_key == "true" else cast.parent
    if isinstance(case, exp.Case) and cast.arg_key in ("true", "default"):
        return case if len(set(case.find_all(exp.Column))) == 1 else None
    return None


def _lost(subject: Subject, column: Column, cast: exp.Expr) -> Suspect | None:
    name, text = spell(column.name), plain(column)
    numeric = any(inner.to.is_type(*exp.DataType.NUMERIC_TYPES) for inner in cast.find_all(exp.Cast))
    if type(cast) is exp.Cast and isinstance(cast.this, exp.Column):
        # A strict cast ran, so the query has filtered out what it cannot take.
        if not numeric:
            return None
        failed = f"NOT ({spoken().matches(text, literal(f'^{PLAIN_NUMBER}$'))})"
    else:
        bare = (
            each.transform(lambda node: exp.Var(this=name) if isinstance(node, exp.Column) else node)
            for each in filter(None, (cast, _case_around(cast)))
        )
        failed = " AND ".join(f"({render(each)}) IS NULL" for each in bare)
    lost: dict[str, int] = subject.counts(text, failed)
    values = [value for value in lost if not is_missing(value)]
    if not values:
        return None
    words = [value for value in lost if is_missing(value)][:_MAX_WORDS]
    where = f"{failed} AND {name} IS NOT NULL" + (
        f" AND {text} || '' NOT IN ({listed(words)})" if words else ""
    )
    examples = some([repr(value) for value in values])
    problem = f"is not written as a plain {'number' if numeric else 'date'}, so the query loses it"
    if mended := _as_number(text, values) if numeric else _as_date(text, values, cast):
        return subject.replacing(
            "cast",
            column,
            where,
            mended,
            problem=problem,
            examples=examples,
            condition="with those values read",
        )
    rows, total, share = subject.share(where, column.name)
    if rows < 0.02 * total:
        return None
    advice = f"Look at the values of {name} where {failed}"
    return Suspect("cast", column.name, rows, f"In {share}, {name} {problem}", examples, "", advice, None)


def _as_number(text: str, values: list[str]) -> str | None:
    written = [value for value in values if re.match(_WRITTEN_NUMBER, value)]
    if len(written) < len(values) / 2:
        return None
    decimal_comma = any(re.search(r",(\d{1,2}|\d{4,})\D*$", value) for value in written)
    mark = "," if decimal_comma else "."
    digits = spoken().without(spoken().without(text, "'^[^0-9]+|[^0-9]+$'"), f"'[^0-9{mark}]'")
    digits = f"replace({digits}, ',', '.')" if decimal_comma else digits
    value = f"CAST({digits} AS DOUBLE PRECISION)"
    for pattern, factor in ((r"^[^0-9]*[-−(]", -1), (r"[0-9] ?[kK]$", 1000), (r"[0-9] ?M$", 1_000_000)):
        if any(re.search(pattern, each) for each in written):
            value += f" * CASE WHEN {spoken().matches(text, literal(pattern))} THEN {factor} ELSE 1 END"
    tests = (
        spoken().matches(text, literal(_WRITTEN_NUMBER)),
        spoken().matches(digits, literal(f"^{PLAIN_NUMBER}$")),
    )
    return f"CASE WHEN {' AND '.join(tests)} THEN CAST({value} AS VARCHAR) END"


def _as_date(text: str, values: list[str], cast: exp.Expr) -> str | None:
    """Only DuckDB has conversions that fail in silence, so this need not suit another engine."""
    if sum(bool(re.search(r"\d{4}", value)) for value in values) < len(values) / 2:
        return None
    day_first = any(int(first[1]) > 12 for value in values if (first := re.match(r"(\d\d)[/-]", value)))
    either = [f"%d{s}%m{s}%Y" if day_first else f"%m{s}%d{s}%Y" for s in "/-"]
    expected = next((found.name for found in cast.find_all(exp.Literal) if "%" in found.name), "%Y-%m-%d")
    return f"strftime(try_strptime(trim({text}), [{listed((*either, *_DATE_FORMATS))}]), {literal(expected)})"
