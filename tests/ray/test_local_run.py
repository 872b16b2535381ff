import ipaddress
import os
import re
import shutil
import signal
import urllib.request
from pathlib import Path

import psutil
import pytest

from tests.ray.watching import Gate, started, survivors, those
from tests.scripted import TEAM, Ran, Scripted, write_task
from tests.serving import serving


def is_loopback(address):
    return ipaddress.ip_address(address.removeprefix("::ffff:")).is_loopback


@pytest.mark.skipif(not shutil.which("strace"), reason="strace is not installed")
def test_a_run_on_ray_stays_on_loopback_holds_no_key_and_leaves_nothing_after_ctrl_c(tmp_path, monkeypatch):
    for name in ("MODEL_API_KEY", "MAS_JWT_SECRET", "MAS_IMAGE_TOKEN"):
        monkeypatch.setenv(name, "sk-dummy")
    write_task(tmp_path / "task_1")
    gate, calls = Gate(), tmp_path / "calls"
    strace = [
        "strace",
        "-f",
        "-qq",
        "--seccomp-bpf",
        "-e",
        "trace=connect,bind,sendmmsg",
        "-e",
        "signal=none",
        "-o",
        calls,
    ]
    with (
        serving(Scripted(TEAM, result_critic=gate)) as url,
        started("run", tmp_path, "--out", tmp_path / "out", "--base-url", url, before=strace) as process,
    ):
        gate.wait(process)
        dashboard, token = re.fullmatch(
            r"Ray dashboard: (\S+) .* in (\S+)\)\n", process.stderr.readline()
        ).groups()
        request = urllib.request.Request(
            f"{dashboard}/api/v0/actors", headers={"Authorization": f"Bearer {Path(token).read_text()}"}
        )
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as page:
            names = set(re.findall(r'"name": "([\w-]+)"', page.read().decode()))
        driver, *family = psutil.Process(process.pid).children(recursive=True)
        # The raw bytes, since psutil stops reading where a process's title has overwritten them.
        assert not those(family, lambda child: b"sk-dummy" in Path(f"/proc/{child.pid}/environ").read_bytes())
        os.killpg(process.pid, signal.SIGINT)
        printed, errors = process.communicate(timeout=120)
        gate.opened.set()

    roles = {*Ran(tmp_path / "out").records[0]["policies"]} - {"document", "vision", "investigator"}
    workers = min(4, max(1, os.cpu_count() // 2))
    assert names == roles | {f"workspace-{n + 1}" for n in range(workers)}
    assert (process.returncode, errors.split(".")[0]) == (130, "Suspended")
    assert (Ran(tmp_path / "out").status, Ran(tmp_path / "out").prediction) == (
        "suspended",
        ["revenue", "460"],
    )
    assert not printed
    assert len(family) > len(names)
    assert not survivors([driver, *family])
    assert not Path(token).parent.exists()
    addresses = set(re.findall(r'inet_(?:addr\(|pton\(AF_INET6, )"([^"]+)"', calls.read_text()))
    assert addresses
    assert all(map(is_loopback, addresses)), addresses
