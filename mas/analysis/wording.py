"""A test as a lead: in the table's own words and units."""

import re

from mas.analysis.scope import Segment, Test
from mas.analysis.variables import spoken
from mas.messages.analysis import Lead
from mas.messages.base import digest
from mas.messages.charts import FRACTION
from mas.messages.data import Table

_PLURAL = re.compile(r"[A-Za-z]{2,}[^\W\d_siu]s")
_ROWS = re.compile(r"\{\{|\{[^{}]+(?=\})|((?:number of|share of|more|most|\}|\} of) )rows\b")
"""The first two branches pass over references, whose columns keep their names."""


def lead_of(test: Test, table: Table, within: Segment | None = None, *, absent: bool = False) -> Lead:
    title, text = (test.topic or test.title, test.absent) if absent else (test.claim, test.found)
    return Lead(
        key=digest([table.name, within and (within[0].name, within[1]), test.kind, test.about, test.subject]),
        kind=test.kind,
        table=table.name,
        title=_sentence(title, table),
        text=_sentence(text, table),
        sql=test.sql,
        titles=tuple(_sentence(each, table) for each in (test.title, *(test.axes or (test.x, test.y[0])))),
        x=test.x,
        y=test.y,
        units=dict.fromkeys(test.y, unit) if (unit := _unit(test, table)) else {},
        effect=round(test.effect, 3),
        chance=float(f"{test.chance:.3g}"),
        caveats=test.caveats if not absent or test.kind == "drivers" else (),
    )


def _sentence(text: str, table: Table) -> str:
    """A table that is named by a plural, such as orders, says what its rows are."""
    if _PLURAL.fullmatch(table.name):
        text = _ROWS.sub(lambda found: f"{found[1]}{table.name.lower()}" if found[1] else found[0], text)
    return text[:1].upper() + text[1:]


def _unit(test: Test, table: Table) -> str | None:
    drawn = test.about[0] if test.kind == "drivers" else test.axes[1] if test.axes else test.y[0]
    if drawn.startswith("share of rows"):
        return FRACTION
    name = drawn.removeprefix("mean ").removeprefix("total ")
    return next((column.unit for column in table.columns if spoken(column.name) in (name, drawn)), None)
