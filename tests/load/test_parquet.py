"""Parquet is queried where it lies."""

import os
from contextlib import closing

import duckdb
import pytest

from mas.analysis.source import Source
from mas.data import load as loading
from mas.data.backends.duckdb.engine import DuckDBEngine
from mas.data.backends.duckdb.workspace import Workspace, view_of
from mas.data.load import parquet, parquet_profile
from mas.data.load.fingerprints import fingerprints
from mas.data.sandbox import run_program, unavailable
from mas.errors import QueryError
from tests.load.reading import read_all

SALES = """SELECT range AS id, 2021 + range // 10000 AS year, 'r' || range % 2 AS region,
    CASE WHEN range = 12345 THEN 'Zanzibar' WHEN range < 20000 THEN 'Oslo' ELSE 'Lima' END AS port,
    nullif(range % 100, 7)::INTEGER AS n, md5(range::TEXT) AS noise FROM range(30000)"""


def load(path):
    return loading.load(path, in_place=True)


def write(path, query, options=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    duckdb.execute(f"COPY ({query}) TO '{path}' (FORMAT parquet{options})")
    return path


@pytest.fixture(scope="module")
def sales(tmp_path_factory):
    return write(tmp_path_factory.mktemp("k=v") / "sales", SALES, ", PARTITION_BY (year, region)")


def size_of(folder):
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())


def test_nothing_is_copied_and_a_small_table_has_an_exact_profile(sales, tmp_path, monkeypatch):
    monkeypatch.setenv("MAS_CACHE_DIR", str(tmp_path))
    with Workspace(load(sales)) as workspace:
        *members, table = workspace.catalog().tables
        sql = "SELECT year, file, count(*) FROM sales WHERE region = 'r1' AND id = 12345 GROUP BY ALL"
        assert workspace.query(sql)[0].preview == (("2022", "year=2022/region=r1/data_0.parquet", "1"),)
        assert workspace.query(f"FROM {members[0].name}")[0].rows == 5000
    assert [(c.name, c.distinct) for c in table.columns[:3]] == [("id", 30000), ("port", 3), ("n", 99)]
    assert size_of(tmp_path) < size_of(sales) / 20


def test_a_large_table_is_profiled_from_its_footers_and_a_sample(sales, monkeypatch):
    monkeypatch.setattr(parquet_profile, "WHOLE_CELLS", 7000)
    with Workspace(load(sales)) as workspace:
        catalog = workspace.catalog()
        assert [match.value for match in workspace.match_values("ships in Zanzibar")] == ["Zanzibar"]
    key, port, n, _, year, region, _ = catalog.tables[-1].columns
    assert (key.low, key.high, key.distinct) == ("0", "29999", 30000)
    assert (set(port.frequent), n.nulls, n.high) == ({"Oslo", "Lima"}, 300, "99")
    assert (year.low, year.high, region.frequent) == ("2021", "2023", ("r0", "r1"))
    assert catalog.tables[0].columns[0].high == "9998"
    assert catalog.notices[-1].endswith("are from a sample.")


def test_a_filter_on_a_partition_reads_no_other_file(tmp_path):
    folder = write(tmp_path / "sales", SALES, ", PARTITION_BY (year)")
    with (
        closing(DuckDBEngine(list(map(view_of, load(folder).tables)))) as engine,
        engine.cursor(60) as cursor,
    ):
        (folder / "year=2022" / "data_0.parquet").write_text("no longer Parquet")
        assert cursor.value("SELECT sum(id) FROM sales WHERE year > 2022") == sum(range(20000, 30000))
        with pytest.raises(QueryError, match="data_0") as caught:
            cursor.value("SELECT sum(id) FROM sales")
    assert str(tmp_path) not in str(caught.value)


@pytest.mark.parametrize(
    "sql",
    [
        "FROM read_parquet('{other}')",
        "FROM '{other}'",
        "FROM read_parquet('{folder}/*.parquet')",
        "FROM glob('{folder}/*')",
        "COPY (SELECT 2 AS n) TO '{own}'",
        "WITH x AS (COPY (SELECT 2 AS n) TO '{own}' (USE_TMP_FILE false)) SELECT 1",
        "FROM query('COPY (SELECT 2 AS n) TO ''{own}''')",
    ],
)
def test_without_the_firewall_no_other_path_is_read_and_nothing_is_written(tmp_path, sql):
    own, other = (write(tmp_path / name, "SELECT 1 AS n") for name in ("own.parquet", "other.parquet"))
    before = own.read_bytes()
    with closing(DuckDBEngine(list(map(view_of, load(own).tables)))) as engine, engine.cursor(60) as cursor:
        with pytest.raises(QueryError):
            cursor.rows(sql.format(own=own, other=other, folder=tmp_path))
        assert cursor.rows("FROM own") == [(1,)]
    assert own.read_bytes() == before


def test_the_firewall_admits_a_file_only_as_its_table_and_a_damaged_one_is_left_alone(tmp_path):
    file = write(tmp_path / "t.parquet", SALES)
    content = bytearray(file.read_bytes())
    content[4:4000] = bytes(3996)
    file.write_bytes(content)
    with Workspace(load(file)) as workspace:
        for sql in (f"FROM '{file}'", f"FROM read_parquet('{file}')", "SELECT sum(id) FROM t"):
            with pytest.raises(QueryError):
                workspace.query(sql)
        with pytest.raises(QueryError, match="A Parquet file is damaged"):
            workspace.query("SELECT sum(id) FROM t")
        assert "could not be profiled: A Parquet file is damaged" in workspace.catalog().notices[-1]
        workspace.repair()
    assert file.read_bytes() == content


@pytest.mark.parametrize(
    ("second", "kind", "values", "in_place"),
    [
        ("SELECT 2.5::DOUBLE AS N, 'b' AS s", "DOUBLE", [1.0, 2.5], True),
        ("SELECT 'b' AS s, NULL::VARCHAR AS n, 1 AS extra", "BIGINT", [1, None], True),
        ("SELECT '2' AS n, 'b' AS s", "BIGINT", [1, 2], False),
    ],
)
def test_files_whose_columns_differ_are_one_family(tmp_path, second, kind, values, in_place):
    write(tmp_path / "t_1.parquet", "SELECT 1 AS n, 'a' AS s")
    write(tmp_path / "t_2.parquet", second)
    family = read_all(tmp_path)["t"]
    assert (family.types[0], family.column("n"), family.column("s")) == (kind, values, ["a", "b"])
    assert bool(load(tmp_path).tables[-1].scan) == in_place


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("year=2023/part-0.parquet", "year=2024/part-0.parquet"),
        ("year=2023/part-0.parquet", "year=2024/month=1/data_0.parquet"),
        ("year=2023/000000_0", "year=2023/000001_0"),
        ("part-00000.snappy.parquet", "part-00001.snappy.parquet"),
    ],
)
def test_a_data_set_is_one_table_however_its_columns_and_partitions_changed(tmp_path, first, second):
    write(tmp_path / "t" / first, "SELECT 1 AS id, 5 AS amount")
    write(tmp_path / "t" / second, "SELECT 2 AS id, 7 AS total")
    write(tmp_path / "t" / "_temporary" / "0" / second, "SELECT 2 AS id, 7 AS total")
    tables = read_all(tmp_path)
    assert (len(tables), tables["t"].column("amount"), tables["t"].column("total")) == (
        3,
        [5, None],
        [None, 7],
    )
    assert 'column "amount" is not in 1 of the 2 tables' in tables["t"].notices
    assert all(stored.scan for stored in load(tmp_path).tables)


@pytest.mark.parametrize(
    ("cells", "part", "values"),
    [
        (["{'a': 1}", "{'b': 'x', 'a': 2}", "NULL"], "v.a", ["1", "2", None]),
        (["{'a': 1}", "{'b': 'x', 'a': 2}"], "v.b", [None, "x"]),
        (["{'a': 1}", "{'b': 2}"], "v.b", [None, "2"]),
        (["[1]", "[3000000000]"], "v[1] + 1", ["2", "3000000001"]),
        (["[{'a': 1}]", "[{'a': 2, 'b': 3}]"], "v[1].b", [None, "3"]),
        (["MAP {'k': 1}", "MAP {'k': 3000000000}"], "v['k']", ["1", "3000000000"]),
        (["{'a b': 1}", "{'A B': 2, 'c': 3}"], 'v."a b"', ["1", "2"]),
        (["1 AS copied, {'a': 1}", "'x' AS copied, {'a': 2, 'b': 3}"], "v.b", [None, "3"]),
        (["{'a': 1}", "{'a': 'x'}"], "v", ["{'a': 1}", "{'a': x}"]),
        (["{'a': 1}", "[2]"], "v", ["{'a': 1}", "[2]"]),
    ],
)
def test_a_nested_column_whose_parts_changed_stays_nested(tmp_path, cells, part, values):
    for n, cell in enumerate(cells):
        write(tmp_path / f"events/day={n}/part-0.parquet", f"SELECT {cell} AS v")
    with Workspace(load(tmp_path)) as workspace:
        result, _ = workspace.query(f"SELECT {part} FROM events ORDER BY day")
        assert [cell for (cell,) in result.preview] == values
        assert not [notice for notice in workspace.catalog().notices if "profiled" in notice]


def test_tables_that_share_their_partitions_stay_apart(tmp_path):
    for day in (1, 2):
        write(tmp_path / f"day={day}" / "orders.parquet", f"SELECT {day} AS id, 5 AS amount")
        write(tmp_path / f"day={day}" / "visits.parquet", "SELECT 'home' AS page, 7 AS seconds")
    tables = read_all(tmp_path)
    assert (tables["orders"].column("id"), tables["visits"].column("day")) == ([1, 2], [1, 2])


def test_one_partition_has_the_name_of_its_table(sales):
    assert len(read_all(sales / "year=2022")["sales"].rows) == 10000


@pytest.mark.parametrize("log", ["_delta_log/0000.json", "metadata/v1.metadata.json"])
def test_a_table_formats_log_is_no_table_and_brings_a_warning(tmp_path, log):
    write(tmp_path / "t" / "day=1" / "part-0.parquet", "SELECT 1 AS n")
    (tmp_path / "t" / log).parent.mkdir()
    (tmp_path / "t" / log).write_text('{"format-version": 2, "location": "t"}')
    sources = load(tmp_path)
    assert [stored.table.name for stored in sources.tables] == ["part-0", "t"]
    [warning] = [notice for notice in sources.typed_notices if notice.kind == "warning"]
    assert "deleted or rewritten still count" in warning.text


def test_the_files_of_a_partitioned_table_are_no_segments(sales):
    with Workspace(load(sales)) as workspace:
        source = Source(workspace.catalog(), "sales", workspace.fetch)
    assert [dimension.name for dimension in source.dimensions()] == ["port", "year", "region"]


def test_a_broken_file_and_a_name_like_a_pattern_cost_the_others_nothing(tmp_path):
    for name, n in (("g1", 1), ("g[1]", 2), ("it's", 3)):
        os.replace(write(tmp_path / "new", f"SELECT {n} AS n{n}"), tmp_path / f"{name}.parquet")  # noqa: PTH105
    (tmp_path / "cut.parquet").write_bytes(b"PAR1 and no more")
    tables = read_all(tmp_path)
    assert {name: table.rows for name, table in tables.items()} == {
        "g1": [(1,)],
        "g[1]": [(2,)],
        "it's": [(3,)],
    }
    assert tables["g1"].notices.startswith("cut.parquet was not loaded: ")
    assert str(tmp_path) not in tables["g1"].notices


@pytest.mark.parametrize("hashed", [0, 1 << 20])
def test_a_changed_file_is_seen_as_changed(tmp_path, monkeypatch, hashed):
    monkeypatch.setattr(parquet, "HASHED_BYTES", hashed)
    seen = []
    for n in (1, 2):
        [stored] = load(write(tmp_path / "t.parquet", f"SELECT {n} AS n")).tables
        seen += [stored.table.digest, fingerprints(tmp_path)["t.parquet"]]
    assert len(set(seen)) == 4


def test_a_program_reads_the_files_and_cannot_write_them(sales):
    with Workspace(load(sales)) as workspace:
        file = workspace.files()["sales"].locations[0]
        code = f"import os\ntry:\n    os.close(os.open({file!r}, os.O_WRONLY))\n    print('open')\n"
        code += "except OSError:\n    pass\nresult = int(table('sales').year.max())"
        result, _ = run_program(code, workspace.files(), seconds=60, keep=False, confined=not unavailable())
    assert result.preview == (("2023",),)
    assert unavailable() or not result.remarks
