"""Temporary folders that the next start removes, if their owner is killed before it can.

The owner holds a lock on a file in the folder, and the system releases that however the owner ends.
Unlike a process id, a lock is never reused, and means the same in containers that share the folder.
"""

import os
import shutil
import sys
import tempfile
import weakref
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

_LOCK = "mas-owner.lock"


class Scratch:
    """A private folder named `mas-<kind>-...`. As a context manager it gives its path."""

    def __init__(self, kind: str, parent: Path | None = None) -> None:
        self.path = Path(tempfile.mkdtemp(prefix=f"mas-{kind}-", dir=parent))
        lock = (self.path / _LOCK).open("xb", buffering=0)
        _lock(lock, wait=True)
        lock.write(b"%d\n" % os.getpid())  # while it is empty, the lock may not have been taken yet
        self.close = weakref.finalize(self, _remove, self.path, lock)

    def __enter__(self) -> Path:
        return self.path

    def __exit__(self, *_: object) -> None:
        self.close()


def sweep(kind: str, parent: Path | None = None, before: Callable[[Path], None] = lambda _: None) -> None:
    """Remove this user's folders of a kind whose owner is dead. `before` is called with each."""
    if sys.platform == "win32":
        return
    for folder in Path(parent or tempfile.gettempdir()).glob(f"mas-{kind}-*"):
        with suppress(OSError):
            if not folder.is_symlink() and folder.stat().st_uid == os.getuid():
                with (folder / _LOCK).open("r+b") as lock:
                    if lock.read() and _lock(lock, wait=False):
                        before(folder)
                        shutil.rmtree(folder, ignore_errors=True)


def _lock(file: BinaryIO, *, wait: bool) -> bool:
    """False if another holds it, or the file system has no locks."""
    if sys.platform != "win32":
        import fcntl

        with suppress(OSError):
            fcntl.flock(file, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
            return True
    return False


def _remove(folder: Path, lock: BinaryIO) -> None:
    lock.close()
    shutil.rmtree(folder, ignore_errors=True)
