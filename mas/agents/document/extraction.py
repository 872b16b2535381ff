"""A document into a table: chunks in parallel, one more look at what failed, and a merge by key."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from mas.agents.document import form_extraction
from mas.agents.document.passages import Paragraph
from mas.agents.document.quote_cells import Claim, Harvest, Harvester, Problem
from mas.agents.document.quoted_values import as_numbers
from mas.agents.document.table_design import Layout
from mas.messages.base import Value
from mas.messages.documents import Extracted, QuotedCell
from mas.words import STOPWORDS

_LEAD = re.compile(rf"(?:[A-Za-z]+(?: (?:{'|'.join(sorted(STOPWORDS))}))?|[^\W\d]{{1,2}})?\W{{0,3}}$")
"""The last word that says something, and what follows it."""
_STRENGTH = {"stated": 0, "missing": 1, "corrected": 2}


class Extraction(Value):
    table: Extracted
    layout: Layout | None = None
    """With the columns that were left out too. None for what was a table already."""
    unsupported: int = 0
    """Values that the text did not bear out, and that were left null."""
    disputed: int = 0
    """Cells for which the text gives two values, and marks neither as a correction."""
    missed: int = 0
    """Keys that occur in the text and not in the table."""
    unread: int = 0
    """Paragraphs."""
    cause: str = ""

    @property
    def coverage(self) -> float:
        return len(self.table.rows) / max(1, len(self.table.rows) + self.missed)

    @property
    def left_out(self) -> list[str]:
        return [
            c.name for c in (self.layout.columns if self.layout else ()) if c.name not in self.table.columns
        ]


async def extract(harvester: Harvester, whole: Layout) -> Extraction:
    """`harvester.layout` holds the columns to extract, out of those in `whole`."""
    if harvester.policy.strategy.extraction == "forms":
        harvester, harvest = await form_extraction.read(harvester)
        settled = {column.name: column for column in harvester.layout.columns}
        columns = tuple(settled.get(column.name, column) for column in whole.columns)
        whole = harvester.layout.model_copy(update={"columns": columns})
    else:
        harvest = await _read_twice(harvester)
    everything, layout = harvester.everything, harvester.layout
    rows = _merge(harvest.claims, layout)
    known = {claim.evidence.quote for claim in harvest.claims if claim.column in layout.keys}
    table = Extracted(
        name=layout.name,
        source=harvester.source,
        columns=tuple(column.name for column in layout.columns),
        types=tuple(column.type for column in layout.columns),
        rows=rows,
    )
    return Extraction(
        table=table,
        layout=whole,
        unsupported=len(harvest.problems),
        missed=len({key for _, key in _overlooked(everything, harvest.claims, layout)} - known),
        disputed=_disputed(harvest.claims, layout),
        unread=len(harvest.unread),
        cause=harvest.cause,
    )


async def _read_twice(harvester: Harvester) -> Harvest:
    everything, layout = harvester.everything, harvester.layout
    harvest = await _read(harvester, everything, ())
    overlooked = [
        Problem(number, f"it seems to mention a record {key}, which was not given")
        for number, key in _overlooked(everything, harvest.claims, layout)
        if number not in harvest.unread
    ]
    if problems := [*harvest.problems, *overlooked]:
        numbers = {problem.paragraph for problem in problems}
        again = await _read(harvester, [p for p in everything if p.number in numbers], problems)
        if not layout.keys:  # nothing to merge by, so the second reading replaces the first
            redone = {claim.paragraph for claim in again.claims}
            harvest.claims = [claim for claim in harvest.claims if claim.paragraph not in redone]
        before = {claim[:3] for claim in harvest.claims}
        mended = Counter(claim.paragraph for claim in again.claims if claim[:3] not in before)
        harvest.claims += again.claims
        harvest.problems = again.problems + [
            p
            for p in harvest.problems
            if not mended[p.paragraph] and p.paragraph not in {a.paragraph for a in again.problems}
        ]
    return harvest


async def _read(harvester: Harvester, found: Sequence[Paragraph], problems: Sequence[Problem]) -> Harvest:
    size = min(3600, harvester.policy.model.window // 5)
    total = Harvest()
    for part in await harvester.turn.together(
        harvester.read(chunk, problems) for chunk in _chunks(found, size)
    ):
        total.add(part)
    return total


def _chunks(found: Sequence[Paragraph], size: int) -> Iterator[list[Paragraph]]:
    chunk: list[Paragraph] = []
    for paragraph in found:
        if chunk and sum(len(p.text) for p in (*chunk, paragraph)) > size:
            yield chunk
            chunk = []
        chunk.append(paragraph)
    if any(not paragraph.text.startswith("#") for paragraph in chunk):
        yield chunk


def _overlooked(
    everything: Sequence[Paragraph], claims: list[Claim], layout: Layout
) -> list[tuple[int, str]]:
    """Where a paragraph seems to name a record that it gave nothing for.

    How this document introduces a key, and what its keys look like, is learned from those that were found.
    """
    keys = [claim for claim in claims if claim.column in layout.keys[:1]]
    leads: Counter[str] = Counter()
    shapes: set[str] = set()
    for claim in keys:
        home = everything[claim.paragraph - 1]
        if (offset := claim.evidence.start - home.start) >= 0:
            lead = _LEAD.search(home.text[max(0, offset - 40) : offset])
            leads[lead[0] if lead else ""] += 1
        quote = claim.evidence.quote
        shapes.add(re.sub(r"\d+", r"\\d+", re.escape(quote)))
    if not keys:
        return []
    # A key such as PX-104 is told by its shape alone. A number or a name is told by the word before it.
    distinctive = sorted(
        shape for shape in shapes if r"\d" in shape and re.search(r"[^\W\d]", shape.replace(r"\d", ""))
    )
    usual = [re.escape(lead) for lead, count in leads.most_common(8) if count > 1 and re.search(r"\w", lead)]
    forms = [*sorted(shapes, key=lambda shape: (-len(shape), shape))[:200]]
    if not any(r"\d" in shape for shape in shapes):
        forms.append(r"[A-Z][\w'-]*(?: [A-Z][\w'-]*)*")
    starts = [f"(?:{'|'.join(usual)})({'|'.join(forms)})"] if usual else []
    starts += [f"({'|'.join(distinctive)})"] if 0 < len(distinctive) <= 8 else []
    pattern = re.compile(f"(?<![A-Za-z0-9])(?:{'|'.join(starts) or '(?!)'})(?![A-Za-z0-9]|[.,:/-]\\d)")
    given: defaultdict[int, str] = defaultdict(str)
    for claim in claims:
        given[claim.paragraph] += f"\n{claim.evidence.quote}\n"
    return [
        (paragraph.number, key)
        for paragraph in everything
        if not paragraph.text.startswith("#")
        for key in dict.fromkeys(match[match.lastindex or 0] for match in pattern.finditer(paragraph.text))
        if (f"\n{key}\n" if key.isdigit() else key) not in given[paragraph.number]
    ]


def _merge(claims: list[Claim], layout: Layout) -> tuple[tuple[QuotedCell | None, ...], ...]:
    """A correction beats all, and a stated absence beats a value. Among equals, the later word stands."""
    records: defaultdict[tuple[str, ...], dict[str, Claim]] = defaultdict(dict)
    for claim in sorted(claims, key=lambda claim: claim.paragraph):
        held = records[claim.record].get(claim.column)
        if not held or (
            claim.column not in layout.keys and _STRENGTH[claim.status] >= _STRENGTH[held.status]
        ):
            records[claim.record][claim.column] = claim
    return tuple(
        tuple(cells[column.name].evidence if column.name in cells else None for column in layout.columns)
        for cells in records.values()
    )


def _disputed(claims: list[Claim], layout: Layout) -> int:
    settled = {(claim.record, claim.column) for claim in claims if claim.status == "corrected"}
    values = {(c.record, c.column, c.evidence.value) for c in claims if c.column not in layout.keys}
    return sum(
        count > 1 for cell, count in Counter(value[:2] for value in values).items() if cell not in settled
    )


def typed(grid: Extracted) -> Extraction:
    """What was a table already, with its columns of numbers recognised."""
    columns, types = [], []
    for cells in zip(*grid.rows, strict=True):
        texts = [(cell.value or "") if cell else "" for cell in cells]
        numbers = as_numbers(texts)
        values = numbers or [text or None for text in texts]
        columns.append(
            [cell and cell.model_copy(update={"value": v}) for cell, v in zip(cells, values, strict=True)]
        )
        types.append("number" if numbers else "text")
    return Extraction(
        table=grid.model_copy(update={"rows": tuple(zip(*columns, strict=True)), "types": tuple(types)})
    )
