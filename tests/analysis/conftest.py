from contextlib import ExitStack, closing

import pytest

from mas.analysis.source import Source
from mas.config.settings import Settings
from mas.data.service.access import Access
from mas.data.service.task_data import TaskData


@pytest.fixture
def opened(tmp_path):
    """Writes DataFrames as files, and opens them as the team would."""
    with ExitStack() as cleanup:

        def of(settings=None, **frames):
            for name, frame in frames.items():
                frame.to_parquet(tmp_path / f"{name}.parquet")
            access = Access.under(Settings.model_validate(settings or {}), "", str(tmp_path))
            return cleanup.enter_context(closing(TaskData(access)))

        yield of


@pytest.fixture
def source(opened):
    def of(settings=None, **frames):
        data = opened(settings, **frames)
        return Source(data.catalog(), next(iter(frames)), data.rows)

    return of
