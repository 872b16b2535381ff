"""What was learnt of a database's rows, kept between questions in one private file for each identity."""

import json
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from filelock import FileLock

from mas.files import cache_dir, write_atomically
from mas.logs import log
from mas.messages.base import digest

VERSION = 1
_UNUSED_SECONDS = 30 * 86_400


class Entries:
    def __init__(self, stored: dict[str, tuple[float, Any]]) -> None:
        self.stored = stored
        self.changed = False
        self.oldest: float | None = None
        """When the oldest entry that was read had been made."""

    def get(self, *key: object) -> Any:
        made, value = self.stored.get(digest(key), (None, None))
        if made is not None:
            self.oldest = min(made, self.oldest or made)
        return value

    def put(self, value: object, *key: object) -> None:
        self.stored[digest(key)] = time.time(), value
        self.changed = True


class ProfileCache:
    def __init__(self, identity: str, hours: float) -> None:
        self._file = cache_dir() / "profiles" / f"{identity}.json"
        self._seconds = hours * 3600

    def clear(self) -> None:
        self._file.unlink(missing_ok=True)

    @contextmanager
    def opened(self) -> Iterator[Entries]:
        """Locked, so that questions asked at once wait for one profile instead of each paying for it."""
        with ExitStack() as held:
            usable = self._seconds > 0 and self._lock(held)
            entries = Entries(self._read() if usable else {})
            yield entries
            if usable and entries.changed:
                self._write(entries)

    def _lock(self, held: ExitStack) -> bool:
        try:
            self._file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            held.enter_context(FileLock(self._file.with_suffix(".lock")))
        except OSError as error:
            log.warning("profiles cannot be kept", cause=error.strerror)
            return False
        return True

    def _read(self) -> dict[str, tuple[float, Any]]:
        with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
            stored, now = json.loads(self._file.read_bytes()), time.time()
            if stored["version"] == VERSION:
                return {key: e for key, e in stored["entries"].items() if 0 <= now - e[0] < self._seconds}
        return {}

    def _write(self, entries: Entries) -> None:
        content = json.dumps({"version": VERSION, "entries": entries.stored})
        with suppress(OSError):
            write_atomically(self._file, content.encode(), sync=False)
            for other in self._file.parent.glob("*.json"):
                if time.time() - other.stat().st_mtime > _UNUSED_SECONDS:
                    other.unlink()
