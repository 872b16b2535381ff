"""Times loading and profiling beside pandas, on generated files. Every measurement is a fresh process.

python benchmarks/loading.py [--repeat N] [--scale S] [--keep DIR] [--write docs/data.md]
"""

import json
import os
import platform
import re
import resource
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from dataclasses import dataclass
from importlib.metadata import version
from multiprocessing import get_context
from pathlib import Path

import click
import psutil

OPEN_FILES = 1024
"""The usual soft limit of a shell, which every measured process inherits."""
MAS = """
from pathlib import Path
from mas.data.load import load
print(sum(stored.table.rows for stored in load(Path(path)).tables if not stored.table.members))
"""
SQL = """
from mas.cli import main
main(["sql", path, "SELECT count(*) FROM {} WHERE amount > 100"])
"""
PANDAS = """
import pandas as pd
{}
for frame in frames:
    frame.describe(include="all")
print(sum(map(len, frames)))
"""
READERS = {
    ".csv": "frames = [pd.read_csv(path)]",
    ".json": "import json; frames = [pd.DataFrame(json.load(open(path))['records'])]",
    ".db": "import sqlite3; frames = [pd.read_sql('SELECT * FROM orders', sqlite3.connect(path))]",
    "": "import glob; frames = [pd.read_csv(file) for file in glob.glob(path + '/*.csv')]",
}
ORDERS = """
SELECT range AS id,
       (hash(range, 1) % 50000)::BIGINT AS customer_id,
       'user' || hash(range, 2) % 400000 || '@example.com' AS email,
       ['Berlin', 'São Paulo', 'Austin, TX', 'Osaka', 'Lagos', 'Lyon'][1 + (hash(range, 3) % 6)::INT] AS city,
       ['open', 'paid', 'shipped', 'returned'][1 + (hash(range, 4) % 4)::INT] AS status,
       (1 + hash(range, 5) % 20)::BIGINT AS quantity,
       (hash(range, 6) % 1000000) / 100 AS amount,
       CASE WHEN hash(range, 7) % 5 > 0 THEN (hash(range, 8) % 50) / 100 END AS discount,
       (DATE '2020-01-01' + (hash(range, 9) % 1800)::INT)::VARCHAR AS ordered,
       (TIMESTAMP '2020-01-01' + to_seconds((hash(range, 10) % 150000000)::BIGINT))::VARCHAR AS updated
FROM range({:.0f})
"""


@dataclass(frozen=True)
class Run:
    wall: float
    cpu: float
    megabytes: float
    rows: int
    others: float
    """Cores that other processes kept busy meanwhile."""

    def __str__(self) -> str:
        return f"{self.wall:.2f} s / {self.cpu:.2f} s / {self.megabytes:,.0f} MB"


def generate(path: Path, rows: float) -> None:
    import duckdb

    engine = duckdb.connect()
    engine.execute("SET enable_progress_bar = false")
    orders = engine.sql(ORDERS.format(rows))
    if path.suffix == ".csv":
        orders.write_csv(str(path))
    elif path.suffix == ".json":
        records = [dict(zip(orders.columns, row, strict=True)) for row in orders.fetchall()]
        path.write_text(json.dumps({"table": "orders", "records": records}))
    elif path.suffix == ".db":
        kinds = {"BIGINT": "INTEGER", "DOUBLE": "REAL", "VARCHAR": "TEXT"}
        columns = [
            f"{name} {kinds[str(kind)]}" for name, kind in zip(orders.columns, orders.types, strict=True)
        ]
        with closing(sqlite3.connect(path)) as database, database:
            database.execute(f"CREATE TABLE orders ({', '.join(columns)})")
            database.executemany(
                f"INSERT INTO orders VALUES ({', '.join('?' * len(columns))})", orders.fetchall()
            )
    else:
        path.mkdir()
        orders.write_csv(str(whole := path / "whole"))
        header, *lines = whole.read_text("utf-8").splitlines(keepends=True)
        whole.unlink()
        for start in range(0, len(lines), 20):
            (path / f"part_{start}.csv").write_text("".join([header, *lines[start : start + 20]]), "utf-8")


def busy_seconds() -> float:
    times = psutil.cpu_times()
    return float(times.user + times.nice + times.system)


def measure(program: str, path: Path, cache: Path) -> Run:
    command = [sys.executable, "-c", f"import sys; path = sys.argv[1]\n{program}", str(path)]
    environment = os.environ | {"MAS_CACHE_DIR": str(cache)}
    start, busy = time.perf_counter(), busy_seconds()
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment) as child:
        _, status, usage = os.wait4(child.pid, 0)
        wall = time.perf_counter() - start
        if status or not child.stdout:
            raise click.ClickException(f"Reading {path.name} failed.")
        peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        cpu = usage.ru_utime + usage.ru_stime
        others = max(busy_seconds() - busy - cpu, 0) / wall
        return Run(wall, cpu, peak / 1e6, int(child.stdout.read().split()[-1]), others)


def megabytes(path: Path) -> float:
    return sum(file.stat().st_size for file in (path, *path.rglob("*")) if file.is_file()) / 1e6


def compare(title: str, path: Path, cache: Path, repeat: int, *, with_pandas: bool) -> str:
    ours, theirs = [], []
    for _ in range(repeat):
        shutil.rmtree(cache, ignore_errors=True)
        ours.append(measure(MAS, path, cache))
        if with_pandas:
            theirs.append(measure(PANDAS.format(READERS[path.suffix]), path, cache))
    query = SQL.format("part" if path.is_dir() else path.stem)
    again = [measure(query, path, cache) for _ in range(repeat)]
    if len({run.rows for run in (*ours, *theirs)}) > 1:
        raise click.ClickException(f"The readers disagree about the rows of {path.name}.")
    first, pandas, cached = (min(runs or ours, key=lambda run: run.wall) for runs in (ours, theirs, again))
    ratios = f"{pandas.wall / first.wall:.1f}× / {pandas.cpu / first.cpu:.1f}×"
    versus = f"{pandas} | {ratios}" if with_pandas else "not run | "
    return (
        f"| {title}, {first.rows:,} rows, {megabytes(path):,.1f} MB | {first} | {versus} "
        f"| {cached.wall:.2f} s | {megabytes(cache):,.0f} MB | {first.others:.1f} / {pandas.others:.1f} |"
    )


@click.command()
@click.option("--repeat", default=3, help="Report the fastest of this many runs.")
@click.option("--scale", default=1.0, help="Multiply every row count.")
@click.option("--only", help="Run the cases whose file name contains this.")
@click.option("--keep", type=click.Path(path_type=Path), help="Keep the generated files in this folder.")
@click.option("--write", type=click.Path(path_type=Path, exists=True), help="Refresh the table in this page.")
def main(repeat: int, scale: float, only: str | None, keep: Path | None, write: Path | None) -> None:
    cases = (
        ("JSON", "orders.json", 700_000),
        ("SQLite", "orders.db", 1_330_000),
        ("CSV", "orders.csv", 1_000_000),
        ("CSV", "tenfold.csv", 10_000_000),
        ("1,500 CSV files of 20 rows", "small", 30_000),
    )
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (OPEN_FILES, hard))
    lines = [
        f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, "
        f"Python {platform.python_version()}, "
        f"DuckDB {version('duckdb')}, pandas {version('pandas')}; the fastest of {repeat}.",
        "",
        "| Input | `mas`: wall / CPU / peak memory | pandas | Speed-up: wall / CPU | Second `mas sql` "
        "| On disk | Cores busy with other work: `mas` / pandas |",
        "|---|---|---|---|---|---|---|",
    ]
    click.echo("\n".join(lines))
    with tempfile.TemporaryDirectory() as scratch:
        folder = (keep or Path(scratch)) / f"scale-{scale:g}"
        folder.mkdir(parents=True, exist_ok=True)
        for title, name, rows in cases:
            if only and only not in name:
                continue
            path = folder / name
            if not path.exists():
                # A child inherits its parent's peak memory, so the parent must stay small.
                maker = get_context("spawn").Process(target=generate, args=(path, rows * scale))
                maker.start()
                maker.join()
            lines.append(compare(title, path, Path(scratch, "cache"), repeat, with_pandas=rows < 10_000_000))
            click.echo(lines[-1])
    if write:
        table = "\n".join(lines)
        page = re.sub(
            r"(?s)(?<=<!-- figures -->\n).*(?=<!-- /figures -->)", f"{table}\n", write.read_text("utf-8")
        )
        write.write_text(page, "utf-8")


if __name__ == "__main__":
    main()
