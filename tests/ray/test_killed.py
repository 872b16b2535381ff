"""A cluster that is killed, stopped while it starts, or slow to start."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from tests.ray.watching import Gate, started, survivors, those
from tests.scripted import TEAM, Ran, Scripted, write_task
from tests.serving import mas, serving

pytestmark = pytest.mark.cluster


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.setenv("MAS_CACHE_DIR", str(tmp_path / "cache"))
    write_task(tmp_path / "tasks/task_1")
    return lambda url, *more: started(
        "run", tmp_path / "tasks", "--out", tmp_path / "out", "--base-url", url, "--solo", *more
    )


def descendant(process, condition):
    while not (found := those(psutil.Process(process.pid).children(recursive=True), condition)):
        assert process.poll() is None, process.communicate()
        time.sleep(0.02)
    return found[0]


def home_of(process):
    return Path(descendant(process, lambda child: child.name() == "gcs_server").cwd())


def test_a_run_is_suspended_when_mas_up_is_killed_and_mas_down_removes_the_remains(run, tmp_path):
    daemon = psutil.Process(int(re.search(r"process (\d+)", mas("up", "--no-model").stdout)[1]))
    gate = Gate()
    try:
        with serving(Scripted(TEAM, executor=gate)) as url, run(url) as process:
            gate.wait(process)
            family = daemon.children(recursive=True)
            home = Path(family[0].cwd())
            [solver] = those(family, lambda child: "".join(child.cmdline()).startswith("ray::executor"))
            daemon.kill()
            solver.kill()  # it would outlive Ray for a moment, in which so short a task can finish
            gate.opened.set()
            _, errors = process.communicate(timeout=120)
    finally:
        mas("down")
    assert process.returncode == 1
    assert errors.splitlines()[1:] == [
        "Error: the team that mas up kept has stopped, so the unfinished tasks are suspended",
        f"To carry on, repeat the command with --out {tmp_path / 'out'} --resume",
    ]
    assert json.loads((tmp_path / "out/summary.json").read_bytes())["statuses"] == {"suspended": 1}
    assert not survivors(family)
    assert not home.exists()


def test_the_next_start_removes_what_a_killed_run_left_and_spares_a_users_process(run):
    gate = Gate()
    with serving(Scripted(TEAM, executor=gate)) as url, run(url) as process:
        gate.wait(process)
        home, family = home_of(process), psutil.Process(process.pid).children(recursive=True)
        mas("down")
        assert (home / "token").exists()
        with subprocess.Popen(["cat"], stdin=subprocess.PIPE, cwd=home) as shell:
            process.kill()
            process.wait()
            gate.opened.set()
            with run(url, "--resume") as second:
                descendant(second, lambda child: child.name() == "gcs_server")
                assert (survivors(family), home.exists(), shell.poll()) == ([], False, None)
                second.terminate()
                second.communicate(timeout=120)


def test_sigterm_while_ray_starts_exits_143_and_leaves_nothing(run):
    with serving(Scripted(TEAM)) as url, run(url) as process:
        home = home_of(process)
        descendant(process, lambda child: "dashboard.py" in "".join(child.cmdline()))
        family = psutil.Process(process.pid).children(recursive=True)
        process.terminate()
        assert (process.communicate(timeout=120), process.returncode) == (("", "Interrupted.\n"), 143)
    assert not survivors(family)
    assert not home.exists()


def test_a_run_outwaits_agents_that_are_slow_to_start_and_ctrl_c_again_and_again_leaves_nothing(
    run, tmp_path
):
    gate = Gate()
    with serving(Scripted(TEAM, executor=gate)) as url, run(url) as process:
        agent = descendant(
            process, lambda child: any(a.endswith("dashboard/agent.py") for a in child.cmdline()[:3])
        )
        agent.suspend()
        time.sleep(20)  # Ray by itself gives up after 15
        agent.resume()
        gate.wait(process)
        home, family = home_of(process), psutil.Process(process.pid).children(recursive=True)
        while process.poll() is None:
            os.killpg(process.pid, signal.SIGINT)
            time.sleep(0.2)
        gate.opened.set()
    assert Ran(tmp_path / "out").status == "suspended"
    assert not survivors(family)
    assert not home.exists()


def test_a_key_in_a_jobs_runtime_env_does_not_reach_the_actors(monkeypatch):
    job = {"runtime_env": {"env_vars": {"MODEL_API_KEY": "sk-dummy", "PLAIN": "kept"}}, "metadata": {}}
    monkeypatch.setenv("RAY_JOB_CONFIG_JSON_ENV_VAR", json.dumps(job))  # as ray job submit passes it
    program = """
import os
from mas.runtime.ray.cluster import local_cluster
from mas.runtime.ray.placement import Actors
with local_cluster():
    import ray
    actor = Actors("test").analyst("coordinator", 0)
    print(ray.get(actor.__ray_call__.remote(lambda _: (os.getenv("MODEL_API_KEY"), os.getenv("PLAIN")))))"""
    ran = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True, timeout=240
    )
    assert ran.stdout.splitlines()[-1] == "('', 'kept')"
