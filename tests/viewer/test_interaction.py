"""The page by keyboard, on a phone, and while its run goes on."""
# ruff: noqa: F811

import re
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.browser import browser, page  # noqa: F401
from tests.viewer.pages import PHONE, overflowing, press, show
from tests.viewer.serving import following

MONTH = '"more than a month"'


class Growing:
    """The eventful run, written again line by line."""

    def __init__(self, whole, path):
        self.whole, self.path = whole, path
        shutil.copytree(whole / "blobs", path / "blobs")
        self.write("run.jsonl", 1)
        self.grow("task_1", None)
        self.grow("task_2", 8)

    def write(self, name, lines):
        (self.path / name).parent.mkdir(exist_ok=True)
        (self.path / "next").write_bytes(b"".join((self.whole / name).read_bytes().splitlines(True)[:lines]))
        (self.path / "next").replace(self.path / name)

    def grow(self, task, lines):
        self.write(f"{task}/journal.jsonl", lines)


@pytest.fixture
def live(page, eventful, tmp_path):
    run = Growing(eventful, tmp_path / "run")
    with following(run.path) as server:
        page.goto(server.url)
        yield run
        page.goto("about:blank")


def test_an_update_waits_for_a_click_that_has_begun(page, live):
    page.hover(".filter >> text=running")
    page.mouse.down()
    live.grow("task_3", 8)
    page.wait_for_selector(".bar >> text=paused")
    page.mouse.up()
    expect(page.locator(".tasks tbody a")).to_have_text(["task_2", "task_3"])

    page.click("td >> text=task_2")
    page.wait_for_selector(".step")
    page.wait_for_selector(".bar >> text=live")
    page.hover(".bar nav a")
    page.mouse.down()
    live.grow("task_2", 20)
    page.wait_for_selector(".bar >> text=paused")
    page.mouse.up()
    expect(page.locator(".tasks")).to_be_visible()


def test_an_update_keeps_the_focus_the_open_sections_and_the_step_that_is_being_read(page, live):
    page.locator("td a", has_text="task_2").focus()
    live.grow("task_3", 8)
    page.wait_for_selector(".filter >> text=running 2")
    press(page, "Enter")
    page.click(".step-body summary >> text=Journal record")
    step = page.inner_text(".inspector h2")
    page.click("text=The journal's header")
    drawn = page.locator(".step").count()
    live.grow("task_2", 40)
    page.wait_for_selector(f".step >> nth={drawn + 5}")
    assert page.inner_text(".inspector h2") == step
    for summary in ("Journal record", "The journal's header"):
        assert page.locator("details[open] > summary", has_text=summary).count() == 1
    assert page.inner_text(":focus") == "The journal's header"


def test_a_search_follows_the_journals_and_a_filter_outlasts_its_last_task(page, live):
    page.click(".filter >> text=running")
    page.fill("input", MONTH)
    press(page, "Enter")
    expect(page.get_by_role("status")).to_have_text("0 of 3")
    live.grow("task_2", None)
    page.wait_for_selector('.filter[aria-pressed="true"] >> text=running 0')
    page.click(".filter >> text=all")
    expect(page.get_by_role("status")).to_have_text("1 of 3")


def test_a_search_within_a_task_counts_the_steps_that_arrive(page, live):
    page.click("td >> text=task_2")
    page.wait_for_selector(".step")
    page.fill("input", MONTH)
    expect(page.get_by_role("status")).to_have_text("0 steps")
    live.grow("task_2", None)
    expect(page.get_by_role("status")).to_have_text(re.compile(r"[1-9]\d* steps$"))


def test_quotes_ask_for_a_phrase_and_a_search_survives_a_reload(page, eventful, tmp_path):
    show(page, eventful, tmp_path)
    tasks = page.locator(".tasks tbody a")
    for query, found in [
        ("“are overdue”", 1),
        ("'are overdue'", 1),
        ('"overdue are"', 0),
        ("overdue are", 1),
    ]:
        page.fill("input", query)
        assert tasks.count() == found, query
    page.fill("input", MONTH)
    press(page, "Enter")
    tasks.click()
    expect(page.locator(".inspector")).to_contain_text("Open for more than a month.")
    page.reload()
    page.go_back()
    expect(tasks).to_have_text(["task_2"])


def test_keys_scroll_the_step_reach_its_memory_and_keep_the_focus(page, eventful, tmp_path):
    page.set_viewport_size({"width": 1440, "height": 600})
    show(page, eventful, tmp_path, "task=task_2&q=RunSql month")
    press(page, "Escape")
    body = page.locator(".step-body")
    body.evaluate("body => body.scrollTo(0, 0)")
    press(page, "PageDown")
    assert body.evaluate("body => body.scrollTop") > 300

    page.locator("button", has_text="Keys").focus()
    press(page, "Tab", "Enter", "Tab", "Tab", "Tab", "Enter")
    expect(page.get_by_label("Memory")).to_be_focused()
    expect(page.get_by_label("Memory")).to_be_in_viewport()
    press(page, "1")
    expect(page.get_by_label("Received")).to_be_focused()
    press(page, "Tab", "Enter")  # the link to its cause
    expect(page.locator(".inspector :focus")).to_have_count(1)

    page.get_by_label("Next step").focus()
    press(page, "End", "k", "k", "Enter", "Enter", "Enter")
    steps = page.locator(".step").count()
    assert f"Step {steps} of {steps}" in page.inner_text(".inspector")
    expect(page.get_by_label("Next step")).to_be_focused()


def test_on_a_phone_a_step_chosen_by_a_tap_a_link_or_a_search_is_in_sight(page, eventful, tmp_path):
    page.set_viewport_size(PHONE)
    show(page, eventful, tmp_path, "task=task_2")
    for choose in (
        page.locator(".step").nth(2).click,
        page.locator('[aria-label="Decisions"] a').first.click,
        lambda: page.fill("input", "month"),
    ):
        choose()
        expect(page.locator(".inspector h2")).to_be_in_viewport(ratio=1)
        page.get_by_label("Close the step").click()
        expect(page.locator(".inspector")).to_be_hidden()


def test_on_a_phone_nothing_is_cut_off_or_wider_than_the_screen(page, eventful, tmp_path):
    page.set_viewport_size(PHONE)
    show(page, eventful, tmp_path)
    expect(page.locator(".tasks .badge").first).to_be_in_viewport(ratio=1)
    assert overflowing(page) == []
    show(page, eventful, tmp_path, "task=task_2&q=invoices")
    for crumb in page.locator(".bar nav > :is(a, b)").all():
        expect(crumb).to_be_in_viewport(ratio=1)
        assert crumb.evaluate("crumb => crumb.scrollWidth <= crumb.clientWidth")
    assert overflowing(page) == []


def test_on_a_phone_a_long_question_is_whole_and_leaves_the_answer_in_sight(page, tmp_path):
    page.set_viewport_size(PHONE)
    show(page, Path(__file__).parents[2] / "examples/report", tmp_path, "task=task_1.2")
    assert page.locator("main h1").evaluate("title => title.scrollHeight <= title.clientHeight")
    expect(page.locator(".answer tbody tr").first).to_be_in_viewport(ratio=0.1)
