"""Filters on values that do not occur, and why a result is empty."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from sqlglot import exp

from mas.data.checks.probes import Probe
from mas.data.discovery import value_search
from mas.data.discovery.phrase_match import same_value
from mas.data.errors import EngineError
from mas.data.sql.quoting import literal, quote
from mas.data.sql.scopes import Origin, origin, reference, sources, standalone, swapped, without
from mas.data.sql.syntax import Query, conjuncts, definition, own, render, spell
from mas.words import clip

_MAX_LITERALS = 30
_AFTER_WHERE = ("group", "having", "qualify", "windows", "order", "limit", "offset", "distinct")


@dataclass(frozen=True)
class Absent:
    """A literal that no cell of the column it is compared with matches."""

    place: Origin
    written: exp.Literal
    near: list[str]
    mended: str | None
    """The query with the column's one other spelling of that value."""

    def describe(self, probe: Probe) -> str:
        said = f"No value of {self.place} matches {clip(render(self.written), 80)}."
        if self.near:
            said += f" Nearest: {', '.join(literal(clip(value, 80)) for value in self.near)}."
        return said + _range(self.place) + ("" if self.mended else elsewhere(probe, self.written, self.place))


def absent(probe: Probe, query: Query) -> Iterator[Absent]:
    for test, side, written in list(_comparisons(query.tree))[:_MAX_LITERALS]:
        column = side
        while isinstance(column, exp.Lower | exp.Upper | exp.Trim):
            column = column.this
        if not (place := origin(column, probe.tables)):
            continue
        cell = side.transform(lambda n: reference("", "v") if isinstance(n, exp.Column) else n)
        operator = test.key if isinstance(test, exp.Like | exp.ILike) else "="
        cells = f"(SELECT {quote(place.column.name)} AS v FROM {quote(place.table.name)}) AS cells"
        if not probe.is_empty(f"SELECT 1 FROM {cells} WHERE {render(cell)} {operator} {render(written)}"):
            continue
        near, mended = [], None
        if place.column.type == "VARCHAR":
            text = written.name if operator == "=" else written.name.strip("%")
            near = value_search.nearest(probe.cursor, place.table, place.column, text)
            same = [value for value in near if same_value(text, value)]
            if len(same) == 1:
                real = {"lower": same[0].lower(), "upper": same[0].upper()}.get(side.key, same[0])
                mended = swapped(written, exp.Literal.string(written.name.replace(text, real)))
        yield Absent(place, written, near, mended if written.name not in near else None)


def elsewhere(probe: Probe, written: exp.Expr, place: Origin) -> str:
    """Which other column has this text, in its table or one that joins it."""
    if not written.is_string:
        return ""
    pairs = [{join.table, join.to_table} for join in probe.joins()]
    names = {place.table.name}.union(*(pair for pair in pairs if place.table.name in pair))
    tables = [probe.tables[name.lower()] for name in sorted(names)]
    text = written.name.strip("%")
    found = [
        f"{spell(match.table)}.{spell(match.column)} has {literal(clip(match.value, 80))}"
        for match in value_search.match(probe.cursor, tables, f"“{text}”")
        if same_value(text, match.value)
        and (match.table, match.column) != (place.table.name, place.column.name)
    ]
    return f" But {' and '.join(found[:2])}." if found else ""


def why_empty(probe: Probe, query: Query) -> Iterator[str]:
    """The step at which no row is left, and the literals that match nothing."""
    missing = list(absent(probe, query))
    yield from (one.describe(probe) for one in missing[:3])
    said = {render(one.written.parent) for one in missing if one.written.parent}
    with suppress(EngineError):
        if (cause := _emptied(probe, query.tree, 0)) and cause[0] not in said:
            yield cause[1]


def _comparisons(tree: exp.Expr) -> Iterator[tuple[exp.Expr, exp.Expr, exp.Literal]]:
    for test in tree.find_all(exp.EQ, exp.NEQ, exp.In, exp.Like, exp.ILike, bfs=False):
        if isinstance(test.parent, exp.Escape):
            continue
        side, others = test.this, test.expressions or [test.expression]
        if isinstance(side, exp.Literal) and isinstance(test, exp.EQ | exp.NEQ):
            side, others = test.expression, [side]
        for other in others:
            # `x <> -1`, `x = 0` and `x = ''` guard against what may not be there.
            guard = other and other.is_number and (isinstance(test, exp.NEQ) or other.name == "0")
            if isinstance(other, exp.Literal) and other.name.strip() and not guard:
                yield test, side, other


def _emptied(probe: Probe, node: exp.Expr, depth: int) -> tuple[str, str] | None:
    """The condition at fault, and a sentence about it."""
    select = node.unnest()
    if isinstance(select, exp.Intersect | exp.Except):
        for side in (select.this, select.expression)[: 1 + isinstance(select, exp.Intersect)]:
            if probe.is_empty(standalone(side, side)):
                return _emptied(probe, side, depth + 1)
        return "", f"{select.key.upper()} leaves no row."
    if not isinstance(select, exp.Select) or depth > 4:
        return None
    rows = without(select, "where", *_AFTER_WHERE)
    rows.set("expressions", [exp.Literal.number(1)])

    def empty(query: exp.Select) -> bool:
        return probe.is_empty(standalone(select, query))

    if empty(rows):
        return _empty_from(probe, select, rows, depth)
    conditions = conjuncts(select.args.get("where"))
    if conditions and empty(rows.where(*conditions)):
        for condition in conditions:
            if empty(rows.where(condition)):
                return render(condition), f"No row passes {_shown(condition)}.{_hint(probe, condition)}"
        count = next(n for n in range(1, len(conditions) + 1) if empty(rows.where(*conditions[:n])))
        earlier = " AND ".join(map(_shown, conditions[: count - 1]))
        return (
            "",
            f"Each filter alone keeps rows, but none with {earlier} passes {_shown(conditions[count - 1])}.",
        )
    later = ["having", "qualify", "offset", "limit"]
    for place, clause in enumerate(later):
        if select.args.get(clause) and empty(without(select, *later[place + 1 :])):
            return "", f"There are rows until {_shown(select.args[clause])}, which leaves none."
    return None


def _empty_from(probe: Probe, select: exp.Select, rows: exp.Select, depth: int) -> tuple[str, str] | None:
    for source in sources(select, probe.tables):
        if source.table and probe.is_empty(f"SELECT 1 FROM {quote(source.table.name)}"):
            return "", f"The table {spell(source.table.name)} has no rows."
        inner = definition(source.node) if isinstance(source.node, exp.Table) else source.node
        if isinstance(inner, exp.CTE | exp.Subquery) and probe.is_empty(standalone(inner.this, inner.this)):
            return _emptied(probe, inner.this, depth + 1)
    joins = select.args.get("joins", [])
    for count, join in enumerate(joins, 1):
        rows.set("joins", [earlier.copy() for earlier in joins[:count]])
        if probe.is_empty(standalone(select, rows)):
            names = [
                source.table.name for source in sources(select, probe.tables)[: count + 1] if source.table
            ]
            known = [
                f"{spell(j.table)}.{spell(j.column)} = {spell(j.to_table)}.{spell(j.to_column)}"
                for j in probe.joins()
                if {j.table, j.to_table} <= set(names) and names[-1] in (j.table, j.to_table)
            ]
            hint = f" Known: {'; '.join(known[:3])}." if known else ""
            return "", f"No rows match in {_shown(join)}.{hint}"
    return None


def _hint(probe: Probe, condition: exp.Expr) -> str:
    inner = condition.this.unnest() if isinstance(condition, exp.Not) else None
    if isinstance(inner, exp.In) and (listed := inner.args.get("query")):
        items = standalone(listed, listed.unnest())
        if probe.rows(f"SELECT 1 FROM ({items}) AS t(v) WHERE v IS NULL LIMIT 1"):
            return " NOT IN is never true when its list holds a NULL: use NOT EXISTS."
    places = [place for column in own(condition, exp.Column) if (place := origin(column, probe.tables))]
    return _range(places[0]) if places else ""


def _range(place: Origin) -> str:
    column = place.column
    if column.nulls == place.table.rows > 0:
        return f" {place} is NULL throughout."
    if column.type == "VARCHAR" or column.low is None:
        return ""
    return f" {place} runs from {column.low} to {column.high}."


def _shown(node: exp.Expr) -> str:
    return f"`{clip(render(node).strip(), 120)}`"
