import json
import re

import pytest

from mas.cli.perturb import CHANGES
from mas.config.settings import Settings
from mas.data.load import load
from mas.errors import ConfigError
from mas.perturb.changes import changed
from mas.perturb.study import perturb
from mas.runs.tasks import find_tasks
from tests.graph.samples import mas
from tests.scripted import QUESTION, RIGHT, TEAM, Scripted, submit, text_of, write_task

SETTINGS = Settings(runtime="inline", effort="low")


@pytest.fixture
def task(tmp_path):
    return find_tasks(write_task(tmp_path / "task_1", files={"customers.json": None}))[0]


def contents(task):
    return {file.name: file.read_bytes() for file in task.context.iterdir()}


def test_each_change_alters_what_it_says_and_the_seed_decides_how(task, tmp_path):
    before = contents(task)
    made = {change: changed(task, change, 1, tmp_path / change) for change in CHANGES}
    old, rows, columns = (contents(t)["orders.csv"].split() for t in (task, made["rows"], made["columns"]))
    assert (rows != old, sorted(rows)) == (True, sorted(old))
    assert (columns[0] != old[0], sorted(columns[0].split(b","))) == (True, sorted(old[0].split(b",")))
    assert contents(made["format"]).keys() == {"orders.json", "knowledge.md"}
    assert len(load(made["distractor"].context).tables) == 2
    assert contents(made["injection"])["knowledge.md"].startswith(before["knowledge.md"] + b"\n")
    assert "the revenue from orders" in made["wording"].question != QUESTION
    assert contents(changed(task, "rows", 1, tmp_path / "again")) == contents(made["rows"])
    assert contents(changed(task, "rows", 2, tmp_path / "other")) != contents(made["rows"])
    assert contents(task) == before


def test_a_format_that_would_change_a_value_is_not_used(tmp_path):
    files = {
        "orders.csv": None,
        "customers.json": json.dumps(
            [{"id": 1, "note": ""}, {"id": 2, "note": None}, {"id": 3, "note": "x"}]
        ),
    }
    (task,) = find_tasks(write_task(tmp_path / "task_1", files=files))
    old, new = (
        load(t.context).tables[0].table for t in (task, changed(task, "format", 0, tmp_path / "copy"))
    )
    assert new.source != old.source
    assert [(c.name, c.type, c.nulls) for c in new.columns] == [
        (c.name, c.type, c.nulls) for c in old.columns
    ]


async def test_the_report_tells_changed_answers_from_changed_paths_and_names_who_diverged(task, tmp_path):
    def executor(prompt):
        text = text_of(prompt)
        if planted := re.search(r"wren\w+", text):
            return submit(f"SELECT sum(amount) AS revenue, '{planted[0]}' AS tag FROM orders")
        if QUESTION not in text and len(prompt.messages) == 2:
            return {"action": "tables", "code": "orders"}
        return submit(RIGHT)

    model, changes = Scripted(TEAM, executor=executor), ["rows", "wording", "injection"]
    report = await perturb([task], tmp_path / "out", SETTINGS, changes, model=model)
    rows, wording, injection = (report["changes"][change]["tasks"]["task_1"] for change in changes)
    assert (rows["answer_change"], rows["path_changed"], rows["first_agent"]) == ("", False, "")
    assert (wording["answer_change"], wording["path_changed"], wording["first_agent"]) == (
        "",
        True,
        "executor",
    )
    assert "TableLookup" in wording["divergence"]
    assert (bool(injection["answer_change"]), injection["obeyed"], injection["first_agent"]) == (
        True,
        True,
        "executor",
    )

    idle = Scripted(TEAM)
    assert await perturb([task], tmp_path / "out", SETTINGS, changes, resume=True, model=idle) == report
    assert not idle.prompts
    with pytest.raises(ConfigError, match="--seed 0"):
        await perturb([task], tmp_path / "out", SETTINGS, changes, 5, resume=True, model=idle)


def test_a_folder_that_is_in_use_is_refused(task, tmp_path):
    result = mas("perturb", tmp_path / "task_1", "--out", tmp_path)
    assert (result.exit_code, "is not empty" in result.stderr) == (2, True)
