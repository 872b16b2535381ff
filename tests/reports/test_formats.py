import json
import zipfile
from dataclasses import replace

import click
import lxml.html
import openpyxl
import pytest
from markdown_it import MarkdownIt

import mas
from mas.cli.report_text import report_lines
from mas.reports.markdown import escaped
from mas.reports.writing import REPORT_SUFFIXES, report_html, write_report
from tests.reports.conftest import BY_DAY, BY_SHOP, SHOPS

FINDING = f"{SHOPS[2]} sold 500, and {SHOPS[1]} sold 350.".replace("\x1b", "\\x1b")


def test_every_figure_of_the_page_links_to_the_cell_that_holds_it(filled):
    page = lxml.html.fromstring(report_html(filled))
    cells = {a.text: page.get_element_by_id(a.get("href")[1:]) for a in page.xpath("//a[@class='figure']")}
    assert float(cells["47.6%"].get("data-value")) == pytest.approx(500 / 1050)
    assert all(cell.text.replace(",", "") == text.replace(",", "") for text, cell in cells.items())
    assert cells["156"].getparent()[0].text == "140"  # far beyond the rows that a table lists
    assert cells["156"].xpath("ancestor::details//code")[0].text == BY_DAY
    assert [h.text for h in page.iter("h2")][:3] == ["Conclusion", "Findings", "Also checked"]
    assert page.find(".//del").getnext().text == "No longer supported: the peak has moved"
    assert FINDING in page.text_content()
    assert (len(page.findall(".//script")), page.xpath("//img | //*[@src]")) == (1, [])


def test_markdown_keeps_text_as_text_and_its_charts_beside_it(filled, tmp_path):
    write_report(filled, tmp_path / "my report.md")
    page = lxml.html.fromstring(
        MarkdownIt("commonmark")
        .enable(["table", "strikethrough"])
        .render((tmp_path / "my report.md").read_text())
    )
    assert page.find("h1").text == filled.report.title
    assert FINDING in page.text_content()
    assert {a.get("href") for a in page.iter("a")} == {"#table-1", "#table-3", "#table-4"}
    assert [img.get("src") for img in page.iter("img")] == [
        f"my%20report-charts/finding-{n}.png" for n in (1, 2)
    ]
    assert (tmp_path / "my report-charts/finding-2.png").read_bytes().startswith(b"\x89PNG")
    assert page.find(".//pre/code").text == BY_SHOP + "\n"
    assert {len(row) for row in page.find("table").iter("tr")} == {4}


def test_a_workbook_has_numbers_charts_and_no_formula(filled, tmp_path):
    write_report(filled, tmp_path / "r.xlsx")
    book = openpyxl.load_workbook(tmp_path / "r.xlsx")
    assert book.sheetnames == ["Summary", "Finding 1", "Finding 2", "Checked", "Chart data"]
    cells = [cell for sheet in book for row in sheet.iter_rows() for cell in row if cell.value is not None]
    assert {cell.data_type for cell in cells} == {"s", "n", "d"}
    assert {"=1+1", "=A1", FINDING, filled.report.title} <= {cell.value for cell in cells}
    cited = [
        c for row in book["Finding 1"].iter_rows() for c in row if c.data_type == "n" and c.font.b and c.value
    ]
    assert [(c.value, c.number_format) for c in cited[:2]] == [
        (500, "#,##0"),
        (pytest.approx(500 / 1050), "#,##0.0%"),
    ]
    chart = zipfile.ZipFile(tmp_path / "r.xlsx").read("xl/charts/chart1.xml").decode()
    assert "<c:v>500</c:v>" in chart
    assert "<c:f>A1</c:f>" not in chart


@pytest.mark.parametrize("reachable", [True, False])
def test_a_notebook_runs_and_gives_the_recorded_tables(filled, tmp_path, reachable):
    write_report(filled if reachable else replace(filled, data=""), tmp_path / "r.ipynb")
    cells = json.loads((tmp_path / "r.ipynb").read_text())["cells"]
    code, names = [cell["source"] for cell in cells if cell["cell_type"] == "code"], {}
    for source in code:
        exec(source, names)
    assert sum("mas.query" in source for source in code) == (4 if reachable else 0)
    assert sum(".chart(" in source for source in code) == 2
    assert names["table_1"].frame[["shop", "sold"]].values.tolist() == [
        [SHOPS[2], 500],
        [SHOPS[1], 350],
        [SHOPS[0], 200],
    ]
    assert names["table_2"].frame["total"].tolist() == [1050]


def test_the_terminal_gets_the_conclusion_first_and_no_control_character(filled):
    text = click.unstyle("\n".join(report_lines(filled)))
    assert text.index("The first shop sells 47.6%. [1]") < text.index("1. One shop leads")
    assert "\\x1b[2J" in text
    assert "Weakened: Only 1,050 were sold." in text
    assert "No longer supported: the peak has moved" in text


@pytest.mark.parametrize("suffix", REPORT_SUFFIXES)
def test_a_report_without_findings_says_so_and_is_the_same_each_time(filled, tmp_path, suffix):
    empty = replace(filled, report=filled.report.model_copy(update={"conclusion": (), "findings": ()}))
    first, second = tmp_path / f"a{suffix}", tmp_path / f"b{suffix}"
    write_report(empty, first)
    write_report(empty, second)
    assert first.read_bytes() == second.read_bytes()
    words = zipfile.ZipFile(first).read("xl/sharedStrings.xml") if suffix == ".xlsx" else first.read_bytes()
    assert b"Nothing that was checked stood out." in words


def test_an_unknown_suffix_is_refused_with_the_choices(filled, tmp_path):
    with pytest.raises(mas.ConfigError, match=r"\.html, \.md"):
        write_report(filled, tmp_path / "r.pdf")


@pytest.mark.parametrize(
    "text", ["- a", " + a", "---", "2024. A year", "1) a", "# a", "a_b_ *c*", "&amp; <b>", "-5.2"]
)
def test_a_line_of_markdown_is_a_paragraph_of_the_same_text(text):
    paragraph = lxml.html.fromstring(MarkdownIt().render(escaped(text)))
    assert (paragraph.tag, len(paragraph), paragraph.text) == ("p", 0, text.strip())
