"""Aggregates over rows that a join has repeated."""

from collections.abc import Iterator

from sqlglot import exp

from mas.data.checks.probes import Probe
from mas.data.sql.dialect import spoken
from mas.data.sql.scopes import Source, holders, identifier, reference, sources, standalone, twin, without
from mas.data.sql.syntax import aggregates, own, render, spell
from mas.messages.data import Flaw


def flaws(probe: Probe, select: exp.Select) -> Iterator[Flaw]:
    """A repeat alone is only suspect, since summing a product's price over its sales is right.

    It is certain when no reading needs it: two joins multiply each other, so that every table's rows
    repeat, or one SELECT sums both a table and the table that repeats it.
    """
    if not select.args.get("joins") or not _measures(probe, select):
        return
    present = sources(select, probe.tables)
    numbered = _numbered(select, present)
    tests = [
        test.format(render(_row(place)))
        for test in (
            "count({0}) > count(DISTINCT {0})",
            "count({0}) = count(DISTINCT {0}) AND count({0}) > 0",
        )
        for place in range(len(present))
    ]
    groups = without(numbered, "order", "limit", "offset", "distinct")
    groups = groups.select(*(f"{test} AS mas_{i}" for i, test in enumerate(tests)), dialect=spoken().parser)
    anywhere = ", ".join(f"bool_or(mas_{i})" for i in range(len(tests)))
    if not (found := probe.rows(f"SELECT {anywhere} FROM ({standalone(select, groups)}) AS mas_groups")):
        return
    repeated, filled = found[0][: len(present)], found[0][len(present) :]
    single = {place for place in range(len(present)) if filled[place] and not repeated[place]}
    measures = _measures(probe, select)
    mixed = any(isinstance(call, exp.Sum) and place in single for call, place in measures.values())
    for place in sorted({place for _, place in measures.values() if repeated[place]}):
        # COUNT(parent.id) is a common way to count the joined rows.
        calls = {
            index: call
            for index, (call, owner) in measures.items()
            if owner == place and not (single and isinstance(call, exp.Count))
        }
        once = twin(numbered)
        for index, call in enumerate(aggregates(once)):
            if index in calls:
                call.replace(_each_once(call, _row(place)))
        if calls and probe.differs(render(select.root()), render(once.root())):
            first = next(iter(calls.values()))
            table = present[place].table
            name = table.name if table else present[place].alias
            yield Flaw(
                kind="fan_out",
                certain=not single or (mixed and isinstance(first, exp.Sum)),
                summary=f"A join repeats rows of {spell(name)} before {first.key.upper()} takes them.",
                evidence=f"{render(first)} gives another result when each row of {spell(name)} counts once. "
                "If it should, aggregate before joining, or filter with EXISTS or IN.",
            )


def _measures(probe: Probe, select: exp.Select) -> dict[int, tuple[exp.Expr, int]]:
    """The aggregates that repeats would change and that read one source, with that source's place."""
    nodes = [id(source.node) for source in sources(select, probe.tables)]
    found = {}
    for index, call in enumerate(aggregates(select)):
        if (
            type(call) not in (exp.Sum, exp.Avg, exp.Count)
            or isinstance(call.this, exp.Distinct)
            or isinstance(call.parent, exp.Filter)
        ):
            continue
        columns = own(call, exp.Column)
        owners = {id(source.node) for column in columns for source in holders(column, probe.tables)}
        # SUM(CASE WHEN ... THEN 1 END) counts the joined rows, as COUNT(*) does.
        counting = isinstance(call.this, exp.Case | exp.If | exp.Predicate)
        if len(owners) == 1 and owners <= set(nodes) and not counting:
            found[index] = call, nodes.index(owners.pop())
    return found


def _row(place: int) -> exp.Column:
    return reference("", f"mas_row_{place}")


def _numbered(select: exp.Select, present: list[Source]) -> exp.Select:
    """The SELECT, in a copy of its query, with a number on each row of each source."""
    copy = twin(select)
    for place, (item, source) in enumerate(
        zip([copy.args["from_"], *copy.args["joins"]], present, strict=True)
    ):
        # Not a star, which would take in columns that cannot be read.
        columns: list[exp.Expr] = [exp.Star()]
        if source.table:
            columns = [reference("", column.name) for column in source.table.columns]
        rows = exp.select(*columns, f"row_number() OVER () AS {_row(place).name}").from_(item.this.copy())
        item.set("this", rows.subquery(identifier(source.alias or f"mas_source_{place}")))
    return copy


def _each_once(call: exp.Expr, row: exp.Column) -> exp.Expr:
    # As text, since sqlglot would respell the list functions.
    return exp.Var(this=spoken().each_once(call.key, render(row), render(call.this)))
