import pytest
from hypothesis import given
from hypothesis import strategies as st

from mas.encoding import decode, read_text
from mas.errors import DataError


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-32"])
@given(st.text(st.characters(codec="utf-8", exclude_characters="\0\ufeff")))
def test_any_text_with_a_byte_order_mark_comes_back(encoding, written):
    assert decode(written.encode(encoding)) == written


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
    ],
)
def test_the_encoding_of_unmarked_text_is_found(tmp_path, written, encoding):
    (tmp_path / "a").write_bytes(written.encode(encoding))
    assert read_text(tmp_path / "a") == written


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("é\nü\n".encode() + b"\xff\n", "line 3 is not valid UTF-8"),
        (b"x" * 51, "larger than"),
        (None, "No such"),
    ],
)
def test_an_unreadable_file_is_named_with_the_cause(tmp_path, monkeypatch, content, cause):
    monkeypatch.setattr("mas.encoding.MAX_BYTES", 50)
    if content:
        (tmp_path / "notes.md").write_bytes(content)
    with pytest.raises(DataError, match=rf"notes\.md: {cause}"):
        read_text(tmp_path / "notes.md")
