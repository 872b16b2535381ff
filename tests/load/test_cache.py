import json
import os
import subprocess
import sys

import pytest

from mas.data.load import cache, ingest, load
from mas.errors import ConfigError, DataError
from tests.load.reading import read

# Says whether it loaded the file itself, which alone needs the engine. It begins when its input closes.
COMMAND = """
import json, pathlib, sys
from mas.data.load import load
print(flush=True)
sys.stdin.read()
(stored,) = load(pathlib.Path(sys.argv[1])).tables
print(json.dumps([stored.table.rows, sorted({"duckdb", "pandas", "pyarrow", "numpy"} & set(sys.modules))]))
"""


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("MAS_CACHE_DIR", str(tmp_path / "cache"))


def saved(path, text="a,b\n1,2\n"):
    path.write_text(text)
    return path


def database(path):
    return load(path).tables[0].database


def at_once(*paths):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    children = [subprocess.Popen([sys.executable, "-c", COMMAND, path], **pipes) for path in paths]
    for child in children:
        child.stdout.readline()
    for child in children:
        child.stdin.close()
    reports = []
    for child in children:
        with child:
            reports.append(json.loads(child.stdout.read()))
    return sorted(reports)


def test_of_two_processes_at_once_one_loads_and_the_other_imports_no_engine(tmp_path):
    reports = at_once(saved(tmp_path / "a.csv"), saved(tmp_path / "b.csv"))
    assert reports == [[1, []], [1, ["duckdb", "numpy"]]]


def test_a_later_run_reuses_an_identical_file_under_another_name(tmp_path):
    load(saved(tmp_path / "a.csv"))
    assert at_once(saved(tmp_path / "b.csv")) == [[1, []]]


def test_a_cached_file_gives_the_same_tables_and_notices(tmp_path):
    file = saved(tmp_path / "a.csv", "a,a\n1,NA\n2,3\n")
    first = load(file)
    assert first.notices
    assert load(file) == first


@pytest.mark.parametrize("remembered", [False, True])
def test_a_change_is_noticed_though_size_and_modification_time_are_the_same(
    tmp_path, monkeypatch, remembered
):
    if remembered:  # as the hash of a large file is
        monkeypatch.setattr(cache, "_ALWAYS_HASHED", 0)
        monkeypatch.setattr(cache, "SETTLED_SECONDS", 0)
    file = saved(tmp_path / "a.csv")
    before, digest = file.stat(), load(file).tables[0].table.digest
    os.utime(saved(file, "a,b\n1,3\n"), ns=(before.st_atime_ns, before.st_mtime_ns))
    assert read(file).rows == [(1, 3)]
    assert load(file).tables[0].table.digest != digest


def test_a_file_that_changes_while_it_is_read_is_refused_and_not_cached(tmp_path, monkeypatch):
    file, original = saved(tmp_path / "a.csv"), ingest.ingest
    with monkeypatch.context() as patch:
        patch.setattr(ingest, "ingest", lambda *arguments: saved(file, "a\n99\n") and original(*arguments))
        with pytest.raises(DataError, match="changed while it was being read"):
            load(file)
    assert read(saved(file)).rows == [(1, 2)]


def test_the_least_recently_used_entries_are_evicted_past_the_limit(tmp_path, monkeypatch):
    files = [saved(tmp_path / f"{n}.csv", f"a,b\n1,{n + 5}\n") for n in range(3)]
    stored = [database(file) for file in files[:2]]
    for age, entry in enumerate(stored):
        os.utime(entry.with_suffix(".json"), (age, age))
    load(files[0])
    monkeypatch.setattr(cache, "LEASE_SECONDS", 0)
    monkeypatch.setattr(cache, "size_limit", lambda: int(stored[0].stat().st_size * 2.5))
    stored.append(database(files[2]))
    assert [entry.exists() for entry in stored] == [True, False, True]
    assert read(files[1]).rows == [(1, 6)]


def test_an_entry_that_was_just_handed_out_outlives_the_limit(tmp_path, monkeypatch):
    monkeypatch.setenv("MAS_CACHE_MB", "0")
    old, recent = (database(saved(tmp_path / "a.csv", text)) for text in ("a\n1\n", "a\n2\n"))
    os.utime(old.with_suffix(".json"), (0, 0))
    load(saved(tmp_path / "a.csv"))
    assert (old.exists(), recent.exists()) == (False, True)


@pytest.mark.parametrize("suffix", [".json", ".duckdb"])
def test_a_damaged_entry_is_loaded_again(tmp_path, suffix):
    file = saved(tmp_path / "a.csv")
    os.truncate(database(file).with_suffix(suffix), 30)
    assert read(file).rows == [(1, 2)]


@pytest.mark.parametrize("name", ["MAS_CACHE_DIR", "MAS_CACHE_MB"])
def test_a_bad_setting_is_named(tmp_path, monkeypatch, name):
    file = saved(tmp_path / "a.csv")
    monkeypatch.setenv(name, str(file))
    with pytest.raises(ConfigError, match=name):
        load(file)
