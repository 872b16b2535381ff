"""Rows that a join drops because their key is not in the table that it refers to."""

import re
from collections.abc import Iterator, Mapping

from sqlglot import exp

from mas.data.checks.defects.labels import label_key
from mas.data.checks.defects.subject import MAX_VALUES, Subject, Suspect, is_text, listed, plain, some
from mas.data.sql.quoting import literal
from mas.data.sql.scopes import Origin, origin, sources, twin
from mas.data.sql.syntax import conjuncts, render, spell

_MAX_SHARE = 0.4
"""A join that drops more is taken for a filter, as one with a list of chosen customers is."""
_LEAST_SHARE = 0.01
_MAX_KEYS = 800


def suspects(subject: Subject) -> Iterator[Suspect]:
    for own, other, join in _links(subject):
        if found := _unmatched(subject, own, other, join):
            yield found


def _links(subject: Subject) -> Iterator[tuple[Origin, Origin, exp.Join]]:
    """Each equality between a column of this table and one of another, with the join that it belongs to."""
    tables = subject.probe.tables
    for join in subject.query.tree.find_all(exp.Join):
        select = join.parent
        if not isinstance(select, exp.Select) or join.kind in ("ANTI", "SEMI"):
            continue
        present = sources(select, tables)
        joined = present[(join.index or 0) + 1]
        pairs = []
        for test in conjuncts(
            join.args.get("on") or (None if join.args.get("using") else select.args.get("where"))
        ):
            if isinstance(test, exp.EQ):
                pairs.append((origin(test.this, tables), origin(test.expression, tables)))
        for key in join.args.get("using") or ():
            name = key.name.lower()
            earlier = next((source.columns[name] for source in present if name in source.columns), None)
            pairs.append((earlier, joined.columns.get(name)))
        for pair in pairs:
            for own, other in (pair, pair[::-1]):
                outward = own and other and own.table == subject.table != other.table
                if own and other and outward and any(end in joined.columns.values() for end in pair):
                    yield own, other, join


def _key(text: str) -> str:
    return re.sub(r"(?<![\d.])0+(?=\d)|\.0$", "", label_key(text))


def _is_key(place: Origin) -> bool:
    return place.column.distinct >= 0.95 * (place.table.rows - place.column.nulls)


def _without_match(own: Origin, other: Origin) -> str:
    mine = f"{spell(own.table.name)}.{spell(own.column.name)}"
    theirs = f"mas_other.{spell(other.column.name)}"
    return f"NOT EXISTS (SELECT 1 FROM {spell(other.table.name)} AS mas_other WHERE {theirs} = {mine})"


def _respelled(subject: Subject, own: Origin, other: Origin, lost: Mapping[str, int]) -> Suspect | None:
    """Most of the lost keys are in the other table too, but for case, spaces or leading zeros."""
    known = subject.ask(
        f"SELECT {plain(other.column)} FROM {spell(other.table.name)} GROUP BY 1 LIMIT {5 * MAX_VALUES}"
    )
    spellings = {_key(text): text for (text,) in known if text}
    meant = {text: spellings[_key(text)] for text in list(lost)[:_MAX_KEYS] if _key(text) in spellings}
    if not meant or sum(lost[text] for text in meant) < sum(lost.values()) / 2:
        return None
    name = spell(own.column.name)
    cases = " ".join(f"WHEN {literal(text)} THEN {literal(right)}" for text, right in meant.items())
    return subject.replacing(
        "join",
        own.column,
        f"{name} || '' IN ({listed(meant)})",
        f"CASE {name} || '' {cases} END",
        problem=f"is written otherwise than in {other}, so the join finds no match",
        examples=some([f"{text!r} for {right!r}" for text, right in meant.items()]),
        condition="with those keys matched",
    )


def _is_referred_to(subject: Subject, own: Origin, other: Origin, rows: int) -> bool:
    """Of two tables that each have a key once, the one that more fully holds the other's keys."""
    [(theirs,)] = subject.ask(
        f"SELECT count(*) FROM {spell(other.table.name)} WHERE {_without_match(other, own)}"
    ) or [(0,)]
    if not theirs:
        return own.table.columns[0] == own.column or other.table.columns[0] != other.column
    return bool((theirs, other.table.name) < (rows, own.table.name))


def _unmatched(subject: Subject, own: Origin, other: Origin, join: exp.Join) -> Suspect | None:
    # The table that is referred to has each key once. That some of its rows go unused is no loss.
    if not _is_key(other) or _seeks_unmatched(subject):
        return None
    name, where = spell(own.column.name), _without_match(own, other)
    rows, total, share = subject.share(where, own.column.name)
    if not rows:
        return None
    lost: dict[str, int] = subject.counts(f"CAST({name} AS VARCHAR)", where)
    if is_text(own.column) and lost and (found := _respelled(subject, own, other, lost)):
        return found
    if _is_key(own) and _is_referred_to(subject, own, other, rows):
        return None
    if join.side or rows > _MAX_SHARE * total:
        return None
    outer = twin(join)
    outer.set("kind", None)
    outer.set("side", "RIGHT" if join.this.name.lower() == subject.table.name.lower() else "LEFT")
    keyed = join.args.get("on") or join.args.get("using")
    # With a filter on the other table, nothing says which of the lost rows belong in the answer.
    unknowable = _let_through(subject, outer, other) or not keyed
    if unknowable and rows < _LEAST_SHARE * total:
        return None
    return Suspect(
        kind="join",
        column=own.column.name,
        rows=rows,
        summary=f"In {share}, {name} has no match in {other}, so the join drops the row",
        examples=some([repr(text) for text in lost]) or "it is empty there",
        condition="if those rows all count" if unknowable else "with those rows kept",
        advice="" if unknowable else f"If they belong in the answer, keep them by a {outer.side} JOIN",
        cleaned=render(outer.root()) if keyed else None,
    )


def _seeks_unmatched(subject: Subject) -> bool:
    joins = subject.query.tree.find_all(exp.Join)
    return any(
        join.side and (where := join.parent and join.parent.args.get("where")) and where.find(exp.Is)
        for join in joins
    )


def _let_through(subject: Subject, join: exp.Join, other: Origin) -> bool:
    """Makes each filter on the other table pass a row that has no match there. Whether there was any."""
    changed = False
    for test in list(conjuncts(join.parent.args.get("where") if join.parent else None)):
        places = ((column, origin(column, subject.probe.tables)) for column in test.find_all(exp.Column))
        theirs = [column for column, place in places if place and place.table == other.table]
        if theirs:
            unmatched = exp.Is(this=theirs[0].copy(), expression=exp.Null())
            test.replace(exp.paren(exp.or_(test.copy(), unmatched)))
            changed = True
    return changed
