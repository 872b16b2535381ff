"""The rows of a result that a run keeps as a CSV blob."""

import re

from mas.messages.data import Row

_FIELD = re.compile(rb'(?:"([^"]*+(?:""[^"]*+)*+)"|([^,\r\n]*+))(,|\r?\n)')


def read_rows(content: bytes, limit: int) -> tuple[Row, ...]:
    """The first rows of a kept result. Empty text is quoted, and NULL only where it stands alone."""
    rows: list[Row] = []
    row: list[str | None] = []
    for field in _FIELD.finditer(content):
        quoted, bare, end = field.groups()
        row.append(bare.decode() or None if quoted is None else quoted.decode().replace('""', '"'))
        if end != b",":
            rows.append((None,) if row == [""] else tuple(row))
            row = []
            if len(rows) > limit:
                break
    return tuple(rows[1:])
