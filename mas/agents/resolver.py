"""Restates the question. Sees the names of tables and columns, but no cell value."""

from mas.agents.base import Agent, Turn
from mas.agents.prompting.sections import Section, answer_shape, one_line
from mas.agents.prompting.structured_reply import Reply, ask, complete, opinion_of
from mas.messages import payloads as p
from mas.messages.charts import asks_for_chart
from mas.messages.findings import Exchange, QuestionKind, Reading
from mas.tools.effects import AskModel, ToolFailure
from mas.tools.model import Chat

JOB = """Say exactly what the question asks for. Do not answer it. Colleagues look up the tables, the cell \
values and the definitions of business terms, so a term that you do not know is no problem."""
FOLLOWING = """
- The question may follow up on the conversation, or reply to what was asked back. Restate it so that it \
stands alone. Active filters persist, unless it drops or replaces them or turns to another subject.
- If it points at rows of the last answer, say which by their position: the solver sees them."""
CHARTING = """
- Code draws and saves the chart that it asks for. Restate the table that the chart is to show."""
JOINING = (
    "Rewrite the second question so that it stands alone. Keep the conditions of the first if it follows up."
)
_LESSONS = (
    ("Which horses are in Kent?", "Only those above 900 kg", "Which horses are in Kent and above 900 kg?"),
    ("Which horses are in Kent?", "What is the largest farm?", "What is the largest farm?"),
    ("List the farms that are open.", "How many are there?", "How many farms are open?"),
    ("What is the total hay bought in 2020?", "And in 2021?", "What is the total hay bought in 2021?"),
)


class Restatement(Reply):
    restated: str
    """the question in one precise sentence"""
    kind: QuestionKind = "general"
    """metadata: which tables or columns there are; records: list or filter rows of one table; aggregation:
    count, total, rank or any statistic; linking: list across tables; images: needs a look at pictures;
    open: asks why, for an overview or for an analysis, which no one table can answer;
    general: anything else"""
    filters: tuple[str, ...] = ()
    """the conditions that hold, each in a few words"""
    columns: tuple[str, ...] = ()
    """a name for each column of the answer"""
    grain: str = ""
    """what one row of the answer stands for"""
    single_row: bool = False
    """true only if the answer cannot have more rows, even with ties"""
    in_scope: bool = True
    """false only if it plainly has nothing to do with these tables"""
    restricted: bool = False
    """true only if it asks for credentials, the database's own internals, or others' data past access
    control"""
    rival_readings: tuple[str, ...] = ()
    """other readings that are as likely as yours and would change the answer; usually none"""
    confidence: float = 0.7
    """0 to 1"""


class FollowUp(Restatement):
    explain: bool = False
    """true only if it asks how the last answer was worked out or what it means, and for no new data"""


class Resolver(Agent):
    role = "resolver"
    tools = (AskModel,)

    async def handle(self, turn: Turn) -> None:
        asked = turn.message.payload
        if not isinstance(asked, p.QuestionSlice):
            self.unexpected(turn)
        reply = None
        if self.policy.deliberates or (asked.earlier and self.policy.strategy.resolves_follow_ups):
            sections = [
                Section("Tables", "\n".join(asked.outline), 2),
                Section("The conversation so far", "\n".join(map(_show, asked.earlier)), 1),
                Section("Question", asked.question),
            ]
            job = f"{JOB}\n{answer_shape(interactive=asked.first)}"
            job += CHARTING if asked.first and asks_for_chart(asked.question) else ""
            job, kind = (job + FOLLOWING, FollowUp) if asked.earlier else (job, Restatement)
            reply = await ask(turn, self.policy, job, sections, kind)
        if isinstance(reply, FollowUp) and reply.explain and any(e.blob for e in asked.earlier):
            turn.send(p.ExplanationRequest())
            return
        if reply:
            reading = Reading.model_validate(reply.model_dump(exclude={"confidence", "explain"}))
        else:
            restated = (
                await self._join(turn, asked.earlier[-1].question, asked.question)
                if asked.earlier
                else asked.question
            )
            reading = Reading(restated=restated)
        wants = "proceed" if reading.in_scope and not reading.restricted else "reject"
        opinion = opinion_of(self.policy, reply, *reading.rival_readings, wants=wants)
        turn.send(p.Resolution(reading=reading, opinion=opinion))
        if asked.first:  # a first question keeps the person's own words
            turn.send(
                p.Rewritten(question=reading.restated if asked.earlier else asked.question, kind=reading.kind)
            )

    async def _join(self, turn: Turn, before: str, question: str) -> str:
        """For a model that cannot fill in a form."""
        examples = []
        for first, second, joined in _LESSONS:
            examples += [
                Chat(role="user", content=f"1. {first}\n2. {second}"),
                Chat(role="assistant", content=joined),
            ]
        asked = [Section("", f"1. {before}\n2. {question}")]
        try:
            said = await complete(
                turn, self.policy, JOINING, asked, examples=examples, max_tokens=120, reply_name=self.role
            )
        except ToolFailure:
            return f"{before} {question}"
        return said.text.strip().partition("\n")[0] or f"{before} {question}"


def _show(exchange: Exchange) -> str:
    parts = {
        "Asked": exchange.question,
        "Active filters": "; ".join(exchange.filters),
        "Answered with the columns": ", ".join(exchange.columns),
        "Asked back": exchange.asked_back,
    }
    return "- " + "\n  ".join(f"{label}: {one_line(text)}" for label, text in parts.items() if text)
