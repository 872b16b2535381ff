"""Refuses every way to a forbidden column. Where a name may mean one, it is taken to."""

from collections.abc import Iterator, Mapping, Set
from typing import NamedTuple

from sqlglot import exp
from sqlglot.tokenizer_core import TokenType

from mas.data.errors import DescribedError, Restricted
from mas.data.policy.firewall import stored_tables
from mas.data.sql.dialect import spoken
from mas.data.sql.lineage import enclosing
from mas.data.sql.scopes import Tables
from mas.data.sql.syntax import Query, spell
from mas.messages.data import Table

_BEFORE_TABLES = (TokenType.FROM, TokenType.JOIN)


class _Guarded(NamedTuple):
    """A table with forbidden columns, at one place in a query."""

    node: exp.Table
    table: Table
    hidden: Set[str]

    @property
    def alias(self) -> str:
        return self.node.alias_or_name.lower()

    def has(self, name: exp.Expr) -> bool:
        stored = (exp.Identifier(this=column.name, quoted=True) for column in self.table.columns)
        return spoken().key(name) in map(spoken().key, stored)

    def reaches(self, node: exp.Expr) -> bool:
        return any(select is self.node.parent_select for select in enclosing(node))

    def refusal(self, what: str, instead: str = "Name the columns that you need.") -> DescribedError:
        name = spell(self.table.name)
        return DescribedError(f"House rule: {what} could read a restricted column of {name}.\n{instead}")


def check(query: Query, tables: Tables, hidden: Mapping[str, Set[str]]) -> None:
    """`tables` lack the `hidden` columns. Both are keyed, and the columns named, in lower case."""
    if not hidden:
        return
    for name, mention in _mentions(query, hidden.keys()):
        if mention is None:
            raise DescribedError(
                f"House rule: {name} cannot be checked at this place. Read it in a WITH step."
            )
    for node in stored_tables(query):
        if (name := node.name.lower()) in hidden:
            guarded = _Guarded(node, tables[name], hidden[name])
            _check_names(query, guarded)
            _check_place(guarded)
            _check_rows(query, guarded)


def _check_place(guarded: _Guarded) -> None:
    node = guarded.node
    select = node.parent.parent if isinstance(node.parent, exp.From | exp.Join) else None
    clauses = [select.args.get("from_"), *select.args.get("joins", ())] if select else []
    if (
        not isinstance(select, exp.Select)
        or node.alias_column_names
        or any(c.method == "NATURAL" for c in clauses if isinstance(c, exp.Join))
        or any(part.args.get("pivots") for c in clauses if c for part in (c, c.this))
        or select.args.get("pivots")
    ):
        raise guarded.refusal(
            "this use of the whole table", "Read it by SELECT, with named columns and JOIN ON."
        )


def _check_names(query: Query, guarded: _Guarded) -> None:
    for name, node in _mentions(query, guarded.hidden):
        user = node.parent if node else None
        if node and user:
            elsewhere = (
                isinstance(user, exp.Column) and user.this is node and _qualified_otherwise(user, guarded)
            )
            if elsewhere or _defines(node) or _excluded(user) or not guarded.reaches(node):
                continue
        raise Restricted(
            f"{spell(guarded.table.name)}.{name} cannot be read.\n"
            "Leave it out. If another table's column is meant, put that table's alias before it."
        )


def _check_rows(query: Query, guarded: _Guarded) -> None:
    for star in query.tree.find_all(exp.Star, exp.Columns, exp.PositionalColumn):
        qualifier = star.parent.table.lower() if isinstance(star.parent, exp.Column) else ""
        plain = isinstance(star, exp.Star)
        if qualifier or not plain:
            covers = qualifier in ("", guarded.alias) and guarded.reaches(star)
        else:
            covers = next(enclosing(star), None) is guarded.node.parent_select
        left_out = {
            name.name.lower()
            for name in star.args.get("except_") or ()
            if name.text("table").lower() in ("", guarded.alias)
        }
        if covers and not (plain and isinstance(star.parent, exp.Count)) and not left_out >= guarded.hidden:
            raise guarded.refusal("a star or a column's number")
    for _, node in _mentions(query, {guarded.alias}):
        user = node.parent if node else None
        if not (node and user) or _defines(node) or not guarded.reaches(node):
            continue
        # Postgres reads `t.f` as `f(t)` when `t` has no such column.
        if isinstance(user, exp.Column) and (user.is_star or _excluded(user)):
            continue
        if isinstance(user, exp.Column) and guarded.has(user.this) and user.table.lower() != "main":
            continue
        if isinstance(user, exp.Column) and user.this is not node:
            known = ", ".join(spell(column.name) for column in guarded.table.columns[:40])
            raise DescribedError(
                f"{spell(guarded.table.name)} has no column {spell(user.name)}.\nIt has {known}."
            )
        raise guarded.refusal("a whole row")


def _mentions(query: Query, names: Set[str]) -> Iterator[tuple[str, exp.Identifier | None]]:
    """By the tokens, since the tree drops or recasts a name here and there, as in `date_trunc(name, t)`."""
    nodes = {node.meta.get("start"): node for node in query.tree.find_all(exp.Identifier)}
    for i, token in enumerate(query.tokens):
        if (name := token.text.lower()) not in names:
            continue
        node = nodes.get(token.start)
        # Text, a type, a function or the unit in EXTRACT may be spelt as a column is.
        other = (
            token.token_type is TokenType.NUMBER
            or (token.token_type is TokenType.STRING and query.kind(i - 1) not in _BEFORE_TABLES)
            or query.kind(i - 1) in (TokenType.DCOLON, TokenType.ALIAS)
            or query.kind(i + 1) in (TokenType.L_PAREN, TokenType.STRING)
            or (i > 1 and query.tokens[i - 2].text.lower() == "extract")
        )
        if node or not other:
            yield name, node


def _defines(node: exp.Identifier) -> bool:
    """Whether a name is being given, or is a table's."""
    user = node.parent
    return isinstance(user, exp.TableAlias | exp.Table) or (
        isinstance(user, exp.Alias) and node.arg_key == "alias"
    )


def _excluded(user: exp.Expr) -> bool:
    return isinstance(user.parent, exp.Star) and user.arg_key == "except_"


def _qualified_otherwise(column: exp.Column, guarded: _Guarded) -> bool:
    return bool(column.table) and guarded.alias not in (part.name.lower() for part in column.parts[:-1])
