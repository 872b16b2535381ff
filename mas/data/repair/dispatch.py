"""From a query's failure to what would fix it."""

import re
from dataclasses import replace
from itertools import islice

from sqlglot import exp
from sqlglot.tokenizer_core import TokenType

from mas.data.checks.probes import Probe
from mas.data.policy.firewall import UnknownTable
from mas.data.repair import casts, foreign_syntax, unknown_names
from mas.data.sql.dialect import DUCKDB, spoken
from mas.data.sql.scopes import holders, identifier, swapped, twin
from mas.data.sql.syntax import Fix, Query, Script, Unparsed, aggregates, own, render
from mas.errors import QueryError

# DuckDB's wording, then Postgres's, MySQL's and Trino's.
_NO_COLUMN = re.compile(
    r'(?:Referenced column|does not have a column named) "(.+?)"(?: |$)'
    r'|^column (?:"|\w+\.)(.+?)"? does not exist'
    r"|^Unknown column '(.+?)' in |^Column '(.+?)' cannot be resolved"
)
_NO_TABLE = re.compile(r'Referenced table "(.+?)" not found|FROM-clause entry for table "(.+?)"')
_AMBIGUOUS = re.compile(
    r'Ambiguous reference to column name "(.+?)"|column reference "(.+?)" is ambiguous'
    r"|^Column '(.+?)' (?:in .+ )?is ambiguous"
)
_UNGROUPED = re.compile(
    r'column "(.+?)" must appear in the GROUP BY'
    r"|nonaggregated column '(.+?)'|^'(.+?)' (?:isn't in GROUP BY|must be an aggregate)"
)
_MISTYPED = re.compile(r"Conversion Error|explicit (?:type )?cast")
_ADVICE = {
    "WHERE clause cannot contain aggregates": "Use HAVING, or compare with (SELECT max(x) FROM ...).",
    "WHERE clause cannot contain window": "Filter on a window function with QUALIFY.",
    "aggregate function calls cannot be nested": "Compute the inner aggregate in a WITH step.",
    "More than one row returned by a subquery": "Use IN (SELECT ...), or make the subquery give one row.",
    "function round(double precision": "Write round(x::numeric, n).",
    " ~~": "A pattern needs text: write x::text ILIKE ...",
    "Overflow in": "Cast an operand to HUGEINT or DOUBLE.",
}


def fix(probe: Probe, sql: str, error: QueryError) -> Fix | None:
    if isinstance(error, UnknownTable):
        return unknown_names.unknown_table(probe, Script(sql), error.node)
    parsed = not isinstance(error, Unparsed)
    if (found := foreign_syntax.respelt(sql, probe.tables, parsed=parsed)) or not parsed:
        return found
    query, message = Query(sql), str(error)
    for column in query.tree.find_all(exp.Column, bfs=False):
        if found := _column(probe, column, message):
            return found
    if spoken() is DUCKDB and _MISTYPED.search(message):
        fixes = [replace(one, quotes_cells=True) for one in islice(casts.mistyped(probe, query), 5)]
        return next((one for one in fixes if one.sql), fixes[0] if fixes else None)
    if message.startswith(("Parser Error", "syntax error")):
        for join in query.tree.find_all(exp.Join):
            if _lacks_condition(query, join):
                return unknown_names.missing_condition(probe, join)
    return next((Fix(advice) for said, advice in _ADVICE.items() if said in message), None)


def _lacks_condition(query: Query, join: exp.Join) -> bool:
    if any(join.args.get(part) for part in ("on", "using", "method")):
        return False
    # The tree does not tell a bare JOIN from a cross join.
    index = query.index(join.this.this) if isinstance(join.this, exp.Table) else None
    if index is None or query.kind(index - 1) is not TokenType.JOIN:
        return False
    return query.kind(index - 2) is not TokenType.CROSS


def _column(probe: Probe, column: exp.Column, message: str) -> Fix | None:
    def blamed(pattern: re.Pattern[str], name: str) -> bool:
        found = pattern.search(message)
        return found is not None and f".{found[found.lastindex or 0]}".lower().endswith(f".{name.lower()}")

    if blamed(_NO_COLUMN, column.name) or blamed(_NO_TABLE, column.table):
        select = column.parent_select
        # Elsewhere in the query the same name may rightly refer to an output.
        output = (
            select
            and not column.table
            and any(
                item.alias.lower() == column.name.lower() and column not in own(item, exp.Column)
                for item in select.expressions
            )
        )
        if not output and not column.is_star and not holders(column, probe.tables):
            return unknown_names.unknown_column(probe, column)
    elif blamed(_AMBIGUOUS, column.name) and len(holders(column, probe.tables)) > 1:
        return unknown_names.ambiguous_column(probe, column)
    elif blamed(_UNGROUPED, column.name):
        return _ungrouped(column)
    return None


def _ungrouped(column: exp.Column) -> Fix | None:
    select = column.parent_select
    if select is None or column.find_ancestor(exp.AggFunc, exp.Select) is not select:
        return None
    item = next((item for item in select.expressions if any(n is column for n in item.walk())), None)
    group = select.args.get("group")
    keys = [key.name.lower() for key in group.expressions] if group else []
    calls = {render(call): call for call in aggregates(select)}
    if item is None or not (group or calls) or item.find(exp.Window) or aggregates(item):
        return None
    if {column.name.lower(), item.alias.lower() or None, str((item.index or 0) + 1)} & set(keys):
        return None
    if group and item.unalias() in group.expressions:
        return None
    if len(calls) == 1 and isinstance(call := next(iter(calls.values())), exp.Max | exp.Min):
        if call.args.get("count"):
            return Fix("For the larger or smaller of two values, use greatest or least.")
        # SQLite takes a bare column from the row that has the extreme.
        if not group and spoken() is not DUCKDB:
            return Fix(
                f"For the row with {render(call)}, use ORDER BY and LIMIT; for one row each, add GROUP BY."
            )
        if not group:
            picked = exp.Anonymous(
                this=f"arg_{call.key}", expressions=[item.unalias().copy(), call.this.copy()]
            )
            advice = (
                f"For the row with {render(call)}, write {render(picked)}; for one row each, add GROUP BY."
            )
            return Fix(advice, swapped(item, exp.alias_(picked, identifier(item.output_name or column.name))))
    copy = twin(select).group_by(item.unalias().copy(), copy=False)
    return Fix(f"Add {render(item.unalias())} to GROUP BY.", render(copy.root()))
