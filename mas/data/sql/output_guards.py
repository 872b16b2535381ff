"""Output guards: rewrites that give the answer the asked-for columns at full precision."""

from collections.abc import Sequence

from sqlglot.tokenizer_core import TokenType

from mas.data.sql.dialect import DUCKDB, spoken
from mas.data.sql.syntax import Query, Rewrite, spell
from mas.words import fold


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
