"""The files of a folder or a zip archive."""

import os
import shutil
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from mas.data.load import formats, limits
from mas.data.load.directions import NO_DIRECTIONS, Directions
from mas.errors import DataError
from mas.files import RULES_FILE

_CLUTTER = {
    RULES_FILE,
    "__macosx",
    "__pycache__",
    "thumbs.db",
    "desktop.ini",
    "_success",
    "_temporary",
    "_spark_metadata",
    "_metadata",
    "_common_metadata",
}


@dataclass(frozen=True)
class DataFile:
    """A file that holds tables, and all that decides how it is read."""

    source: str
    """Its path within the folder. An archive counts as a folder."""
    kind: formats.Format
    size: int
    path: Path
    member: str | None = None
    """Its name in the archive at `path`, if it is in one."""
    encoding: str | None = None
    verbatim: tuple[str, ...] = ()
    """Columns to keep as they are written, so that a family can type them together."""
    directions: Directions = NO_DIRECTIONS
    location: str = ""
    """For Parquet that is queried where it lies, its full path or its URL."""

    @property
    def gives_way(self) -> bool:
        """Whether its tables take other names when those of a commoner kind of file want the same."""
        if self.member or self.kind in ("text", "xml", "statistics"):
            return True
        return self.path.suffix.lower() == ".xls" and not formats.is_workbook(self.path)

    @property
    def on_disk(self) -> list[Path]:
        logs = formats.logs_of(self.path).values() if self.kind == "database" else ()
        return [self.path, *logs]


def walk(root: Path, refused: Callable[[OSError], None]) -> Iterator[Path]:
    visited: set[Path] = set()
    for parent, folders, names in os.walk(root, onerror=refused, followlinks=True):
        folder = Path(parent)
        if (real := folder.resolve()) in visited or (folder != root and _is_run(names)):
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(filter(is_visible, folders))
        ignored = {name + ending for name in names for ending in (*formats.LOGS, "-shm")}
        if folder == root:
            ignored |= {"task.json", "mas.toml"}
        yield from (folder / name for name in sorted(names) if is_visible(name) and name not in ignored)


def members(archive: Path) -> list[tuple[str, PurePosixPath, int]]:
    """Each file's name in the archive, the path that it is shown by, and its size when unpacked."""
    with _opened(archive) as opened:
        entries = [entry for entry in opened.infolist() if not entry.is_dir()]
    if len(entries) > limits.FILES:
        raise DataError(f"the archive holds more than {limits.FILES:,} files")
    limit = min(limits.FILE_BYTES, max(limits.PARSED_BYTES, limits.PACKING * archive.stat().st_size))
    limits.check_size(sum(entry.file_size for entry in entries), limit, "an archive of this size, unpacked")
    found = {}
    for entry in sorted(entries, key=lambda entry: entry.filename):
        parts = [part for part in entry.filename.replace("\\", "/").split("/") if part not in ("", ".", "..")]
        if parts and all(map(is_visible, parts)):
            found[entry.filename] = entry.filename, PurePosixPath(*parts), entry.file_size
    return list(found.values())


def unpack(archive: Path, member: str, copy: Path) -> Path:
    """A member's name is never used as a path, and zipfile reads no more than its declared size."""
    with _opened(archive) as opened, opened.open(member) as source, copy.open("wb") as target:
        shutil.copyfileobj(source, target)
    return copy


@contextmanager
def _opened(archive: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(archive) as opened:
            yield opened
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError) as error:
        raise DataError(f"the zip archive is damaged or cut short ({error})") from error
    except RuntimeError as error:
        raise DataError("the zip archive has a password or an unusual compression; unpack it") from error


def _is_run(names: list[str]) -> bool:
    """A run that lies among the data is no part of it."""
    return {"run.jsonl", ".lock"} <= set(names)


def is_visible(name: str) -> bool:
    return not name.startswith((".", "~$")) and name.lower() not in _CLUTTER
