"""The tasks that a run is scored on: their gold answers and their configs."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from mas.errors import ConfigError, DataError
from mas.evaluation.configs import TaskConfig, infer_config, read_config
from mas.evaluation.tables import AnswerTable, read_gold


@dataclass(frozen=True)
class Expected:
    gold: AnswerTable
    config: TaskConfig


def load_benchmark(gold: Path, configs: Path | None = None, only: Sequence[str] = ()) -> dict[str, Expected]:
    """The configs' tasks if there are configs, else the gold folder's, narrowed to `only`."""
    answered = [path.parent.name for path in gold.glob("*/gold.csv")]
    if not answered:
        nested = next(gold.glob("*/*/gold.csv"), None)
        fix = f"Try --gold {nested.parent.parent}." if nested else "Name the folder that holds those."
        raise ConfigError(f"{gold} has no <task>/gold.csv. {fix}")
    tasks = answered
    if configs:
        tasks = [path.stem for path in configs.glob("*.json") if not path.name.startswith(".")]
        if not tasks:
            raise ConfigError(f"{configs} has no <task>.json. Name the folder of configs, or omit --configs.")
    if only:
        wanted = {name if name in tasks or not name.isdigit() else f"task_{name}" for name in only}
        if unknown := sorted(wanted - set(tasks)):
            raise ConfigError(f"{configs or gold} has no task named {', '.join(unknown)}.")
        tasks = list(wanted)
    return {task: _expected(task, gold, configs) for task in sorted(tasks, key=_natural)}


def _natural(name: str) -> list[str | int]:
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", name))]


def _expected(task: str, folder: Path, configs: Path | None) -> Expected:
    path = folder / task / "gold.csv"
    if not path.is_file():
        raise DataError(f"{task} has a config, but there is no file {path}.")
    if configs is None:
        gold = read_gold(path)
        return Expected(gold, infer_config(gold))
    config = read_config(configs / f"{task}.json")
    gold = read_gold(path, width=len(config.columns))
    if len(config.columns) != len(gold.columns):
        raise DataError(
            f"{path} has {len(gold.columns)} column(s), but its config has {len(config.columns)}."
        )
    for name, cells, rule in zip(gold.names, gold.columns, config.columns, strict=True):
        try:
            for cell in cells:
                rule.read(cell)
        except ValueError as error:
            raise DataError(f"{path} does not fit its config: in column {name!r}, {error}.") from None
    return Expected(gold, config)
