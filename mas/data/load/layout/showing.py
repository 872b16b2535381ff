"""The raw cells of a page, for the steward to judge."""

import hashlib
import json
import re
from collections.abc import Sequence

from mas.data.load.layout.page import Line, Page
from mas.data.load.names import tidy
from mas.messages.layouts import PageCells, Region, column_letters, row_ranges
from mas.words import clip

_GAP = "(rows not shown)"
_ALL_LINES = 70
_MOST_LINES = 140
_CHARACTERS = 16_000
"""For all the lines together."""


def content(page: Page) -> str:
    """Stands for the cells and their places, whatever the file's name, encoding or other sheets."""
    digest = hashlib.sha256()
    for row in page.rows():
        digest.update(json.dumps(row).encode())
    return digest.hexdigest()[:32]


def page_cells(page: Page, regions: Sequence[Region], doubts: Sequence[str]) -> PageCells:
    lines = page.lines if len(page.lines) <= _ALL_LINES else _telling(page.lines, regions, doubts)
    places = {line: place for place, line in enumerate(page.lines)}
    shown, before = [], -1
    for line in lines:
        if places[line] > before + 1 or line.resumes:
            shown.append(_GAP)
        cells = (f"{column_letters(place)}={clip(tidy(line.cells[place]), 60)}" for place in line.filled)
        shown.append(clip(f"{line.number}: {' | '.join(cells)}", _CHARACTERS // len(lines)))
        before = places[line]
    return PageCells(sheet=page.sheet, content=content(page), lines=tuple(shown), doubts=tuple(doubts))


def shown_rows(cells: PageCells) -> tuple[dict[int, dict[str, str]], bool]:
    """The cells again, by row and column, and whether those are all the page's rows."""
    rows = {}
    for line in cells.lines:
        if line != _GAP:
            number, _, text = line.partition(": ")
            rows[int(number)] = dict(re.findall(r"([A-Z]+)=(.*?)(?: \| (?=[A-Z]+=)|$)", text))
    return rows, _GAP not in cells.lines


def _telling(lines: Sequence[Line], regions: Sequence[Region], doubts: Sequence[str]) -> list[Line]:
    """Both ends, and the lines around each that is in doubt, has a role or stands apart."""
    named = {int(number) for doubt in doubts for number in re.findall("rows? ([0-9]+)", doubt)}
    edges = {
        edge
        for region in regions
        for role in (region.header, region.rows, region.totals, region.sections)
        for rows in row_ranges(role)
        for edge in (rows.start, rows.stop)
    }
    centres = [at for at, line in enumerate(lines) if line.number in named]
    centres += [at for at, line in enumerate(lines) if line.number in edges or line.spaced or line.lone]
    wanted = [*range(20), *range(len(lines) - 10, len(lines))]
    wanted += [at for centre in centres for at in range(max(centre - 2, 0), min(centre + 3, len(lines)))]
    return [lines[at] for at in sorted(list(dict.fromkeys(wanted))[:_MOST_LINES])]
