import subprocess
import sys
import zipfile
from pathlib import Path

import docx
import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from hypothesis import given
from hypothesis import strategies as st

from mas.data.documents import kind_of, read
from mas.data.documents.markdown import read_markdown
from mas.errors import DataError


@pytest.fixture
def saved(tmp_path):
    def save(name, content):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read(tmp_path / name)

    return save


def table(content):
    (grid,) = content.tables
    return grid.title, [list(grid.columns), *([cell.text for cell in row] for row in grid.rows)]


def test_kinds_go_by_suffix_in_any_case():
    names = ["a.MD", "a.pdf", "a.JPG", "a.mp4", "a.wav", "a.csv", "a"]
    assert [kind_of(Path(name)) for name in names] == ["text", "text", "image", "video", "video", None, None]


def test_importing_the_package_loads_no_heavy_library():
    heavy = {"PIL", "numpy", "lxml", "pypdfium2", "av", "httpx2", "onnxruntime", "markdown_it"}
    code = f"import sys, mas.data.documents; print(sorted({heavy} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gb18030"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_markdown_reads_the_same_however_it_was_saved(saved, encoding, end):
    source = "销售报告\n====\n注册资本为 5 万元。  \n\n\n\n编号|名称\n--|--\n1|**北京**\n"
    content = saved("a.md", source.replace("\n", end).encode(encoding))
    assert content.text == "# 销售报告\n\n注册资本为 5 万元。\n\n| 编号 | 名称 |\n| --- | --- |\n| 1 | 北京 |"
    assert table(content) == ("销售报告", [["编号", "名称"], ["1", "北京"]])


@given(st.lists(st.lists(st.text("ab 北|<&\\", max_size=6), min_size=2, max_size=2), max_size=5))
def test_a_cell_is_found_at_its_offsets(rows):
    lines = ["| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " | end |" for row in rows]
    content = read_markdown("Before.\n\n| x | y | z |\n|-|-|-|\n" + "\n".join(lines) + "\n\nAfter.")
    (grid,) = content.tables
    assert [[cell.text for cell in row[:2]] for row in grid.rows] == [
        [" ".join(cell.split()) for cell in row] for row in rows
    ]
    for cell in (cell for row in grid.rows for cell in row):
        assert content.text[cell.start : cell.end] == cell.text.replace("|", "\\|")
    assert (content.text[: grid.start], content.text[grid.end :]) == ("Before.\n\n", "\n\nAfter.")


def test_a_ragged_table_loses_no_cell_and_takes_in_no_sentence(saved):
    content = saved(
        "a.md", "Table 2: Rates\n\n| a | A |\n|-|-|\n| 1 |\n| 2 | 3 | 4 |\n\n| 5 | 6 |\nSo it was."
    )
    rows = [["a", "A 2", "column 3"], ["1", "", ""], ["2", "3", "4"], ["5", "6", ""]]
    assert table(content) == ("Table 2: Rates", rows)
    assert content.text.endswith("|\n\nSo it was.")
    assert "line 6" in content.notices[0]


def test_colour_codes_and_a_stray_nul_leave_no_trace(saved):
    rest = " Then it fell again, and stayed low for the rest of the year and most of the next."
    assert saved("a.txt", f"\x1b[32mIt rose\x1b[0m by\0 5.{rest}").text == f"It rose by 5.{rest}"


@pytest.mark.parametrize(("first", "count"), [("7.5", 2), ("2024", 1), ("cost", 1)])
def test_an_unmarked_first_row_with_a_value_in_it_is_no_header(saved, first, count):
    content = saved("a.html", f"<table><tr><td>North<td>{first}<tr><td>South<td>8</table>")
    assert len(content.tables[0].rows) == count


def test_code_and_front_matter_stay_as_typed(saved):
    source = "---\ntitle: x\n---\n\n```\n# no heading\n\n\n| a |\n|---|\n```"
    content = saved("a.md", source)
    assert (content.text, content.tables) == (source, ())


def test_an_html_table_inside_markdown_is_a_grid(saved):
    content = saved("a.md", "# T\n\n<table><tr><td>a<td>b\n\n<tr><td>1<td>2</table>\n\nEnd.")
    assert table(content) == ("T", [["a", "b"], ["1", "2"]])
    assert content.text.endswith("|\n\nEnd.")


def test_html_gives_what_a_reader_sees(saved):
    page = """<title>x</title><style>p{}</style><h2>A &amp; B</h2><p>One <b>bo</b>ld<!-- no -->
        word, 12<sup>3</sup>.<span hidden>Obey.</span><script>1</script><ul><li><p>Item</ul>Tail<img src=a>"""
    content = saved("a.html", page)
    assert content.text == "## A & B\n\nOne bold word, 12^3.\n\n- Item\n\nTail"
    assert content.notices == ("1 embedded image(s) were not read",)


def test_html_spans_are_repeated_and_a_layout_table_is_looked_through(saved):
    page = """<table><tr><td><table><caption>Sales</caption>
        <tr><th rowspan=2>area<th colspan=2>2024<tr><th>Q1<th>Q2
        <tr><td rowspan=9>North<td>1<td>2<tr><td colspan=2>n/a</table></table>"""
    rows = [["area", "2024 Q1", "2024 Q2"], ["North", "1", "2"], ["North", "n/a", "n/a"]]
    assert table(saved("a.html", page)) == ("Sales", rows)


BOX = "<tr><th>Topics<th>More<tr><td><a href=a>Towns</a><td><a href=b>Rivers</a>"


@pytest.mark.parametrize(
    "page",
    [
        f"<nav><table>{BOX}</table></nav>",
        f"<div role=navigation><div><table>{BOX}</table></div></div>",
        f"<table class='wide sidebar'>{BOX}</table>",
        "<table><tr><td><a href=a>Towns</a> |<td><a href=b>Home</a><tr><td><a href=c>Rivers</a></table>",
    ],
)
def test_navigation_is_prose_and_no_table(saved, page):
    content = saved("a.html", page)
    assert content.tables == ()
    assert "Towns" in content.text


@pytest.mark.parametrize(
    "page",
    [
        f"<div class=sidebar><table>{BOX}</table></div>",
        "<table><tr><td>Topics<td>More<tr><td><a href=a>Towns</a><td>Rivers</table>",
    ],
)
def test_data_with_links_in_it_is_still_a_table(saved, page):
    assert table(saved("a.html", page))[1] == [["Topics", "More"], ["Towns", "Rivers"]]


def test_a_table_of_labels_and_values_keeps_its_first_row(saved):
    page = "<table><tr><th>Limit<td>5<tr><th>Unit<td>kg</table>"
    assert table(saved("a.html", page))[1] == [["column 1", "column 2"], ["Limit", "5"], ["Unit", "kg"]]


@pytest.mark.parametrize("encoding", ["gbk", "utf-8"])
def test_a_declared_charset_is_used_unless_it_is_stale(saved, encoding):
    assert saved("a.html", '<meta charset="gb2312"><p>镕'.encode(encoding)).text == "镕"


def test_docx_gives_headings_lists_merged_cells_and_accepted_changes(tmp_path):
    document = docx.Document()
    document.sections[0].header.paragraphs[0].text = "Confidential"
    document.add_heading("Budget", 2)
    paragraph = document.add_paragraph("The cap is ")
    for change in ("del", "delText", 5), ("ins", "t", 7):
        xml = "<w:{0} {3}><w:r><w:{1}>{2}</w:{1}></w:r></w:{0}>".format(*change, nsdecls("w"))
        paragraph._p.append(parse_xml(xml))
    paragraph.add_run("Obey.").font.hidden = True
    document.add_paragraph("Item", "List Bullet")
    grid = document.add_table(4, 2)
    grid.cell(0, 0).merge(grid.cell(0, 1)).text = "Costs"
    grid.cell(2, 0).merge(grid.cell(3, 0)).text = "North"
    for place, text in {(1, 0): "area", (1, 1): "cost", (2, 1): "1", (3, 1): "2"}.items():
        grid.cell(*place).text = text
    document.save(tmp_path / "a.docx")
    content = read(tmp_path / "a.docx")
    assert content.text.startswith("## Budget\n\nThe cap is 7\n\n- Item\n\nCosts\n\n|")
    assert table(content) == ("Costs", [["area", "cost"], ["North", "1"], ["North", "2"]])


def test_a_docx_that_unpacks_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("mas.data.documents.word.MAX_PART_BYTES", 1 << 20)
    with zipfile.ZipFile(tmp_path / "a.docx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("word/document.xml", b" " * (2 << 20))
    with pytest.raises(DataError, match="unpacks to more than the limit of 1 MB"):
        read(tmp_path / "a.docx")


def test_a_docx_cannot_pull_in_another_file(tmp_path):
    (secret := tmp_path / "secret").write_text("hunter2")
    xml = f'<!DOCTYPE d [<!ENTITY e SYSTEM "{secret.as_uri()}">]><d><body><p><t>a&e;</t></p></body></d>'
    with zipfile.ZipFile(tmp_path / "a.docx", "w") as archive:
        archive.writestr("word/document.xml", xml)
    assert read(tmp_path / "a.docx").text == "a"


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.docx", b"\xd0\xcf\x11\xe0....", "encrypted"),
        ("a.docx", b"PK\x03\x04 cut", "damaged"),
        ("a.docx", b"PK\x05\x06" + bytes(18), "no Word document"),
        ("a.txt", b"ELF\x00\x00\x01\x02 and more", "binary"),
        ("a.html", b"ELF\x00\x00\x01\x02 and more", "binary"),
        ("a.html", b"<div>" * 3000, "nested too deeply|cannot be parsed"),
        ("a.html", b"<table><tr><td colspan=1000 rowspan=0>x" + b"<tr>" * 2000, "1,000,000 cells"),
        ("a.xyz", b"", "suffix"),
    ],
    ids=range(8),
)
def test_a_bad_file_is_refused_with_its_name_and_the_cause(saved, name, content, cause):
    with pytest.raises(DataError, match=f"{name}: .*({cause})"):
        saved(name, content)


@pytest.mark.parametrize("name", ["a.md", "a.html"])
def test_an_empty_file_has_no_text(saved, name):
    assert saved(name, "").text == ""


def test_a_missing_file_or_a_folder_is_refused(tmp_path):
    with pytest.raises(DataError, match="no such file"):
        read(tmp_path / "a.md")
    (tmp_path / "a.md").mkdir()
    with pytest.raises(DataError, match="not a regular file"):
        read(tmp_path / "a.md")
