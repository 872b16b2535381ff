import os
import signal
from pathlib import Path

import pytest
from hypothesis import settings

from tests.scripted import Scripted

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=25)
settings.load_profile("seeded")

# A shell's background job ignores Ctrl-C, and so would the commands that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_addoption(parser):
    parser.addoption("--update-snapshots", action="store_true", help="rewrite tests/team/prompts/")


@pytest.fixture(scope="session", autouse=True)
def private_environment(tmp_path_factory):
    """No test sees the developer's endpoint, key or cache."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("MODEL_", "OPENAI_")):
                patch.delenv(name)
        patch.setenv("MAS_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    """A scripted model must have been asked for just what its script holds."""
    try:
        outcome = yield
        if faults := [fault for model in Scripted.made for fault in model.faults()]:
            pytest.fail("; ".join(faults), pytrace=False)
        return outcome
    finally:
        Scripted.made.clear()


@pytest.fixture(scope="session")
def datasets():
    folder = os.environ.get("MAS_DATASETS")
    if not folder:
        pytest.skip("MAS_DATASETS does not name the folder with sql-eval and dabench")
    return Path(folder)
