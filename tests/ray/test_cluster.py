"""Real Ray nodes that share no files. `make test-cluster` runs this where there is no network but loopback.

The head offers no CPU. Every other node has its own cache, and an empty file system over the tests' folders.
"""

import asyncio
import time
from contextlib import closing
from pathlib import Path
from pkgutil import resolve_name

import pytest

from benchmarks.nodes import ADDRESS, nodes, only_loopback
from mas.config.settings import Settings, WorkerSettings
from mas.data.service.access import Access
from mas.data.service.worker import DataJob
from mas.journal.file import Blobs
from mas.messages.documents import Extracted, QuotedCell
from mas.runs.investigation import investigate
from mas.runtime.base import WorkerDied
from mas.runtime.ray import pool
from mas.runtime.ray.cluster import Cluster, joined_cluster
from mas.runtime.ray.runtime import RayRuntime
from tests.ray.watching import Gate, started, those
from tests.scripted import ORDERS, TEAM, Ran, Scripted, write_task
from tests.serving import mas, serving
from tests.team.test_investigation import GOAL, sales, team, total_by  # noqa: F401

pytestmark = pytest.mark.cluster
KEY = "sk-of-the-node"


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    if not only_loopback():
        pytest.skip("there is a network beyond loopback; use make test-cluster")
    with nodes(tmp_path_factory.getbasetemp()) as running, pytest.MonkeyPatch.context() as patch:
        for name, value in running.signing_in.items():
            patch.setenv(name, value)
        yield running


@pytest.fixture
def add_node(cluster):
    """Nodes that last for one test."""
    added = []

    def add(cpus=1):
        added.append(cluster.add(cpus, MODEL_API_KEY=KEY))
        return added[-1]

    yield add
    for node in added:
        node.kill()
    with joined_cluster(Cluster(ADDRESS)):
        until(lambda: sum(node["Alive"] for node in resolve_name("ray:nodes")()) == 1)


def until(condition):
    deadline = time.monotonic() + 120
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return found


def actors(state="ALIVE"):
    """The node of each, by name."""
    listed = resolve_name("ray._private.state:actors")().values()
    return {actor["Name"]: actor["Address"]["NodeID"] for actor in listed if actor["State"] == state}


def received(node):
    return sorted(file.read_bytes() for file in node.cache.glob("received/contents/*"))


def has_loaded(node):
    return any(node.cache.glob("tables/entries/*.duckdb"))


def events(caplog, name):
    return [record.getMessage() for record in caplog.records if name in record.getMessage()]


async def work(runtime, access, tool="RunSql", **request):
    """Tried again after a death, as the bus does."""
    request = request or {"sql": "SELECT sum(amount) FROM orders"}
    try:
        outcome, _ = await runtime.work(DataJob(access, tool, request))
    except WorkerDied:
        outcome, _ = await runtime.work(DataJob(access, tool, request))
    return outcome["value"]["preview"] if "value" in outcome else outcome["failure"]["message"]


async def test_workers_follow_the_cluster_and_the_data_and_keep_the_sandbox(
    cluster, add_node, tmp_path, monkeypatch, caplog
):
    caplog.set_level("INFO", "mas")
    large = ORDERS + "5,10,0,open\n" * 800_000  # more than one parcel

    def task(name, orders):
        context = write_task(tmp_path / name, files={"orders.csv": orders, "knowledge.md": None}) / "context"
        (context / "customers.json").unlink()
        return Access(name, str(context))

    a1, a2, a3 = (task(f"a{n}", large) for n in (1, 2, 3))
    b1, b2 = (task(f"b{n}", ORDERS + "5,10,60,open\n") for n in (1, 2))
    with closing(RayRuntime({}, Cluster(ADDRESS), workers=WorkerSettings(cpus=1))) as runtime:
        # No node has a CPU, so the command's node stands in while Ray holds the request.
        assert await work(runtime, b1) == [["600"]]
        assert actors() == dict.fromkeys(("coordinator", "workspace-local"), cluster.head.id)
        runtime.forget("b1")

        first = add_node()
        until(lambda: actors().get("workspace-1") == first.id and runtime._jobs._pool.ready())
        assert resolve_name("ray:available_resources")().get("CPU", 0) == 0
        assert resolve_name("ray._private.state:available_resources_per_node")()[first.id]["memory"] == 1e9
        assert await asyncio.gather(work(runtime, a1), work(runtime, a2)) == [[["540"]]] * 2
        assert received(first) == [large.encode()]
        assert len(events(caplog, "files sent")) == 1

        # A third task asks for a second worker, which starts when a node joins.
        assert await work(runtime, a3) == [["540"]]
        second = add_node()
        until(lambda: len(runtime._jobs._pool.ready()) == 2)
        assert await work(runtime, b1) == [["600"]]
        assert has_loaded(second)

        # With room on both, each task goes to the node that has its data, though the other is less busy.
        for name in ("a1", "a2", "a3"):
            runtime.forget(name)
        assert await work(runtime, b2) == [["600"]]
        assert (len(received(first)), len(received(second)), len(events(caplog, "files sent"))) == (1, 1, 2)

        cell = QuotedCell(value="7", start=0, end=1, quote="7")
        table = Extracted(name="extra", source="a.md", columns=("n",), types=("number",), rows=((cell,),))
        assert await work(runtime, b2.adding(table, Blobs(tmp_path)), sql="FROM extra") == [["7"]]

        program = "import os; result = [n for n in os.environ if 'KEY' in n or 'RAY' in n] or 'none'"
        assert await work(runtime, b2, "RunPython", code=program) == [["none"]]
        (copy, *_) = second.cache.glob("received/contents/*")
        assert "PermissionError" in await work(runtime, b2, "RunPython", code=f"open({str(copy)!r}).read()")
        queries = those(second.family(), lambda process: "duckdb.child" in "".join(process.cmdline()))
        assert queries
        assert all(q.environ()["MAS_THREADS"] == "1" and KEY not in q.environ().values() for q in queries)

        second.kill()
        assert await work(runtime, b2.adding(table, Blobs(tmp_path)), sql="FROM extra") == [["7"]]
        assert len(received(first)) == 3

        monkeypatch.setattr(pool, "IDLE_SECONDS", 0)
        for name in ("b1", "b2"):
            runtime.forget(name)
        await asyncio.to_thread(until, lambda: "workspace-2" in actors("DEAD"))
        assert "workspace-1" in actors()


async def test_the_children_of_an_investigation_spread_over_the_nodes(cluster, add_node, sales, tmp_path):  # noqa: F811
    both, together = (add_node(2), add_node(2)), asyncio.Barrier(2)

    async def solve_when_both_have_begun(prompt):
        await asyncio.wait_for(together.wait(), 200)
        return total_by(prompt)

    without = ("planner", "hypothesis", "resolver", "auditor", "steward")
    settings = Settings(address=ADDRESS, without=without)
    seen = await investigate(
        sales, GOAL, tmp_path / "run", settings, model=team(executor=solve_when_both_have_begun)
    )
    assert seen.status == "approved"
    assert [Ran(tmp_path / "run", f"task_1.{n}").status for n in (1, 2)] == ["approved"] * 2
    assert [received(node) for node in both] == [[(sales / "sales.csv").read_bytes()]] * 2
    assert all(map(has_loaded, both))


def test_a_node_with_a_team_and_all_the_data_dies_and_no_turn_is_lost(
    cluster, add_node, tmp_path, monkeypatch
):
    monkeypatch.setenv("MODEL_API_KEY", "sk-of-the-command")
    node = add_node()
    for number in range(1, 5):
        write_task(tmp_path / f"tasks/task_{number}")
    gate = Gate()
    model = Scripted(TEAM, executor=gate)
    options = ("--out", tmp_path / "out", "--address", ADDRESS, "--teams", 2, "--solo")
    with serving(model) as url, started("run", tmp_path / "tasks", "--base-url", url, *options) as process:
        until(lambda: process.poll() is not None or len(model.prompts["executor"]) == 4)
        assert process.poll() is None, process.communicate()
        with joined_cluster(Cluster(ADDRESS)):
            there = {name for name, where in actors().items() if where == node.id}
        assert {"workspace-1", "coordinator-2", "executor-2"} <= there
        assert not {"coordinator", "executor"} & there
        assert len(received(node)) == 3
        kept = [file for file in node.cache.parent.rglob("*") if file.is_file()]
        kept += [Path(f"/proc/{each.pid}/environ") for each in (*node.family(), *cluster.head.family())]
        assert not those(kept, lambda file: b"sk-of-the-command" in file.read_bytes())
        node.kill()
        gate.opened.set()
        assert process.wait(280) == 0
    assert len(model.prompts["executor"]) == 4
    for number in range(1, 5):
        ran = Ran(tmp_path / "out", f"task_{number}")
        assert (ran.status, ran.prediction) == ("approved", ["revenue", "460"])
        assert not any("failure" in record.get("outcome", {}) for record in ran.records)
    assert mas("replay", tmp_path / "out").returncode == 0
