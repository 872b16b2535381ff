"""A submission as its reviewers see it: the evidence and the work, without anyone's reasoning."""

from mas.agents.base import Policy
from mas.agents.prompting.sections import (
    Section,
    brief_sections,
    bullets,
    identifier,
    one_line,
    show_result,
    show_table,
    take,
)
from mas.messages.data import Probe, Result
from mas.messages.findings import Brief, TableCard
from mas.messages.payloads import Submission
from mas.tools.model import estimate_tokens
from mas.words import clip

# In tokens. They do not grow with the window, since their purpose is to keep a review cheap.
_TABLES = 1500
_OTHER_TABLES = 600
_PROBES = 900


def submission_sections(policy: Policy, work: Submission) -> list[Section]:
    """Only a thorough review is given the whole brief."""
    brief = work.brief if policy.thorough else _as_used(work.brief, work.result)
    room = policy.model.scaled(3 * _PROBES) if policy.thorough else _PROBES
    probes = take(map(_show_probe, reversed(work.probes)), room)
    return [
        *brief_sections(brief, reading=False),
        Section("What the solver ran first", "\n".join(reversed(probes)), 4),
        Section(
            "The solver's query" if work.result.language == "sql" else "The solver's program",
            work.result.code,
        ),
        Section("Its result", show_result(work.result, 20), 2),
        Section(
            "What the answer tells the user that it assumed", bullets(map(one_line, work.assumptions)), 3
        ),
        Section(
            "Defects that code found in the data. Mending them is no fault, and the user is told",
            bullets(work.defects),
            2,
        ),
    ]


def _show_probe(probe: Probe) -> str:
    return f"> {clip(probe.code, 500)}\n{clip(probe.seen, 700)}"


def _as_used(brief: Brief, result: Result) -> Brief:
    """The tables that the result was computed from, and only the names of the others. Every rule stays."""
    used = [card for card in brief.grounds.tables if card.name in result.sources]
    # The synthesizer makes one finding of each card, in their order.
    cards = zip((f for f in brief.findings if f.kind == "table"), brief.grounds.tables, strict=True)
    tables = [
        finding.model_copy(update={"text": _within(card, result.code, _TABLES // len(used))})
        for finding, card in cards
        if card in used
    ]
    unused = [
        clip(f"{identifier(card.name)}({', '.join(identifier(c.name) for c in card.columns)})", 150)
        for card in brief.grounds.tables
        if card not in used
    ]
    others = take([*unused, *(clip(line, 150) for line in brief.grounds.others)], _OTHER_TABLES)
    dropped = ("table", "join") if len(result.sources) < 2 else ("table",)
    rest = [
        finding
        for finding in brief.findings
        if finding.kind not in dropped and (not finding.tables or set(finding.tables) & set(result.sources))
    ]
    return brief.model_copy(
        update={
            "findings": (*tables, *rest),
            "grounds": brief.grounds.model_copy(update={"others": tuple(others)}),
        }
    )


def _within(card: TableCard, code: str, tokens: int) -> str:
    """Columns that the query ignores keep their values while there is room, as rival readings lie there."""
    if estimate_tokens(whole := show_table(card)) <= tokens:
        return whole
    bare = {"profile": "", "meaning": ""}
    columns = [c if c.name.casefold() in code.casefold() else c.model_copy(update=bare) for c in card.columns]
    lines = show_table(card.model_copy(update={"columns": tuple(columns)})).split("\n")
    return "\n".join(clip(line, 3 * tokens) for line in lines)
