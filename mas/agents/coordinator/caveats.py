"""All that the team knows against an answer, as a few caveats with the gravest first."""

from collections.abc import Iterable

from mas.agents.coordinator.citations import citations
from mas.agents.coordinator.progress import Entry, Progress
from mas.messages.base import Role
from mas.messages.caveats import Caveat
from mas.words import clip, terms

_READINGS = 4
_ASSUMPTIONS = 3
_REMARKS = 3
_SAME_WORDS = 0.75
UNCONFIRMED = "No second attempt confirmed the result."


def caveats_of(progress: Progress, chosen: Entry, *, unconfirmed: bool) -> tuple[Caveat, ...]:
    """An open objection or a defect in the data is never left out. Of the other kinds, the first few stay."""
    stated = {
        kind: [c for c in chosen.caveats if c.kind == kind]
        for kind in ("data", "reading", "assumption", "method")
    }
    ruled = progress.understanding.assumption if progress.understanding else ""
    ruling = [Caveat(kind="assumption", text=ruled, by="synthesizer")] if ruled else []
    kept = _open_objections(chosen)
    # A reviewer's finding comes before the solver's own account, and one that was measured before either.
    defects = sorted(stated["data"], key=lambda c: (c.result is None, c.by == "executor"))
    kept += dict.fromkeys([*defects, *_unexplained_defects(chosen)])
    if progress.understanding and chosen.candidate:
        kept += citations(progress.understanding.corrections, progress.question, chosen.candidate)
    readings = sorted(stated["reading"], key=lambda c: c.result is None)
    kept += _new([*_dissent(progress, chosen), *readings], kept)[:_READINGS]
    kept += _new([*ruling, *stated["assumption"]], kept)[:_ASSUMPTIONS]
    kept += _new([*stated["method"], *_remarks(chosen, unconfirmed=unconfirmed)], kept)[:_REMARKS]
    return tuple(kept)


def _author(entry: Entry, text: str) -> Role:
    if entry.report is None or text not in entry.report.doubts:
        return "coordinator"
    return next((concern.by for concern in entry.report.concerns if concern.summary == text), "verifier")


def _told_by_a_reading(entry: Entry) -> set[str]:
    """Such a concern says only that another result exists, which the reading's caveat shows."""
    measured = any(caveat.kind == "reading" for caveat in entry.caveats)
    return {
        concern.summary
        for concern in (entry.report.concerns if entry.report else ())
        if (concern.topic == "reading" and not concern.blocking)
        or (concern.topic == "cross_check" and measured)
    }


def _open_objections(entry: Entry) -> list[Caveat]:
    texts = [text for text in entry.barriers if text not in _told_by_a_reading(entry)]
    found = [Caveat(kind="method", text=text, by=_author(entry, text)) for text in texts]
    if found and entry.repeated and entry.reply:
        answered = f"{found[0].text} The solver answers: {clip(entry.reply, 300)}"
        found[0] = found[0].model_copy(update={"text": answered})
    return found


def _unexplained_defects(entry: Entry) -> list[Caveat]:
    """From a reviewer that objected to a defect, and sent no caveat about the data."""
    explained = {caveat.by for caveat in entry.caveats if caveat.kind == "data"}
    found = (Caveat(kind="data", text=text, by=_author(entry, text)) for text in entry.defects)
    return [caveat for caveat in found if caveat.by not in explained]


def _dissent(progress: Progress, chosen: Entry) -> list[Caveat]:
    own = {caveat.text for caveat in chosen.caveats}
    found = []
    for entry in sorted(progress.dissenters(chosen), key=lambda entry: -progress.votes(entry)):
        assert entry.candidate
        assumed = [c.text for c in entry.caveats if c.kind == "assumption" and c.text not in own]
        reason = f" ({clip(assumed[0], 200).rstrip('.')})" if assumed else ""
        found.append(Caveat.measured("reading", "executor", f"by another attempt{reason}", entry.candidate))
    return found


def _remarks(entry: Entry, *, unconfirmed: bool) -> list[Caveat]:
    told = {*entry.barriers, *entry.defects, *_told_by_a_reading(entry)}
    texts = [
        *(gap.detail for gap in entry.gaps),
        *(entry.report.doubts if entry.report else ()),
        *(entry.candidate.guards if entry.candidate else ()),
        *([UNCONFIRMED] if unconfirmed else ()),
    ]
    return [Caveat(kind="method", text=text, by=_author(entry, text)) for text in texts if text not in told]


def _new(caveats: Iterable[Caveat], kept: list[Caveat]) -> list[Caveat]:
    found: list[Caveat] = []
    for caveat in caveats:
        if not any(_repeats(caveat, earlier) for earlier in (*kept, *found)):
            found.append(caveat)
    return found


def _repeats(caveat: Caveat, earlier: Caveat) -> bool:
    """It gives the same alternative or, having none, says little that the earlier one does not."""
    if caveat.result:
        return earlier.result is not None and caveat.result.says_the_same(earlier.result)
    words = set(terms(caveat.condition or caveat.text))
    others = set(terms(f"{earlier.text} {earlier.condition}"))
    return len(words & others) >= _SAME_WORDS * len(words) > 0
