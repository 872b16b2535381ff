"""The columns that a correction is about, and whether the data still has them."""

import re
from collections.abc import Iterable, Sequence

from mas.memory.corrections.wording import contradict, subject
from mas.messages.corrections import Correction
from mas.messages.data import Catalog, Table, ValueMatch, primary
from mas.words import STOPWORDS, fold, terms

_SET_ASIDE = r"(?<!not )(?<!never )(?<!instead of )(?<!rather than )"
_LOOKS_LIKE_A_NAME = re.compile(r"`([^\W\d][\w .]*)`")


def mentions(text: str, name: str, *, before: str = "") -> bool:
    """Whether prose or code holds the name, with spaces and underscores alike."""
    words = re.findall(r"[^\W_]+", fold(name))
    edge = r"\w" if name.isascii() else "[a-z0-9_]"  # Chinese sets no word apart
    pattern = rf"{before}(?<!{edge}){'[^a-z0-9,.]+'.join(words)}(?!{edge})"
    return bool(words) and re.search(pattern, fold(text)) is not None


def name_of(column: str) -> str:
    return column.partition(".")[2] or column


def in_rule(text: str, tables: Sequence[Table], values: Iterable[ValueMatch] = ()) -> tuple[str, ...]:
    """Those that it names, and those that hold a value that it names."""
    tables, said, defined = primary(tables), set(terms(text)), subject(text)
    named = {table.name for table in tables if set(terms(table.name)) <= said}
    grammar = {term for table in tables for term in terms(table.name)} | defined
    places: dict[str, list[tuple[str, str]]] = {}
    cells = [(m.table, m.column, m.phrase) for m in values if m.exact]
    for table in tables:
        for column in table.columns:
            if terms(column.name) and mentions(text, column.name, before=_SET_ASIDE):
                places.setdefault(fold(column.name), []).append((table.name, column.name))
            if column.type == "VARCHAR":
                cells += [(table.name, column.name, v) for v in column.frequent if mentions(text, v)]
    holders: dict[str, list[tuple[str, str]]] = {}
    for owner, name, value in cells:
        words = set(terms(value)) - grammar
        if any(t.name == owner for t in tables) and any(len(w) > 1 and not w.isdigit() for w in words):
            holders.setdefault(fold(value), []).append((owner, name))
    found = [place for each in places.values() for place in _likeliest(each, named)]
    for value, each in holders.items():
        likely = _likeliest(each, named)
        if value not in STOPWORDS and value not in places and len({name for _, name in likely}) == 1:
            found += likely
    known = {fold(n) for t in tables for n in (t.name, *(c.name for c in t.columns))} | holders.keys()
    unknown = [name for name in _LOOKS_LIKE_A_NAME.findall(text) if fold(name_of(name)) not in known]
    shaped = [name for name in unknown if "_" in name or "." in name]
    return tuple(dict.fromkeys([*(f"{table}.{column}" for table, column in found), *shaped]))


def _likeliest(places: list[tuple[str, str]], named: set[str]) -> list[tuple[str, str]]:
    return [place for place in places if place[0] in named] or places


def in_code(code: str, sources: Sequence[str], tables: Sequence[Table]) -> tuple[str, ...]:
    read = [table for table in tables if table.name in sources]
    return tuple(f"{t.name}.{c.name}" for t in read for c in t.columns if mentions(code, c.name))


def checked(corrections: Iterable[Correction], catalog: Catalog) -> tuple[Correction, ...]:
    """Those that hold for this identity, each with what has gone and what it contradicts."""
    kept: dict[str, Correction] = {}
    for each in corrections:
        if each.identity not in (None, catalog.identity):
            continue
        columns = each.columns or (in_rule(each.text, catalog.tables) if each.kind == "rule" else ())
        gone = tuple(filter(None, (_lacking(column, catalog.tables) for column in columns)))
        if each.inherited and gone:  # it is about another part of the folder
            continue
        now = each.model_copy(update={"columns": columns, "gone": gone})
        kept.pop(now.id, None)
        names = [table.name for table in catalog.tables]
        older = tuple(old.id for old in kept.values() if contradict(old, now, names))
        kept[now.id] = now.model_copy(update={"contradicts": older})
    return tuple(kept.values())


def _lacking(column: str, tables: Sequence[Table]) -> str:
    """Empty if it is there. A table's name may change with its file's, and a family's newest file counts."""
    owner, _, name = column.partition(".") if "." in column else ("", "", column)
    by_name = {table.name.casefold(): table for table in tables}

    def has(table: Table) -> bool:
        return any(_key(each.name) == _key(name) for each in table.columns)

    table = next((t for t in tables if owner in t.members), by_name.get(owner.casefold()))
    if table is None:
        return "" if any(map(has, tables)) else column
    if not has(table):
        return column
    members = [by_name[m.casefold()] for m in table.members if m.casefold() in by_name]
    return f"{members[-1].name}.{name}" if any(map(has, members)) and not has(members[-1]) else ""


def _key(name: str) -> str:
    return re.sub(r"[\s_]+", "_", name.casefold())
