"""The files that a node has been sent, in its cache. Safe to share between processes.

`contents/` holds each file once, under its digest. `folders/` holds a tree of hard links to them for each
listing, and `paths/` a symbolic link to that tree under each path by which a task has named it.
"""

import os
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from mas.data.load.cache import LEASE_SECONDS, size_limit
from mas.data.service.shipping import Listing, Piece
from mas.errors import DiskFull
from mas.files import received_dir
from mas.messages.base import digest

_UNUSED_SECONDS = 7 * 86_400


class ReceivedFiles:
    def __init__(self) -> None:
        self._root = received_dir()
        self._contents, self._drafts = self._root / "contents", self._root / "drafts"
        self._folders, self._paths = self._root / "folders", self._root / "paths"
        with self._writing():
            self._root.mkdir(mode=0o700, parents=True, exist_ok=True)
            for folder in (self._contents, self._drafts, self._folders, self._paths):
                folder.mkdir(exist_ok=True)

    def path_of(self, listing: Listing) -> Path:
        """Where `assemble` puts the folder. It ends with the path that the folder has on its own node."""
        return self._paths.joinpath(_key(listing), digest(listing.folder), *Path(listing.folder).parts[1:])

    def assemble(self, listing: Listing) -> list[str]:
        """Make the folder, or else name the contents that must be sent first."""
        tree, link = self._folders / _key(listing), self.path_of(listing)
        with self._writing(), FileLock(self._root / "lock"):
            if not tree.exists():
                contents = dict.fromkeys(file.content for file in listing.files if file.size)
                if missing := [name for name in contents if not (self._contents / name).exists()]:
                    return missing
                draft = self._drafts / tree.name
                shutil.rmtree(draft, ignore_errors=True)
                (draft / _name(listing)).mkdir(parents=True)
                for file in listing.files:
                    target = draft / _name(listing) / file.name
                    target.parent.mkdir(parents=True, exist_ok=True)
                    if file.size:
                        target.hardlink_to(self._contents / file.content)
                    else:  # there may be more of these than one file can have links
                        target.touch()
                draft.rename(tree)
                os.utime(tree)
                self._trim()
            os.utime(tree)
            if not link.is_symlink():
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(tree / _name(listing))
        return []

    def store(self, sender: str, parcel: Sequence[Piece]) -> None:
        """A file's pieces come in order. It is known under its digest only once it is whole."""
        with self._writing():
            for file, offset, data in parcel:
                draft = self._drafts / f"{sender}-{file.content}"
                with draft.open("r+b" if offset else "wb") as target:
                    target.seek(offset)
                    target.write(data)
                    if offset + len(data) < file.size:
                        continue
                    target.flush()
                    os.fsync(target.fileno())
                # A great deal of Parquet is told apart by its times, so they must be the original's.
                os.utime(draft, ns=(file.mtime_ns, file.mtime_ns))
                with suppress(FileExistsError):  # another run has sent it meanwhile
                    (self._contents / file.content).hardlink_to(draft)
                draft.unlink()

    def _trim(self) -> None:
        """Remove the folders that are long unused, and the least recently used while past the limit."""
        now = time.time()
        for file in (*self._drafts.iterdir(), *self._contents.iterdir()):  # of senders that were cut off
            with suppress(OSError):
                if (stat := file.stat()).st_nlink == 1 and now - stat.st_ctime > 24 * LEASE_SECONDS:
                    file.unlink()
        for used, tree in sorted((tree.stat().st_mtime, tree) for tree in self._folders.iterdir()):
            if now - used < LEASE_SECONDS:
                break
            stats = {file: file.stat() for file in self._contents.iterdir()}
            if now - used < _UNUSED_SECONDS and sum(s.st_size for s in stats.values()) <= size_limit():
                break
            shutil.rmtree(self._paths / tree.name, ignore_errors=True)
            shutil.rmtree(tree.rename(self._drafts / tree.name))
            for file, before in stats.items():
                if before.st_nlink > 1 and file.stat().st_nlink == 1:
                    file.unlink()

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise DiskFull(
                f"a node cannot write to its cache {self._root}: {error.strerror}. "
                "Make room, or set MAS_CACHE_DIR there."
            ) from None


def _name(listing: Listing) -> str:
    return listing.real_name or "data"


def _key(listing: Listing) -> str:
    return digest([listing.real_name, [(file.name, file.content) for file in listing.files]])
