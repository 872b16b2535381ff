"""An embedded model under `mas run` and under one plain prompt, task by task, so that a part compares too.

Appends a line of JSON for each answer to OUT/results.jsonl, and leaves out those that it already holds.
With no task it only prints the table, of the tasks that both have answered.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
from pathlib import Path
from typing import Any
from unittest.mock import patch

import psutil

from benchmarks.running import MAS
from mas.config.settings import ModelSettings
from mas.evaluation.benchmark import load_benchmark
from mas.evaluation.report import score_run
from mas.evaluation.uncertainty import bootstrap, wilson
from mas.llm import embedded

# What the embedded model gets by default, but with no clock: a busy machine must not change an answer.
SETTINGS = """effort = "low"
runtime = "inline"
limits.seconds = 36000
model.timeout = 36000
model.tool_calls = "json"
"""
SIDES = {"mas": [*MAS, "run"], "one_prompt": [sys.executable, "-m", "benchmarks.one_shot"]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path, help="A folder with input/, output/ and evaluation/configs/.")
    parser.add_argument("task", nargs="*")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM3-3B")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--threads", type=int, default=1)
    arguments = parser.parse_args()
    if arguments.task:
        measure(arguments)
    report(read_rows(arguments.out / "results.jsonl"))


def read_rows(results: Path) -> dict[tuple[str, str], dict[str, Any]]:
    return {(row["task"], row["side"]): row for row in map(json.loads, results.read_text().splitlines())}


def report(rows: dict[tuple[str, str], dict[str, Any]]) -> None:
    tasks = [task for task, side in rows if side == "mas" and (task, "one_prompt") in rows]
    if not tasks:
        return
    print(f"| | Right, of {len(tasks)} | Accuracy | Score | Median calls | Median CPU seconds of the model |")
    print("|---|---|---|---|---|---|")
    for side, title in (("one_prompt", "One prompt"), ("mas", "The team, low effort")):
        own = [rows[task, side] for task in tasks]
        right = sum(row["passed"] for row in own)
        accuracy = "{:.2f} ({:.2f} to {:.2f})".format(right / len(own), *wilson(right, len(own)))
        score = statistics.mean(row["score"] for row in own)
        calls = statistics.median(row["usage"]["model_calls"] if row["usage"] else 1 for row in own)
        seconds = statistics.median(row["model_cpu_s"] for row in own)
        print(f"| {title} | {right} | {accuracy} | {score:.3f} | {calls:g} | {seconds:.0f} |")
    gains = [rows[task, "mas"]["score"] - rows[task, "one_prompt"]["score"] for task in tasks]
    print(
        "\nDifference in score: {:+.3f} ({:+.3f} to {:+.3f})".format(
            statistics.mean(gains), *bootstrap(gains)
        )
    )
    print("Tasks:", *tasks)


def measure(arguments: argparse.Namespace) -> None:
    arguments.out.mkdir(parents=True, exist_ok=True)
    config, results = arguments.out / "mas.toml", arguments.out / "results.jsonl"
    config.write_text(SETTINGS)
    results.touch()
    done = read_rows(results)
    gold, configs = arguments.dataset / "output", arguments.dataset / "evaluation/configs"
    settings = ModelSettings(name=arguments.model)
    with (
        patch.object(embedded, "_cores", return_value=arguments.threads),
        embedded.embedded_model(settings, notify=print, confirm=lambda _: True) as served,
    ):
        assert served.base_url
        assert served.api_key
        env = os.environ | {
            "MODEL_API_URL": served.base_url,
            "MODEL_API_KEY": served.api_key.get_secret_value(),
        }
        (server,) = psutil.Process().children()
        for task in arguments.task:
            expected = load_benchmark(gold, configs, [task])
            for side, program in SIDES.items():
                if (task, side) in done:
                    continue
                out, before = arguments.out / side / task, sum(server.cpu_times()[:2])
                shutil.rmtree(out, ignore_errors=True)
                options = ["--task", task, "--out", str(out), "--config", str(config)]
                subprocess.run([*program, str(arguments.dataset / "input"), *options], env=env, check=False)
                seconds = round(sum(server.cpu_times()[:2]) - before)
                score = score_run(out, expected).tasks[task].model_dump(mode="json")
                with results.open("a") as file:
                    print(
                        json.dumps({"task": task, "side": side, "model_cpu_s": seconds, **score}), file=file
                    )


if __name__ == "__main__":
    main()
