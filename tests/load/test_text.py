import re
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mas.config.settings import load_settings
from mas.data.service.access import Access
from mas.data.service.task_data import TaskData
from mas.encoding import decode, read_text
from mas.errors import ConfigError, DataError
from mas.tools.effects import ReadDocument


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-32"])
@given(st.text(st.characters(codec="utf-8", exclude_characters="\0\ufeff")))
def test_any_text_with_a_byte_order_mark_comes_back(encoding, written):
    assert decode(written.encode(encoding))[0] == written


@pytest.mark.parametrize(
    ("written", "encoding"),
    [
        ("Café 销售\r\n", "utf-8"),
        ('{"question": "Wie groß?"}', "utf-16-le"),
        ('{"question": "Wie groß?"}', "utf-16-be"),
        ("name\nJosé\n", "cp1252"),
        ("Größe: 5 € – “net”", "cp1252"),
        ("城市,销售额\n北京,5\n", "gb18030"),
        ("город,продажи\nМосква,5\nНовосибирск,7\n", "cp1251"),
        ("都市,売上\n東京の店舗,5\nおおさかのお店,7\n", "cp932"),
        ("miasto,sprzedaż\nŁódź,5\nGdańsk,7\nBiałystok,2\n", "cp1250"),
        ("şehir,satış\nİstanbul,5\nMuğla,7\nDiyarbakır,1\n", "cp1254"),
        ("πόλη,πωλήσεις\nΑθήνα,5\nΘεσσαλονίκη,7\n", "cp1253"),
        ("id,name\n1,Crème brûlée\n2,Señor\n3,Åsa Ødegård", "cp1252"),
        ("BMI,name\n22,Zoë\n", "utf-8"),  # begins like a bitmap
    ],
)
def test_the_encoding_of_unmarked_text_is_found(tmp_path, written, encoding):
    (tmp_path / "a").write_bytes(written.encode(encoding))
    assert read_text(tmp_path / "a") == written


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        pytest.param("é\n".encode() * 6000 + b"\xff\n", "line 6001 is not valid UTF-8", id="damaged"),
        pytest.param(b"x" * 20_001, "larger than", id="large"),
        (None, "No such"),
    ],
)
def test_an_unreadable_file_is_named_with_the_cause(tmp_path, monkeypatch, content, cause):
    monkeypatch.setattr("mas.encoding.MAX_BYTES", 20_000)
    if content:
        (tmp_path / "notes.md").write_bytes(content)
    with pytest.raises(DataError, match=rf"notes\.md: {cause}"):
        read_text(tmp_path / "notes.md")


@pytest.mark.parametrize(
    ("names", "encoding"),
    [
        ("£137.50|£12", "cp1252"),
        ("São Paulo|Málaga", "cp1252"),
        ("Москва|Казань", "cp1251"),
        ("Łódź|Gdańsk|Białystok", "cp1250"),
        ("Muğla|İzmir|Eskişehir", "cp1254"),
        ("Αθήνα|Πάτρα", "cp1253"),
        ("東京|大阪", "cp932"),
    ],
)
def test_one_foreign_column_among_english_ones_is_enough(names, encoding):
    written = "".join(
        f"7,shipped to customer,Office supplies,{name},standard\n" for name in names.split("|") * 20
    )
    assert decode(written.encode(encoding))[0] == written


def opened(folder, **settings):
    return closing(TaskData(Access.under(load_settings(**settings), "", str(folder))))


def last_city(data):
    return data.workspace.query("SELECT city FROM t WHERE id = 2")[0].preview[0][0]


@pytest.mark.parametrize(
    ("city", "encoding"),
    [("São Paulo", "utf-8"), ("Besançon et Orléans", "cp1252"), ("Москва", "cp1251"), ("北京市", "gb18030")],
)
def test_a_large_file_may_have_its_first_accent_on_the_last_line(tmp_path, city, encoding):
    (tmp_path / "t.csv").write_text("id,city\n" + "1,Leeds\n" * 150_000 + f"2,{city}\n", encoding)
    with opened(tmp_path) as data:
        assert last_city(data) == city
        named = re.findall(r"read as (\w+), not UTF-8", " ".join(data.notices()))
    assert len(named) == (encoding != "utf-8")
    assert all(city.encode(name) == city.encode(encoding) for name in named)


def test_damage_deep_in_a_utf8_file_is_named_by_its_line(tmp_path):
    (tmp_path / "t.csv").write_bytes(("id,city\n" + "1,Köln\n" * 150_000).encode() + b"2,\xff\n")
    with pytest.raises(DataError, match="line 150002 is not valid UTF-8"):
        opened(tmp_path)


@pytest.mark.parametrize("setting", ["cp850", {"other.csv": "utf-16", "old/*": "cp850"}, {"t.*": "IBM850"}])
def test_the_setting_overrides_detection_even_for_a_file_in_the_cache(tmp_path, setting):
    (tmp_path / "old").mkdir()
    (tmp_path / "old/t.csv").write_text("id,city\n2,Köln\n", "cp850")
    (tmp_path / "old/t.md").write_text("Köln", "cp850")
    for encoding in (None, setting):
        with opened(tmp_path, encoding=encoding) as data:
            document, _ = data.perform(ReadDocument(source="old/t.md"))
            assert [last_city(data) == "Köln", document.text == "Köln"] == [bool(encoding)] * 2
    assert "read as cp850" in document.notices[0]


@pytest.mark.parametrize("setting", ["klingon", "base64", {"*.csv": "klingon"}])
def test_an_unknown_encoding_is_refused(setting):
    with pytest.raises(ConfigError, match=r"bad setting encoding: \w+ is not a known encoding"):
        load_settings(encoding=setting)


@pytest.mark.parametrize(
    "cells", [["£3 each"] * 200, ["12°C"] * 50, ["Muñoz", "Peña", "García"], ["København", "Århus"]]
)
def test_western_text_that_fits_several_code_pages_stays_western(cells):
    text = "k,v\n" + "".join(f"x,{cell}\n" for cell in cells)
    assert decode(text.encode("cp1252"))[0] == text
