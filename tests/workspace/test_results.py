import csv
import hashlib
import io
from datetime import date, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mas.data.backends.duckdb import results
from mas.data.backends.duckdb.results import from_parquet
from mas.data.sql.quoting import literal
from mas.errors import QueryError


def kept(workspace, sql):
    return workspace.query(sql, keep=True)[1].decode()


def test_a_preview_is_short_but_states_the_true_row_count(shop):
    result, content = shop.query("SELECT range AS n, repeat('x', 5000) AS long FROM range(100)")
    assert (result.rows, len(result.preview), content, result.blob) == (100, 20, None, None)
    assert result.preview[3] == ("3", "x" * 299 + "…")
    assert (result.columns, result.types) == (("n", "long"), ("BIGINT", "VARCHAR"))


def test_the_kept_result_is_whole_in_order_and_named_by_its_hash(shop):
    result, content = shop.query("SELECT range AS n FROM range(300000) ORDER BY n % 7, n DESC", keep=True)
    assert content.decode().split()[1:] == list(map(str, sorted(range(300_000), key=lambda n: (n % 7, -n))))
    assert result.preview[0] == ("299999",)
    assert result.blob == hashlib.sha256(content).hexdigest()


@pytest.mark.parametrize(
    ("value", "spelt"),
    [
        ("0.1::DOUBLE + 0.2::DOUBLE", "0.30000000000000004"),
        ("12345678901234567890123::HUGEINT", "12345678901234567890123"),
        ("1.50", "1.50"),
        ("DATE '2024-02-29'", "2024-02-29"),
        ("TIMESTAMP '2024-02-29 13:05:00.25'", "2024-02-29 13:05:00.25"),
        ("TIMESTAMPTZ '2024-02-29 23:00:00-05'", "2024-03-01 04:00:00+00:00"),
        ("1 < 2", "true"),
        ("NULL", '""'),
        ("'=1+1'", "=1+1"),
        ("[1, 2]", '"[1, 2]"'),
    ],
)
def test_values_are_kept_exactly(shop, value, spelt):
    assert kept(shop, f"SELECT {value} AS v") == f"v\n{spelt}\n"


def test_duplicate_column_names_survive_and_null_is_empty(shop):
    assert kept(shop, 'SELECT 1 AS a, NULL AS a, 3 AS "x,y"') == 'a,a,"x,y"\n1,,3\n'


@given(st.lists(st.text(max_size=8) | st.sampled_from(['"', "\r", "a\nb", " , "]), min_size=1, max_size=3))
def test_any_text_is_read_back_unchanged(shop, cells):
    content = kept(shop, "SELECT " + ", ".join(f"{literal(cell)} AS c" for cell in cells))
    assert list(csv.reader(io.StringIO(content, newline="")))[1:] == [cells]


def test_nulls_count_nan_and_infinity(shop):
    result, _ = shop.query("FROM (VALUES (1 / 0, 'a'), (0 / 0, NULL), (NULL, ''), (1, 'b'))")
    assert result.nulls == (3, 1)


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("VALUES (1, 'a'), (2, 'b')", "SELECT y, x FROM (VALUES (2, 'b'), (1, 'a')) t(x, y)", True),
        ("VALUES (1, 2), (2, 3), (3, 1)", "VALUES (2, 1), (3, 2), (1, 3)", True),
        ("SELECT 0.1::DOUBLE + 0.2::DOUBLE", "SELECT 0.30", True),
        ("SELECT 2.9999999999999996::DOUBLE", "SELECT 3", True),
        ("SELECT 123456789012.00002::DOUBLE", "SELECT 123456789012", True),
        ("SELECT DATE '2024-01-01'", "SELECT TIMESTAMP '2024-01-01'", True),
        ("VALUES (1, 'a'), (2, 'b')", "VALUES (1, 'b'), (2, 'a')", False),
        ("VALUES (1), (1)", "VALUES (1)", False),
        ("SELECT 10 / 3", "SELECT 3.33", False),
        ("SELECT 9007199254740993", "SELECT 9007199254740992", False),
        ("SELECT NULL", "SELECT 0", False),
        ("SELECT 1", "SELECT 1, 1", False),
    ],
)
def test_a_signature_ignores_only_names_order_and_float_noise(shop, one, other, same):
    assert (shop.query(one)[0].signature == shop.query(other)[0].signature) is same


@pytest.mark.parametrize(("limit", "said"), [("MAX_ROWS", "more than 50 rows"), ("MAX_BYTES", "larger than")])
def test_a_result_past_a_limit_is_refused_not_truncated(shop, monkeypatch, limit, said):
    monkeypatch.setattr(results, limit, 50)
    with pytest.raises(QueryError, match=said):
        shop.query("FROM range(51)")


def read(path):
    return from_parquet(path, code="result = x", sources=("orders",), remarks="printed", keep=True)


def test_a_programs_table_is_spelt_and_signed_like_the_same_rows_from_sql(shop, tmp_path):
    columns = [[1, None], [0.1, 2.0], ["a,b", None], [date(2024, 1, 2)] * 2, [True, False]]
    pq.write_table(pa.table(columns, names=["n", "x", "n", "day", "ok"]), tmp_path / "r.parquet")
    program, content = read(tmp_path / "r.parquet")
    query, expected = shop.query(
        "SELECT 1 AS n, 0.1::DOUBLE AS x, 'a,b' AS n, DATE '2024-01-02' AS day, true AS ok "
        "UNION ALL SELECT NULL, 2, NULL, '2024-01-02', false",
        keep=True,
    )
    assert content == expected
    assert (program.signature, program.blob, program.columns) == (query.signature, query.blob, query.columns)
    assert (program.language, program.code, program.sources) == ("python", "result = x", ("orders",))
    assert program.remarks == "printed"


def test_a_programs_table_is_read_from_a_folder_with_any_name(tmp_path):
    folder = tmp_path / "it's [1] a=b"
    folder.mkdir()
    pq.write_table(pa.table({"at": [datetime(2024, 1, 2, 3, 4)]}), folder / "r.parquet")
    assert read(folder / "r.parquet")[1] == b"at\n2024-01-02 03:04:00\n"


def test_a_broken_table_from_a_program_is_refused_without_its_path(tmp_path):
    (tmp_path / "r.parquet").write_text("not parquet")
    with pytest.raises(QueryError, match=r"^The program's result is not a readable table\.$"):
        read(tmp_path / "r.parquet")
