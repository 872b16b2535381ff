"""Where a query's columns come from, through aliases, stars, WITH steps, subqueries and unions."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sqlglot import exp

from mas.data.sql.scopes import Tables
from mas.data.sql.syntax import aggregates, definition, own


class Field(NamedTuple):
    """A column of a table or of a query. All names are in lower case."""

    name: str
    copies: frozenset[tuple[str, str]] = frozenset()
    """The stored columns that it passes on unchanged."""
    rows_of: frozenset[str] = frozenset()
    """The tables from whose rows, one by one, it is computed."""


class Lineage:
    def __init__(self, tables: Tables) -> None:
        self._tables = tables
        self._known: dict[int, list[Field]] = {}

    def fields(self, node: exp.Expr) -> list[Field]:
        """The columns of a query or of one item of a FROM clause."""
        if id(node) not in self._known:
            self._known[id(node)] = []  # what a recursive step sees of itself
            found = self._fields(node)
            names = [name.lower() for name in node.alias_column_names]
            found += [Field("")] * (len(names) - len(found))
            renamed = [field._replace(name=name) for field, name in zip(found, names, strict=False)]
            self._known[id(node)] = renamed + found[len(names) :]
        return self._known[id(node)]

    def resolve(self, column: exp.Column) -> list[Field]:
        """What a reference may mean, in the nearest query where it means anything."""
        name, qualifier = column.name.lower(), column.table.lower()
        for select in enclosing(column):
            named = [item for item in items(select) if qualifier in ("", item.alias_or_name.lower())]
            if found := [field for item in named for field in self.fields(item) if field.name == name]:
                return found
            if not qualifier and (whole := [item for item in named if item.alias_or_name.lower() == name]):
                return [Field(name, rows_of=_rows_of(self.fields(whole[0])))]
            for output in select.expressions if not qualifier else ():
                if output.alias.lower() == name and isinstance(meant := output.this, exp.Column):
                    return self.resolve(meant) if meant.name.lower() != name and meant.table else []
        return []

    def rows_of(self, node: exp.Expr) -> frozenset[str]:
        return _rows_of(self.fields(node))

    def _fields(self, node: exp.Expr) -> list[Field]:
        if isinstance(node, exp.Table) and not isinstance(node.this, exp.Func):
            if step := definition(node):
                return list(self.fields(step))
            name = node.name.lower()
            columns = [c.name.lower() for c in self._tables[name].columns] if name in self._tables else []
            return [Field(column, frozenset({(name, column)}), frozenset({name})) for column in columns]
        if isinstance(node, exp.Subquery | exp.CTE | exp.Lateral):
            return [field for part in _with_joins(node.this) for field in self.fields(part)]
        if isinstance(node, exp.SetOperation):
            left = self._known[id(node)] = list(self.fields(node.this))
            right = self.fields(node.expression) if isinstance(node, exp.Union) else []
            return [
                Field(one.name, one.copies | other.copies, one.rows_of | other.rows_of)
                for one, other in zip(left, right, strict=False)
            ] + left[len(right) :]
        if not isinstance(node, exp.Select):
            return []
        found = [field for output in node.expressions for field in self._outputs(node, output)]
        return [field._replace(rows_of=frozenset()) for field in found] if summarises(node) else found

    def _outputs(self, select: exp.Select, output: exp.Expr) -> list[Field]:
        if output.is_star and isinstance(output, exp.Star | exp.Column):
            star = output.find(exp.Star) or output
            left_out = {name.name.lower() for name in star.args.get("except_") or ()}
            named = [
                i for i in items(select) if output.text("table").lower() in ("", i.alias_or_name.lower())
            ]
            return [field for item in named for field in self.fields(item) if field.name not in left_out]
        used = [field for column in own(output, exp.Column) for field in self.resolve(column)]
        value = output.unalias()
        while isinstance(value, exp.Paren):
            value = value.this
        copies = [field.copies for field in used] if isinstance(value, exp.Column) else []
        return [Field(output.alias_or_name.lower(), frozenset().union(*copies), _rows_of(used))]


def items(select: exp.Select) -> list[exp.Expr]:
    """What a SELECT reads, with joins in brackets opened up."""
    first = select.args.get("from_")
    clauses = [first, *select.args.get("joins", ())] if first else []
    return [item for clause in clauses for item in _opened(clause.this)]


def enclosing(node: exp.Expr) -> Iterator[exp.Select]:
    """The SELECTs whose tables a node may refer to, nearest first."""
    while (parent := node.parent) is not None:
        if isinstance(parent, exp.Select) and node.arg_key != "with_":
            yield parent
        node = parent


def summarises(select: exp.Select) -> bool:
    return bool(select.args.get("group") or aggregates(select))


def _opened(node: exp.Expr) -> Iterator[exp.Expr]:
    for part in _with_joins(node):
        bracketed = isinstance(part, exp.Subquery) and not part.alias
        if bracketed and isinstance(part.this, exp.Table | exp.Subquery):
            yield from _opened(part.this)
        else:
            yield part


def _with_joins(node: exp.Expr) -> list[exp.Expr]:
    """sqlglot hangs joins in brackets on their first table."""
    joins = () if isinstance(node, exp.Select) else node.args.get("joins") or ()
    return [node, *(join.this for join in joins)]


def _rows_of(fields: Sequence[Field]) -> frozenset[str]:
    return frozenset().union(*(field.rows_of for field in fields))
