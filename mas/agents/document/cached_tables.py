"""All the tables of one document, remembered under its content."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from pydantic import TypeAdapter

from mas.agents.base import Policy, Turn
from mas.agents.document.extraction import Extraction, extract, typed
from mas.agents.document.passages import paragraphs
from mas.agents.document.quote_cells import Harvester
from mas.agents.document.table_design import Layout, design, snake
from mas.agents.prompting.sections import one_line
from mas.messages.base import digest
from mas.messages.documents import DocumentText
from mas.tools.effects import Recall, Remember, ToolFailure
from mas.tools.model import estimate_tokens

_TOO_SHORT = 130
"""In tokens. Such a text goes into the brief whole."""
_EXTRACTED_WHOLE = 100_000
"""Up to this many characters every column is extracted, so that the next question need not read it again."""
_STUDY = TypeAdapter(list[Extraction])


def _key(policy: Policy, document: DocumentText) -> str:
    """A capable model does not inherit what a small one made of the document."""
    return digest([policy.strategy.extraction, 1, document.text])


async def remembered(
    turn: Turn, policy: Policy, documents: dict[str, DocumentText]
) -> dict[str, list[Extraction]]:
    keys = {source: _key(policy, document) for source, document in documents.items() if document.text}
    notes = await turn.use(Recall(keys=tuple(keys.values()))) if keys else {}
    return {source: _STUDY.validate_json(notes[key]) for source, key in keys.items() if key in notes}


async def study(
    turn: Turn,
    policy: Policy,
    source: str,
    document: DocumentText,
    *,
    hints: Sequence[str],
    question: str,
    layouts: list[Layout] | None = None,
    in_full: bool = False,
) -> list[Extraction]:
    """Raises ToolFailure if the model cannot even say what the document holds."""
    stem = snake(PurePosixPath(source).stem)
    grids = [grid for grid in document.grids if grid.rows]
    names = [
        stem if len(grids) == 1 else f"{stem}_{snake(grid.name or str(n))}" for n, grid in enumerate(grids, 1)
    ]
    found = [typed(grid.model_copy(update={"name": name})) for grid, name in zip(grids, names, strict=True)]
    # Printed tables are blanked, not cut, so that offsets stay true.
    prose = paragraphs(
        re.sub(r"(?m)^\|.*", lambda row: " " * len(row[0]), document.text) if grids else document.text
    )
    if layouts is None and prose and (in_full or sum(estimate_tokens(p.text) for p in prose) >= _TOO_SHORT):
        printed = [one_line(f"{len(grid.rows)} rows of {', '.join(grid.columns)}") for grid in grids]
        layouts = await design(turn, policy, source, prose, hints, question, printed)
        if layouts is None:
            raise ToolFailure("model", "the model could not say what it holds")

    def narrowed(layout: Layout) -> Layout:
        if in_full or len(document.text) <= _EXTRACTED_WHOLE:
            return layout
        return layout.model_copy(
            update={"columns": tuple(c for c in layout.columns if c.needed or c.name in layout.keys)}
        )

    found += await turn.together(
        extract(Harvester(turn, policy, source, narrowed(layout), prose), layout) for layout in layouts or ()
    )
    if not any(extraction.unread for extraction in found):
        await turn.use(Remember(notes={_key(policy, document): _STUDY.dump_json(found).decode()}))
    return found
