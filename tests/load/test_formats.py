"""Archives, exports, fixed columns, XML, statistics packages and wrapped JSON."""

import datetime
import json
import zipfile

import pandas as pd
import pyreadstat
import pytest

from mas.data.load import limits, load
from mas.errors import DataError
from tests.load.reading import read, read_all

PEOPLE = [(1, "Ng, Alice", 1212.5), (2, "Stone, Bob", 130.0)]


def archive(path, files):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as opened:
        for name, content in files.items():
            opened.writestr(name, content)
    return path


def test_an_archive_is_read_like_a_folder(tmp_path):
    files = {"x/s_1.csv": "a,b\nx,2\n", "x/s_2.csv": "a,b\ny,4\n", "knowledge.md": "b is pay", "a.pdf": "?"}
    sources = load(archive(tmp_path / "export.zip", files | {"__MACOSX/x/._s_1.csv": "junk"}))
    assert [stored.table.name for stored in sources.tables] == ["s_1", "s_2", "s"]
    assert (sources.knowledge, sources.unread) == ("b is pay", ("export.zip/a.pdf",))


def test_a_member_is_never_written_under_its_own_name(tmp_path):
    (tmp_path / "data").mkdir()
    path = archive(tmp_path / "data" / "a.zip", {"../out.csv": "a,b\nx,1\n", f"{tmp_path}/abs.csv": "c\nx\n"})
    assert set(read_all(path)) == {"out", "abs"}
    assert not list(tmp_path.rglob("*.csv"))


def test_an_archive_that_unpacks_too_far_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "PARSED_BYTES", 1000)
    with pytest.raises(DataError, match="for an archive of this size, unpacked"):
        load(archive(tmp_path / "a.zip", {"a.csv": "0" * 1_000_000}))


def test_a_plain_file_keeps_its_name_beside_a_rarer_format(tmp_path):
    (tmp_path / "a.csv").write_text("n\n1\n")
    (tmp_path / "a.xml").write_text("<r><i n='2'/><i n='3'/></r>")
    archive(tmp_path / "old.zip", {"a.csv": "n\n4\n"})
    tables = read_all(tmp_path)
    assert (tables["a"].rows, len(tables)) == ([(1,)], 3)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.xls", "id\tname\tpay\n1\tNg, Alice\t1212.5\n2\tStone, Bob\t130\n"),
        (
            "t.xls",
            "<html><table><tr><td colspan=3>Pay</td></tr><tr><td>id<td>name<td>pay</tr>"
            "<tr><td>1<td>Ng, Alice<td>1,212.50</tr><tr><td>2<td>Stone, Bob<td>130.00</tr></table>",
        ),
        (
            "t.xls",
            '<Workbook xmlns="urn:schemas-microsoft-com:office:spreadsheet"><Worksheet><Table>'
            + "".join(
                "<Row>" + "".join(f"<Cell><Data>{cell}</Data></Cell>" for cell in row) + "</Row>"
                for row in [("id", "name", "pay"), *PEOPLE]
            )
            + "</Table></Worksheet></Workbook>",
        ),
        ("t.dat", "id   name           pay\n1    Ng, Alice  1,212.50\n2    Stone, Bob   130.00\n"),
        (
            "t.txt",
            "Pay for the month of May\n\nid name          pay\n-- ---------- ------\n"
            " 1 Ng, Alice  1212.5\n 2 Stone, Bob  130.0\n",
        ),
        ("t.dat", "id;name;pay\n1;Ng, Alice;1212,5\n2;Stone, Bob;130\n"),
        (
            "t.xml",
            '<r xmlns="urn:x"><about>Pay</about><rows><p id="1"><name>Ng, Alice</name><pay>1212.5</pay></p>'
            '<p id="2"><name>Stone, Bob</name><field name="pay">130</field></p></rows></r>',
        ),
        (
            "t.json",
            json.dumps([{"page": 1}, [dict(zip(("id", "name", "pay"), p, strict=True)) for p in PEOPLE]]),
        ),
        (
            "t.jsonl",
            "\n".join(
                json.dumps({"has_more": True, "data": [dict(zip(("id", "name", "pay"), p, strict=True))]})
                for p in PEOPLE
            ),
        ),
    ],
    ids=lambda value: value[:9],
)
def test_each_format_gives_the_same_table(tmp_path, name, content):
    table = read(tmp_path / name, content)
    assert (table.names, table.rows) == (["id", "name", "pay"], PEOPLE)


def test_xml_entities_are_refused_and_not_expanded(tmp_path):
    (tmp_path / "secret").write_text("hidden")
    xml = f'<!DOCTYPE r [<!ENTITY e SYSTEM "{tmp_path / "secret"}">]><r><i><a>&e;</a></i><i><a>2</a></i></r>'
    with pytest.raises(DataError, match="entities are not expanded"):
        read(tmp_path / "t.xml", xml)


def test_a_stray_xml_or_dat_file_does_not_count_as_broken(tmp_path):
    for name, content in {"t.csv": b"a\n1\n", "x.xml": b"<a>", "y.dat": bytes(range(256))}.items():
        (tmp_path / name).write_bytes(content)
    sources = load(tmp_path)
    assert (sources.unread, sources.broken) == (("x.xml", "y.dat"), ())


@pytest.mark.parametrize("suffix", ["dta", "sav"])
def test_the_labels_of_variables_and_values_are_kept(tmp_path, suffix):
    day = datetime.date(2024, 2, 1)
    frame = pd.DataFrame(
        {"sex": [1, 2], "age": [30, 99], "zip": ["12", "34"], "day": [day, day], "w": [1.234, None]}
    )
    labels = {"sex": {1: "male", 2: "female"}, "age": {99: "refused"}}
    path = tmp_path / f"t.{suffix}"
    getattr(pyreadstat, f"write_{suffix}")(
        frame, str(path), column_labels={"age": "Age in years"}, variable_value_labels=labels
    )
    table = read(path)
    assert table.names == ["sex", "sex_code", "age", "age_label", "zip", "day", "w"]
    assert table.rows == [
        ("male", 1, 30, None, "12", day, 1.234),
        ("female", 2, 99, "refused", "34", day, None),
    ]
    assert load(path).tables[0].table.columns[2].description == "Age in years"


def test_a_sas_transport_file_is_read(tmp_path):
    pyreadstat.write_xport(pd.DataFrame({"n": [1.0, 2.0], "s": ["a", "b"]}), str(tmp_path / "t.xpt"))
    assert read(tmp_path / "t.xpt").rows == [(1, "a"), (2, "b")]


@pytest.mark.parametrize(
    ("document", "rows"),
    [
        ({"DE": "Germany", "FR": "France"}, [("DE", "Germany"), ("FR", "France")]),
        ({"5411": "Grocers", "5812": "Cafés"}, [("5411", "Grocers"), ("5812", "Cafés")]),
        ({"Ohio": 11.8, "New York": 19}, [("Ohio", 11.8), ("New York", 19)]),
        ({"EU": ["DE", "FR"], "AM": ["US"]}, [("EU", "DE"), ("EU", "FR"), ("AM", "US")]),
        ({"name": "Ada", "city": "London"}, [("Ada", "London")]),
    ],
)
def test_an_object_is_a_lookup_if_its_keys_are_data(tmp_path, document, rows):
    assert read(tmp_path / "t.json", json.dumps(document)).rows == rows


def test_a_file_is_read_with_the_knowledge_beside_it(tmp_path):
    (tmp_path / "knowledge.md").write_text("Sales exclude tax.")
    (tmp_path / "other.csv").write_text("a\n1\n")
    (tmp_path / "orders.csv").write_text("a\n1\n")
    sources = load(tmp_path / "orders.csv")
    assert (sources.knowledge, len(sources.tables)) == ("Sales exclude tax.", 1)


def test_single_spaces_separate_cells_of_numbers(tmp_path):
    table = read(tmp_path / "t.dat", "x y z\n1 2.5 a\n10 200.25 bb\n")
    assert (table.names, table.rows) == (["x", "y", "z"], [(1, 2.5, "a"), (10, 200.25, "bb")])
