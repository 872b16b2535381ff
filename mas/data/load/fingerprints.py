"""Whether a folder's files are those that a run was made on, however they would be loaded today."""

import os
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from mas.data.load.cache import Cache
from mas.data.load.folder import files_in
from mas.data.load.formats import logs_of


def fingerprints(path: Path, unread: Collection[str] = ()) -> dict[str, str]:
    """The SHA-256 of each file but the `unread`, by its name relative to the context."""
    root, cache = path if path.is_dir() else path.parent, Cache()
    found: dict[str, str] = {}
    for file in files_in(path):
        name = os.fsencode(file.relative_to(root).as_posix()).decode(errors="replace")
        with suppress(OSError):
            if name not in unread and file.is_file():
                parts = {"": file, **logs_of(file)}
                found |= {name + ending: cache.file_digest(part) for ending, part in parts.items()}
    return found
