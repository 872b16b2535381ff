"""The KDD Cup's column score: recall of gold columns, less a penalty for extra ones."""

import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from mas.evaluation import cell_parsing
from mas.evaluation.tables import AnswerTable, Column

DEFAULT_PENALTY = 0.1


@dataclass(frozen=True)
class ColumnMatch:
    gold: int
    predicted: int
    matched: int
    """Gold columns that the prediction has."""
    extra: int
    """Predicted columns that match nothing."""

    @property
    def recall(self) -> float:
        return self.matched / self.gold

    @property
    def excess(self) -> float:
        return self.extra / self.predicted

    def score(self, penalty: float = DEFAULT_PENALTY) -> float:
        return max(0.0, self.recall - penalty * self.excess)


def normalise(cell: str) -> str:
    text = cell.strip()
    if cell_parsing.is_null(text):
        return ""
    if (number := cell_parsing.number(text)) is not None:
        return f"{cell_parsing.rounded(number, 2) or 0:.2f}"
    if date := cell_parsing.DATE.match(text):
        day, rest = f"{date[1]}-{date[2]:0>2}-{date[3]:0>2}", text[date.end() :]
        if moment := cell_parsing.moment(day + rest):
            return moment.isoformat().replace("+00:00", "Z") if rest else day
    return text


def match_columns(gold: AnswerTable, prediction: AnswerTable) -> ColumnMatch:
    """Pair columns one to one by their sorted values. A full name pairs with its two parts."""
    total, offered = len(gold.columns), len(prediction.columns)
    if gold.rows != prediction.rows:
        return ColumnMatch(total, offered, matched=0, extra=offered)
    missing, extra = _normalised(gold), _normalised(prediction)
    unpaired = defaultdict(list)
    for index, column in extra.items():
        unpaired[_signature(column)].append(index)
    for index, column in list(missing.items()):
        if twins := unpaired[_signature(column)]:
            del missing[index], extra[twins.pop()]
    _pair_names(whole=missing, parts=extra)
    _pair_names(whole=extra, parts=missing)
    return ColumnMatch(total, offered, matched=total - len(missing), extra=len(extra))


def _normalised(answer: AnswerTable) -> dict[int, Column]:
    return {index: tuple(map(normalise, column)) for index, column in enumerate(answer.columns)}


def _signature(column: Column) -> Column:
    return tuple(sorted(column))


def _pair_names(*, whole: dict[int, Column], parts: dict[int, Column]) -> None:
    """Remove each column of `whole` that two columns of `parts` spell together, and those two."""
    weights = {index: _weight(column) for index, column in parts.items() if _could_be_names(column)}
    for index, column in list(whole.items()):
        for first, last in _pairs_that_weigh(_weight(column), weights):
            joined = (f"{a} {b}".strip() for a, b in zip(parts[first], parts[last], strict=True))
            if Counter(joined) == Counter(column):
                del whole[index], parts[first], parts[last], weights[first], weights[last]
                break


def _could_be_names(column: Column) -> bool:
    return any(column) and not any(character.isdigit() for cell in column for character in cell)


def _weight(column: Column) -> int:
    """Adds up when columns are joined by a space, so that most pairs never need to be joined."""
    return sum(zlib.crc32(word.encode(errors="replace")) for cell in column for word in cell.split())


def _pairs_that_weigh(total: int, weights: dict[int, int]) -> Iterator[tuple[int, int]]:
    by_weight = defaultdict(list)
    for index, weight in weights.items():
        by_weight[weight].append(index)
    for first, weight in weights.items():
        yield from ((first, last) for last in by_weight.get(total - weight, ()) if last != first)
