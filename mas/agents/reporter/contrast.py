"""How an alternative differs from the answer, in a few words made from their cells."""

from collections import Counter
from typing import NamedTuple

from mas.agents.base import Turn
from mas.messages.caveats import Caveat, Figures
from mas.messages.data import Row
from mas.messages.figures import is_numeric, shown
from mas.messages.verdicts import Candidate
from mas.tools.effects import ReadRows
from mas.words import clip

COMPARED_ROWS = 200
_LISTED = 5
_CELLS = 3
_CHANGED = 2


class Rows(NamedTuple):
    columns: tuple[str, ...]
    types: tuple[str, ...]
    first: tuple[Row, ...]
    total: int


async def rows_of(turn: Turn, result: Candidate, limit: int) -> Rows:
    return Rows(
        result.columns, result.types, await turn.use(ReadRows(blob=result.blob, limit=limit)), result.rows
    )


async def filled(turn: Turn, caveat: Caveat, answer: Rows) -> Caveat:
    if caveat.result is None:
        return caveat
    return with_figures(caveat, answer, await rows_of(turn, caveat.result, COMPARED_ROWS))


def with_figures(caveat: Caveat, answer: Rows, alternative: Rows) -> Caveat:
    figures = _contrast(answer, alternative, rounded=True)
    if figures.answer == figures.alternative:
        figures = _contrast(answer, alternative, rounded=False)
    if figures.answer == figures.alternative:  # they part beyond the rows that were read
        figures = Figures(answer=_counted(answer), alternative="as many, but not all the same")
    sentence = f"{figures.answer}; {figures.alternative} {caveat.condition}."
    text = sentence if caveat.kind == "reading" else f"{caveat.text} {sentence}"
    return caveat.model_copy(update={"text": text, "figures": figures})


def _contrast(answer: Rows, other: Rows, *, rounded: bool) -> Figures:
    def row_of(table: Rows, row: Row, rival: Row = ()) -> str:
        return _row(table, row, rival, rounded=rounded)

    def listed(table: Rows, rival: Rows) -> str:
        return _joined([row_of(table, row, next(iter(rival.first), ())) for row in table.first]) or "no rows"

    if answer.total == other.total == 1 and len(answer.columns) == len(other.columns) == 2:
        (label, _), (same, _) = answer.first[0], other.first[0]
        if label == same:  # the label says nothing that the answer does not
            answer, other = (Rows(t.columns[1:], t.types[1:], (t.first[0][1:],), 1) for t in (answer, other))
    most = _LISTED if len(answer.columns) == len(other.columns) == 1 else 1
    if answer.total <= most and other.total <= most:
        return Figures(answer=listed(answer, other), alternative=listed(other, answer))
    if answer.total != other.total:
        return Figures(answer=_counted(answer), alternative=_counted(other) + _added_and_lost(answer, other))
    mine, theirs = _missing_from(other, answer), _missing_from(answer, other)
    if not mine:  # only the order differs
        first, second = answer.first[0], other.first[0]
        return Figures(answer=f"{row_of(answer, first)} first", alternative=f"{row_of(other, second)} first")
    # Rows that begin alike are about the same thing.
    keys = _keys(answer)
    alike = (row for size in (keys, 1) for row in theirs if row[:size] == mine[0][:size])
    match = next(alike, theirs[0])
    whole = answer.total <= COMPARED_ROWS
    extent = f"{len(mine):,} of {answer.total:,} rows would change" if whole else "Rows would change"
    return Figures(
        answer=f"{extent}, such as {row_of(answer, mine[0], match)}",
        alternative=row_of(other, match, mine[0]),
    )


def _row(table: Rows, row: Row, rival: Row, *, rounded: bool) -> str:
    """What names the row, and the cells in which it differs, each after its column's name."""
    cells = [
        clip(shown(cell, kind if rounded else "", places=4), 60)
        for cell, kind in zip(row, table.types, strict=True)
    ]
    if len(row) == 1:
        return cells[0]
    differing = [n for n in range(len(row)) if row[n : n + 1] != rival[n : n + 1]] or range(len(row))
    keys = _keys(table)
    named = ", ".join([f"{clip(table.columns[n], 30)} {cells[n]}" for n in differing if n >= keys][:_CHANGED])
    head = " / ".join(cells[:keys])
    head = f"{clip(table.columns[0], 30)} {head}" if is_numeric(table.types[0]) else head
    return f"{head} ({named})" if named else head


def _keys(table: Rows) -> int:
    """How many leading cells it takes to tell the rows apart, short of the amounts."""
    size = 1
    while size < min(_CELLS, len(table.types) - 1) and not is_numeric(table.types[size]):
        if len({row[:size] for row in table.first}) == len(table.first):
            break
        size += 1
    return size


def _added_and_lost(answer: Rows, other: Rows) -> str:
    """Which rows come and go, by their first cells, where all of both were read."""
    if max(answer.total, other.total) > COMPARED_ROWS or answer.columns[0] != other.columns[0]:
        return ""
    parts = []
    for word, table, rival in (("with", other, answer), ("without", answer, other)):
        there = {row[0] for row in rival.first}
        cells = dict.fromkeys(row[0] for row in table.first if row[0] not in there)
        names = [clip(shown(cell, table.types[0], places=4), 60) for cell in cells]
        more = [f"{len(names) - _CELLS:,} more"] if len(names) > _CELLS else []
        parts += [f"{word} {_joined([*names[:_CELLS], *more])}"] if names else []
    return f" ({'; '.join(parts)})" if parts else ""


def _joined(names: list[str]) -> str:
    return " and ".join(filter(None, (", ".join(names[:-1]), *names[-1:])))


def _missing_from(table: Rows, other: Rows) -> list[Row]:
    return list((Counter(other.first) - Counter(table.first)).elements())


def _counted(table: Rows) -> str:
    return f"{table.total:,} row" if table.total == 1 else f"{table.total:,} rows"
