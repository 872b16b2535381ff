"""`mas up`: a process that keeps a team, its dashboard and the embedded model alive between commands."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from mas.config.settings import ModelSettings
from mas.errors import ConfigError
from mas.files import cache_dir
from mas.journal.code_version import package_digest
from mas.runtime.ray.cluster import Cluster

FORMAT = 1


class Daemon(NamedTuple):
    pid: int
    started: float
    code: str
    cluster: Cluster
    model: dict[str, Any] | None
    """How to reach the embedded model, with its key, if it is kept too."""


def _state_file() -> Path:
    return cache_dir() / "up" / "state.json"


def running_daemon(*, any_version: bool = False) -> Daemon | None:
    try:
        state = json.loads(_state_file().read_bytes())
        found = Daemon(
            state["pid"], state["started"], state["code"], Cluster(*state["cluster"]), state["model"]
        )
        process = psutil.Process(found.pid)
        alive = abs(process.create_time() - found.started) < 2 and process.status() != psutil.STATUS_ZOMBIE
    except (OSError, ValueError, KeyError, TypeError, psutil.Error):
        return None
    return found if alive and (any_version or found.code == package_digest()) else None


def bring_up(model: ModelSettings | None) -> Daemon:
    """`model` is the embedded one to keep, whose weights must be at hand."""
    import filelock

    folder = _state_file().parent
    folder.mkdir(0o700, parents=True, exist_ok=True)
    with filelock.FileLock(folder / "lock"):
        if running := running_daemon(any_version=True):
            return running
        with (folder / "log").open("wb") as log:
            command = [
                sys.executable,
                "-P",
                "-m",
                __name__,
                model.model_dump_json(exclude_unset=True) if model else "",
            ]
            child = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
            )
        try:
            while not (running := running_daemon()):
                if child.poll() is not None:
                    last = (folder / "log").read_text(errors="replace").strip().rpartition("\n")[2]
                    raise ConfigError(f"the team did not start: {last}")
                time.sleep(0.1)
        except KeyboardInterrupt:
            child.terminate()
            raise
        child.returncode = 0  # it is meant to outlive this process
        return running


def take_down(running: Daemon) -> None:
    process = psutil.Process(running.pid)
    process.terminate()
    deadline = time.monotonic() + 30
    while running_daemon(any_version=True) and time.monotonic() < deadline:
        time.sleep(0.1)
    if running_daemon(any_version=True):
        process.kill()


def _serve(wanted: str) -> None:
    from mas.files import write_atomically
    from mas.messages.base import ROLES
    from mas.runtime.ray.cluster import local_cluster
    from mas.runtime.ray.placement import SHARED_NAMESPACE, Actors

    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with ExitStack() as cleanup:
        cleanup.callback(_state_file().unlink, missing_ok=True)
        model = None
        if wanted:
            from mas.llm.embedded import embedded_model

            server = embedded_model(
                ModelSettings.model_validate_json(wanted), notify=print, confirm=lambda _: True
            )
            served = cleanup.enter_context(server)
            assert served.api_key
            model = served.model_dump(include={"base_url", "name", "timeout"}) | {
                "api_key": served.api_key.get_secret_value()
            }
        cluster = cleanup.enter_context(local_cluster())._replace(shared=True)
        import ray

        actors = Actors(SHARED_NAMESPACE, shared=True)
        workers = [actors.worker(number + 1) for number in range(actors.size.least)]
        started = [worker.introduce.remote(0) for worker in workers]
        ray.get([*started, *(actor.code.remote() for actor in actors.start(ROLES))])
        state = Daemon(os.getpid(), psutil.Process().create_time(), package_digest(), cluster, model)
        write_atomically(_state_file(), json.dumps({"format": FORMAT, **state._asdict()}).encode())
        while True:
            time.sleep(3600)


if __name__ == "__main__":
    _serve(sys.argv[1])
