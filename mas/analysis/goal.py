"""How near a goal's words are to a table, a variable or a test. They rank findings, and hide none."""

from collections.abc import Iterable

from mas.analysis.variables import Measure
from mas.words import terms

_OTHER_WORDS = {
    "duration": "time duration long speed fast slow delay resolution turnaround period wait processing",
    "share": "rate share proportion success failure outcome",
    "amount": "amount cost value revenue sales spend money",
    "rows": "number count volume many workload frequency distribution",
    "time": "trend increase increasing decrease grow growth decline rise fall drop window spike anomaly",
    "change": "why change fall fell drop decline rise rose increase grow driver cause",
    "concentration": "distribution imbalance concentration dominate most",
    "correlation": "relationship correlation influence affect impact depend",
    "difference": "across between differ vary varying discrepancy compare disparity",
    "outlier": "outlier anomaly unusual extreme",
    "seasonality": "season seasonal cycle",
}


class Goal:
    def __init__(self, text: str) -> None:
        self.text = text
        self._terms = set(terms(text))

    def names(self, words: str) -> bool:
        return bool(self._terms & set(terms(words)))

    def quotes(self, value: str) -> bool:
        own = set(terms(value))
        return len(value) > 1 and not value.isdecimal() and bool(own) and own <= self._terms

    def nearness(self, names: Iterable[str], measures: Iterable[Measure] = (), kind: str = "") -> float:
        """A point for each variable that the goal names, and less for one that it hints at."""
        kinds = {measure.name: measure.kind for measure in measures}
        points = 0.5 if self.names(_OTHER_WORDS.get(kind, "")) else 0
        for name in names:
            hints = _OTHER_WORDS.get(kinds.get(name, name), "")
            named = name not in ("rows", "time") and self.names(name.removeprefix("share of rows with "))
            points += 1 if named else 0.7 if self.names(hints) else 0
        return points
