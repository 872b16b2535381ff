"""A copy of a task's files, as another node would get it, without Ray."""

import os
import shutil
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import duckdb
import pytest

from mas.config.settings import ImageSettings, WorkerSettings, load_settings
from mas.data.load import cache, parquet
from mas.data.load.directions import Directions
from mas.data.s3 import S3Account
from mas.data.service import received, shipping
from mas.data.service.access import Access
from mas.data.service.received import ReceivedFiles
from mas.data.service.shipping import FileChanged, needs_of, parcels
from mas.data.service.worker import DataJob, DataWorker
from mas.errors import ConfigError
from mas.messages.layouts import Recipe
from tests.scripted import ORDERS, write_task


@pytest.fixture
def node(tmp_path, monkeypatch):
    monkeypatch.setenv("MAS_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(shipping, "PARCEL_BYTES", 1000)
    return ReceivedFiles()


def send(node, path):
    """The copy's path, and the contents that had to be sent."""
    listing = needs_of(Access("task", str(path)), WorkerSettings()).listing
    missing = node.assemble(listing)
    for parcel in parcels(listing, missing):
        node.store("run", parcel)
    assert not node.assemble(listing)
    return node.path_of(listing) / ("" if path.is_dir() else path.name), missing


def catalog(path, **terms):
    with closing(DataWorker()) as worker:
        return worker.perform(DataJob(Access("task", str(path), **terms), "LoadCatalog", {}))[0]["value"]


def test_a_copy_loads_as_the_original_did_after_that_is_gone(node, tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "HASHED_BYTES", 0)
    files = {
        "notes.txt": "Prices are net.",
        "disk.iso": b"x" * 5000,
        "empty.csv": "",
        "2023.csv": "a,b\n1,2\n",
    }
    files |= {"2024.csv": "a,b\n3,4\n", "5% größe.csv": "size\n" + "12\n" * 900}
    real = (write_task(tmp_path / "task", files=files) / "context").rename(tmp_path / "sales")
    (real / "deep").mkdir()
    duckdb.sql(f"COPY (FROM range(9)) TO '{real}/deep/numbers.parquet'")
    (folder := tmp_path / "link").symlink_to(real)
    with closing(sqlite3.connect(real / "live.sqlite")) as database:
        database.executescript("PRAGMA journal_mode = WAL; CREATE TABLE t (n); INSERT INTO t VALUES (1)")
        original = catalog(folder)
        copy, _ = send(node, folder)
    shutil.rmtree(real)
    shutil.rmtree(tmp_path / "cache/tables")
    assert catalog(copy) == original
    assert {"sales", "t", "numbers"} <= {table["name"] for table in original["tables"]}
    assert (copy / "disk.iso").stat().st_size == 0


def test_a_recipe_that_names_a_folder_above_the_data_still_finds_its_file(node, tmp_path):
    copy, _ = send(node, write_task(tmp_path / "task_7") / "context")
    directions = Directions((Recipe.model_construct(file="task_7/context/orders.csv"),))
    assert directions.about(copy / "orders.csv") == directions


def test_a_file_is_sent_once_whatever_its_name_and_again_when_it_changes(node, tmp_path):
    first, second = (write_task(tmp_path / name) / "context" for name in "ab")
    (second / "orders.csv").rename(second / "renamed.csv")
    copy, sent = send(node, first)
    before = cache.stamp(copy / "orders.csv")
    assert (len(sent), send(node, second)[1], send(node, second / "renamed.csv")[1]) == (3, [], [])
    assert cache.stamp(copy / "orders.csv") == before  # or a load in progress would take it for changed
    (first / "orders.csv").write_text(ORDERS + "5,10,1,paid\n")
    newer, sent = send(node, first)
    assert (len(sent), (copy / "orders.csv").read_text()) == (1, ORDERS)
    assert (newer / "orders.csv").read_text().endswith("5,10,1,paid\n")


def test_a_file_that_is_cut_off_or_changes_on_the_way_is_not_kept(node, tmp_path):
    (file := tmp_path / "long.csv").write_text("n\n" + "1\n" * 2000)
    listing = needs_of(Access("task", str(file)), WorkerSettings()).listing
    unsent = parcels(listing, missing := node.assemble(listing))
    node.store("run", next(unsent))
    with file.open("a") as more:
        more.write("2\n")
    with pytest.raises(FileChanged, match=r"long\.csv changed"):
        next(unsent)
    assert node.assemble(listing) == missing


def test_a_node_past_its_limit_drops_the_oldest_folder_and_keeps_what_others_share(
    node, tmp_path, monkeypatch
):
    monkeypatch.setattr(received, "size_limit", lambda: 0)
    old, new = (write_task(tmp_path / n, files={f"{n}.csv": f"{n}\n1\n"}) / "context" for n in ("old", "new"))
    copy, _ = send(node, old)
    os.utime(copy.resolve().parent, (time.time() - 2 * cache.LEASE_SECONDS,) * 2)
    kept, _ = send(node, new)
    assert (copy.exists(), (kept / "orders.csv").read_text()) == (False, ORDERS)
    assert len(send(node, old)[1]) == 1


def test_what_only_the_commands_node_can_reach_stays_there(node, tmp_path):
    def stays(context, settings=None, **terms):
        return bool(needs_of(Access("task", str(context), **terms), WorkerSettings(**settings or {})).stays)

    folder = write_task(tmp_path / "task") / "context"
    assert stays("postgresql://db/shop")
    assert not stays("postgresql://db/shop", {"databases": True})
    assert stays("s3://b/p", account=S3Account("http://localhost:9000"))
    assert not stays("s3://b/p", account=S3Account())
    assert stays(folder, images=ImageSettings(folder=Path("/photos")))
    assert not stays(folder, {"shared_folders": ["/photos"]}, images=ImageSettings(folder=Path("/photos")))
    assert stays(tmp_path / "absent")
    (tmp_path / "secret.csv").write_text("pin\n1234\n")
    (folder / "link.csv").symlink_to(tmp_path / "secret.csv")
    assert (stays(folder), stays(folder, follow_links=False)) == (False, True)
    assert "link" not in {table["name"] for table in catalog(folder, follow_links=False)["tables"]}
    (tmp_path / "secret.csv").unlink()
    assert stays(folder)


def test_data_that_a_cache_could_not_hold_stays_where_it_is(node, tmp_path, monkeypatch):
    monkeypatch.setenv("MAS_CACHE_MB", "1")
    (file := tmp_path / "long.csv").write_text("n\n" + "1\n" * 600_000)
    assert "MAS_CACHE_MB" in needs_of(Access("task", str(file)), WorkerSettings()).stays


def test_a_shared_folder_is_not_sent_and_must_be_a_full_path(node, tmp_path):
    folder = write_task(tmp_path / "task") / "context"
    needs = needs_of(Access("task", str(folder)), WorkerSettings(shared_folders=(tmp_path,)))
    assert (needs.listing, needs.stays) == (None, "")
    with pytest.raises(ConfigError, match=r"workers\.shared_folders.*full path"):
        load_settings(workers={"shared_folders": ["data"]})
