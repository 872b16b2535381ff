"""Opening a run's page in the browser, and reading it."""

from functools import cache

from mas.reports.viewer_charts import draw
from mas.traces.viewer.render import render

PHONE = {"width": 390, "height": 844}


@cache
def _html(run):
    return render(run, draw=draw).html


def show(page, run, tmp_path, fragment=""):
    """A run is rendered once, so it must not change after it was first shown."""
    file = tmp_path / f"{run.name}.html"
    file.write_bytes(_html(run))
    page.goto(f"{file.as_uri()}#{fragment}")
    page.wait_for_selector("main h1")


def text(page, label):
    return page.locator(f'[aria-label="{label}"]').inner_text()


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def overflowing(page):
    """The boxes whose content is wider than they are."""
    return page.locator("html, .stage, .story, .tasks, .step-body").evaluate_all(
        "boxes => boxes.filter(box => box.scrollWidth > box.clientWidth).map(box => box.className)"
    )
