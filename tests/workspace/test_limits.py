"""The limits hold where DuckDB itself does not keep them, and a damaged cache costs nothing."""

import os
import subprocess
import sys
from contextlib import closing

import psutil
import pytest

from mas.data.backends.duckdb import results
from mas.data.backends.duckdb.isolated import IsolatedEngine
from mas.data.load import load
from mas.data.service.access import Access
from mas.data.service.worker import DataJob, DataWorker
from mas.errors import QueryError
from tests.ray.watching import survivors

# One call of one function, which takes hours and no memory.
UNINTERRUPTIBLE = "SELECT levenshtein(repeat('ab', 1000000), repeat('ba', 1000000))"


def test_a_function_that_cannot_be_interrupted_is_stopped_at_the_deadline(open_workspace):
    workspace = open_workspace("CREATE TABLE t AS SELECT 1 AS n", query_seconds=0.3)
    with pytest.raises(QueryError, match=r"stopped after 0\.3 s"):
        workspace.query(UNINTERRUPTIBLE)
    assert workspace.query("FROM t")[0].rows == 1


@pytest.mark.parametrize("value", ["repeat('ab', 500000000)", "range(100000000)"])
def test_a_value_that_duckdb_does_not_count_is_stopped_at_the_memory_limit(value):
    with (
        closing(IsolatedEngine([], memory_mb=50)) as engine,
        engine.cursor(60) as cursor,
        pytest.raises(QueryError, match="more than 50 MB of memory"),
    ):
        cursor.rows(f"SELECT hash({value})")


@pytest.mark.parametrize("cell", ["repeat('x', 1000) || range", "[repeat('x', 1000)]"])
def test_a_result_far_past_the_size_limit_is_refused_before_it_is_whole(shop, monkeypatch, cell):
    monkeypatch.setattr(results, "MAX_BYTES", 2**20)
    late = "CASE WHEN range > 90000 THEN error('it went on') END"
    with pytest.raises(QueryError, match="larger than 1 MB"):
        shop.query(f"SELECT {cell}, {late} FROM range(100000)")


def test_a_result_just_under_the_size_limit_is_whole_and_in_order(shop, monkeypatch):
    monkeypatch.setattr(results, "MAX_BYTES", 2**20)
    _, content = shop.query("SELECT lpad(range::TEXT, 99, '0') FROM range(10000) ORDER BY -range", keep=True)
    assert list(map(int, content.splitlines()[1:])) == list(reversed(range(10_000)))


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT word, count(*) FROM t GROUP BY word",
        "SELECT DISTINCT word FROM t",
        "SELECT word FROM t UNION SELECT word FROM t",
        "SELECT word FROM t EXCEPT SELECT word FROM t WHERE n = 0",
        "SELECT word FROM t ORDER BY n LIMIT 1",
        "SELECT word FROM t QUALIFY row_number() OVER (PARTITION BY word) = 1",
        "SELECT word FROM t JOIN (SELECT hash(7) AS h) ON hash(n) = h",
        "WITH c AS MATERIALIZED (FROM t) SELECT word FROM c WHERE hash(n) = hash(7)",
    ],
)
def test_only_the_results_own_rows_count_against_its_size(wordy, monkeypatch, sql):
    monkeypatch.setattr(results, "MAX_BYTES", 1000)
    assert wordy.query(sql)[0].rows in (1, 2)


@pytest.fixture(scope="module")
def wordy(lasting_workspace):
    return lasting_workspace(
        "CREATE TABLE t AS SELECT range AS n, repeat((n % 2)::TEXT, 99) AS word FROM range(5000)"
    )


def test_a_query_ends_and_leaves_no_folder_when_its_owner_is_killed(tmp_path):
    program = f"""
from mas.data.backends.duckdb.isolated import IsolatedEngine
with IsolatedEngine([]).cursor(600) as cursor:
    print(cursor.value("SELECT 1"), flush=True)
    cursor.rows({UNINTERRUPTIBLE!r})"""
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE, env=environment) as owner:
        owner.stdout.readline()
        children, folders = psutil.Process(owner.pid).children(), list(tmp_path.glob("mas-sql-*"))
        owner.kill()
    assert (len(children), len(folders)) == (1, 1)
    assert not survivors(children)
    assert not folders[0].exists()


@pytest.mark.parametrize(
    ("start", "tool", "request_"),
    [
        (0.0, "RunSql", {"sql": "SELECT sum(n), max(word) FROM t"}),
        (0.5, "RunSql", {"sql": "SELECT sum(n), max(word) FROM t"}),
        (0.5, "RunPython", {"code": "result = sql('SELECT sum(n), max(word) FROM t')"}),
    ],
    ids=["on opening", "in a query", "in a program"],
)
def test_a_damaged_cache_entry_is_rebuilt_and_no_analyst_hears_of_it(tmp_path, start, tool, request_):
    rows = "".join(f"{n},w{n**7 % 10**15:015}{tool}{start}\n" for n in range(20_000))
    (tmp_path / "t.csv").write_text(f"n,word\n{rows}")
    (tmp_path / "sound.csv").write_text(f"{tool}\n{start}\n")
    sound, damaged = (stored.database for stored in load(tmp_path).tables)
    size, untouched = damaged.stat().st_size, sound.stat().st_ino
    with damaged.open("r+b") as file:
        file.seek(int(size * start))
        file.write(bytes(size // 8))
    zeroed = damaged.read_bytes()
    with closing(DataWorker()) as worker:
        outcome, _ = worker.perform(DataJob(Access("task", str(tmp_path), confined=False), tool, request_))
    assert float(outcome["value"]["preview"][0][0]) == sum(range(20_000))
    assert damaged.read_bytes() != zeroed
    assert sound.stat().st_ino == untouched


def test_a_family_is_rebuilt_with_its_members_and_under_the_same_settings(tmp_path):
    for month, city in (("01", "Łódź"), ("02", "Kraków")):
        (tmp_path / f"sales_2024-{month}.csv").write_text(f"city,n\n{city},{month[1]}\n", "cp1250")
    for stored in load(tmp_path, encoding="cp1250").tables:
        stored.database.write_bytes(bytes(stored.database.stat().st_size))
    access = Access("task", str(tmp_path), encoding="cp1250")
    with closing(DataWorker()) as worker:
        outcome, _ = worker.perform(DataJob(access, "RunSql", {"sql": "SELECT city FROM sales ORDER BY n"}))
    assert outcome["value"]["preview"] == [["Łódź"], ["Kraków"]]
