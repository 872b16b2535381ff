"""A first `mas sql` over partitioned Parquet, beside DuckDB alone: python -m benchmarks.parquet FOLDER.

The data is written into FOLDER if that is missing. Each is a new process, and `mas` has an empty cache.
Linux only, since it collects the CPU time of processes that outlive their parents.
"""

import argparse
import ctypes
import os
import resource
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import duckdb
import psutil

from benchmarks.running import MAS

SALES = """SELECT range AS id, DATE '2020-01-01' + (range * 1827 // {rows})::INT AS day, year(day) AS year,
    month(day) AS month, 'region ' || hash(range) % 12 AS region, (hash(range + 1) % 500)::INT AS shop,
    (hash(range + 2) % 100000) / 100 AS amount FROM range({rows})"""
QUERIES = {
    "every row": "SELECT year, region, round(avg(amount), 4) FROM sales GROUP BY ALL ORDER BY ALL",
    "one year": "SELECT shop, count(*) FROM sales WHERE year = 2022 GROUP BY ALL ORDER BY ALL",
    "a count": "SELECT count(*) FROM sales",
}
BARE = """import duckdb, sys
duckdb.execute(f"SET enable_progress_bar = false; CREATE VIEW sales AS FROM '{sys.argv[1]}/*/*/*.parquet'")
for row in duckdb.execute(sys.argv[2]).fetchall(): print(*row, sep=",")"""
_ADOPT_ORPHANS = 36


def timed(command: list[str]) -> tuple[float, float, list[str], int]:
    """Wall and CPU seconds, the lines printed, and the bytes left in the cache."""
    with tempfile.TemporaryDirectory() as cache:
        before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
        variables = {**os.environ, "MAS_CACHE_DIR": cache}
        done = subprocess.run(command, env=variables, capture_output=True, text=True, check=True)
        wall = time.perf_counter() - started
        with suppress(ChildProcessError):
            while os.wait():
                pass
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        left = sum(file.stat().st_size for file in Path(cache).rglob("*") if file.is_file())
    return wall, sum(after[:2]) - sum(before[:2]), done.stdout.splitlines(), left


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int, default=100_000_000)
    parser.add_argument("--times", type=int, default=3)
    options = parser.parse_args()
    sales = options.folder / "sales"
    if not sales.exists():
        options.folder.mkdir(parents=True, exist_ok=True)
        copy = f"COPY ({SALES.format(rows=options.rows)}) TO ? (FORMAT parquet, PARTITION_BY (year, month))"
        duckdb.execute(copy, [str(sales)])
    ctypes.CDLL(None).prctl(_ADOPT_ORPHANS, 1)
    files = list(sales.rglob("*.parquet"))
    size = sum(file.stat().st_size for file in files)
    print(f"{len(files)} files, {size >> 20:,} MB")
    for name, sql in QUERIES.items():
        busy = psutil.cpu_percent(1)
        commands = [*MAS, "sql", str(sales), sql], [sys.executable, "-c", BARE, str(sales), sql]
        pairs = [[timed(command) for command in commands] for _ in range(options.times)]
        ours, bare = (min(runs) for runs in zip(*pairs, strict=True))
        assert ours[2][1:] == bare[2], "the results differ"
        print(
            f"{name}: mas {ours[0]:.2f} s (CPU {ours[1]:.2f}), DuckDB {bare[0]:.2f} s (CPU {bare[1]:.2f}), "
            f"{ours[3] >> 10} kB in the cache; the processors were {busy:.0f}% busy before"
        )
    wall, cpu, _, left = timed([*MAS, "inspect", str(sales)])
    print(f"a first mas inspect: {wall:.2f} s (CPU {cpu:.2f}), {left >> 10} kB in the cache")


if __name__ == "__main__":
    main()
