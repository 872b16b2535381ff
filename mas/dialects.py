"""The parser for each engine's SQL."""

from typing import ClassVar

import sqlglot
from sqlglot import exp
from sqlglot.dialects.mysql import MySQL
from sqlglot.parsers.mysql import MySQLParser
from sqlglot.tokenizer_core import TokenType


class AnsiMySQL(MySQL):
    """As its sessions run here: with ANSI_QUOTES, PIPES_AS_CONCAT and NO_BACKSLASH_ESCAPES."""

    UNESCAPED_SEQUENCES: ClassVar[dict[str, str]] = {}  # type: ignore[misc]

    class Tokenizer(MySQL.Tokenizer):
        QUOTES: ClassVar = ["'"]
        IDENTIFIERS: ClassVar = ['"', "`"]
        STRING_ESCAPES: ClassVar = ["'"]

    class Parser(MySQLParser):
        def _parse_bitwise(self) -> exp.Expr | None:
            # sqlglot's MySQL parser reads || as OR, whatever DPIPE_IS_STRING_CONCAT says.
            this = super()._parse_bitwise()
            while self._match(TokenType.DPIPE):
                this = self.expression(exp.DPipe(this=this, expression=super()._parse_bitwise()))
            return this


def parser_of(dialect: str) -> sqlglot.Dialect:
    """For the `dialect` of a catalogue."""
    return AnsiMySQL() if dialect == "mysql" else sqlglot.Dialect.get_or_raise(dialect)
