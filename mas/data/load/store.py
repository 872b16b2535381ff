"""The DuckDB file that one source file becomes."""

from mas.data.load.convert import Conversion
from mas.data.load.directions import NO_DIRECTIONS
from mas.data.load.engine import LoadEngine
from mas.data.load.manifest import Manifest, Part
from mas.data.load.names import column_names, tidy
from mas.data.load.profile import profile
from mas.data.load.raw import Label, Raw
from mas.data.sql.quoting import literal
from mas.messages.data import Column, Notice, NoticeKind
from mas.messages.layouts import PageCells

_SMALL_BYTES = 4 << 20
_LARGE_BYTES = 256 << 20
_SLOW_COMPRESSION = "alp,alprd,dict_fsst,fsst,rle,zstd"
"""These take a fifth of a load's time. They are worth it only where the room that they save is large."""


class Store:
    def __init__(self, engine: LoadEngine, source_bytes: int) -> None:
        self.engine = engine
        self.encoding: str | None = None
        """What the settings say that the file's text is in."""
        self.directions = NO_DIRECTIONS
        self.verbatim: tuple[str, ...] = ()
        """Columns that are not to be converted."""
        self.path = engine.scratch()
        self._written = 0
        self._parts: list[Part] = []
        self._notices: list[Notice] = []
        self._unsure: list[PageCells] = []
        # With the default block size, a table of three rows takes half a megabyte.
        self._options = "(BLOCK_SIZE 16384)" if source_bytes < _SMALL_BYTES else ""
        self._skipped = _SLOW_COMPRESSION if _SMALL_BYTES <= source_bytes < _LARGE_BYTES else ""

    def attach(self) -> None:
        self.engine.run(f"SET disabled_compression_methods = '{self._skipped}'")
        self.engine.run(f"ATTACH {literal(str(self.path))} AS store {self._options}")

    def detach(self) -> None:
        self.engine.run("DETACH DATABASE IF EXISTS store")

    @property
    def target(self) -> str:
        """Where the next table goes."""
        return f"store.t{self._written}"

    def add(self, raw: Raw, label: Label) -> None:
        if raw.headers:
            raw.verbatim = {n for n, name in enumerate(column_names(raw.headers)) if name in self.verbatim}
            self.write(raw, label)

    def write(self, raw: Raw, label: Label) -> None:
        conversion = Conversion(raw)
        conversion.write(self.engine, self.target)
        self.describe(label, *profile(self.engine, self.target), conversion)

    def record(self, label: Label) -> None:
        """Take in the table that has just been created at `target`."""
        self.describe(label, *profile(self.engine, self.target))

    def describe(
        self,
        label: Label,
        rows: int,
        columns: tuple[Column, ...],
        conversion: Conversion | None = None,
        *,
        slot: int | None = None,
    ) -> None:
        name, section = label.name and tidy(label.name), label.section and tidy(label.section)
        if label.descriptions:
            meanings = label.descriptions
            columns = tuple(c.model_copy(update={"description": meanings.get(c.name, "")}) for c in columns)
        if conversion:
            units = map(conversion.unit, (column.name for column in columns))
            pairs = zip(columns, units, strict=True)
            columns = tuple(c.model_copy(update=unit._asdict()) if any(unit) else c for c, unit in pairs)
        self._parts.append(
            Part(
                stored_as=f"t{self._written}",
                slot=slot,
                name=name,
                section=section,
                rows=rows,
                columns=columns,
                references=label.references,
                notes=label.notes,
                layout=label.layout,
                suffix=label.suffix,
                holds_totals=label.holds_totals,
                guessed=conversion.guessed if conversion else (),
                prefers_comma=bool(conversion and conversion.raw.prefers_comma),
            )
        )
        self._written += 1
        where = f'in "{name or section}", ' if name or section else ""
        for notice in label.notices:
            self.note(where + notice)
        for notice in label.routine:
            self.note(where + notice, "routine")
        for kind, column, notice in conversion.notices() if conversion and not label.holds_totals else ():
            self.note(where + notice, kind, column)

    def note(self, notice: str, kind: NoticeKind = "warning", column: str | None = None) -> None:
        self._notices.append(Notice(kind=kind, text=tidy(notice).rstrip(".") + ".", column=column))

    def keep_cells(self, page: PageCells) -> None:
        """Of a page whose layout is in doubt."""
        self._unsure.append(page)

    def take_over(self, other: "Store") -> None:
        """Begin the manifest of another file, with what `other` has noted about it."""
        self._parts, self._notices, self._unsure = [], other._notices, other._unsure

    def manifest(self) -> Manifest:
        return Manifest(
            parts=tuple(self._parts),
            notices=tuple(dict.fromkeys(self._notices)),
            unsure_pages=tuple(self._unsure),
        )
