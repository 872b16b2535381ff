"""`mas eval`: scores a run against gold answers."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from mas.cli.terminal import plain
from mas.errors import ConfigError

if TYPE_CHECKING:
    from mas.evaluation.comparison import Comparison
    from mas.evaluation.conduct import Behaviour
    from mas.evaluation.report import Cost, RunScore, Totals
    from mas.evaluation.research import Research

FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


@click.command("eval")
@click.argument("run", type=FOLDER)
@click.option("--gold", type=FOLDER, metavar="DIR", required=True, help="The folder of <task>/gold.csv.")
@click.option("--configs", type=FOLDER, metavar="DIR", help="The folder of <task>.json. Inferred if omitted.")
@click.option("--penalty", type=float, metavar="LAMBDA", help="The weight of extra columns.  [default: 0.1]")
@click.option("--against", type=FOLDER, metavar="OTHER_RUN", help="Compare with another run, task by task.")
@click.option("--task", "tasks", metavar="ID", multiple=True, help="Score only this task. Repeatable.")
@click.option(
    "--mode",
    type=click.Choice(["summary", "verbose", "research"]),
    default="summary",
    show_default=True,
    help="Verbose adds the team's behaviour. Research adds calibration and the likely cause of each miss.",
)
@click.option(
    "--metrics",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Where to write a row for each task. [default: RUN/task_metrics.csv]",
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def command(
    run: Path,
    gold: Path,
    configs: Path | None,
    penalty: float | None,
    against: Path | None,
    tasks: tuple[str, ...],
    mode: str,
    metrics: Path | None,
    as_json: bool,
) -> None:
    """Score the predictions in RUN against gold answers.

    RUN is a folder of <task>/prediction.csv, from mas or from any other system.
    """
    from mas.evaluation.benchmark import load_benchmark
    from mas.evaluation.column_score import DEFAULT_PENALTY
    from mas.evaluation.comparison import compare
    from mas.evaluation.conduct import behaviour_of, read_conduct
    from mas.evaluation.metrics import write_metrics
    from mas.evaluation.report import score_run
    from mas.evaluation.research import research

    benchmark = load_benchmark(gold, configs, tasks)
    penalty = DEFAULT_PENALTY if penalty is None else penalty
    report = score_run(run, benchmark, penalty)
    other = score_run(against, benchmark, penalty) if against else None
    conduct = read_conduct(run, report.tasks, report.notices)
    try:
        if any(task.attempted for task in report.tasks.values()):
            write_metrics(metrics or run / "task_metrics.csv", report.tasks, conduct)
    except OSError as error:
        if metrics:
            raise ConfigError(f"cannot write {metrics}: {error.strerror}") from None
        report.notices.append(
            f"Cannot write task_metrics.csv to {run}: {error.strerror}. Try --metrics FILE."
        )
    if mode != "summary" and not conduct:
        report.notices.append(f"{run} has no journals, so the team's behaviour is unknown.")
    behaviour = behaviour_of(conduct.values()) if mode != "summary" and conduct else None
    study = research(run, benchmark, report.tasks, conduct) if mode == "research" else None
    for notice in dict.fromkeys(report.notices + (other.notices if other else [])):
        click.echo(plain(notice), err=True)
    comparison = compare(report, other) if other else None

    if as_json:
        parts = {"against": comparison, "behaviour": behaviour, "research": study}
        document = report.model_dump() | {name: part and part.model_dump() for name, part in parts.items()}
        click.echo(json.dumps(document, indent=2))
        return
    lines = [*_tasks(report), "", *_summary(report)]
    lines += _behaviour(behaviour) if behaviour else ()
    lines += _research(study) if study else ()
    if comparison:
        lines += ["", f"Against {against}, on the {comparison.this.count} task(s) that both attempted"]
        lines += _comparison(comparison)
    for line in lines:
        click.echo(plain(line).rstrip())


def _tasks(report: RunScore) -> Iterator[str]:
    rows = [("task", "score", "passed", "status" if report.approval else "", "")]
    rows += [
        (name, f"{task.score:.3f}", "yes" if task.passed else "no", task.status or "", task.reason or "")
        for name, task in report.tasks.items()
        if task.attempted
    ]
    return _table(rows)


def _table(rows: Sequence[Sequence[object]]) -> Iterator[str]:
    cells = [[f"{cell:,}" if isinstance(cell, int) else str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        yield "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True) if width)


def _summary(report: RunScore) -> Iterator[str]:
    yield _totals("All tasks", report)
    if report.attempted:
        yield _totals("Attempted only", report.attempted)
    if report.approval:
        yield _totals("Approved", report.approval.approved)
        yield _totals("Not approved", report.approval.rest)
    yield from _cost(report.cost)
    yield f"The score's penalty for extra columns is {report.penalty:g}. Intervals are 95%."


def _totals(label: str, totals: Totals | None) -> str:
    if totals is None:
        return f"{label:<18} none"
    low, high = totals.accuracy_interval
    return (
        f"{label:<18} score {totals.score:.3f}  accuracy {totals.accuracy:.3f} "
        f"({totals.passed} of {totals.count}, interval {low:.2f} to {high:.2f})"
    )


def _cost(cost: Cost | None, indent: str = "") -> Iterator[str]:
    if cost:
        for label, spent in (
            ("Model calls", cost.model_calls),
            ("Prompt tokens", cost.prompt_tokens),
            ("Reply tokens", cost.completion_tokens),
        ):
            median = f"{spent.median:,.1f}".removesuffix(".0")
            yield f"{indent + label:<18} median {median}  total {spent.total:,} over {cost.count} task(s)"


def _comparison(comparison: Comparison) -> Iterator[str]:
    for label, side in (("This run", comparison.this), ("Other run", comparison.other)):
        yield _totals(label, side)
        yield from _cost(side.cost, indent="  ")
    yield f"{'Wins':<18} {len(comparison.wins)}  {' '.join(comparison.wins)}"
    yield f"{'Losses':<18} {len(comparison.losses)}  {' '.join(comparison.losses)}"
    yield f"{'Ties':<18} {len(comparison.ties)}"
    spread = " (interval {:+.3f} to {:+.3f})".format(*comparison.interval) if comparison.interval else ""
    yield f"{'Score difference':<18} {comparison.difference:+.3f}{spread}"


def _counted(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{name} {count:,}" for name, count in counts.items()) or "none"


def _behaviour(team: Behaviour) -> Iterator[str]:
    yield from ("", f"The team, over {team.count} task(s)")
    rows = [
        (role, work.turns, work.calls, work.tool_calls, work.failures, work.tokens, f"{work.seconds:,.1f}")
        for role, work in team.analysts.items()
    ]
    yield from _table(
        [("analyst", "turns", "model calls", "tool calls", "failures", "tokens", "seconds"), *rows]
    )
    yield ""
    yield from _table(
        [
            ("Statuses", _counted(team.statuses)),
            ("Decisions", _counted(team.decisions)),
            ("Specialists used", _counted(team.specialists)),
            ("Checks failed", _counted(team.failed_checks)),
            ("Disagreements", f"{team.disagreements:,}, of which {team.meaningful:,} meaningful"),
            ("Auditor triggers", _counted(team.warnings)),
        ]
    )


def _research(study: Research) -> Iterator[str]:
    if study.difficulty:
        yield from ("", "By difficulty")
        yield from (_totals(level, totals) for level, totals in study.difficulty.items())
    if fit := study.calibration:
        yield from ("", f"Calibration: Brier score {fit.brier:.3f}, expected error {fit.expected_error:.3f}")
        bins = [
            (f"{b.low:.1f} to {b.high:.1f}", b.count, f"{b.confidence:.2f}", f"{b.accuracy:.2f}")
            for b in fit.bins
        ]
        yield from _table([("confidence", "tasks", "mean", "accuracy"), *bins])
    if study.warnings:
        yield from ("", "The auditor's warnings, and wrong answers")
        rows = [
            (kind, w.raised, w.raised_wrong, w.released, w.released_wrong)
            for kind, w in study.warnings.items()
        ]
        yield from _table([("warning", "in tasks", "wrong", "on the released query", "wrong"), *rows])
    if study.misses:
        yield from ("", f"Likely causes: {_counted(study.causes)}")
        yield from _table([(task, miss.cause, miss.detail) for task, miss in study.misses.items()])
