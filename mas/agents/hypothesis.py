"""Asks whether another reading of the question changes the answer, and tests it."""

from mas.agents.base import Agent, Turn
from mas.agents.critique import review, rival_query, submission_sections
from mas.agents.prompting.sections import Section, bullets, show_result
from mas.agents.prompting.structured_reply import Reply, ask
from mas.memory.working import Slot
from mas.messages import payloads as p
from mas.messages.data import Variant
from mas.messages.verdicts import Objection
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
    confidence: float = 0.7
    """0 to 1, that the solver's reading is the intended one"""


class HypothesisAnalyst(Agent):
    role = "hypothesis"
    tools = (AskModel, RunSql, TryVariants)

    async def handle(self, turn: Turn) -> None:
        work = turn.message.payload
        if not isinstance(work, p.Submission):
            self.unexpected(turn)
        tested = turn.memory.get(TESTED) or {}
        if work.result.signature not in tested:
            tested[work.result.signature] = await self._test(turn, work)
            turn.memory[TESTED] = tested
        turn.send(tested[work.result.signature])

    async def _test(self, turn: Turn, work: p.Submission) -> p.Review:
        variants: tuple[Variant, ...] = ()
        reply, other, reading = None, None, work.brief.reading
        try:
            if work.result.language == "sql":
                variants = await turn.use(TryVariants(sql=work.result.code))
            variants = tuple(variant for variant in variants if variant.changes_result)
            if self.policy.consults(
                conflict=work.brief.contested or bool(reading and reading.rival_readings)
            ):
                rivals = [
                    *(reading.rival_readings if reading else ()),
                    *(v.reading for v in variants),
                ]
                sections = [*submission_sections(work), Section("Readings to consider", bullets(rivals), 1)]
                reply = await ask(turn, self.policy, JOB, sections, Rival)
            if reply and reply.reading and reply.sql:
                other = await turn.use(rival_query(reply.sql, work))
        except ToolFailure:
            pass  # a rival that does not run shows nothing
        if reply and other and other.signature != work.result.signature:
            objection = Objection(
                by=self.role,
                topic="reading",
                summary=f"Another reading changes the answer: {reply.reading}",
                evidence=f"{reply.evidence}\n{other.code}\n{show_result(other, 5)}".strip(),
                blocking=reply.better and bool(reply.evidence.strip()),
            )
            return review(self.policy, [objection], reply)
        # That the answer turns on a choice is worth recording, but is no sign that the choice is wrong.
        verdict = review(self.policy, [], reply)
        risks = tuple(f"The answer would differ with {variant.reading}" for variant in variants)
        return verdict.model_copy(update={"opinion": verdict.opinion.model_copy(update={"risks": risks})})
