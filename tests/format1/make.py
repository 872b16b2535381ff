"""How `stored.tar.xz` was made. It is frozen: no later code can make it again.

In a checkout of commit 74f2750:  PYTHONPATH=. python make.py OUT
"""

import asyncio
import os
import sys
import tarfile
import tempfile
from pathlib import Path

from mas.config import Settings
from mas.messages.base import digest
from tests.scripted import Scripted, run, write_task


async def make():
    from mas.runs.fork import fork_task

    from mas.runs import conversation as talk
    from tests.team.test_documents import ALL, MEMO, reads

    # A session is tied to the path of its data, which a test cannot have again.
    talk.digest = lambda subject: digest(["shop", *subject[1:]])
    tasks, inline = Path("tasks"), Settings(runtime="inline")
    write_task(tasks / "task_1")
    write_task(tasks / "task_2", "What was paid in all?")
    await run(tasks / "task_1", Path("finished"), Scripted(), house={"no_select_star": True})

    stuck = asyncio.Event()

    async def second_hangs(prompt):
        if "What was paid" in prompt.messages[1].content:
            stuck.set()
            await asyncio.Future()

    job = asyncio.create_task(
        run(tasks, Path("suspended"), Scripted(concurrency=1, result_critic=second_hangs))
    )
    await stuck.wait()
    job.cancel()
    await asyncio.wait([job])

    edits = {"plan.steps": '["Mind the refunds."]'}
    low = inline.model_copy(update={"effort": "low"})
    await fork_task(
        Path("finished"), "task_1", "Assignment", tasks, Path("fork"), low, edits=edits, model=Scripted()
    )

    async with talk.open_conversation(
        tasks / "task_1", Path("session"), low, model=Scripted()
    ) as conversation:
        await conversation.ask("What is the revenue?")
        conversation.clear()
        await conversation.ask("What was paid?")

    write_task(Path("papers/task_1"), "Which vans are there?", {"fleet.md": MEMO})
    model = Scripted(document=reads, executor=ALL)
    await run(Path("papers"), Path("document"), model, effort="low", memory="notes")


def without_owner(entry):
    entry.uname = entry.gname = ""
    return entry


if __name__ == "__main__":
    out = Path(sys.argv[1]).resolve()
    os.chdir(tempfile.mkdtemp())
    asyncio.run(make())
    with tarfile.open(out, "w:xz") as archive:
        archive.add(".", filter=without_owner)
