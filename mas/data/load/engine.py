"""The DuckDB connection and the scratch folder that readers work with."""

import glob
import itertools
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb

from mas.data.load import limits
from mas.data.s3 import S3Account
from mas.data.sql.quoting import literal
from mas.data.threads import thread_limit
from mas.errors import DataError


def cause(error: Exception) -> str:
    """The engine's message as one line, without the paths of scratch files."""
    first = str(error).strip().partition("\n")[0]
    first = re.sub(r"""["'][^"']*[/\\]scratch[/\\][^"']*["']""", "", first)
    return " ".join(re.sub(r"^[\w ]+ Error: ", "", first).split())[:300]


def connect(spill: Path) -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,
            # Its time grows with the square of the columns: minutes for a table of 2,000.
            "disabled_optimizers": "common_subexpressions",
            "memory_limit": limits.ENGINE_MEMORY,
            "temp_directory": str(spill),
            **thread_limit(),
        }
    )
    # In a Jupyter kernel without ipywidgets the bar is off, and even turning it off is an error.
    if connection.execute("SELECT current_setting('enable_progress_bar')").fetchall()[0][0]:
        connection.execute("SET enable_progress_bar = false")
    connection.execute("SET TimeZone = 'UTC'")
    return connection


class LoadEngine:
    def __init__(self, parent: Path) -> None:
        self._folder = Path(tempfile.mkdtemp(dir=parent))
        self._files: list[Path] = []
        self._numbers = itertools.count()
        self.connection = connect(self._folder / "spill")

    def run(self, sql: str) -> list[tuple[Any, ...]]:
        return self.connection.execute(sql).fetchall()

    def scratch(self) -> Path:
        """A new path, good until `sweep`."""
        self._files.append(self._folder / f"f{next(self._numbers)}")
        return self._files[-1]

    def empty(self) -> Path:
        """Stands for the database of an entry that is only a manifest."""
        (path := self.scratch()).touch()
        return path

    @contextmanager
    def reading(self, account: S3Account | None) -> Iterator[None]:
        """For files where they lie. The engine's errors become `DataError`."""
        if account:
            account.lend(self.connection)
        try:
            yield
        except (duckdb.Error, OSError) as error:
            raise DataError(cause(error)) from error

    def file(self, path: Path) -> str:
        """SQL that names exactly this file, although the engine takes every path for a pattern."""
        if path.parent != self._folder:
            link = self.scratch()
            try:
                link.symlink_to(path.absolute())
            except OSError:  # Windows reserves links for administrators
                shutil.copyfile(path, link)
            path = link
        return literal(glob.escape(str(path)))

    def sweep(self) -> None:
        while self._files:
            self._files.pop().unlink(missing_ok=True)

    def close(self) -> None:
        self.connection.close()
        shutil.rmtree(self._folder, ignore_errors=True)
