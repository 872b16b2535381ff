"""Finding the cells that a question's words, or a query's literal, refer to."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple

from rapidfuzz import fuzz

from mas.data.discovery.phrase_match import Likeness, Phrase, Question, same_value, scripts, words
from mas.data.errors import EngineError, TimeUp
from mas.data.sql.cursor import Cursor
from mas.data.sql.dialect import DUCKDB, spoken
from mas.data.sql.quoting import literal, quote
from mas.messages.data import Column, Table, ValueMatch, primary
from mas.words import terms

MAX_MATCHES = 20
MAX_CHARS = 200
"""A longer cell is prose, not a name."""
READ_WHOLE = 60_000
"""How many values are compared one by one. The engine sifts the rest."""
_SIFTED = 300
_SMALL_ROWS = 20_000

WholeReader = Callable[[Table, str], list[tuple[Any, ...]]]
"""Runs a query that lists a table's values, and so does not depend on the question."""


class _Hit(NamedTuple):
    phrase: Phrase
    likeness: Likeness
    table: Table
    column: Column
    value: str

    @property
    def exact(self) -> bool:
        return self.likeness <= Likeness.ROMANISED


def match(
    cursor: Cursor, tables: Sequence[Table], text: str, whole: WholeReader | None = None
) -> tuple[ValueMatch, ...]:
    """Best first. When time runs out, the largest tables are the ones left unread."""
    tables = primary(tables)
    names = {name for table in tables for name in (table.name, *(column.name for column in table.columns))}
    question = Question(text, {term for name in names for term in terms(name)})
    hits: list[_Hit] = []
    asked = set(terms(text))
    read_whole = whole or (lambda _, sql: cursor.rows(sql))
    naming = cache(lambda value: tuple(question.naming(value)))  # tables share many values
    with suppress(TimeUp):
        for table, column, value in _candidates(cursor, read_whole, tables, _pattern(question), asked):
            for phrase, likeness in naming(value):
                # One Chinese character is a value only of a category, such as a sex.
                if len(phrase.key) > 1 or phrase.quoted or column.distinct <= 30:
                    hits.append(_Hit(phrase, likeness, table, column, value))

    def rank(hit: _Hit) -> tuple[object, ...]:
        mentioned = len(asked.intersection(terms(f"{hit.table.name} {hit.column.name}")))
        weak = not hit.phrase.named and question.is_schema(hit.phrase.text)
        order = (weak, hit.likeness, not hit.phrase.named, -len(hit.phrase.key), -mentioned)
        return (*order, len(hit.value), hit.table.name, hit.column.name, hit.value)

    return _fairly(sorted(_unexplained(hits, question), key=rank))


def nearest(cursor: Cursor, table: Table, column: Column, text: str) -> list[str]:
    """Up to five values of a text column, the most like `text` first. Other spellings of it lead."""
    if spoken() is DUCKDB:
        plain = DUCKDB.plain
        forms = [f"strip_accents(lower({literal(form)}))" for form in sorted(scripts(text[:MAX_CHARS]))]
        scores = [f"jaro_winkler_similarity({plain}, {f}) + contains({plain}, {f})::INT / 4" for f in forms]
        rows = cursor.rows(
            f"{_values(table, [column])} ORDER BY greatest({', '.join(scores)}) DESC, v LIMIT {_SIFTED}"
        )
    else:
        many = not 0 < column.distinct <= _SIFTED
        pattern = _pattern(Question(f"“{text[:MAX_CHARS]}”", set())) if many else ""
        rows = cursor.rows(_reading(table, [column], pattern))
    key = " ".join(words(text))
    return sorted(
        (value for _, value in rows),
        key=lambda value: (not same_value(text, value), -fuzz.WRatio(key, " ".join(words(value)))),
    )[:5]


def is_listed(table: Table, column: Column) -> bool:
    """The column's profile has all its values, so no query is needed for them."""
    whole = column.distinct == len(column.frequent) and "…" not in "".join(column.frequent)
    return whole and not table.sampled and table.rows <= spoken().profiled_rows


def _candidates(
    cursor: Cursor, read_whole: WholeReader, tables: Sequence[Table], pattern: str, asked: set[str]
) -> Iterator[tuple[Table, Column, str]]:
    texts = [(t, c) for t in tables for c in t.columns if c.type == "VARCHAR" and c.distinct]
    whole, room = set(), READ_WHOLE
    for table, column in sorted(texts, key=lambda pair: pair[1].distinct):
        if (room := room - column.distinct) >= 0:
            whole.add((table.name, column.name))
    to_sift: list[tuple[Table, list[Column]]] = []
    for table in sorted(tables, key=lambda table: table.rows):
        groups: dict[tuple[bool, str], list[Column]] = {}
        for column in table.columns:
            if column.type != "VARCHAR" or not column.distinct:
                continue
            sifted = (table.name, column.name) not in whole
            if is_listed(table, column) and not sifted:
                yield from ((table, column, value) for value in column.frequent)
            elif pattern or not sifted:
                # A small table costs a query, a large one a scan of each column.
                groups.setdefault((sifted, column.name * (table.rows > _SMALL_ROWS)), []).append(column)
        for (sifted, _), columns in sorted(groups.items(), key=lambda group: group[1][0].distinct):
            if sifted:
                to_sift.append((table, columns))
                continue
            with suppress(EngineError):
                for place, value in read_whole(table, _reading(table, columns, "")):
                    yield table, columns[place], value
    # Time or the budget may run out, so the tables that the question names come first.
    for table, columns in sorted(to_sift, key=lambda group: -len(asked.intersection(terms(group[0].name)))):
        with suppress(EngineError):
            for place, value in cursor.rows(_reading(table, columns, pattern)):
                yield table, columns[place], value


def _values(table: Table, columns: Sequence[Column]) -> str:
    """Each value `v`, with the place `i` of its column."""
    texts = [f"{quote(column.name)}::VARCHAR" for column in columns]
    rows = spoken().scan(table.name, *(column.name for column in columns))
    cells = (
        f"SELECT 0 AS i, {texts[0]} AS v FROM {rows}" if len(texts) == 1 else spoken().stacked(texts, rows)
    )
    return f"SELECT DISTINCT i, v FROM ({cells}) AS cells WHERE length(v) <= {MAX_CHARS}"


def _reading(table: Table, columns: Sequence[Column], pattern: str) -> str:
    if not pattern:
        return f"{_values(table, columns)} LIMIT {2 * READ_WHOLE}"  # counts of values may be estimates
    dialect = spoken()
    rest = dialect.without(dialect.plain, literal(f"{pattern}|{dialect.no_letter}"))
    return (
        f"SELECT i, v FROM ({_values(table, columns)}{dialect.fence}) AS found "
        f"WHERE {dialect.matches(dialect.plain, literal(pattern))} "
        f"ORDER BY 1.0 * length({rest}) / length(v), length(v) DESC, v, i LIMIT {_SIFTED}"
    )


def _pattern(question: Question) -> str:
    """Matches the question's words, and their halves, since one slip leaves a half intact."""
    pieces = set()
    for phrase in question.telling:
        for word in {phrase.key, *scripts(_unaccented(phrase.text.lower()))}:
            half = len(word) // 2
            pieces |= {word, word[:half], word[half:]} if half >= 3 else {word}
    return "|".join(map(re.escape, sorted(pieces, key=lambda piece: (-len(piece), piece))))


def _unaccented(text: str) -> str:
    """What the engine's strip_accents gives."""
    letters = (c for c in unicodedata.normalize("NFD", text) if not unicodedata.category(c).startswith("M"))
    return unicodedata.normalize("NFC", "".join(letters))


def _unexplained(hits: Sequence[_Hit], question: Question) -> Iterator[_Hit]:
    """Without the hits on words that a better hit accounts for: `York` in `New York`."""
    best: dict[Phrase, Likeness] = {}
    for hit in hits:
        best[hit.phrase] = min(hit.likeness, best.get(hit.phrase, hit.likeness))
    homes = {(hit.phrase, hit.table.name, hit.column.name) for hit in hits if hit.exact}

    def covered(phrase: Phrase) -> bool:
        for other, likeness in best.items():
            if other is phrase or not set(other.span) & set(phrase.span):
                continue
            if set(phrase.span) < set(other.span):
                # `Ohio River` may be the value `Ohio` and the table `river`.
                rest = other.text.replace(phrase.text, " ")
                apart = best[phrase] is Likeness.SAME and question.is_schema(rest)
                if (likeness <= Likeness.RESPELT or best[phrase] >= Likeness.PART) and not apart:
                    return True
            elif (
                likeness is Likeness.SAME and best[phrase] > likeness and len(other.key) > len(phrase.key) - 3
            ):
                return True
        return False

    kept = {phrase for phrase in best if not covered(phrase)}
    for hit in hits:
        # Beside `Thai`, the same column's `Thai, Vegan` matters to a filter.
        sibling = hit.likeness is Likeness.PART and (hit.phrase, hit.table.name, hit.column.name) in homes
        if hit.phrase in kept and (hit.exact or sibling or hit.likeness == best[hit.phrase]):
            yield hit


def _fairly(ranked: Sequence[_Hit]) -> tuple[ValueMatch, ...]:
    """The best hits, such that a phrase found in many places crowds out no other."""
    counts: Counter[tuple[str, bool]] = Counter()
    turns: dict[tuple[str, str, str], tuple[int, int]] = {}
    for place, hit in enumerate(ranked):
        cell, group = (hit.table.name, hit.column.name, hit.value), (hit.phrase.key, hit.exact)
        if cell not in turns and counts[group] < (8 if hit.exact else 3):
            turns[cell] = counts[group], place
            counts[group] += 1
    chosen = [ranked[place] for place in sorted(place for _, place in sorted(turns.values())[:MAX_MATCHES])]
    return tuple(
        ValueMatch(
            phrase=h.phrase.text, table=h.table.name, column=h.column.name, value=h.value, exact=h.exact
        )
        for h in chosen
    )
