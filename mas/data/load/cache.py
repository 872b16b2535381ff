"""Loaded files, kept by content and shared between threads, processes and runs.

An entry is `<key>.duckdb` with `<key>.json`. The manifest is written last and removed first, so
an entry exists when its manifest does; the manifest's modification time is the entry's last use.
"""

import hashlib
import os
import shutil
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from filelock import FileLock
from pydantic import ValidationError

from mas.data.load.manifest import Manifest
from mas.errors import ConfigError
from mas.files import cache_dir, received_dir, write_atomically
from mas.messages.base import digest

VERSION = 11
"""Raise this whenever the same bytes would be read differently."""
DEFAULT_MEGABYTES = 10_000
LEASE_SECONDS = 3600
"""An entry is not evicted this soon after its path was handed out."""
SETTLED_SECONDS = 2.0
"""A file may change again within one tick of a coarse clock, and its times would not show it."""
_ALWAYS_HASHED = 1 << 18
_DAY = 86_400

Stamp = tuple[int, ...]


def stamp(path: Path) -> Stamp:
    """Differs after any write. Unlike the modification time, the change time cannot be set back."""
    stat = path.stat()
    # A file from another node is never written again, but each new link to it sets its change time.
    received = stat.st_nlink > 1 and path.resolve().is_relative_to(received_dir().resolve())
    return stat.st_dev, stat.st_ino, stat.st_size, stat.st_mtime_ns, 0 if received else stat.st_ctime_ns


class Cache:
    """For one thread at a time; any number of them may share the folder."""

    def __init__(self) -> None:
        root = cache_dir() / "tables"
        self._entries, self._hashes, self._locks = root / "entries", root / "hashes", root / "locks"
        self.scratch = root / "scratch"
        self._limit = size_limit()
        try:
            root.mkdir(mode=0o700, parents=True, exist_ok=True)
            for folder in (self._entries, self._hashes, self._locks, self.scratch):
                folder.mkdir(exist_ok=True)
            (self._locks / "index").touch()
        except OSError as error:
            raise ConfigError(
                f"Cannot write to the cache {root}: {error.strerror}. Set MAS_CACHE_DIR to another folder."
            ) from error
        self._index = FileLock(self._locks / "index")

    def key(self, kind: str, files: Sequence[Path]) -> str:
        content = [self.file_digest(file) for file in files]
        return hashlib.sha256(repr((VERSION, kind, content)).encode()).hexdigest()[:32]

    def database(self, key: str) -> Path:
        return self._entries / f"{key}.duckdb"

    def building(self, key: str) -> FileLock:
        """Held while a file is loaded, so that others wait for the result instead of repeating the work."""
        return FileLock(self._locks / key[:2])  # shared by prefix, as lock files cannot be removed safely

    def get(self, key: str) -> Manifest | None:
        manifest = self._entries / f"{key}.json"
        try:
            with self._index:
                os.utime(manifest)
            size, _, content = manifest.read_bytes().partition(b"\n")
            if size == b"%d" % self.database(key).stat().st_size:
                return Manifest.model_validate_json(content)
        except (FileNotFoundError, ValidationError):
            pass
        return None

    def put(self, key: str, manifest: Manifest, database: Path) -> None:
        content = b"%d\n%s" % (database.stat().st_size, manifest.model_dump_json().encode())
        with self._index:
            database.replace(self.database(key))
            write_atomically(self._entries / f"{key}.json", content, sync=False)

    def trim(self) -> None:
        """Evict the least recently used entries past the limit, and sweep up after killed processes."""
        now = time.time()
        with self._index:
            entries: dict[str, list[tuple[Path, os.stat_result]]] = defaultdict(list)
            for file in sorted(self._entries.iterdir(), reverse=True):
                entries[file.stem].append((file, file.stat()))
            excess = sum(stat.st_size for files in entries.values() for _, stat in files) - self._limit
            for files in sorted(entries.values(), key=lambda files: files[0][1].st_mtime):
                if excess <= 0 or now - files[0][1].st_mtime < LEASE_SECONDS:
                    break
                with suppress(PermissionError):  # Windows keeps a file that a reader has open
                    for file, stat in files:
                        file.unlink()
                        excess -= stat.st_size
            for folder, days in ((self.scratch, 1), (self._hashes, 30)):
                for path in folder.iterdir():
                    with suppress(OSError):
                        if now - path.stat().st_mtime > days * _DAY:
                            shutil.rmtree(path) if path.is_dir() else path.unlink()

    def file_digest(self, path: Path) -> str:
        stat, before = path.stat(), stamp(path)
        memo = self._hashes / digest([str(path.resolve()), before])
        large = stat.st_size > _ALWAYS_HASHED
        if large:
            with suppress(FileNotFoundError):
                if len(known := memo.read_text("latin-1")) == 64:
                    return known
        settled = time.time() - stat.st_ctime >= SETTLED_SECONDS
        with path.open("rb") as file:
            found = hashlib.file_digest(file, "sha256").hexdigest()
        if large and settled and stamp(path) == before:
            write_atomically(memo, found.encode(), sync=False)
        return found


def size_limit() -> int:
    setting = os.environ.get("MAS_CACHE_MB") or str(DEFAULT_MEGABYTES)
    if not setting.isdecimal():
        raise ConfigError(f"MAS_CACHE_MB is {setting!r}. Set it to a whole number of megabytes.")
    return int(setting) << 20
