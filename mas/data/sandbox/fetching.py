"""A program has no network, so what it reads from a live database is fetched before it starts."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass

from mas.data.backends.base import Queryable
from mas.data.sql.quoting import quote
from mas.messages.data import Result


@dataclass(frozen=True)
class Fetched:
    tables: tuple[str, ...]
    """The names of all the database's tables."""
    results: dict[str, tuple[Result, bytes]]
    """With their CSV, by the argument of `sql` or `table` that asks for them."""


def fetch(code: str, workspace: Queryable) -> Fetched:
    """Each query goes through the firewall and the house rules, as the asker. Raises QueryError."""
    names = {table.name.casefold(): table.name for table in workspace.catalog().tables}
    nodes = _nodes(code)
    views = dict(_views(nodes))
    results = {}
    for function, text in dict.fromkeys(_requests(nodes)):
        if function == "table" and text.casefold() not in names:
            continue  # it may be one of the program's DataFrames
        sql = text if function == "sql" else f"SELECT * FROM {quote(names[text.casefold()])}"
        result, content = workspace.query(workspace.over(sql, views) if views else sql, keep=True)
        results[text] = (result, content or b"")
    return Fetched(tuple(names.values()), results)


def _nodes(code: str) -> list[ast.AST]:
    try:
        return list(ast.walk(ast.parse(code)))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return []  # running it will say what is wrong, and where


def _views(nodes: list[ast.AST]) -> Iterator[tuple[str, str]]:
    for node in nodes:
        match node:
            case ast.Call(ast.Name("read_as"), [ast.Constant(str(table)), ast.Constant(str(view))]):
                yield table, view


def _requests(nodes: list[ast.AST]) -> Iterator[tuple[str, str]]:
    """The calls of `sql` and `table` on plain text, or on a variable that is given plain text."""
    texts: dict[str, list[str]] = {}
    for node in nodes:
        match node:
            case ast.Assign([ast.Name(name)], ast.Constant(str(text))):
                texts.setdefault(name, []).append(text)
    for node in nodes:
        match node:
            case ast.Call(ast.Name("sql" | "table" as function), [ast.Constant(str(text))]):
                yield function, text
            case ast.Call(ast.Name("sql" | "table" as function), [ast.Name(name)]):
                yield from ((function, text) for text in texts.get(name, ()))
