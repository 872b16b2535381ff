import json
import re
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.browser import browser, page  # noqa: F401
from tests.graph.samples import mas, span, team_log, write

HOSTILE = '"]; <img src=x onerror=alert(1)></script> & |\\'


@pytest.fixture
def files(tmp_path):
    def trace(name, tool, **fields):
        chat = span("chat", 1, 2, "boss", "chat", name, **{"gen_ai.usage.input_tokens": 50})
        used = span(tool, 3, 4, "boss", "execute_tool", name, **{"input.value": f"for {name}"}) | fields
        return write(
            tmp_path / f"{name}.json",
            [span("boss", 0, 9, trace=name), chat, used, span("aide", 5, 6, "boss", trace=name)],
        )

    known = [trace("good", "dig"), trace("broken", "dig", status={"code": "ERROR", "message": "No spade."})]
    mas("graph", "infer", *known, "--out", "g.json")
    return [*known, trace("odd", HOSTILE.replace("/", ""))]


@pytest.fixture
def shown(page, files, tmp_path):  # noqa: F811
    assert mas("graph", "view", "g.json", *files).stdout == "g.html\n"
    page.goto((tmp_path / "g.html").as_uri())
    return page


def test_each_level_draws_its_own_nodes(shown):
    expect(shown.locator(".node")).to_have_count(5)
    shown.get_by_role("button", name="Agents", exact=True).click()
    expect(shown.locator(".node > title")).to_have_text(["aide", "boss"])
    shown.get_by_role("button", name="Agents and tools").click()
    expect(shown.locator(".node.call > title")).to_have_text(["chat", "dig"])


def test_the_agents_level_counts_visits_and_not_the_spans_in_them(shown):
    shown.get_by_role("button", name="Agents", exact=True).click()
    expect(node(shown, "boss")).to_contain_text("×2")
    expect(shown.locator(".legend")).to_contain_text("× visits")
    node(shown, "boss").click()
    expect(shown.locator(".figures")).to_contain_text(re.compile("2visits.*1 of 2had an error.*9 smean time"))


def test_colour_shows_failures_and_evidence_leads_to_the_failed_step(shown):
    shown.get_by_label("Colour by").select_option("tokens")
    expect(shown.locator('.node[aria-label="boss: chat"]')).to_contain_text("100")
    shown.get_by_label("Colour by").select_option("failures")
    dig = shown.locator('.node[aria-label="boss: dig"]')
    expect(dig).to_contain_text("50%")
    dig.click()
    shown.locator(".evidence", has_text="failed").click()
    expect(shown.locator("aside")).to_contain_text(
        re.compile(r"broken.json#/2.*No spade.*for broken", re.DOTALL)
    )


def test_an_overlay_shows_where_a_trace_departs_and_its_text_stays_text(shown):
    expect(shown.locator("aside .row", has_text="odd")).to_contain_text(re.compile(r"\d steps? unexplained"))
    expect(shown.locator(".node.foreign")).to_have_count(0)
    shown.get_by_label("Overlay").select_option(label="departs: odd")
    expect(shown.locator("aside .banner")).to_contain_text("Departs at step 3")
    expect(shown.locator(".node.foreign > title")).to_contain_text("<img src=x")
    expect(shown.locator(".node.faded > title")).to_have_text(["boss: dig"])
    expect(shown.locator("img")).to_have_count(0)


def opened(page, *files):  # noqa: F811
    assert mas("graph", "view", "g.json", *files).exit_code == 0
    page.goto(Path("g.html").absolute().as_uri())
    page.locator(".node").first.wait_for()
    return page


def node(page, label):  # noqa: F811
    return page.locator(f'.node[aria-label="{label}"]')


def test_evidence_follows_a_trace_s_content_and_not_its_path(page, files):  # noqa: F811
    moved = shutil.move(files[1], "moved.json")
    write(files[1], Path(moved).read_text().replace("No spade", "Another run"))
    node(opened(page, files[1]), "boss: dig").click()
    expect(page.locator("aside .row", has_text="not in this page")).to_have_count(2)
    node(opened(page, files[1], moved), "boss: dig").click()
    page.locator(".evidence").click()
    expect(page.locator("aside")).to_contain_text("No spade")


def test_a_graph_of_format_1_opens_its_evidence_and_says_that_it_counts_steps(page):  # noqa: F811
    for name in ("graph", "trace"):
        shutil.copy(Path(__file__).with_name("data") / f"format-1-{name}.json", ".")
    for _ in range(2):
        assert mas("graph", "check", "format-1-graph.json", "format-1-trace.json").exit_code == 0
        mas(
            "graph",
            "infer",
            "format-1-trace.json",
            "--from",
            "format-1-graph.json",
            "--out",
            "format-1-graph.json",
        )
    shutil.copy(Path(__file__).with_name("data") / "format-1-graph.json", "g.json")
    opened(page, "format-1-trace.json").get_by_role("button", name="Agents", exact=True).click()
    node(page, "boss").click()
    expect(page.locator(".figures")).to_contain_text("3steps")
    page.locator(".evidence").click()
    expect(page.locator("aside h1")).to_have_text("1. boss")


def test_the_address_keeps_the_view_through_a_reload_and_back(shown):
    shown.get_by_label("Colour by").select_option("failures")
    shown.get_by_role("button", name="Agents and tools").click()
    node(shown, "dig").click()
    shown.locator(".evidence", has_text="failed").click()
    expect(shown.locator("aside")).to_contain_text("No spade")
    shown.reload()
    expect(shown.locator("aside")).to_contain_text("No spade")
    expect(shown.get_by_label("Overlay")).to_have_value("1")
    expect(node(shown, "dig")).to_contain_text("50%")
    shown.go_back()
    expect(shown.locator("aside h1")).to_have_text("boss: dig")
    shown.goto(f"{shown.url.partition('#')[0]}#trace=gone&level=toString&colour=x&item=[")
    expect(shown.locator("aside")).to_contain_text("not in this page")


def test_the_keys_reach_each_state_and_the_panel_and_keep_their_place(shown):
    shown.set_viewport_size({"width": 1440, "height": 260})
    shown.get_by_role("button", name="Theme").focus()
    for key in ("Tab", "ArrowDown", "ArrowDown", "Enter"):
        shown.keyboard.press(key)
    expect(shown.locator("aside h1")).to_have_text("boss: chat")
    expect(node(shown, "boss: chat")).to_be_focused()
    for key in (*["Tab"] * 4, "End"):
        shown.keyboard.press(key)
    expect(shown.locator("aside")).to_be_focused()
    expect(shown.locator("aside .row").last).to_be_in_viewport()
    shown.locator(".evidence").first.press("Enter")
    expect(shown.locator("aside h1")).to_have_text("2. boss: chat")
    expect(shown.locator("aside")).to_be_focused()
    shown.get_by_role("button", name="Next step").focus()
    for title in ("3. boss: dig", "4. aide"):
        shown.keyboard.press("Enter")
        expect(shown.locator("aside h1")).to_have_text(title)


LONG = "an.uncommonly.long.name.for.a.tool.that.searches"
ALIKE = [f"tool.search.wikipedia.{end}" for end in ("start", "finish", "success")]
ALIKE += [f"{LONG}.{middle}.{LONG}.{end}" for middle in ("news", "maps") for end in ("start", "finish")]
ALIKE += ["検索" * 20, "W" * 40]


@pytest.fixture
def wide(page):  # noqa: F811
    """Thirty tools side by side."""
    tools = [span(name, 1, 2, "boss", "execute_tool") for name in (*ALIKE, *(f"t{n}" for n in range(21)))]
    write(Path("wide.json"), [span("boss", 0, 9, trace="t"), *tools])
    mas("graph", "infer", "wide.json", "--out", "g.json")
    return page


@pytest.mark.parametrize("width", [390, 1440])
def test_a_wide_graph_opens_legibly_at_its_start_and_zooms_in_place(wide, width):
    wide.set_viewport_size({"width": width, "height": 844})
    start = node(opened(wide, "wide.json"), "Start")
    assert start.locator("text").evaluate("text => text.getScreenCTM().a * 12.5") >= 11
    expect(start).to_be_in_viewport(ratio=1)
    expect(wide.locator(".sight")).to_have_text(re.compile(r"^\d of 32 in view$"))
    wide.get_by_role("button", name="Fit").click()
    expect(wide.locator(".sight")).to_be_empty()
    expect(node(wide, "boss: t20")).to_be_in_viewport()
    for _ in range(8):
        wide.get_by_role("button", name="Zoom in").click()
    expect(node(wide, "boss")).to_be_in_viewport(ratio=1)


def test_long_names_stay_in_their_boxes_and_apart(wide):
    opened(wide)
    for level in ("States", "Agents and tools"):
        wide.get_by_role("button", name=level).click()
        labels = wide.locator(".node text:not(.under)").all_text_contents()
        assert len(set(labels)) == len(labels) > 30
        assert level != "States" or set(ALIKE[:3]) < set(labels)
        widths = wide.locator(".node text").evaluate_all("texts => texts.map((text) => text.getBBox().width)")
        assert max(widths) < 152


def test_a_phone_shows_every_control_and_what_is_chosen_without_scrolling(wide):
    wide.set_viewport_size({"width": 390, "height": 844})
    opened(wide, "wide.json").get_by_label("Overlay").select_option(index=1)
    wide.locator("aside .row", has_text="t20").click()
    for part in (
        *wide.locator(".bar :is(button, select), .foot button, aside h1").all(),
        node(wide, "boss: t20"),
    ):
        expect(part).to_be_in_viewport(ratio=0.99)
    drawing, controls = (wide.locator(part).bounding_box() for part in (".scroller", ".zoom"))
    assert controls["y"] >= drawing["y"] + drawing["height"]  # or they could hide the chosen box
    assert wide.evaluate("[document.documentElement.scrollWidth, document.documentElement.scrollHeight]") == [
        390,
        844,
    ]


def test_exports_mark_returns_and_keep_names_inside_their_labels(tmp_path):
    mas("graph", "infer", write(tmp_path / "log.json", team_log("a", HOSTILE, "a", "a")), "--out", "g.json")
    mermaid = mas("graph", "view", "g.json", "--format", "mermaid").stdout
    assert mermaid.count("-.->") == 2
    assert all(line.count('"') == 2 and "<" not in line for line in mermaid.splitlines()[1:])
    mas("graph", "view", "g.json", "--out", "g.dot")
    unquoted = re.sub(r'"(\\.|[^"\\])*"', "", (tmp_path / "g.dot").read_text())
    assert (unquoted.count("->"), unquoted.count("dashed"), "img" in unquoted) == (4, 2, False)
    flow = json.loads(mas("graph", "view", "g.json", "--format", "react-flow").stdout)
    rows = {node["id"]: node["position"]["y"] for node in flow["nodes"]}
    assert HOSTILE in {node["data"]["label"] for node in flow["nodes"]}
    assert all(
        (rows[e["source"]] < rows[e["target"]]) == (e["data"]["shape"] == "forward") for e in flow["edges"]
    )


def test_an_export_never_replaces_its_graph(files):
    assert mas("graph", "view", "g.json", "--out", "g.json").exit_code == 2
