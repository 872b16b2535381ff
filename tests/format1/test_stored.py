"""What the first release stored. Nothing here may depend on how today's analysts work."""

import asyncio
import json
import re

import pytest

from mas import open_run
from mas.config.settings import Settings
from mas.errors import ConfigError
from mas.journal.open import read_history
from mas.memory.notes import Notes
from mas.messages.base import digest
from mas.replay.fork import fork_task
from mas.replay.verify import Grade, replay_run
from mas.runs.conversation import open_conversation
from tests.scripted import ORDERS, TEAM, Always, Ran, Scripted, run, submit, text_of
from tests.traces.runs import Notices, first, forge, mas, message

CHANGES = ["prompt edit", "added field", "deleted field"]
INPUTS = {"finished": "tasks", "suspended": "tasks", "fork": "tasks", "session": None, "document": "papers"}


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


async def is_sound(folder, **options):
    replay = await replay_run(folder, **options)
    assert replay.findings == []
    return replay


@pytest.mark.parametrize("name", INPUTS)
def test_every_command_reads_it_and_none_rewrites_it(stored, name):
    folder, before = stored / name, contents(stored / name)
    sealed = json.loads((folder / "summary.json").read_bytes())
    data = ["--data", stored / INPUTS[name]] if INPUTS[name] else []
    for command, *options in (
        ["replay", "--show", "--digest", sealed["digest"], *data],
        ["audit"],
        ["view", "--out", stored / "page.html"],
        ["export", "--content"],
    ):
        result = mas(command, folder, *options)
        assert result.exit_code == 0, result.output
        assert "has changed" not in result.stdout
        assert command != "view" or result.stderr == ""
    assert "orders" in mas("inspect", folder / "task_1").stdout
    answers = open_run(folder).answers
    assert {task: a.status for task, a in answers.items()} == {
        t: s["status"] for t, s in sealed["tasks"].items()
    }
    assert answers["task_1"].caveats == []
    assert contents(folder) == before


@pytest.mark.parametrize(("name", "data"), [("finished", "tasks"), ("document", "papers")])
def test_it_is_computed_again(stored, name, data):
    done = mas("rerun", stored / name, "--data", stored / data, "--out", stored / "new")
    assert (done.exit_code, Ran(stored / "new").prediction) == (0, Ran(stored / name).prediction)
    assert asyncio.run(is_sound(stored / "new")).grade == Grade.EXACT


def test_it_is_scored(stored):
    (stored / "gold/task_1").mkdir(parents=True)
    (stored / "gold/task_1/gold.csv").write_text("revenue\n460\n")
    result = mas("eval", stored / "finished", "--gold", stored / "gold")
    assert "accuracy 1.000 (1 of 1" in result.stdout
    assert "left out" not in result.output


@pytest.mark.parametrize("name", CHANGES)
async def test_it_replays_and_resumes_after_a_change_without_paying_for_a_finished_task(stored, change, name):
    change(name)
    folder, model = stored / "suspended", Scripted(TEAM)
    finished, begun = contents(folder / "task_1"), (folder / "task_2/journal.jsonl").read_bytes()
    assert (await is_sound(folder)).grade in list(Grade)
    told = Notices()
    seen = await run(stored / "tasks", folder, model, resume=True, watcher=told)
    assert [task["status"] for task in seen.values()] == ["approved", "approved"]
    assert all("What was paid" in text_of(prompt) for prompt in model.prompts["executor"])
    assert contents(folder / "task_1") == finished
    assert (folder / "task_2/journal.jsonl").read_bytes().startswith(begun)
    assert bool(read_history(folder, "task_2").abandoned) == ("task_2 starts again" in told.text)
    await is_sound(folder)


@pytest.mark.parametrize("edit", ["orders.csv", "knowledge.md", "more.csv"])
async def test_its_data_is_judged_on_the_files(stored, edit):
    (stored / "tasks/task_2/context" / edit).write_text(ORDERS + "5,10,1,paid\n")
    with pytest.raises(ConfigError, match=f"the data of task_2 has changed .*{edit}"):
        await run(stored / "tasks", stored / "suspended", Scripted(), resume=True)


@pytest.mark.parametrize(("name", "at"), [("finished", "Question"), ("fork", "Assignment")])
async def test_it_is_forked(stored, name, at):
    model = Scripted(TEAM, executor=submit("SELECT count(*) AS n FROM orders"))
    where = stored / name, "task_1", at, stored / "tasks", stored / "new"
    await fork_task(*where, Settings(runtime="inline"), model=model)
    assert Ran(stored / "new").prediction == ["n", "4"]
    assert json.loads((stored / "new/summary.json").read_bytes())["parent"]["run"] == name
    await is_sound(stored / "new")


async def test_a_session_carries_on(stored, monkeypatch):
    monkeypatch.setattr("mas.runs.conversation.digest", lambda subject: digest(["shop", *subject[1:]]))
    where = stored / "tasks/task_1", stored / "session", Settings(runtime="inline", effort="low")
    async with open_conversation(*where, model=Scripted(TEAM)) as conversation:
        assert [exchange.columns for exchange in conversation.earlier] == [("revenue",)]  # one was cleared
        assert (await conversation.ask("And now?")).task_id == "task_3"
    await is_sound(stored / "session")
    assert mas("audit", stored / "session").exit_code == 0


async def test_its_notes_open_whole_and_serve_a_new_run(stored):
    kept = read_history(stored / "document", "task_1").performed("Remember")
    assert "document" in {effect.agent for effect in kept}
    notes = Notes(stored / "notes")
    for effect in kept:
        assert notes.recall(effect.agent, effect.request["notes"]) == effect.request["notes"]
    notes.close()
    model = Scripted(TEAM, document=[Always("Nothing.")])
    seen = await run(stored / "papers", stored / "new", model, effort="low", memory=stored / "notes")
    assert seen["task_1"]["status"] == "approved"


def swap_the_answer(records):
    for receiver in ("user", "reporter"):
        message(records, "Final", receiver)["payload"]["candidate"]["rows"] = 7


@pytest.mark.parametrize(
    ("edit", "said"),
    [
        (swap_the_answer, "holds a result that no query gave"),
        (lambda rs: message(rs, "Briefing").update(receiver="executor"), 'but the bus gives "planner"'),
        (
            lambda rs: rs.remove(first(rs, kind="turn", agent="auditor")),
            "does not call for|not as deep|inbox",
        ),
    ],
)
async def test_an_edit_with_a_new_chain_is_caught(stored, edit, said):
    forge(stored / "finished", edit)
    (finding,) = (await replay_run(stored / "finished")).findings
    assert re.search(said, finding.difference)
