"""What is settled before any Ray process starts."""

import json
import os
import shutil
import subprocess
import sys

import psutil
import pytest

from mas.errors import ConfigError
from mas.runtime.ray import processes
from mas.runtime.ray.cluster import Cluster, joined_cluster, loopback_environment
from mas.runtime.ray.daemon import running_daemon


def test_libpq_finds_the_users_files_from_rays_private_home(tmp_path, monkeypatch):
    user, private = tmp_path / "user", tmp_path / "private"
    (user / ".postgresql").mkdir(parents=True)
    private.mkdir()
    (user / ".postgresql/root.crt").write_text("certificate")
    (user / ".pg_service.conf").write_text(f"[shop]\nhost={tmp_path}\nport=6543\n")
    monkeypatch.setenv("HOME", str(user))
    connect = [sys.executable, "-c", "import psycopg; psycopg.connect('service=shop')"]
    environment = os.environ | loopback_environment(private)
    tried = subprocess.run(connect, env=environment, capture_output=True, text=True, check=False)
    assert f"{tmp_path}/.s.PGSQL.6543" in tried.stderr
    assert (private / ".postgresql/root.crt").read_text() == "certificate"
    shutil.rmtree(private)
    assert (user / ".postgresql/root.crt").exists()


def test_auto_does_not_follow_ray_address_into_client_mode(monkeypatch):
    monkeypatch.setenv("RAY_ADDRESS", "ray://")
    with pytest.raises(ConfigError, match="RAY_ADDRESS"), joined_cluster(Cluster("auto")):
        pass


def test_a_state_file_of_format_1_is_read(tmp_path, monkeypatch):
    monkeypatch.setenv("MAS_CACHE_DIR", str(tmp_path))
    state = {
        "format": 1,
        "pid": os.getpid(),
        "started": psutil.Process().create_time(),
        "code": "",
        "model": None,
    }
    (tmp_path / "up").mkdir()
    (tmp_path / "up/state.json").write_text(json.dumps(state | {"cluster": ["head:1", "token", None, True]}))
    assert running_daemon(any_version=True).cluster == Cluster("head:1", "token", shared=True)


def test_a_node_is_awaited_for_as_long_as_it_works_and_no_longer(tmp_path, monkeypatch):
    monkeypatch.setattr(processes, "STALL_SECONDS", 0)
    used = [1, 2, 3, 3, 3]

    def register_when(left):
        if len(used) > left:
            raise RuntimeError("no such node")
        return "node"

    monkeypatch.setattr(processes, "_raylet_seconds", lambda _: used.pop(0))
    assert processes.while_progressing(tmp_path, register_when, 2) == "node"
    with pytest.raises(processes.NodeFailed, match="no progress"):
        processes.while_progressing(tmp_path, register_when, -1)
