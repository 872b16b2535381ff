from playwright.sync_api import expect

from mas.reports.writing import write_report
from tests.browser import browser, page  # noqa: F401


def test_one_click_on_a_figure_shows_its_cell_and_query_on_a_phone(filled, page, tmp_path):  # noqa: F811
    write_report(filled, tmp_path / "r.html")
    page.set_viewport_size({"width": 375, "height": 700})
    page.goto((tmp_path / "r.html").as_uri())
    page.get_by_role("link", name="156", exact=True).click()
    panel = page.get_by_role("dialog")
    expect(panel).to_contain_text("Table 4, row 140, column sold")
    expect(panel.locator("td.traced")).to_have_text("156")
    expect(panel.locator("td.traced")).to_be_in_viewport()
    expect(panel.locator("pre")).to_contain_text("GROUP BY day")
    page.keyboard.press("Escape")
    expect(panel).to_be_hidden()
    assert page.evaluate("document.documentElement.scrollWidth") == 375
