"""Postgres's SQL, and its text as the server itself will split it."""

import re
from collections.abc import Sequence

import sqlglot
from sqlglot import exp

from mas.data.backends.postgres import types
from mas.data.backends.server.dialect import COMPARED_CHARS, LOWER, ServerDialect
from mas.data.errors import DescribedError
from mas.data.sql.quoting import literal
from mas.messages.data import Row

NAME_BYTES = 63

_LEXEME = re.compile(
    r"""(?P<space>[ \t\n\r\f\v]+)|(?P<comment>--[^\n\r]*|/\*.*?\*/)|(?P<text>'(?:[^']|'')*+')
    |(?P<quoted>"(?:[^"]|"")*+")|(?P<number>\d+(?:\.\d*)?(?:[eE][-+]?\d+)?)
    |(?P<word>[A-Za-z_\x80-\U0010ffff][\w$\x80-\U0010ffff]*)|(?P<sign>.)""",
    re.ASCII | re.DOTALL | re.VERBOSE,
)
_RESERVED = """all analyse analyze and any array as asc asymmetric authorization binary both case cast check
    collate collation column concurrently constraint create cross current_catalog current_date current_role
    current_schema current_time current_timestamp current_user default deferrable desc distinct do else end
    except false fetch for foreign freeze from full grant group having ilike in initially inner intersect into
    is isnull join lateral leading left like limit localtime localtimestamp natural not notnull null offset on
    only or order outer overlaps placing primary references returning right select session_user similar some
    symmetric system_user table tablesample then to trailing true union unique user using variadic verbose
    when where window with"""
KEYWORDS = frozenset(_RESERVED.split())


class Postgres(ServerDialect):
    name = "postgres"
    title = "Postgres"
    parser = sqlglot.Dialect.get_or_raise("postgres")
    lexeme = _LEXEME
    keywords = KEYWORDS
    name_bytes = NAME_BYTES
    inlined = "NOT MATERIALIZED "
    keeping_ties = "replace the LIMIT by FETCH FIRST {limit} ROWS WITH TIES"
    shuffled = "md5(v::text)"
    plain = r"regexp_replace(normalize(lower(v), NFD), '[\u0300-\u036f]', '', 'g')"
    fence = " OFFSET 0"
    no_letter = "[[:punct:][:space:]]"

    def prepared(self, text: str) -> str:
        """Without comments, and with no quoting that the checks and the server could read differently."""
        parts = list(self.lexemes(text))
        for part, following in zip(parts, [*parts[1:], None], strict=False):
            word, after = part.text.lower(), text[part.start + 1 : part.start + 3]
            if part.kind == "comment" and word.startswith("/*") and "/*" in word[2:]:
                raise DescribedError("A comment cannot hold another.")
            if word == "$" or (word == "u" and after in ("&'", '&"')):
                raise DescribedError("Write text in single quotes: $ and U& are not accepted.")
            if word == "e" and following and following.kind == "text" and "\\'" in text:
                raise DescribedError("Write a quote inside text as '', not as \\'.")
            # sqlglot takes these for spaces, and the server for letters.
            if part.kind == "word" and any(map(str.isspace, word)):
                raise DescribedError("The query has a space that is not a plain one.")
            if len(part.name.encode()) > NAME_BYTES and part.kind == "word":
                raise DescribedError(f"A name may have at most {NAME_BYTES} bytes.")
        return "".join(" " if part.kind == "comment" else part.text for part in parts).strip()

    def key(self, name: exp.Expr) -> str:
        return name.name if name.args.get("quoted") else name.name.translate(LOWER)

    def compared(self, cell: str, kind: str) -> str:
        if kind == "BLOB":
            return f"octet_length({cell}) || ' bytes'"
        return f'left({types.as_text(cell, kind)}, {COMPARED_CHARS}) COLLATE "C"'

    def values(self, rows: Sequence[Row], kinds: Sequence[str]) -> str:
        listed = ", ".join(f"({', '.join('NULL' if c is None else literal(c) for c in row)})" for row in rows)
        typed = ", ".join(f"column{i}::{types.own_name(kind)}" for i, kind in enumerate(kinds, 1))
        return f"SELECT {typed} FROM (VALUES {listed}) AS mas_values"

    def matches(self, text: str, pattern: str) -> str:
        return f"{text} ~ {pattern}"

    def each_once(self, function: str, row: str, value: str) -> str:
        pairs = f"unnest(array_agg({row}), array_agg({value})) AS mas_pairs(r, v)"
        return f"(SELECT {function}(v) FROM (SELECT DISTINCT r, v FROM {pairs}) AS mas_once)"


POSTGRES = Postgres()
