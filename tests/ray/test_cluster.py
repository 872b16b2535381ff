"""Two real Ray nodes. `make test-cluster` runs this where there is no network but loopback."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from itertools import takewhile
from pathlib import Path
from pkgutil import resolve_name

import psutil
import pytest

from mas.runtime.ray.cluster import Cluster, joined_cluster, loopback_environment
from tests.ray.watching import Gate, started
from tests.scripted import TEAM, Ran, Scripted, write_task
from tests.serving import serving

pytestmark = pytest.mark.cluster
ADDRESS = "127.0.0.1:6399"


def kill_node(node):
    with suppress(psutil.NoSuchProcess):
        for process in [*psutil.Process(node.pid).children(recursive=True), psutil.Process(node.pid)]:
            with suppress(psutil.NoSuchProcess):
                process.kill()


def running_actors():
    """The process of each by name, once all that were asked for have started."""
    with joined_cluster(Cluster(ADDRESS)):
        for _ in range(1200):
            actors = resolve_name("ray._private.state:actors")().values()
            if all(actor["State"] == "ALIVE" for actor in actors):
                return {actor["Name"]: actor["Pid"] for actor in actors}
            time.sleep(0.1)
    pytest.fail(f"not every actor started: {actors}")


@pytest.fixture
def second_node(tmp_path, monkeypatch):
    if any(name != "lo" and stats.isup for name, stats in psutil.net_if_stats().items()):
        pytest.skip("there is a network beyond loopback; use make test-cluster")
    with ExitStack() as cleanup:
        home = Path(
            cleanup.enter_context(tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True))
        )
        variables = loopback_environment(home) | {"RAY_TMPDIR": str(home), "PYTHONUNBUFFERED": "1"}
        for name in ("RAY_AUTH_MODE", "RAY_AUTH_TOKEN_PATH", "RAY_TMPDIR"):
            monkeypatch.setenv(name, variables[name])
        start = [
            Path(sys.executable).with_name("ray"),
            "start",
            "--block",
            "--num-cpus=0",
            "--num-gpus=0",
            "--object-store-memory=100000000",
        ]
        # The second node cannot see the tasks or the run: an empty file system is mounted over them.
        blind = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"', tmp_path]
        for command in (
            [*start, "--head", "--port=6399", "--include-dashboard=false"],
            [*blind, sys.executable, "-P", Path(__file__).with_name("node.py"), ADDRESS],
        ):
            node = subprocess.Popen(
                command,
                env=os.environ | variables,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
            )
            cleanup.enter_context(node)
            cleanup.callback(kill_node, node)
            said = "".join(takewhile(lambda line: "--block" not in line, node.stdout))
            assert "Ray runtime started" in said, said
        yield node


def test_teams_spread_over_nodes_that_share_no_files_and_one_node_dies(second_node, tmp_path):
    for number in range(1, 5):
        write_task(tmp_path / f"tasks/task_{number}")
    gate = Gate()
    model = Scripted(TEAM, result_critic=gate)
    options = ("--out", tmp_path / "out", "--address", ADDRESS, "--teams", 2)
    with serving(model) as url, started("run", tmp_path / "tasks", "--base-url", url, *options) as process:
        while len(model.prompts["result_critic"]) < 4:
            assert process.poll() is None, process.communicate()
            time.sleep(0.1)
        actors = running_actors()
        family = {child.pid for child in psutil.Process(second_node.pid).children(recursive=True)}
        kill_node(second_node)
        gate.opened.set()
        assert process.wait(280) == 0
    roles = {*Ran(tmp_path / "out").records[0]["policies"]} - {"document", "vision"}
    assert {name for name, pid in actors.items() if pid in family} == {f"{role}-2" for role in roles}
    assert roles < actors.keys()
    assert sum(map(len, model.prompts.values())) == 4 * 9
    for number in range(1, 5):
        ran = Ran(tmp_path / "out", f"task_{number}")
        assert (ran.status, ran.prediction) == ("approved", ["revenue", "460"])
