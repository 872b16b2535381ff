import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.scripted import TEAM, Ran, Scripted, write_task
from tests.serving import serving

ROOT = Path(__file__).parents[1]


@pytest.mark.slow
@pytest.mark.parametrize("way", ["wheel", "git"])
def test_an_installed_copy_runs_the_main_job_outside_the_checkout(tmp_path, way):
    def call(*command):
        environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        subprocess.run(list(map(str, command)), cwd=tmp_path, env=environment, check=True)

    call(sys.executable, "-m", "venv", "venv")
    pip = tmp_path / "venv/bin/pip"
    if way == "wheel":
        call(pip, "wheel", "--quiet", "--no-deps", ROOT)
    call(pip, "install", "--quiet", next(tmp_path.glob("mas-*.whl"), f"git+{ROOT.as_uri()}"))
    write_task(tmp_path / "tasks/task_1")
    with serving(Scripted(TEAM)) as url:
        call(tmp_path / "venv/bin/mas", "run", "tasks", "--out", "out", "--base-url", url)
    call(tmp_path / "venv/bin/mas", "view", "out")
    assert Ran(tmp_path / "out").prediction == ["revenue", "460"]
