"""The parser for each engine's SQL."""

from typing import ClassVar

import sqlglot
from sqlglot.dialects.mysql import MySQL


class AnsiMySQL(MySQL):
    """As its sessions run here: with ANSI_QUOTES, PIPES_AS_CONCAT and NO_BACKSLASH_ESCAPES."""

    DPIPE_IS_STRING_CONCAT = True
    UNESCAPED_SEQUENCES: ClassVar[dict[str, str]] = {}  # type: ignore[misc]

    class Tokenizer(MySQL.Tokenizer):
        QUOTES: ClassVar = ["'"]
        IDENTIFIERS: ClassVar = ['"', "`"]
        STRING_ESCAPES: ClassVar = ["'"]


def parser_of(dialect: str) -> sqlglot.Dialect:
    """For the `dialect` of a catalogue."""
    return AnsiMySQL() if dialect == "mysql" else sqlglot.Dialect.get_or_raise(dialect)
