"""Postgres's types under the names that the team knows from files."""

from typing import NamedTuple

_NAMES = {
    "bool": "BOOLEAN",
    "int2": "SMALLINT",
    "int4": "INTEGER",
    "int8": "BIGINT",
    "float4": "FLOAT",
    "float8": "DOUBLE",
    "numeric": "DECIMAL",
    "timestamptz": "TIMESTAMP WITH TIME ZONE",
    "timetz": "TIME WITH TIME ZONE",
    "bytea": "BLOB",
}
_BACK = {
    **{name: own for own, name in _NAMES.items() if own != "bytea"},
    **{name: name.lower() for name in ("DATE", "TIME", "TIMESTAMP", "UUID")},
    "TINYINT": "int2",
    "HUGEINT": "numeric",
    "JSON": "jsonb",
}

QUERY = "SELECT oid::int8, typname::text, typcategory::text, typelem::int8, typbasetype::int8 FROM pg_type"


class Type(NamedTuple):
    """A row of `QUERY`, without its oid."""

    name: str
    category: str
    element: int
    base: int


def named(oid: int, types: dict[int, Type]) -> str:
    kind = types.get(oid)
    if kind is None or kind.category in "SEX":  # text, an enum, or a literal of no type
        return "VARCHAR"
    if kind.base:
        return named(kind.base, types)
    if kind.category == "A":
        return f"{named(kind.element, types)}[]"
    return _NAMES.get(kind.name, kind.name.upper())


def own_name(kind: str) -> str:
    """The Postgres type for values from a file."""
    return _BACK.get(kind.partition("(")[0], "text") if not kind.endswith("]") else "text"


def as_text(column: str, kind: str) -> str:
    if kind in ("GEOMETRY", "GEOGRAPHY"):
        return f"st_astext({column})"
    return f"to_jsonb({column})::text" if kind.endswith("[]") else f"{column}::text"
