"""Traces and reports as lines for a terminal."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:  # so that `mas --help` does not load them
    from mas.graph.conformance import Conformance
    from mas.graph.steps import Trace
from mas.words import clip

_LISTED = 20


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listing(trace: Trace) -> list[str]:
    numbers = {step.id: str(number) for number, step in enumerate(trace.steps, 1)}
    origin = min((step.start for step in trace.steps if step.start is not None), default=0)
    rows = [("#", "after", "seconds", "subject", "state", "tools", "tokens", "error")]
    for step in trace.steps:
        rows.append(
            (
                numbers[step.id],
                ",".join(numbers.get(cause, "?") for cause in step.after),
                "" if step.start is None else f"{(step.start - origin) / 1e9:.3f}",
                f"{step.subject} → {step.receiver}" if step.receiver else step.subject,
                f"({step.name})" if step.kind == "plumbing" else step.state,
                ", ".join(step.tools),
                f"{step.tokens:,}" if step.tokens else "",
                "; ".join(step.errors),
            )
        )
    columns = [[clip(text, 50) for text in column] for column in zip(*rows, strict=True) if any(column[1:])]
    for column in columns:
        width, align = (
            max(map(len, column)),
            str.rjust if column[0] in ("#", "seconds", "tokens") else str.ljust,
        )
        column[:] = [align(cell, width) for cell in column]
    title = f"{trace.id}: {counted(len(trace.steps), 'step')} ({trace.format}) in {trace.file}"
    return [title, *("  ".join(row).rstrip() for row in zip(*columns, strict=True))]


def verdict(report: Conformance) -> list[str]:
    departing = [trace for trace in report.verdicts if trace.departures]
    lines = []
    for trace in departing[:_LISTED]:
        first, more = trace.departures[0], len(trace.departures) - 1
        others = f" (and {more} more)" if more else ""
        lines += [
            f"{trace.id}: step {first.number}, {first.state}: {first.reason}{others}",
            f"  {first.place}",
        ]
    if len(departing) > _LISTED:
        lines.append(f"… and {counted(len(departing) - _LISTED, 'more trace')}; --json lists them all")
    lines += [f"The router's table does not allow {message}" for message in report.forbidden]
    if lines:
        lines.append("")
    explained = report.moves - report.unexplained
    # Rounded down, so that 1.0000 always means that everything is explained.
    fitness = explained * 10_000 // report.moves / 10_000 if report.moves else 1
    lines += [
        f"Fitness    {fitness:.4f}  {explained:,} of {report.moves:,} moves are explained",
        f"Precision  {report.precision:.4f}  the share of what the graph allows that these traces do",
        f"Traces     {len(report.verdicts) - len(departing):,} of {len(report.verdicts):,} fit",
    ]
    if report.messages:
        used = len(report.messages) - len(report.forbidden)
        lines.append(
            f"Router     {used} of {used + len(report.unused)} routes used, {len(report.forbidden)} forbidden"
        )
    return lines
