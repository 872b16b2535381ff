"""Breaks a long query into lines. Only white space between tokens changes."""

from itertools import pairwise

import sqlglot
from sqlglot import TokenType
from sqlglot.errors import TokenError

_CLAUSES = {"SELECT", "FROM", "WHERE", "GROUP BY", "HAVING", "QUALIFY", "ORDER BY", "LIMIT", "UNION", "JOIN"}
_JOIN_WORDS = {"LEFT", "RIGHT", "FULL", "INNER", "CROSS", "OUTER", "NATURAL", "ASOF", "SEMI", "ANTI"}
_NESTING = {TokenType.L_PAREN: 1, TokenType.R_PAREN: -1}


def wrap_sql(sql: str, width: int) -> str:
    """Each clause of the outer query starts a line. A query whose lines all fit stays as it is."""
    if all(len(line) <= width for line in sql.split("\n")):
        return sql
    try:
        tokens = sqlglot.tokenize(sql, "duckdb")
    except TokenError:
        return sql
    pieces: list[tuple[str, str]] = []  # each with the white space before it
    gap, start, depth = "", 0, 0
    for before, token in pairwise(tokens):
        depth += _NESTING.get(before.token_type, 0)
        between = sql[before.end + 1 : token.start]
        if between.isspace():
            last, word = (" ".join(sql[t.start : t.end + 1].upper().split()) for t in (before, token))
            opens = not depth and word in _CLAUSES | _JOIN_WORDS and last not in {*_JOIN_WORDS, "DISTINCT"}
            pieces.append((gap, sql[start : before.end + 1]))
            gap, start = "\n" if opens and "\n" not in between else between, token.start
    text = ""
    for space, piece in (*pieces, (gap, sql[start:])):
        line = (text + space).rpartition("\n")[2] + piece.partition("\n")[0]
        text += ("\n  " if text and "\n" not in space and len(line) > width else space) + piece
    return text
