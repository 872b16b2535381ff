"""The viewer's page: a small overview, and each task packed apart so that it is opened only when shown."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from mas.journal.open import with_child_tasks
from mas.journal.records import Json
from mas.traces.viewer.page import ASSETS, build_page, pack
from mas.traces.viewer.reading import RunReader
from mas.traces.viewer.released import Draw

_SCRIPTS = (
    *("format", "values", "steps", "search", "redraw", "overview", "answer", "report", "changes"),
    *("evidence", "timeline", "effects", "turn", "task", "app"),
)


class Rendered(NamedTuple):
    html: bytes
    damage: list[str]


def viewer_page(run: Path, data: Mapping[str, str], *, live: bool = False) -> bytes:
    assets = [ASSETS / "viewer.css", *(ASSETS / f"{name}.js" for name in _SCRIPTS)]
    return build_page(f"{run.resolve().name} · mas", assets, data, live=live)


def render(run: Path, only: Sequence[str] = (), draw: Draw | None = None) -> Rendered:
    """The page of a whole run, or of `only` some of its tasks with their children."""
    reader = RunReader(run)
    data = {}

    def rows() -> Iterator[Json]:
        for name in with_child_tasks(run, list(reader.journals()), only):
            row, detail = reader.task(name, draw)
            data[f"task/{name}"] = pack(detail)
            yield row

    index = reader.index(rows(), whole=not only)
    damage = [fault for part in (index, *index["tasks"]) for fault in part["damage"]]
    return Rendered(viewer_page(run, {"index": pack(index), **data}), damage)
