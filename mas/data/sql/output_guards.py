"""Output guards: rewrites that give the answer the asked-for columns at full precision."""

from collections.abc import Sequence

from sqlglot import exp
from sqlglot.tokenizer_core import TokenType

from mas.data.sql.dialect import DUCKDB, spoken
from mas.data.sql.syntax import Edit, Query, Rewrite, aggregates, own, spell
from mas.words import fold


def without_rounding(query: Query) -> Rewrite | None:
    """Take ROUND(x, n > 0) off the outermost select items, unless the rounding decides which rows exist."""
    edits: list[Edit] = []
    for select in _outermost(query.tree):
        for item in select.expressions:
            call = item.unalias().unnest()
            if isinstance(call, exp.Round) and _only_for_show(select, item, call):
                index = query.index(call)
                if index is not None and (written := query.call(index)):
                    edits.append(query.replace(written.whole, query.source(written.arguments[0])))
    return Rewrite(query.edited(edits), "Removed ROUND to keep full precision.") if edits else None


def with_doubles(query: Query) -> Rewrite | None:
    """Widen casts to REAL, FLOAT and a bare DECIMAL, which are exact in SQLite and lossy in DuckDB."""
    if spoken() is not DUCKDB:
        return None
    edits = [
        query.replace(range(i, i + 1), "DOUBLE")
        for i in range(len(query.tokens))
        if query.kind(i) in (TokenType.FLOAT, TokenType.DECIMAL)
        and query.kind(i + 1) is not TokenType.L_PAREN
        and (query.kind(i - 1) is TokenType.DCOLON or i in _cast_types(query))
    ]
    return Rewrite(query.edited(edits), "Cast to DOUBLE to keep full precision.") if edits else None


def only_columns(query: Query, found: Sequence[str], expected: Sequence[str]) -> Rewrite | None:
    """Drop the other columns, if each expected name picks out exactly one of those found."""
    places = [[i for i, name in enumerate(found) if _key(name) == _key(wanted)] for wanted in expected]
    kept = sorted({matches[0] for matches in places if len(matches) == 1})
    if not 0 < len(kept) == len(expected) < len(found):
        return None
    # A subquery renames duplicates, so names cannot be trusted when there are any.
    unique = len({name.lower() for name in found}) == len(found)
    items = ", ".join(spell(found[i]) if unique else f"c{i} AS {spell(found[i])}" for i in kept)
    renamed = "" if unique else f"({', '.join(f'c{i}' for i in range(len(found)))})"
    dropped = ", ".join(name for i, name in enumerate(found) if i not in kept)
    # Wrapping keeps the order, and whatever DISTINCT, GROUP BY and ORDER BY made of the dropped columns.
    sql = f"SELECT {items} FROM (\n{query.text}\n) AS result{renamed}"
    return Rewrite(sql, f"Dropped columns not asked for: {dropped}.")


def _cast_types(query: Query) -> set[int]:
    return {call.whole[-2] for call in query.calls() if call.name in ("cast", "try_cast")}


def _key(name: str) -> str:
    return "".join(filter(str.isalnum, fold(name))) or name


def _outermost(node: exp.Expr) -> list[exp.Select]:
    if isinstance(node, exp.Subquery):
        return _outermost(node.this)
    if isinstance(node, exp.Union) and not node.args.get("distinct"):
        return [*_outermost(node.this), *_outermost(node.expression)]
    return [node] if isinstance(node, exp.Select) and not node.args.get("distinct") else []


def _only_for_show(select: exp.Select, item: exp.Expr, call: exp.Round) -> bool:
    digits = call.args.get("decimals")
    if not (isinstance(digits, exp.Literal) and digits.is_int and int(digits.name) > 0):
        return False
    group = select.args.get("group")
    if group and not aggregates(call):
        keys = [call, exp.Literal.number((item.index or 0) + 1)]
        if group.args.get("all") or any(node in keys for node in group.walk()):
            return False
    users = [select.args.get(clause) for clause in ("where", "group", "having", "qualify")]
    users += [other for other in select.expressions if other is not item]
    return not any(
        not column.text("table")
        and column.name.lower() == item.alias.lower()
        and not column.find_ancestor(exp.AggFunc)
        for user in filter(None, users)
        for column in own(user, exp.Column)
    )
