"""The page in a real browser."""
# ruff: noqa: F811

import asyncio
import base64
import json
import tarfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from playwright.sync_api import expect

from mas.journal import records as r
from mas.runs.folder import RunFolder
from tests.browser import browser, off_thread, page  # noqa: F401
from tests.scripted import RIGHT, Scripted, plain_records, solve, submit
from tests.viewer.eventful import HASTY, OVERDUE, RULE
from tests.viewer.pages import PHONE, overflowing, press, show, text
from tests.viewer.serving import following
from tests.viewer.varied import TAUGHT

MARKUP = "</script><img src=x onerror=document.title=1><b>x</b><!--"
PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
# Shows each step in turn, with everything in it opened, and returns what each one says.
EVERY_STEP = """() => {
    const open = (root) => {
        for (let closed; (closed = root.querySelectorAll("details:not([open])")).length; )
            for (const details of closed) setOpen(details, true, false);
        if (root.querySelector("img[onerror]")) throw new Error("text became markup");
        return root.textContent;
    };
    const said = [...document.querySelectorAll(".step")].map((mark) => {
        mark.dispatchEvent(new Event("click"));
        const text = open(document.querySelector(".inspector"));
        document.querySelector(".step-body").replaceChildren(); // so that it is never laid out
        return text;
    });
    open(document.querySelector(".story"));
    document.querySelector(".story").hidden = true;
    return said;
}"""


def test_the_overview_is_filtered_sorted_and_searched_and_leads_to_a_task(page, eventful, tmp_path):
    show(page, eventful, tmp_path)
    tasks = page.locator(".tasks tbody a")
    trace = json.loads((eventful / "task_2" / "trace.json").read_bytes())
    line = page.locator(".tasks tbody tr").nth(1).inner_text()
    tokens = trace["usage"]["prompt_tokens"] + trace["usage"]["completion_tokens"]
    for fact in (
        "approved",
        "1 replan · 1 retry",
        f"{trace['team_confidence']['overall']:.2f}",
        f"{tokens:,}",
    ):
        assert fact in line

    summary = json.loads((eventful / "summary.json").read_bytes())["tasks"]
    calls = {task: seen["usage"]["model_calls"] for task, seen in summary.items()}
    page.click("th >> text=Calls")
    assert tasks.all_inner_texts() == sorted(calls, key=lambda task: -calls[task])
    page.click(".filter >> text=approved")
    assert tasks.all_inner_texts() == ["task_2", "task_1"]
    page.fill("input", "more than a month")  # only in a reply of the model
    assert tasks.count() == 0
    press(page, "Enter")
    expect(tasks).to_have_text(["task_2"])
    press(page, "j", "Enter")
    expect(page.locator(".inspector")).to_contain_text("Open for more than a month.")
    press(page, "Escape", "Escape")
    expect(tasks).to_have_count(2)


def test_a_task_shows_its_answer_its_evidence_and_any_linked_turn(page, eventful, tmp_path):
    messages = json.loads((eventful / "task_2" / "trace.json").read_bytes())["messages"]
    retry = next(message for message in messages if message["type"] == "Retry")
    show(page, eventful, tmp_path, f"task=task_2&turn={retry['id']}")
    assert page.locator(".single b").inner_text() == "5"
    assert OVERDUE in text(page, "Answer")
    assert RULE in text(page, "Brief")
    assert RULE in text(page, "Rules")
    assert "Write-off" not in text(page, "Brief")
    assert "open invoices that are past the limit" in text(page, "Plan")
    assert "8 of 8 passed" in text(page, "Checks")
    assert "The limit is 45 days" in text(page, "Objections")
    decisions = page.locator('[aria-label="Decisions"] .badge').all_inner_texts()
    assert decisions == ["activate", "replan", "proceed", "retry", "approve"]
    assert page.locator(".curve").count() == len(messages)

    assert retry["routing_reason"] in text(page, "Received")
    for fact in ("It was sent back", "The rule says 45 days, not 30.", "RunSql", "overdue_invoices\n5"):
        assert fact in text(page, "Work")


def test_an_answer_without_a_plan_leads_with_its_caveats_and_has_its_rules_beside_the_query(
    page, varied, tmp_path
):
    show(page, varied / "overdue", tmp_path, "task=task_1")
    assert "2; 3 if disputed invoices count" in text(page, "Caveats")
    assert "Ages are as of the day" in text(page, "Caveats")
    assert "overdue = 2" not in text(page, "Answer")
    rules = text(page, "Rules")
    assert "Overdue: An invoice is overdue when its status is 'open'" in rules
    assert page.locator('[aria-label="Rules"] .chips code').all_inner_texts() == [
        "status",
        "age_days",
        "'open'",
        "45",
    ]
    assert TAUGHT in rules
    assert TAUGHT not in text(page, "Caveats")
    assert "Write-off" not in rules
    assert "not cited" not in page.inner_text("main")
    caveats, query, beside = (
        page.get_by_label(name, exact=True).bounding_box() for name in ("Caveats", "Query", "Rules")
    )
    assert caveats["y"] < query["y"] == beside["y"] < 600

    page.click("text=2 other rules")
    expect(page.get_by_label("Rules")).to_contain_text(
        "Interest: amount * 0.02 * age_days, by the current terms."
    )


def test_the_budget_the_decider_tool_calls_and_costs_are_put_in_words(page, varied, tmp_path):
    show(page, varied / "overdue", tmp_path, "task=task_1")
    assert "Left to spend: 59 model calls" in text(page, "Work")
    assert "exhausted" not in text(page, "Work")
    for label in ("Selected step", "Decisions"):
        assert "By the coordinator, without the model, at the final checkpoint" in text(page, label)
    assert "executor\t1\t960\t$0.0123" in text(page, "Cost")
    press(page, "m")
    for fact in ("900 in · 60 out · $0.0123", "calls the tool submit", "\nFROM invoices\n"):
        assert fact in page.locator('[aria-label="Work"] .panel').first.inner_text()
    press(page, "/", *"checkdata")
    assert "No defect was found." in text(page, "Work")


def test_an_investigation_leads_with_its_report_and_is_a_tree_of_its_child_tasks(page, varied, tmp_path):
    stored = json.loads((varied / "report" / "task_1" / "report.json").read_bytes())
    show(page, varied / "report", tmp_path)
    page.click("th >> text=Task")  # backwards, and still under their parent
    assert page.locator(".tasks tbody a").all_inner_texts() == ["task_1", "task_1.2", "task_1.1"]
    assert page.locator(".tasks .child").count() == 2
    page.click("td >> text=Why did")
    expect(page.locator(".story .card").first).to_contain_text(stored["conclusion"][0]["text"])
    assert stored["findings"][0]["text"] in text(page, "Findings")
    assert page.locator(".finding img").evaluate("img => img.decode().then(() => img.naturalWidth)") > 500
    usage = json.loads((varied / "report" / "summary.json").read_bytes())["usage"]
    assert f"{usage['model_calls']} model calls" in page.inner_text("h1 + .toolbar")
    assert page.locator(".tree a").all_inner_texts() == ["task_1.1", "task_1.2"]
    page.click(".finding >> text=task_1.1")
    expect(page.locator("h1")).to_have_text("Total amount by region?")
    page.click(".bar >> text='task_1'")
    expect(page.get_by_label("Conclusion")).to_be_visible()


def test_a_rerun_shows_what_changed_and_strikes_out_what_no_longer_holds(page, varied, tmp_path):
    show(page, varied / "chart-again", tmp_path)
    page.click(".question .badge >> text=changed")
    expect(page.locator(".answer img")).to_be_visible()
    assert "its query has no condition on region" in text(page, "Caveats")
    changed = " ".join(text(page, "What changed").split())
    for fact in ("North 200 → 250 +25%", "added West 55", "removed East 70", "invoices.csv", "6 → 7 rows"):
        assert fact in changed
    show(page, varied / "report-again", tmp_path, "task=task_1")
    assert page.locator('[aria-label="Conclusion"] s').count() == 1
    assert "Where it had South, the table now has North." in text(page, "Conclusion")
    findings = text(page, "Findings")
    assert "Since it was written: 1 row changed" in findings
    assert "found by code" not in findings  # a child task of the first run found it
    stored = json.loads((varied / "report-again" / "task_1" / "trace.json").read_bytes())["report"]
    assert f": {sum(bool(f['unsupported']) for f in stored['checked'])} no longer supported" in findings
    page.set_viewport_size(PHONE)
    assert overflowing(page) == []
    page.click(".bar >> text=report-again")
    expect(page.locator(".heading")).to_contain_text("no model")


def test_a_check_that_a_rerun_struck_out_is_not_marked_as_passed(page, varied, tmp_path):
    show(page, varied / "report-again", tmp_path, "task=task_1")
    evidence = {"pieces": ["It holds."], "rows": [], "result": {"rows": 0}}
    checks = [evidence | {"outcome": "held", "unsupported": why} for why in (None, "A row has gone.")]
    badges = page.evaluate(
        "finding => [...showFinding(finding).querySelectorAll('.badge')].map((badge) => badge.outerHTML)",
        evidence | {"id": "F1", "title": "Sales fell", "caveats": [], "challenges": checks},
    )
    assert badges == [
        '<span class="badge good">checked</span>',
        '<span class="badge plain">out of date</span>',
    ]


def test_every_step_of_old_runs_and_of_the_newer_analysts_is_shown_in_a_known_form(page, varied, tmp_path):
    with tarfile.open(Path(__file__).parents[1] / "format1" / "stored.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    for run, lead in [(tmp_path / "finished", "Answer"), (varied / "report-again", "Conclusion")]:
        show(page, run, tmp_path, "task=task_1")
        assert page.locator(".story .card").first.get_attribute("aria-label") == lead
        assert page.get_by_role("alert").count() == 0
        assert len(set(page.evaluate(EVERY_STEP))) == page.locator(".step").count()


def test_memory_is_shown_as_it_was_at_that_turn(page, eventful, tmp_path):
    turns = [t for t in plain_records(eventful, "task_2") if t["kind"] == "turn"]
    own = [turn["turn"] for turn in turns if (turn["agent"], turn["thread"]) == ("executor", "attempt-1")]
    show(page, eventful, tmp_path, f"task=task_2&turn={own[1]}&q=age_days")  # a review, before the retry
    assert HASTY in text(page, "Memory")
    assert OVERDUE not in text(page, "Memory")
    page.click(f'.step[data-id="{own[-1]}"]')
    assert OVERDUE in text(page, "Memory")


def test_the_keyboard_steps_searches_and_changes_task_and_theme(page, eventful, tmp_path):
    show(page, eventful, tmp_path, "task=task_2")
    inspector = page.locator(".inspector")
    for keys, shown in [
        ([], "Decided: approve."),
        (["Home", "ArrowRight", "j", "j", "k"], "Step 3 of"),
        (["c"], "every task starts with the coordinator"),
        (["J"], "LoadCatalog"),
        (["d", "d", "x"], "Decided: replan."),
        (["/", *"month", "Enter"], "Open for more than a month."),
    ]:
        press(page, *keys)
        assert shown in inspector.inner_text()
    assert page.get_by_role("status").inner_text().startswith("2 of ")
    assert page.locator(".step.dim").count() > page.locator(".step:not(.dim)").count()
    assert page.evaluate("CSS.highlights.get('found').size") > 0

    colour = "getComputedStyle(document.body).backgroundColor"
    light = page.evaluate(colour)
    press(page, "t", "Escape", "]")
    assert page.evaluate(colour) != light
    expect(page.locator(".story")).to_contain_text("No answer.")
    press(page, "/", *"millers")
    assert "Failed (query)." in inspector.inner_text()


def test_markup_stays_text_in_every_step_and_the_policy_refuses_other_scripts(page, tmp_path):
    model = Scripted(executor=submit("SELECT * FROM notes"))
    files = {"notes.csv": f"id,note\n1,{MARKUP}\n"}
    ran = off_thread(solve(tmp_path, model, f"Notes? {MARKUP}", files, effort="low"))
    show(page, ran.run, tmp_path)
    assert page.locator(".question").inner_text().count(MARKUP) == 2
    press(page, "j", "Enter")
    expect(page.locator(".answer td").last).to_have_text(MARKUP)
    assert page.locator("h1").inner_text() == f"Notes? {MARKUP}"
    assert sum(MARKUP in said for said in set(page.evaluate(EVERY_STEP))) > 10
    assert page.faults == []

    assert (
        page.evaluate("() => { try { document.body.innerHTML = '<p>' } catch { return 'refused' } }")
        == "refused"
    )
    page.goto("about:blank")
    page.faults.clear()


def test_unknown_roles_and_tools_are_shown_with_their_images_and_tables(page, tmp_path):
    folder = RunFolder(tmp_path / "run")
    message = {"id": "m1", "sender": "user", "receiver": "cartographer", "thread": "main"}
    message |= {"type": "Survey", "payload": {"area": {"north": 59.9}, "plan": "by hand", "columns": [1]}}
    cell = {"value": "12", "start": 4, "end": 18, "quote": "twelve islands"}
    table = {"name": "isles", "source": "atlas.md", "columns": ["n", "name"], "rows": [[cell, None]]}
    with folder.held(), folder.journal() as run, folder.journal("task_1") as journal:
        run.append(r.RunStarted(version="9", code="", settings={}, policies={}, tasks=[]))
        chat = {"role": "user", "content": "Look.", "images": [folder.blobs.put(base64.b64decode(PIXEL))]}
        terms = {"code": "", "policies": {}, "rules": r.Rules(routes={}, tools={}, per_thread=[])}
        header = journal.append(r.TaskStarted(task="task_1", question="Where?", effort="low", **terms))
        message = r.Message(**message, correlation_id="task_1", causation_id=None, causes=[], timestamp=0)
        sent = r.Sent(message=message, reason="maps are its trade", thread="main", queue={})
        journal.append(r.Input(sent=[sent]))
        turn = {"turn": "m1", "agent": "cartographer", "started": header.time}
        for tool, request, value in [
            ("AskModel", {"prompt": {"messages": [chat]}}, {"text": "An island."}),
            ("AddTable", {"table": table}, None),
            ("Triangulate", {"points": 3}, {"bearing": "north-east"}),
        ]:
            journal.append(
                r.Performed(**turn, key=tool, tool=tool, request=request, outcome={"value": value})
            )
        journal.append(
            r.Turn(**turn, agent_id="", thread="main", inbox=0, writes={"chart": "drawn"}, sent=[])
        )
    show(page, folder.path, tmp_path, "task=task_1&turn=m1")
    assert page.locator(".lanes div").all_inner_texts() == ["user", "cartographer"]
    for fact in ("Survey", "maps are its trade", "59.9", "An island.", "Triangulate", "north-east", "chart"):
        assert fact in text(page, "Selected step")
    expect(page.locator(".inspector img")).to_have_js_property("naturalWidth", 1)
    page.click('[aria-label="Extracted table"] td summary')
    expect(page.get_by_label("Extracted table")).to_contain_text("twelve islands 4–18")


def test_a_broken_chain_is_shown_above_what_is_left(page, copy, tmp_path):
    journal = copy / "task_2" / "journal.jsonl"
    lines = journal.read_bytes().splitlines(keepends=True)
    journal.write_bytes(b"".join(lines[:2] + lines[3:]))
    show(page, copy, tmp_path)
    assert "task_2" in page.get_by_role("alert").inner_text()
    page.click("td >> text=task_1")
    expect(page.locator(".story")).to_contain_text("hash chain intact")
    press(page, "]")
    expect(page.get_by_role("alert")).to_contain_text(
        "task_2/journal.jsonl, line 3: the hash chain is broken"
    )
    assert "hash chain intact" not in page.locator(".story").inner_text()
    assert OVERDUE in text(page, "Answer")


def test_a_followed_run_appears_and_ends_without_a_reload(page, tmp_path):
    go_on = threading.Event()

    async def executor(_):
        await asyncio.to_thread(go_on.wait, 60)
        return submit(RIGHT)

    with following(tmp_path / "run") as server, ThreadPoolExecutor(1) as pool:
        page.goto(server.url)
        expect(page.locator("main")).to_contain_text("No task has started yet.")
        solving = pool.submit(asyncio.run, solve(tmp_path, Scripted(executor=executor), effort="low"))
        try:
            page.click("td >> text=running")
            page.wait_for_selector(".step.unfinished")
        finally:
            go_on.set()
        solving.result()
        page.wait_for_selector(".single >> text=460")
        assert page.get_by_role("alert").count() == 0
        page.goto("about:blank")
