"""Runs the other readings of the question: the solver's, those that code can write, and its own."""

from mas.agents import critique
from mas.agents.base import Agent, Turn
from mas.agents.prompting.sections import Section, bullets, condition_of, show_result
from mas.agents.prompting.structured_reply import Reply, ask
from mas.agents.prompting.submission import submission_sections
from mas.memory.working import Slot
from mas.messages import payloads as p
from mas.messages.caveats import Caveat
from mas.messages.data import Variant
from mas.messages.verdicts import Candidate, Objection
from mas.tools.effects import AskModel, RunSql, ToolFailure, TryVariants

TESTED = Slot("tested", dict[str, p.Review])
JOB = """Find the strongest reading of the question other than the solver's, and write it as a query with \
the same output columns. Code runs it and compares the results."""


class Rival(Reply):
    reading: str
    """a few words that follow "if", such as "cancelled orders count"; empty if no reasonable reader would
    hold one"""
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
        stated = {condition_of(rival.reading): rival.sql for rival in work.readings}
        caveats = await critique.reading_caveats(turn, "executor", stated, work)
        objections = list(map(critique.rival_objection, caveats))
        tested, identity = turn.memory.get(TESTED) or {}, Candidate.of(work.result).identity
        if identity not in tested:
            tested[identity] = await self._test(turn, work)
            turn.memory[TESTED] = tested
        own = tested[identity]
        turn.send(
            critique.review(self.policy, [*own.objections, *objections], caveats=[*caveats, *own.caveats])
        )

    async def _test(self, turn: Turn, work: p.Submission) -> p.Review:
        variants = await self._variants(turn, work)
        fair = {f"with {variant.reading}": variant.sql for variant in variants if variant.fair}
        caveats = await critique.reading_caveats(turn, self.role, fair, work)
        if self.policy.thorough and (found := await self._strongest(turn, work, variants)):
            objection, caveat = found
            return critique.review(self.policy, [objection], caveats=[caveat, *caveats])
        return critique.review(self.policy, [], caveats=caveats)

    async def _variants(self, turn: Turn, work: p.Submission) -> list[Variant]:
        """Whether `>=` for `>` is a fair reading depends on the question's words, so it takes a model."""
        if work.result.language != "sql":
            return []
        try:
            tried = await turn.use(TryVariants(sql=work.result.code, only_fair=not self.policy.thorough))
        except ToolFailure:
            return []
        return [variant for variant in tried if variant.changes_result]

    async def _strongest(
        self, turn: Turn, work: p.Submission, variants: list[Variant]
    ) -> tuple[Objection, Caveat] | None:
        suggested = [*(work.brief.reading.rival_readings if work.brief.reading else ())]
        suggested += [variant.reading for variant in variants]
        sections = [
            *submission_sections(self.policy, work),
            Section("Readings to consider", bullets(suggested), 1),
        ]
        reply = await ask(turn, self.policy, JOB, sections, Rival)
        if not (
            reply and reply.reading.strip() and (other := await critique.run_rival(turn, reply.sql, work))
        ):
            return None
        condition = condition_of(reply.reading)
        caveat = critique.reading_caveat(self.role, condition, other, work)
        if caveat is None:
            return None
        better = reply.better and reply.evidence.strip()
        evidence = f"{reply.evidence}\n{other.code}\n{show_result(other, 5)}" if better else ""
        return critique.rival_objection(caveat, evidence), caveat
