"""Kills random processes of one long run on Ray, and compares it with an undisturbed run."""

import argparse
import random
import re
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks.running import scripted, start_run
from mas.journal.records import Input, Turn
from mas.runs.folder import RunFolder

_DRIVER_EVERY = 17


def actors_of(pid: int) -> list[psutil.Process]:
    found = []
    for child in psutil.Process(pid).children(recursive=True):
        with suppress(psutil.Error):
            if re.match(r"ray::(\w+: |Workspace|task)", "".join(child.cmdline())):
                found.append(child)
    return found


def outcome(run: Path) -> dict[str, tuple[list[bytes], int, int]]:
    """For each task: its rows, its final messages, and its turns that were journaled twice."""
    folder, found = RunFolder(run), {}
    for task in folder.tasks():
        records = folder.records(task)
        sent = [s.message for record in records if isinstance(record, Turn | Input) for s in record.sent]
        turns = Counter(record.turn for record in records if isinstance(record, Turn))
        finals = sum(message.type == "Final" and message.receiver == "user" for message in sent)
        file = run / task / "prediction.csv"
        found[task] = (
            sorted(file.read_bytes().splitlines()) if file.exists() else [],
            finals,
            turns.total() - len(turns),
        )
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path, help="a folder with input/ and output/<task>/reference.sql")
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    dice, tasks, killed = random.Random(arguments.seed), arguments.dataset / "input", Counter[str]()
    with tempfile.TemporaryDirectory() as scratch:
        calm, stormy = Path(scratch) / "calm", Path(scratch) / "stormy"
        with scripted(arguments.dataset, 0) as url:
            assert start_run(tasks, calm, url, "--runtime", "inline").wait() == 0
        with scripted(arguments.dataset, 0.7) as url:
            run = start_run(tasks, stormy, url, "--concurrency", "8")
            while killed.total() < arguments.kills and run.poll() is None:
                time.sleep(dice.uniform(0.5, 3))
                if len(actors := actors_of(run.pid)) < 10:
                    continue
                if killed.total() % _DRIVER_EVERY == _DRIVER_EVERY - 1:
                    run.kill()
                    run.wait()
                    run = start_run(tasks, stormy, url, "--concurrency", "8", "--resume")
                    killed["driver"] += 1
                else:
                    with suppress(psutil.NoSuchProcess):
                        dice.choice(actors).kill()
                        killed["actor"] += 1
            status = run.wait()
        expected, found = outcome(calm), outcome(stormy)
        same = sum(task in found and found[task][0] == expected[task][0] for task in expected)
        print(f"Killed: {dict(killed)}. Exit status: {status}.")
        print(f"Same rows as the undisturbed run: {same} of {len(expected)} tasks.")
        print(f"Exactly one final message: {sum(finals == 1 for _, finals, _ in found.values())} tasks.")
        print(f"Turns journaled twice: {sum(twice for _, _, twice in found.values())}.")


if __name__ == "__main__":
    main()
