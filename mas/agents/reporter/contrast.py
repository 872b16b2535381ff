"""How an alternative differs from the answer, in a few words made from their cells."""

from collections import Counter
from typing import NamedTuple

from mas.messages.caveats import Caveat, Figures
from mas.messages.data import Row
from mas.messages.figures import shown
from mas.words import clip

COMPARED_ROWS = 200
_LISTED = 3
_CELLS = 4


class Rows(NamedTuple):
    columns: tuple[str, ...]
    types: tuple[str, ...]
    first: tuple[Row, ...]
    total: int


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
        cells = [
            clip(shown(cell, kind if rounded else "", places=4), 60)
            for cell, kind in zip(row, table.types, strict=True)
        ]
        # Of a wide row, what names it and what differs.
        places = [n for n in range(len(row)) if len(row) <= _CELLS or not n or row[n] not in rival][:_CELLS]
        text = ", ".join(cells[n] for n in places)
        return text if len(row) == 1 else f"({text})"

    def listed(table: Rows, rival: Rows) -> str:
        return (
            " and ".join(row_of(table, row, next(iter(rival.first), ())) for row in table.first) or "no rows"
        )

    most = _LISTED if len(answer.columns) == len(other.columns) == 1 else 1
    if answer.total <= most and other.total <= most:
        return Figures(answer=listed(answer, other), alternative=listed(other, answer))
    if answer.total != other.total:
        return Figures(answer=_counted(answer), alternative=_counted(other))
    mine, theirs = _missing_from(other, answer), _missing_from(answer, other)
    if not mine:  # only the order differs
        first, second = answer.first[0], other.first[0]
        return Figures(answer=f"{row_of(answer, first)} first", alternative=f"{row_of(other, second)} first")
    # Rows that begin alike are about the same thing.
    match = next((row for row in theirs if row[0] == mine[0][0]), theirs[0])
    whole = answer.total <= COMPARED_ROWS
    extent = f"{len(mine):,} of {answer.total:,} rows would change" if whole else "Rows would change"
    return Figures(
        answer=f"{extent}, such as {row_of(answer, mine[0], match)}",
        alternative=row_of(other, match, mine[0]),
    )


def _missing_from(table: Rows, other: Rows) -> list[Row]:
    return list((Counter(other.first) - Counter(table.first)).elements())


def _counted(table: Rows) -> str:
    return f"{table.total:,} row" if table.total == 1 else f"{table.total:,} rows"
