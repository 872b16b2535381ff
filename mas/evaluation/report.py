"""Scores one run. The models here are the JSON that `mas eval --json` prints."""

import math
import statistics
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Self

from pydantic import BaseModel, NonNegativeInt, ValidationError

from mas.encoding import read_text
from mas.errors import ConfigError, DataError
from mas.evaluation.accuracy import mismatch
from mas.evaluation.benchmark import Expected
from mas.evaluation.column_score import DEFAULT_PENALTY, ColumnMatch, match_columns
from mas.evaluation.tables import read_prediction
from mas.evaluation.uncertainty import Interval, wilson


class Usage(BaseModel):
    model_calls: NonNegativeInt
    prompt_tokens: NonNegativeInt
    completion_tokens: NonNegativeInt


class _Confidence(BaseModel):
    overall: float | None = None


class _Trace(BaseModel):
    status: str | None = None
    team_confidence: _Confidence | None = None
    usage: Usage | None = None


class TaskScore(BaseModel):
    score: float
    recall: float
    penalty: float
    """What the extra columns cost."""
    passed: bool
    reason: str | None
    """Why it did not pass."""
    attempted: bool
    """The run has a folder for it, with or without a prediction."""
    status: str | None
    confidence: float | None
    usage: Usage | None


class Totals(BaseModel):
    count: int
    passed: int
    score: float
    accuracy: float
    accuracy_interval: Interval

    @classmethod
    def of(cls, tasks: Collection[TaskScore]) -> Self:
        passed = sum(task.passed for task in tasks)
        return cls(
            count=len(tasks),
            passed=passed,
            score=statistics.fmean(task.score for task in tasks),
            accuracy=passed / len(tasks),
            accuracy_interval=wilson(passed, len(tasks)),
        )


class Approval(BaseModel):
    """Among tasks whose trace has a status. A side with no task is None."""

    approved: Totals | None
    rest: Totals | None


class Spent(BaseModel):
    median: float
    total: int


class Cost(BaseModel):
    count: int
    """The tasks whose trace records usage."""
    model_calls: Spent
    prompt_tokens: Spent
    completion_tokens: Spent


class RunScore(Totals):
    penalty: float
    attempted: Totals | None
    """Only when the run left some of the tasks out."""
    approval: Approval | None
    cost: Cost | None
    tasks: dict[str, TaskScore]
    notices: list[str]


def score_run(run: Path, benchmark: Mapping[str, Expected], penalty: float = DEFAULT_PENALTY) -> RunScore:
    """A missing or malformed prediction scores 0 and fails only its own task."""
    if not (math.isfinite(penalty) and penalty >= 0):
        raise ConfigError(f"The penalty must be a number from 0 up, not {penalty}.")
    notices = [expected.gold.blemish for expected in benchmark.values() if expected.gold.blemish]
    tasks = {
        name: _score_task(run / name, expected, penalty, notices) for name, expected in benchmark.items()
    }
    attempted = [task for task in tasks.values() if task.attempted]
    if not attempted:
        notices.append(f"{run} holds none of these tasks: expected {next(iter(tasks))}/prediction.csv in it.")
    return RunScore(
        **dict(Totals.of(tasks.values())),
        penalty=penalty,
        attempted=Totals.of(attempted) if 0 < len(attempted) < len(tasks) else None,
        approval=_approval(attempted),
        cost=cost_of(attempted),
        tasks=tasks,
        notices=notices,
    )


def cost_of(tasks: Collection[TaskScore]) -> Cost | None:
    usages = [task.usage for task in tasks if task.usage]
    if not usages:
        return None
    amounts = {field: [getattr(usage, field) for usage in usages] for field in Usage.model_fields}
    spent = {field: Spent(median=statistics.median(each), total=sum(each)) for field, each in amounts.items()}
    return Cost(count=len(usages), **spent)


def _score_task(folder: Path, expected: Expected, penalty: float, notices: list[str]) -> TaskScore:
    match, reason = judge(folder / "prediction.csv", expected)
    trace = _Trace()
    if (path := folder / "trace.json").is_file():
        try:
            trace = _Trace.model_validate_json(read_text(path))
        except (DataError, ValidationError):
            notices.append(f"{path} cannot be read as a trace, so its status and cost are left out.")
    return TaskScore(
        score=match.score(penalty) if match else 0.0,
        recall=match.recall if match else 0.0,
        penalty=penalty * match.excess if match else 0.0,
        passed=reason is None,
        reason=reason if folder.is_dir() else "not attempted",
        attempted=folder.is_dir(),
        status=trace.status,
        confidence=trace.team_confidence.overall if trace.team_confidence else None,
        usage=trace.usage,
    )


def judge(path: Path, expected: Expected) -> tuple[ColumnMatch | None, str | None]:
    """How the columns match, if the file can be read, and why it does not pass, if it does not."""
    if not path.is_file():
        return None, "no prediction.csv"
    try:
        prediction = read_prediction(path)
    except DataError as error:
        return None, str(error)
    return match_columns(expected.gold, prediction), mismatch(expected.gold, prediction, expected.config)


def _approval(tasks: Collection[TaskScore]) -> Approval | None:
    approved = [task for task in tasks if task.status == "approved"]
    rest = [task for task in tasks if task.status not in ("approved", None)]
    if not approved and not rest:
        return None
    return Approval(
        approved=Totals.of(approved) if approved else None, rest=Totals.of(rest) if rest else None
    )
