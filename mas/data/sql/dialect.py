"""What differs between engines in the SQL that is read and written here."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache

import duckdb
import sqlglot
from sqlglot import exp

from mas.data.sql.quoting import quote


class Dialect:
    """DuckDB's. Another engine overrides what it does otherwise."""

    name = "duckdb"
    title = "DuckDB"
    parser: sqlglot.Dialect = sqlglot.Dialect.get_or_raise("duckdb")
    profiled_rows = float("inf")
    """A longer table's profile describes a sample."""
    keeping_ties = "replace the LIMIT by QUALIFY rank() OVER (ORDER BY {order}) <= {limit}"
    integer_division = False
    """Whether 7 / 2 is 3."""
    shuffled = "hash(v)"
    plain = "strip_accents(lower(v))"
    """The text `v` without case or accents."""
    fence = ""
    """Ends a subquery into which no outer filter should be pushed."""
    no_letter = r"[^\pL\pN]"

    def prepared(self, text: str) -> str:
        """The text of a query as it is to be checked and run."""
        return text

    def key(self, name: exp.Expr) -> str:
        """Equal for two names that the engine takes for one."""
        return name.name.lower()

    def spell(self, name: str) -> str:
        plain = re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name) and name.upper() not in _keywords()
        return name if plain else quote(name)

    def scan(self, table: str, *columns: str) -> str:
        """As much of these columns as a search for values or joins may read."""
        return quote(table)

    def matches(self, text: str, pattern: str) -> str:
        return f"regexp_matches({text}, {pattern})"

    def without(self, text: str, pattern: str) -> str:
        return f"regexp_replace({text}, {pattern}, '', 'g')"

    def stacked(self, texts: Sequence[str], rows: str) -> str:
        """A query that gives each of these texts of each row as `v`, with its place as `i`."""
        places = ", ".join(map(str, range(len(texts))))
        return f"SELECT unnest(ARRAY[{places}]) AS i, unnest(ARRAY[{', '.join(texts)}]) AS v FROM {rows}"

    def each_once(self, function: str, row: str, value: str) -> str:
        """The sum, avg or count of a value, taking each numbered row once."""
        pairs = f"list(DISTINCT {{'r': {row}, 'v': {value}}})"
        return f"list_{function}([mas_pair.v FOR mas_pair IN {pairs}])"


DUCKDB = Dialect()

# Nodes are copied out of their trees and written back all over, so a dialect cannot travel with them.
_SPOKEN = ContextVar("dialect", default=DUCKDB)


def spoken() -> Dialect:
    """The dialect of the workspace whose method this thread is in."""
    return _SPOKEN.get()


@contextmanager
def speaking(dialect: Dialect) -> Iterator[None]:
    before = _SPOKEN.set(dialect)
    try:
        yield
    finally:
        _SPOKEN.reset(before)


@cache
def _keywords() -> frozenset[str]:
    with duckdb.connect() as connection:
        rows = connection.execute("FROM duckdb_keywords() WHERE keyword_category != 'unreserved'").fetchall()
    return frozenset(row[0].upper() for row in rows)
