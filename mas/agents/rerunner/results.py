"""Computes one saved result again."""

import re
from collections.abc import Iterable
from contextlib import suppress

from mas.agents.base import Turn
from mas.messages.base import Value
from mas.messages.caveats import Caveat
from mas.messages.reruns import Fit, Mismatch, ResultChange, SavedAnswer
from mas.messages.verdicts import Candidate
from mas.tools.effects import Audit, CompareRows, Refit, RunPython, RunSql, ToolFailure
from mas.words import listed


class Recomputation(Value):
    old: Candidate
    fit: Fit
    result: Candidate | None = None
    """None if a mismatch bars it."""
    change: ResultChange | None = None
    defects: tuple[Caveat, ...] = ()
    """What the steward says of the rows that it rests on."""


async def recompute(turn: Turn, saved: SavedAnswer, old: Candidate) -> Recomputation:
    fit = Fit(code=old.code)
    try:
        fit = await _fit(turn, saved, old)
        if any(mismatch.effect == "fails" for mismatch in fit.mismatches):
            return Recomputation(old=old, fit=fit)
        result = await _run(turn, old.language, fit.code)
    except ToolFailure as failure:
        text = f"The saved {'query' if old.language == 'sql' else 'program'} fails on the new data:"
        barred = Mismatch(kind="query", effect="fails", text=text, evidence=failure.message)
        return Recomputation(old=old, fit=_with(fit, [barred]))
    change = await turn.use(CompareRows(before=old, after=result))
    return Recomputation(
        old=old, fit=_with(fit, await _faults(turn, saved, old, result)), result=result, change=change
    )


async def carried(turn: Turn, saved: SavedAnswer, caveat: Caveat, now: Recomputation) -> Caveat | None:
    """An earlier caveat as it holds today. The steward speaks anew, except of defects that the code mends."""
    assert now.result
    if caveat.by == "steward" and (not caveat.result or subject(caveat) in map(subject, now.defects)):
        return None
    if (earlier := caveat.result) is None:
        return caveat.model_copy(update={"text": _dated(caveat)})
    if figures := caveat.figures:  # a child task's caveat comes with the figures of its day
        finding = caveat.text.removesuffix(f"{figures.answer}; {figures.alternative} {caveat.condition}.")
        caveat = caveat.model_copy(update={"text": finding.strip(), "figures": None})
    with suppress(ToolFailure):
        fit = await _fit(turn, saved, earlier)
        if not any(mismatch.effect == "fails" for mismatch in fit.mismatches):
            other = await _run(turn, earlier.language, fit.code)
            if other.says_the_same(now.result):
                return None
            text = _dated(caveat)
            return caveat.model_copy(update={"text": text, "query": other.code, "result": other})
    text = f"The answer may differ {caveat.condition}, which could not be measured on the new data."
    return caveat.model_copy(update={"text": text, "query": "", "result": None})


def subject(defect: Caveat) -> str:
    """The same for a defect whose counts and examples have changed."""
    return re.sub(r"(?: \(|\. ).*|[0-9,.%]+|s\b", "", defect.text)


def _dated(caveat: Caveat) -> str:
    """Its counts are of the data of its day."""
    counts = (caveat.kind == "data" or caveat.by == "investigator") and any(map(str.isdigit, caveat.text))
    return f"When first answered: {caveat.text}" if counts else caveat.text


async def _fit(turn: Turn, saved: SavedAnswer, old: Candidate) -> Fit:
    return await turn.use(
        Refit(
            language=old.language,
            code=old.code,
            sources=old.sources,
            question=saved.question,
            before=saved.catalog.tables,
        )
    )


async def _run(turn: Turn, language: str, code: str) -> Candidate:
    effect = RunSql(sql=code, keep=True) if language == "sql" else RunPython(code=code, keep=True)
    return Candidate.of(await turn.use(effect))


async def _faults(turn: Turn, saved: SavedAnswer, old: Candidate, result: Candidate) -> list[Mismatch]:
    """A join that was safe may now multiply rows, and a tie may now be cut."""
    found = []
    if lost := [name for name in old.columns if name not in result.columns]:
        text = f"The result no longer has {listed(lost)}."
        found.append(Mismatch(kind="column", effect="doubt", text=text))
    if result.language == "sql":
        with suppress(ToolFailure):
            found += [
                Mismatch(
                    kind="query",
                    effect="doubt" if flaw.certain else "caveat",
                    text=flaw.summary,
                    evidence=flaw.evidence,
                )
                for flaw in await turn.use(Audit(sql=result.code))
                if flaw.summary not in saved.approval.flaws
            ]
    return found


def _with(fit: Fit, mismatches: Iterable[Mismatch]) -> Fit:
    return fit.model_copy(update={"mismatches": (*fit.mismatches, *mismatches)})
