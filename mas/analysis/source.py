"""A table to analyse, with the columns that it can be split by."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from sqlglot import exp

from mas.errors import DataError
from mas.messages.data import Catalog, Column, Join, Row, Table

Fetch = Callable[[str], Sequence[Row]]
"""Runs a query through the firewall, and returns every row. Raises QueryError."""

MOST_VALUES = 5000
_FEW_CODES = 24
_PIECE = re.compile(r"[^/]=|^part-\d|^data_\d+\.parquet$")
_KEY = re.compile(r"(?i:(^|[\W_])(id|key|code|no|nr|sku|zip))$|[a-z](Id|ID|Key|Code)$")


class Dimension(NamedTuple):
    name: str
    """A column of the table, or `table.column` for one of a table that it refers to."""
    sql: str
    distinct: int
    join: Join | None = None
    column: str = ""
    """Its name in the table that holds it. Empty if it is derived."""


def identifier(name: str) -> str:
    return exp.to_identifier(name, quoted=True).sql()


def text(value: str) -> str:
    return exp.Literal.string(value).sql()


def double(sql: str) -> str:
    return f"CAST({sql} AS DOUBLE PRECISION)"


def is_integer(column: Column) -> bool:
    return bool(re.fullmatch(r"U?(TINY|SMALL|BIG|HUGE)?INT(EGER)?", column.type))


def is_number(column: Column) -> bool:
    return is_integer(column) or bool(re.fullmatch(r"FLOAT|DOUBLE|DECIMAL(\(.*\))?", column.type))


def is_time(column: Column) -> bool:
    return column.type.startswith(("DATE", "TIMESTAMP")) and not column.type.endswith("]")


def is_key(column: Column) -> bool:
    return bool(_KEY.search(column.name))


def equals(dimension: Dimension, value: str | None) -> str:
    if value is None:
        return f"{dimension.sql} IS NULL"
    return f"CAST({dimension.sql} AS VARCHAR) = {text(value)}"


class Source:
    def __init__(self, catalog: Catalog, table: str, fetch: Fetch) -> None:
        self._tables = {each.name: each for each in catalog.tables}
        found = [each for each in catalog.tables if each.name.casefold() == table.casefold()]
        if not found:
            known = ", ".join(list(self._tables)[:20]) or "none"
            raise DataError(f"there is no table {table}; there are {known}")
        self.table = found[0]
        self.dialect = catalog.dialect
        self.fetch = fetch
        self.joins = [join for join in catalog.joins if join.table == self.table.name and self._to_one(join)]

    def dimensions(self) -> list[Dimension]:
        """The table's own come first."""
        keys = {join.column for join in self.joins}
        found = [
            Dimension(column.name, identifier(column.name), column.distinct, column=column.name)
            for column in self.table.columns
            if _splits(column, self.table, key=column.name in keys) and not _names_pieces(column, self.table)
        ]
        for join in self.joins:
            other = self._tables[join.to_table]
            # A table may be referred to twice, as by an origin and a destination.
            twice = sum(each.to_table == join.to_table for each in self.joins) > 1
            for column in other.columns:
                label = f"{join.column if twice else other.name}.{column.name}"
                if column.name != join.to_column and _splits(column, self.table, key=False):
                    found.append(Dimension(label, identifier(label), column.distinct, join, column.name))
        return found

    def tables(self, dimensions: Iterable[Dimension] = ()) -> str:
        """What follows FROM. A joined table's columns are renamed, so that they shadow none."""
        parts, wanted = [identifier(self.table.name)], list(dict.fromkeys(dimensions))
        for number, join in enumerate(self.joins, 1):
            if columns := [f"{identifier(d.column)} AS {d.sql}" for d in wanted if d.join == join]:
                key = f"joined_key_{number}"
                parts.append(
                    f"LEFT JOIN (SELECT {identifier(join.to_column)} AS {key}, {', '.join(columns)} "
                    f"FROM {identifier(join.to_table)}) AS joined_{number} "
                    f"ON {identifier(join.column)} = {key}"
                )
        return " ".join(parts)

    def _to_one(self, join: Join) -> bool:
        """A join that repeated rows would change every total."""
        other = self._tables.get(join.to_table)
        if other is None or other is self.table:
            return False
        return any(c.name == join.to_column and c.distinct == other.rows - c.nulls for c in other.columns)


def _names_pieces(column: Column, table: Table) -> bool:
    """A data set's files repeat its partitions, and are otherwise cut wherever their writer chose."""
    added = table.members and column.name.endswith("file") and column.frequent
    return bool(added) and all(map(_PIECE.search, column.frequent))


def _splits(column: Column, table: Table, *, key: bool) -> bool:
    values = column.distinct + (column.nulls > 0)
    if not 2 <= values <= MOST_VALUES or column.distinct >= table.rows:
        return False
    if is_integer(column):
        return key or is_key(column) or values <= min(_FEW_CODES, table.rows // 4)
    return column.type in ("VARCHAR", "BOOLEAN", "UUID")
