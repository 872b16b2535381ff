"""Generated pages lose no cell, and give back the tables that were planted in them."""

from collections import Counter
from random import Random

from mas.data.load.layout.cut import Cutting, share_out_notes
from mas.data.load.layout.detect import detect
from mas.data.load.layout.page import Page
from tests.load.pages import Author


def cut(cells):
    page = Page(lambda: enumerate(cells, 1))
    tables = [Cutting(found.region) for found in detect(page)]
    if tables:
        share_out_notes(page.rows(), tables)
    return [(table, list(table.data(page.rows()))) for table in tables]


def lost(cells):
    """A cell may be said once in a header or a note for several, but each cell of data counts."""
    kept, said = Counter(), []
    for table, data in cut(cells):
        names = table.names()
        said += [*names.names, *names.units.values(), *names.notes, *table.notes]
        for section, row in (*data, *table.totals):
            kept.update(row)
            said.append(section)
    missing = Counter(cell for row in cells for cell in row if cell) - kept
    return [cell for cell in missing if not any(cell in text for text in said)]


def test_planted_tables_come_back_and_no_cell_is_lost():
    for seed in range(120):
        cells, planted = Author(Random(seed)).page()
        found = cut(cells)
        assert len(found) == len(planted), seed
        for (table, data), expected in zip(found, planted, strict=True):
            names = list(filter(None, table.names().names))
            assert (["section", *names] if table.region.sections else names) == expected.names, seed
            rows = [tuple(filter(None, (section, *row))) for section, row in data]
            assert rows == [tuple(map(str, row)) for row in expected.rows], seed
            assert len(table.totals) == expected.totals, seed
        assert lost(cells) == [], seed


def test_no_cell_is_lost_from_a_page_without_any_order():
    for seed in range(400):
        assert lost(Author(Random(seed)).scribble()) == [], seed
