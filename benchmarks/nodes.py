"""A Ray cluster of several nodes on this machine. It needs a network namespace with only loopback."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from mas.runtime.ray.cluster import loopback_environment

ADDRESS = "127.0.0.1:6399"
_NODE = [sys.executable, "-P", str(Path(__file__).with_name("node.py")), ADDRESS]


class Node(NamedTuple):
    process: psutil.Process
    id: str
    cache: Path

    def family(self) -> list[psutil.Process]:
        with suppress(psutil.NoSuchProcess):
            return [*self.process.children(recursive=True), self.process]
        return []

    def kill(self) -> None:
        """As a power cut would: no process sees another end."""
        family = self.family()
        for end in (psutil.Process.suspend, psutil.Process.kill):
            for process in family:
                with suppress(psutil.NoSuchProcess):
                    end(process)


def only_loopback() -> bool:
    return not any(name != "lo" and stats.isup for name, stats in psutil.net_if_stats().items())


class Nodes:
    """The head offers no CPU. A command joins it with `signing_in` in its environment."""

    def __init__(self, cleanup: ExitStack, hidden: Path, variables: Mapping[str, str]) -> None:
        self._cleanup, self._hidden, self._started = cleanup, hidden, 0
        folder = tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True)
        self._home = Path(cleanup.enter_context(folder))
        self._variables = loopback_environment(self._home) | {
            "RAY_TMPDIR": str(self._home),
            "PYTHONUNBUFFERED": "1",
            "RAY_enable_worker_prestart": "0",
            # A dead node refuses at once, where a busy one is only slow to answer.
            "RAY_health_check_period_ms": "1000",
            "RAY_health_check_failure_threshold": "8",
            **variables,
        }
        names = ("RAY_AUTH_MODE", "RAY_AUTH_TOKEN_PATH", "RAY_TMPDIR")
        self.signing_in = {name: self._variables[name] for name in names}
        self.head = self._start([*_NODE, "head"], {})

    def add(self, cpus: int, **variables: str) -> Node:
        """A node with a cache of its own, to which the hidden folder is empty."""
        blind = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"', str(self._hidden)]
        return self._start([*blind, *_NODE, str(cpus)], variables)

    def _start(self, command: list[str], variables: Mapping[str, str]) -> Node:
        self._started += 1
        cache = self._home / f"cache-{self._started}"
        environment = {**os.environ, **self._variables, "MAS_CACHE_DIR": str(cache), **variables}
        process = subprocess.Popen(
            command,
            env=environment,
            cwd=self._home,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        self._cleanup.enter_context(process)
        node = Node(psutil.Process(process.pid), "", cache)
        self._cleanup.callback(node.kill)
        assert process.stdout
        said = []
        for line in process.stdout:
            if line.startswith("started "):
                return node._replace(id=line.split()[1])
            said.append(line)
        raise RuntimeError(f"the node did not start: {''.join(said)}")


@contextmanager
def nodes(hidden: Path, **variables: str) -> Iterator[Nodes]:
    if not only_loopback():
        raise SystemExit("there is a network beyond loopback; run this under unshare --net")
    with ExitStack() as cleanup:
        yield Nodes(cleanup, hidden, variables)
