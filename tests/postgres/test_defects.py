"""The checks of the data, run in the server."""

import pytest

from mas.config.data import DatabaseSettings
from mas.data.backends.postgres import PostgresWorkspace
from mas.data.sandbox.fetching import fetch
from tests.defective import FOUND, MEAN, MENDED, SCRIPT, TABLES


@pytest.fixture(scope="module")
def data(postgres):
    url = postgres.url(postgres.create(SCRIPT))
    with PostgresWorkspace(
        url, settings=DatabaseSettings(tables=tuple(TABLES), side_queries=2000)
    ) as workspace:
        yield workspace


def test_a_database_shows_the_same_defects_as_files(data):
    cases = [*FOUND, *((kind, rows, sql.format(table)) for table, kind, rows, sql, _ in MENDED)]
    found = {sql: [(defect.kind, defect.rows) for defect in data.defects(sql).defects] for *_, sql in cases}
    assert found == {sql: [(kind, rows)] for kind, rows, sql in cases}


def test_a_program_is_handed_its_rows_without_the_defect(data):
    sql = MEAN.format("coded")
    (defect,) = data.suspects(f"result = sql({sql!r})", ["coded"]).defects
    fetched, _ = fetch(defect.code, data).results[sql]
    assert fetched.preview == data.query(f"{sql} WHERE amount > 0")[0].preview
