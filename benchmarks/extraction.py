"""Cell precision and recall of the tables that a run drew from documents, against the true tables."""

import argparse
import csv
from collections import Counter
from decimal import Decimal, InvalidOperation
from pathlib import Path

from mas.journal.open import read_history
from mas.runs.folder import RunFolder

Columns = dict[str, list[str]]


def normal(value: str | None) -> str:
    try:
        return f"{Decimal(value or '').normalize():f}"
    except InvalidOperation:
        return (value or "").strip()


def right_cells(true: Columns, found: Columns) -> int:
    """Columns are paired by name, or else by content. Each true row gets the found row most like it."""

    def likeness(name: str, other: str) -> tuple[bool, int]:
        shared = Counter(filter(None, true[name])) & Counter(found[other])
        return name.lower().replace("_", "") == other.lower().replace("_", ""), shared.total()

    pairs: dict[str, str] = {}
    for name, other in sorted(
        ((a, b) for a in true for b in found), key=lambda pair: likeness(*pair), reverse=True
    ):
        if name not in pairs and other not in pairs.values():
            pairs[name] = other
    true_rows = list(zip(*(true[name] for name in pairs), strict=True))
    found_rows = list(zip(*(found[other] for other in pairs.values()), strict=True))
    scores = [
        (sum(a == b != "" for a, b in zip(row, other, strict=True)), i, j)
        for i, row in enumerate(true_rows)
        for j, other in enumerate(found_rows)
    ]
    right, used = 0, set[tuple[str, int]]()
    for score, i, j in sorted(scores, reverse=True):
        if not {("true", i), ("found", j)} & used:
            right += score
            used |= {("true", i), ("found", j)}
    return right


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("--gold", type=Path, required=True, help="the folder of <task>/tables/<document>.csv")
    arguments = parser.parse_args()
    folder, total = RunFolder(arguments.run), Counter[str]()
    for task in folder.tasks():
        added = [r.request["table"] for r in read_history(folder.path, task).performed("AddTable")]
        for file in sorted((arguments.gold / task / "tables").glob("*.csv")):
            with file.open(encoding="utf-8", newline="") as lines:
                true = {
                    name: list(map(normal, cells)) for name, *cells in zip(*csv.reader(lines), strict=True)
                }
            tables = [
                {
                    name: [normal(row[n] and row[n]["value"]) for row in t["rows"]]
                    for n, name in enumerate(t["columns"])
                }
                for t in {t["name"]: t for t in added if Path(t["source"]).stem == file.stem}.values()
            ]
            counts = Counter(
                right=max((right_cells(true, found) for found in tables), default=0),
                found=sum(bool(cell) for found in tables for cells in found.values() for cell in cells),
                true=sum(bool(cell) for cells in true.values() for cell in cells),
            )
            report(f"{task} {file.stem}", counts)
            total += counts
    report("all", total)


def report(label: str, counts: Counter[str]) -> None:
    right, found, true = counts["right"], counts["found"], counts["true"]
    precision, recall = (f"{right / max(1, total):.3f} ({right}/{total})" for total in (found, true))
    print(f"{label:32} precision {precision}  recall {recall}")


if __name__ == "__main__":
    main()
