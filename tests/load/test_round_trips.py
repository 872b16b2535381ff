"""Random tables, written by other libraries in each format and dialect, come back with the same values."""

import csv
import datetime
import gzip
import io
import json
import unicodedata
from decimal import Decimal

import duckdb
import pyarrow as pa
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pyarrow import parquet

from mas.data.load import jsonstream, sqlite, sqlitestream
from mas.data.sql.quoting import quote
from tests.load.reading import read, write_sqlite, write_workbook

pytestmark = pytest.mark.usefixtures("own_cache")
few = settings(max_examples=4, suppress_health_check=[HealthCheck.function_scoped_fixture])

AWKWARD = "abz AZ09,;|\t\n\"'\\#=%{}[]:."
NAMES = ["select", "order", "Unit price", "a.b", 'say "x"', "it's", "rowid", "c0", "x_y", "Name"]
DAYS = st.dates(datetime.date(1901, 1, 1), datetime.date(2200, 1, 1))
MOMENTS = st.builds(datetime.datetime.combine, DAYS, st.times().map(lambda time: time.replace(microsecond=0)))


@pytest.fixture
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("MAS_CACHE_DIR", str(tmp_path / "cache"))


@pytest.fixture
def new(tmp_path_factory):
    return lambda name: tmp_path_factory.mktemp("example") / name


@st.composite
def tables(draw, letters="éß销售Жع😀", digits=18, booleans=True):
    """Names and rows. One row holds values that settle each column's type, as some row of real data does."""
    text = st.text(AWKWARD + letters, min_size=1, max_size=12).map(str.strip).filter(bool)
    kinds = [
        (7, st.integers(-(10**digits), 10**digits)),
        (0.25, st.integers(-(10**12), 10**12).map(lambda cents: cents / 100)),
        ("plain words", text.map(lambda each: unicodedata.normalize("NFC", each)) | st.just("NA")),
        ("00123", st.text("0123456789", min_size=1, max_size=8)),
        ("9" * 23, st.integers(10**22, 10**23).map(str)),
        (datetime.date(2024, 2, 29), DAYS),
        (datetime.datetime(2024, 2, 29, 23, 59, 1), MOMENTS),
    ]
    if digits > 15:
        kinds.append((0.25, st.floats(allow_nan=False, allow_infinity=False)))
    if booleans:
        kinds.append((True, st.booleans()))
    columns = draw(st.permutations(kinds))[: len(kinds) - draw(st.integers(0, len(kinds) - 1))]
    names = draw(st.permutations([letters[:2], *NAMES]))[: len(columns)]
    rows = draw(st.lists(st.tuples(*(st.none() | values for _, values in columns)), min_size=3, max_size=8))
    rows.insert(draw(st.integers(0, len(rows))), tuple(example for example, _ in columns))
    return ["id", *names], [(number, *row) for number, row in enumerate(rows, 1)]


def assert_same(loaded, names, rows):
    assert loaded.names == names
    assert loaded.rows == rows
    assert [list(map(type, row)) for row in loaded.rows] == [list(map(type, row)) for row in rows]


def delimited(names, rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows([names, *rows])
    return text.getvalue()


@pytest.mark.parametrize("separator", ",;\t|")
@few
@given(tables(), st.sampled_from(["\n", "\r\n"]), st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]))
def test_delimited_text(new, either_reader, separator, table, ending, quoting):
    text = delimited(*table, delimiter=separator, lineterminator=ending, quoting=quoting)
    assert_same(read(new("t.csv"), text), *table)


@pytest.mark.parametrize(
    ("encoding", "letters"),
    [("utf-8-sig", "é销😀"), ("utf-16", "é销😀"), ("utf-16-be", "éß"), ("gb18030", "销售额北京")],
)
@few
@given(st.data(), st.booleans())
def test_encoded_and_gzipped_text(new, encoding, letters, data, zipped):
    table = data.draw(tables(letters))
    content = delimited(*table).encode(encoding)
    loaded = read(new("t.csv.gz"), gzip.compress(content)) if zipped else read(new("t.csv"), content)
    assert_same(loaded, *table)


@pytest.mark.parametrize(("separator", "group", "point"), [(";", ".", ","), (";", "", ","), (",", ",", ".")])
@few
@given(st.lists(st.integers(-(10**12), 10**12), min_size=1, max_size=8))
def test_numbers_as_a_spreadsheet_shows_them(new, either_reader, separator, group, point, cents):
    marks = str.maketrans({",": group, ".": point})
    shown = [("Café", f"{Decimal(each) / 100:,.2f}".translate(marks)) for each in cents]
    content = delimited(["shop", "amount"], shown, delimiter=separator).encode("cp1252")
    assert_same(read(new("t.csv"), content), ["shop", "amount"], [("Café", each / 100) for each in cents])


@pytest.mark.parametrize("layout", ["list", "named", "lines", "nested"])
@few
@given(tables(), st.booleans(), st.sampled_from([None, 2]))
def test_json(new, either_reader, monkeypatch, layout, table, escaped, indent):
    monkeypatch.setattr(jsonstream, "PIECE_BYTES", 1000)
    names, rows = table
    records = [dict(zip(names, row, strict=True)) for row in rows]
    encode = json.JSONEncoder(
        default=str, ensure_ascii=escaped, indent=None if layout == "lines" else indent
    ).encode
    if layout == "nested":
        records, names = [{"in": record} for record in records], [f"in_{name}" for name in names]
    if layout == "lines":
        text = "\n".join(map(encode, records))
    else:
        text = encode({"table": "t", "records": records} if layout == "named" else records)
    assert_same(read(new("t.json"), text), names, rows)


@few
@given(tables(booleans=False), st.booleans())
def test_sqlite(new, either_reader, monkeypatch, table, declared):
    monkeypatch.setattr(sqlite, "SAMPLE_ROWS", 3)
    monkeypatch.setattr(sqlitestream, "BATCH_ROWS", 2)
    names, rows = table
    kinds = {int: "INTEGER", float: "REAL", str: "TEXT", datetime.date: "DATE", datetime.datetime: "DATETIME"}
    examples = [next(cell for cell in column if cell is not None) for column in zip(*rows, strict=True)]
    columns = [
        f"{quote(name)} {kinds[type(cell)] * declared}" for name, cell in zip(names, examples, strict=True)
    ]
    stored = [[str(cell) if isinstance(cell, datetime.date) else cell for cell in row] for row in rows]
    assert_same(read(write_sqlite(new("t.db"), f"CREATE TABLE t ({', '.join(columns)})", stored)), *table)


@pytest.mark.parametrize("name", ["t.parquet", "t.duckdb"])
@few
@given(tables())
def test_parquet_and_duckdb(new, name, table):
    names, rows = table
    written, path = pa.table(list(map(list, zip(*rows, strict=True))), names=names), new(name)
    parquet.write_table(written, path.with_suffix(".parquet"))
    if path.suffix == ".duckdb":
        with duckdb.connect(path) as database:
            database.execute(f"CREATE TABLE t AS FROM '{path.with_suffix('.parquet')}'")
    assert_same(read(path), *table)


@few
@given(tables(digits=14))
def test_workbook(new, table):
    names, rows = table
    assert_same(read(write_workbook(new("t.xlsx"), Sheet=[names, *rows])), *table)
