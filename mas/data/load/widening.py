"""The types that the columns of Parquet and DuckDB files become."""

from collections.abc import Sequence
from typing import Any

from mas.data.sql.quoting import quote

_INTEGERS = ("TINYINT", "SMALLINT", "INTEGER", "UTINYINT", "USMALLINT", "UINTEGER")


def widened(kind: str) -> tuple[str, str]:
    """The type that a file's own becomes, and SQL for it. Narrow integers overflow in ordinary arithmetic."""
    if kind in _INTEGERS or kind == '"NULL"':
        return "BIGINT", "{}::BIGINT"
    if kind.startswith("ENUM("):  # it refuses comparison with other text
        return "VARCHAR", "{}::VARCHAR"
    return ("DOUBLE", "{}::VARCHAR::DOUBLE") if kind == "FLOAT" else (kind, "{}")


def common_nested(kinds: Sequence[str]) -> str | None:
    """For structs, lists or maps whose parts have changed: a type that holds them all, if any does."""
    if not all(kind.startswith(("STRUCT(", "MAP(")) or kind.endswith("]") for kind in kinds):
        return None
    import duckdb

    try:
        return _common([duckdb.sqltype(kind) for kind in kinds])
    except (ValueError, duckdb.Error):
        return None


def _common(kinds: Sequence[Any]) -> str:
    """Raises ValueError."""
    kinds = [kind for kind in kinds if kind.id != "null"] or kinds
    names, shapes = {str(kind) for kind in kinds}, {kind.id for kind in kinds}
    if len(names) == 1:
        return names.pop()
    if names <= {*_INTEGERS, "BIGINT"}:
        return "BIGINT"
    if shapes not in ({"struct"}, {"list"}, {"map"}):
        raise ValueError
    parts: dict[str, list[tuple[str, Any]]] = {}
    for kind in kinds:
        for name, part in kind.children:
            parts.setdefault(name.lower(), []).append((name, part))
    merged = {own[0][0]: _common([part for _, part in own]) for own in parts.values()}
    if shapes == {"list"}:
        return f"{merged['child']}[]"
    if shapes == {"map"}:
        return f"MAP({merged['key']}, {merged['value']})"
    return f"STRUCT({', '.join(f'{quote(name)} {kind}' for name, kind in merged.items())})"
