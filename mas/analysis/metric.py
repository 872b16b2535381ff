"""A metric as one sum over rows, or as the ratio of two. Only then do segments' parts add up."""

from typing import NamedTuple

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError

from mas.analysis.source import double
from mas.dialects import parser_of
from mas.errors import QueryError

_SUPPORTED = "Use a sum, a count, a mean, or the ratio of two sums or counts."


class Metric(NamedTuple):
    numerator: str
    """What one row adds."""
    denominator: str | None = None
    columns: frozenset[str] = frozenset()
    """Those that it reads, in lower case."""
    shared: bool = False
    """It counts distinct values, each of which is shared out evenly over its rows."""


class Condition(NamedTuple):
    sql: str
    columns: frozenset[str]


def parse_condition(written: str, dialect: str) -> Condition:
    tree = _parse(written, dialect)
    if not tree.find(exp.Column, exp.Query, exp.Boolean):  # 2024-05 is a subtraction, and true of every row
        raise QueryError(f"{written} names no column. Give a condition, such as month = '2024-05'.")
    return Condition(f"({tree.sql(parser_of(dialect), comments=False)})", _columns(tree))


def parse_metric(written: str, dialect: str) -> Metric:
    """An expression without an aggregate is summed. Rounding is left out. Raises QueryError."""
    tree = _parse(written, dialect).unalias()
    if tree.find(exp.Window, exp.Query):
        raise QueryError(f"{written} holds a window or a subquery. {_SUPPORTED}")
    if not tree.find(exp.AggFunc):
        tree = exp.Sum(this=tree)
    found = _Reducer(dialect).reduce(tree)
    if not isinstance(found, Metric):
        raise QueryError(f"{written} is a constant. {_SUPPORTED}")
    return found._replace(columns=_columns(tree), shared=bool(tree.find(exp.Distinct)))


def _parse(written: str, dialect: str) -> exp.Expr:
    try:
        trees = sqlglot.parse(written, parser_of(dialect))
    except (SqlglotError, RecursionError):
        trees = []
    if len(trees) != 1 or not isinstance(trees[0], exp.Condition | exp.Alias | exp.Filter):
        raise QueryError(f"{written!r} is not one SQL expression.")
    return trees[0]


def _columns(tree: exp.Expr) -> frozenset[str]:
    return frozenset(column.name.lower() for column in tree.find_all(exp.Column))


class _Reducer(NamedTuple):
    dialect: str

    def reduce(self, node: exp.Expr) -> Metric | float:
        match node:
            case exp.Literal() if node.is_number:
                return float(node.name)
            case exp.Paren() | exp.Cast() | exp.Round():
                return self.reduce(node.this)
            case exp.Nullif() | exp.Coalesce() if self._guards_zero(node):
                return self.reduce(node.this)
            case exp.Neg():
                return _scaled(self.reduce(node.this), -1)
            case exp.Filter():
                return self._aggregate(node.this, self._sql(node.expression.this))
            case exp.AggFunc():
                return self._aggregate(node, None)
            case exp.Add() | exp.Sub() | exp.Mul() | exp.Div():
                found = _combined(node, self.reduce(node.this), self.reduce(node.expression))
                if found is not None:
                    return found
        raise self._refusal(node)

    def _aggregate(self, node: exp.Expr, condition: str | None) -> Metric:
        def where(value: str) -> str:
            return f"CASE WHEN {condition} THEN {value} END" if condition else value

        def counted(value: str) -> str:
            return f"CASE WHEN ({where(value)}) IS NULL THEN 0 ELSE 1 END"

        argument = node.args.get("this")
        if isinstance(argument, exp.Distinct):
            if not isinstance(node, exp.Count) or len(argument.expressions) != 1:
                raise self._refusal(node)
            value = self._sql(argument.expressions[0])
            return Metric(f"({double(counted(value))} / count(*) OVER (PARTITION BY {where(value)}))")
        if argument is None or isinstance(argument, exp.Star):
            if not isinstance(node, exp.Count):
                raise self._refusal(node)
            return Metric(counted("1") if condition else "1")
        value = self._sql(argument)
        match node:
            case exp.Count():
                return Metric(counted(value))
            case exp.CountIf():
                return Metric(counted(f"CASE WHEN {value} THEN 1 END"))
            case exp.Sum():
                return Metric(f"coalesce({double(where(value))}, 0)")
            case exp.Avg():
                return Metric(f"coalesce({double(where(value))}, 0)", counted(value))
        raise self._refusal(node)

    def _guards_zero(self, node: exp.Expr) -> bool:
        others = node.expressions or [node.expression]
        return all(other.is_number and float(other.name or 1) == 0 for other in others)

    def _sql(self, node: exp.Expr) -> str:
        return node.sql(parser_of(self.dialect), comments=False)

    def _refusal(self, node: exp.Expr) -> QueryError:
        return QueryError(f"{self._sql(node)} cannot be split into parts that add up. {_SUPPORTED}")


def _scaled(value: Metric | float, factor: float) -> Metric | float:
    if isinstance(value, Metric):
        return (
            value
            if factor == 1
            else value._replace(numerator=f"({double(repr(factor))} * {value.numerator})")
        )
    return value * factor


def _combined(operator: exp.Expr, left: Metric | float, right: Metric | float) -> Metric | float | None:
    if isinstance(operator, exp.Mul):
        if isinstance(right, float):
            return _scaled(left, right)
        return _scaled(right, left) if isinstance(left, float) else None
    if isinstance(operator, exp.Div):
        if isinstance(right, float):
            return _scaled(left, 1 / right) if right else None
        if isinstance(left, Metric) and left.denominator == right.denominator:
            return Metric(left.numerator, right.numerator)
        return None
    return _added(left, _scaled(right, -1) if isinstance(operator, exp.Sub) else right)


def _added(left: Metric | float, right: Metric | float) -> Metric | float | None:
    if isinstance(left, float):
        return left + right if isinstance(right, float) else _added(right, left)
    if isinstance(right, float):  # as in 1 - sum(cost) / sum(price)
        if left.denominator is None:
            return None
        return left._replace(numerator=f"({left.numerator} + {double(repr(right))} * {left.denominator})")
    if left.denominator != right.denominator:
        return None
    return left._replace(numerator=f"({left.numerator} + {right.numerator})")
