"""Faults on real Ray. The tests share the team that `mas up` keeps."""

import re
import signal

import psutil
import pytest

from tests.ray.watching import Gate, started, survivors, those
from tests.scripted import TEAM, WRONG, Ran, Scripted, submit, write_task
from tests.serving import mas, serving

pytestmark = pytest.mark.cluster


@pytest.fixture(scope="module")
def team(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MAS_CACHE_DIR", str(tmp_path_factory.mktemp("daemon")))
        assert mas("status").returncode == 1
        up = mas("up", "--no-model")
        keeper = psutil.Process(int(re.search(r"process (\d+)", up.stdout + up.stderr)[1]))
        try:
            assert mas("status").stdout == up.stdout
            yield keeper
        finally:
            family = [keeper, *keeper.children(recursive=True)]
            assert mas("down").stdout == "The team is down.\n"
        assert not survivors(family)


@pytest.fixture
def run(tmp_path):
    write_task(tmp_path / "tasks/task_1")
    return lambda url, *more, out="out": started(
        "run", tmp_path / "tasks", "--out", tmp_path / out, "--base-url", url, *more
    )


def assert_undisturbed(ran):
    assert (ran.prediction, ran.actions) == (["revenue", "460"], ["activate", "proceed", "approve"])
    assert [message["receiver"] for message in ran.messages("Final")] == ["user", "reporter"]
    assert ran.trace["usage"]["model_calls"] == 2
    assert mas("replay", ran.run).returncode == 0


def test_every_analyst_and_worker_is_killed_mid_task_and_comes_back_with_its_memory(team, run, tmp_path):
    gate = Gate()
    model = Scripted(TEAM, executor=gate)
    with serving(model) as url, run(url) as process:
        gate.wait(process)
        (raylet,) = those(team.children(), lambda child: child.name() == "raylet")
        title = re.compile(r"ray::(\w+: |Workspace|task_1)")
        actors = those(raylet.children(), lambda child: title.match("".join(child.cmdline())))
        for actor in actors:
            actor.kill()
        gate.opened.set()
        assert process.wait(200) == 0
    assert len(actors) >= 17
    assert sum(map(len, model.prompts.values())) == 2
    assert_undisturbed(Ran(tmp_path / "out"))


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_a_driver_that_is_ended_resumes_and_repeats_only_the_calls_in_flight(team, run, tmp_path, how):
    gate, model = Gate(), Scripted(TEAM)
    with serving(Scripted(TEAM, executor=gate)) as url, run(url) as process:
        gate.wait(process)
        process.send_signal(how)
        assert process.wait(60) == (-9 if how == signal.SIGKILL else 143)
        gate.opened.set()
    with (tmp_path / "out/task_1/journal.jsonl").open("ab") as journal:
        journal.write(b'{"seq":99,"kind":"tu')
    with serving(model) as url, run(url, "--resume") as process:
        assert process.wait(200) == 0
    assert list(model.prompts) == ["executor", "result_critic"]
    assert_undisturbed(Ran(tmp_path / "out"))


def test_two_runs_share_the_team_without_sharing_memory(team, run, tmp_path):
    gate = Gate()
    with (
        serving(Scripted(TEAM, result_critic=gate)) as held,
        serving(Scripted(TEAM, executor=submit(WRONG))) as free,
        run(held) as first,
    ):
        gate.wait(first)
        with run(free, "--effort", "low", out="other") as second:
            assert second.wait(200) == 0
        gate.opened.set()
        assert first.wait(200) == 0
    assert Ran(tmp_path / "other").prediction == ["revenue", "540"]
    assert_undisturbed(Ran(tmp_path / "out"))


def test_the_doctor_checks_the_endpoint_the_sandbox_and_ray(team):
    with serving(Scripted(TEAM)) as url:
        report = mas("doctor", "--base-url", url, "--model", "absent", "--address", "127.0.0.1:1")
        assert (report.returncode, re.findall(r"(?m)^(ray) +failed", report.stdout)) == (1, ["ray"])
        report = mas("doctor", "--base-url", url)
    assert re.findall(r"(?m)^(model|ray) +ok", report.stdout) == ["model", "ray"]
