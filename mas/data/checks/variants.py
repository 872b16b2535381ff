"""A query under rival readings of its question."""

from collections.abc import Iterator
from itertools import chain, islice, zip_longest

from sqlglot import exp

from mas.data.checks.probes import Probe
from mas.data.sql.scopes import order_keys, origin, row_limit, swapped, twin
from mas.data.sql.syntax import Query, Rewrite, aggregates, render
from mas.messages.data import Variant
from mas.words import clip

MAX_VARIANTS = 6
_BOUNDS: dict[type[exp.Expr], tuple[type[exp.Binary], str]] = {
    exp.GT: (exp.GTE, ">= for >"),
    exp.GTE: (exp.GT, "> for >="),
    exp.LT: (exp.LTE, "<= for <"),
    exp.LTE: (exp.LT, "< for <="),
}


def tried(probe: Probe, query: Query, *, only_fair: bool = False) -> Iterator[Variant]:
    """One of each kind before a second of any. A reading holds no literal, which may be a cell's value."""
    tree = query.tree
    # A query can lose these rows without its author having chosen to, whatever the question says.
    fair = [list(kind) for kind in (_ties(tree), _last_days(probe, tree), _unequal_nulls(probe, tree))]
    worded = (_bounds(tree), _counts(tree), _repeats(tree), _joins(tree), _averaged_nulls(probe, tree))
    rivals = filter(None, chain.from_iterable(zip_longest(*fair, *(() if only_fair else worded))))
    for rival in islice(rivals, MAX_VARIANTS):
        if (changes := probe.differs(render(tree), rival.sql)) is not None:
            is_fair = any(rival in kind for kind in fair)
            yield Variant(reading=rival.note, sql=rival.sql, changes_result=changes, fair=is_fair)


def _ties(tree: exp.Expr) -> Iterator[Rewrite]:
    for select in tree.find_all(exp.Select):
        limit, keys = row_limit(select), order_keys(select)
        if limit and keys and not select.args.get("qualify"):
            # A window is computed before DISTINCT, so repeats must not use up ranks.
            rank = exp.Anonymous(this="dense_rank" if select.args.get("distinct") else "rank")
            window = exp.Window(this=rank, order=exp.Order(expressions=keys), over="OVER")
            copy = twin(select)
            copy.set("limit", None)
            copy.set("qualify", exp.Qualify(this=window <= limit))
            yield Rewrite(render(copy.root()), f"the rows that tie at LIMIT {limit} kept")


def _bounds(tree: exp.Expr) -> Iterator[Rewrite]:
    for test in tree.find_all(*_BOUNDS, bfs=False):
        # Between two columns, and against zero, the choice is seldom in doubt.
        if isinstance(test.expression, exp.Column) or test.expression.name == "0":
            continue
        kind, reading = _BOUNDS[type(test)]
        rival = kind(this=test.this.copy(), expression=test.expression.copy())
        yield Rewrite(swapped(test, rival), f"{reading} on {_subject(test.this)}")


def _last_days(probe: Probe, tree: exp.Expr) -> Iterator[Rewrite]:
    for test in tree.find_all(exp.Between, exp.LTE, exp.EQ):
        end = (test.args.get("high") or test.expression).find(exp.Literal)
        place = origin(test.this, probe.tables)
        if place and place.column.type.startswith("TIMESTAMP") and end and len(end.name) == len("2000-01-01"):
            day = exp.cast(test.this, "DATE")
            yield Rewrite(swapped(test.this, day), f"the whole of the last day of {_subject(test.this)}")


def _counts(tree: exp.Expr) -> Iterator[Rewrite]:
    seen = set()
    for call in tree.find_all(exp.Count, bfs=False):
        counted = call.this
        if not isinstance(counted, exp.Column | exp.Distinct) or counted.is_star or call in seen:
            continue
        seen.add(call)
        if isinstance(counted, exp.Distinct):
            rival, reading = counted.expressions[0], "COUNT for COUNT DISTINCT"
        else:
            rival, reading = exp.Distinct(expressions=[counted.copy()]), "COUNT DISTINCT for COUNT"
        copy = tree.copy()
        # The same count in ORDER BY or HAVING must change with it.
        for same in [other for other in copy.find_all(exp.Count) if other == call]:
            same.set("this", rival.copy())
        yield Rewrite(render(copy), f"{reading} of {_subject(counted)}")


def _repeats(tree: exp.Expr) -> Iterator[Rewrite]:
    if isinstance(tree, exp.Select) and tree.args.get("from_") and not aggregates(tree):
        distinct = tree.args.get("distinct")
        if not tree.args.get("group") and not (distinct and distinct.args.get("on")):
            reading = "repeated rows kept" if distinct else "repeated rows dropped by DISTINCT"
            yield Rewrite(render(tree.distinct(distinct=not distinct)), reading)


def _joins(tree: exp.Expr) -> Iterator[Rewrite]:
    for join in tree.find_all(exp.Join):
        keyed = join.args.get("on") or join.args.get("using")
        if keyed and join.side in ("", "LEFT") and join.kind in ("", "INNER", "OUTER"):
            copy = twin(join)
            copy.set("kind", None)
            copy.set("side", None if join.side else "LEFT")
            name = join.this.name or join.this.alias or "a subquery"
            yield Rewrite(
                render(copy.root()), f"rows with no match in {name} {'dropped' if join.side else 'kept'}"
            )


def _averaged_nulls(probe: Probe, tree: exp.Expr) -> Iterator[Rewrite]:
    for call in tree.find_all(exp.Avg):
        if (place := origin(call.this, probe.tables)) and place.column.nulls:
            zeroed = exp.Coalesce(this=call.this.copy(), expressions=[exp.Literal.number(0)])
            yield Rewrite(swapped(call.this, zeroed), f"a missing {place} averaged as zero")


def _unequal_nulls(probe: Probe, tree: exp.Expr) -> Iterator[Rewrite]:
    for test in tree.find_all(exp.NEQ):
        if (place := origin(test.this, probe.tables)) and place.column.nulls:
            rival = exp.NullSafeNEQ(this=test.this.copy(), expression=test.expression.copy())
            yield Rewrite(swapped(test, rival), f"a missing {place} taken as different")


def _subject(node: exp.Expr) -> str:
    named = node.find(exp.Column, exp.Star)
    said = clip(render(named), 60) if named else "a value"
    return f"{node.key.upper()}({said})" if isinstance(node, exp.AggFunc) else said
