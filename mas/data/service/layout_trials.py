"""What the steward may ask about the layout of a task's files."""

from mas.data.sources import Sources
from mas.errors import DataError
from mas.messages.layouts import PageCells, Recipe


def cells_of(sources: Sources, source: str, sheet: str | None) -> PageCells:
    for file, cells in sources.unsure_pages:
        if (file, cells.sheet) == (source, sheet):
            return cells
    raise DataError(f"the cells of {source} were not kept")


def check(recipe: Recipe, before: Sources, after: Sources) -> None:
    """Raises DataError if the recipe cannot be followed, or makes notes of much that code took for data."""
    for cause in after.broken:
        if cause not in before.broken:
            raise DataError(cause)
    had, has = (_rows(sources, recipe) for sources in (before, after))
    if 2 * has < had:
        raise DataError(f"it keeps only {has:,} rows of data and totals, where code found {had:,}")


def _rows(sources: Sources, recipe: Recipe) -> int:
    tables = [stored.table for stored in sources.tables if stored.table.source == recipe.file]
    own = {table.name for table in tables if table.layout and table.layout.sheet == recipe.sheet}
    return sum(table.rows for table in tables if table.name in own or table.totals_of in own)
