"""Fixes for a value used as a type that it does not have."""

import re
from collections.abc import Iterator

from sqlglot import exp

from mas.data.checks.filters import elsewhere
from mas.data.checks.probes import Probe
from mas.data.sql.quoting import literal, quote
from mas.data.sql.scopes import Origin, origin, swapped
from mas.data.sql.syntax import Fix, Query, render
from mas.words import clip

_COMPARISONS = (exp.EQ, exp.NEQ, exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Between, exp.In)
_ARITHMETIC = (exp.Sum, exp.Avg, exp.Add, exp.Sub, exp.Mul, exp.Div, exp.Round, exp.Abs)
_ON_TEXT = (exp.Like, exp.ILike, exp.Substring, exp.Left, exp.Right, exp.Length, exp.Lower, exp.Upper)
_ON_DATES = (exp.Year, exp.Month, exp.Day, exp.Quarter, exp.Extract, exp.TimeToStr)
_NUMERIC = re.compile(r"U?[A-Z]*INT(EGER)?|DOUBLE|FLOAT|DECIMAL\(.*\)")


def mistyped(probe: Probe, query: Query) -> Iterator[Fix]:
    for node in query.tree.dfs():
        user = node.parent
        if place := origin(node, probe.tables):
            # sqlglot wraps the argument of a date function in a conversion of its own.
            user = user.parent if isinstance(user, exp.TsOrDsToDate) else user
            if user and (fix := _column(probe, node, place, user)):
                yield fix
        elif isinstance(node, exp.TimeToStr | exp.Substring | exp.Left) and _wants_number(probe, node):
            yield _cast(node, "DOUBLE", f"{render(node)} is text")
        elif isinstance(user, exp.Avg) and isinstance(node, exp.Predicate):
            yield _cast(node, "INT", "AVG takes no condition")


def _column(probe: Probe, node: exp.Expr, place: Origin, user: exp.Expr) -> Fix | None:
    kind = place.column.type
    fact = f"{place} is {kind}"
    others = [other for other in user.iter_expressions() if other is not node]
    compared = isinstance(user, _COMPARISONS) and bool(others)
    if kind == "VARCHAR":
        if _wants_number(probe, node):
            return _converted(probe, node, place, "DOUBLE")
        return _converted(probe, node, place, "TIMESTAMP") if isinstance(user, _ON_DATES) else None
    if isinstance(user, _ON_TEXT) and node.arg_key == "this":
        return _cast(node, "TEXT", fact)
    if kind.startswith(("DATE", "TIMESTAMP")) and compared:
        if all(isinstance(o, exp.Literal) and re.fullmatch(r"\d{4}", o.name) for o in others):
            year = exp.Anonymous(this="year", expressions=[node.copy()])
            return Fix(f"{fact}: compare {render(year)} with a year.", swapped(node, year))
        if all(o.is_string and re.fullmatch(r"\d{4}-\d\d", o.name) for o in others):
            month = exp.Anonymous(this="strftime", expressions=[node.copy(), exp.Literal.string("%Y-%m")])
            return Fix(f"{fact}: compare {render(month)} with a month.", swapped(node, month))
    if _NUMERIC.fullmatch(kind):
        if isinstance(user, _ON_DATES):
            years = all(
                re.fullmatch(r"[12]\d{3}", end or "") for end in (place.column.low, place.column.high)
            )
            asks_year = isinstance(user, exp.Year) or any(o.name.upper() in ("YEAR", "%Y") for o in others)
            return Fix(
                f"{fact}, not a date: use it as it is.", swapped(user, node) if years and asks_year else None
            )
        for other in others if compared else ():
            if other.is_string and not re.fullmatch(r"[-+\d.eE ]+", other.name):
                return Fix(
                    f"{fact}, so it is never {clip(render(other), 80)}.{elsewhere(probe, other, place)}"
                )
    return None


def _wants_number(probe: Probe, node: exp.Expr) -> bool:
    def is_number(other: exp.Expr) -> bool:
        place = origin(other, probe.tables)
        return other.is_number or bool(place and _NUMERIC.fullmatch(place.column.type))

    user = node.parent
    if isinstance(user, _COMPARISONS):
        return any(is_number(other) for other in user.iter_expressions() if other is not node)
    return isinstance(user, _ARITHMETIC) and not isinstance(user.args.get("expression"), exp.Interval)


def _converted(probe: Probe, node: exp.Expr, place: Origin, kind: str) -> Fix:
    """A cast is safe if it loses only cells such as `n/a`, and none such as `1,200`."""
    cell = quote(place.column.name)
    [(read, lost, example)] = probe.cursor.rows(
        f"SELECT count(v), min(t) FILTER (v IS NULL AND regexp_matches(t, '\\d')), min(t) FROM "
        f"(SELECT {cell} AS t, TRY_CAST({cell} AS {kind}) AS v FROM {quote(place.table.name)})"
    )
    if read and lost is None:
        return _cast(node, kind, f"{place} is text")
    how = "strptime" if kind == "TIMESTAMP" else "replace or regexp_extract, then a cast"
    advice = f"{place} is text such as {literal(clip(lost or example or '', 60))}"
    return Fix(f"{advice}: convert it with {how}." if lost else f"{advice}, which is no {kind}.")


def _cast(node: exp.Expr, kind: str, reason: str) -> Fix:
    cast = exp.TryCast(this=node.copy(), to=exp.DataType.build(kind, dialect="duckdb"))
    return Fix(f"{reason}: write {render(cast)}.", swapped(node, cast))
