"""Loads the context and sends each specialist its own slice. Uses no model."""

import re
from pathlib import PurePosixPath

from pydantic import BaseModel

from mas.agents.base import Agent, Turn
from mas.agents.prompting import knowledge
from mas.agents.prompting.sections import take
from mas.agents.schema.table_ranking import Index, outline
from mas.memory.corrections.wording import bears_on
from mas.memory.working import Slot
from mas.messages import payloads as p
from mas.messages.base import Role
from mas.messages.data import Catalog, Notice, primary, recipes_of
from mas.messages.documents import Extracted, QuotedCell
from mas.messages.envelope import MAIN
from mas.messages.findings import QuestionKind
from mas.messages.layouts import Recipe
from mas.tools.effects import AddTable, LoadCatalog, ToolFailure
from mas.words import clip, terms

_IMAGE = re.compile(r"(?i)\.(png|jpe?g|webp|gif|bmp|tiff?)(\?|$)|^https?://.*…$")
_COLUMNS = "workspace_columns"
_LIKELY_TABLES = 3
_MOST_PAGES = 4


class Errand(BaseModel):
    asked: p.Question
    question: str
    kind: QuestionKind = "general"
    specialists: tuple[Role, ...] = ()
    resolved: bool = False
    added: tuple[str, ...] = ()


CATALOG = Slot("catalog", Catalog)
ERRAND = Slot("errand", Errand)


class Explorer(Agent):
    """Each slice depends on those before it: a person's question is resolved, then documents are read."""

    role = "explorer"
    tools = (LoadCatalog, AddTable)

    async def handle(self, turn: Turn) -> None:
        payload = turn.message.payload
        first = isinstance(payload, p.Explore) and Errand(
            asked=payload.question, question=payload.question.text
        )
        errand = first or turn.memory[ERRAND]
        try:
            await self._advance(turn, errand)
        except ToolFailure as failure:
            turn.send(p.Fault(cause=failure.message))
        turn.memory[ERRAND] = errand

    async def _advance(self, turn: Turn, errand: Errand) -> None:
        match turn.message.payload:
            case p.Explore():
                turn.memory[CATALOG] = catalog = await turn.use(LoadCatalog())
                turn.send(p.Inventory(documents=len(catalog.documents), pictures=_points_to_images(catalog)))
            case p.Activation(specialists=specialists):
                errand.specialists = specialists
                if errand.asked.interactive and "resolver" in specialists:
                    turn.send(_question_slice(turn.memory[CATALOG], errand, first=True))
                else:
                    self._begin(turn, errand)
            case p.Rewritten(question=question, kind=kind):
                errand.question, errand.kind, errand.resolved = question, kind, True
                if kind == "metadata":
                    await turn.use(AddTable(table=_columns_table(turn.memory[CATALOG])))
                    errand.added = (_COLUMNS,)
                    turn.memory[CATALOG] = await turn.use(LoadCatalog())
                self._begin(turn, errand)
            case p.LayoutsSettled(recipes=recipes):
                if recipes:
                    turn.memory[CATALOG] = await turn.use(LoadCatalog())
                self._read_documents(turn, errand)
            case p.TablesAdded() as added:
                if added.names:
                    errand.added = tuple(dict.fromkeys((*errand.added, *added.names)))
                    turn.memory[CATALOG] = await turn.use(LoadCatalog())
                if turn.message.thread == MAIN:
                    self._share(turn, errand)
                else:
                    turn.send(p.SchemaUpdate(data=_schema_slice(turn.memory[CATALOG], errand), added=added))
            case _:
                self.unexpected(turn)

    def _begin(self, turn: Turn, errand: Errand) -> None:
        settles = "steward" in self.policy.team and not self.policy.private
        if settles and (pages := _unsure_pages(turn.memory[CATALOG], errand)):
            turn.send(p.LayoutRequest(pages=pages))
        else:
            self._read_documents(turn, errand)

    def _read_documents(self, turn: Turn, errand: Errand) -> None:
        if "document" in errand.specialists:
            turn.send(_document_slice(turn.memory[CATALOG], errand.question))
        else:
            self._share(turn, errand)

    def _share(self, turn: Turn, errand: Errand) -> None:
        catalog = turn.memory[CATALOG]
        if not catalog.tables:
            named = ", ".join(document.source for document in catalog.documents[:5])
            cause = f", and nothing could be read from {named}" if named else " that can be read"
            raise ToolFailure("data", f"there is no table{cause}")
        unopened = () if "document" in errand.specialists else tuple(d.source for d in catalog.documents)
        turn.send(
            p.Roster(
                question=errand.question,
                specialists=tuple(role for role in errand.specialists if role != "vision"),
                notices=_notices(catalog, unopened),
                unread=(*catalog.unread, *unopened),
                sources={table.name: table.source for table in catalog.tables},
                dialect=catalog.dialect,
                interactive=errand.asked.interactive,
                pictures="vision" in errand.specialists and _points_to_images(catalog),
                investigate=errand.asked.investigate,
                previous=next((e for e in reversed(errand.asked.earlier) if e.blob), None),
            )
        )
        turn.send(_schema_slice(catalog, errand))
        passages = knowledge.split(catalog.documentation, catalog.tables)[0]
        turn.send(
            p.DomainSlice(question=errand.question, passages=tuple(passages), corrections=catalog.corrections)
        )
        if "resolver" in errand.specialists and not errand.resolved:
            turn.send(_question_slice(catalog, errand, first=False))


def _notices(catalog: Catalog, unopened: tuple[str, ...]) -> tuple[Notice, ...]:
    plain = catalog.notices[len(catalog.typed_notices) :]
    notices = [*(Notice(kind="warning", text=line) for line in plain), *catalog.typed_notices]
    if unopened:
        notices.append(Notice(kind="unread", text="no analyst was asked to read it.", sources=unopened))
    return tuple(notices)


def _unsure_pages(catalog: Catalog, errand: Errand) -> tuple[Recipe, ...]:
    """Only those with a table that the question is likely to need."""
    unsure = {table.name: table for table in catalog.tables if table.layout and table.layout.doubts}
    if not unsure:
        return ()
    index = Index(_schema_slice(catalog, errand), errand.question)
    few = len({table.source for table in catalog.tables}) <= _LIKELY_TABLES
    likely = [name for name in index.ranked() if few or index.scores[name]][: None if few else _LIKELY_TABLES]
    needed = (unsure.get(own) for name in likely for own in (name, *index.tables[name].members))
    pages = [(table.source, table.layout.sheet) for table in needed if table and table.layout]
    return tuple(each for each in recipes_of(catalog.tables) if (each.file, each.sheet) in pages)[
        :_MOST_PAGES
    ]


def _points_to_images(catalog: Catalog) -> bool:
    return any(_IMAGE.search(value) for t in catalog.tables for c in t.columns for value in c.frequent[:3])


def _schema_slice(catalog: Catalog, errand: Errand) -> p.SchemaSlice:
    passages, field_notes, join_notes = knowledge.split(catalog.documentation, catalog.tables)
    rules = [passage for passage in passages if not passage.about_field]
    nearest = knowledge.nearest(errand.question, rules, 1000, matching=True)[:3]
    words = {word for rule in nearest for word in re.findall(r"\w+", rule.text.casefold())}
    taught = (each for each in catalog.corrections if bears_on(each, errand.question))
    words |= {name for each in taught for column in each.columns for name in column.casefold().split(".", 1)}
    names = {name for table in catalog.tables for name in (table.name, *(c.name for c in table.columns))}
    return p.SchemaSlice(
        question=errand.question,
        tables=catalog.tables,
        joins=catalog.joins,
        field_notes=tuple(field_notes),
        join_notes=tuple(join_notes),
        mentioned=tuple(sorted(name for name in names if name.casefold() in words)),
        kind=errand.kind,
        added=errand.added,
    )


def _question_slice(catalog: Catalog, errand: Errand, *, first: bool) -> p.QuestionSlice:
    words = " ".join([errand.question, *(exchange.question for exchange in errand.asked.earlier[-1:])])
    index = Index(_schema_slice(catalog, errand), words)
    lines = take((clip(outline(index.tables[name]), 600) for name in index.ranked()), 700)
    lines += take((f"document: {document.source}" for document in catalog.documents if first), 200)
    earlier = tuple(
        exchange.model_copy(update={"sql": "", "program": "", "assumptions": (), "alternatives": ()})
        for exchange in errand.asked.earlier
    )
    return p.QuestionSlice(question=errand.question, outline=tuple(lines), first=first, earlier=earlier)


def _document_slice(catalog: Catalog, question: str) -> p.DocumentSlice:
    passages = knowledge.split(catalog.documentation, catalog.tables)[0]
    unplaced = [passage for passage in passages if not passage.about_field]
    rules = [
        knowledge.show_passage(rule) for rule in knowledge.nearest(question, unplaced, 400, matching=True)
    ]
    rules += take((c.text for c in catalog.corrections if c.kind == "rule" and bears_on(c, question)), 400)
    headed = [(set(terms(passage.heading)), knowledge.show_passage(passage)) for passage in passages]
    hints = {}
    for document in catalog.documents:
        name = set(terms(PurePosixPath(document.source).stem))
        about = [outline(table) for table in catalog.tables if name and set(terms(table.name)) == name]
        about += [
            text for heading, text in sorted(headed, key=lambda h: len(h[0])) if name and name <= heading
        ]
        hints[document.source] = (
            () if document.kind == "image" else tuple(dict.fromkeys([*take(about, 1500), *rules]))
        )
    tables = tuple(table.name for table in primary(catalog.tables))
    return p.DocumentSlice(
        question=question, documents=catalog.documents, tables=tables, rules=tuple(rules), hints=hints
    )


def _columns_table(catalog: Catalog) -> Extracted:
    """A question about the data itself is answered by a query too."""
    meanings = {
        (n.table, n.column): n.text for n in knowledge.split(catalog.documentation, catalog.tables)[1]
    }
    rows = [
        (
            table.name,
            str(table.rows),
            column.name,
            column.type,
            meanings.get((table.name, column.name), column.description or None),
        )
        for table in catalog.tables
        for column in table.columns
    ]
    return Extracted(
        name=_COLUMNS,
        source="the catalogue",
        columns=("table_name", "table_rows", "column_name", "column_type", "description"),
        types=("text", "number", "text", "text", "text"),
        rows=tuple(tuple(QuotedCell(value=value) for value in row) for row in rows),
    )
