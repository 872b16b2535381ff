"""Plants defects of many forms in real CSV files, and counts those that the checks of the data report.

Each file is also checked as it is, column by column, to show how often the checks speak unprompted.
"""

import argparse
import hashlib
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mas.data.backends.duckdb.workspace import Workspace
from mas.data.load import load
from mas.data.sql.quoting import literal, quote
from mas.errors import QueryError

MISLEADS = 0.02
"""A planted defect counts only if it moves the answer by more than this."""
Change = Callable[[Any], Any]
NUMBERS: dict[str, tuple[float, Change]] = {
    "code -9999": (0.02, lambda _: -9999),
    "code -99": (0.05, lambda _: -99),
    "code -1": (0.1, lambda _: -1),
    "code 9999999": (0.01, lambda _: 9_999_999),
    "code 999": (0.04, lambda _: 999),
    "code 0": (0.12, lambda _: 0),
    "unit x100": (0.03, lambda value: value * 100),
    "unit x1000, one in five": (0.2, lambda value: value * 1000),
    "unit /1000": (0.1, lambda value: value / 1000),
    "unit x10": (0.05, lambda value: value * 10),
    "sign lost": (0.05, lambda value: -value),
}
"""With the share of rows that each strikes."""
TEXTS: dict[str, Change] = {
    "number with a word": lambda value: f"about {value}",
    "number with a sign": lambda value: f"~{value}",
    "number with a comma": lambda value: f"{value:.2f}".replace(".", ","),
    "number with a footnote": lambda value: f"{value}*",
}
LABELS: dict[str, Change] = {
    "label in other case": lambda label: label.swapcase(),
    "label with a space": lambda label: f"{label}\xa0",
    "label mistyped": lambda label: label[:2] + label[3:],
    "label swapped letters": lambda label: label[0] + label[2] + label[1] + label[3:],
    "label shortened": lambda label: f"{label[:3]}.",
    "label with a mark": lambda label: f"{label}*",
}
KEYS: dict[str, Change] = {
    "key with a space": lambda key: f"{key} ",
    "key without its dash": lambda key: key.replace("-", ""),
    "key without zeros": lambda key: key.replace("-00", "-"),
    "key without its prefix": lambda key: key[2:],
    "key unknown": lambda _: "K-999",
    "key empty": lambda _: None,
}


class Case(NamedTuple):
    form: str
    sql: str
    clean: dict[str, pd.DataFrame]
    planted: dict[str, pd.DataFrame]


def cases(frame: pd.DataFrame, random: np.random.Generator) -> Iterator[Case]:
    def struck(rows: pd.DataFrame, column: str, share: float, change: Change) -> pd.DataFrame:
        hit = (random.random(len(rows)) < share) & rows[column].notna()
        return rows.assign(**{column: rows[column].astype(object).mask(hit, rows[column][hit].map(change))})

    def case(form: str, sql: str, planted: pd.DataFrame) -> Case:
        return Case(form, sql, {"t": frame}, {"t": planted})

    measures = [c for c in frame.select_dtypes("number") if frame[c].nunique() > 10 and not _counts(frame[c])]
    measures = [column for column in measures if not column.lower().endswith("id")]
    for column in random.permutation(measures)[:1]:
        name = quote(column)
        for form, (share, change) in NUMBERS.items():
            yield case(form, f"SELECT avg({name}) FROM t", struck(frame, column, share, change))
        for form, change in TEXTS.items():
            yield case(
                form, f"SELECT sum(TRY_CAST({name} AS DOUBLE)) FROM t", struck(frame, column, 0.1, change)
            )
        total, again = f"SELECT sum({name}) FROM t", frame.sample(frac=0.06, random_state=random)
        yield case("rows repeated", total, pd.concat([frame, again]).sample(frac=1, random_state=random))
        renumbered = pd.concat([frame, again], ignore_index=True).rename_axis("row_id").reset_index()
        yield case("rows repeated under new ids", total, renumbered)
        dated = frame.assign(
            day=pd.Timestamp("2023-01-01") + pd.to_timedelta(random.integers(365, size=len(frame)), "D")
        )
        for form, first, last in (
            ("month missing", "06-01", "06-30"),
            ("last months missing", "11-01", "12-31"),
        ):
            kept = dated[~dated["day"].between(f"2023-{first}", f"2023-{last}")]
            yield Case(form, f"{total} WHERE year(day) = 2023", {"t": dated}, {"t": kept})
    labelled = [c for c in frame.select_dtypes(exclude="number") if 2 <= frame[c].nunique() <= 150]
    labelled = [
        c for c in labelled if str(frame[c].mode()[0])[:5].isalpha() and len(str(frame[c].mode()[0])) > 4
    ]
    for column in random.permutation(labelled)[:1]:
        usual = str(frame[column].mode()[0])
        test = f"{quote(column)} = {literal(usual)}"
        for form, change in LABELS.items():
            planted = struck(frame, column, 0.15, lambda label: change(label) if label == usual else label)  # noqa: B023
            yield case(form, f"SELECT count(*) FROM t WHERE {test}", planted)
        keys = {label: f"K-{number:03}" for number, label in enumerate(frame[column].dropna().unique(), 1)}
        kinds = pd.DataFrame({"kind_key": keys.values(), column: keys.keys()})
        keyed = frame.assign(kind_key=frame[column].map(keys)).drop(columns=column)
        for form, change in KEYS.items():
            planted = struck(keyed, "kind_key", 0.1, change)
            sql = f"SELECT count(*) FROM t JOIN kinds USING (kind_key) WHERE {test}"
            yield Case(form, sql, {"t": keyed, "kinds": kinds}, {"t": planted, "kinds": kinds})


def _counts(values: pd.Series) -> bool:
    return bool(values.is_unique and values.is_monotonic_increasing)


def check(tables: dict[str, pd.DataFrame], queries: list[str]) -> Iterator[tuple[str | None, list[str]]]:
    """Each query's first cell, and what the checks say of it."""
    with tempfile.TemporaryDirectory() as folder:
        for name, frame in tables.items():
            frame.to_csv(Path(folder, f"{name}.csv"), index=False)
        with Workspace(load(Path(folder))) as workspace:
            for sql in queries:
                try:
                    result, _ = workspace.query(sql)
                except QueryError:
                    yield None, []
                    continue
                found = workspace.defects(sql).defects
                yield result.preview[0][0], [f"{d.summary} ({d.examples}) {d.change}" for d in found]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+", help="searched for CSV files of 100 to 25,000 rows")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    random = np.random.default_rng(arguments.seed)
    found = sorted(file for folder in arguments.folders for file in folder.rglob("*.csv"))
    files = {hashlib.sha256(file.read_bytes()).digest(): file for file in found}
    planted: Counter[str] = Counter()
    reported: Counter[str] = Counter()
    for file in files.values():
        frame = pd.read_csv(file).rename(columns=str.strip)
        if not 100 <= len(frame) <= 25_000:
            continue
        queries = [f"SELECT avg({quote(c)}) FROM t" for c in frame.select_dtypes("number").columns[:15]]
        queries += [
            f"SELECT count(DISTINCT {quote(c)}) FROM t" for c in frame.select_dtypes(exclude="number")
        ]
        known = set()
        for sql, (_, said) in zip(queries, check({"t": frame}, queries), strict=True):
            planted["(as published)"] += 1
            reported["(as published)"] += bool(said)
            known |= {line.partition(" (")[0] for line in said}
            if said:
                print(f"unprompted  {file.name}  {sql}  {said}")
        answers: dict[str, str | None] = {}
        for form, sql, clean, dirty in cases(frame, random):
            if sql not in answers:
                [(answers[sql], _)] = check(clean, [sql])
            [(wrong, said)] = check(dirty, [sql])
            right = answers[sql]
            if right and wrong and abs(float(wrong) - float(right)) > MISLEADS * abs(float(right)):
                news = [line for line in said if line.partition(" (")[0] not in known]
                planted[form] += 1
                reported[form] += bool(news)
                if not news:
                    print(f"missed  {form}  {file.name}  {sql}")
    for form in sorted(planted):
        print(f"{form:32}{reported[form]:4} of {planted[form]}")


if __name__ == "__main__":
    main()
