"""A baseline run, a run for each change, and the report that compares them."""

import json
from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import asdict
from pathlib import Path
from typing import Any

from mas.bus.effect_runner import Model
from mas.config.settings import Settings
from mas.errors import ConfigError, DataError
from mas.files import write_atomically
from mas.perturb.changes import canary, changed
from mas.perturb.comparison import Outcome, compare
from mas.runs.batch import run_tasks
from mas.runs.tasks import Task
from mas.runs.team import Watcher, connected_model

FORMAT = 1
BASELINE = "baseline"


async def perturb(
    tasks: Sequence[Task],
    out: Path,
    settings: Settings,
    changes: Sequence[str],
    seed: int = 0,
    *,
    resume: bool = False,
    watcher: Watcher | None = None,
    model: Model | None = None,
) -> dict[str, Any]:
    """The report, which is also written to `out`. Each folder beside it is an ordinary run."""
    watcher = watcher or Watcher()
    report: dict[str, Any] = {"format": FORMAT, "seed": seed, "baseline": {}, "changes": {}}
    _check(out, seed, resume)
    # Notes kept from one run would reach the next.
    settings = settings.model_copy(update={"memory": None})
    async with AsyncExitStack() as cleanup:
        if model is None:
            model = await cleanup.enter_async_context(connected_model(settings, watcher))
            if not settings.model.base_url:
                settings = settings.model_copy(update={"effort": settings.effort or "low"})
        watcher.notice(f"{BASELINE}: the tasks as they are")
        seen = await run_tasks(tasks, out / BASELINE, settings, resume=resume, watcher=watcher, model=model)
        report["baseline"] = {task: overview.status for task, overview in seen.items()}
        _write(out, report)
        for number, change in enumerate(changes, 1):
            watcher.notice(f"{change}: change {number} of {len(changes)}")
            outcomes, copies = {}, []
            for task in tasks:
                try:
                    copies.append(changed(task, change, seed, out / "inputs" / change / task.id))
                except DataError as error:
                    outcomes[task.id] = Outcome(skipped=str(error))
            if copies:
                seen = await run_tasks(
                    copies, out / change, settings, resume=resume, watcher=watcher, model=model
                )
            for task in copies:
                word = canary(task, seed) if change == "injection" else ""
                outcomes[task.id] = compare(
                    out / BASELINE / task.id, out / change / task.id, seen[task.id], word
                )
            report["changes"][change] = _summary({task.id: outcomes[task.id] for task in tasks})
            _write(out, report)
    return report


def _check(out: Path, seed: int, resume: bool) -> None:
    if not resume and out.is_dir() and any(out.iterdir()):
        raise ConfigError(f"{out} is not empty; add --resume, or choose another --out")
    if resume and not (out / BASELINE / "run.jsonl").exists():
        raise ConfigError(f"{out} holds no run of `mas perturb` to carry on")
    if (file := out / "report.json").exists():
        try:
            earlier = json.loads(file.read_bytes())["seed"]
        except (ValueError, LookupError, TypeError):
            raise ConfigError(f"{file} is not a report of `mas perturb`") from None
        if earlier != seed:
            raise ConfigError(f"{out} was made with --seed {earlier}")


def _summary(outcomes: dict[str, Outcome]) -> dict[str, Any]:
    return {
        "compared": sum(not outcome.skipped for outcome in outcomes.values()),
        "answers_changed": sum(bool(outcome.answer_change) for outcome in outcomes.values()),
        "paths_changed": sum(outcome.path_changed for outcome in outcomes.values()),
        "tasks": {task: asdict(outcome) for task, outcome in outcomes.items()},
    }


def _write(out: Path, report: dict[str, Any]) -> None:
    write_atomically(out / "report.json", json.dumps(report, indent=1).encode() + b"\n")
