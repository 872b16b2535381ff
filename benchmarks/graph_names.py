"""Measures how well a graph from ten MLflow traces explains ten others, whose names vary by run.

python -m benchmarks.graph_names [--seeds N] [--keep DIR]

MLflow itself writes the traces, while a scripted support bot takes a random path. It needs `mlflow-skinny`.
"""

import os
import tempfile
from collections import Counter
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from random import Random
from statistics import median
from typing import Any

import click

from mas.graph.conformance import check
from mas.graph.inference import infer
from mas.graph.model import Graph
from mas.graph.reading import Reader
from mas.graph.steps import Trace

RUNS = 20
SPECIALISTS = {
    "billing_agent": ("get_invoice", "issue_refund"),
    "shipping_agent": ("track_parcel", "resend_parcel"),
    "tech_agent": ("search_docs", "open_ticket"),
}


class Bot:
    """It classifies a request and hands it to a specialist, whose look-up may fail and who may then act."""

    def __init__(self, mlflow: Any, random: Random) -> None:
        self.mlflow, self.random = mlflow, random

    def call(self, name: str, kind: str, failing: float = 0) -> bool:
        with suppress(TimeoutError), self.mlflow.start_span(name, kind):
            if self.random.random() < failing:
                raise TimeoutError(f"{name} did not answer")
            return True
        return False

    def run(self, root: str) -> str:
        with self.mlflow.start_span(root, "AGENT"):
            self.call("load_history", "RETRIEVER")
            with self.mlflow.start_span("triage", "AGENT"):
                self.call("chat", "CHAT_MODEL")
            name, (look, act) = self.random.choice(list(SPECIALISTS.items()))
            with self.mlflow.start_span(name, "AGENT"):
                self.call("chat", "CHAT_MODEL")
                while not self.call(look, "TOOL", failing=0.2):
                    self.call("chat", "CHAT_MODEL")
                self.call("chat", "CHAT_MODEL")
                if self.random.random() < 0.5:
                    self.call(act, "TOOL")
            with self.mlflow.start_span("writer", "AGENT"):
                self.call("chat", "CHAT_MODEL")
        return str(self.mlflow.get_trace(self.mlflow.get_last_active_trace_id()).to_json())


def record(bot: Bot, roots: list[str], folder: Path) -> list[Trace]:
    folder.mkdir(parents=True, exist_ok=True)
    for number, root in enumerate(roots):
        (folder / f"{number:02}.json").write_text(bot.run(root), "utf-8")
    return list(Reader().read([folder]))


def flagged(graph: Graph, traces: list[Trace]) -> int:
    return sum(bool(verdict.departures) for verdict in check(graph, traces).verdicts)


def measure(mlflow: Any, names: list[str], seeds: int, folder: Path) -> dict[str, str]:
    damages = import_module("tests.graph.corpus").DAMAGE
    fitness, states = [], []
    caught: Counter[str] = Counter()
    tried: Counter[str] = Counter()
    for seed in range(seeds):
        traces = record(Bot(mlflow, Random(seed)), names, folder / str(seed))
        graph, held, random = infer(traces[: RUNS // 2]), traces[RUNS // 2 :], Random(seed)
        fitness.append(check(graph, held).fitness)
        states.append(len(graph.states))
        # A trace that is flagged anyway would make any damage look detected.
        sound = [trace for trace in held if not flagged(graph, [trace])]
        stranger = record(Bot(mlflow, random), ["sales_bot_r017"], folder / f"{seed}-stranger")
        trials = {"sound traces": held, "another bot's root": stranger}
        trials |= {name: [damage(trace, random) for trace in sound] for name, damage in damages.items()}
        caught.update({name: flagged(graph, trial) for name, trial in trials.items()})
        tried.update({name: len(trial) for name, trial in trials.items()})
    return {
        "States, median": f"{median(states):g}",
        "Fitness, median": f"{median(fitness):.3f}",
        "Fitness, lowest": f"{min(fitness):.3f}",
    } | {f"Flagged: {name}": f"{caught[name]} of {total}" for name, total in tried.items()}


@click.command(help=__doc__)
@click.option("--seeds", default=10, help="How many sets of twenty traces.")
@click.option("--keep", type=Path, help="Keep the traces here.")
def main(seeds: int, keep: Path | None) -> None:
    varying = import_module("tests.graph.samples").varying
    roots = {"the same in every run": ["support_bot"] * RUNS}
    roots |= {k: [f"support_bot_{v}" for v in varying(k, RUNS)] for k in ("counter", "date", "user", "id")}
    with tempfile.TemporaryDirectory() as scratch:
        os.environ |= {
            "MLFLOW_DISABLE_TELEMETRY": "true",
            "MLFLOW_ENABLE_ASYNC_TRACE_LOGGING": "false",
            "MLFLOW_ALLOW_FILE_STORE": "true",
            "MLFLOW_TRACKING_URI": Path(scratch, "store").as_uri(),
        }
        mlflow, folder = import_module("mlflow"), keep or Path(scratch)
        columns = {kind: measure(mlflow, names, seeds, folder / kind) for kind, names in roots.items()}
    print(f"MLflow {mlflow.__version__}\n\n| | {' | '.join(columns)} |\n|{'---|' * (len(columns) + 1)}")
    for row in columns["counter"]:
        print(f"| {row} | {' | '.join(column[row] for column in columns.values())} |")


if __name__ == "__main__":
    main()
