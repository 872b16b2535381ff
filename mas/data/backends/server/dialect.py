"""What a server's dialect says beyond `Dialect`, and its text as the server itself will split it."""

import re
import string
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from mas.data.sql.dialect import Dialect
from mas.data.sql.quoting import quote
from mas.messages.data import Row

PROFILED_ROWS = 20_000
SCANNED_ROWS = 1_000_000
COMPARED_CHARS = 200
LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
INTEGERS = ("TINYINT", "SMALLINT", "INTEGER", "BIGINT")
NUMBERS = (*INTEGERS, "FLOAT", "DOUBLE", "DECIMAL")
_TIMES = ("DATE", "TIME", "TIMESTAMP", "INTERVAL", "TIMESTAMP WITH TIME ZONE", "TIME WITH TIME ZONE")


def is_ordered(kind: str) -> bool:
    """Whether a type is a number or a time. DuckDB has each of these under the same name."""
    return kind in NUMBERS or kind in _TIMES


class Lexeme(NamedTuple):
    kind: str
    text: str
    start: int

    @property
    def name(self) -> str:
        """What a word or a quoted name stands for. Empty for anything else."""
        if self.kind == "quoted":
            return self.text[1:-1].replace(self.text[0] * 2, self.text[0])
        return self.text.translate(LOWER) if self.kind == "word" else ""


class ServerDialect(Dialect, ABC):
    lexeme: re.Pattern[str]
    """Its groups are space, comment, text, quoted, number, word and sign."""
    keywords: frozenset[str]
    name_bytes: int
    profiled_rows = PROFILED_ROWS
    integer_division = True
    inlined = ""
    """After a step's AS, asks that filters be pushed into it."""

    def lexemes(self, text: str) -> Iterator[Lexeme]:
        return (
            Lexeme(found.lastgroup or "", found[0], found.start()) for found in self.lexeme.finditer(text)
        )

    def spell(self, name: str) -> str:
        return name if re.fullmatch(r"[a-z_][a-z0-9_]*", name) and name not in self.keywords else quote(name)

    def scan(self, table: str, *columns: str) -> str:
        return f"(SELECT {', '.join(map(quote, columns))} FROM {quote(table)} LIMIT {SCANNED_ROWS}) AS part"

    def sample(self, rows: str, cells: Sequence[str], share: float) -> str:
        """A query of this share of `rows`, spread evenly, and in step with no period of the data."""
        listed = ", ".join(cells)
        return (
            f"SELECT {listed} FROM (SELECT {listed}, row_number() OVER () AS n FROM {rows}) AS numbered "
            f"WHERE mod(n * 2654435761, 4294967296) < {int(share * 2**32)}"
        )

    @abstractmethod
    def compared(self, cell: str, kind: str) -> str:
        """A cell that is neither a number nor a time, as text of at most `COMPARED_CHARS`."""

    @abstractmethod
    def values(self, rows: Sequence[Row], kinds: Sequence[str]) -> str:
        """A query that gives these rows, of which there is at least one. The types are DuckDB's."""
