"""How often a rerun takes new rows for a change of meaning, and how often it sees a planted one.

python -m benchmarks.reruns FOLDER [--files N]

Each CSV file under FOLDER is cut in file order: four fifths are the old data, and the rest is a new month.
The saved code is taken to use every column, and to name the commonest label of each that has few.
"""

import tempfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import click
import pandas as pd

from mas.data.load import load
from mas.data.load.profile import FEW
from mas.data.refit.meaning import departures
from mas.messages.charts import scale_of
from mas.messages.data import Column, Table
from mas.messages.figures import is_numeric


def loaded(frame: pd.DataFrame) -> Table:
    with tempfile.TemporaryDirectory() as folder:
        frame.to_csv(Path(folder) / "data.csv", index=False)
        return load(Path(folder)).tables[0].table


def refuses(column: Column, month: Table, whole: Table) -> str:
    found = departures(column, whole, [month], column.frequent[:1])
    return next((each.line for each in found if each.effect == "fails"), "")


def is_amount(column: Column) -> bool:
    return (
        is_numeric(column.type) and column.distinct > FEW and scale_of(column.name, "DOUBLE", ()) == "number"
    )


def is_label(column: Column) -> bool:
    return (
        column.type == "VARCHAR"
        and 1 < column.distinct <= FEW
        and column.frequent[0].swapcase() != column.frequent[0]
    )


PLANTED: dict[str, tuple[Callable[[Column], bool], Callable[[pd.Series], pd.Series]]] = {
    "amounts times 100": (is_amount, lambda cells: pd.to_numeric(cells, errors="coerce") * 100),
    "amounts divided by 1,000": (is_amount, lambda cells: pd.to_numeric(cells, errors="coerce") / 1000),
    "labels in another case": (is_label, lambda cells: cells.str.swapcase()),
}


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--files", type=click.IntRange(1), default=100)
@click.option("--show", is_flag=True, help="Print each false alarm.")
def main(folder: Path, files: int, show: bool) -> None:
    tried, refused = Counter[str](), Counter[str]()
    chosen = sorted({file.name: file for file in sorted(folder.rglob("*.csv"))}.values())[:files]
    for file in chosen:
        frame = pd.read_csv(file, dtype=str, nrows=5000, encoding_errors="replace", on_bad_lines="skip")
        if len(frame) < 50:
            continue
        tried["files"] += 1
        earlier, later = frame.iloc[: len(frame) * 4 // 5], frame.iloc[len(frame) * 4 // 5 :]
        old, month, whole = loaded(earlier), loaded(later), loaded(frame)
        for column in old.columns:
            tried["unchanged"] += 1
            if cause := refuses(column, month, whole):
                refused["unchanged"] += 1
                click.echo(f"{file.name}: {cause}\n" if show else "", nl=False)
        for name, (applies, change) in PLANTED.items():
            columns = [column for column in old.columns if applies(column) and column.name in later]
            changed = later.assign(**{column.name: change(later[column.name]) for column in columns})
            month, whole = loaded(changed), loaded(pd.concat([earlier, changed]))
            tried[name] += len(columns)
            refused[name] += sum(bool(refuses(column, month, whole)) for column in columns)
    click.echo(f"{tried.pop('files', 0)} files")
    for name, count in tried.items():
        click.echo(f"{name:<26} refused in {refused[name]} of {count} columns")


if __name__ == "__main__":
    main()
