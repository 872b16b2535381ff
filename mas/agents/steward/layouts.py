"""Settles the layout of a page about which code is unsure, from its raw cells."""

from contextlib import suppress

from pydantic import ValidationError

from mas.agents.base import Policy, Turn
from mas.agents.prompting.sections import Section, bullets
from mas.agents.prompting.structured_reply import Reply, insist
from mas.messages.layouts import PageCells, Recipe, Region
from mas.tools.effects import ReadCells, Recall, Remember, SetLayout, ToolFailure, TryLayout

_ATTEMPTS = 2
SETTLING = """Code has cut a file into tables, but is unsure. Say from the cells where its tables lie. \
If the reading by code is right, repeat it. Write rows by their numbers, as in "3", "5-9, 12" or "14-" (to \
the end), and columns by their letters. A cell that no table claims becomes a note, as titles and footnotes \
should. A row is a total only if it is computed from the table's rows; a figure for something else is a \
note."""


class Table(Reply):
    columns: str = "A-"
    """one range, such as "A-D" for a table with another beside it"""
    header: str = ""
    """the rows that name the columns; empty if there are none"""
    units: str = ""
    """a row of units below the header"""
    rows: str
    """the data; rows that another field names are left out of it"""
    totals: str = ""
    """totals, subtotals, and rows such as a mean"""
    sections: str = ""
    """rows whose first cell labels the data below them; one with that group's subtotal is in totals too"""
    notes: str = ""
    """remarks and repeated headers that stand among the data"""
    fill: str = ""
    """columns in which an empty cell means the same as the one above"""


class Reading(Reply):
    reason: str = ""
    """what the cells show, in a sentence"""
    tables: list[Table]
    """in reading order"""


async def settle(turn: Turn, policy: Policy, unsure: Recipe) -> Recipe | None:
    """The recipe that now holds for the page. With none, the reading by code stands, and its doubts too."""
    with suppress(ToolFailure):
        cells = await turn.use(ReadCells(source=unsure.file, sheet=unsure.sheet))
        page = unsure.model_copy(update={"content": cells.content})
        key = f"layout {cells.content}"
        known = (await turn.use(Recall(keys=(key,)))).get(key)
        recipe = await _remembered(turn, page, known) if known else None
        if not recipe and policy.deliberates and (recipe := await _chosen(turn, policy, page, cells)):
            await turn.use(Remember(notes={key: recipe.model_dump_json()}))
        if recipe:
            await turn.use(SetLayout(recipe=recipe))
            return recipe
    return None


async def _remembered(turn: Turn, page: Recipe, note: str) -> Recipe | None:
    """The same cells may have come under another name."""
    with suppress(ValidationError, ToolFailure):
        recipe = page.model_copy(update={"tables": Recipe.model_validate_json(note).tables})
        await turn.use(TryLayout(recipe=recipe))
        return recipe
    return None


async def _chosen(turn: Turn, policy: Policy, page: Recipe, cells: PageCells) -> Recipe | None:
    name = f"{page.file}, sheet {page.sheet}" if page.sheet else page.file
    sections = [
        Section(f"The cells of {name}", "\n".join(cells.lines), rank=1),
        Section("The reading by code", _shown(page)),
        Section("Its doubts", bullets(cells.doubts)),
    ]
    for _ in range(_ATTEMPTS):
        reading = await insist(turn, policy, SETTLING, sections, Reading, check=_fault, repairs=1)
        recipe = page.model_copy(update={"tables": _regions(reading)})
        try:
            await turn.use(TryLayout(recipe=recipe))
        except ToolFailure as failure:
            sections.append(Section("A reading that was refused", f"{_shown(recipe)}\n{failure.message}"))
        else:
            return recipe
    return None


def _shown(recipe: Recipe) -> str:
    return "\n".join(table.model_dump_json(exclude_defaults=True) for table in recipe.tables)


def _regions(reading: Reading) -> tuple[Region, ...]:
    return tuple(Region(**table.model_dump()) for table in reading.tables)


def _fault(reading: Reading) -> str | None:
    try:
        return None if _regions(reading) else "it names no table"
    except ValidationError as error:
        return error.errors()[0]["msg"].removeprefix("Value error, ")
