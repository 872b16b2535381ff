"""Trino's SQL."""

import re
from collections.abc import Iterator, Sequence

from sqlglot import exp
from sqlglot.tokenizer_core import TokenType

from mas.data.backends.server.dialect import COMPARED_CHARS, is_ordered
from mas.data.backends.server.respelling import RespellingDialect, lexeme_pattern, percentile
from mas.data.sql.quoting import literal
from mas.data.sql.scopes import Tables, origin
from mas.data.sql.syntax import Edit, Query
from mas.dialects import parser_of
from mas.messages.data import Row

_RESERVED = """alter and as between by case cast constraint create cross cube current_catalog current_date
    current_path current_role current_schema current_time current_timestamp current_user deallocate delete
    describe distinct drop else end escape except execute exists extract false for from full group grouping
    having in inner insert intersect into is join json_array json_exists json_object json_query json_table
    json_value left like limit listagg localtime localtimestamp natural normalize not null on or order outer
    prepare recursive right rollup select skip table then trim true uescape union unnest using values when
    where with"""
_PARTS = {"epoch": "to_unixtime({})", "isodow": "day_of_week({})"}
_COMPARISONS = (exp.EQ, exp.NEQ, exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Between, exp.In)
_MOMENT = re.compile(r"\d{4}-\d\d-\d\d( \d\d:\d\d(:\d\d(\.\d+)?)?)?")


class Trino(RespellingDialect):
    name = "trino"
    title = "Trino"
    parser = parser_of(name)
    lexeme = lexeme_pattern(comment=r"--[^\n\r]*", quotes='"', word=r"[A-Za-z_]\w*")
    keywords = frozenset(_RESERVED.split())
    refused_signs = "@\\{}?#$"
    name_bytes = 255
    keeping_ties = "replace the LIMIT by FETCH FIRST {limit} ROWS WITH TIES"
    shuffled = "xxhash64(to_utf8(CAST(v AS VARCHAR)))"
    plain = r"regexp_replace(normalize(lower(v), NFD), '\p{M}', '')"
    no_letter = r"[^\p{L}\p{N}]"

    def matches(self, text: str, pattern: str) -> str:
        return f"regexp_like({text}, {pattern})"

    def each_once(self, function: str, row: str, value: str) -> str:
        count = f"count(DISTINCT CASE WHEN {value} IS NOT NULL THEN {row} END)"
        values = f"map_values(map_agg({row}, CAST({value} AS DOUBLE)) FILTER (WHERE {value} IS NOT NULL))"
        total = f"reduce({values}, 0e0, (mas_sum, mas_next) -> mas_sum + mas_next, mas_sum -> mas_sum)"
        return {"sum": total, "avg": f"({total} / {count})", "count": count}[function]

    def compared(self, cell: str, kind: str) -> str:
        if kind == "BLOB":
            return f"CAST(length({cell}) AS VARCHAR) || ' bytes'"
        return f"substr({cell}, 1, {COMPARED_CHARS})" if kind == "VARCHAR" else cell

    def values(self, rows: Sequence[Row], kinds: Sequence[str]) -> str:
        listed = ", ".join(
            f"ROW({', '.join('NULL' if c is None else literal(c) for c in row)})" for row in rows
        )
        cells = [f"c{i}" for i in range(len(kinds))]
        typed = ", ".join(
            f"CAST({cell} AS {_own_name(kind)})" for cell, kind in zip(cells, kinds, strict=True)
        )
        return f"SELECT {typed} FROM (VALUES {listed}) AS mas_values({', '.join(cells)})"

    def typed(self, query: Query, tables: Tables) -> Query:
        """Trino alone will not compare a date with text, so such text gets its type written before it."""
        edits = list(_date_literals(query, tables))
        return Query(query.edited(edits)) if edits else query

    def _respelt(self, node: exp.Expr) -> exp.Expr | str | None:
        if isinstance(node, exp.Extract) and node.name.lower() in _PARTS:
            return _PARTS[node.name.lower()].format(self.sql(node.expression))
        if isinstance(node, exp.Is) and isinstance(node.expression, exp.Boolean):
            return f"coalesce(({self.sql(node.this)}) = {self.sql(node.expression)}, false)"
        if isinstance(node, exp.Anonymous) and node.name.lower() == "make_date":
            parts = (f"CAST({self.sql(part)} AS BIGINT)" for part in node.expressions)
            return f"CAST(format('%04d-%02d-%02d', {', '.join(parts)}) AS DATE)"
        if found := percentile(node):
            share, value = map(self.sql, found)
            ordered = f"array_sort(array_agg(CAST({value} AS DOUBLE)) FILTER (WHERE ({value}) IS NOT NULL))"
            rank = f"(1 + CAST({share} AS DOUBLE) * (cardinality(mas_all) - 1))"
            low, high = (f"mas_all[CAST({end}({rank}) AS BIGINT)]" for end in ("floor", "ceil"))
            between = f"{low} + ({high} - {low}) * ({rank} - floor({rank}))"
            return f"element_at(transform(ARRAY[{ordered}], mas_all -> {between}), 1)"
        return None


def _own_name(kind: str) -> str:
    """For a type of DuckDB's."""
    if kind == "BOOLEAN" or kind.startswith("DECIMAL(") or kind in ("DATE", "TIME", "TIMESTAMP"):
        return kind
    if kind in ("FLOAT", "HUGEINT"):
        return "DOUBLE"
    return kind if is_ordered(kind) and kind != "INTERVAL" else "VARCHAR"


def _date_literals(query: Query, tables: Tables) -> Iterator[Edit]:
    for test in query.tree.find_all(*_COMPARISONS):
        sides = list(test.iter_expressions())
        if not any(_is_time(side, tables) for side in sides):
            continue
        for side in sides:
            index = query.index(side) if side.is_string else None
            if (
                index is not None
                and query.kind(index) is TokenType.STRING
                and (found := _MOMENT.fullmatch(side.name))
            ):
                span = range(index, index + 1)
                yield query.replace(span, f"{'TIMESTAMP' if found[1] else 'DATE'} {query.source(span)}")


def _is_time(node: exp.Expr, tables: Tables) -> bool:
    node = node.unnest()
    if isinstance(node, exp.Cast):
        return node.to.is_type(*exp.DataType.TEMPORAL_TYPES)
    if isinstance(node, exp.Min | exp.Max | exp.TimestampTrunc | exp.DateTrunc):
        return _is_time(node.this, tables)
    place = origin(node, tables)
    return place is not None and place.column.type.startswith(("DATE", "TIMESTAMP"))


TRINO = Trino()
