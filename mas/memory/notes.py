"""Long-term notes: what an analyst learned about some content, kept for later tasks."""

import sqlite3
import threading
from collections.abc import Iterable, Mapping
from pathlib import Path

from mas.errors import ConfigError

FORMAT = 1


class Notes:
    """Keyed by owner and by a digest of the content, so changed data finds no stale note."""

    def __init__(self, folder: Path | None = None) -> None:
        """Without a folder, the notes last for one run."""
        self.on_disk = folder is not None
        self._lock = threading.Lock()
        try:
            if folder:
                folder.mkdir(parents=True, exist_ok=True)
            file = folder / "notes.sqlite" if folder else ":memory:"
            self._db = sqlite3.connect(file, timeout=30, check_same_thread=False)
        except (OSError, sqlite3.Error) as error:
            raise ConfigError(f"cannot keep memory in {folder}: {error}") from None
        try:
            (found,) = self._db.execute("PRAGMA user_version").fetchone()
            if found > FORMAT:
                raise sqlite3.NotSupportedError(f"its format is {found}; upgrade mas")
            self._db.execute("CREATE TABLE IF NOT EXISTS notes (owner, key, text, PRIMARY KEY (owner, key))")
            self._db.execute(f"PRAGMA user_version = {FORMAT}")
        except sqlite3.Error as error:
            self.close()
            raise ConfigError(f"cannot open the memory in {folder}: {error}") from None

    def recall(self, owner: str, keys: Iterable[str]) -> dict[str, str]:
        query = "SELECT key, text FROM notes WHERE owner = ? AND key = ?"
        with self._lock:
            return dict(row for key in keys for row in self._db.execute(query, (owner, key)))

    def remember(self, owner: str, notes: Mapping[str, str]) -> None:
        with self._lock, self._db:
            rows = [(owner, key, text) for key, text in notes.items()]
            self._db.executemany("INSERT OR REPLACE INTO notes VALUES (?, ?, ?)", rows)

    def close(self) -> None:
        self._db.close()
