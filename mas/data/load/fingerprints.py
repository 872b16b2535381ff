"""Whether a folder's files are those that a run was made on, however they would be loaded today."""

import os
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from mas.data.load.cache import Cache
from mas.data.load.folder import files_in
from mas.data.load.formats import logs_of
from mas.data.load.parquet import stays, versions


def fingerprints(path: Path, unread: Collection[str] = (), *, exact: bool = False) -> dict[str, str]:
    """The SHA-256 of each file but the `unread`, by its name relative to the context.

    Unless `exact`, a great deal of Parquet is not read whole.
    """
    root, cache = path if path.is_dir() else path.parent, Cache()
    found: dict[str, str] = {}
    files = files_in(path)
    known = {} if exact else versions([file for file in files if stays(file)])
    for file in files:
        name = os.fsencode(file.relative_to(root).as_posix()).decode(errors="replace")
        with suppress(OSError):
            if name not in unread and file.is_file():
                parts = {"": file, **logs_of(file)}
                found |= {
                    name + ending: known.get(part) or cache.file_digest(part)
                    for ending, part in parts.items()
                }
    return found
