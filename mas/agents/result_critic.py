"""Objects to a result, blind to the executor's reasoning, and checks it by a query of its own."""

from mas.agents.base import Agent, Turn
from mas.agents.critique import (
    STANDARD,
    Critique,
    objections_of,
    review,
    rival_query,
    submission_sections,
    unreviewed,
)
from mas.agents.prompting.sections import CONVENTIONS, show_result
from mas.agents.prompting.structured_reply import ask
from mas.agents.small_model.omissions import omissions
from mas.memory.working import Slot
from mas.messages import payloads as p
from mas.messages.verdicts import Candidate, Objection
from mas.tools.effects import AskModel, RunSql, ToolFailure

JUDGED = Slot("judged", dict[str, p.Review])
JOB = f"Judge whether the result answers the question. {STANDARD}\n{CONVENTIONS}"


class ResultCritique(Critique):
    check_sql: str = ""
    """if you object or are unsure, your own best query for the whole answer; else empty.
    Code runs it. If it gives the solver's result, your objections are dropped"""


class ResultCritic(Agent):
    role = "result_critic"
    tools = (AskModel, RunSql)

    async def handle(self, turn: Turn) -> None:
        work = turn.message.payload
        if not isinstance(work, p.Submission):
            self.unexpected(turn)
        # A result that was accepted stands however it is reached again; an objection is to the code.
        judged = turn.memory.get(JUDGED) or {}
        identity = Candidate.of(work.result).identity
        verdict = judged.get(identity) or judged.get(work.result.code)
        if verdict is None:
            verdict = await self._judge(turn, work)
            blocked = any(objection.blocking for objection in verdict.objections)
            turn.memory[JUDGED] = judged | {work.result.code if blocked else identity: verdict}
        turn.send(verdict)

    async def _judge(self, turn: Turn, work: p.Submission) -> p.Review:
        if not self.policy.deliberates:
            return review(self.policy, self._by_code(work))
        reply = await ask(turn, self.policy, JOB, submission_sections(work), ResultCritique)
        if reply is None:
            return review(self.policy, [*self._by_code(work), unreviewed(self.policy, "result")])
        objections = objections_of(self.policy, reply)
        try:
            own = await turn.use(rival_query(reply.check_sql, work)) if reply.check_sql.strip() else None
        except ToolFailure:
            own = None
        if own and Candidate.of(own).confirms(Candidate.of(work.result)):
            objections = []  # the critic's own way gives the same answer, so nothing that it saw matters
        elif own:
            objections.append(
                Objection(
                    by=self.role,
                    topic="cross_check",
                    summary="The critic's own query gives another result.",
                    evidence=f"{own.code}\n{show_result(own, 5)}",
                    blocking=any(objection.blocking for objection in objections),
                )
            )
        return review(self.policy, objections, reply)

    def _by_code(self, work: p.Submission) -> list[Objection]:
        if self.policy.strategy.checks_omissions and (lacking := omissions(work.brief, work.result)):
            summary = "The query leaves out part of the question."
            evidence = f"It lacks {', '.join(lacking)}."
            return [
                Objection(by=self.role, topic="filter", summary=summary, evidence=evidence, blocking=True)
            ]
        rows = work.result.preview
        if len(rows) < 2 or len(set(rows)) > 1:
            return []
        evidence = f"The first {len(rows)} rows are identical."
        return [
            Objection(by=self.role, topic="rows", summary="Rows repeat.", evidence=evidence, blocking=False)
        ]
