"""The tools that need no model. Each call opens the data anew, and so sees files that have just arrived."""

import asyncio
import threading
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, TypeVar

from mas.agents.prompting.knowledge import show_correction
from mas.agents.prompting.sections import show_join
from mas.agents.schema.table_ranking import profile
from mas.analysis.drivers import find_drivers
from mas.analysis.source import Source
from mas.config.settings import Settings
from mas.data.service import redaction
from mas.data.service.access import Access
from mas.data.service.task_data import TaskData
from mas.errors import DataError, QueryError
from mas.journal.rows import read_rows
from mas.mcp import results as r
from mas.messages.data import Catalog, Table, primary
from mas.runs.teaching import in_force
from mas.tools.effects import RunSql
from mas.words import clip

T = TypeVar("T")
WITHHELD = "Privacy is schema-only, so no cell value is returned."


class DataTools:
    def __init__(self, context: Path | str, settings: Settings) -> None:
        self._context = context
        self._settings = settings
        self._private = settings.privacy == "schema-only"

    async def sql(self, query: str, limit: int) -> r.Queried:
        def work(data: TaskData) -> r.Queried:
            if self._private:
                redaction.restrained(RunSql(sql=query))
            result, content = data.workspace.query(query, keep=not self._private)
            if self._private:
                rows, notes = r.rows_of(result, ()), r.remarks("method", [WITHHELD])
            else:
                rows = r.rows_of(result, read_rows(content, limit))
                notes = r.remarks("method", [result.remarks]) + r.remarks("data", data.notices())
            return r.Queried(**dict(rows), caveats=r.caveats_of(notes))

        return await self._with_data(work)

    async def drivers(
        self, table: str, metric: str, before: str, after: str, by: Sequence[str]
    ) -> r.Explained:
        if self._private:
            raise DataError(f"{WITHHELD} Drivers are values; a person can run mas drivers.")

        def work(data: TaskData) -> r.Explained:
            found = find_drivers(Source(data.catalog(), table, data.rows), metric, before, after, tuple(by))
            drivers = r.fitting((_clipped(d.model_dump(mode="json")) for d in found.drivers), r.MOST_CHARS)
            return r.Explained(
                **found.model_dump(include={"before", "after", "change", "remainder", "dimensions"}),
                drivers=drivers,
                query=clip(found.sql, r.CODE_CHARS),
                caveats=r.caveats_of(r.remarks("method", found.caveats) + r.remarks("data", data.notices())),
            )

        return await self._with_data(work)

    async def inspect(self, table: str | None) -> r.Described:
        catalog: Catalog = await self._with_data(TaskData.catalog)
        catalog = redaction.without_cells(catalog) if self._private else catalog
        tables = [t for t in catalog.tables if t.name.casefold() == (table or "").casefold()]
        if table and not tables:
            raise DataError(f"there is no table {table!r}; leave it out to list them")
        shown = r.fitting(map(_described, tables or primary(catalog.tables)), r.MOST_CHARS)
        names = {each["name"] for each in shown}
        others = [] if table else [t.name for t in catalog.tables if t.name not in names]
        joins = (join for join in catalog.joins if {join.table, join.to_table} & names)
        taught = (c for c in catalog.corrections if c.kind == "rule" or (c.code and not c.gone))
        rules = [*map(show_correction, taught), *catalog.house_rules.splitlines()]
        notes = r.remarks("data", [*(each.warning for each in catalog.corrections), *catalog.notices])
        return r.Described(
            dialect=catalog.dialect,
            tables=shown,
            other_tables=r.fitting(others, r.MOST_CHARS // 8),
            joins=r.fitting(map(show_join, joins), r.MOST_CHARS // 8),
            documents=r.fitting((document.source for document in catalog.documents), r.MOST_CHARS // 16),
            rules=r.fitting(
                (clip(rule.removeprefix("- "), r.TEXT_CHARS) for rule in rules), r.MOST_CHARS // 4
            ),
            caveats=r.caveats_of(notes + r.remarks("method", [WITHHELD] * self._private)),
        )

    async def _with_data(self, work: Callable[[TaskData], T]) -> T:
        """In a thread. Cancelling closes the data, which stops its query."""
        opened: list[TaskData] = []
        cancelled = threading.Event()

        def run() -> T:
            access = Access.under(self._settings, "", str(self._context))
            access = access._replace(corrections=in_force(self._settings, self._context))
            with closing(TaskData(access)) as data:
                opened.append(data)
                if cancelled.is_set():
                    raise QueryError("The call was cancelled.")
                try:
                    return work(data)
                except (DataError, QueryError) as error:
                    raise (QueryError(redaction.described(error)) if self._private else error) from None

        try:
            return await asyncio.to_thread(run)
        except asyncio.CancelledError:
            cancelled.set()
            for data in opened:
                await asyncio.to_thread(data.close)
            raise


def _described(table: Table) -> dict[str, Any]:
    cards = (
        {"name": c.name, "type": c.type, "values": profile(c, table.rows)[1:-1], "description": c.description}
        for c in table.columns
    )
    filled = ({name: clip(text, r.CELL_CHARS) for name, text in card.items() if text} for card in cards)
    columns = r.fitting(filled, r.MOST_CHARS * 3 // 4)
    described = {"name": table.name, "source": table.source, "rows": table.rows, "columns": columns}
    more = {
        "columns_left_out": len(table.columns) - len(columns),
        "members": r.fitting(table.members, r.TEXT_CHARS),
        "notes": r.fitting(table.notes, r.TEXT_CHARS),
    }
    return described | {name: value for name, value in more.items() if value}


def _clipped(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _clipped(item) for name, item in value.items()}
    if isinstance(value, list):
        return list(map(_clipped, value))
    return clip(value, r.CELL_CHARS) if isinstance(value, str) else value
