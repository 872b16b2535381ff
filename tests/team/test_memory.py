import sqlite3
from contextlib import closing

import pytest

from mas.errors import ConfigError
from mas.memory.notes import Notes
from tests.scripted import ORDERS, TEAM, Scripted, solve

NOTES = [{"table": "orders", "note": "One row an order."}, {"table": "customers", "note": "People."}]


async def study(folder, memory, files=None):
    model = Scripted(TEAM, schema={"tables": ["orders"], "notes": NOTES})
    await solve(folder, model, files=files, memory=memory, effort="high")
    return model


async def test_a_later_run_on_the_same_data_reuses_notes_and_reads_less(tmp_path):
    first, second = await study(tmp_path / "a", tmp_path / "m"), await study(tmp_path / "b", tmp_path / "m")
    assert [role for role in second.prompts if "One row an order." in second.seen_by(role)] == ["schema"]
    assert len(second.seen_by("schema")) < len(first.seen_by("schema"))


async def test_changed_data_finds_no_stale_note(tmp_path):
    await study(tmp_path / "a", tmp_path / "m")
    changed = await study(tmp_path / "b", tmp_path / "m", {"orders.csv": ORDERS + "5,12,1,open\n"})
    assert "One row an order." not in changed.seen_by("schema")
    assert "People." in changed.seen_by("schema")


def test_notes_are_private_to_their_owner():
    with closing(Notes()) as notes:
        notes.remember("schema", {"key": "mine"})
        assert notes.recall("schema", ["key"]) == {"key": "mine"}
        assert notes.recall("domain", ["key"]) == {}


def test_memory_from_a_later_version_is_refused_and_left_alone(tmp_path):
    with closing(sqlite3.connect(tmp_path / "notes.sqlite")) as database:
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(ConfigError, match="upgrade mas"):
        Notes(tmp_path)
