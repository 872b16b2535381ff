"""Writes a raw table with its types.

Types are guessed from the first rows, and every value is checked as it is written. So a regular
file is read once. If a value breaks the guess, it joins the evidence and the guess is made again.
"""

from collections.abc import Iterator, Sequence

import duckdb

from mas.data.load import limits
from mas.data.load.engine import LoadEngine
from mas.data.load.infer import ColumnStats, choose, remarks, unit_of
from mas.data.load.names import column_names, tidy
from mas.data.load.raw import Raw
from mas.data.load.value_format import BLANKS, EMPTY, MISSING, TEXT, Spelling, Unit
from mas.data.sql.quoting import literal, quote
from mas.messages.data import NoticeKind

_MISFIT = "a value does not fit its column"
_COUNTEREXAMPLES = 50


class Conversion:
    """A raw table's names, and the spelling of each column as far as its values have been seen."""

    def __init__(self, raw: Raw) -> None:
        limits.check_width(len(raw.headers))
        self.raw = raw
        self.names = column_names(raw.headers)
        self._evidence = {
            index: ColumnStats(index in raw.strings, self.names[index])
            for index in range(len(self.names))
            if index not in raw.native
        }
        for index, column in self._evidence.items():
            column.add(row[index] for row in raw.sample if index < len(row))
        self._choose()

    def _choose(self) -> None:
        chosen = choose(list(self._evidence.values()), prefers_comma=self.raw.prefers_comma)
        self._spellings = dict(zip(self._evidence, chosen, strict=True))
        self._spellings |= dict.fromkeys(self.raw.verbatim - self.raw.native, TEXT)

    def write(self, engine: LoadEngine, target: str) -> None:
        """Create the table `target`."""
        while True:
            cells = (f"{self.sql(index)} AS {quote(name)}" for index, name in enumerate(self.names))
            try:
                engine.run(f"CREATE TABLE {target} AS SELECT {', '.join(cells)} FROM {self.raw.source}")
                break
            except duckdb.Error as error:
                if _MISFIT not in str(error) or not _refute(
                    engine, self.raw, self._spellings, self._evidence
                ):
                    raise
            self._choose()
        for index in sorted(set(range(len(self.names))).difference(self.kept)):
            engine.run(f"ALTER TABLE {target} DROP COLUMN {quote(self.names[index])}")

    def sql(self, index: int, *, cell: str = "", misfit: str = f"error('{_MISFIT}')") -> str:
        """A column's converted value. It is `misfit` where the text is in another spelling."""
        cell = cell or f"c{index}"
        if index in self.raw.native:
            return cell
        spelling, evidence = self._spellings[index], self._evidence[index]
        if spelling is EMPTY and self.raw.complete and not evidence.missing and index in self.raw.declared:
            return f"NULL::{self.raw.declared[index]}"
        return _cell(self.raw, cell, spelling, evidence, misfit)

    def type(self, index: int) -> str:
        return self._spellings[index].type

    def is_missing(self, index: int, text: str | None) -> bool:
        return text is None or text.strip(BLANKS) in self._evidence[index].missing

    @property
    def kept(self) -> list[int]:
        """The columns, apart from those with neither a name nor a value."""
        padding = [
            index
            for index, spelling in self._spellings.items()
            if spelling is EMPTY
            and not tidy(self.raw.headers[index])
            and not self._evidence[index].missing - {""}
        ]
        return sorted(set(range(len(self.names))).difference(padding[: len(self.names) - 1]))

    @property
    def guessed(self) -> tuple[str, ...]:
        return tuple(self.names[index] for index, spelling in self._spellings.items() if spelling.notice)

    def unit(self, name: str) -> Unit:
        index = self.names.index(name)
        stated = self.raw.units.get(index, Unit())
        if index in self.raw.native:
            return stated
        return unit_of(self._evidence[index], self._spellings[index], stated.unit)

    def notices(self) -> Iterator[tuple[NoticeKind, str, str]]:
        """Each with its kind and its column."""
        for index, (header, name) in enumerate(zip(self.raw.headers, self.names, strict=True)):
            if tidy(header) not in ("", name):
                yield (
                    "routine",
                    name,
                    f'column {index + 1} repeats the name "{tidy(header)}", so it is "{name}"',
                )
            if index in self._evidence:
                for kind, remark in remarks(name, self._evidence[index], self._spellings[index]):
                    yield kind, name, f'column "{name}" {remark}'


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


def _cell(raw: Raw, cell: str, spelling: Spelling, evidence: ColumnStats, misfit: str) -> str:
    if spelling is TEXT or (spelling.type == "VARCHAR" and raw.complete):
        return _text(raw, cell)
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
