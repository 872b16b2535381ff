"""Finds passages, and turns documents into tables with evidence. Of the catalogue it knows only names."""

from itertools import count
from typing import Any

from pydantic import BaseModel

from mas.agents.base import Agent, Turn
from mas.agents.document import passages
from mas.agents.document.cached_tables import remembered, study
from mas.agents.document.extraction import Extraction
from mas.agents.document.select_files import choose
from mas.agents.prompting.sections import identifier, one_line
from mas.agents.prompting.structured_reply import opinion_of
from mas.memory.working import Slot
from mas.messages import payloads as p
from mas.messages.documents import DocumentText, Extracted, Gap, QuotedCell, Transcript
from mas.tools.effects import AddTable, AskModel, ReadDocument, Recall, Remember, ToolFailure
from mas.words import terms

_BATCH = 60
_SEARCHED_CHARACTERS = 8_000_000
"""Once this much text is open, no further batch of documents is."""


class Desk(BaseModel):
    asked: p.DocumentSlice
    chosen: list[str] = []
    transcripts: dict[str, Transcript] = {}
    tables: dict[str, list[str]] = {}
    """The names given to each document's tables."""
    reported: bool = False


DESK = Slot("desk", Desk)


class DocumentAnalyst(Agent):
    role = "document"
    tools = (AskModel, ReadDocument, AddTable, Recall, Remember)

    async def handle(self, turn: Turn) -> None:
        payload = turn.message.payload
        desk = Desk(asked=payload) if isinstance(payload, p.DocumentSlice) else turn.memory[DESK]
        if isinstance(payload, p.Transcripts):
            desk.transcripts |= {transcript.source: transcript for transcript in payload.transcripts}
        documents = await _open(turn, desk)
        match payload:
            case p.DocumentSlice():
                desk.chosen = await choose(
                    turn, self.policy, desk.asked, documents, await remembered(turn, self.policy, documents)
                )
                await self._read(turn, desk, documents, desk.chosen)
            case p.Transcripts(sources=sources):
                await self._read(turn, desk, documents, list(sources))
            case p.ExtractRequest(file=file):
                files, file = [document.source for document in desk.asked.documents], file.strip()
                named = [s for s in files if s == file] or [s for s in files if s.endswith(f"/{file}")]
                if len(named) == 1:
                    await self._read(turn, desk, documents | await _open(turn, desk, named), named)
                else:
                    turn.send(p.LookupReply(text="There is no such file. Give one name exactly as listed."))
            case p.PassageLookup(words=words):
                texts = {source: document.text for source, document in documents.items()}
                room = min(self.policy.model.scaled(1500), self.policy.model.window // 6)
                found = passages.best(texts, words, room, matching=True)
                lines = [passages.quoted(*f) for f in found] or ["No passage has those words."]
                turn.send(p.LookupReply(text="\n".join([*lines, *_unsearched(desk, documents)])))
            case _:
                self.unexpected(turn)
        turn.memory[DESK] = desk

    async def _read(
        self, turn: Turn, desk: Desk, documents: dict[str, DocumentText], sources: list[str]
    ) -> None:
        """Report on `sources`, once the vision analyst has said what their pictures and sound hold."""
        unseen = [
            p.Showing(document=document, pictures=documents[document.source].pictures)
            for document in desk.asked.documents
            if document.source in sources
            and document.source not in desk.transcripts
            and (document.kind != "text" or documents[document.source].pictures)
        ]
        if unseen and "vision" in self.policy.team:
            turn.send(p.TranscriptRequest(sources=tuple(sources), files=tuple(unseen)))
            return
        known = await remembered(turn, self.policy, documents)
        lost = {s.document.source: "the vision analyst is not on the team" for s in unseen}
        lost |= {s: t.unread for s, t in desk.transcripts.items() if s in sources and t.unread}
        lost |= {
            s: " ".join(documents[s].notices)
            for s in sources
            if not documents[s].text and documents[s].notices and s not in lost
        }

        async def studied(source: str) -> None:
            earlier = known.get(source)
            if earlier is None or (desk.reported and (not earlier or any(e.left_out for e in earlier))):
                layouts = (
                    [extraction.layout for extraction in earlier if extraction.layout] if earlier else None
                )
                hints = desk.asked.hints[source]
                options: dict[str, Any] = {
                    "hints": hints,
                    "question": desk.asked.question,
                    "layouts": layouts,
                    "in_full": desk.reported,
                }
                try:
                    known[source] = await study(turn, self.policy, source, documents[source], **options)
                except ToolFailure as failure:
                    lost[source] = failure.message

        await turn.together(studied(source) for source in sources if documents[source].text)
        gaps = [
            Gap(detail=f"{one_line(source)} went unread: {why}", blocking=True)
            for source, why in lost.items()
        ]
        remarks = []
        for source in [s for s in known if s in sources or not desk.reported]:
            for name, extraction in await _add(turn, desk, source, known[source]):
                remarks.append(_describe(name, source, extraction, desk))
                gaps += _gaps(name, extraction)
                if self.policy.strategy.extraction == "forms" and name and extraction.layout:
                    detail = f"A small model read {one_line(source)}, taking one record from each paragraph."
                    gaps.append(Gap(detail=detail, table=name, blocking=False))
        if desk.reported:
            texts = {source: documents[source].text for source in sources if not desk.tables.get(source)}
            remarks += [
                passages.quoted(*f)
                for f in passages.best(
                    texts, desk.asked.question, self.policy.model.scaled(1500), matching=False
                )
            ]
            names = tuple(name for source in sources for name in desk.tables.get(source, ()))
            turn.send(p.TablesAdded(names=names, remarks=tuple(remarks), gaps=tuple(gaps)))
        else:
            await self._report(turn, desk, documents, remarks, gaps)

    async def _report(
        self, turn: Turn, desk: Desk, documents: dict[str, DocumentText], remarks: list[str], gaps: list[Gap]
    ) -> None:
        desk.reported = True
        gaps = [*gaps, *(Gap(detail=detail) for detail in _unsearched(desk, documents))]
        room = min(
            self.policy.model.window // 8,
            self.policy.model.scaled(600 if self.policy.effort == "low" else 2500),
        )
        texts = {
            source: document.text for source, document in documents.items() if not desk.tables.get(source)
        }
        # A rule in a chosen file, such as a video, need share no word with the question.
        found = passages.best(
            {s: texts[s] for s in desk.chosen if s in texts}, desk.asked.question, room, matching=False
        )
        others = {source: text for source, text in texts.items() if source not in desk.chosen}
        found += passages.best(others, desk.asked.question, room // 2, matching=True)
        listed = [
            (
                QuotedCell(value=s),
                QuotedCell(value=x.text, start=x.start, end=x.start + len(x.text), quote=x.text),
            )
            for s, x in found
        ]
        images = [(QuotedCell(value=d.source),) for d in desk.asked.documents if d.kind == "image"]
        for name, columns, rows in (
            ("document_passages", ("source", "text"), listed),
            ("image_files", ("file",), images),
        ):
            if rows:
                table = Extracted(
                    name=name,
                    source="documents",
                    columns=columns,
                    types=("text",) * len(columns),
                    rows=tuple(rows),
                )
                await _add(turn, desk, name, [Extraction(table=table)])
        names = tuple(name for given in desk.tables.values() for name in given)
        notices = [
            f"{one_line(s)}: {notice}" for s, document in documents.items() for notice in document.notices
        ]
        turn.send(p.TablesAdded(names=names))
        turn.send(
            p.DocumentAnalysis(
                passages=tuple(passages.quoted(*entry) for entry in found),
                remarks=(*remarks, *notices[:10]),
                files=tuple(d.source for d in desk.asked.documents if d.kind != "image"),
                gaps=tuple(gaps),
                opinion=opinion_of(self.policy, None, *(gap.detail for gap in gaps)),
            )
        )


async def _open(turn: Turn, desk: Desk, sources: list[str] | None = None) -> dict[str, DocumentText]:
    """Each document's text, with what was seen or heard in it. Those likeliest by name come first."""

    async def opened(source: str) -> DocumentText:
        try:
            document = await turn.use(ReadDocument(source=source))
        except ToolFailure as failure:
            document = DocumentText(notices=(failure.message,))
        if (heard := desk.transcripts.get(source)) and heard.text:
            return document.model_copy(update={"text": f"{document.text}\n\n{heard.text}"})
        return document

    async def all_of(names: list[str]) -> dict[str, DocumentText]:
        return dict(zip(names, await turn.together(map(opened, names)), strict=True))

    if sources:
        return await all_of(sources)
    wanted = set(terms(desk.asked.question))
    ranked = sorted(desk.asked.documents, key=lambda d: -len(wanted & set(terms(d.source))))
    waiting = [d.source for d in ranked if d.kind != "image"]
    documents: dict[str, DocumentText] = {}
    while waiting and sum(len(d.text) for d in documents.values()) < _SEARCHED_CHARACTERS:
        documents |= await all_of(waiting[:_BATCH])
        del waiting[:_BATCH]
    # An image has no text to search until it is chosen, and the solver can have any of them looked at.
    images = [d.source for d in ranked if d.kind == "image"][:_BATCH]
    return documents | await all_of(
        [s for s in dict.fromkeys([*images, *desk.transcripts]) if s not in documents]
    )


def _unsearched(desk: Desk, documents: dict[str, DocumentText]) -> list[str]:
    left = [d.source for d in desk.asked.documents if d.kind != "image" and d.source not in documents]
    if not left:
        return []
    return [
        f"{len(left):,} document(s), such as {one_line(left[0])}, were not searched: there is too much text."
    ]


async def _add(
    turn: Turn, desk: Desk, source: str, extractions: list[Extraction]
) -> list[tuple[str, Extraction]]:
    """Put tables in the workspace, under free names. A document's second reading replaces its first."""
    desk.tables[source] = []
    added = []
    for extraction in extractions:
        if extraction.table.rows:
            taken = {name.lower() for names in (desk.asked.tables, *desk.tables.values()) for name in names}
            base = extraction.table.name
            names = (
                base if n == 0 else f"{base}_from_document" + (f"_{n}" if n > 1 else "") for n in count()
            )
            name = next(name for name in names if name.lower() not in taken)
            desk.tables[source].append(name)
            await turn.use(
                AddTable(table=extraction.table.model_copy(update={"name": name, "source": source}))
            )
        if extraction.table.rows or extraction.unread or extraction.unsupported:
            added.append((name if extraction.table.rows else "", extraction))
    return added


def _describe(name: str, source: str, extraction: Extraction, desk: Desk) -> str:
    if not name:
        return f"No record could be extracted from {one_line(source)}."
    said = [f"The table {identifier(name)} was extracted from {one_line(source)}."]
    if extraction.table.name.lower() in {table.lower() for table in desk.asked.tables}:
        said.append(
            f"It may add records or columns to the table {identifier(extraction.table.name)}, or correct it."
        )
    columns = extraction.layout.columns if extraction.layout else ()
    said += [f"{column.name} is in {one_line(column.unit)}." for column in columns if column.unit]
    absent = sum(bool(cell and cell.value is None) for row in extraction.table.rows for cell in row)
    if absent and columns:
        said.append(f"{absent} null(s) in it are values that the text says are missing.")
    if extraction.left_out:
        said.append(f"Left out, unless it is extracted again: {', '.join(extraction.left_out)}.")
    return " ".join(said)


def _gaps(name: str, extraction: Extraction) -> list[Gap]:
    source = one_line(extraction.table.source)
    faults = [
        (extraction.disputed, f"cell(s) have two values in {source}, neither marked as a correction", False),
        (extraction.unread, f"paragraph(s) of {source} went unread: {extraction.cause}", True),
        (extraction.unsupported, f"value(s) were not borne out by {source}, and were left null", False),
        (
            extraction.missed,
            f"key(s) in {source} have no row; coverage is {extraction.coverage:.0%}",
            extraction.coverage < 0.8,
        ),
    ]
    return [
        Gap(detail=f"{number} {what}.", table=name, blocking=blocking)
        for number, what, blocking in faults
        if number
    ]
