"""The reference queries of sql-eval. A hard task's query reads a table that only a document holds."""

import json

import pytest

from mas.data.backends.duckdb.workspace import Workspace
from mas.data.load import load
from mas.data.policy import firewall
from mas.data.sql.syntax import Query

LAST_FOR_TUNING = 58


@pytest.fixture(scope="module")
def references(datasets):
    return {
        int(task.name.removeprefix("task_")): (
            load(task / "context"),
            (datasets / "sql-eval/output" / task.name / "reference.sql").read_text(),
        )
        for task in (datasets / "sql-eval/input").iterdir()
        if json.loads((task / "task.json").read_text())["difficulty"] != "hard"
    }


def test_every_reference_query_passes_the_firewall(references):
    assert len(references) > 50
    for number, (sources, sql) in references.items():
        tables = {stored.table.name.lower(): stored.table for stored in sources.tables}
        assert firewall.admit(Query(sql), tables), number


def test_a_reference_query_draws_no_flaw_remark_or_repair(references):
    for number, (sources, sql) in references.items():
        if number <= LAST_FOR_TUNING:
            with Workspace(sources) as workspace:
                result, _ = workspace.query(sql, mend=True)
                assert (workspace.audit(sql), result.remarks, result.guards) == ((), "", ()), number
