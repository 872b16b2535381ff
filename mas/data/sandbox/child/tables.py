"""The program's way to the workspace: `tables()`, `table(name)` and `sql(query)`."""

from __future__ import annotations

import difflib
import re
from functools import cached_property
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import duckdb
    import pandas as pd

    from .job import Database

# A CTE that filters the table of its own name looks circular until that table is open.
MISSING_TABLE = re.compile(
    r'\w+ Error: (?:Table with name|Circular reference to CTE) "?(.+?)(?:"? does not|",)'
)
TYPED = re.compile(r"(?:\w*INT|INTEGER|INTERVAL|FLOAT|DOUBLE|DECIMAL|BOOLEAN|DATE|TIME\w*)\b(?!.*\])")
"""A database's types that DuckDB has too. Arrays and all the rest travel as text."""


class Tables:
    """Opens a table when it is first named, so a workspace of hundreds costs nothing."""

    def __init__(self, tables: dict[str, tuple[str, str]], variables: dict[str, Any], memory: int) -> None:
        self.read: set[str] = set()
        self._tables = tables
        self._names = {name.casefold(): name for name in tables}
        self._variables = variables
        self._memory = memory
        self._attached: dict[str, str] = {}
        self._views: dict[str, str] = {}

    def read_as(self, name: str, query: str) -> None:
        """Before a table is first read: the program sees this query over it in its place."""
        self._views[self._find(name)] = query

    def names(self) -> list[str]:
        return list(self._names.values())

    def table(self, name: str) -> pd.DataFrame:
        import pandas as pd

        if str(name).casefold() not in self._names and isinstance(self._variables.get(name), pd.DataFrame):
            return self._variables[name].copy()
        name = self._find(str(name))
        self._open(name)
        return self._engine.execute(f"FROM {_quoted(name)}").df()

    def sql(self, query: str) -> pd.DataFrame:
        """A query may also name the program's top-level DataFrames."""
        lent: list[str] = []
        try:
            for statement in self._engine.extract_statements(query):
                self._execute(statement, lent)
            return self._engine.df()
        finally:
            for name in lent:
                self._engine.unregister(name)

    def _execute(self, statement: duckdb.Statement, lent: list[str]) -> None:
        """The engine names each table that it misses, which is surer than parsing the query for them."""
        import duckdb
        import pandas as pd

        supplied = set()
        while True:
            try:
                self._engine.execute(statement)
                return
            except (duckdb.CatalogException, duckdb.BinderException) as error:
                missing = MISSING_TABLE.match(str(error))
                if not missing or missing[1] in supplied:
                    raise
            name = missing[1]
            supplied.add(name)
            if name.casefold() not in self._names and isinstance(self._variables.get(name), pd.DataFrame):
                self._engine.register(name, self._variables[name])
                lent.append(name)
            else:
                self._open(self._find(name))

    def _find(self, name: str) -> str:
        if name.casefold() not in self._names:
            nearest = difflib.get_close_matches(name, self.names(), n=5, cutoff=0)
            raise LookupError(f"There is no table {name!r}. Nearest: {', '.join(nearest) or 'none'}.")
        return self._names[name.casefold()]

    def _open(self, name: str) -> None:
        if name in self.read:
            return
        path, inner = self._tables[name]
        if path and path not in self._attached:
            alias, literal = f"_file_{len(self._attached)}", path.replace("'", "''")
            self._engine.execute(f"ATTACH '{literal}' AS {alias} (READ_ONLY)")
            self._attached[path] = alias
        rows = f"FROM {self._attached[path]}.{_quoted(inner)}" if path else f"FROM ({inner})"
        if name in self._views:
            rows = f"WITH {_quoted(name)} AS ({rows}) {self._views[name]}"
        self._engine.execute(f"CREATE VIEW {_quoted(name)} AS {rows}")
        self.read.add(name)

    @cached_property
    def _engine(self) -> duckdb.DuckDBPyConnection:
        import duckdb

        connection = duckdb.connect(
            config={
                "threads": 1,
                "memory_limit": f"{self._memory}B",
                "temp_directory": "",
                "autoinstall_known_extensions": False,
                "autoload_known_extensions": False,
                "python_enable_replacements": False,
            }
        )
        connection.execute("SET enable_progress_bar = false")
        return connection


class DatabaseTables(Tables):
    """A live database, of which the program has only the results that were fetched for it."""

    def __init__(self, database: Database, variables: dict[str, Any], memory: int) -> None:
        super().__init__({}, variables, memory)
        self._names = {name.casefold(): name for name in database["tables"]}
        self._fetched = database["fetched"]

    def table(self, name: str) -> pd.DataFrame:
        return self.sql(name) if str(name).casefold() in self._names else super().table(name)

    def sql(self, query: str) -> pd.DataFrame:
        if query not in self._fetched:
            raise LookupError(
                "A database is read before the program starts, so write each query or table name out as "
                "plain text. It cannot be built while the program runs."
            )
        rows = self._fetched[query]
        self.read.update(rows["sources"])
        types = {f"c{i}": kind if TYPED.match(kind) else "VARCHAR" for i, kind in enumerate(rows["types"])}
        # The CSV writes a lone NULL as "", which elsewhere is empty text.
        frame = self._engine.execute(
            "FROM read_csv(?, columns = ?, header = true, auto_detect = false, allow_quoted_nulls = ?, "
            "max_line_size = 16777216)",
            [rows["file"], types, len(types) == 1],
        ).df()
        return frame.set_axis(rows["columns"], axis="columns")


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
