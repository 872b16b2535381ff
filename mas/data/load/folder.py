"""A folder or a file -> its tables, under the names that the team uses."""

import errno
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from mas.data.load import formats, limits
from mas.data.load.cache import Cache, stamp
from mas.data.load.manifest import Manifest, Part
from mas.data.load.names import table_names, tidy
from mas.data.sources import Sources, StoredTable
from mas.encoding import Encodings, configured, read_with_notices
from mas.errors import DataError, DiskFull
from mas.files import cache_dir
from mas.messages.base import digest
from mas.messages.data import Join, Table

if TYPE_CHECKING:
    from mas.data.load.engine import LoadEngine

_CLUTTER = {"__macosx", "__pycache__", "thumbs.db", "desktop.ini"}
_CAUSES_SHOWN = 3
_NO_ROOM = tuple(map(os.strerror, (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)))


def load(
    path: Path, *, readable: Callable[[Path], object] = lambda _: False, encoding: Encodings = None
) -> Sources:
    """Load a folder of data, or one file, through the cache. Safe to call from many threads and processes.

    A file that cannot be loaded is skipped with a notice. Raises `DataError` if that leaves nothing.
    A file that is `readable` in some other way is listed as a document.
    """
    if not os.path.exists(path):  # noqa: PTH110 - Path.exists raises for a folder that may not be entered
        raise DataError(f"{path} does not exist.")
    with ExitStack() as cleanup:
        loader = _Loader(path, cleanup, readable, encoding)
        for file in loader.files():
            loader.add(file)
    return loader.sources()


@dataclass(frozen=True)
class _Found:
    part: Part
    name: str
    source: str
    key: str


class _Loader:
    def __init__(
        self, path: Path, cleanup: ExitStack, readable: Callable[[Path], object], encoding: Encodings
    ) -> None:
        self._encoding = encoding
        self._readable = readable
        self._documents: list[str] = []
        self._path = path
        self._root = path if path.is_dir() else path.parent
        self._cleanup = cleanup
        self._cache = Cache()
        self._found: list[_Found] = []
        self._knowledge: list[str] = []
        self._unread: dict[str, str] = {}
        self._notices: list[str] = []
        self._broken: list[str] = []

    def files(self) -> list[Path]:
        if not self._path.is_dir():
            return [self._path]
        files = []
        for file in self._walk():
            files.append(file)
            if len(files) > limits.FILES:
                raise DataError(
                    f"{self._path} holds more than {limits.FILES:,} files. Name a smaller folder."
                )
        return files

    def _walk(self) -> Iterator[Path]:
        def refused(error: OSError) -> None:
            self._skip(Path(error.filename), error.strerror or str(error), broken=True)

        visited: set[Path] = set()
        for parent, folders, names in os.walk(self._root, onerror=refused, followlinks=True):
            folder = Path(parent)
            if (real := folder.resolve()) in visited or (folder != self._root and _is_run(names)):
                folders.clear()
                continue
            visited.add(real)
            folders[:] = sorted(filter(_visible, folders))
            ignored = {name + ending for name in names for ending in (*formats.LOGS, "-shm")}
            if folder == self._root:
                ignored |= {"task.json", "mas.toml"}
            yield from (folder / name for name in sorted(names) if _visible(name) and name not in ignored)

    def add(self, file: Path) -> None:
        try:
            if file.name.lower() == "knowledge.md" and file.is_file():
                source = self._relative(file)
                text, notices = read_with_notices(file, configured(self._encoding, source))
                self._knowledge.append(text)
                self._notices += [f"{source}: {notice}." for notice in notices]
            elif self._readable(file) and file.is_file() and not formats.format_of(file, chosen=False):
                self._documents.append(self._relative(file))
            elif kind := formats.format_of(file, chosen=file == self._path):
                self._add_tables(file, kind)
            else:
                self._skip(file, "not a kind of file that holds tables", broken=False)
        except (DataError, OSError) as error:
            cause = getattr(error, "strerror", None) or str(error).removeprefix(f"{file}: ")
            if full := next((words for words in _NO_ROOM if cause.rstrip(".").endswith(words)), None):
                raise DiskFull(
                    f"cannot write to the cache {cache_dir()}: {full}. Make room, or set MAS_CACHE_DIR."
                ) from None
            self._skip(file, cause, broken=True)

    def _add_tables(self, file: Path, kind: formats.Format) -> None:
        size = file.stat().st_size
        if not file.is_file():
            raise DataError("not a regular file")
        if not size:
            self._skip(file, "the file is empty", broken=False)
            return
        limits.check_size(size, limits.FILE_BYTES, "one file")
        key, manifest = self._fetch(file, kind)
        source = self._relative(file)
        self._notices += [f"{source}: {notice}" for notice in manifest.notices]
        if not manifest.parts:
            self._skip(file, "it holds no table", broken=False)
        for part in manifest.parts:
            name = part.name or "_".join(filter(None, (formats.stem(file), part.section)))
            self._found.append(_Found(part, tidy(name) or "table", source, key))

    def _fetch(self, file: Path, kind: formats.Format) -> tuple[str, Manifest]:
        files = [file, *formats.logs_of(file).values()] if kind == "database" else [file]
        before = [stamp(each) for each in files]
        encoding = configured(self._encoding, self._relative(file))
        key = self._cache.key(f"{kind} {encoding}", files)
        if manifest := self._cache.get(key):
            return key, manifest
        with self._cache.building(key):
            if manifest := self._cache.get(key):
                return key, manifest
            from mas.data.load.ingest import ingest

            manifest, database = ingest(self._engine, file, kind, encoding)
            if [stamp(each) for each in files] != before:
                raise DataError("it changed while it was being read; try again")
            self._cache.put(key, manifest, database)
        return key, manifest

    @cached_property
    def _engine(self) -> "LoadEngine":
        # Imported on the first miss, so that a load from the cache pays for no engine.
        from mas.data.load.engine import LoadEngine

        engine = LoadEngine(self._cache.scratch)
        self._cleanup.callback(self._cache.trim)
        self._cleanup.callback(engine.close)
        return engine

    def _relative(self, file: Path) -> str:
        return os.fsencode(file.relative_to(self._root).as_posix()).decode(errors="replace")

    def _skip(self, file: Path, cause: str, *, broken: bool) -> None:
        source = self._relative(file)
        notice = self._unread[source] = f"{source} was not loaded: {cause.rstrip('.')}."
        self._notices.append(notice)
        if broken:
            self._broken.append(notice)

    def sources(self) -> Sources:
        if not self._found and not self._documents:
            causes = list(dict.fromkeys([*self._broken, *self._unread.values()]))
            if len(causes) > _CAUSES_SHOWN:
                causes[_CAUSES_SHOWN:] = [f"Nor were {len(causes) - _CAUSES_SHOWN} more."]
            reason = " ".join(causes) or "It holds no CSV, JSON, SQLite, DuckDB, Parquet or Excel file."
            raise DataError(f"No table could be loaded from {self._path}. {reason}")
        names = table_names([(found.name, found.source) for found in self._found])
        named = dict(zip(names, self._found, strict=True))
        renamed = [
            f'{found.source}: several tables are called "{found.name}", so this one is "{name}".'
            for name, found in named.items()
            if name != found.name
        ]
        return Sources(
            tables=tuple(self._stored(name, found) for name, found in named.items()),
            declared_joins=tuple(dict.fromkeys(_joins(named))),
            knowledge="\n\n".join(self._knowledge),
            documents=tuple(self._documents),
            unread=tuple(self._unread),
            notices=(*self._notices, *renamed),
            broken=tuple(self._broken),
        )

    def _stored(self, name: str, found: _Found) -> StoredTable:
        part = found.part
        content = digest([found.key, part.stored_as])
        table = Table(name=name, source=found.source, digest=content, rows=part.rows, columns=part.columns)
        return StoredTable(table, self._cache.database(found.key), part.stored_as)


def _is_run(names: list[str]) -> bool:
    """A run that lies among the data is no part of it."""
    return {"run.jsonl", ".lock"} <= set(names)


def _visible(name: str) -> bool:
    return not name.startswith((".", "~$")) and name.lower() not in _CLUTTER


def _joins(named: dict[str, _Found]) -> Iterator[Join]:
    """A key refers to a table of its own database or, if that lacks it, to the only table of that name."""
    called: dict[str, list[str]] = {}
    for name, found in named.items():
        called.setdefault(found.name.casefold(), []).append(name)
    for name, found in named.items():
        for reference in found.part.references:
            targets = called.get(tidy(reference.to_table).casefold(), [])
            targets = [target for target in targets if named[target].source == found.source] or targets
            if len(targets) != 1:
                continue
            column = _column(found.part, reference.column)
            to_column = _column(named[targets[0]].part, reference.to_column)
            if column and to_column:
                yield Join(table=name, column=column, to_table=targets[0], to_column=to_column, declared=True)


def _column(part: Part, name: str) -> str | None:
    wanted = tidy(name).casefold()
    return next((column.name for column in part.columns if column.name.casefold() == wanted), None)
