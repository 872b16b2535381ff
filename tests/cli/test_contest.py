import json
import shutil
import subprocess
import sys
import time
from itertools import count
from pathlib import Path

import psutil
import pytest

from mas.llm.errors import Outage
from mas.llm.gateway import Gateway
from mas.runs import batch, unattended
from mas.runtime.base import RayDidNotStart
from tests.ray.watching import started
from tests.scripted import QUESTION, TEAM, Scripted, text_of, write_task
from tests.serving import serving

ROOT = Path(__file__).parents[2]


def files(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*"))


def predictions(*tasks):
    return [name for task in tasks for name in (task, f"{task}/prediction.csv")]


def events(logs):
    return [json.loads(line)["event"] for line in (logs / "runtime.log").read_text().splitlines()]


@pytest.fixture
def contest(invoke, tmp_path, monkeypatch):
    monkeypatch.setattr(unattended, "FIRST_WAIT_SECONDS", 0.01)
    for name, folder in {"INPUT": "tasks", "OUTPUT": "output", "LOGS": "logs"}.items():
        monkeypatch.setenv(f"MAS_{name}", str(tmp_path / folder))
    return lambda url, *more: invoke(
        "contest", "--solo", "--concurrency", 1, *more, env={"MODEL_API_URL": url}
    )


def test_a_task_that_brings_the_model_down_or_is_broken_holds_up_no_other(contest, tmp_path, monkeypatch):
    write_task(tmp_path / "tasks/task_2")
    (tmp_path / "tasks/task_1/task.json").write_text('{"question": "What is the fatal revenue?"}')
    (tmp_path / "tasks/task_3").mkdir()
    complete = Gateway.complete

    async def fatal_until_task_2_is_delivered(gateway, prompt, **options):
        if "fatal" in text_of(prompt) and not (tmp_path / "output/task_2/prediction.csv").exists():
            raise Outage("down")
        return await complete(gateway, prompt, **options)

    monkeypatch.setattr(Gateway, "complete", fatal_until_task_2_is_delivered)
    with serving(Scripted(TEAM)) as url:
        result = contest(url, "--runtime", "inline", "--deadline", 3000)
    assert result.exit_code == 0, result.stderr
    assert files(tmp_path / "output") == predictions("task_1", "task_2")
    assert (tmp_path / "output/task_1/prediction.csv").read_text() == "revenue\n460\n"
    assert (tmp_path / "logs/run/superseded/task_3-1").is_dir()
    assert events(tmp_path / "logs").count("interrupted") == 1
    assert not any(
        text in (tmp_path / "logs/runtime.log").read_text() for text in (QUESTION, "fatal", "Oslo")
    )


def test_it_waits_for_a_model_that_is_not_up_yet_and_does_without_ray_if_it_must(
    contest, tmp_path, monkeypatch
):
    connect, start, tries = Gateway.connect, batch.start_runtime, count()

    async def absent_at_first(settings):
        return await connect(settings if next(tries) else settings.model_copy(update={"base_url": closed}))

    def only_inline(settings, policies):
        if settings.runtime != "inline":
            raise RayDidNotStart("Ray did not start")
        return start(settings, policies)

    monkeypatch.setattr(Gateway, "connect", absent_at_first)
    monkeypatch.setattr(batch, "start_runtime", only_inline)
    with serving(Scripted(TEAM)) as url:
        with serving(Scripted()) as closed:
            pass
        assert contest(url).exit_code == 0
    assert events(tmp_path / "logs")[:2] == ["interrupted", "carrying on without Ray"]
    assert files(tmp_path / "output") == predictions("task_1")


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ((), "MODEL_API_URL"),
        (("--logs", "output/logs"), "only for predictions"),
        (("--output", "tasks"), "inputs"),
    ],
)
def test_a_bad_setting_stops_it_at_once(contest, options, said):
    result = contest(None, *options)
    assert (result.exit_code, said in result.stderr) == (2, True)


@pytest.mark.cluster
def test_the_images_entry_command_needs_only_the_model_and_carries_on_after_kill_9(tmp_path, monkeypatch):
    if any(name != "lo" and stats.isup for name, stats in psutil.net_if_stats().items()):
        pytest.skip("there is a network beyond loopback; use make test-cluster")
    _, *entry = json.loads((ROOT / "Dockerfile").read_text().rpartition("ENTRYPOINT")[2])
    tasks, output = shutil.copytree(ROOT / "tasks", tmp_path / "input"), tmp_path / "output"
    before = files(tasks)
    for name in ("input", "output", "logs"):
        monkeypatch.setenv(f"MAS_{name.upper()}", str(tmp_path / name))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mas.toml").write_text("[model]\nconcurrency = 1\n")
    model = [
        sys.executable,
        ROOT / "benchmarks/scripted_model.py",
        "--input",
        tasks,
        "--gold",
        tasks,
        "--latency",
        "0.5",
    ]
    with subprocess.Popen(model, stdout=subprocess.PIPE, text=True) as server:
        try:
            monkeypatch.setenv("MODEL_API_URL", server.stdout.readline().strip())
            with started(*entry) as process:
                while not (first := output / "task_1/prediction.csv").exists():
                    assert process.poll() is None, process.communicate()
                    time.sleep(0.05)
            assert files(output) == predictions("task_1")
            journal = (tmp_path / "logs/run/task_1/journal.jsonl").read_bytes()
            first.unlink()
            with started(*entry) as process:
                assert process.wait(280) == 0, process.communicate()
        finally:
            server.kill()
    assert (files(output), files(tasks)) == (predictions("task_1", "task_2", "task_3"), before)
    assert (tmp_path / "logs/run/task_1/journal.jsonl").read_bytes() == journal
    assert events(tmp_path / "logs")[-1] == "finished"
