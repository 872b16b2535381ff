import shutil

import pytest

from tests.browser import off_thread
from tests.viewer.eventful import eventful_run
from tests.viewer.varied import answers, reports


@pytest.fixture(scope="session")
def eventful(tmp_path_factory):
    return off_thread(eventful_run(tmp_path_factory.mktemp("viewer") / "examples"))


@pytest.fixture(scope="session")
def varied(tmp_path_factory):
    """A folder of runs, which `varied.py` names."""
    out = tmp_path_factory.mktemp("varied")
    off_thread(answers(out))
    off_thread(reports(out))
    return out


@pytest.fixture
def copy(eventful, tmp_path):
    """The run, free to be damaged."""
    return shutil.copytree(eventful, tmp_path / "copy")
