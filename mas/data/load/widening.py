"""The types that the columns of Parquet and DuckDB files become."""

_INTEGERS = ("TINYINT", "SMALLINT", "INTEGER", "UTINYINT", "USMALLINT", "UINTEGER")


def widened(kind: str) -> tuple[str, str]:
    """The type that a file's own becomes, and SQL for it. Narrow integers overflow in ordinary arithmetic."""
    if kind in _INTEGERS or kind == '"NULL"':
        return "BIGINT", "{}::BIGINT"
    if kind.startswith("ENUM("):  # it refuses comparison with other text
        return "VARCHAR", "{}::VARCHAR"
    return ("DOUBLE", "{}::VARCHAR::DOUBLE") if kind == "FLOAT" else (kind, "{}")
