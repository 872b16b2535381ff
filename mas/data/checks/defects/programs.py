"""The defects under a Python program. A query over the columns that it names stands in for it while they
are sought, and the program itself is run again to measure each."""

import ast
import re
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

from mas.data.checks.defects.difference import COMPARED_ROWS, MATERIAL, difference, gravest, measured
from mas.data.checks.defects.inspection import Inspection, defects
from mas.data.checks.defects.subject import IDENTIFIERS, Subject, Suspect, is_date, is_number, is_text
from mas.data.checks.defects.usage import uses
from mas.data.sql.dialect import spoken
from mas.data.sql.syntax import Query, spell
from mas.errors import QueryError
from mas.journal.rows import read_rows
from mas.messages.data import Column, Result, Table
from mas.messages.defects import DataCheck, Defect

MAX_RUNS = 4
RUN_SECONDS = 20
_MAX_COLUMNS = 12
_KEEPS_UNMATCHED = re.compile(r"(?i)how *= *.(left|right|outer)|\b(left|right|full)( outer)? join\b")
_JOINS = re.compile(r"(?i)\bmerge\(|\bjoin\b")
_SEEKS_OUTLIERS = re.compile(r"(?i)outlier|z_?score|\biqr\b")
_SEEKS_REPEATS = re.compile(r"\.duplicated\(")
_ADDS_UP = re.compile(r"(?i)\b(sum|count|size|len|value_counts|resample)\(")


class _Words(NamedTuple):
    names: set[str]
    """In lower case: a program's strings and attributes, and the words of any SQL or formula in it."""
    texts: set[str]


class _ProgramSubject(Subject):
    program = ""

    def over(self, view: str) -> str:
        return f"read_as({self.table.name!r}, {view!r})\n{self.program}"

    @cached_property
    def _needed(self) -> Collection[str]:
        return [column.name for column in self.table.columns]


def suspects(inspection: Inspection, code: str, sources: Collection[str]) -> Iterator[Defect]:
    """Not yet measured. Where one has `code`, that is the program over a table without it."""
    probe, words = inspection.probe, _words(code)
    tables = [probe.tables[name.lower()] for name in sources if name.lower() in probe.tables]
    standing_in = [(table, _summary(table, words.names)) for table in tables]
    if _JOINS.search(code) and not _KEEPS_UNMATCHED.search(code):
        standing_in += _joins(inspection, tables, words.names)
    subjects = []
    for table, sql in standing_in:
        query = Query(sql)
        use = next(use for use in uses(query.tree, probe.tables) if use.table == table)
        for column in filter(is_text, table.columns):
            if column.name.lower() in use.columns:
                use.columns[column.name.lower()].literals |= words.texts
        subject = _ProgramSubject(probe, query, use, whole=inspection.is_whole(table.name))
        subject.program = code
        subjects.append(subject)

    seen: set[tuple[str, str]] = set()

    def weigh(_: Suspect, defect: Defect) -> Defect | None:
        # What a program sets out to find is no news.
        sought = {"impossible": _SEEKS_OUTLIERS, "repeat": _SEEKS_REPEATS}.get(defect.kind)
        idle = defect.kind == "gap" and not _ADDS_UP.search(code)
        if (defect.kind, defect.summary) in seen or idle or (sought and sought.search(code)):
            return None
        seen.add((defect.kind, defect.summary))
        # Keeping the rows that a join drops takes another program, and no other table.
        return defect if defect.code.endswith(code) else defect.model_copy(update={"code": ""})

    return defects(subjects, weigh)


def weighed(
    check: DataCheck, code: str, signature: str, run: Callable[[str], tuple[Result, bytes | None]]
) -> DataCheck:
    """Runs the program without each defect. One whose result varies by itself can show nothing."""
    kept = [defect for defect in check.defects if not defect.code]
    waiting = sorted((defect for defect in check.defects if defect.code), key=lambda defect: -defect.rows)
    if not waiting:
        return DataCheck(defects=gravest(kept), finished=check.finished)
    try:
        given = run(code)
    except QueryError:
        return DataCheck(defects=gravest(kept), finished=False)
    if given[0].signature != signature:
        kept += (defect.model_copy(update={"code": ""}) for defect in waiting)
        return DataCheck(defects=gravest(kept), finished=check.finished)
    for defect in waiting[:MAX_RUNS]:
        # A program that cleans the values itself may fail on clean ones.
        with suppress(QueryError):
            cleaned = run(defect.code)
            if cleaned[0].signature != signature:
                change = difference(_cells(*cleaned), _cells(*given))
                kept += [measured(defect, change)] if change >= MATERIAL else []
    return DataCheck(defects=gravest(kept), finished=check.finished and len(waiting) <= MAX_RUNS)


def _cells(result: Result, content: bytes | None) -> list[list[Any]]:
    numeric = [is_number(Column(name="", type=kind)) for kind in result.types]
    return [
        [float(cell) if cell and figure else cell for cell, figure in zip(row, numeric, strict=True)]
        for row in read_rows(content or b"", COMPARED_ROWS)
    ]


def _words(code: str) -> _Words:
    try:
        nodes = list(ast.walk(ast.parse(code)))
    except (SyntaxError, ValueError, RecursionError):
        return _Words(set(), set())
    texts = {node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)}
    quoted = [text for text in texts if re.search(r"(?i)\bselect\b|[~<>=]", text)]
    words = ["".join(parts) for text in quoted for parts in re.findall(r'"([^"]+)"|`([^`]+)`|(\w+)', text)]
    texts |= {word for text in quoted for word in re.findall(r"'([^']*)'", text)}
    attributes = [node.attr for node in nodes if isinstance(node, ast.Attribute)]
    return _Words({name.lower() for name in (*texts, *words, *attributes)}, texts)


def _summary(table: Table, names: Collection[str]) -> str:
    """A program that names no column, as `corr()` need not, may use any that holds numbers."""
    named = [column for column in table.columns if column.name.lower() in names]
    outputs, groups = ["count(*)"], []
    for column in [c for c in named or filter(is_number, table.columns) if not IDENTIFIERS.name(c)][
        :_MAX_COLUMNS
    ]:
        name = spell(column.name)
        if is_number(column) or is_date(column):
            outputs.append(f"min({name})")
        elif _holds_numbers(column):
            cast = "TRY_CAST" if spoken().name == "duckdb" else "CAST"
            outputs.append(f"sum({cast}({name} AS DOUBLE PRECISION))")
        elif is_text(column):
            outputs.append(name)
            groups.append(name)
    grouping = f" GROUP BY {', '.join(groups)}" if groups else ""
    return f"SELECT {', '.join(outputs)} FROM {spell(table.name)}{grouping}"


def _holds_numbers(column: Column) -> bool:
    numbers = [value for value in column.frequent if re.fullmatch(r"-?[\d.]+", value)]
    return is_text(column) and len(numbers) >= max(1, len(column.frequent) / 2)


def _joins(inspection: Inspection, tables: list[Table], names: Collection[str]) -> list[tuple[Table, str]]:
    read = {table.name: table for table in tables}
    return [
        (
            read[join.table],
            f"SELECT 1 FROM {spell(join.table)} JOIN {spell(join.to_table)} ON "
            f"{spell(join.table)}.{spell(join.column)} = {spell(join.to_table)}.{spell(join.to_column)}",
        )
        for join in (inspection.probe.joins() if len(read) > 1 else ())
        if join.table != join.to_table and {join.table, join.to_table} <= read.keys()
        if join.column.lower() in names or join.column == join.to_column
    ]
