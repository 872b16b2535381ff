"""Files -> their entries in the cache, which are built when they are missing."""

import errno
import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from mas.data.load.cache import Cache, Stamp, stamp
from mas.data.load.listing import DataFile
from mas.data.load.manifest import Manifest
from mas.data.scans import Scan
from mas.errors import DataError, DiskFull
from mas.files import cache_dir
from mas.messages.base import digest

if TYPE_CHECKING:
    from mas.data.load.engine import LoadEngine

MANY_FILES = 32
"""From this many on, small files share entries: a DuckDB file costs more than reading one of them does."""
_SMALL_BYTES = 1 << 16
_BATCH_FILES = 256
_NO_ROOM = tuple(map(os.strerror, (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)))

Build = Callable[["LoadEngine"], tuple[Manifest, Path]]


@dataclass(frozen=True)
class Entry:
    key: str
    """Stands for the content, and for how it was read."""
    manifest: Manifest
    database: Path | None
    scan: Scan | None = None
    """In place of a `database`."""


def cause_of(error: DataError | OSError, file: Path) -> str:
    """Why a file was not loaded. Raises `DiskFull` if the fault is the cache's."""
    cause = getattr(error, "strerror", None) or str(error).removeprefix(f"{file}: ")
    if full := next((words for words in _NO_ROOM if cause.rstrip(".").endswith(words)), None):
        raise DiskFull(
            f"cannot write to the cache {cache_dir()}: {full}. Make room, or set MAS_CACHE_DIR."
        ) from None
    return cause


class Entries:
    def __init__(self, cleanup: ExitStack) -> None:
        self._cleanup = cleanup
        self._cache = Cache()
        self._contents: dict[Path, tuple[str, list[Stamp]]] = {}

    @cached_property
    def engine(self) -> "LoadEngine":
        # Imported on the first miss, so that a load from the cache pays for no engine.
        from mas.data.load.engine import LoadEngine

        engine = LoadEngine(self._cache.scratch)
        self._cleanup.callback(self._cache.trim)
        self._cleanup.callback(engine.close)
        return engine

    def of(self, files: Sequence[DataFile]) -> list[Entry | str]:
        """For each file, its entry or else the reason why it has none."""
        batched = self._batched(files)
        found: list[Entry | str] = []
        for file in files:
            try:
                found.append(batched.get(self._key(file)) or self._single(file))
            except (DataError, OSError) as error:
                found.append(cause_of(error, file.path))
        return found

    def known(self, description: object) -> Entry | None:
        """What `derived` would give, if it has been built."""
        key = self._cache.key(digest(description), [])
        manifest = self._cache.get(key)
        return Entry(key, manifest, self._cache.database(key)) if manifest else None

    def derived(self, description: object, build: Build) -> Entry:
        """An entry that depends on nothing but its description, which is a JSON value."""
        return self._fetch(self._cache.key(digest(description), []), build)

    def _single(self, file: DataFile) -> Entry:
        def build(engine: "LoadEngine") -> tuple[Manifest, Path]:
            from mas.data.load.ingest import ingest

            built = ingest(engine, file)
            self._check_unchanged(file)
            return built

        return self._fetch(self._key(file), build)

    def _batched(self, files: Sequence[DataFile]) -> dict[str, Entry]:
        """Files are dealt out by their keys, so a new one leaves the other batches as they are."""
        small: dict[str, DataFile] = {}
        for file in files:
            if file.size < _SMALL_BYTES and file.kind not in ("database", "parquet"):
                with suppress(OSError):
                    small[self._key(file)] = file
        if len(small) < MANY_FILES:
            return {}
        count = 1 << (len(small) // _BATCH_FILES).bit_length()
        batches: defaultdict[int, dict[str, DataFile]] = defaultdict(dict)
        for key in sorted(small):
            batches[int(key[:4], 16) % count][key] = small[key]
        found: dict[str, Entry] = {}
        for batch in batches.values():
            with suppress(DataError, OSError):  # each file is then tried by itself, and gets its own error
                entry = self._batch(batch)
                found |= {key: Entry(key, own, entry.database) for key, own in entry.manifest.batched.items()}
        return found

    def _batch(self, files: dict[str, DataFile]) -> Entry:
        def build(engine: "LoadEngine") -> tuple[Manifest, Path]:
            from mas.data.load.batch import ingest_batch

            built = ingest_batch(engine, files)
            for file in files.values():
                self._check_unchanged(file)
            return built

        return self.derived(list(files), build)

    def _fetch(self, key: str, build: Build) -> Entry:
        if not (manifest := self._cache.get(key)):
            with self._cache.building(key):
                if not (manifest := self._cache.get(key)):
                    manifest, database = build(self.engine)
                    self._cache.put(key, manifest, database)
        return Entry(key, manifest, self._cache.database(key))

    def _key(self, file: DataFile) -> str:
        if file.path not in self._contents:
            before = [stamp(each) for each in file.on_disk]
            self._contents[file.path] = self._cache.key("content", file.on_disk), before
        content, _ = self._contents[file.path]
        how = (file.kind, file.member, file.encoding, file.verbatim, file.directions.key)
        return self._cache.key(repr((content, *how)), [])

    def _check_unchanged(self, file: DataFile) -> None:
        if [stamp(each) for each in file.on_disk] != self._contents[file.path][1]:
            raise DataError("it changed while it was being read; try again")
