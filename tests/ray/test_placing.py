"""The size of a data worker, the choice of one, and what an analyst is shown to be doing."""

import asyncio
import threading

import pytest

from mas.cancelling import finish_in_thread
from mas.config.settings import WorkerSettings
from mas.runtime.inline import InlineRuntime
from mas.runtime.ray.placement import cluster_size
from mas.runtime.ray.pool import Worker, best
from mas.runtime.status import Activity, status_of
from tests.scripted import TEAM, Scripted, solve


@pytest.mark.parametrize(
    ("nodes", "settings", "asked"),
    [
        ([{"memory": 1e9}, {"CPU": 16, "memory": 64e9}], {}, (2, 3e9)),
        ([{"CPU": 1, "memory": 2e9}, {"CPU": 8, "memory": 64e9}], {}, (1, 2e9)),
        ([{"CPU": 8, "memory": 8e9}], {}, (2, 2e9)),
        ([{"memory": 1e9}], {}, (2, 3e9)),
        ([{"CPU": 1, "memory": 2e9}], {"cpus": 8, "memory_mb": 9000}, (8, 9e9)),
    ],
)
def test_a_worker_fits_every_node_that_has_a_cpu_unless_its_size_is_set(nodes, settings, asked):
    size = cluster_size(WorkerSettings(**settings), nodes)
    assert (size.cpus, size.memory) == asked


def test_tasks_share_a_cpu_only_once_every_node_has_a_worker():
    size = cluster_size(WorkerSettings(), [{"memory": 1e9}, *[{"CPU": 8, "memory": 64e9}] * 3])
    assert [size.share(tasks) for tasks in (1, 6, 7, 12, 500)] == [2, 2, 3, 4, 4]


def test_a_task_follows_most_of_its_bytes_until_that_worker_is_a_share_busier():
    def chosen(busier):
        workers = [Worker(None, 0, "cold"), Worker(None, 0, "warm", tasks=set(range(busier)))]
        loaded = {"cold": {"notes", "codes"}, "warm": {"sales"}}
        return best(workers, {"sales": 900, "notes": 10, "codes": 10}, loaded, share=4).node

    assert [chosen(busier) for busier in (0, 4, 5)] == ["warm", "warm", "cold"]


def test_a_status_leads_with_the_oldest_turn_and_is_plain_text():
    status = status_of(
        [
            Activity("executor", "new", ("Assignment",), 2, ()),
            Activity("executor", "old\x1b[2J\n", ("Assignment", "LookupReply"), 1, ("RunSql", "RunSql")),
        ]
    )
    assert status.line == "old?[2J? Assignment waits for a query | inbox 3 | 1 more in progress"
    assert status.turns == (
        "old?[2J? Assignment waits for a query, then LookupReply",
        "new Assignment is being handled",
    )


async def test_the_bus_tells_who_waits_for_the_model(tmp_path, monkeypatch):
    watched, seen = {}, []
    monkeypatch.setattr(InlineRuntime, "watch", lambda _, task, look: watched.update({task: look}))
    await solve(tmp_path, Scripted(TEAM, executor=lambda _: seen.extend(watched["task_1"]())), solo=True)
    assert [(each.role, status_of([each]).line) for each in seen] == [
        ("executor", "task_1 Assignment waits for the model | inbox 1")
    ]
    assert not list(watched["task_1"]())


async def test_a_cancellation_waits_for_a_thread_that_is_writing():
    begun, go, written = threading.Event(), threading.Event(), []
    job = asyncio.create_task(finish_in_thread(lambda: (begun.set(), go.wait(), written.append(1))))
    await asyncio.to_thread(begun.wait)
    for _ in range(2):
        job.cancel()
        assert not (await asyncio.wait([job], timeout=0.01))[0]
    go.set()
    with pytest.raises(asyncio.CancelledError):
        await job
    assert written
