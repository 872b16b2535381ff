"""How often `mas drivers` names a planted cause first, and how long it takes on many rows.

    python -m benchmarks.drivers [--cases 300] [--seed 1] [--rows 10000000]

The peer names the single value, of any one dimension, whose own contribution is the largest.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import duckdb
import numpy as np
import pandas as pd

from benchmarks.running import MAS
from mas.analysis.drivers import find_drivers
from mas.analysis.source import Source
from mas.messages.data import Catalog, Column, Row, Table

METRICS = {
    "sum": "sum(amount)",
    "count": "count(*)",
    "mean": "avg(amount)",
    "ratio": "sum(amount) / sum(units)",
    "mix": "avg(amount)",
    "totals": "sum(amount)",
}
BEFORE, AFTER = "period = 0", "period = 1"


class Case(NamedTuple):
    kind: str
    frame: pd.DataFrame
    cause: dict[str, str]
    """Empty where nothing was planted."""


def make_case(kind: str, depth: int, random: np.random.Generator) -> Case:
    """Skewed dimensions, skewed amounts and a general drift. The cause holds 3% to 35% of the rows."""
    rows = int(random.integers(10_000, 40_000))
    frame = pd.DataFrame({"period": random.integers(0, 2, rows), "units": random.integers(1, 60, rows)})
    level = np.ones(rows)
    names = [f"d{number}" for number in range(random.integers(3, 7))]
    for name in names:
        size = int(random.integers(2, 13))
        codes = random.choice(size, rows, p=random.dirichlet(np.full(size, 2.0)))
        frame[name] = np.char.add("v", codes.astype(str))
        level *= random.lognormal(0, 0.25, size)[codes]
    frame["amount"] = level * frame["units"] * random.lognormal(0, 0.5, rows)
    cause, inside = {}, np.zeros(rows, dtype=bool)
    for _ in range(50 if depth else 0):
        row = frame.iloc[int(random.integers(rows))]
        cause = {str(name): str(row[name]) for name in random.choice(names, depth, replace=False)}
        inside = (frame[list(cause)] == pd.Series(cause)).all(axis=1).to_numpy()
        if 0.03 <= inside.mean() <= 0.35:
            break
    else:
        if depth:
            return make_case(kind, depth, random)
    later = frame["period"].to_numpy() == 1
    factor = random.uniform(0.3, 0.7) if random.random() < 0.6 else random.uniform(1.4, 2.2)
    frame.loc[later, "amount"] *= random.uniform(0.97, 1.05)
    if kind in ("count", "mix"):
        frame.loc[inside, "amount"] *= 2.5
        thinned = inside & (later if factor < 1 else ~later)
        return Case(kind, frame[~thinned | (random.random(rows) < min(factor, 1 / factor))], cause)
    if kind == "totals":  # one row for each cell and period, as in an export from a dashboard
        first = frame.assign(inside=inside).groupby([*names, "inside"], as_index=False)["amount"].sum()
        moved = first["amount"] * random.normal(1.02, 0.05, len(first)) * np.where(first["inside"], factor, 1)
        both = pd.concat([first.assign(period=0), first.assign(period=1, amount=moved)])
        return Case(kind, both.drop(columns="inside"), cause)
    frame.loc[inside & later, "amount"] *= factor
    return Case(kind, frame, cause)


def source_of(frame: pd.DataFrame, engine: duckdb.DuckDBPyConnection) -> Source:
    def fetch(sql: str) -> Sequence[Row]:
        return [
            tuple(None if cell is None else str(cell) for cell in row) for row in engine.sql(sql).fetchall()
        ]

    engine.execute("CREATE OR REPLACE TABLE facts AS FROM frame")
    columns = tuple(
        Column(name=name, type=kind, distinct=frame[name].nunique())
        for name, kind, *_ in engine.sql("DESCRIBE facts").fetchall()
    )
    table = Table(name="facts", source="", digest="", rows=len(frame), columns=columns)
    return Source(Catalog(tables=(table,)), "facts", fetch)


def largest_segment(case: Case) -> dict[str, str]:
    frame = case.frame.assign(one=1)
    top = "one" if case.kind == "count" else "amount"
    bottom = {"mean": "one", "mix": "one", "ratio": "units"}.get(case.kind)
    part = frame[top] / (frame.groupby("period")[bottom].transform("sum") if bottom else 1)
    signed = part * (2 * frame["period"] - 1)
    changes = {
        (name, value): change * np.sign(signed.sum())
        for name in frame.filter(regex=r"^d\d")
        for value, change in signed.groupby(frame[name].to_numpy()).sum().items()
    }
    return dict([max(changes, key=changes.__getitem__)])


def accuracy(cases: int, seed: int) -> None:
    random, engine, kinds = np.random.default_rng(seed), duckdb.connect(), list(METRICS)
    tally: Counter[tuple[str, str]] = Counter()
    for number in range(cases + cases // 3):
        depth = 1 + number // len(kinds) % 2 if number < cases else 0
        case = make_case(kinds[number % len(kinds)], depth, random)
        found = find_drivers(source_of(case.frame, engine), METRICS[case.kind], BEFORE, AFTER).drivers
        for group in (case.kind, f"{depth} dimension(s)", "all") if depth else ("none",):
            tally[group, "cases"] += 1
            if depth:
                tally[group, "mas"] += bool(found) and found[0].segment == case.cause
                tally[group, "peer"] += largest_segment(case) == case.cause
            else:
                tally[group, "mas"] += any(driver.significant for driver in found)
    for group in (*kinds, "1 dimension(s)", "2 dimension(s)", "all"):
        ours, peer, total = (tally[group, name] for name in ("mas", "peer", "cases"))
        print(f"{group:16} mas {ours:3} of {total}   largest single segment {peer:3}")
    print("nothing planted: {} false alarms in {}".format(*(tally["none", n] for n in ("mas", "cases"))))


def speed(rows: int) -> None:
    sizes = {"region": 8, "channel": 4, "product": 200, "plan": 3, "country": 40, "device": 5}
    columns = ", ".join(f"'{name}' || hash(i, '{name}') % {size} AS {name}" for name, size in sizes.items())
    with tempfile.TemporaryDirectory() as folder, duckdb.connect() as engine:
        file = Path(folder) / "facts.parquet"
        engine.execute(
            "COPY (SELECT * REPLACE (amount * "
            "if(period = 1 AND region = 'region3' AND plan = 'plan1', 0.6, 1) "
            f"AS amount) FROM (SELECT i % 2 AS period, {columns}, hash(i) % 9000 / 100 AS amount "
            f"FROM range({rows}) AS t(i))) TO '{file}'"
        )
        command = [*MAS, "drivers", str(file), "--table", "facts", "--metric", "sum(amount)", "--json"]
        for run in ("first run", "second run"):
            started = time.perf_counter()
            said = subprocess.check_output(
                [*command, "--before", BEFORE, "--after", AFTER], env=os.environ | {"MAS_CACHE_DIR": folder}
            )
            first = json.loads(said)["drivers"][0]["segment"]
            print(f"mas drivers, {rows:,} rows, {run}: {time.perf_counter() - started:.1f} s, {first}")
        started = time.perf_counter()
        for name in sizes:
            engine.sql(f"SELECT {name}, period, sum(amount) FROM '{file}' GROUP BY ALL").fetchall()
        print(f"DuckDB, each dimension alone: {time.perf_counter() - started:.1f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=300)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--rows", type=int, default=10_000_000)
    arguments = parser.parse_args()
    if arguments.cases:
        accuracy(arguments.cases, arguments.seed)
    if arguments.rows:
        speed(arguments.rows)
