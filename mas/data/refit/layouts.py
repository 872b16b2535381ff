"""Carries a layout that the steward chose over to a page with other rows."""

from collections.abc import Sequence

from pydantic import ValidationError

from mas.data.load.family import name_pattern
from mas.data.load.layout.cells import kind
from mas.data.load.layout.showing import shown_rows
from mas.data.refit.successors import file_pattern
from mas.data.sources import Sources
from mas.messages.layouts import END, PageCells, Recipe, Region, row_ranges
from mas.messages.reruns import FittedLayouts, SettledPage

_MARKS = ("header", "units", "totals", "sections", "notes")


def fit_layouts(settled: Sequence[SettledPage], sources: Sources) -> FittedLayouts:
    recipes, unfitted = [], []
    for file, cells in sources.unsure_pages:
        fitted = [(page, carried(page, file, cells)) for page in settled]
        # Under another name, it takes the same header to show that a page is of the same kind.
        fitted = [
            (page, recipe)
            for page, recipe in fitted
            if _named_alike(page, file, cells) or (recipe and recipe.tables[0].header)
        ]
        if recipe := next((recipe for _, recipe in fitted if recipe), None):
            recipes.append(recipe)
        elif any(page.overruled for page, _ in fitted):
            unfitted.append(file)
    return FittedLayouts(recipes=tuple(recipes), unfitted=tuple(unfitted))


def _named_alike(page: SettledPage, file: str, cells: PageCells) -> bool:
    sheets = {name_pattern(sheet or "") for sheet in (page.cells.sheet, cells.sheet)}
    return file_pattern(page.recipe.file) == file_pattern(file) and len(sheets) == 1


def carried(page: SettledPage, file: str, cells: PageCells) -> Recipe | None:
    """None unless the rows that were not data come again, in order and no more often. Data lies between."""
    recipe = page.recipe.model_copy(update={"file": file, "sheet": cells.sheet, "content": cells.content})
    if cells.content == page.cells.content:
        return recipe
    (old, old_is_whole), (new, new_is_whole) = shown_rows(page.cells), shown_rows(cells)
    marked = [number for number in old if not any(_is_data(number, region) for region in recipe.tables)]
    inner = any(region.sections or len(row_ranges(region.totals)) > 1 for region in recipe.tables)
    if inner and not (old_is_whole and new_is_whole):
        return None
    shapes = [_shape(old[number]) for number in marked]
    found = [number for number, row in new.items() if _shape(row) in shapes]
    if any(_shape(row) in shapes for number, row in old.items() if number not in marked):
        # Nothing tells them from data but their place.
        found = marked if list(old) == list(new) else []
    if [_shape(new[number]) for number in found] != shapes:
        return None
    moved = dict(zip(marked, found, strict=True))
    try:
        return recipe.model_copy(update={"tables": tuple(_moved(each, moved) for each in recipe.tables)})
    except (ValidationError, KeyError):
        return None


def _is_data(number: int, region: Region) -> bool:
    def among(rows: str) -> bool:
        return any(number in each for each in row_ranges(rows))

    return among(region.rows) and not any(among(getattr(region, mark)) for mark in _MARKS)


def _shape(row: dict[str, str]) -> list[tuple[str, str]]:
    """Its words without their dates and numbers, and where its figures stand."""
    return [(column, name_pattern(cell) if kind(cell) == "word" else "#") for column, cell in row.items()]


def _moved(region: Region, moved: dict[int, int]) -> Region:
    """Data begins after the mark above it, and ends before the mark below it or with the page."""
    ranges = []
    for rows in row_ranges(region.rows):
        above = max((number for number in moved if number <= rows.start), default=0)
        below = min((number for number in moved if number >= rows.stop - 1), default=END)
        start = rows.start - above + moved.get(above, 0)
        ranges.append(f"{start}-{'' if below == END else rows.stop - 1 - below + moved[below]}")
    marks = {
        mark: ", ".join(
            str(moved[n]) for rows in row_ranges(getattr(region, mark)) for n in moved if n in rows
        )
        for mark in _MARKS
    }
    return Region.model_validate(region.model_dump() | marks | {"rows": ", ".join(ranges)})
