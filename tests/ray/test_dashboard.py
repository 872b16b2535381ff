"""Ray's own dashboard, in a browser, while analysts wait. MAS_SCREENSHOT names a file for a picture of it."""

import os
import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.browser import browser  # noqa: F401
from tests.ray.watching import Gate, started
from tests.scripted import TEAM, Always, Scripted, write_task
from tests.serving import serving

pytestmark = pytest.mark.cluster
PATIENCE = 90_000


def test_each_analysts_task_wait_and_inbox_are_shown(browser, tmp_path):  # noqa: F811
    for number in range(1, 5):
        write_task(tmp_path / f"tasks/task_{number}")
    gate = Gate()
    model = Scripted(TEAM, executor=[None, Always(gate)], result_critic=gate)
    with (
        serving(model) as url,
        started("run", tmp_path / "tasks", "--out", tmp_path / "out", "--base-url", url) as process,
    ):
        gate.wait(process)
        said = re.fullmatch(r"Ray dashboard: (\S+) .* in (\S+)\)\n", process.stderr.readline())
        page = browser.new_page(viewport={"width": 1500, "height": 3000})
        page.set_default_timeout(PATIENCE)
        page.goto(f"{said[1]}/#/cluster")
        page.get_by_role("dialog").locator("input").fill(Path(said[2]).read_text())
        page.get_by_role("dialog").get_by_role("button", name="Submit").click()

        def shown(pattern):
            expect(found := page.get_by_text(re.compile(pattern)).first).to_be_visible(timeout=PATIENCE)
            return found

        executor = shown(
            r"^ray::executor: task_\d Assignment waits for the model \| inbox 3 \| 2 more in progress$"
        )
        critic = shown(r"^ray::result_critic: task_\d \w+ waits for the model \| inbox 1$")
        for role in ("coordinator", "planner"):  # one has had turns, and one has not
            shown(f"^ray::{role}: idle$")
        if file := os.environ.get("MAS_SCREENSHOT"):
            top, bottom = (row.bounding_box()["y"] for row in (executor, critic))
            page.screenshot(
                path=file, clip={"x": 150, "y": top - 30, "width": 715, "height": bottom - top + 115}
            )

        page.goto(f"{said[1]}/#/actors")
        page.get_by_label("Name", exact=True).fill("executor")  # the list has several pages
        page.get_by_role("row").filter(has_text="executor").get_by_role("link").first.click()
        page.get_by_role("tab", name="stderr").click()
        shown(r"now: task_\d Assignment waits for the model")
        gate.opened.set()
        assert process.wait(200) == 0
