"""Which tables are pieces of one table: a month each, a state each, a sheet each, a partition each.

Equal columns prove little, since colours and sizes both have an id and a name. So the names of the
files, their place and their titles must agree too.
"""

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePath, PurePosixPath
from typing import TypeVar
from urllib.parse import unquote

from mas.data.load import formats
from mas.data.load.entries import Entry
from mas.data.load.listing import DataFile
from mas.data.load.manifest import Part
from mas.data.sources import column_key
from mas.words import fold, terms

T = TypeVar("T")

_MONTHS = (
    "jan(?:uary|uar)?|feb(?:ruary|ruar)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    "|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?"
)
_SERIAL = re.compile(
    rf"(?i)[0-9a-f]{{8}}(?:-?[0-9a-f]{{4}}){{3}}-?[0-9a-f]{{12}}"
    rf"|(?<![a-z])(?:{_MONTHS})(?![a-z])|(?:(?<![a-z])(?:q|h|w|wk|fy))?[0-9]+[年月日]?"
)
_VERSION = re.compile(
    r"(?i)(?<![a-z])(?:(?:v|ver|version|rev)[ _.]?[0-9]+|copy|old|backup|bak|final|draft|raw|clean(?:ed)?"
    r"|fixed|corrected|revised|updated|orig(?:inal)?|sample|before|after)(?![a-z])|\([0-9]+\)$"
)
_LOOKUP_COLUMN = re.compile(r"(?:id|key|code|name|label|title|value|description|column_[0-9]+)")
_WORD = re.compile(r"[^\W_]+")
_ANY_FOLDER = {
    "csv",
    "csvs",
    "json",
    "parquet",
    "excel",
    "data",
    "files",
    "tables",
    "input",
    "raw",
    "context",
}
_EXHIBIT = re.compile(r"(?:^| )(?:table|tab|tabelle|sheet|fig|figure|chart|exhibit|annex|appendix) #")
_MANY = 10
_EDGE = " _-.,()"


@dataclass(frozen=True, eq=False)
class Found:
    """A table of a file."""

    file: DataFile
    entry: Entry
    place: int
    """Among the file's tables."""
    name: str
    """The one that it gets unless another table wants it too."""

    @property
    def part(self) -> Part:
        return self.entry.manifest.parts[self.place]

    @cached_property
    def columns(self) -> frozenset[str]:
        return frozenset(column_key(column.name) for column in self.part.columns)

    @cached_property
    def path(self) -> PurePosixPath:
        return PurePosixPath(self.file.source)

    @cached_property
    def stem(self) -> str:
        return self.part.name or formats.stem(self.path)

    @cached_property
    def partition(self) -> dict[str, str | None]:
        """The keys of a path such as `year=2024/region=EU`."""
        pairs = (unquote(folder).partition("=") for folder in self.path.parent.parts if "=" in folder[1:])
        return {key: None if value == "__HIVE_DEFAULT_PARTITION__" else value for key, _, value in pairs}

    @cached_property
    def home(self) -> tuple[str, ...]:
        """Its folder, apart from partitions and from folders such as `2024` or `01`."""
        parts = self.path.parent.parts
        return tuple(p for p in parts if "=" not in p[1:] and name_pattern(p.removesuffix(".zip")) != "#")


@dataclass(frozen=True)
class Family:
    name: str
    members: tuple[Found, ...]

    @cached_property
    def folder(self) -> PurePosixPath:
        return PurePosixPath(*_shared_start([member.path.parent.parts for member in self.members]))

    @property
    def source(self) -> str:
        """A pattern for the members' files, such as `sales_2024-*.csv`."""
        names = sorted({member.file.source for member in self.members})
        if len(names) == 1:
            return names[0]
        start = re.sub(r"[^\W_]+$", "", "".join(_shared_start(names)))
        suffixes = {member.path.suffix for member in self.members}
        return f"{start}*{suffixes.pop() if len(suffixes) == 1 else ''}"


def families(tables: Sequence[Found], root: str) -> list[Family]:
    """`root` is the name of the folder that was loaded. No table is in two families."""
    candidates = [table for table in tables if table.file.kind != "database"]
    found: list[Family] = []
    for rule in (_sheets, _partitioned, _numbered, _named, _in_sibling_folders):
        taken = {member for family in found for member in family.members}
        for members in rule([table for table in candidates if table not in taken], tables):
            found.append(Family(_name(members, root, by_folder=rule is _partitioned), tuple(members)))
    return found


def _sheets(free: Sequence[Found], _: Sequence[Found]) -> Iterator[list[Found]]:
    """The sheets of a workbook, and of the workbooks that are named like it."""
    sheets = [table for table in free if table.file.kind == "workbook" and table.part.section]
    for book in _by(sheets, lambda table: (table.home, name_pattern(table.stem))):
        for alike in _alike(_current(book, lambda table: table.part.section or ""), 0.75):
            names = {table.part.section or "" for table in alike}
            serial = len(set(map(name_pattern, names))) == 1
            if len(names) > 1 and (serial or (_telling(alike) and (len(names) > 2 or alike == book))):
                yield alike


def _partitioned(free: Sequence[Found], _: Sequence[Found]) -> Iterator[list[Found]]:
    """The files of one data set are one table, however its columns and partitions have changed."""

    def data_set(table: Found) -> Hashable:
        return table.home, next(iter(table.partition), None), name_pattern(table.part.section or "")

    def mixed(beside: list[Found]) -> bool:
        """As `sales.csv` is beside `customers.csv`, or beside `sales.json`."""
        if len({table.stem for table in beside}) < len(beside):
            return True
        return len({name_pattern(table.stem) for table in beside}) > 1 and len(_alike(beside, 0.5)) > 1

    pieces = (t for t in free if t.partition or (t.file.kind == "parquet" and re.match(r"part-\d", t.stem)))
    for group in _by(pieces, data_set):
        current = _current(group, lambda table: table.stem)
        several = len(current) > 1 or any(table.partition for table in current)
        if several and not any(map(mixed, _by(current, lambda table: table.path.parent))):
            yield current


def _numbered(free: Sequence[Found], _: Sequence[Found]) -> Iterator[list[Found]]:
    """Files whose paths differ only in numbers, dates and partitions."""

    def series(table: Found) -> Hashable:
        stem = tuple(table.partition) or name_pattern(table.stem)
        return table.home, stem, name_pattern(table.part.section or "")

    for group in _by(free, series):
        # The tables of a report are numbered too, and only their titles tell them apart.
        exhibits = _EXHIBIT.search(name_pattern(group[0].stem))
        for alike in _alike(_current(group, lambda table: table.stem), 0.5, by_title=bool(exhibits)):
            # `sales.csv` beside `sales.json` is one table twice.
            places = {(table.path.parent, table.stem) for table in alike}
            if len(places) == len(alike) and (len(alike) > 1 or alike[0].partition):
                yield alike


def _named(free: Sequence[Found], tables: Sequence[Found]) -> Iterator[list[Found]]:
    """Files of one folder that have a word of their own each, such as a state."""
    firsts = _by((table for table in tables if not table.place), lambda table: table.home)
    neighbours = {group[0].home: group for group in firsts}
    for group in _by(free, lambda table: (table.home, table.part.section)):
        for alike in _alike(_current(group, lambda table: table.stem), 0.75, by_title=not _uniform(group)):
            files = {table.file for table in alike}
            others = [table for table in neighbours[alike[0].home] if table.file not in files]
            if len(alike) < 2 or len({(t.path.parent, t.stem) for t in alike}) < len(alike):
                continue
            yield from _related(alike, others)


def _uniform(tables: Sequence[Found]) -> bool:
    """So many with the very same columns belong together, whatever their titles say."""
    return max(Counter(table.columns for table in tables).values()) >= max(_MANY, 0.9 * len(tables))


def _related(alike: list[Found], others: Sequence[Found]) -> Iterator[list[Found]]:
    """Tables with the same columns, divided by what their names share. `others` lie beside them."""
    for end in (0, -1):
        groups = _by(alike, lambda table: (_WORD.findall(table.stem.casefold()) or [""])[end])  # noqa: B023
        # In a folder of states, North Carolina and North Dakota share a word by chance.
        if sum(len(group) for group in groups if len(group) > 1) < 0.6 * len(alike):
            continue
        for group in groups:
            stem = _common_stem([table.stem for table in group]).casefold()
            # `sales.csv` may be the sum of `sales_north.csv` and `sales_south.csv`.
            pieces = [table for table in group if table.stem.casefold() != stem]
            # A stem that other tables have too, such as `dim`, does not say what these are.
            own = not any(stem in table.stem.casefold() for table in others)
            # What differs is a place or a brand. A longer phrase is a subject.
            short = all(len(_WORD.findall(table.stem)) - len(_WORD.findall(stem)) < 3 for table in pieces)
            if len(pieces) > 1 and _telling(pieces) and ((own and short) or len(pieces) > 3):
                yield pieces
        return
    alone = bool(alike[0].home) and alike[0].home[-1].lower() not in _ANY_FOLDER and not others
    if len(alike) >= _MANY or (_telling(alike) and (alone or len(alike) > max(2, len(others)))):
        yield alike


def _in_sibling_folders(free: Sequence[Found], _: Sequence[Found]) -> Iterator[list[Found]]:
    """`north/sales.csv`, `south/sales.csv`, `west/sales.csv`. Two such files are as likely to be copies."""
    nested = [table for table in free if table.home]
    for group in _by(nested, lambda table: (table.home[:-1], table.stem.casefold(), table.part.section)):
        for alike in _alike(_current(group, lambda table: table.home[-1]), 0.75):
            if len({table.home for table in alike}) == len(alike) > 2:
                yield alike


def _by(tables: Iterable[Found], key: Callable[[Found], Hashable]) -> list[list[Found]]:
    groups: defaultdict[Hashable, list[Found]] = defaultdict(list)
    for table in tables:
        groups[key(table)].append(table)
    return list(groups.values())


def _current(tables: list[Found], name: Callable[[Found], str]) -> list[Found]:
    """Without the copies and versions, whose rows would be counted twice. A word that all have is neither."""
    marks = [tuple(_VERSION.findall(name(table).casefold())) for table in tables]
    if len(set(marks)) == 1:
        return tables
    return [table for table, mark in zip(tables, marks, strict=True) if not mark]


def _alike(tables: Sequence[Found], share: float, *, by_title: bool = True) -> list[list[Found]]:
    """Groups with the same columns, give or take a few: `share` of them must be common."""
    groups: list[list[Found]] = []
    for titled in _by(tables, _title) if by_title else [list(tables)]:
        counts = Counter(table.columns for table in titled)
        usual: dict[frozenset[str], frozenset[str]] = {}
        leaders: list[frozenset[str]] = []
        for columns in sorted(counts, key=lambda columns: (-counts[columns], len(columns))):
            usual[columns] = next((each for each in leaders if _fit(each, columns, share)), columns)
            if usual[columns] is columns:
                leaders.append(columns)
        groups += _by(titled, lambda table: usual[table.columns])  # noqa: B023
    return groups


def _fit(ours: frozenset[str], theirs: frozenset[str], share: float) -> bool:
    common, either = len(ours & theirs), len(ours | theirs)
    if ours <= theirs or theirs <= ours:
        return common >= share * either or (common > 1 and either - common == 1)
    return common >= (1 + share) / 2 * either


def _title(table: Found) -> tuple[str, ...]:
    """The words above the table, apart from those that only repeat its name or date."""
    own = set(terms(f"{table.file.source} {table.part.section or ''}"))
    words = terms(name_pattern(" ".join(table.part.notes[:1])))
    return tuple(word for word in words if word not in own and word not in fold(table.stem))


def _telling(tables: Sequence[Found]) -> bool:
    """Whether the columns say what a row is, which `id, name` does not."""
    common = frozenset.intersection(*(table.columns for table in tables))
    return len(common) > 1 and not all(map(_LOOKUP_COLUMN.fullmatch, common))


def data_set_name(folder: PurePath) -> str:
    """`sales` for `lake/sales`, and for its partition `lake/sales/year=2024`."""
    return next((each.name for each in (folder, *folder.parents) if "=" not in each.name[1:]), "")


def name_pattern(name: str) -> str:
    """`sales #` for `Sales_2024-01` and for `sales_Feb`."""
    return re.sub(r"#[#t ]*#", "#", " ".join(re.findall(r"[^\W_]+|#", _SERIAL.sub(" # ", name.casefold()))))


def _shared_start(sequences: Sequence[Sequence[T]]) -> list[T]:
    places = itertools.takewhile(lambda items: len(set(items)) == 1, zip(*sequences, strict=False))
    return [items[0] for items in places]


def _common_stem(names: Sequence[str]) -> str:
    """What the names begin with or else end with, in whole words, and short of any number that varies."""
    if len({name.casefold() for name in names}) == 1:
        return names[0]
    split = [re.findall(r"[^\W_]+|[\W_]", _SERIAL.sub("\0", name)) for name in names]
    folded = [[word.casefold() for word in words] for words in split]
    start = split[0][: len(_shared_start(folded))]
    end = split[0][len(split[0]) - len(_shared_start([words[::-1] for words in folded])) :]
    pieces = (piece.strip(_EDGE) for words in (start, end) for piece in "".join(words).split("\0"))
    return next(filter(None, pieces), "")


def _name(members: Sequence[Found], root: str, *, by_folder: bool) -> str:
    first = members[0]
    stem = _common_stem([member.stem for member in members])
    if by_folder or (first.file.kind == "parquet" and stem in ("part", "data")):
        stem = ""  # the program that wrote the folder chose it
    folders = _shared_start([member.home for member in members])
    name = stem or (folders[-1] if folders else root).removesuffix(".zip")
    section = _common_stem([member.part.section or "" for member in members])
    return f"{name}_{section}" if section and len({m.file for m in members}) == len(members) else name
