"""A folder or a file -> its tables, under the names that the team uses."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path, PurePosixPath

from mas.data.load import formats, limits, listing, parquet, parquet_union
from mas.data.load.bucket import Bucket
from mas.data.load.directions import NO_DIRECTIONS, Directions
from mas.data.load.entries import Entries, Entry, cause_of
from mas.data.load.family import Family, Found, data_set_name, families
from mas.data.load.listing import DataFile
from mas.data.load.manifest import Part
from mas.data.load.names import free_name, table_names, tidy
from mas.data.load.notices import grouped, placed
from mas.data.scans import can_scan
from mas.data.sources import Sources, StoredTable
from mas.encoding import Encodings, configured, read_with_notices
from mas.errors import DataError
from mas.messages.base import digest
from mas.messages.data import Join, Notice, NoticeKind, Table

_CAUSES_SHOWN = 3
_KNOWLEDGE = "knowledge.md"
_NO_TABLES = "not a kind of file that holds tables"
_TABLE_LOG = re.compile(
    r"(?P<folder>(?:.*/)?)(?:(?P<delta>_delta_log)/|metadata/[^/]*(?:\.metadata\.json|-m\d+\.avro)$"
    r"|metadata/snap-[^/]*\.avro$)"
)


def load(
    path: Path,
    *,
    readable: Callable[[Path], object] = lambda _: False,
    encoding: Encodings = None,
    directions: Directions = NO_DIRECTIONS,
    follow_links: bool = True,
    in_place: bool = False,
    bucket: Bucket | None = None,
) -> Sources:
    """Load a folder of data, or one file, through the cache. Safe to call from many threads and processes.

    A file that cannot be loaded is skipped with a notice. Raises `DataError` if that leaves nothing.
    A file that is `readable` in some other way is listed as a document.
    With `in_place`, Parquet is neither copied nor profiled. With a `bucket` too, `path` is its mirror.
    """
    if not os.path.exists(path):  # noqa: PTH110 - Path.exists raises for a folder that may not be entered
        raise DataError(f"{path} does not exist.")
    with ExitStack() as cleanup:
        loader = _Loader(path, Entries(cleanup), readable, encoding, directions, in_place, bucket)
        for file in loader.files():
            if follow_links or loader.admit(file):
                loader.add(file)
        return loader.sources()


def files_in(path: Path) -> list[Path]:
    """Those that `load` looks at."""
    with ExitStack() as cleanup:
        return _Loader(path, Entries(cleanup), lambda _: False, None, NO_DIRECTIONS).files()


class _Loader:
    def __init__(
        self,
        path: Path,
        entries: Entries,
        readable: Callable[[Path], object],
        encoding: Encodings,
        directions: Directions,
        in_place: bool = False,
        bucket: Bucket | None = None,
    ) -> None:
        self._in_place = in_place
        self._bucket = bucket
        self._directions = directions
        self._path = path
        self._root = path if path.is_dir() else path.parent
        self._entries = entries
        self._readable = readable
        self._encoding = encoding
        self._data: list[DataFile] = []
        self._documents: list[str] = []
        self._knowledge: list[str] = []
        self._unread: dict[str, Notice] = {}
        self._notices: list[Notice] = []

    def files(self) -> list[Path]:
        if not self._path.is_dir():
            beside = (self._root / name for name in (_KNOWLEDGE, _KNOWLEDGE.title(), "KNOWLEDGE.md"))
            return list(dict.fromkeys([self._path, *[file for file in beside if os.path.isfile(file)][:1]]))  # noqa: PTH113

        def refused(error: OSError) -> None:
            self._skip(self._relative(Path(error.filename)), error.strerror or str(error), "broken")

        files = []
        for file in listing.walk(self._root, refused):
            files.append(file)
            self._check_count(len(files))
        return files

    def admit(self, file: Path) -> bool:
        """Skips a file that a link takes out of the folder. The notice names only the link."""
        root = self._root.resolve()
        steps = [step for step in (*reversed(file.parents), file) if step.is_relative_to(self._root)]
        link = next((step for step in steps if not Path(os.path.realpath(step)).is_relative_to(root)), None)
        if link:
            self._skip(self._relative(link), "it is a link that leads out of the folder", "unread")
        return link is None

    def add(self, file: Path) -> None:
        source, chosen = self._relative(file), file == self._path
        try:
            if not chosen and (log := _TABLE_LOG.match(source)):
                self._add_log(log)
            elif file.name.lower() == _KNOWLEDGE and file.is_file():
                self._add_knowledge(file, source)
            elif self._readable(file) and file.is_file() and not formats.format_of(file, chosen=False):
                self._documents.append(source)
            elif file.suffix.lower() == ".zip" and file.is_file():
                self._add_archive(file, source)
            elif kind := formats.format_of(file, chosen=chosen):
                size = file.stat().st_size
                if not file.is_file():
                    raise DataError("not a regular file")
                self._add_data(
                    DataFile(source, kind, size, file, encoding=configured(self._encoding, source))
                )
            else:
                self._skip(source, _NO_TABLES, "unread")
        except (DataError, OSError) as error:
            self._skip(source, cause_of(error, file), "broken")
        self._check_count(len(self._data))

    def _check_count(self, files: int) -> None:
        if files > limits.FILES:
            raise DataError(f"{self._path} holds more than {limits.FILES:,} files. Name a smaller folder.")

    def _add_knowledge(self, file: Path, source: str) -> None:
        text, notices = read_with_notices(file, configured(self._encoding, source))
        self._knowledge.append(text)
        self._notices += [Notice(kind="guess", text=f"{notice}.", sources=(source,)) for notice in notices]

    def _add_log(self, log: re.Match[str]) -> None:
        text = (
            f"{'a Delta' if log['delta'] else 'an Iceberg'} table's log is not read, so rows that were "
            "deleted or rewritten still count. Query the table through Trino, or export it."
        )
        notice = Notice(kind="warning", text=text, sources=(log["folder"] + (log["delta"] or "metadata"),))
        if notice not in self._notices:
            self._notices.append(notice)

    def _add_archive(self, archive: Path, source: str) -> None:
        for member, path, size in listing.members(archive):
            inner = tidy(f"{source}/{path}")
            if kind := formats.by_name(path):
                self._add_data(
                    DataFile(inner, kind, size, archive, member, configured(self._encoding, inner))
                )
            elif path.name.lower() == _KNOWLEDGE:
                self._add_knowledge(listing.unpack(archive, member, self._entries.engine.scratch()), inner)
            else:
                self._skip(inner, "only tables are read from an archive", "unread")

    def _add_data(self, file: DataFile) -> None:
        location = f"{self._bucket.prefix}/{file.source}" if self._bucket else str(file.path.absolute())
        if self._in_place and not file.member and file.kind == "parquet" and can_scan(location):
            file = replace(file, location=location)
        else:
            limits.check_size(file.size, limits.FILE_BYTES, "one file")
        if file.size:
            self._data.append(replace(file, directions=self._directions.about(self._root / file.source)))
        else:
            self._skip(file.source, "the file is empty", "unread")

    def _relative(self, file: Path) -> str:
        return os.fsencode(file.relative_to(self._root).as_posix()).decode(errors="replace")

    def _skip(self, source: str, cause: str, kind: NoticeKind) -> None:
        self._unread[source] = Notice(kind=kind, text=f"{cause.rstrip('.')}.", sources=(source,))

    def _found(self) -> Iterator[Found]:
        account = self._bucket.account if self._bucket else None
        copied = iter(self._entries.of([file for file in self._data if not file.location]))
        in_place = iter(parquet.entries_of(self._entries, [f for f in self._data if f.location], account))
        for file in self._data:
            entry = next(in_place if file.location else copied)
            if not isinstance(entry, Entry):
                self._skip(file.source, entry, "unread" if file.kind in formats.UNCERTAIN else "broken")
                continue
            self._notices += [
                n.model_copy(update={"sources": (file.source,)}) for n in entry.manifest.notices
            ]
            if not entry.manifest.parts:
                self._skip(file.source, "it holds no table", "unread")
            stem = formats.stem(PurePosixPath(file.source))
            for place, part in enumerate(entry.manifest.parts):
                name = part.name or "_".join(filter(None, (stem, part.section)))
                yield Found(file, entry, place, tidy(name) or "table")

    def sources(self) -> Sources:
        found = list(self._found())
        if not found and not self._documents:
            causes = [notice.line for notice in grouped(self._unread.values())]
            if len(causes) > _CAUSES_SHOWN:
                causes[_CAUSES_SHOWN:] = [f"Nor were {len(causes) - _CAUSES_SHOWN} more."]
            reason = " ".join(causes) or "It holds no CSV, JSON, SQLite, DuckDB, Parquet or Excel file."
            raise DataError(f"No table could be loaded from {self._path}. {reason}")
        names = self._names(found)
        tables = [
            _stored(
                name,
                each.file.source,
                each.entry,
                each.place,
                totals_of=before if each.part.holds_totals else None,
            )
            for (each, name), before in zip(names.items(), [None, *names.values()], strict=False)
        ]
        taken = {name.casefold() for name in names.values()}
        root = data_set_name(self._root.resolve())
        for family in families([each for each in found if not each.part.suffix], root):
            tables += self._family(family, names, taken)
        members = {name for stored in tables for name in stored.table.members}
        for each, name in names.items():
            if name != each.name and not each.part.suffix and name not in members:
                self._note(
                    each.file.source, f'several tables are called "{each.name}", so this one is "{name}"'
                )
        return Sources(
            tables=tuple(tables),
            declared_joins=tuple(dict.fromkeys(_joins({name: each for each, name in names.items()}))),
            knowledge="\n\n".join(self._knowledge),
            documents=tuple(self._documents),
            unread=tuple(self._unread),
            unsure_pages=tuple(
                (each.file.source, page)
                for each in found
                if not each.place
                for page in each.entry.manifest.unsure_pages
            ),
            typed_notices=grouped(
                [*self._unread.values(), *placed(self._notices, [s.table for s in tables])]
            ),
            broken=tuple(notice.line for notice in self._unread.values() if notice.kind == "broken"),
        )

    def _names(self, found: list[Found]) -> dict[Found, str]:
        """A table of an archive or a rarer format gives way, since queries rely on the others' names."""
        names: dict[Found, str] = {}
        for yielding in (False, True):
            own = [each for each in found if each.file.gives_way == yielding and not each.part.suffix]
            wanted = [(each.name, each.file.source) for each in own]
            names |= zip(own, table_names(wanted, list(names.values())), strict=True)
        taken = {name.casefold() for name in names.values()}
        first = ""
        for each in found:
            if each.part.suffix:
                names[each] = free_name(f"{first}_{each.part.suffix}", taken)
                taken.add(names[each].casefold())
            else:
                first = names[each]
        return {each: names[each] for each in found}

    def _family(self, family: Family, names: dict[Found, str], taken: set[str]) -> list[StoredTable]:
        try:
            entry = parquet_union.entry(self._entries, family)
        except (DataError, OSError) as error:
            self._note(
                family.source, f"these could not be made one table: {cause_of(error, self._path)}", "warning"
            )
            return []
        name = free_name(tidy(family.name) or "table", taken)
        taken.add(name.casefold())
        self._notices += [n.model_copy(update={"sources": (family.source,)}) for n in entry.manifest.notices]
        alike = " with the same columns" * (len({member.columns for member in family.members}) == 1)
        if len(family.members) == 1:
            self._note(family.source, f'with the keys of its partition, it is also "{name}"')
        else:
            self._note(family.source, f'{len(family.members):,} tables{alike} are also one, "{name}"')
        return [_stored(name, family.source, entry, 0, tuple(names[member] for member in family.members))]

    def _note(self, source: str, text: str, kind: NoticeKind = "routine") -> None:
        self._notices.append(Notice(kind=kind, text=f"{text.rstrip('.')}.", sources=(source,)))


def _stored(
    name: str,
    source: str,
    entry: Entry,
    place: int,
    members: tuple[str, ...] = (),
    totals_of: str | None = None,
) -> StoredTable:
    part = entry.manifest.parts[place]
    table = Table(
        name=name,
        source=source,
        digest=digest([entry.key, place]),
        rows=part.rows,
        columns=part.columns,
        members=members,
        notes=part.notes,
        layout=part.layout,
        totals_of=totals_of,
    )
    return StoredTable(table, entry.database, part.stored_as, entry.scan)


def _joins(named: dict[str, Found]) -> Iterator[Join]:
    """A key refers to a table of its own database or, if that lacks it, to the only table of that name."""
    called: dict[str, list[str]] = {}
    for name, found in named.items():
        called.setdefault(found.name.casefold(), []).append(name)
    for name, found in named.items():
        for reference in found.part.references:
            targets = called.get(tidy(reference.to_table).casefold(), [])
            targets = [target for target in targets if named[target].file == found.file] or targets
            if len(targets) != 1:
                continue
            column = _column(found.part, reference.column)
            to_column = _column(named[targets[0]].part, reference.to_column)
            if column and to_column:
                yield Join(table=name, column=column, to_table=targets[0], to_column=to_column, declared=True)


def _column(part: Part, name: str) -> str | None:
    wanted = tidy(name).casefold()
    return next((column.name for column in part.columns if column.name.casefold() == wanted), None)
