"""What `mas` costs over the model, beside its peers. Needs the `bench` extra."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from statistics import median
from typing import NamedTuple

import psutil

from benchmarks import hops
from benchmarks.running import MAS, scripted, start_run
from mas.data.load import load
from mas.journal.open import read_history
from mas.messages.base import ROLES
from mas.runs.folder import RunFolder

_LATENCY, _AT_ONCE = 2, 32
_BARE_RAY = """
import sys, time
from mas.runtime.ray.cluster import local_cluster
with local_cluster():
    import ray
    Empty = ray.remote(type("Empty", (), {}))
    actors = [Empty.options(num_cpus=0).remote() for _ in range(int(sys.argv[1]))]
    ray.get([actor.__ray_ready__.remote() for actor in actors])
    print(time.time())
"""


class Watched(NamedTuple):
    seconds: float
    gigabytes: float
    """The peak, over the run's processes, of their proportional memory."""


def watch(run: subprocess.Popen[bytes]) -> Watched:
    started, peak = time.monotonic(), 0
    while True:
        with suppress(subprocess.TimeoutExpired):
            assert run.wait(10) == 0, "the run failed"
            return Watched(time.monotonic() - started, peak / 1e9)
        with suppress(psutil.Error):
            family = [psutil.Process(run.pid), *psutil.Process(run.pid).children(recursive=True)]
            peak = max(peak, sum(process.memory_full_info().pss for process in family))


def hop_rows(dataset: Path, scratch: Path) -> Iterator[str]:
    ours, theirs = hops.inline(scratch), hops.langgraph(scratch)
    yield row(
        "Journaled hop, inline",
        f"{ours * 1e3:.2f} ms",
        f"LangGraph with SQLite: {theirs * 1e3:.2f} ms",
        ours / theirs,
    )
    ours, theirs = hops.on_ray(scratch)
    yield row(
        "Journaled hop, Ray", f"{ours * 1e3:.2f} ms", f"bare actor hop: {theirs * 1e3:.2f} ms", ours / theirs
    )


def start_rows(dataset: Path, scratch: Path) -> Iterator[str]:
    def first_call(url: str, runtime: str) -> float:
        out, started = Path(tempfile.mkdtemp(dir=scratch)), time.time()
        watch(start_run(dataset / "input", out, url, "--task", "task_1", "--runtime", runtime))
        return min(call.started for call in read_history(out, "task_1").calls()) - started

    def bare_ray() -> float:
        started = time.time()
        return (
            float(subprocess.check_output([sys.executable, "-c", _BARE_RAY, str(len(ROLES) + 1)])) - started
        )

    def help_text() -> float:
        started = time.time()
        subprocess.check_output([*MAS, "--help"])
        return time.time() - started

    with scripted(dataset, 0) as url:
        trials = [
            (first_call(url, "inline"), first_call(url, "ray"), bare_ray(), help_text()) for _ in range(3)
        ]
    inline, ours, bare, helped = map(median, zip(*trials, strict=True))
    yield row(
        "Start to first model call, Ray", f"{ours:.1f} s", f"as many empty actors: {bare:.1f} s", ours / bare
    )
    yield row("Start to first model call, inline", f"{inline:.2f} s")
    yield row("`mas --help`", f"{helped:.2f} s")


def load_rows(dataset: Path, scratch: Path) -> Iterator[str]:
    def run(url: str, name: str) -> tuple[Watched, list[int], float]:
        folder = RunFolder(scratch / name)
        seen = watch(start_run(dataset / "input", folder.path, url, "--concurrency", str(_AT_ONCE)))
        calls = [len(read_history(folder.path, task).calls()) for task in folder.tasks()]
        return seen, calls, sum(calls) * _LATENCY / _AT_ONCE

    with scripted(dataset, _LATENCY) as url:
        seen, calls, forced = run(url, "cold")
        what = f"{len(calls)} tasks, {_LATENCY} s a call, {_AT_ONCE} at once; "
        what += f"{sum(calls) / len(calls):.1f} calls a task"
        yield row(what, f"{seen.seconds:.0f} s", f"the calls alone: {forced:.0f} s", seen.seconds / forced)
        yield row("Memory of that run, with the dashboard", f"{seen.gigabytes:.2f} GB")
        subprocess.run([*MAS, "up", "--no-model"], check=True, capture_output=True)
        try:
            seen, _, forced = run(url, "warm")
        finally:
            subprocess.run([*MAS, "down"], check=True, capture_output=True)
    what = "The same tasks after `mas up`"
    yield row(what, f"{seen.seconds:.0f} s", f"the calls alone: {forced:.0f} s", seen.seconds / forced)


def scale_rows(dataset: Path, scratch: Path) -> Iterator[str]:
    tasks = sorted((dataset / "input").resolve().iterdir())
    measured = []
    with scripted(dataset, 0) as url:
        for copies in (1, 10):
            (folder := scratch / f"tasks-{copies}").mkdir()
            for number, task in enumerate(tasks * copies):
                (folder / f"task_{number}").symlink_to(task)
            seen = watch(start_run(folder, scratch / f"scale-{copies}", url, "--concurrency", str(_AT_ONCE)))
            measured.append(Watched(seen.seconds / len(tasks) / copies, seen.gigabytes))
    few, many = measured
    label, peer = f"{len(tasks) * 10:,} tasks, no latency", f"{len(tasks)} tasks"
    yield row(
        f"{label}: time a task",
        f"{many.seconds:.2f} s",
        f"{peer}: {few.seconds:.2f} s",
        many.seconds / few.seconds,
    )
    yield row(
        f"{label}: memory",
        f"{many.gigabytes:.2f} GB",
        f"{peer}: {few.gigabytes:.2f} GB",
        many.gigabytes / few.gigabytes,
    )


def row(what: str, ours: str, peer: str = "", ratio: float | None = None) -> str:
    return f"| {what} | {ours} | {peer} | {f'{ratio:.2f}' if ratio else ''} |"


def main() -> None:
    parts: dict[str, Callable[[Path, Path], Iterator[str]]]
    parts = {"hops": hop_rows, "start": start_rows, "load": load_rows, "scale": scale_rows}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path, help="a folder with input/ and output/<task>/reference.sql")
    parser.add_argument("--only", choices=list(parts), action="append")
    arguments = parser.parse_args()
    print("| Measure | mas | Peer | Ratio |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        # A cache of its own keeps the user's `mas up` out of it. Filling one is timed in loading.py.
        os.environ["MAS_CACHE_DIR"] = str(Path(scratch) / "cache")
        for task in (arguments.dataset / "input").iterdir():
            load(task / "context")
        for name in arguments.only or parts:
            for line in parts[name](arguments.dataset, Path(scratch)):
                print(line, flush=True)


if __name__ == "__main__":
    main()
