"""Folds the tables that a solver saved into the code that reads them, so that the code stands alone."""

import keyword
import re
from collections.abc import Collection, Sequence

from sqlglot import exp
from sqlglot.tokenizer_core import TokenType

from mas.data.errors import DescribedError
from mas.data.sql.syntax import Query, Script, Unparsed, definition, spell
from mas.messages.data import SavedTable

_IN_PROGRAMS = ("pd", "np", "table", "tables", "sql", "result")
_INSPECTING = (TokenType.DESCRIBE, TokenType.SUMMARIZE)


def check_name(name: str, tables: Collection[str]) -> None:
    """`tables` are the workspace's names, in lower case. A saved name is also a variable in a program."""
    if name.lower() in tables:
        raise DescribedError(f"The data already has a table {name}. Choose another name.")
    plain = re.fullmatch(r"[a-z][a-z0-9_]*", name) and spell(name) == name
    if not plain or keyword.iskeyword(name) or name in _IN_PROGRAMS:
        raise DescribedError(f"{name!r} cannot name a table. Use lower-case words, as in paid_orders.")


def in_query(sql: str, saved: Sequence[SavedTable]) -> tuple[str, list[SavedTable]]:
    """The query with a WITH step for each saved table that it reads, and those tables."""
    if not saved:
        return sql, []
    script, read = Script(sql), _names_read(sql)
    used = [table for table in saved if table.name in read]
    if not used:
        return sql, []
    own = {script.tokens[step[0]].text.lower() for step in _leading_steps(script)}
    steps = [text for _, text in _flat(used, {table.name for table in saved}, own)]
    return with_steps(script, steps), used


def in_program(code: str, saved: Sequence[SavedTable]) -> tuple[str, list[SavedTable]]:
    """The program, after a line that makes a DataFrame of each saved table that it names."""
    used = [table for table in saved if re.search(rf"\b{table.name}\b", code)]
    return "".join(f"{table.name} = sql({table.sql!r})\n" for table in used) + code, used


def _names_read(sql: str) -> set[str]:
    try:
        tables = Query(sql).tree.find_all(exp.Table)
    except Unparsed:  # it may yet be mended
        return {token.text.lower() for token in Script(sql).tokens}
    return {table.name.lower() for table in tables if not table.db and definition(table) is None}


def _flat(
    used: Sequence[SavedTable], saved: Collection[str], taken: Collection[str]
) -> list[tuple[str, str]]:
    """Each step's name and text. A table's own steps move out in front of it, unless names would clash."""
    steps: list[tuple[str, str]] = []
    for table in used:
        script = Script(table.sql)
        inner = _leading_steps(script)
        names = [script.tokens[step[0]].text.lower() for step in inner]
        # Any other step could hide a table of the data from the rest of the query.
        moved = next((n for n, name in enumerate(names) if name not in saved), len(names))
        steps += [(name, script.source(step)) for name, step in zip(names[:moved], inner, strict=False)]
        rest = script.text[script.tokens[inner[moved - 1].stop].start :] if moved else script.text
        body = f"WITH{rest.removeprefix(',')}" if 0 < moved < len(inner) else rest
        steps.append((table.name, _step(table.name, body)))
    steps = list(dict.fromkeys(steps))
    names = [name for name, _ in steps]
    if len(set(names)) == len(names) and set(names).isdisjoint(taken):
        return steps
    return [(table.name, _step(table.name, table.sql)) for table in used]


def _step(name: str, body: str) -> str:
    return f"{name} AS (\n{body}\n)"


def _leading_steps(script: Script) -> list[range]:
    """The tokens of each step of the WITH clause that opens a query. A recursive clause stays whole."""
    if script.kind(0) is not TokenType.WITH or script.kind(1) is TokenType.RECURSIVE:
        return []
    steps, start = [], 1
    for index in script.level(1):
        if script.kind(index) is TokenType.R_PAREN and script.kind(index + 1) is not TokenType.ALIAS:
            steps.append(range(start, index + 1))
            if script.kind(index + 1) is not TokenType.COMMA:
                break
            start = index + 2
    return steps


def with_steps(script: Script, steps: Sequence[str]) -> str:
    listed = ",\n".join(steps)
    if script.kind(0) in _INSPECTING:
        subject = script.source(range(1, len(script.tokens)))
        query = f"FROM {subject}" if len(script.tokens) == 2 else subject
        return f"{script.tokens[0].text} {with_steps(Script(query), steps)}"
    if script.kind(0) is not TokenType.WITH:
        return f"WITH {listed}\n{script.text}"
    opening = range(2 if script.kind(1) is TokenType.RECURSIVE else 1)
    return script.edited([script.append(opening, f" {listed},\n")])
