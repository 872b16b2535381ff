"""Which stored tables and columns a query uses, and for what."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Literal

from sqlglot import exp

from mas.data.sql.lineage import Lineage, items
from mas.data.sql.scopes import Tables
from mas.data.sql.syntax import conjuncts, definition, own, render
from mas.messages.data import Table

Purpose = Literal["measured", "counted", "filtered", "grouped", "ranked", "joined"]
_ARITHMETIC = (exp.Add, exp.Sub, exp.Mul, exp.Div, exp.DateDiff)


@dataclass
class ColumnUse:
    nodes: list[exp.Column] = field(default_factory=list)
    purposes: set[Purpose] = field(default_factory=set)
    literals: set[str] = field(default_factory=set)
    """What the query compares it with. Numbers are without their sign."""


@dataclass(frozen=True)
class Filter:
    sql: str
    columns: frozenset[str]


@dataclass
class TableUse:
    table: Table
    nodes: list[exp.Table] = field(default_factory=list)
    columns: dict[str, ColumnUse] = field(default_factory=lambda: defaultdict(ColumnUse))
    """By lower-case name."""
    filters: list[list[Filter]] = field(default_factory=list)
    """For each place that reads the table, the conditions that need no other table."""


def uses(tree: exp.Expr, tables: Tables) -> list[TableUse]:
    lineage = Lineage(tables)
    found: dict[str, TableUse] = {}
    for node in tree.find_all(exp.Table, bfs=False):
        name = node.name.lower()
        if name in tables and not definition(node):
            use = found.setdefault(name, TableUse(tables[name]))
            use.nodes.append(node)
            use.filters.append(_filters(node, lineage))
    for column in tree.find_all(exp.Column):
        for table, name in sorted(copy for meant in lineage.resolve(column) for copy in meant.copies):
            if table in found:
                _note(found[table].columns[name], column)
    for join in tree.find_all(exp.Join):
        for key in join.args.get("using") or ():
            for use in found.values():
                if any(column.name.lower() == key.name.lower() for column in use.table.columns):
                    use.columns[key.name.lower()].purposes.add("joined")
    return list(found.values())


def _note(use: ColumnUse, column: exp.Column) -> None:
    use.nodes.append(column)
    node: exp.Expr = column
    tested = False
    while (parent := node.parent) is not None and not isinstance(parent, exp.Select):
        if isinstance(parent, exp.Predicate | exp.Nullif) and not tested:
            tested = True
            use.literals |= {literal.name for literal in own(parent, exp.Literal)}
            use.purposes.add(_tested_for(parent))
        elif isinstance(parent, exp.Count) and not tested:
            use.purposes.add("counted")
        elif isinstance(parent, (exp.AggFunc, exp.Ordered, *_ARITHMETIC)) and not tested:
            use.purposes.add("measured")
        node = parent
    if parent is not None and parent.args.get("group") and not tested and not node.find(exp.AggFunc):
        use.purposes.add("grouped")
        if parent.args.get("limit"):
            use.purposes.add("ranked")


def _tested_for(test: exp.Expr) -> Purpose:
    if isinstance(test, exp.Is):
        return "counted"
    keyed = isinstance(test, exp.EQ) and test.this.find(exp.Column) and test.expression.find(exp.Column)
    return "joined" if keyed else "filtered"


def _filters(node: exp.Table, lineage: Lineage) -> list[Filter]:
    select = node.parent_select
    if select is None or node.alias_column_names:
        return []
    stored = {meant.name for meant in lineage.fields(node)}
    others = {meant.name for item in items(select) if item is not node for meant in lineage.fields(item)}
    found = []
    for condition in conjuncts(select.args.get("where")):
        copy = condition.copy()
        columns = list(copy.find_all(exp.Column))
        mine = all(
            column.name.lower() in stored
            and (
                column.table.lower() == node.alias_or_name.lower()
                if column.table
                else column.name.lower() not in others
            )
            for column in columns
        )
        if columns and mine and not copy.find(exp.Select):
            for column in columns:
                column.set("table", None)
            found.append(Filter(render(copy), frozenset(column.name.lower() for column in columns)))
    return found
