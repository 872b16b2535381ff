import json
import shutil

import pytest

from mas.errors import ConfigError
from mas.runs.tasks import find_tasks
from tests.scripted import TEAM, Scripted, run, write_task

DAMAGE = {
    "is not valid JSON": lambda task: (task / "task.json").write_text('{"question": '),
    'must be an object with a "question"': lambda task: (task / "task.json").write_text("[]"),
    "the question is empty": lambda task: (task / "task.json").write_text('{"question": " "}'),
    "task.json: No such file": lambda task: (task / "task.json").unlink(),
    "has no context folder": lambda task: shutil.rmtree(task / "context"),
    "stock.sqlite": lambda task: (task / "context/stock.sqlite").write_bytes(b"not a database" * 99),
}


async def test_a_broken_task_fails_alone_with_its_cause(tmp_path):
    for number, damage in enumerate(DAMAGE.values(), 1):
        damage(write_task(tmp_path / "tasks" / f"task_{number}"))
    write_task(tmp_path / "tasks/task_10")
    *broken, sound = (await run(tmp_path / "tasks", tmp_path / "run", Scripted(TEAM), effort="low")).values()
    for cause, seen in zip(DAMAGE, broken, strict=True):
        assert seen["status"] == "failed"
        assert cause in seen["reason"]
    assert sound["status"] == "approved"
    assert json.loads((tmp_path / "run/summary.json").read_text())["statuses"] == {"failed": 6, "approved": 1}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "gb18030"])
def test_a_task_file_may_be_saved_in_any_usual_encoding(tmp_path, encoding):
    question = "去年每个地区的销售总额是多少？"
    (write_task(tmp_path) / "task.json").write_text(f'{{\r\n"question": "{question}"}}', encoding)
    assert [task.question for task in find_tasks(tmp_path)] == [question]


def test_an_unknown_task_or_a_folder_without_any_is_a_usage_error(tmp_path):
    with pytest.raises(ConfigError, match="use mas ask"):
        find_tasks(tmp_path)
    write_task(tmp_path / "task_1")
    with pytest.raises(ConfigError, match="has no task task_2"):
        find_tasks(tmp_path, ["task_2"])


async def test_inputs_are_never_written_to(tmp_path):
    def snapshot():
        return {
            path: (path.stat().st_mtime_ns, path.stat().st_size) for path in (tmp_path / "tasks").rglob("*")
        }

    write_task(tmp_path / "tasks/task_1")
    before = snapshot()
    await run(tmp_path / "tasks", tmp_path / "run", Scripted(TEAM))
    for out in ("tasks", "tasks/task_1/context/out"):
        with pytest.raises(ConfigError, match="lies among the inputs"):
            await run(tmp_path / "tasks", tmp_path / out, Scripted(TEAM))
    assert snapshot() == before
    assert {p.name for p in (tmp_path / "run/task_1").iterdir()} == {
        "journal.jsonl",
        "prediction.csv",
        "trace.json",
    }
