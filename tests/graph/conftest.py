import pytest

from mas.runtime.inline import InlineRuntime
from tests.browser import off_thread
from tests.graph.corpus import make_runs


@pytest.fixture(scope="session")
def own_run(tmp_path_factory):
    """Always the same runs: no thread decides which of two parallel turns ends first."""

    async def work_in_turn(runtime, job):
        return runtime._worker.perform(job)

    async def without_a_thread(function, *arguments):
        return function(*arguments)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(InlineRuntime, "work", work_in_turn)
        patch.setattr("asyncio.to_thread", without_a_thread)
        return off_thread(make_runs(tmp_path_factory.mktemp("own"), 12))


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
