"""Names, notices, profiles, limits and damaged files."""

import gzip

import pytest

from mas.data.load import limits, load
from mas.errors import DataError
from tests.load.reading import write_sqlite

GOOD = b"a,b\n1,2\n"


def fill(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


def test_only_a_collision_adds_a_prefix(tmp_path):
    fill(tmp_path, {"csv/sales.csv": GOOD, "old/Sales.csv": GOOD, "csv/stock.tsv.gz": gzip.compress(GOOD)})
    sources = load(tmp_path)
    assert [stored.table.name for stored in sources.tables] == ["csv_sales", "stock", "old_Sales"]
    assert 'several tables are called "sales"' in sources.notices[0]


def test_documents_are_named_as_unread_and_clutter_is_not(tmp_path):
    documents = ["a.docx", "b.html", "c.md", "d.mp4", "e.pdf", "f.png", "g.txt"]
    fill(tmp_path, dict.fromkeys([*documents, ".hidden.csv", "~$lock.xlsx", "task.json", "t.csv"], GOOD))
    fill(tmp_path, {"knowledge.md": "Café means shop.".encode("utf-16")})
    sources = load(tmp_path)
    assert (list(sources.unread), sources.broken, sources.knowledge) == (documents, (), "Café means shop.")
    assert sources.notices[0].startswith("knowledge.md:")
    assert sources.notices[1].startswith("a.docx, b.html, c.md and 4 more were not loaded: not a kind")


def test_a_profile_describes_every_row(tmp_path):
    lines = "".join(f"{n},{'ab'[n % 3 == 0]},{n % 2 or ''}\n" for n in range(150_000))
    key, kind, gap = (
        load(fill(tmp_path, {"t.csv": f"key,kind,gap\n{lines}".encode()})).tables[0].table.columns
    )
    assert (key.distinct, key.low, key.high) == (150_000, "0", "149999")
    assert (kind.distinct, kind.frequent) == (2, ("a", "b"))
    assert (gap.nulls, gap.distinct) == (75_000, 1)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("x.csv", b'a,b\n1,2\n3,"open\n4,5\n', "line 3 opens a quote"),
        pytest.param(
            "x.csv", "é,1\n".encode() * 4000 + b"\xff,3\n", "line 4001 is not valid UTF-8", id="utf8"
        ),
        ("x.csv", b"<!DOCTYPE html><p>Sign in", "a web page"),
        ("x.csv", b"PK\x03\x04zip", "not a text file"),
        ("x.csv.gz", gzip.compress(GOOD)[:-9], "damaged or cut short"),
        ("x.json", b'[{"a": 1},\n{"a": 2},\n{"a": ', "line 3 is not valid JSON"),
        ("x.jsonl", b'{"a": 1}\n{"a": 2}\n{a}\n', "line 3 is not valid JSON"),
        ("x.json", b"[" * 100_000, "nested deeper than the limit of 64"),
        ("x.json", b'{"a":' * 70 + b"1" + b"}" * 70, "nested deeper than the limit of 64"),
        ("x.csv", b"a," * 5001 + b"\n", "limit of 5,000 columns"),
        ("x.db", b"not a database", "neither a SQLite nor a DuckDB"),
        ("x.duckdb", b"12345678DUCK" + bytes(50), "x.duckdb was not loaded"),
        ("x.parquet", b"PAR1 cut short", "x.parquet was not loaded"),
        ("x.xlsx", b"PK\x03\x04 cut short", "not a readable workbook"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_named_with_its_cause_and_the_others_load(tmp_path, streamed, name, content, cause):
    sources = load(fill(tmp_path, {name: content, "z.csv": GOOD}))
    (notice,) = sources.broken
    assert notice.startswith(f"{name} was not loaded: ")
    assert cause in notice
    assert "scratch" not in notice
    assert (sources.notices, sources.unread) == ((notice,), (name,))
    assert [stored.table.name for stored in sources.tables] == ["z"]


def test_a_sqlite_file_damaged_past_its_first_rows_is_refused_whole(tmp_path, streamed):
    path = write_sqlite(tmp_path / "t.db", "CREATE TABLE t (n INT)", [(n,) for n in range(20_000)])
    path.write_bytes(path.read_bytes()[:-8192] + b"\xff" * 8192)
    with pytest.raises(DataError, match=r"t\.db was not loaded: SQLite cannot read it"):
        load(path)


@pytest.mark.parametrize(
    ("limit", "value", "files", "cause"),
    [
        ("FILES", 1, {"a.csv": GOOD, "b.csv": GOOD}, "more than 1 files"),
        ("FILE_BYTES", 4, {"a.csv": GOOD}, "for one file;"),
        ("FILE_BYTES", 500, {"a.csv.gz": gzip.compress(GOOD * 500)}, "for one file, unpacked"),
        ("PARSED_BYTES", 4, {"a.json": b"[1, 2, 3]"}, "for JSON"),
        ("PARSED_BYTES", 4, {"a.xlsx": GOOD}, "for a workbook"),
        ("ROW_BYTES", 50, {"a.csv": GOOD + b"x" * 99}, "line 3 is longer than the limit"),
    ],
)
def test_input_past_a_limit_is_refused(tmp_path, monkeypatch, limit, value, files, cause):
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(DataError, match=cause):
        load(fill(tmp_path, files))


@pytest.mark.parametrize(
    ("name", "cause"),
    [("absent", "does not exist"), ("empty.csv", "the file is empty"), ("bare", "holds no CSV")],
)
def test_nothing_to_load_is_an_error(tmp_path, name, cause):
    (tmp_path / "empty.csv").touch()
    (tmp_path / "bare").mkdir()
    with pytest.raises(DataError, match=cause):
        load(tmp_path / name)
