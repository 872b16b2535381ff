import base64
import gzip
import json
import re

import pytest
from click.testing import CliRunner

from mas.cli import main
from mas.traces.viewer.page import to_json
from tests.scripted import plain_records


def view(*arguments):
    return CliRunner().invoke(main, ["view", *map(str, arguments)])


def packed(file):
    found = re.findall(r'data-key="(.*?)">(.*?)</script>', file.read_text())
    return {key: json.loads(gzip.decompress(base64.b64decode(text))) for key, text in found}


def rows(run):
    return {row["task_id"]: row for row in packed(run / "view.html")["index"]["tasks"]}


def test_the_page_holds_every_record_and_the_same_figures_as_the_summary(copy):
    result = view(copy)
    assert (result.exit_code, result.stdout, result.stderr) == (0, f"{copy / 'view.html'}\n", "")
    data, summary = packed(copy / "view.html"), json.loads((copy / "summary.json").read_bytes())
    assert data["index"]["digest"] == summary["digest"]
    assert len(summary["tasks"]) == 3
    for task, seen in summary["tasks"].items():
        assert data[f"task/{task}"]["records"] == plain_records(copy, task)
        assert {key: rows(copy)[task][key] for key in seen} == seen


def test_a_page_of_one_task_holds_nothing_of_the_others(eventful, tmp_path):
    assert view(eventful, "--task", "task_2", "--out", tmp_path / "one.html").stderr == ""
    data = packed(tmp_path / "one.html")
    assert list(data) == ["index", "task/task_2"]
    assert "task_1" not in json.dumps(data)


@pytest.mark.parametrize(
    ("harm", "fault", "status"),
    [
        (lambda ls: [ls[0].replace(b"overdue", b"paid"), *ls[1:]], "line 1: the hash chain is", "approved"),
        (lambda ls: ls[:2] + ls[3:], "line 3: the hash chain is broken", "approved"),
        (lambda ls: [*ls[:4], b"\xff{\n", b"[]\n", *ls[4:]], "line 5: the hash chain is broken", "approved"),
        (lambda ls: ls[1:], "line 1: the hash chain is broken", "unreadable"),
        (lambda ls: ls[:20], "does not end with the record that run.jsonl vouches for", "unfinished"),
        (lambda ls: [], "is missing or empty", "unreadable"),
    ],
    ids=["edited", "dropped", "garbage", "headless", "truncated", "emptied"],
)
def test_a_damaged_journal_is_named_and_the_page_is_still_written(copy, harm, fault, status):
    journal = copy / "task_2" / "journal.jsonl"
    journal.write_bytes(b"".join(harm(journal.read_bytes().splitlines(keepends=True))))
    result = view(copy)
    assert result.exit_code == 0
    assert fault in result.stderr
    seen = rows(copy)
    assert (seen["task_2"]["status"], seen["task_1"]["damage"]) == (status, [])
    assert fault in seen["task_2"]["damage"][0]
    assert str(copy) not in json.dumps(seen)


def test_a_changed_answer_is_not_shown_and_a_deleted_task_is_missed(copy):
    blob = json.loads((copy / "task_2" / "trace.json").read_bytes())["answer"]["blob"]
    (copy / "blobs" / blob).write_text("overdue_invoices\n0\n")
    (copy / "task_1" / "journal.jsonl").unlink()
    view(copy)
    assert packed(copy / "view.html")["task/task_2"]["answer"] is None
    assert "has been changed" in rows(copy)["task_2"]["damage"][0]
    assert rows(copy)["task_1"]["damage"] == ["task_1/journal.jsonl is missing or empty"]


def test_a_run_whose_own_journal_is_damaged_has_no_digest(copy):
    (copy / "run.jsonl").write_bytes((copy / "run.jsonl").read_bytes().replace(b"inline", b"ray"))
    assert "run.jsonl, line 1: the hash chain is broken" in view(copy).stderr
    assert packed(copy / "view.html")["index"]["digest"] is None


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        (["{run}/blobs"], "is not a run"),
        (["{run}", "--task", "task_9"], "has no task task_9"),
        (["{run}", "--out", "{run}/run.jsonl"], "must end in .html"),
        (["{run}", "--out", "{run}/nowhere/a.html"], "cannot write"),
        (["{run}", "--port", "8000"], "needs --follow"),
        (["{run}", "--follow", "--task", "task_1"], "drop --out and --task"),
    ],
)
def test_bad_usage_names_the_cause(eventful, arguments, error):
    result = view(*(argument.format(run=eventful) for argument in arguments))
    assert result.exit_code == 2
    assert error in result.stderr


def test_values_that_a_browser_would_refuse_become_text():
    assert to_json([float("nan"), float("-inf"), "\ud800"]) == b'["NaN","-Infinity","\\ud800"]'
