"""The processes of a private cluster: waiting for them while they start, and ending them."""

import inspect
import math
import os
import random
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import psutil

STALL_SECONDS = 60
_PROGRESS_CPU_SECONDS = 0.5
_AGENT_PORTS = (
    "metrics_agent_port",
    "metrics_export_port",
    "dashboard_agent_listen_port",
    "runtime_env_agent_port",
)
_PORTS = range(20_000, 32_768)
"""Above those of Ray's workers, and below those that the system hands out while the agents start."""


class NodeFailed(Exception):
    """Ray would take a `RuntimeError` as a reason to ask again."""


@contextmanager
def replaced(module: str, name: str, wrap: Callable[[Any], Any]) -> Iterator[None]:
    """Within the block, one of Ray's functions is what `wrap` makes of it."""
    owner = resolve_name(module)
    original = getattr(owner, name)
    setattr(owner, name, wrap(original))
    try:
        yield
    finally:
        setattr(owner, name, original)


@contextmanager
def patient_start(home: Path) -> Iterator[None]:
    """Lifts two limits that no setting of Ray's reaches, and that a busy machine passes.

    The raylet aborts unless its agents report their ports within 15 s, so they are given ports.
    `ray.init` waits 30 s for the raylet, so here it waits for as long as that makes progress.
    """
    with (
        replaced("ray._private.services", "start_raylet", lambda start: partial(_with_ports, start)),
        replaced("ray._private.services", "get_node", lambda get: partial(while_progressing, home, get)),
    ):
        yield


def _with_ports(start_raylet: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    given = inspect.signature(start_raylet).bind(*arguments, **options).arguments
    given |= dict(zip(_AGENT_PORTS, _free_ports(), strict=False))
    # The raylet is told the other ports, and reads this one from a file.
    listening = "dashboard_agent_listen_port"
    resolve_name("ray._raylet:persist_port")(
        given["session_dir"], given["node_id"], listening, given[listening]
    )
    return start_raylet(**given)


def while_progressing(home: Path, get_node: Callable[..., Any], *arguments: Any) -> Any:
    used, since = -math.inf, time.monotonic()
    while True:
        with suppress(RuntimeError):  # it has not registered yet
            return get_node(*arguments)
        now = _raylet_seconds(home)
        if now >= used + _PROGRESS_CPU_SECONDS:
            used, since = now, time.monotonic()
        elif time.monotonic() - since > STALL_SECONDS:
            raise NodeFailed(f"it made no progress for {STALL_SECONDS} s")
        time.sleep(0.05)


def _raylet_seconds(home: Path) -> float:
    """The processor time that the raylet and its agents have used."""
    for child in psutil.Process().children():
        with suppress(psutil.Error):
            if child.name() == "raylet" and child.cwd() == str(home.resolve()):
                return float(sum(sum(process.cpu_times()[:2]) for process in (child, *child.children())))
    raise NodeFailed("its raylet ended")


def _free_ports() -> Iterator[int]:
    for port in random.SystemRandom().sample(_PORTS, 100):
        try:
            socket.create_server(("127.0.0.1", port)).close()
        except OSError:
            continue
        yield port


def processes_of(home: Path) -> list[psutil.Process]:
    """Those that run in a cluster's private folder, and were given it as HOME.

    A user's shell in that folder is none of them. Where Ray sets a title, it overwrites the environment.
    """
    found, folder = [], str(home.resolve())
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.pid != os.getpid() and process.cwd() == folder:
                titled = process.name().startswith(("ray::", "ray-dashboard"))
                if titled or process.environ().get("HOME") == str(home):
                    found.append(process)
    return found


def end_processes(home: Path) -> None:
    """Several times over, since a raylet replaces workers until it is dead itself."""
    for _ in range(20):
        if not (left := processes_of(home)):
            return
        for process in left:
            with suppress(psutil.Error):
                process.kill()
        time.sleep(0.05)
