"""The DuckDB file that one source file becomes."""

from mas.data.load import convert
from mas.data.load.engine import LoadEngine
from mas.data.load.manifest import Manifest, Part
from mas.data.load.names import tidy
from mas.data.load.profile import profile
from mas.data.load.raw import Label, Raw
from mas.data.sql.quoting import literal

_SMALL_BYTES = 4 << 20


class Store:
    def __init__(self, engine: LoadEngine, source_bytes: int, encoding: str | None = None) -> None:
        self.engine = engine
        self.encoding = encoding
        """What the settings say that the file's text is in."""
        self.path = engine.scratch()
        self._parts: list[Part] = []
        self._notices: list[str] = []
        # With the default block size, a table of three rows takes half a megabyte.
        self._options = "(BLOCK_SIZE 16384)" if source_bytes < _SMALL_BYTES else ""
        self.attach()

    def attach(self) -> None:
        self.engine.run(f"ATTACH {literal(str(self.path))} AS store {self._options}")

    def detach(self) -> None:
        self.engine.run("DETACH DATABASE IF EXISTS store")

    @property
    def target(self) -> str:
        """Where the next table goes."""
        return f"store.t{len(self._parts)}"

    def add(self, raw: Raw, label: Label) -> None:
        if raw.headers:
            remarks = convert.write(self.engine, raw, self.target)
            label.notices += remarks
            self.record(label)

    def record(self, label: Label) -> None:
        """Take in the table that has just been created at `target`."""
        rows, columns = profile(self.engine, self.target)
        name, section = label.name and tidy(label.name), label.section and tidy(label.section)
        self._parts.append(
            Part(
                stored_as=f"t{len(self._parts)}",
                name=name,
                section=section,
                rows=rows,
                columns=columns,
                references=label.references,
            )
        )
        for notice in label.notices:
            self.note(f'in "{name or section}", {notice}' if name or section else notice)

    def note(self, notice: str) -> None:
        self._notices.append(tidy(notice).rstrip(".") + ".")

    def manifest(self) -> Manifest:
        return Manifest(parts=tuple(self._parts), notices=tuple(dict.fromkeys(self._notices)))
