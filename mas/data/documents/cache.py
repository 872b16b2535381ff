"""Results kept by content, and shared between threads, processes and runs.

An entry is a folder with its pictures and `result.json`. That file is written last and removed first,
so an entry exists when it does; its modification time is the entry's last use.
"""

import hashlib
import os
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from filelock import FileLock, Timeout
from pydantic import TypeAdapter, ValidationError

from mas.errors import ConfigError, DataError
from mas.files import cache_dir, write_atomically

VERSION = 4
"""Raise this whenever the same bytes would be read differently."""
MAX_BYTES = 2 << 30
LEASE_SECONDS = 3600
"""An entry is not evicted this soon after the paths of its pictures were handed out."""
_TRIM_SECONDS = 60
_RESULT = "result.json"

T = TypeVar("T")


def fingerprint(path: Path, limit: int) -> str:
    if not path.is_file():  # opening a pipe would wait for ever
        raise DataError("it is not a regular file" if path.exists() else "no such file")
    if path.stat().st_size > limit:
        raise DataError(f"it is larger than the limit of {limit >> 20:,} MB")
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def cached(purpose: str, content: str, kind: type[T], build: Callable[[Path], T]) -> tuple[T, Path]:
    """The result and its folder. `build` may put files there, and runs once however many ask at a time."""
    root = cache_dir() / "documents"
    entry = root / hashlib.sha256(repr((VERSION, purpose, content)).encode()).hexdigest()[:32]
    try:
        root.mkdir(mode=0o700, parents=True, exist_ok=True)
        (root / "locks").mkdir(exist_ok=True)
        held = _lock(entry).acquire()
    except OSError as error:
        raise ConfigError(
            f"Cannot write to the cache {root}: {error.strerror}. Set MAS_CACHE_DIR to another folder."
        ) from error
    adapter = TypeAdapter(kind)
    with held:
        with suppress(FileNotFoundError, ValidationError):
            listing, _, stored = (entry / _RESULT).read_bytes().partition(b"\n")
            if listing == _listing(entry):
                os.utime(entry / _RESULT)
                return adapter.validate_json(stored), entry
        shutil.rmtree(entry, ignore_errors=True)
        entry.mkdir()
        try:
            result = build(entry)
            stored = _listing(entry) + b"\n" + adapter.dump_json(result)
            write_atomically(entry / _RESULT, stored, sync=False)
        except BaseException:
            shutil.rmtree(entry, ignore_errors=True)
            raise
    _trim(root)
    return result, entry


def _lock(entry: Path) -> FileLock:
    return FileLock(entry.parent / "locks" / entry.name[:3])  # by prefix, as lock files cannot be removed


def _listing(entry: Path) -> bytes:
    """Shows whether a picture was removed or cut short since."""
    files = sorted((file.name, file.stat().st_size) for file in entry.iterdir() if file.name != _RESULT)
    return repr(files).encode()


def _trim(root: Path) -> None:
    """Evict the least recently used entries past the limit."""
    now, stamp = time.time(), root / "locks" / "trimmed"
    if stamp.exists() and 0 <= now - stamp.stat().st_mtime < _TRIM_SECONDS:
        return
    stamp.touch()
    entries = []
    for entry in root.iterdir():
        with suppress(OSError):
            if entry.name != "locks":
                entries.append(
                    (_last_use(entry), sum(file.stat().st_size for file in entry.iterdir()), entry)
                )
    excess = sum(size for _, size, _ in entries) - MAX_BYTES
    for _, size, entry in sorted(entries):
        if excess <= 0:
            break
        with suppress(Timeout, OSError), _lock(entry).acquire(timeout=0):
            if now - _last_use(entry) >= LEASE_SECONDS:
                (entry / _RESULT).unlink(missing_ok=True)
                shutil.rmtree(entry)
                excess -= size


def _last_use(entry: Path) -> float:
    return (entry / _RESULT if (entry / _RESULT).exists() else entry).stat().st_mtime
