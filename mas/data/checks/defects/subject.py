"""One table as a query uses it: what it holds, and the same query over a cleaned view of it."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from sqlglot import exp

from mas.data.checks.defects.usage import ColumnUse, TableUse
from mas.data.checks.probes import Probe
from mas.data.sql.dialect import spoken
from mas.data.sql.quoting import literal
from mas.data.sql.syntax import Query, spell
from mas.data.sql.views import over_views
from mas.messages.data import Column
from mas.messages.defects import DefectKind
from mas.words import clip, terms

MAX_VALUES = 20_000
_SAMPLE_ROWS = 3000
_SAMPLE_COLUMNS = 40
_NUMBERS = ("TINYINT", "SMALLINT", "INTEGER", "BIGINT", "HUGEINT", "FLOAT", "DOUBLE", "DECIMAL")


class Words:
    """Words that say what a column holds, wherever they stand in its name."""

    def __init__(self, words: str) -> None:
        self._stems = frozenset(stem for word in words.split() for stem in terms(word))

    def name(self, column: Column) -> bool:
        return not self._stems.isdisjoint(terms(column.name))


IDENTIFIERS = Words("id key uuid guid code zip zipcode postcode phone sku ref index idx fips isbn unnamed")


@dataclass(frozen=True)
class Suspect:
    """A defect in a table, which may or may not bear on the answer."""

    kind: DefectKind
    column: str
    rows: int
    summary: str
    """A sentence without its full stop, and with no cell's value."""
    examples: str
    condition: str
    advice: str
    cleaned: str | None
    """The query without the defect. None where the data cannot say what that would be."""
    bypassed: str | None = None
    """The query without the suspect rows. If that changes nothing, the query leaves them out itself."""


def is_number(column: Column) -> bool:
    return column.type.removeprefix("U").startswith(_NUMBERS) and not column.type.endswith("]")


def is_text(column: Column) -> bool:
    return column.type == "VARCHAR"


def is_date(column: Column) -> bool:
    return column.type.startswith(("DATE", "TIMESTAMP")) and not column.type.endswith("]")


def plain(column: Column) -> str:
    """SQL for the column as a float or as text, which every engine hands over alike. A time is its day."""
    if is_number(column):
        return f"CAST({spell(column.name)} AS DOUBLE PRECISION)"
    if is_date(column):
        return f"CAST(CAST({spell(column.name)} AS DATE) AS VARCHAR)"
    return f"CAST({spell(column.name)} AS VARCHAR)"


def number(value: float) -> str:
    return repr(value).removesuffix(".0")


def listed(values: Iterable[str | float]) -> str:
    return ", ".join(literal(value) if isinstance(value, str) else number(value) for value in values)


def some(examples: Sequence[str]) -> str:
    shown = ", ".join(clip(example, 90) for example in examples[:3])
    return f"{shown} and {len(examples) - 3:,} more" if len(examples) > 3 else shown


class Subject:
    def __init__(self, probe: Probe, query: Query, use: TableUse, *, whole: bool) -> None:
        """`whole` is false if the table has columns that this reader may not see."""
        self.probe = probe
        self.query = query
        self.use = use
        self.table = use.table
        self.name = spell(use.table.name)
        self.whole = whole
        self.used = [column for column in self.table.columns if column.name.lower() in use.columns]
        self._answers: dict[str, list[tuple[Any, ...]]] = {}

    def use_of(self, column: Column) -> ColumnUse:
        return self.use.columns.get(column.name.lower(), ColumnUse())

    def ask(self, sql: str) -> list[tuple[Any, ...]]:
        if sql not in self._answers:
            self._answers[sql] = self.probe.rows(sql) or []
        return self._answers[sql]

    def counts(self, value: str, where: str = "TRUE") -> dict[Any, int]:
        """How often each value occurs. Of very many values, the commonest and a sample of the rest."""
        values = f"SELECT {value} AS v FROM {self.name} WHERE {where}"
        return dict(
            self.ask(
                f"SELECT v, count(*) FROM ({values}) AS mas_values WHERE v IS NOT NULL "
                f"GROUP BY v ORDER BY count(*) DESC, {spoken().shuffled} LIMIT {MAX_VALUES}"
            )
        )

    @cached_property
    def sample(self) -> dict[Column, list[Any]]:
        """Rows from all over the table, column by column."""
        kinds = (is_number, is_text, is_date)
        columns = [c for c in dict.fromkeys((*self.used, *self.table.columns)) if any(k(c) for k in kinds)]
        columns = sorted(columns[:_SAMPLE_COLUMNS], key=self.table.columns.index)
        names = ", ".join(f"c{index}" for index in range(len(columns)))
        values = ", ".join(f"{plain(column)} AS c{index}" for index, column in enumerate(columns))
        # An odd step does not fall in with rows that alternate. GROUP BY keeps the rule on listing rows.
        rows = self.ask(
            f"SELECT {names} FROM (SELECT {values}, row_number() OVER () AS n FROM {self.name}) AS mas_rows "
            f"WHERE n % {self.table.rows // _SAMPLE_ROWS | 1} = 0 GROUP BY n, {names} "
            f"ORDER BY n LIMIT {2 * _SAMPLE_ROWS}"
        )
        return {column: [row[index] for row in rows] for index, column in enumerate(columns)}

    def explains(self, flagged: Sequence[bool | None]) -> Column | None:
        """A column of labels that tells the flagged rows of the sample from the rest, as a type does."""
        for column, labels in self.sample.items():
            if is_text(column) and column.distinct <= len(labels) / 4:
                groups: dict[Any, list[bool]] = defaultdict(list)
                for label, flag in zip(labels, flagged, strict=False):
                    if flag is not None:
                        groups[label].append(flag)
                told = sum(sum(g) for g in groups.values() if sum(g) >= max(2, 0.9 * len(g)))
                if told and told >= 0.9 * flagged.count(True):
                    return column
        return None

    def scope(self, *apart_from: str) -> str:
        """The rows that the query can reach, whatever they hold in these columns."""
        names = {name.lower() for name in apart_from}
        places = [[f"({f.sql})" for f in place if not f.columns & names] for place in self.use.filters]
        return f"({' OR '.join(' AND '.join(place) for place in places)})" if all(places) else "TRUE"

    def share(self, where: str, *columns: str) -> tuple[int, int, str]:
        """How many rows within reach meet the condition, of how many, and that in words."""
        scope = self.scope(*columns)
        [(rows, total)] = self.ask(
            f"SELECT count(CASE WHEN {where} THEN 1 END), count(*) FROM {self.name} WHERE {scope}"
        ) or [(0, 0)]
        return rows, total, self.among(rows, total, scope)

    def among(self, rows: int, total: int, scope: str) -> str:
        chosen = "" if scope == "TRUE" else " that the query selects"
        return f"{rows:,} of the {total:,} rows of {self.name}{chosen}"

    def replacing(
        self,
        kind: DefectKind,
        column: Column,
        where: str,
        value: str,
        *,
        problem: str,
        examples: str,
        condition: str,
    ) -> Suspect:
        """A defect that is mended by reading `value` for the column in some rows."""
        name = spell(column.name)
        rows, _, share = self.share(where, column.name)
        mended = f"CASE WHEN {where} THEN {value} ELSE {name} END"
        guarded = kind != "cast" and {"measured", "filtered"} <= self.use_of(column).purposes
        return Suspect(
            kind=kind,
            column=column.name,
            rows=rows,
            summary=f"In {share}, {name} {problem}",
            examples=examples,
            condition=condition,
            advice=f"In place of {name}, read {mended}",
            cleaned=self.over(self.view({column.name: mended})),
            bypassed=self.over(self.view(without=where)) if guarded else None,
        )

    def view(self, changes: Mapping[str, str] | None = None, *, without: str = "") -> str:
        changes = changes or {}
        outputs = ", ".join(
            f"{changes[name]} AS {spell(name)}" if name in changes else spell(name) for name in self._needed
        )
        where = f" WHERE ({without}) IS NOT TRUE" if without else ""
        return f"SELECT {outputs} FROM {self.name}{where}"

    def over(self, view: str) -> str:
        """The code that is checked, reading `view` wherever it reads the table."""
        return over_views(self.query, {self.table.name: view})

    @cached_property
    def _needed(self) -> Collection[str]:
        tree = self.query.tree
        every = [column.name for column in self.table.columns]
        unnamed = (
            any(not isinstance(star.parent, exp.Count) for star in tree.find_all(exp.Star))
            or tree.find(exp.Columns, exp.PositionalColumn, exp.Pivot)
            or any(join.method for join in tree.find_all(exp.Join))
            or any(node.alias_column_names for node in self.use.nodes)
        )
        named = {name.name.lower() for name in tree.find_all(exp.Identifier)}
        return every if unnamed else [name for name in every if name.lower() in named] or every[:1]
