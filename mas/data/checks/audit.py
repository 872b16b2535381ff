"""Faults in a query that runs. One is certain only if mending it is shown to change the result."""

from collections.abc import Iterator

from sqlglot import exp

from mas.data.checks import fanout, filters
from mas.data.checks.constants import is_constant_query
from mas.data.checks.probes import Probe
from mas.data.sql.dialect import spoken
from mas.data.sql.scopes import order_keys, origin, row_limit, standalone, swapped, twin, without
from mas.data.sql.syntax import Query, aggregates, own, render
from mas.messages.data import Flaw
from mas.words import clip

_LOOK_PAST = 50
_MAX_LIMIT = 10_000


def flaws(probe: Probe, query: Query, read: tuple[str, ...]) -> Iterator[Flaw]:
    if not read or is_constant_query(query.tree):
        summary = "No value in the result comes from a table." if read else "The query reads no table."
        evidence = "Compute the answer from the tables instead of writing it into the query."
        yield Flaw(kind="no_source", certain=True, summary=summary, evidence=evidence)
        return
    yield from _absent_values(probe, query)
    for select in query.tree.find_all(exp.Select):
        yield from _cut_tie(probe, select)
        yield from _distinct(probe, select)
        yield from fanout.flaws(probe, select)


def _absent_values(probe: Probe, query: Query) -> Iterator[Flaw]:
    for absent in filters.absent(probe, query):
        changes = absent.mended and probe.differs(render(query.tree), absent.mended)
        # If the real spelling changes nothing, the query allows for it already.
        if changes is not False:
            effect = " The first of these gives another result." if changes else ""
            yield Flaw(
                kind="absent_value",
                certain=bool(changes),
                summary=f"A filter on {absent.place} uses a value that does not occur there.",
                evidence=absent.describe(probe) + effect,
            )


def _cut_tie(probe: Probe, select: exp.Select) -> Iterator[Flaw]:
    limit = row_limit(select)
    if not limit or limit > _MAX_LIMIT or select.find_ancestor(exp.Exists):
        return
    keys = order_keys(select)
    if select.args.get("order") and not keys:
        return
    longer = select.select(*(key.this for key in keys)).limit(limit + _LOOK_PAST)
    rows = probe.rows(standalone(select, longer)) or []
    if len(rows) <= limit:
        return
    width = len(rows[0]) - len(keys)
    last = rows[limit - 1][width:]
    tied = [repr(row[:width]) for row in rows if row[width:] == last]
    if rows[limit][width:] != last or len(set(tied)) == 1:
        return
    count = f"At least {len(tied)} rows" if rows[-1][width:] == last else f"{len(tied)} rows"
    if not keys:
        summary = f"LIMIT {limit} without ORDER BY keeps arbitrary rows."
        evidence = f"{count} qualify. Order them, or drop the LIMIT."
    else:
        summary = f"LIMIT {limit} cuts through rows that tie."
        order = ", ".join(map(render, keys))
        evidence = (
            f"{count} tie at {clip(', '.join(map(str, last)), 80)}. To keep them all, "
            f"{spoken().keeping_ties.format(order=order, limit=limit)}."
        )
    # Who asks for the top five usually wants five rows; who asks for the best wants all that are.
    certain = bool(keys) and limit == 1 and _is_outermost(select)
    yield Flaw(kind="cut_tie", certain=certain, summary=summary, evidence=evidence)


def _is_outermost(select: exp.Select) -> bool:
    """Also when all that is around it picks columns, as the output guard does."""
    outer = select.parent_select
    if outer is None:
        return select.parent is None
    clauses = {name for name, value in outer.args.items() if value}
    wraps = clauses == {"expressions", "from_"} and outer.args["from_"].this.this is select
    return wraps and outer.parent is None and not aggregates(outer)


def _distinct(probe: Probe, select: exp.Select) -> Iterator[Flaw]:
    whole = render(select.root())
    for call in aggregates(select):
        if isinstance(call, exp.Sum | exp.Avg) and isinstance(call.this, exp.Distinct):
            # Over a join it may be undoing repeats, if by luck: the plain sum would be no better.
            alone = not select.args.get("joins")
            if probe.differs(whole, swapped(call.this, call.this.expressions[0])):
                yield Flaw(
                    kind="distinct",
                    certain=alone,
                    summary=f"{call.key.upper()}(DISTINCT) merges equal values of different rows.",
                    evidence=f"{render(call)} gives another result without DISTINCT.",
                )
    distinct = select.args.get("distinct")
    if not distinct or distinct.args.get("on") or aggregates(select):
        return
    places = [origin(column, probe.tables) for item in select.expressions for column in own(item, exp.Column)]
    if places and all(
        place and place.column.type.startswith(("DOUBLE", "FLOAT", "DECIMAL")) for place in places
    ):
        plain = twin(select)
        plain.set("distinct", None)
        if probe.differs(whole, render(plain.root())):
            counts = [standalone(select, form) for form in (without(select, "distinct"), select)]
            [(before, after)] = probe.rows(
                f"SELECT {', '.join(f'(SELECT count(*) FROM ({sql}) AS t)' for sql in counts)}"
            ) or [("some", "fewer")]
            yield Flaw(
                kind="distinct",
                certain=False,
                summary=f"DISTINCT merges equal amounts of {places[0]} from different rows.",
                evidence=f"It turns {before} rows into {after}. Drop it unless each amount is wanted once.",
            )
