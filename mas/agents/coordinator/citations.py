"""What an answer says of the user's own rules. Code decides it, from the query that was released."""

from collections.abc import Sequence

from mas.memory.corrections.usage import Use, never_tested, uses
from mas.messages.caveats import Caveat, CaveatKind
from mas.messages.corrections import Correction
from mas.messages.verdicts import Candidate


def citations(corrections: Sequence[Correction], question: str, answer: Candidate) -> list[Caveat]:
    by_id = {each.id: each for each in corrections}
    found = []
    for use in uses(corrections, question, answer.code, answer.sources):
        if said := _said(use, by_id, answer):
            found.append(Caveat(kind=said[0], text=said[1], by="domain", rule=use.correction.id))
    return found


def _said(use: Use, by_id: dict[str, Correction], answer: Candidate) -> tuple[CaveatKind, str] | None:
    each = use.correction
    if each.gone:
        return "data", each.warning
    if each.kind == "example":
        return None if use.lacking else ("assumption", f"It draws on your verified {each.cited}.")
    if use.lacking:
        return "method", f"It may not follow your {each.cited}: its code never uses {', '.join(use.lacking)}."
    if answer.language == "sql" and (untested := ", ".join(never_tested(each, answer.code))):
        return "method", f"It may not follow your {each.cited}: its query has no condition on {untested}."
    text = f"It follows your {each.cited}." if use.shows else f"The solver was given your {each.cited}."
    older = [by_id[old].cited for old in each.contradicts if old in by_id]
    return "assumption", f"{text} The older {' and '.join(older)} may say otherwise." if older else text
