"""Where a batch's work is done on a cluster, what one command can journal, and what a cold start costs.

`nodes` needs a network namespace that has only loopback, and the right to mount.
"""

import argparse
import compileall
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from unittest.mock import patch

import duckdb
import psutil

from benchmarks.nodes import ADDRESS, Node, nodes
from benchmarks.running import CODE, scripted, start_run
from mas.journal.history import History
from mas.journal.open import read_history
from mas.runs.folder import RunFolder

_FILES, _ROWS = 4, 1_500_000
_QUERIES = {
    "What is the amount by region?": "SELECT region, sum(amount) AS amount FROM sales GROUP BY 1 ORDER BY 1",
    "How many customers has each region?": (
        "SELECT region, count(DISTINCT customer) AS customers FROM sales GROUP BY 1 ORDER BY 1"
    ),
    "What is the median amount by region?": (
        "SELECT region, median(amount) AS amount FROM sales GROUP BY 1 ORDER BY 1"
    ),
}
_LATENCY, _AT_ONCE = 2, 32
_TIMING_THE_LOOP = """
import asyncio, atexit, json, pathlib, runpy, sys, time
report, run, steps, begun = pathlib.Path(sys.argv.pop(1)), asyncio.Handle._run, [], []
def timed(handle):
    started = time.perf_counter()
    run(handle)
    if not begun and "_take_turn" in repr(getattr(handle._callback, "__self__", "")):
        begun.append(time.process_time())
    if begun:
        steps.append(time.perf_counter() - started)
asyncio.Handle._run = timed
atexit.register(lambda: report.write_text(json.dumps([time.process_time() - begun[0], steps[:-20]])))
runpy.run_module("mas", run_name="__main__")
"""
"""Runs `mas`, and reports the process's CPU time from the first turn on, and each step of its event loop."""


def heavy_batch(folder: Path) -> None:
    for number in range(_FILES):
        file = folder / f"{number}.csv"
        duckdb.sql(
            f"COPY (SELECT i AS sale, 'c' || hash(i, {number}) % 200000 AS customer, 'r' || i % 7 AS region, "
            f"DATE '2024-01-01' + (i % 365)::INT AS day, hash({number}, i) % 500 AS amount "
            f"FROM range({_ROWS}) t(i)) TO '{file}'"
        )
        for place, (question, sql) in enumerate(_QUERIES.items(), 1):
            name = f"task_{place * _FILES + number}"
            (context := folder / "input" / name / "context").mkdir(parents=True)
            (context / "sales.csv").hardlink_to(file)
            (context.parent / "task.json").write_text(json.dumps({"question": question}))
            (folder / "output" / name).mkdir(parents=True)
            (folder / "output" / name / "reference.sql").write_text(sql)


def _seconds(process: psutil.Process) -> float:
    """Its CPU time, with that of the processes which it has started."""
    return float(sum(sum(each.cpu_times()[:4]) for each in (process, *process.children(recursive=True))))


def _data_work(
    run: subprocess.Popen[bytes], watched: Sequence[Node], each: Callable[[], None]
) -> list[float]:
    """The CPU seconds of each node's data workers, and last the command's own."""
    used: list[dict[int, float]] = [{} for _ in watched]
    command = 0.0
    while run.poll() is None:
        with suppress(psutil.Error):
            command = sum(psutil.Process(run.pid).cpu_times()[:2])
        for node, workers in zip(watched, used, strict=True):
            for process in node.family():
                with suppress(psutil.Error):
                    if process.pid in workers or "".join(process.cmdline()).startswith("ray::Workspace"):
                        workers[process.pid] = max(workers.get(process.pid, 0), _seconds(process))
        each()
        time.sleep(0.3)
    assert run.returncode == 0, "the run failed"
    return [*(sum(workers.values()) for workers in used), command]


def _answers(out: Path) -> dict[str, bytes]:
    return {file.parent.name: file.read_bytes() for file in out.glob("*/prediction.csv")}


def node_rows(_: Path, scratch: Path, versions: dict[str, Path]) -> Iterator[str]:
    (data := scratch / "heavy").mkdir()
    heavy_batch(data)
    tasks, first = _FILES * len(_QUERIES), None
    for name, code, kill in [*((n, c, False) for n, c in versions.items()), ("mas, node killed", CODE, True)]:
        out = scratch / f"nodes-{name}"
        with nodes(data, NODE_PYTHONPATH=str(code)) as cluster, scripted(data, 0, code) as url:
            node = cluster.add(2)

            def interfere(node: Node = node, out: Path = out, kill: bool = kill) -> None:
                if kill and len(_answers(out)) >= tasks // 4:
                    node.kill()

            with patch.dict(os.environ, cluster.signing_in, MAS_CACHE_DIR=str(cluster.head.cache)):
                run = start_run(
                    data / "input", out, url, "--address", ADDRESS, "--concurrency", "4", code=code
                )
            here, there, command = _data_work(run, (cluster.head, node), interfere)
            sent = sum(file.stat().st_size for file in node.cache.glob("received/contents/*"))
        first = first or _answers(out)
        same = sum(first.get(task) == answer for task, answer in _answers(out).items())
        yield (
            f"{name}: data workers used {there:.1f} CPU s on the other node and {here:.1f} on the command's "
            f"({there / (here + there):.0%}; {there / (here + there + command):.0%} if the command's own "
            f"{command:.1f} s count too); {sent / 1e6:.0f} MB sent; {same} of {tasks} answers the same"
        )


def _histories(out: Path) -> list[History]:
    return [read_history(out, task) for task in RunFolder(out).tasks()]


def _fill_cache(dataset: Path, code: Path) -> None:
    compileall.compile_dir(code / "mas", quiet=1)
    program = (
        "import sys, pathlib; from mas.data.load import load; [load(pathlib.Path(p)) for p in sys.argv[1:]]"
    )
    command = [sys.executable, "-P", "-c", program, *map(str, dataset.glob("input/*/context"))]
    subprocess.run(command, env=os.environ | {"PYTHONPATH": str(code)}, check=True)


def ceiling_rows(dataset: Path, scratch: Path, versions: dict[str, Path]) -> Iterator[str]:
    for name, code in versions.items():
        _fill_cache(dataset, code)
        out, report = scratch / f"ceiling-{name}", scratch / "loop.json"
        timed = [sys.executable, "-c", _TIMING_THE_LOOP, str(report)]
        with scripted(dataset, 0, code) as url:
            run = start_run(dataset / "input", out, url, "--concurrency", str(_AT_ONCE), code=code, mas=timed)
            assert run.wait() == 0, "the run failed"
        (seconds, steps), histories = json.loads(report.read_text()), _histories(out)
        turns, calls = sum(len(h.turns) for h in histories), sum(len(h.calls()) for h in histories)
        yield (
            f"{name}: {turns / seconds:.0f} turns and {calls / seconds:.1f} model calls a CPU second of "
            f"the command ({turns} turns, {calls} calls, {seconds:.1f} s); its event loop was held for "
            f"over 20 ms {sum(step > 0.02 for step in steps)} times, at most for {max(steps) * 1e3:.0f} ms"
        )


def _busy_seconds() -> float:
    """Of all the machine's cores. Ray's processes are killed, so no parent is told their CPU time."""
    times = psutil.cpu_times()
    return float(times.user + times.nice + times.system)


def cold_rows(
    dataset: Path, scratch: Path, versions: dict[str, Path], effort: str = "standard"
) -> Iterator[str]:
    for name, code in versions.items():
        _fill_cache(dataset, code)
        out, flags = scratch / f"cold-{name}-{effort}", ("--concurrency", str(_AT_ONCE), "--effort", effort)
        with scripted(dataset, _LATENCY, code) as url:
            started, busy = time.time(), _busy_seconds()
            assert start_run(dataset / "input", out, url, *flags, code=code).wait() == 0, "the run failed"
            took, busy = time.time() - started, _busy_seconds() - busy
        calls = [call.started for history in _histories(out) for call in history.calls()]
        forced = len(calls) * _LATENCY / _AT_ONCE
        yield (
            f"{name}: {took:.1f} s, where its {len(calls)} calls alone take {forced:.1f} s: "
            f"{took / forced:.2f}; first call after {min(calls) - started:.1f} s; "
            f"the machine used {busy:.0f} CPU s, and its load is {os.getloadavg()[0]:.1f}"
        )


def main() -> None:
    parts: dict[str, Callable[[Path, Path, dict[str, Path]], Iterator[str]]]
    parts = {"nodes": node_rows, "ceiling": ceiling_rows, "cold": cold_rows}
    parts["cold-high"] = partial(cold_rows, effort="high")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path, help="a folder with input/ and output/<task>/reference.sql")
    parser.add_argument("--peer", type=Path, help="a checkout of another version, to measure beside this one")
    parser.add_argument("--only", choices=list(parts), action="append")
    arguments = parser.parse_args()
    versions = {"mas": CODE} | ({"peer": arguments.peer.resolve()} if arguments.peer else {})
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["MAS_CACHE_DIR"] = str(Path(scratch) / "cache")
        for name in arguments.only or parts:
            for line in parts[name](arguments.dataset.resolve(), Path(scratch), versions):
                print(f"{name}, {line}", flush=True)


if __name__ == "__main__":
    main()
