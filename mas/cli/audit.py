"""`mas audit`: grades a run as a multi-agent system."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from mas.cli.replay import ONLY, RUN, histories
from mas.cli.terminal import plain

if TYPE_CHECKING:
    from mas.traces.audit.grading import Audit
    from mas.traces.audit.observations import Citation
    from mas.traces.audit.prompts import PromptParts, Span

_COLOURS = {"pass": "green", "partial": "yellow", "fail": "red"}
_SPANS: dict[Span, str] = {"static": "static", "session": "per session", "turn": "per turn"}
_SHOWN = 10


@click.command("audit")
@RUN
@ONLY
@click.option("--prompts", is_flag=True, help="List the parts of every prompt.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def command(run: Path, only: tuple[str, ...], prompts: bool, as_json: bool) -> None:
    """Grade RUN on the nine criteria of a multi-agent system, with message ids as evidence.

    Exits 1 if a criterion fails.
    """
    import json

    from mas.traces.audit.grading import audit

    report = audit(histories(run, only))
    if as_json:
        click.echo(json.dumps(report.model_dump(), indent=2))
    else:
        blocks = [_criteria(report), _analysts(report), _verdicts(report), _sizes(report)]
        blocks += map(_prompt, report.prompts if prompts else ())
        click.echo("\n\n".join(filter(None, ("\n".join(block) for block in blocks))))
    if any(criterion.grade == "fail" for criterion in report.criteria):
        raise click.exceptions.Exit(1)


def _cited(evidence: Citation) -> str:
    return plain(
        f"{evidence.note} [{' '.join([evidence.task, *(name[:8] for name in evidence.messages[:2])])}]"
    )


def _some(lines: Sequence[str], indent: str) -> Iterator[str]:
    yield from (indent + line for line in lines[:_SHOWN])
    if len(lines) > _SHOWN:
        yield f"{indent}and {len(lines) - _SHOWN:,} more, which --json lists"


def _criteria(report: Audit) -> Iterator[str]:
    yield click.style(f"Criteria, over {len(report.tasks)} task(s)", bold=True)
    for criterion in report.criteria:
        yield f"{click.style(criterion.grade.ljust(14), fg=_COLOURS.get(criterion.grade))}{criterion.name}"
        yield from _some([f"breach: {_cited(breach)}" for breach in criterion.breaches], " " * 16)
        for clause in criterion.clauses:
            yield f"{f'{clause.count:,} ×' if clause.count else 'never':>15} {clause.text}"
            yield from (click.style(f"{'':18}{_cited(example)}", dim=True) for example in clause.examples[:1])


def _analysts(report: Audit) -> Iterator[str]:
    from mas.cli.answers import table_lines

    yield click.style("What each analyst cost, and in how many tasks it counted", bold=True)
    total = max(1, sum(analyst.usage.tokens for analyst in report.analysts.values()))
    head = ["analyst", "turns", "calls", "tokens", "share", "ran", "consumed", "changed", "caveats"]
    rows = [
        [
            role,
            *(f"{count:,}" for count in (a.turns, a.usage.model_calls, a.usage.tokens)),
            f"{a.usage.tokens / total:.0%}",
            *(f"{count:,}" for count in (a.ran, len(a.consumed), len(a.changed), a.caveats)),
        ]
        for role, a in report.analysts.items()
    ]
    lines = table_lines([head, *rows], right=range(1, len(head)))
    examples = ["", "", *(_cited(a.changed[0]) if a.changed else "" for a in report.analysts.values())]
    for line, example in zip(lines, examples, strict=True):
        yield line + (click.style(f"  {example}", dim=True) if example else "")
    escalations = ", ".join(f"{kind} {count:,}" for kind, count in report.escalations.items())
    yield plain(f"Evidence that called for more work: {escalations or 'none'}")


def _verdicts(report: Audit) -> Iterator[str]:
    yield click.style(f"Forceful verdicts: {report.obeyed:,} obeyed, {len(report.unobeyed):,} not", bold=True)
    yield from _some([f"{v.fate}: the {plain(v.by)}: {_cited(v)}" for v in report.unobeyed], "  ")


def _sizes(report: Audit) -> Iterator[str]:
    from mas.cli.answers import table_lines

    by_agent: defaultdict[str, list[PromptParts]] = defaultdict(list)
    for prompt in report.prompts:
        by_agent[prompt.agent].append(prompt)
    rows = [
        [agent, str(len(each)), *(f"{sum(p.size(span) for p in each) / len(each):,.0f}" for span in _SPANS)]
        for agent, each in by_agent.items()
    ]
    if rows:
        yield click.style("Prompts, in mean characters", bold=True)
        yield from table_lines([["analyst", "calls", *_SPANS.values()], *rows])


def _prompt(prompt: PromptParts) -> Iterator[str]:
    yield click.style(
        plain(f"{prompt.task} {prompt.turn[:8]} {prompt.agent}, {prompt.tokens:,} tokens"), bold=True
    )
    yield from (
        f"  {_SPANS[part.span]:<11} {part.characters:>7,}  {plain(part.title)}" for part in prompt.parts
    )
