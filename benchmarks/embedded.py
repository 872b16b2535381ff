"""An embedded model under `mas run` and under one plain prompt, task by task, so that a part compares too.

Appends a line of JSON for each answer to OUT/results.jsonl, and leaves out those that it already holds.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path
from unittest.mock import patch

import psutil

from benchmarks.running import MAS
from mas.config.settings import ModelSettings
from mas.evaluation.benchmark import load_benchmark
from mas.evaluation.report import score_run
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
    parser.add_argument("task", nargs="+")
    parser.add_argument("--model", required=True)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--threads", type=int, default=1)
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    config, results = arguments.out / "mas.toml", arguments.out / "results.jsonl"
    config.write_text(SETTINGS)
    results.touch()
    done = {(row["task"], row["side"]) for row in map(json.loads, results.read_text().splitlines())}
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
