"""A table as a reader finds it, before its types are known."""

import itertools
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from mas.data.load import limits
from mas.data.load.engine import LoadEngine
from mas.data.load.manifest import Reference
from mas.data.load.value_format import Unit
from mas.messages.layouts import Layout

Cells = Sequence[str | None]

SAMPLE_ROWS = 1000
_BATCH_ROWS = 256


@dataclass
class Raw:
    headers: list[str]
    source: str
    """SQL for a relation with the columns `c0`, `c1`..."""
    sample: Sequence[Cells]
    """The first rows. They may be short."""
    complete: bool = False
    """The sample is the whole table."""
    typed_by_hand: bool = False
    """Spaces around a value mean nothing, and an empty cell is NULL."""
    strings: set[int] = field(default_factory=set)
    """Columns that the source itself marks as text, so that "12" is not taken for a number."""
    native: set[int] = field(default_factory=set)
    """Columns that are not text in `source`. They are stored as they are."""
    verbatim: set[int] = field(default_factory=set)
    """Columns that stay text, whatever they hold."""
    declared: dict[int, str] = field(default_factory=dict)
    """Types for columns that turn out to hold no value."""
    prefers_comma: bool = False
    """The dialect suggests a country that writes decimal commas."""
    units: dict[int, Unit] = field(default_factory=dict)
    """As the header gives them, or a family's members."""


@dataclass
class Label:
    """What a file says about one of its tables, apart from its rows."""

    name: str | None = None
    section: str | None = None
    references: tuple[Reference, ...] = ()
    descriptions: dict[str, str] = field(default_factory=dict)
    """What its columns mean, by their names."""
    notices: list[str] = field(default_factory=list)
    """Those that can change an answer."""
    routine: list[str] = field(default_factory=list)
    """The other notices."""
    notes: tuple[str, ...] = ()
    layout: Layout | None = None
    suffix: str | None = None
    holds_totals: bool = False


def stage(engine: LoadEngine, headers: Sequence[str], rows: Iterable[Cells]) -> Raw:
    """Spool rows from Python to a file that the engine can scan again and again, in bounded memory.

    `headers` is read after the last row, so a reader may add to it as it meets new columns.
    """
    path = engine.scratch()
    sample: list[Cells] = []
    count = width = longest = 0
    source = iter(rows)
    with path.open("wb") as file:
        while batch := list(itertools.islice(source, _BATCH_ROWS)):
            sample += batch[: SAMPLE_ROWS - len(sample)]
            count += len(batch)
            width = max(width, *map(len, batch))
            limits.check_width(width)
            line = json.dumps(batch, ensure_ascii=False, separators=(",", ":"), check_circular=False)
            longest = max(longest, file.write(line.encode(errors="replace") + b"\n"))
    names = [*headers, *[""] * (width - len(headers))]
    cells = ", ".join(f"r[{index + 1}] AS c{index}" for index in range(len(names)))
    sql = (
        f"(SELECT {cells} FROM (SELECT unnest(batch) AS r FROM read_json({engine.file(path)}, "
        "format = 'newline_delimited', records = false, columns = {batch: 'VARCHAR[][]'}, "
        f"hive_partitioning = false, maximum_object_size = {max(longest * 2, 1 << 20)})))"
    )
    return Raw(names, sql, sample, complete=count == len(sample))
