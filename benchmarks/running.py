"""What the benchmarks that run `mas` as a process share."""

import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

MAS = [sys.executable, "-m", "mas"]
CODE = Path(__file__).parents[1]


@contextmanager
def scripted(dataset: Path, latency: float, code: Path = CODE) -> Iterator[str]:
    """The scripted model's base URL. `dataset` holds input/ and output/, and `code` is a checkout."""
    command = [sys.executable, str(code / "benchmarks/scripted_model.py"), "--latency", str(latency)]
    command += ["--input", str(dataset / "input"), "--gold", str(dataset / "output")]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        assert server.stdout
        try:
            yield server.stdout.readline().strip()
        finally:
            server.kill()


def start_run(
    tasks: Path, out: Path, url: str, *flags: str, code: Path = CODE, mas: Sequence[str] = MAS
) -> subprocess.Popen[bytes]:
    command = [*mas, "run", str(tasks), "--out", str(out), "--base-url", url, *flags]
    environment = os.environ | {"PYTHONPATH": str(code), "PYTHONSAFEPATH": "1"}
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, env=environment)
