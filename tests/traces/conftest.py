import asyncio
import shutil

import pytest

from tests.scripted import run as run_team
from tests.scripted import write_task
from tests.traces.runs import eventful


@pytest.fixture(scope="session")
def recorded(tmp_path_factory):
    """task_1 is mended after a look-up, a replan and a retry. task_2 is plain. task_3 is rejected."""
    folder = tmp_path_factory.mktemp("recorded")
    write_task(folder / "tasks" / "task_1")
    write_task(folder / "tasks" / "task_2", "What was paid in all?")
    write_task(folder / "tasks" / "task_3", "What is the weather?")
    asyncio.run(run_team(folder / "tasks", folder / "run", eventful(), effort="high"))
    return folder


@pytest.fixture
def run(recorded, tmp_path):
    """A copy, which a test may spoil."""
    return shutil.copytree(recorded / "run", tmp_path / "copy")


@pytest.fixture
def tasks(recorded):
    return recorded / "tasks"
