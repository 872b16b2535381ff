"""Stores the tables of a page."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from mas.data.load.layout import showing
from mas.data.load.layout.cut import Cutting, share_out_notes
from mas.data.load.layout.detect import Found, detect
from mas.data.load.layout.page import Page, Row, WholePageNeeded
from mas.data.load.names import tidy
from mas.data.load.raw import Label, Raw, stage
from mas.data.load.store import Store
from mas.data.load.value_format import Unit
from mas.errors import DataError
from mas.messages.layouts import Layout, Region, row_ranges
from mas.words import clip

_MOST_TABLES = 200
_MANY_NOTES = 40
_MOST_NOTES = 2000


def add_tables(store: Store, page: Page, label: Label) -> None:
    for raw, own in read_page(store, page, label):
        store.add(raw, own)


def read_page(store: Store, page: Page, label: Label) -> Iterator[tuple[Raw, Label]]:
    """The first table gets the label's name, and the others that name with a suffix."""
    recipe = store.directions.recipe_for(page.sheet, partial(showing.content, page))
    found = [Found(region) for region in recipe.tables] if recipe else detect(page)
    if len(found) > _MOST_TABLES:
        raise DataError(f"it seems to hold more than {_MOST_TABLES} tables; give its layout in mas.toml")
    cuttings = [Cutting(each.region) for each in found]
    loose = share_out_notes(page.rows(), cuttings) if cuttings else 0
    if loose > _MOST_NOTES:
        raise DataError(f"its layout leaves {loose:,} rows outside any table; give them one in mas.toml")
    if loose > _MANY_NOTES and not recipe:
        found[0] = replace(found[0], doubts=(*found[0].doubts, f"{loose} rows were taken for notes"))
    if doubts := [doubt for each in found for doubt in each.doubts]:
        store.keep_cells(showing.page_cells(page, [each.region for each in found], doubts))
    if recipe and recipe.content:
        label.notices.append(
            "code was unsure of its layout, so the steward chose one by looking at the cells"
        )
    for place, (each, cutting) in enumerate(zip(found, cuttings, strict=True), 1):
        raw = _staged(store, page, cutting, cutting.data(page.rows()))
        if recipe and not (cutting.count and (cutting.header or not each.region.header)):
            raise DataError(f"its layout names rows that are empty, for table {place}")
        own = _described(
            store, each, cutting, raw, label if place == 1 else replace(label, notices=[], routine=[])
        )
        own.layout = Layout(sheet=page.sheet, region=each.region, prescribed=bool(recipe), doubts=each.doubts)
        if place > 1:
            own.suffix = f"table_{place}"
            beside = _side_by_side(found[place - 2].region, each.region)
            where = f" beside the one before, in columns {each.region.columns}" if beside else ""
            own.routine.append(f'it holds another table{where}, whose name ends in "_table_{place}"')
        yield raw, own
        if cutting.totals:
            totals = _staged(store, page, cutting, cutting.totals)
            totals.headers[: len(raw.headers)] = raw.headers
            suffix = f"{own.suffix}_totals" if own.suffix else "totals"
            yield totals, replace(label, notices=[], routine=[], suffix=suffix, holds_totals=True)


class Rectangle(NamedTuple):
    """A page that holds one table, in which every row from `first_row` on is data."""

    raw: Raw
    """Its source is for the caller to fill in."""
    label: Label
    first_row: int


def rectangle(store: Store, page: Page) -> Rectangle | None:
    """Judges a large file by an excerpt, so that the engine may read the rest."""
    try:
        found = [] if store.directions.recipes else detect(page)
    except WholePageNeeded:
        return None
    if len(found) != 1:
        return None
    region = found[0].region
    plain = Region(header=region.header, units=region.units, rows=region.rows)
    if region != plain or not region.rows.endswith("-"):
        return None
    cutting = Cutting(region)
    share_out_notes(page.rows(), [cutting])
    sample = [row for _, row in cutting.data(page.rows())]
    headers = cutting.names().names or [""] * cutting.width
    raw = Raw(headers, "", sample, typed_by_hand=True, prefers_comma=page.prefers_comma)
    label = _described(store, found[0], cutting, raw, Label())
    label.layout = Layout(region=region, doubts=found[0].doubts)
    return None if cutting.uneven else Rectangle(raw, label, int(region.rows[:-1]))


def _staged(store: Store, page: Page, cutting: Cutting, rows: Iterable[tuple[str, Row]]) -> Raw:
    headers: list[str] = []
    leading = ["section"] if cutting.region.sections else []

    def cells() -> Iterator[Sequence[str]]:
        for section, row in rows:
            yield [section, *row] if leading else row
        names = cutting.names().names
        if "section" in map(str.casefold, names) and leading:
            leading[0] = "section_label"
        headers.extend([*leading, *names])

    raw = stage(store.engine, headers, cells())
    raw.typed_by_hand, raw.prefers_comma = True, page.prefers_comma
    return raw


def _described(store: Store, found: Found, cutting: Cutting, raw: Raw, label: Label) -> Label:
    """The label with the table's notes and notices. Puts its units on `raw`, and hides doubtful names."""
    names = cutting.names()
    shift = 1 if found.region.sections else 0
    raw.units = {place + shift: Unit(unit) for place, unit in names.units.items()}
    notes = tuple(dict.fromkeys(map(tidy, (*cutting.notes, *names.notes))))
    notices, routine = [*label.notices, *found.doubts], list(label.routine)
    if store.directions.private and found.header_may_be_data:
        notes += (" | ".join(filter(None, raw.headers[shift:])),)
        raw.headers[shift:] = [""] * (len(raw.headers) - shift)
        notices.append(
            f"row {found.region.header} may be data, so under schema-only it became a note and the columns "
            "are named column_1, column_2...; say what it is with a layout in mas.toml"
        )
    if notes:
        routine.append(
            f'titles and remarks were kept as the table\'s notes: "{clip(" / ".join(notes), 120)}"'
        )
    if found.region.units:
        routine.append(f"row {found.region.units} was taken for the columns' units")
    if found.region.sections:
        notices.append(f'its sections were read as one table, with their labels in "{raw.headers[0]}"')
    if cutting.totals:
        routine.append(
            f"totals and summaries (row {clip(found.region.totals, 60)}) were moved out of the data, "
            'to the table that ends in "_totals"'
        )
    for fault, count in cutting.uneven.items():
        others = f" and {count - 1:,} more have" if count > 1 else " has"
        notices.append(f"line {cutting.first_uneven[fault]}{others} {fault}")
    return replace(label, notices=notices, routine=routine, notes=notes)


def _side_by_side(one: Region, other: Region) -> bool:
    first, second = row_ranges(one.rows), row_ranges(other.rows)
    return first[0].start < second[-1].stop and second[0].start < first[-1].stop
