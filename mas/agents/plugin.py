"""The base of an analyst that another package adds to the team."""

from collections.abc import Iterable
from dataclasses import dataclass

from mas.agents.base import Agent, Policy, Turn
from mas.agents.critique import STANDARD, Critique, objections_of, review
from mas.agents.prompting.structured_reply import ask
from mas.agents.prompting.submission import submission_sections
from mas.errors import QueryError
from mas.messages import payloads as p
from mas.messages.verdicts import Objection
from mas.tools.effects import AskModel, RunSql, ToolFailure


@dataclass(frozen=True)
class Submitted:
    """A candidate answer, and the tools with which to judge it. Every use of one is journaled."""

    question: str
    code: str
    columns: tuple[str, ...]
    rows: int
    tables: tuple[str, ...]
    _turn: Turn
    _policy: Policy
    _work: p.Submission

    async def query(self, sql: str) -> tuple[tuple[str | None, ...], ...]:
        """The first 20 rows of a query over the workspace, as text. Raises MasError."""
        try:
            return (await self._turn.use(RunSql(sql=sql))).preview
        except ToolFailure as failure:
            raise QueryError(failure.message) from None

    async def consult(self, instructions: str) -> list[str]:
        """What the model objects to, with evidence, when it judges the answer by `instructions`."""
        reply = await ask(
            self._turn,
            self._policy,
            f"{instructions}\n{STANDARD}",
            submission_sections(self._policy, self._work),
            Critique,
        )
        return [objection.summary for objection in objections_of(self._policy, reply) if objection.blocking]


class Reviewer(Agent):
    """Subclass it, and name the class in an entry point of the group `mas.reviewers`."""

    tools = (AskModel, RunSql)
    per_thread = True

    async def review(self, answer: Submitted) -> Iterable[str]:
        """The objections, each a sentence that the solver can act on. Await only `answer`'s methods."""
        raise NotImplementedError

    async def handle(self, turn: Turn) -> None:
        work = turn.message.payload
        if not isinstance(work, p.Submission):
            self.unexpected(turn)
        result = work.result
        answer = Submitted(
            work.brief.question,
            result.code,
            result.columns,
            result.rows,
            result.sources,
            turn,
            self.policy,
            work,
        )
        objections = [
            Objection(by=self.policy.role, topic="rule", summary=text, evidence="", blocking=True)
            for text in await self.review(answer)
        ]
        turn.send(review(self.policy, objections))
