from contextlib import ExitStack, closing

import pytest

from mas.analysis.source import Source
from mas.config.settings import Settings
from mas.data.service.access import Access
from mas.data.service.task_data import TaskData


@pytest.fixture
def source(tmp_path):
    """Writes DataFrames as files, and opens the first as the team would."""
    with ExitStack() as opened:

        def of(settings=None, **frames):
            for name, frame in frames.items():
                frame.to_parquet(tmp_path / f"{name}.parquet")
            access = Access.under(Settings.model_validate(settings or {}), "", str(tmp_path))
            data = opened.enter_context(closing(TaskData(access)))
            return Source(data.catalog(), next(iter(frames)), data.rows)

        yield of
