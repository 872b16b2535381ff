"""Pitfalls of SQL written for SQLite, which DuckDB runs without complaint to another result."""

import re
from collections.abc import Callable, Iterator
from functools import partial

from sqlglot import exp

from mas.data.checks.probes import Probe
from mas.data.sql import output_guards
from mas.data.sql.dialect import DUCKDB, spoken
from mas.data.sql.scopes import origin
from mas.data.sql.syntax import Fix, Query, render
from mas.messages.data import Result

_Change = Callable[[exp.Expr], exp.Expr | None]
_DATE = re.compile(r"\d{4}-\d\d-\d\d")


def misleading(probe: Probe, query: Query, result: Result) -> Iterator[Fix]:
    """Only the habits that are shown to change this result."""
    if (wide := output_guards.with_doubles(query)) and probe.differs(query.text, wide.sql):
        yield Fix("REAL and FLOAT keep 7 digits, and a bare DECIMAL 3 places: cast to DOUBLE.", wide.sql)
    habits: list[tuple[_Change, str]] = [
        (_any_case, f"LIKE is case-sensitive in {spoken().title}, and ILIKE gives another result here."),
        (_is_null, "A comparison with NULL is never true: write IS NULL or IS NOT NULL."),
        (partial(_whole_day, probe), "A timestamp equals a date only at midnight: cast it to DATE."),
    ]
    if spoken() is DUCKDB:
        habits.append(
            (_truncated, "A cast to an integer rounds in DuckDB. To cut off the fraction, use trunc(x).")
        )
    elif (
        spoken().integer_division
        and (exact := _applied(query, _fractional))
        and probe.differs(render(query.tree), exact)
    ):
        # Only advice, since `year / 10 * 10` relies on it.
        yield Fix("Dividing two integers drops the fraction here. To keep it, write a::numeric / b.")
    if any(kind.endswith("[]") for kind in result.types):
        habits.append(
            (_extreme, "max(a, n) and min(a, n) give lists. For two values, use greatest or least.")
        )
    if any(cell in ("inf", "-inf", "nan", "-nan") for row in result.preview for cell in row):
        habits.append((_null_for_zero, "Dividing by zero gives inf or nan: divide by NULLIF(x, 0)."))
    for change, advice in habits:
        if (other := _applied(query, change)) and probe.differs(render(query.tree), other):
            yield Fix(advice, other)


def _applied(query: Query, change: _Change) -> str | None:
    if not any(change(node) for node in query.tree.walk()):
        return None
    tree = query.tree.copy()
    for node in reversed(list(tree.dfs())):
        if new := change(node):
            node.replace(new)
    return render(tree)


def _any_case(node: exp.Expr) -> exp.Expr | None:
    if isinstance(node, exp.Like) and node.expression.name.lower() != node.expression.name.upper():
        return exp.ILike(**node.copy().args)
    return None


def _is_null(node: exp.Expr) -> exp.Expr | None:
    if isinstance(node, exp.EQ | exp.NEQ) and isinstance(node.expression, exp.Null):
        test = node.this.is_(exp.Null())
        return exp.paren(test if isinstance(node, exp.EQ) else exp.not_(test))
    return None


def _whole_day(probe: Probe, node: exp.Expr) -> exp.Expr | None:
    if not isinstance(node, exp.EQ | exp.NEQ | exp.In):
        return None
    days = node.expressions if isinstance(node, exp.In) else [node.expression]
    written = [day.this if isinstance(day, exp.Cast) and day.to.is_type("date") else day for day in days]
    if not (written and all(day.is_string and _DATE.fullmatch(day.name) for day in written)):
        return None
    place = origin(node.this, probe.tables)
    if not (place and place.column.type.upper().startswith("TIMESTAMP")):
        return None
    test = node.copy()
    test.set("this", exp.cast(node.this, "DATE"))
    return test


def _truncated(node: exp.Expr) -> exp.Expr | None:
    # Casting a bare column is more often a change of type than arithmetic.
    if isinstance(node, exp.Cast) and node.to.is_type(*exp.DataType.INTEGER_TYPES) and node.find(exp.Div):
        return type(node)(this=exp.Anonymous(this="trunc", expressions=[node.this.copy()]), to=node.to.copy())
    return None


def _fractional(node: exp.Expr) -> exp.Expr | None:
    if not isinstance(node, exp.Div):
        return None
    scaled = node.copy()
    scaled.set("this", exp.paren(node.this * exp.Literal.number("1.0")))
    return scaled


def _extreme(node: exp.Expr) -> exp.Expr | None:
    if isinstance(node, exp.Max | exp.Min) and (other := node.args.get("count")):
        name = "greatest" if isinstance(node, exp.Max) else "least"
        return exp.Anonymous(this=name, expressions=[node.this.copy(), other.copy()])
    return None


def _null_for_zero(node: exp.Expr) -> exp.Expr | None:
    if isinstance(node, exp.Div):
        divisor = exp.Nullif(this=node.expression.copy(), expression=exp.Literal.number(0))
        return exp.Div(this=node.this.copy(), expression=divisor)
    return None
