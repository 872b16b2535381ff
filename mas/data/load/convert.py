"""Writes a raw table with its types.

Types are guessed from the first rows, and every value is checked as it is written. So a regular
file is read once. If a value breaks the guess, it joins the evidence and the guess is made again.
"""

from collections.abc import Sequence

import duckdb

from mas.data.load import limits
from mas.data.load.engine import LoadEngine
from mas.data.load.infer import ColumnStats, choose, remarks
from mas.data.load.names import column_names, tidy
from mas.data.load.raw import Raw
from mas.data.load.value_format import BLANKS, EMPTY, MISSING, TEXT, Spelling
from mas.data.sql.quoting import literal, quote

_MISFIT = "a value does not fit its column"
_COUNTEREXAMPLES = 50


def write(engine: LoadEngine, raw: Raw, target: str) -> list[str]:
    """Create the table `target`, and return notices about its columns."""
    limits.check_width(len(raw.headers))
    names = column_names(raw.headers)
    evidence = {
        index: ColumnStats(index in raw.strings) for index in range(len(names)) if index not in raw.native
    }
    for index, column in evidence.items():
        column.add(row[index] for row in raw.sample if index < len(row))
    while True:
        chosen = choose(list(evidence.values()), prefers_comma=raw.prefers_comma)
        spellings = dict(zip(evidence, chosen, strict=True))
        cells = [
            _cell(raw, index, spellings[index], evidence[index]) if index in evidence else f"c{index}"
            for index in range(len(names))
        ]
        selected = ", ".join(f"{cell} AS {quote(name)}" for cell, name in zip(cells, names, strict=True))
        try:
            engine.run(f"CREATE TABLE {target} AS SELECT {selected} FROM {raw.source}")
            break
        except duckdb.Error as error:
            if _MISFIT not in str(error) or not _refute(engine, raw, spellings, evidence):
                raise

    notices = []
    for index, (header, name) in enumerate(zip(raw.headers, names, strict=True)):
        if tidy(header) not in ("", name):
            notices.append(f'column {index + 1} repeats the name "{tidy(header)}", so it is "{name}"')
        if index in evidence:
            said = remarks(name, evidence[index], spellings[index])
            notices += [f'column "{name}" {remark}' for remark in said]
    padding = [
        names[index]
        for index, spelling in spellings.items()
        if spelling is EMPTY and not tidy(raw.headers[index]) and not evidence[index].missing - {""}
    ]
    for name in padding[: len(names) - 1]:
        engine.run(f"ALTER TABLE {target} DROP COLUMN {quote(name)}")
    return notices


def _trimmed(cell: str) -> str:
    return f"trim({cell}, {literal(BLANKS)})"


def _is_missing(cell: str) -> str:
    return f"{_trimmed(cell)} IN ({', '.join(map(literal, sorted(MISSING)))})"


def _text(raw: Raw, cell: str) -> str:
    if raw.typed_by_hand:
        # Trimming decodes every character, and few values need it.
        ends = " OR ".join(f"suffix({cell}, {literal(blank)})" for blank in BLANKS)
        padded = f"{cell} < '!' OR prefix({cell}, '\xa0') OR prefix({cell}, '\u3000') OR {ends}"
        cell = f"CASE WHEN {padded} THEN nullif({_trimmed(cell)}, '') ELSE {cell} END"
    return f"nfc_normalize({cell})"


def _converted(spelling: Spelling, value: str) -> str:
    return f"TRY_CAST({spelling.sql.replace('{v}', value)} AS {spelling.type})"


def _checked(spelling: Spelling, cell: str) -> str:
    """SQL for the converted value, or NULL if it is not in this spelling."""
    if spelling is EMPTY:
        return "NULL"
    value = _trimmed(cell)
    ways = [(spelling.shortcut.replace("{v}", cell), cell)] if spelling.shortcut else []
    ways += [(f"regexp_full_match({each}, {literal(spelling.pattern)})", each) for each in (cell, value)]
    return (
        "CASE " + " ".join(f"WHEN {test} THEN {_converted(spelling, each)}" for test, each in ways) + " END"
    )


def _cell(raw: Raw, index: int, spelling: Spelling, evidence: ColumnStats) -> str:
    cell = f"c{index}"
    if spelling is EMPTY and raw.complete and not evidence.missing and index in raw.declared:
        return f"NULL::{raw.declared[index]}"
    if spelling is TEXT or (spelling.type == "VARCHAR" and raw.complete):
        return _text(raw, cell)
    misfit = f"error('{_MISFIT}')"
    if spelling.type == "VARCHAR":
        return f"CASE WHEN {_misfits(spelling, cell)} THEN {misfit} ELSE {_text(raw, cell)} END"
    if not raw.complete:
        absent = f"{cell} IS NULL OR {_is_missing(cell)}"
        return f"coalesce({_checked(spelling, cell)}, CASE WHEN {absent} THEN NULL ELSE {misfit} END)"
    # Every value has matched the pattern already, and compiling it would cost more than a small file does.
    value = _trimmed(cell)
    words = ", ".join(map(literal, sorted(evidence.missing | {""})))
    converted = f"coalesce({_converted(spelling, value)}, {misfit})"
    return f"CASE WHEN {value} NOT IN ({words}) THEN {converted} END"


def _misfits(spelling: Spelling, cell: str) -> str:
    unread = f"{cell} IS NOT NULL AND {_checked(spelling, cell)} IS NULL"
    return f"CASE WHEN {unread} THEN NOT {_is_missing(cell)} END"


def _refute(
    engine: LoadEngine, raw: Raw, spellings: dict[int, Spelling], evidence: dict[int, ColumnStats]
) -> bool:
    """Find values that break the guesses, for all columns in one scan."""
    guessed = {index: spelling for index, spelling in spellings.items() if spelling is not TEXT}
    searches = ", ".join(
        f"min(CASE WHEN {_misfits(spelling, f'c{index}')} THEN c{index} END, {_COUNTEREXAMPLES})"
        for index, spelling in guessed.items()
    )
    found: Sequence[list[str] | None] = engine.run(f"SELECT {searches} FROM {raw.source}")[0]
    for (index, spelling), cells in zip(guessed.items(), found, strict=True):
        if cells:
            evidence[index].refute(spelling, cells)
    return any(found)
