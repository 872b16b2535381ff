"""The syntax-tree check: one read-only query, over workspace tables only."""

import re
from collections.abc import Iterator, Mapping

from sqlglot import exp

from mas.data.errors import DescribedError, Restricted
from mas.data.sql.syntax import Query, definition
from mas.messages.data import Table
from mas.words import clip

_ROOTS = (exp.Query, exp.Pivot, exp.Values, exp.Describe, exp.Summarize)
_WRITES = (exp.DML, exp.DDL, exp.Drop, exp.Alter, exp.Into, exp.Lock, exp.Command, exp.Set, exp.Pragma)
_SYSTEM = re.compile(r"(?:duckdb|pg|sqlite|pragma|mas_source)_.*|information_schema|system", re.IGNORECASE)
_TABLE_FUNCTIONS = {"unnest", "explode", "generate_series", "range", "json_each", "json_tree"}
_REFUSED_FUNCTIONS = {
    "current_setting",
    "currval",
    "getenv",
    "getvariable",
    "json_serialize_plan",
    "nextval",
    "pg_sleep",
    "setseed",
    "setval",
    "sleep_ms",
    "write_log",
}


class UnknownTable(DescribedError):
    def __init__(self, node: exp.Table) -> None:
        name = ".".join(part.name for part in node.parts)
        super().__init__(f"There is no table {clip(name, 80)!r}.")
        self.node = node


def admit(query: Query, tables: Mapping[str, Table]) -> tuple[str, ...]:
    """The names of the tables that an acceptable query reads. `tables` is keyed by lower-case name."""
    check_read_only(query)
    for call in query.tree.find_all(exp.Func):
        _check_function(call)
    read: set[str] = set()
    for table in stored_tables(query):
        qualifier = [part.name.lower() for part in table.parts[:-1]]
        if qualifier not in ([], ["main"]) or table.name.lower() not in tables:
            if any(_SYSTEM.fullmatch(part.name) for part in table.parts):
                raise Restricted("system tables cannot be read.")
            raise UnknownTable(table)
        read.add(tables[table.name.lower()].name)
    if isinstance(query.tree, exp.Describe | exp.Summarize) and not isinstance(
        query.tree.this, (exp.Table, *_ROOTS)
    ):
        raise DescribedError("DESCRIBE and SUMMARIZE take a table or a query.")
    return tuple(sorted(read))


def check_read_only(query: Query) -> None:
    if not isinstance(query.tree, _ROOTS):
        raise DescribedError("Only a read-only query can run: start with SELECT or WITH.")
    for node in query.tree.walk():
        if isinstance(node, _WRITES) or (isinstance(node, exp.CTE) and not isinstance(node.this, _ROOTS)):
            raise DescribedError("Only a read-only query can run: this one writes or locks.")


def stored_tables(query: Query) -> Iterator[exp.Table]:
    """The names in FROM clauses that are neither functions nor WITH steps."""
    for table in query.tree.find_all(exp.Table):
        if not isinstance(table.this, exp.Func) and definition(table) is None:
            yield table


def _check_function(call: exp.Func) -> None:
    name = (call.name if isinstance(call, exp.Anonymous) else call.sql_name()).lower()
    holder: exp.Expr = call
    while isinstance(holder.parent, exp.Dot):
        holder = holder.parent
    gives_rows = isinstance(holder.parent, exp.Table | exp.Lateral) and holder.arg_key == "this"
    if name in _REFUSED_FUNCTIONS or (gives_rows and name not in _TABLE_FUNCTIONS):
        if name in ("getenv", "current_setting") or _SYSTEM.fullmatch(name):
            raise Restricted(f"{name}() is a system function, and is not available.")
        raise DescribedError(
            f"{name}() is not available. The files are already loaded: name a table instead."
        )
