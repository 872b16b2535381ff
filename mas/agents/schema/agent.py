"""Chooses tables, columns, join paths and cell values. Sees no business rule."""

from mas.agents.base import Agent, Turn
from mas.agents.prompting.sections import Section, show_join, show_match, show_table
from mas.agents.prompting.structured_reply import Reply, ask, opinion_of
from mas.agents.schema.table_ranking import Index
from mas.memory.working import Slot
from mas.messages import payloads as p
from mas.messages.base import digest
from mas.messages.data import ValueMatch
from mas.messages.findings import Grounds
from mas.tools.effects import AskModel, MatchValues, Recall, Remember, ToolFailure
from mas.words import clip

DATA = Slot("data", p.SchemaSlice)
_WIDTHS = {"metadata": 1, "records": 4, "images": 6}
"""How many tables a question of each kind is shown in detail. The rest are outlined."""
JOB = """Choose the tables and columns that the question needs. Do not answer it. A colleague holds the \
business rules and formulas, so do not define terms; include any table that such a term might need."""


class TableNote(Reply):
    table: str
    note: str
    """what one row is and any trap in the data, in at most 20 words; nothing about this question"""


class Choice(Reply):
    tables: tuple[str, ...]
    """names, most important first; one that is only outlined may be named too; empty if they cannot answer
    it"""
    columns: tuple[str, ...] = ()
    """each as table.column"""
    remarks: tuple[str, ...] = ()
    """only what the solver could get wrong: two similar columns, a join that repeats rows, a unit; often
    none"""
    missing: str = ""
    """raw data that the question needs and that no table could hold; usually empty"""
    notes: tuple[TableNote, ...] = ()
    """one for each table that you chose and that is under "New to you"; kept for later questions"""
    confidence: float = 0.7
    """0 to 1"""


class SchemaAnalyst(Agent):
    role = "schema"
    tools = (AskModel, MatchValues, Recall, Remember)

    async def handle(self, turn: Turn) -> None:
        match turn.message.payload:
            case p.SchemaSlice() as data:
                turn.memory[DATA] = data
                turn.send(await self._analyse(turn, data))
            case p.SchemaUpdate(data=data, added=added):
                turn.memory[DATA] = data
                shown = [await self._look_up(turn, ",".join(added.names))] if added.names else []
                turn.send(
                    p.LookupReply(
                        text="\n".join([*shown, *added.remarks]), gaps=added.gaps, tables=added.names
                    )
                )
            case p.TableLookup(words=words):
                turn.send(p.LookupReply(text=await self._look_up(turn, words)))
            case _:
                self.unexpected(turn)

    @property
    def _room(self) -> int:
        model = self.policy.model
        return min(model.window * 2 // 5, model.scaled(1700 if self.policy.effort == "low" else 5000))

    async def _analyse(self, turn: Turn, data: p.SchemaSlice) -> p.SchemaAnalysis:
        index = Index(data, data.question, await _matches(turn, data.question))
        ranked = index.ranked()[: _WIDTHS.get(data.kind)]
        consults = self.policy.consults(conflict=not any(index.scores.values()))
        reply = await self._choose(turn, data, index, ranked) if consults else None
        if reply is None:
            grounds = index.grounds(ranked, self._room, notes={})
            risk = "" if any(index.scores.values()) else "no word of the question matches a table"
            return p.SchemaAnalysis(grounds=grounds, opinion=opinion_of(self.policy, None, risk))
        named = index.connected(_known(index, reply.tables)) or ranked
        named += [name for name in data.added if name not in named]
        stress = {column.replace('"', "").casefold() for column in reply.columns}
        grounds = index.grounds(named, self._room, notes={}, stress=stress)
        opinion = opinion_of(self.policy, reply, reply.missing)
        return p.SchemaAnalysis(
            grounds=grounds,
            remarks=reply.remarks[:5],
            missing=reply.missing,
            hopeless=not reply.tables,
            opinion=opinion,
        )

    async def _choose(
        self, turn: Turn, data: p.SchemaSlice, index: Index, ranked: list[str]
    ) -> Choice | None:
        """A table that was studied for an earlier question is shown by its note instead of its profile."""
        keys = {name: digest([name, index.tables[name].digest]) for name in ranked[:40]}
        recalled = await turn.use(Recall(keys=tuple(keys.values())))
        notes = {name: recalled[key] for name, key in keys.items() if key in recalled}
        grounds = index.grounds(ranked[:12], self._room, notes=notes, brief=notes)
        new = [card.name for card in grounds.tables if card.name not in notes]
        sections = [
            *_sections(grounds),
            Section("New to you", ", ".join(new), 3),
            Section("Question", data.question),
        ]
        reply = await ask(turn, self.policy, JOB, sections, Choice)
        learned = {keys[n.table]: clip(n.note, 200) for n in (reply.notes if reply else ()) if n.table in new}
        if learned:
            await turn.use(Remember(notes=learned))
        return reply

    async def _look_up(self, turn: Turn, words: str) -> str:
        data = turn.memory[DATA].model_copy(update={"mentioned": ()})
        index = Index(data, words, await _matches(turn, words))
        names = _known(index, words.split(",")) or [n for n in index.ranked() if index.scores.get(n)][:4]
        if not names:
            return "No table, column or cell matches those words."
        grounds = index.grounds(
            names, min(self.policy.model.scaled(2000), self.policy.model.window // 5), notes={}
        )
        joins = tuple(join for join in data.joins if join.table in names or join.to_table in names)[:20]
        shown = grounds.model_copy(update={"joins": joins, "others": ()})
        return "\n".join(f"{section.title}:\n{section.text}" for section in _sections(shown) if section.text)


async def _matches(turn: Turn, text: str) -> tuple[ValueMatch, ...]:
    try:
        return await turn.use(MatchValues(text=text))
    except ToolFailure:
        return ()


def _known(index: Index, names: tuple[str, ...] | list[str]) -> list[str]:
    real = {name.casefold(): name for name in index.tables}
    return list(dict.fromkeys(real[key] for name in names if (key := name.strip(' "').casefold()) in real))


def _sections(grounds: Grounds) -> list[Section]:
    return [
        Section("Tables", "\n".join(map(show_table, grounds.tables)), 2),
        Section("Joins", "\n".join([*map(show_join, grounds.joins), *grounds.join_notes]), 1),
        Section("Other tables", "\n".join(grounds.others), 3),
        Section("Words found in cells", "\n".join(map(show_match, grounds.values)), 1),
    ]
