"""Choosing, by code, the tables and columns that a question is about."""

import math
import re
from bisect import bisect_left, insort
from collections import Counter, defaultdict, deque
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import PurePosixPath

from mas.agents.prompting.sections import identifier, literal, one_line, show_table, take
from mas.messages.data import Column, Table, ValueMatch, primary
from mas.messages.findings import ColumnCard, Grounds, TableCard
from mas.messages.payloads import SchemaSlice
from mas.tools.model import estimate_tokens
from mas.words import clip, fold, terms

_LONGEST_PATH = 3
_MOST_NOTES = 6000
"""Characters."""


_NAMED_MEMBERS = 24
_TITLE = 1.2
_YEAR = re.compile("(?:1[89]|20)[0-9]{2}")
_OUTLINED = 0.4
"""The most of the room that goes to the tables which get only a line."""
_TWINS = 2
"""How many tables with the same columns are profiled."""


def outline(table: Table) -> str:
    line = f"{identifier(table.name)}({', '.join(identifier(column.name) for column in table.columns)})"
    if table.describes:
        return f"{line}: a data dictionary, whose definitions are given with their columns"
    return f"{line}: {clip(one_line(table.notes[0]), 100)}" if table.notes else line


def profile(column: Column, rows: int) -> str:
    parts = [f"in {column.unit}"] if column.unit else []
    listed = column.type in ("VARCHAR", "BOOLEAN") or column.low is None or column.distinct <= 3
    if listed and column.frequent:
        whole = len(column.frequent) >= column.distinct and sum(map(len, column.frequent)) <= 200
        values = ", ".join(literal(clip(v, 48), column.type) for v in column.frequent[: None if whole else 3])
        parts.append(values if whole else f"{column.distinct:,} values, such as {values}")
        if whole and rows - column.nulls > column.distinct > rows * 0.7:
            parts.append("some repeat")
    elif column.low is not None:
        parts.append(f"{literal(column.low, column.type)} to {literal(column.high, column.type)}")
    if column.distinct == rows > 1 and column.type != "DOUBLE":
        parts.append("unique")
    if column.nulls:
        parts.append(f"{column.nulls:,} null")
    return f"[{'; '.join(parts)}]" if parts else ""


def remarks(table: Table) -> Iterator[str]:
    """What the file says about the table, apart from its rows."""
    if table.totals_of:
        yield f"The totals that were set aside from {identifier(table.totals_of)}. Do not add them to it."
    if table.members:
        shown = table.members if len(table.members) <= _NAMED_MEMBERS else table.members[:3]
        names = ", ".join(map(identifier, shown)) + ("" if shown == table.members else " and so on")
        yield f"It holds all the rows of {len(table.members):,} tables ({names}), so they need no UNION."
    if table.notes:
        yield f"The file's titles and notes: {clip(' / '.join(table.notes), _MOST_NOTES)}"


class Index:
    """How well each table and column matches some words."""

    def __init__(self, data: SchemaSlice, words: str, matches: Sequence[ValueMatch] = ()) -> None:
        self._data = data
        self._matches = matches
        self.tables = {table.name: table for table in data.tables}
        self._meanings: defaultdict[tuple[str, str], str] = defaultdict(str)
        for table in data.tables:
            self._meanings.update(
                {(table.name, c.name): c.description for c in table.columns if c.description}
            )
        for note in data.field_notes:
            self._meanings[note.table, note.column] += f" {note.text}"
        self._neighbours: defaultdict[str, list[str]] = defaultdict(list)
        for join in data.joins:
            self._neighbours[join.table].append(join.to_table)
            self._neighbours[join.to_table].append(join.table)
        self._wanted = set(terms(words))
        self._years = list(filter(_YEAR.fullmatch, self._wanted))
        self._primary = primary(data.tables)
        self._shared: dict[str, tuple[set[str], float]] = {}
        self.column_scores: Counter[tuple[str, str]] = Counter()
        self.scores = self._score()

    def _overlap(self, name: str) -> tuple[set[str], float]:
        """The wanted terms in a name, also a run-together one, and how much of the name they are."""
        if name not in self._shared:
            own, folded = set(terms(name)), fold(name)
            inside = {term for term in self._wanted - own if len(term) > 3 and term in folded}
            short = {term for term in self._wanted for part in own if len(part) > 3 and term.startswith(part)}
            hits = (own & self._wanted) | inside | short
            self._shared[name] = hits, min(1.0, len(hits) / max(1, len(own)))
        return self._shared[name]

    def _context(self, table: Table) -> dict[str, float]:
        """The wanted terms in a table's footnotes and, counting for more, in its path and title."""
        found = dict.fromkeys(self._wanted.intersection(terms(" ".join(table.notes[1:]))), 0.4)
        heading = " ".join([str(PurePosixPath(table.source).parent), *table.notes[:1]])
        return found | dict.fromkeys(self._wanted.intersection(terms(heading)), _TITLE)

    def _score(self) -> dict[str, float]:
        evidence: dict[str, dict[str, float]] = {}
        mentioned = set(self._data.mentioned)
        for table in self._primary:
            hits, share = self._overlap(table.name)
            weights = self._context(table) | dict.fromkeys(hits, max(_TITLE, 1 + 3 * share**2))
            if mentioned.intersection((table.name, *table.members)) or table.name in self._data.added:
                weights[f"rule {table.name}"] = 1.5
            chance = max(1.0, len(table.columns) / 12) ** 0.5  # a wide table has part of any word somewhere
            for column in table.columns:
                hits, share = self._overlap(column.name)
                meaning = self._meanings.get((table.name, column.name))
                found = dict.fromkeys(self._wanted.intersection(terms(meaning)) if meaning else (), 0.7)
                found |= dict.fromkeys(hits, 2 if share == 1 else (0.7 + 1.3 * share) / chance)
                found |= {year: 1.5 for year in self._years if _has_year(column, year)}
                if column.name in mentioned:
                    found[f"rule {column.name}"] = 1
                for term, weight in found.items():
                    weights[term] = max(weights.get(term, 0), weight)
                if found:
                    self.column_scores[table.name, column.name] = round(10 * math.fsum(found.values()))
            evidence[table.name] = weights
        for match in self._matches:
            weights = evidence.get(match.table, {})
            weights[f"value {match.phrase}"] = max(
                weights.get(f"value {match.phrase}", 0), 1 + 1.5 * match.exact
            )
            self.column_scores[match.table, match.column] += 30
        # A term that many tables have as strongly says little about any of them.
        strengths: defaultdict[str, list[float]] = defaultdict(list)
        for weights in evidence.values():
            for term, weight in weights.items():
                insort(strengths[term], weight)

        def rarity(term: str, weight: float) -> float:
            as_strong = len(strengths[term]) - bisect_left(strengths[term], weight)
            return math.log(1 + len(evidence) / as_strong)

        return {
            name: math.fsum(weight * rarity(term, weight) for term, weight in weights.items())
            for name, weights in evidence.items()
        }

    def ranked(self) -> list[str]:
        """Every primary table, best first. One that joins a good match, or lies between two, moves up."""
        lifted = {
            name: score
            + 0.5 * max((self.scores.get(other, 0) for other in self._neighbours[name]), default=0)
            for name, score in self.scores.items()
        }
        order = sorted(lifted, key=lambda name: -lifted[name])
        if self._data.kind == "metadata":
            return list(dict.fromkeys([*self._data.added, *order]))
        return list(
            dict.fromkeys([*self.connected([name for name in order if self.scores[name]][:3]), *order])
        )

    def connected(self, names: Sequence[str]) -> list[str]:
        """The tables, with those on the shortest join paths between them."""
        chosen = list(names[:1])
        for name in names[1:]:
            paths = deque([[name]])
            seen = {name}
            while paths and paths[0][-1] not in chosen:
                path = paths.popleft()
                onward = [
                    n for n in self._neighbours[path[-1]] if n not in seen and len(path) <= _LONGEST_PATH
                ]
                seen.update(onward)
                paths.extend([*path, step] for step in sorted(onward, key=lambda n: -self.scores.get(n, 0)))
            chosen += paths[0][:-1] if paths else [name]
        return chosen

    def card(self, name: str, *, note: str = "", detail: int, stress: Collection[str] = ()) -> TableCard:
        """`detail` is how many columns get their profile and meaning. A very wide table loses the rest."""
        table = self.tables[name]
        keys = {j.column for j in self._data.joins if j.table == name}
        keys |= {j.to_column for j in self._data.joins if j.to_table == name}
        order = sorted(
            (column.name for column in table.columns),
            key=lambda c: (
                f"{name}.{c}".casefold() not in stress,
                -self.column_scores[name, c],
                c not in keys,
            ),
        )
        detailed, named = set(order[:detail]), set(order[: max(120, detail)]) | keys
        columns = tuple(
            ColumnCard(
                name=column.name,
                type=column.type,
                meaning=clip(self._meanings[name, column.name].strip(), 600)
                if column.name in detailed
                else "",
                profile=profile(column, table.rows) if column.name in detailed else "",
            )
            for column in table.columns
            if column.name in named
        )
        note = " ".join(filter(None, (note, *remarks(table))))
        if hidden := len(table.columns) - len(columns):
            note = f"{note} {hidden} more columns are not shown.".strip()
        return TableCard(name=name, rows=table.rows, note=note, columns=columns)

    def grounds(
        self,
        names: Sequence[str],
        tokens: int,
        *,
        notes: Mapping[str, str],
        stress: Collection[str] = (),
        brief: Collection[str] = (),
    ) -> Grounds:
        """Cards for as many of `names` as fit, with less detail before any is dropped.

        Tables in `brief` get detail only for the columns that match. The rest are named in the room left.
        """
        ranked = self.ranked()
        aside = [table.name for table in self._data.tables if table.totals_of or table.describes]
        twins = self._twins(names)
        cards: list[TableCard] = []
        for detail in (60, 16, 8, 4):
            details = (
                (n, 0 if n in twins else min(detail, self._hits(n)) if n in brief else detail) for n in names
            )
            made = (self.card(n, note=notes.get(n, ""), detail=own, stress=stress) for n, own in details)
            cards = self._fitting(made, ranked, tokens)
            if len(cards) >= min(len(names), 8):
                break
        chosen = {card.name for card in cards}
        room = tokens - sum(estimate_tokens(show_table(card)) for card in cards)
        # Totals are of use only beside their table.
        others = [*ranked, *(n for n in aside if self.tables[n].totals_of in (None, *chosen))]
        return Grounds(
            tables=tuple(cards),
            joins=tuple(j for j in self._data.joins if j.table in chosen and j.to_table in chosen)[:30],
            join_notes=tuple(take((n for n in self._data.join_notes if _names_two(n, chosen)), 400)),
            values=tuple(match for match in self._matches if match.table in chosen)[:12],
            others=self._others([n for n in others if n not in chosen], min(room, int(tokens * _OUTLINED))),
        )

    def _fitting(self, cards: Iterable[TableCard], ranked: Sequence[str], tokens: int) -> list[TableCard]:
        """The first cards. Past the few best, they leave room for a line about each other table."""
        lines = {name: estimate_tokens(self._line(name)) + 1 for name in ranked}
        fitting: list[TableCard] = []
        room = tokens
        for card in cards:
            lines.pop(card.name, None)
            room -= estimate_tokens(show_table(card))
            kept = min(sum(lines.values()), tokens * (_OUTLINED if len(fitting) > 3 else 0.15))
            if room < kept and fitting:
                break
            fitting.append(card)
        return fitting

    def _twins(self, names: Sequence[str]) -> set[str]:
        """Tables with the very columns of several better ones, and nothing of their own that matches."""
        seen: Counter[frozenset[str]] = Counter()
        twins = set()
        for name in names:
            seen[columns := frozenset(column.name for column in self.tables[name].columns)] += 1
            if seen[columns] > _TWINS and not any(match.table == name for match in self._matches):
                twins.add(name)
        return twins

    def _line(self, name: str) -> str:
        return clip(outline(self.tables[name]), 600)

    def _hits(self, name: str) -> int:
        return sum(self.column_scores[name, column.name] > 0 for column in self.tables[name].columns)

    def _others(self, names: list[str], tokens: int) -> tuple[str, ...]:
        lines = take(map(self._line, names), tokens, at_least_one=False)
        if len(lines) < len(names):
            lines = take(lines, tokens * 3 // 4, at_least_one=False)
            bare = take(map(identifier, names[len(lines) :]), tokens // 4)
            more = len(names) - len(lines) - len(bare)
            lines.append(", ".join(bare) + (f" and {more} more" if more else ""))
        return tuple(lines)


def _has_year(column: Column, year: str) -> bool:
    """Whether a column of years or dates spans this year."""
    low, high = ((end or "").partition("-")[0] for end in (column.low, column.high))
    return bool(_YEAR.fullmatch(low) and _YEAR.fullmatch(high)) and low <= year <= high


def _names_two(note: str, tables: Collection[str]) -> bool:
    return sum(f"{table.casefold()}." in note.casefold() for table in tables) > 1
