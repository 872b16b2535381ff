"""Lets a query treat a column of amounts as the text that the file holds, as in `replace(price, '$', '')`."""

import re

from sqlglot import exp

from mas.data.sql.scopes import Tables, origin
from mas.data.sql.syntax import Query, render

_TEXT_FUNCTIONS = re.compile(
    r"replace|translate|regexp_\w+|[lr]?trim|[lr]pad|substr(?:ing)?|left|right|split(?:_part)?"
    r"|str(?:ing)?_split|string_to_array|(?:char_|str)?len(?:gth)?|lower|upper|contains|starts_with"
    r"|ends_with|prefix|suffix|instr|strpos|position|reverse|concat(?:_ws)?|(?:try_)?strptime"
)
_TEXT_OPERATORS = (exp.Like, exp.ILike, exp.SimilarTo, exp.Glob, exp.RegexpLike, exp.RegexpFullMatch)
_TEXT_CALLS = (exp.DPipe, exp.Trim, exp.Substring, exp.StrPosition, exp.Bracket)
_VALUE = re.compile(r"-?[0-9]+(?:\.[0-9]+)?|[0-9]{4}-[0-9]{2}-[0-9]{2}.*|[0-9]+:[0-9:]+|[0-9.]+ [a-z ]{3,}")


def with_written_text(query: Query, tables: Tables) -> Query:
    """The query itself, unless it uses such a column where only text will do."""
    if not any(column.written for table in tables.values() for column in table.columns):
        return query
    # The parser takes the column in `price.replace(...)` for a plain name.
    for call in list(query.tree.find_all(exp.Dot)):
        if isinstance(call.this, exp.Identifier) and isinstance(call.expression, exp.Func):
            call.set("this", exp.Column(this=call.this))
    edits = []
    for node in query.tree.find_all(exp.Column):
        found = origin(node, tables)
        first, last = (query.index(part) for part in (node.parts[0], node.parts[-1]))
        if found and found.column.written and first is not None and last is not None and _is_text(node):
            span = range(first, last + 1)
            edits.append(query.replace(span, found.column.written.replace("{v}", query.source(span))))
    return Query(query.edited(edits)) if edits else query


def _is_text(node: exp.Expr) -> bool:
    parent = node.parent
    if parent is None:
        return False
    if isinstance(parent, exp.Cast):
        return parent.to.is_type(*exp.DataType.TEXT_TYPES) and _is_text(parent)
    if isinstance(parent, exp.Nullif | exp.Coalesce | exp.EQ | exp.NEQ | exp.In):
        texts = [each.name for each in parent.iter_expressions() if each.is_string]
        if any(not _VALUE.fullmatch(text) for text in texts):
            return True
        return isinstance(parent, exp.Nullif | exp.Coalesce) and _is_text(parent)
    if isinstance(parent, exp.Paren):
        return _is_text(parent)
    if isinstance(parent, (*_TEXT_OPERATORS, *_TEXT_CALLS)):
        return node.arg_key == "this" or isinstance(parent, exp.DPipe)
    if isinstance(parent, exp.Dot):
        parent = parent.expression
    if isinstance(parent, exp.Func):
        return bool(_TEXT_FUNCTIONS.fullmatch(render(parent).partition("(")[0].lower()))
    return False
