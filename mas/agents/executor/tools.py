"""The solver's tools. Each class is what the model is told, when the tool is open, and what it does."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import AliasChoices, Field

from mas.agents.base import Policy
from mas.agents.executor.attempt import Attempt, Refused
from mas.agents.executor.work import Code
from mas.agents.prompting.sections import one_line, take
from mas.agents.prompting.structured_reply import Reply
from mas.agents.prompting.tool_calls import Tool
from mas.messages import payloads as p
from mas.messages.data import Result, SavedTable
from mas.messages.findings import Brief
from mas.tools.effects import ReadRaw, ToolFailure

# Format 1 runs recorded every argument as `code` or `thought`, and their replies must still be read.
Words = Annotated[str, Field(validation_alias=AliasChoices("words", "code"))]


@dataclass(frozen=True)
class Submitted:
    result: Result
    call: "Submit"


@dataclass(frozen=True)
class GaveUp:
    reason: str


Outcome = str | p.Payload | Submitted | GaveUp
"""Text for the model, a request whose reply will be that text, or the end of the attempt."""


class SolverTool(Tool):
    @classmethod
    def is_open(cls, policy: Policy, brief: Brief) -> bool:
        return True

    async def run(self, attempt: Attempt) -> Outcome:
        """Raises Refused."""
        raise NotImplementedError

    @property
    def key(self) -> str:
        """The same for two calls that do the same, whatever the model says about them."""
        code = getattr(self, "code", None)
        does = self.model_dump_json() if code is None else Code(language="sql", text=code).key
        return f"{self.action} {does}"


class Sql(SolverTool):
    """Run a query and see its result."""

    action = "sql"
    code: str

    async def run(self, attempt: Attempt) -> Outcome:
        _, seen = await attempt.probe(Code(language="sql", text=self.code.strip()))
        return seen


class Reading(Reply):
    reading: str
    """the words after "if", such as: cancelled orders count"""
    sql: str = ""
    """the whole answer under it"""


class Submit(SolverTool):
    """Give the final answer. Leave empty each list that has nothing to say."""

    action = "submit"
    code: str = ""
    """the query; empty for what you ran last"""
    assumptions: tuple[str, ...] = ()
    """choices that the question left open, and that change the answer"""
    dropped: tuple[str, ...] = ()
    """faulty rows that you left out or mended, with their number"""
    readings: tuple[Reading, ...] = ()
    """the other fair side of each such choice; code runs them for the user"""
    reply: str = ""
    """your answer to an objection, if you got one"""
    unmended: bool = False
    """true only to refuse a repair that you were told of"""
    confidence: float = 0.7
    """0 to 1, that it is right"""

    async def run(self, attempt: Attempt) -> Outcome:
        work, text = attempt.work, self.code.strip()
        if not text and (work.error or not work.last):
            raise Refused("What you ran last gave no table, so there is nothing to submit. Give the code.")
        code = work.last if work.last and text in ("", work.last.text) else Code(language="sql", text=text)
        code = code.model_copy(update={"unmended": self.unmended})
        result = await attempt.final(code)
        if reason := attempt.reason_to_hold(code, result):
            work.held.append(code.key)
            if result.mended:
                work.mended.append(code.key)
            return f"{attempt.show(result)}\nNot submitted yet. {reason}\nIf it is right, submit it again."
        return Submitted(result, self)


class Save(SolverTool):
    """Name a query's result, so that your later code can read it as a table."""

    action = "save"
    name: str
    code: str

    async def run(self, attempt: Attempt) -> Outcome:
        result, seen = await attempt.probe(Code(language="sql", text=self.code.strip()), save_as=self.name)
        others = [table for table in attempt.work.saved if table.name.lower() != self.name.lower()]
        table = SavedTable(name=self.name, sql=result.code, repairs=result.guards)
        attempt.work.saved = [*others, table]
        return f"Saved as {self.name}: {seen}"


class Python(SolverTool):
    """For what SQL cannot do. It has pd and np, and can import scipy, statsmodels and sklearn. tables() lists
    the tables, and table("name") and sql("query") give DataFrames. Print to look, and leave an answer in
    `result`; to submit it, follow with submit and empty code. Nothing is kept between programs."""

    action = "python"
    code: str

    @classmethod
    def is_open(cls, policy: Policy, brief: Brief) -> bool:
        return policy.python

    async def run(self, attempt: Attempt) -> Outcome:
        _, seen = await attempt.probe(Code(language="python", text=self.code.strip()))
        return seen


class Raw(SolverTool):
    """See the lines or cells of a table's file as they were before it was loaded."""

    action = "raw"
    table: str
    start: int = 1
    """the first line; negative counts from the end"""

    @classmethod
    def is_open(cls, policy: Policy, brief: Brief) -> bool:
        return brief.dialect == "duckdb" and not policy.private

    async def run(self, attempt: Attempt) -> Outcome:
        try:
            lines = await attempt.turn.use(ReadRaw(name=self.table, start=self.start))
        except ToolFailure as failure:
            raise Refused(f"Error: {failure.message}") from None
        return "\n".join(take(map(one_line, lines), attempt.result_tokens))


class Tables(SolverTool):
    """See more tables, by their names or by words in their columns and cells."""

    action = "tables"
    words: Words

    async def run(self, attempt: Attempt) -> Outcome:
        return p.TableLookup(words=self.words)


class Rules(SolverTool):
    """Search the documentation."""

    action = "rules"
    words: Words

    async def run(self, attempt: Attempt) -> Outcome:
        return p.RuleLookup(words=self.words)


class _OnDocuments(SolverTool):
    @classmethod
    def is_open(cls, policy: Policy, brief: Brief) -> bool:
        return bool(brief.documents)


class Passages(_OnDocuments):
    """Search the documents."""

    action = "passages"
    words: Words

    async def run(self, attempt: Attempt) -> Outcome:
        return p.PassageLookup(words=self.words)


class Extract(_OnDocuments):
    """Have a document read in full and turned into a table. It is costly."""

    action = "extract"
    file: str = Field(validation_alias=AliasChoices("file", "code"))

    async def run(self, attempt: Attempt) -> Outcome:
        return p.ExtractRequest(file=self.file)


class Images(SolverTool):
    """Have a colleague look at images. You get a table of the findings."""

    action = "images"
    sql: str = Field(validation_alias=AliasChoices("sql", "code"))
    """a query whose first column holds their paths or URLs, exactly as in a table"""
    look_for: str = Field(default="", validation_alias=AliasChoices("look_for", "thought"))
    """what to find out about each"""

    @classmethod
    def is_open(cls, policy: Policy, brief: Brief) -> bool:
        return brief.pictures

    async def run(self, attempt: Attempt) -> Outcome:
        return p.ImageRequest(sql=await attempt.standalone(self.sql), look_for=self.look_for)


class GiveUp(SolverTool):
    """Say that the data cannot answer the question."""

    action = "give_up"
    reason: str = Field(default="", validation_alias=AliasChoices("reason", "thought"))

    async def run(self, attempt: Attempt) -> Outcome:
        return GaveUp(self.reason or "the data cannot answer the question")


TOOLS: tuple[type[SolverTool], ...] = (
    *(Submit, Sql, Save, Python, Raw),
    *(Tables, Rules, Passages, Extract, Images, GiveUp),
)
