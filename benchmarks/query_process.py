"""What it costs to run a query in a process that can be killed, beside the same query in this process."""

import time
from contextlib import closing
from statistics import median

from mas.data.backends.duckdb import results
from mas.data.backends.duckdb.engine import DuckDBEngine
from mas.data.backends.duckdb.isolated import IsolatedEngine

QUERIES = {
    "one number": ("SELECT sum(range) FROM range(1000)", 50),
    "ten groups of text": ("SELECT 'g' || range % 10 AS g, count(*) FROM range(100000) GROUP BY 1", 50),
    "200,000 rows of text": ("SELECT range, md5(range::TEXT) FROM range(200000)", 5),
}


def milliseconds(engine: DuckDBEngine | IsolatedEngine, sql: str) -> float:
    started = time.perf_counter()
    with engine.cursor(60) as cursor:
        results.collect(cursor, sql, keep=True)
    return 1000 * (time.perf_counter() - started)


def main() -> None:
    with closing(DuckDBEngine()) as here, closing(IsolatedEngine([])) as apart:
        for name, (sql, times) in QUERIES.items():
            pairs = [(milliseconds(here, sql), milliseconds(apart, sql)) for _ in range(times)]
            inside, outside = map(median, zip(*pairs, strict=True))
            print(f"{name}: {inside:.1f} ms in this process, {outside:.1f} ms in another")


if __name__ == "__main__":
    main()
