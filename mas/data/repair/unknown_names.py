"""Fixes for a table or a column that is not where a query looks for it."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from rapidfuzz import fuzz
from sqlglot import exp

from mas.data.checks.probes import Probe
from mas.data.discovery import joins
from mas.data.sql.quoting import literal
from mas.data.sql.scopes import Origin, Source, holders, identifier, origin, reference, sources, swapped, twin
from mas.data.sql.syntax import Fix, Script, conjuncts, own, render, spell
from mas.messages.data import Join
from mas.words import fold, terms

_LISTED = 12
_MAX_ADDED = 4


def unknown_table(probe: Probe, script: Script, node: exp.Table) -> Fix:
    names = [table.name for table in probe.tables.values()]
    written = ".".join(part.name for part in node.parts).rsplit("/")[-1]
    same = [name for name in names if _key(name) in map(_key, written.split("."))]
    if len(same) == 1:
        # On the text, since the engine has not yet seen it and the tree would hide its syntax errors.
        first, last = (script.index(part) for part in (node.parts[0], node.parts[-1]))
        table = spell(same[0]) if node.alias else f"{spell(same[0])} AS {spell(node.name)}"
        edit = None if first is None or last is None else script.replace(range(first, last + 1), table)
        return Fix(f"The table is {spell(same[0])}.", edit and script.edited([edit]))
    nearest = sorted(names, key=lambda name: -_likeness(written, name))[:_LISTED]
    advice = f"{'Tables' if len(names) <= _LISTED else 'Nearest tables'}: {', '.join(map(spell, nearest))}."
    if places := [place for place in _places(probe) if _key(place.column.name) == _key(written)]:
        columns = ", ".join(map(str, places[:3]))
        advice = f"It is a column: {columns}. Use that, and take {written} out of FROM and JOIN. {advice}"
    return Fix(advice)


def unknown_column(probe: Probe, column: exp.Column) -> Fix | None:
    if (select := column.parent_select) is None:
        return None
    present = sources(select, probe.tables)
    named = [source for source in present if source.alias.lower() == column.table.lower()]
    named = named or [s for s in present if s.table and _key(s.table.name) == _key(column.table)]
    if fix := _join_key(probe, column, named):
        return fix
    outside = probe.tables.get(column.table.lower()) if not named else None
    if outside:
        wanted = [
            p for p in _places(probe) if p.table is outside and _key(p.column.name) == _key(column.name)
        ]
        if wanted:
            return _joined(probe, column, present, wanted)
    for among, loosely in ((named, False), (named, True), (present, False), (present, True)):
        fits = [(source, name) for source in among for name in _fitting(source, column.name, loosely)]
        options = [reference(source.alias, name) for source, name in fits]
        if len(options) == 1 and not _compared_with_itself(column, options[0]):
            return Fix(f"For {render(column)}, write {render(options[0])}.", swapped(column, options[0]))
        if len(options) > 1:
            return Fix(f"For {render(column)}, write {' or '.join(map(render, options[:4]))}.")
    inside = {source.table.name for source in present if source.table}
    wanted = [
        place
        for place in _places(probe)
        if place.table.name not in inside and _fits(place.column.name, place.table.name, column.name, True)
    ]
    if wanted:
        return _joined(probe, column, present, wanted)
    return _meant_as_text(probe, column) or _nearest(probe, column, named or present, present)


def ambiguous_column(probe: Probe, column: exp.Column) -> Fix | None:
    """Where a join makes the rivals equal, any of them will do."""
    rivals, select = holders(column, probe.tables), column.parent_select
    if select is None or any(join.side in ("RIGHT", "FULL") for join in select.args.get("joins", ())):
        return None
    clauses = [select.args.get("where"), *(join.args.get("on") for join in select.args.get("joins", ()))]
    pairs = [
        {side.table.lower() for side in (test.this, test.expression)}
        for clause in clauses
        for test in conjuncts(clause)
        if isinstance(test, exp.EQ)
        and all(
            isinstance(s, exp.Column) and s.name.lower() == column.name.lower()
            for s in test.iter_expressions()
        )
    ]
    equal = {rivals[0].alias.lower()}
    for _ in rivals:
        equal = equal.union(*(pair for pair in pairs if pair & equal))
    if any(rival.alias.lower() not in equal for rival in rivals):
        return None
    chosen = reference(rivals[0].alias, column.name)
    return Fix(f"The join makes them equal: write {render(chosen)}.", swapped(column, chosen))


def missing_condition(probe: Probe, join: exp.Join) -> Fix | None:
    """For a JOIN without ON."""
    present = sources(join.parent, probe.tables)[: (join.index or 0) + 2]
    known = [link for source in present[:-1] for link in _links(probe, source, present[-1])]
    if len(known) != 1:
        return Fix(f"The JOIN of {present[-1].alias} needs an ON condition.")
    keyed = exp.Join(this=join.this.copy(), side=join.side or None, on=known[0])
    return Fix(f"Join ON {render(known[0])}.", swapped(join, keyed))


def _join_key(probe: Probe, column: exp.Column, named: Sequence[Source]) -> Fix | None:
    """An invented column in an equality between two tables stands for the key that joins them."""
    test = column.parent
    if not isinstance(test, exp.EQ) or len(named) != 1 or column.name.lower() in named[0].columns:
        return None
    other = test.expression if column is test.this else test.this
    present = sources(column.parent_select, probe.tables)
    partners = [
        s for s in present if isinstance(other, exp.Column) and s.alias.lower() == other.table.lower()
    ]
    if len(partners) != 1 or partners[0].node is named[0].node or not (named[0].table and partners[0].table):
        return None
    known = _links(probe, named[0], partners[0])
    if other.name.lower() in partners[0].columns:
        used = render(reference(partners[0].alias, other.name)).lower()
        known = [link for link in known if render(link.expression).lower() == used] or (
            known if isinstance(test.parent, exp.Join) else []
        )
    if len(known) == 1:
        return Fix(f"These tables join ON {render(known[0])}.", swapped(test, known[0]))
    ways = joins.paths(probe.joins(), [partners[0].table.name], named[0].table.name)
    if ways and ways[0] and isinstance(test.parent, exp.Join):
        path = " ".join(map(render, _clauses(ways[0], partners)))
        return Fix(f"From {spell(partners[0].table.name)}, the way is: {path}.")
    return None


def _links(probe: Probe, one: Source, other: Source) -> list[exp.EQ]:
    if not (one.table and other.table):
        return []
    return [
        exp.EQ(this=reference(one.alias, near[1]), expression=reference(other.alias, far[1]))
        for join in probe.joins()
        for ends in [((join.table, join.column), (join.to_table, join.to_column))]
        for near, far in (ends, ends[::-1])
        if (near[0], far[0]) == (one.table.name, other.table.name)
    ]


def _joined(probe: Probe, column: exp.Column, present: Sequence[Source], wanted: Sequence[Origin]) -> Fix:
    """Bring in the table that has the column, if just one is nearest and just one way leads there."""
    starts = [source.table.name for source in present if source.table]
    known = probe.joins()
    ways = [(place, way) for place in wanted[:20] for way in joins.paths(known, starts, place.table.name)]
    ways.sort(key=lambda pair: len(pair[1]))
    if not ways:
        return Fix(f"{', '.join(map(str, wanted[:4]))}: not among the columns that this SELECT reads.")
    options = [f"{place} needs {' '.join(map(render, _clauses(way, present)))}" for place, way in ways[:2]]
    place, way = ways[0]
    if len(ways) > 1 and len(ways[1][1]) == len(way):
        return Fix("; ".join(options) + ".")
    aliases = {source.alias.lower() for source in present}
    clashes = starts.count(way[0].table) > 1 or any(step.to_table.lower() in aliases for step in way)
    if clashes or len(way) > _MAX_ADDED:
        return Fix(options[0] + ".")
    copy = twin(column)
    select = copy.parent_select
    assert select is not None
    outputs = {item.alias.lower() for item in select.expressions}
    # The new tables may have columns of the same names as those already used.
    for other in own(select, exp.Column):
        found = holders(other, probe.tables)
        if len(found) == 1 and not other.table and other.name.lower() not in outputs:
            other.set("table", identifier(found[0].alias))
    copy.replace(reference(place.table.name, place.column.name))
    select.set("joins", [*select.args.get("joins", ()), *_clauses(way, present)])
    return Fix(options[0] + ".", render(select.root()))


def _clauses(way: Sequence[Join], present: Sequence[Source]) -> list[exp.Join]:
    aliases = {source.table.name: source.alias for source in present if source.table}
    return [
        exp.Join(
            this=exp.Table(this=identifier(step.to_table)),
            on=reference(aliases.get(step.table, step.table), step.column).eq(
                reference(step.to_table, step.to_column)
            ),
        )
        for step in way
    ]


def _meant_as_text(probe: Probe, column: exp.Column) -> Fix | None:
    test = column.parent
    if column.table or not isinstance(test, exp.EQ | exp.NEQ | exp.In | exp.Like | exp.ILike):
        return None
    place = origin(test.this, probe.tables)
    if not column.this.quoted or not place or place.column.type != "VARCHAR":
        return None
    advice = f"Double quotes name a column. For text, write {literal(column.name)}."
    return Fix(advice, swapped(column, exp.Literal.string(column.name)))


def _nearest(probe: Probe, column: exp.Column, named: Sequence[Source], present: Sequence[Source]) -> Fix:
    def closest(names: Iterable[str]) -> list[str]:
        return sorted(names, key=lambda name: -_likeness(column.name, name))

    said = []
    for source in (source for source in named[:4] if source.columns):
        names = closest(_spelt(source))
        more = f" and {len(names) - _LISTED} more" if len(names) > _LISTED else ""
        said.append(f"{source.alias or 'The subquery'} has {', '.join(map(spell, names[:_LISTED]))}{more}.")
    here = max((_likeness(column.name, name) for source in named for name in _spelt(source)), default=0)
    best = max(_places(probe), key=lambda place: _likeness(column.name, place.column.name), default=None)
    if best and _likeness(column.name, best.column.name) > max(here, 70):
        read = any(source.table is best.table for source in present)
        said.append(
            f"Nearest: {best}." if read else f"Nearest: {_joined(probe, column, present, [best]).advice}"
        )
    return Fix(" ".join(said))


def _compared_with_itself(column: exp.Column, new: exp.Column) -> bool:
    test = column.parent
    return isinstance(test, exp.EQ) and render(new).lower() in (
        render(s).lower() for s in test.iter_expressions()
    )


def _places(probe: Probe) -> list[Origin]:
    return [Origin(table, column) for table in probe.tables.values() for column in table.columns]


def _spelt(source: Source) -> list[str]:
    return [column.name for column in source.table.columns] if source.table else list(source.columns)


def _fitting(source: Source, written: str, loosely: bool) -> list[str]:
    owner = source.table.name if source.table else ""
    return [name for name in _spelt(source) if _fits(name, owner, written, loosely)]


def _fits(name: str, table: str, written: str, loosely: bool) -> bool:
    """Loosely, `unit_price` is `Unit Price`, and in `customers`, `customer_name` is `name`."""
    if not loosely:
        return name.lower() == written.lower()
    real, wanted = _key(name), _key(written)
    return wanted in (real, _key(table) + real) or real == _key(table) + wanted


@lru_cache(maxsize=50_000)
def _key(name: str) -> str:
    # `terms` drops small words, which tell `from_city` from `to_city`.
    parts = re.findall(r"[^\W_]+", fold(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)))
    return "".join("".join(terms(part)) or part if part.isascii() else part for part in parts) or name


def _likeness(written: str, name: str) -> float:
    ours, theirs = (fold(text).replace("_", " ") for text in (written, name))
    return max(fuzz.ratio(ours, theirs), 0.9 * fuzz.token_set_ratio(ours, theirs))
