import json
import os
import shutil

import psutil

from mas.config.settings import Settings
from mas.journal import code_version
from mas.runs.team import kept_team_notice
from mas.runtime.ray import daemon


def test_a_kept_team_is_not_used_once_the_firewall_has_changed(tmp_path, monkeypatch):
    installed = shutil.copytree(code_version._ROOT / "data/policy", tmp_path / "mas/data/policy")
    monkeypatch.setattr(code_version, "_ROOT", tmp_path / "mas")
    monkeypatch.setattr(daemon, "package_digest", code_version.package_digest.__wrapped__)
    monkeypatch.setattr(daemon, "_state_file", lambda: tmp_path / "state.json")
    state = {"pid": os.getpid(), "started": psutil.Process().create_time(), "code": daemon.package_digest()}
    (tmp_path / "state.json").write_text(json.dumps(state | {"cluster": ["nowhere"], "model": None}))
    assert daemon.running_daemon()
    assert kept_team_notice(Settings()) == ""
    with (installed / "firewall.py").open("a") as firewall:
        firewall.write("# mended\n")
    assert daemon.running_daemon() is None
    assert "another version of mas, and is not used" in kept_team_notice(Settings())
