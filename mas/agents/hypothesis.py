"""Asks whether another reading of the question changes the answer, and tests it."""

from mas.agents.base import Agent, Turn
from mas.agents.critique import review, rival_query, submission_sections
from mas.agents.prompting.sections import Section, bullets, show_result
from mas.agents.prompting.structured_reply import Reply, ask
from mas.memory.working import Slot
from mas.messages import payloads as p
from mas.messages.verdicts import Candidate, Objection
from mas.tools.effects import AskModel, RunSql, ToolFailure, TryVariants

TESTED = Slot("tested", dict[str, p.Review])
JOB = """Find the strongest reading of the question other than the solver's, and write it as a query with \
the same output columns. Code runs it and compares the results."""


class Rival(Reply):
    reading: str
    """the rival reading in one sentence; empty if no reasonable reader would hold one"""
    sql: str = ""
    better: bool = False
    """true only if the question or a rule supports it clearly better than the solver's reading"""
    evidence: str = ""
    """if better, the words that show it"""


class HypothesisAnalyst(Agent):
    role = "hypothesis"
    tools = (AskModel, RunSql, TryVariants)

    async def handle(self, turn: Turn) -> None:
        work = turn.message.payload
        if not isinstance(work, p.Submission):
            self.unexpected(turn)
        tested = turn.memory.get(TESTED) or {}
        identity = Candidate.of(work.result).identity
        if identity not in tested:
            tested[identity] = await self._test(turn, work)
            turn.memory[TESTED] = tested
        turn.send(tested[identity])

    async def _test(self, turn: Turn, work: p.Submission) -> p.Review:
        reply, other, reading = None, None, work.brief.reading
        rivals = list(reading.rival_readings if reading else ())
        if not self.policy.consults(conflict=work.brief.contested or bool(rivals)):
            return review(self.policy, [])
        try:
            if work.result.language == "sql":
                variants = await turn.use(TryVariants(sql=work.result.code))
                rivals += [variant.reading for variant in variants if variant.changes_result]
            sections = [*submission_sections(work), Section("Readings to consider", bullets(rivals), 1)]
            reply = await ask(turn, self.policy, JOB, sections, Rival)
            if reply and reply.reading and reply.sql:
                other = await turn.use(rival_query(reply.sql, work))
        except ToolFailure:
            pass  # a rival that does not run shows nothing
        if reply and other and not Candidate.of(other).confirms(Candidate.of(work.result)):
            objection = Objection(
                by=self.role,
                topic="reading",
                summary=f"Another reading changes the answer: {reply.reading}",
                evidence=f"{reply.evidence}\n{other.code}\n{show_result(other, 5)}".strip(),
                blocking=reply.better and bool(reply.evidence.strip()),
            )
            return review(self.policy, [objection], reply)
        return review(self.policy, [], reply)
