"""JSON and JSON Lines."""

from pathlib import Path

from mas.data.load import limits, plain, records
from mas.data.load.store import Store

ARROW_BYTES = 2 << 20
"""Below this size, importing Arrow costs more than it saves."""


def read(store: Store, path: Path) -> None:
    path = plain.as_utf8(store, path)
    size = path.stat().st_size
    if size >= ARROW_BYTES:
        from mas.data.load import jsonstream

        if jsonstream.read(store, path):
            return
    limits.check_size(size, limits.PARSED_BYTES, "JSON that is not a plain list of regular records")
    found = list(records.values(path.read_bytes().decode()))
    for raw, label in records.tables(store, found[0] if len(found) == 1 else found):
        store.add(raw, label)
