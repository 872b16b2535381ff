"""What the names in a query refer to, and smaller queries cut out of it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from sqlglot import exp

from mas.data.sql.syntax import Node, definition, render, spell
from mas.messages.data import Column, Table

Tables = Mapping[str, Table]
"""By lower-case name."""


class Origin(NamedTuple):
    table: Table
    column: Column

    def __str__(self) -> str:
        return f"{spell(self.table.name)}.{spell(self.column.name)}"


@dataclass(frozen=True, eq=False)
class Source:
    """One item of a FROM clause."""

    node: exp.Expr
    table: Table | None
    """None for a subquery, a WITH step or a function."""
    columns: Mapping[str, Origin | None]
    """By lower-case name, with the stored column that each passes on unchanged."""

    @property
    def alias(self) -> str:
        return self.node.alias_or_name


def sources(select: exp.Expr | None, tables: Tables, depth: int = 0) -> list[Source]:
    if not isinstance(select, exp.Select) or not (first := select.args.get("from_")):
        return []
    return [_source(item.this, tables, depth) for item in (first, *select.args.get("joins", ()))]


def holders(column: exp.Column, tables: Tables, depth: int = 0) -> list[Source]:
    """The sources that a column may come from, in the nearest query that has any."""
    select = column.parent_select
    while select is not None:
        found = [
            source
            for source in sources(select, tables, depth)
            if column.name.lower() in source.columns and column.table.lower() in ("", source.alias.lower())
        ]
        if found:
            return found
        # A WITH step cannot see the query that uses it, and looking there would never end.
        select = None if depth or isinstance(select.parent, exp.CTE) else select.parent_select
    return []


def origin(node: exp.Expr | None, tables: Tables, depth: int = 0) -> Origin | None:
    found = holders(node, tables, depth) if isinstance(node, exp.Column) else []
    return found[0].columns[node.name.lower()] if node and len(found) == 1 else None


def reference(source: str, name: str) -> exp.Column:
    return exp.Column(this=identifier(name), table=identifier(source) if source else None)


def identifier(name: str) -> exp.Identifier:
    return exp.Identifier(this=name, quoted=spell(name) != name)


def twin(node: Node) -> Node:
    """The same node in a copy of its whole tree, free to be changed."""
    if node.parent is None:
        return node.copy()
    held = twin(node.parent).args[node.arg_key or ""]
    copy: Node = held[node.index or 0] if isinstance(held, list) else held
    return copy


def swapped(node: exp.Expr, new: exp.Expr) -> str:
    """The whole query with one node replaced."""
    return render(twin(node).replace(new.copy()).root())


def standalone(place: exp.Expr, query: exp.Expr) -> str:
    """A query that can use the WITH steps that are visible at `place`."""
    sql = render(query)
    for clause in _visible(place):
        sql = f"{render(clause)} SELECT * FROM ({sql}) AS mas_steps"
    return sql


def without(select: exp.Select, *clauses: str) -> exp.Select:
    copy = select.copy()
    for clause in clauses:
        copy.set(clause, None)
    return copy


def order_keys(select: exp.Select) -> list[exp.Ordered]:
    """ORDER BY with places and aliases spelt out. Empty where that cannot be done."""
    keys: list[exp.Ordered] = []
    aliases = {item.alias.lower(): item.unalias() for item in select.expressions if item.alias}
    for ordered in select.args["order"].expressions if select.args.get("order") else ():
        key = ordered.this
        if key.is_int:
            if select.is_star or not 0 < int(key.name) <= len(select.expressions):
                return []
            key = select.expressions[int(key.name) - 1].unalias()
        elif isinstance(key, exp.Column) and not key.table:
            key = aliases.get(key.name.lower(), key)
        if isinstance(key, exp.Var):
            return []
        keys.append(ordered.copy())
        keys[-1].set("this", key.copy())
    return keys


def row_limit(select: exp.Select) -> int | None:
    limit = select.args.get("limit")
    plain = isinstance(limit, exp.Limit) and not limit.args.get("limit_options") and limit.expression.is_int
    return int(limit.expression.name) if limit and plain and not select.args.get("offset") else None


def _visible(node: exp.Expr) -> Iterator[exp.With]:
    while (parent := node.parent) is not None:
        if isinstance(parent, exp.With):
            steps = parent.expressions[: (node.index or 0) + parent.recursive]
            if steps:
                yield exp.With(expressions=[step.copy() for step in steps], recursive=parent.recursive)
        elif (clause := parent.args.get("with_")) is not None and clause is not node:
            yield clause
        node = parent


def _source(node: exp.Expr, tables: Tables, depth: int) -> Source:
    step = definition(node) if isinstance(node, exp.Table) else None
    inner = step or node
    renamed = node.alias_column_names or inner.alias_column_names
    if renamed or node.args.get("pivots") or depth > 3:
        return Source(node, None, dict.fromkeys(name.lower() for name in renamed))
    if isinstance(inner, exp.Table) and (table := tables.get(inner.name.lower())):
        return Source(node, table, {column.name.lower(): Origin(table, column) for column in table.columns})
    query = inner.this.unnest() if isinstance(inner, exp.CTE | exp.Subquery) else None
    if not isinstance(query, exp.Select):
        names = query.named_selects if isinstance(query, exp.Query) else []
        return Source(node, None, dict.fromkeys(name.lower() for name in names))
    columns: dict[str, Origin | None] = {}
    for item in query.expressions:
        if not item.is_star:
            columns[item.alias_or_name.lower()] = origin(item.unalias(), tables, depth + 1)
            continue
        changed = any(item.find(exp.Star).args.values())
        for source in sources(query, tables, depth + 1):
            if item.text("table").lower() in ("", source.alias.lower()):
                columns = {**(dict.fromkeys(source.columns) if changed else source.columns), **columns}
    return Source(node, None, columns)
