"""Finding which columns refer to which, and the way from one table to another.

Values alone prove little, since any two columns of small integers overlap. So names propose a pair,
and the data confirms it.
"""

import re
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import IntEnum

from mas.data.discovery.value_search import is_listed
from mas.data.errors import EngineError, TimeUp
from mas.data.sql.cursor import Cursor
from mas.data.sql.dialect import spoken
from mas.data.sql.quoting import literal, quote
from mas.messages.data import Column, Join, Table
from mas.words import fold, terms

_SAMPLE = 100
_MAX_COLUMNS = 1_500
_MAX_PARENTS = 8
_KEY_SUFFIX = re.compile(r"(?:uuid|id|key|cod|code|no|nr|num|number|ref|fk|编号|编码|代码|号)$")
_NOT_KEYS = re.compile(r"(?:paid|valid|grid|bid|void|liquid|solid|acid|fluid|humid|hybrid|rapid)$")
_GENERIC = {"id", "key", "code", "no", "nr", "num", "number", "index", "rowid", "编号", "序号"}
_MEASURES = set(terms("rank ranking position place total count percent percentage amount value score rate"))
_TABLE_NOISE = {"dim", "fact", "tbl", "tb", "t", "table", "lookup", "ref", "info", "master", "data"}


class _Evidence(IntEnum):
    SAME_LABEL = 0
    """The same name, but not that of a key: two tables of people both have a surname."""
    SAME_NAME = 1
    NAMES_TABLE = 2


@dataclass(frozen=True, eq=False)
class _Field:
    table: Table
    column: Column
    words: tuple[str, ...]
    subject: str
    """What the table is about: `customer` for `dim_customers`."""

    @property
    def name(self) -> str:
        return "".join(self.words)

    @property
    def is_text(self) -> bool:
        return self.column.type == "VARCHAR"

    @property
    def is_first(self) -> bool:
        return self.table.columns[0] is self.column

    @property
    def named_as_key(self) -> bool:
        last = self.words[-1]
        return bool(_KEY_SUFFIX.search(last)) and not _NOT_KEYS.fullmatch(last)

    @property
    def is_position(self) -> bool:
        """A rank, or another count from the top that is not named as a key. Any two lists share those."""
        if self.named_as_key or self.subject.startswith(self.name):
            return False
        if self.is_text:
            return self.words[-1] in _MEASURES and any(value[:1].isdigit() for value in self.column.frequent)
        return self.words[-1] in _MEASURES or self.column.low in ("0", "1")

    @property
    def code(self) -> str:
        """`C-` for values such as C-017, which tell a key even where its name is cryptic."""
        shapes = {re.sub(r"\d+$", "#", value) for value in self.column.frequent[:5]}
        return min(shapes)[:-1] if len(shapes) == 1 and re.fullmatch(r"[A-Za-z]\S*#", min(shapes)) else ""

    @property
    def may_be_unique(self) -> bool:
        # A large table's count of distinct values is an estimate.
        slack = 1 if self.table.rows < 1_000 else 0.6
        return self.column.distinct >= slack * (self.table.rows - self.column.nulls) > 0

    @property
    def claim(self) -> tuple[bool, bool, int, bool, int]:
        """How strongly this table, of several with the same column, is the one that the others refer to."""
        stem = _KEY_SUFFIX.sub("", self.name)
        return (
            stem == self.subject or self.name in _GENERIC,
            bool(stem) and self.subject.startswith(stem),
            self.column.distinct,
            self.is_first,
            -len(self.subject),
        )

    @property
    def rows(self) -> str:
        return spoken().scan(self.table.name, self.column.name)

    @property
    def text(self) -> str:
        column = quote(self.column.name)
        # Ids with gaps are often saved as 1.0, 2.0.
        return f"regexp_replace({column}::VARCHAR, '\\.0$', '')" if self.column.type == "DOUBLE" else column


def discover(cursor: Cursor, tables: Sequence[Table], declared: Sequence[Join]) -> tuple[Join, ...]:
    """The declared joins, then at most one found join for each other column, in the tables' order."""
    fields = list(_fields(tables))
    taken = {(join.table, join.column) for join in declared}
    taken |= {(join.to_table, join.to_column) for join in declared}
    keys = _Keys(field for field in fields if field.may_be_unique)
    proposals = {
        child: parents
        for child in fields
        if (child.table.name, child.column.name) not in taken and (parents := keys.proposed_for(child))
    }
    likeliest = sorted(proposals, key=lambda child: (-proposals[child][0][0], not child.named_as_key))
    found: dict[_Field, _Field] = {}
    overlap = _Overlap(cursor)
    with suppress(TimeUp):
        for child in likeliest[:_MAX_COLUMNS]:
            with suppress(EngineError):
                for evidence, parent in proposals[child]:
                    needed = 0.5 if evidence is _Evidence.NAMES_TABLE or child.is_text else 0.8
                    needed = 0.9 if evidence is _Evidence.SAME_LABEL else needed
                    if found.get(parent) is not child and overlap.share(child, parent) >= needed:
                        found[child] = parent
                        break
    return (*declared, *(_join(child, found[child]) for child in fields if child in found))


def paths(joins: Sequence[Join], starts: Iterable[str], goal: str) -> list[list[Join]]:
    """Up to two shortest ways to `goal`. Each step is turned so that `to_table` is the table it adds."""
    steps: dict[str, list[Join]] = defaultdict(list)
    for join in joins:
        steps[join.table].append(join)
        turned = {"table": join.to_table, "column": join.to_column}
        steps[join.to_table].append(
            join.model_copy(update={**turned, "to_table": join.table, "to_column": join.column})
        )
    ways: dict[str, list[list[Join]]] = {start: [[]] for start in starts}
    queue = deque(ways)
    while queue:
        table = queue.popleft()
        for step in steps[table]:
            if step.to_table not in ways:
                ways[step.to_table] = []
                queue.append(step.to_table)
            known = ways[step.to_table]
            if not known or len(known[0]) == len(ways[table][0]) + 1:
                known += [[*way, step] for way in ways[table]][: 2 - len(known)]
    return ways.get(goal, [])


def _join(child: _Field, parent: _Field) -> Join:
    return Join(
        table=child.table.name,
        column=child.column.name,
        to_table=parent.table.name,
        to_column=parent.column.name,
        declared=False,
    )


def _words(name: str) -> tuple[str, ...]:
    if not name.isascii():
        return tuple(re.findall(r"[^\W_]+", fold(name))) or (name,)
    # A one-letter prefix marks the table, as in `o_custkey` and `c_custkey`.
    return tuple(terms(re.sub(r"^[A-Za-z]_(?=\w{4})", "", name))) or (name.lower(),)


def _fields(tables: Sequence[Table]) -> Iterator[_Field]:
    for table in tables:
        words = _words(table.name.removesuffix("表") or table.name)
        subject = "".join(word for word in words if word not in _TABLE_NOISE) or "".join(words)
        for column in table.columns:
            if column.distinct and re.fullmatch(r"VARCHAR|UUID|DOUBLE|U?[A-Z]*INT(EGER)?", column.type):
                field = _Field(table, column, _words(column.name), subject)
                if column.type != "DOUBLE" or field.named_as_key:
                    yield field


class _Keys:
    """The columns that others may refer to, indexed so that proposing is linear in the columns."""

    def __init__(self, keys: Iterable[_Field]) -> None:
        self._by_name: dict[str, list[_Field]] = defaultdict(list)
        self._by_subject: dict[str, list[_Field]] = defaultdict(list)
        self._by_code: dict[str, list[_Field]] = defaultdict(list)
        for key in sorted(keys, key=lambda key: key.claim, reverse=True):
            if (key.name in _GENERIC and not key.is_text) or key.is_position:
                pass  # every table counts its own rows from 1
            elif key.named_as_key or key.is_first or key.is_text:
                self._by_name[key.name].append(key)
            if key.code and key.is_first:
                self._by_code[key.code].append(key)
            rest = key.name.removeprefix(key.subject)
            if _KEY_SUFFIX.fullmatch(rest) or (key.is_text and (key.is_first or rest in ("", "nam", "名称"))):
                self._by_subject[key.subject].append(key)

    def proposed_for(self, child: _Field) -> list[tuple[_Evidence, _Field]]:
        proposed: dict[_Field, _Evidence] = {}
        tails = ["".join(child.words[i:]) for i in range(len(child.words))]
        for tail in tails:
            # `total_orders` ends in a table's name too, but is a count.
            if child.is_text or child.named_as_key or tail == child.name or child.words[0] in ("link", "fk"):
                for subject in (tail, _KEY_SUFFIX.sub("", tail), *terms(_KEY_SUFFIX.sub("", tail))[:1]):
                    for key in self._by_subject.get(subject, ()):
                        if key.table is not child.table or (tail != child.name and key is not child):
                            proposed.setdefault(key, _Evidence.NAMES_TABLE)
        for tail in tails[: max(1, len(tails) - 1)]:
            for key in self._by_name.get(tail, ())[:_MAX_PARENTS]:
                rival = child.may_be_unique and child.name == key.name
                if key.table is child.table or (rival and child.claim > key.claim):
                    continue
                if key.named_as_key or (key.is_first and tail == child.name):
                    proposed.setdefault(key, _Evidence.SAME_NAME)
                elif not (rival or tail != child.name):
                    proposed.setdefault(key, _Evidence.SAME_LABEL)
        for key in self._by_code.get(child.code, ()) if not child.is_first or not child.may_be_unique else ():
            if key.table is not child.table:
                proposed.setdefault(key, _Evidence.SAME_LABEL)
        return [(evidence, key) for key, evidence in proposed.items()][:_MAX_PARENTS]


class _Overlap:
    def __init__(self, cursor: Cursor) -> None:
        self._cursor = cursor
        self._samples: dict[_Field, list[str]] = {}
        self._unique: dict[_Field, bool] = {}

    def share(self, child: _Field, parent: _Field) -> float:
        """The share of the child's values that the parent has, or 0 if the parent is no key after all."""
        if not self._is_unique(parent) or not (sample := self._sample(child)):
            return 0
        if parent.table.rows <= _SAMPLE:
            return len(set(sample) & set(self._sample(parent))) / len(sample)
        values = ", ".join(map(literal, sample))
        count: int = self._cursor.value(
            f"SELECT count(*) FROM {parent.rows} WHERE {parent.text}::VARCHAR IN ({values})"
        )
        return count / len(sample)

    def _sample(self, field: _Field) -> list[str]:
        if is_listed(field.table, field.column) and field.column.type != "DOUBLE":
            return list(field.column.frequent)
        if field not in self._samples:
            rows = self._cursor.rows(
                f"SELECT v::VARCHAR FROM (SELECT DISTINCT {field.text} AS v FROM {field.rows}) AS cells "
                f"WHERE v IS NOT NULL ORDER BY {spoken().shuffled} LIMIT {_SAMPLE}"
            )
            self._samples[field] = [value for (value,) in rows if len(value) <= 200]
        return self._samples[field]

    def _is_unique(self, field: _Field) -> bool:
        if field not in self._unique:
            column = quote(field.column.name)
            self._unique[field] = field.table.rows < 1_000 or self._cursor.value(
                f"SELECT count(DISTINCT {column}) >= 0.99 * count({column}) FROM {field.rows}"
            )
        return self._unique[field]
