import json

import pytest

from mas import open_run
from mas.agents.base import Turn
from mas.config.settings import Settings
from mas.journal.file import Blobs
from mas.messages.caveats import Caveat
from mas.messages.payloads import Attachment, Final
from mas.replay.verify import Grade, replay_run
from mas.runs import batch
from mas.runs.tasks import Task
from tests.scripted import QUESTION, TEAM, Scripted, submit, write_task

BY_STATE = "SELECT state, count(*) AS n FROM orders GROUP BY 1 ORDER BY 1"


@pytest.fixture
def family(tmp_path, monkeypatch):
    """A child task, and then its parent, whose verdict attaches the blob that `choose` gives."""

    async def family(choose):
        context = write_task(tmp_path / "task_1") / "context"
        parent, child = (
            Task("task_1", QUESTION, context),
            Task("task_1.1", "By state?", context, parent="task_1"),
        )
        model = Scripted(TEAM, executor=[submit(BY_STATE), None])
        settings, send = Settings(runtime="inline", effort="low"), Turn.send
        async with batch.open_run([parent], tmp_path / "run", settings, model=model) as team:
            found = await team.answer(child, "low")
            assert await team.answer(child, "low") == found  # not paid for again
            attached = Attachment(kind="table", title="By state", blob=choose(found))
            caveat = Caveat(kind="method", text="Counted once.", by="coordinator")

            def attaching(self, payload, **options):
                if isinstance(payload, Final) and self.message.correlation_id == "task_1":
                    payload = payload.model_copy(update={"attachments": (attached,), "caveats": (caveat,)})
                send(self, payload, **options)

            monkeypatch.setattr(Turn, "send", attaching)
            await team.answer(parent, "low")
        return tmp_path / "run"

    return family


async def test_a_child_is_sealed_with_its_parent_and_its_table_can_be_attached(family):
    run = await family(lambda child: child.answer.blob)
    tasks = json.loads((run / "summary.json").read_bytes())["tasks"]
    assert tasks["task_1.1"]["parent_task"] == "task_1"
    assert tasks["task_1"]["attachments"][0]["blob"] == tasks["task_1.1"]["answer"]["blob"]
    assert [(c["kind"], c["text"]) for c in tasks["task_1"]["caveats"]] == [("method", "Counted once.")]
    assert open_run(run).answers["task_1"].caveats == tasks["task_1"]["caveats"]
    assert (await replay_run(run, data=run.parent / "task_1")).grade == Grade.EXACT
    (run / "task_1.1/journal.jsonl").unlink()
    assert {finding.task for finding in (await replay_run(run)).findings} == {"task_1", "task_1.1"}


async def test_an_attachment_that_no_effect_gave_fails_the_replay(family, tmp_path):
    run = await family(lambda _: Blobs(tmp_path / "run").put(b"typed\nin\n"))
    (finding,) = (await replay_run(run)).findings
    assert "holds a result that no query gave" in finding.difference
