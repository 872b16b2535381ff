"""Waits for the reviews of a result, and runs the eight checks on it."""

from typing import get_args

from mas.agents.base import Agent, Turn
from mas.agents.prompting.sections import Section, bullets
from mas.agents.prompting.structured_reply import Reply, ask, opinion_of
from mas.agents.prompting.submission import submission_sections
from mas.agents.verifier.checks import run_checks
from mas.memory.working import Slot
from mas.messages import payloads as p
from mas.messages.base import REVIEWERS, ROLES
from mas.messages.verdicts import Check, CheckReport, Scrutiny
from mas.tools.effects import AskModel

WORK = Slot("work", p.Submission)
REVIEWS = Slot("reviews", dict[str, p.Review])
CAUSES = Slot("causes", list[str])

JOB = """Code has checked a result, and code can be wrong: a result may rightly be empty, or have more \
columns than a colleague expected. Say which of the failed checks are false alarms."""
_HEURISTIC = ("output_schema", "row_count", "column_count", "business_rules", "supportability")


class SecondLook(Reply):
    reason: str
    """one sentence"""
    false_alarms: tuple[str, ...] = ()
    """names of failed checks, where the result is right all the same"""


class Verifier(Agent):
    role = "verifier"
    tools = (AskModel,)
    per_thread = True

    async def handle(self, turn: Turn) -> None:
        match turn.message.payload:
            case p.Submission() as work:
                turn.memory[WORK], turn.memory[REVIEWS], turn.memory[CAUSES] = work, {}, []
            case p.Review() as review:
                turn.memory[REVIEWS] = turn.memory[REVIEWS] | {turn.message.sender: review}
            case _:
                self.unexpected(turn)
        turn.memory[CAUSES] = [*turn.memory[CAUSES], turn.message.id]
        reviews = turn.memory[REVIEWS]
        awaited = [role for role in self.policy.team if role in REVIEWERS or role not in ROLES]
        if len(reviews) == len(awaited):
            turn.send(
                await self._verify(turn, [reviews[role] for role in awaited]), causes=turn.memory[CAUSES]
            )

    async def _verify(self, turn: Turn, reviews: list[p.Review]) -> p.Verification:
        work = turn.memory[WORK]
        objections = [objection for review in reviews for objection in review.objections]
        checks = run_checks(work, objections)
        own = {objection.summary for objection in objections} | {gap.detail for gap in work.brief.gaps}
        arguable = [c for c in checks if not c.passed and c.name in _HEURISTIC and c.detail not in own]
        # The signals conflict when a check bars a result that every reviewer accepts.
        conflict = any(c.blocking for c in arguable) and not any(o.blocking for o in objections)
        reply = None
        if arguable and self.policy.consults(conflict=conflict):
            failures = bullets(f"{check.name}: {check.detail}" for check in arguable)
            sections = [*submission_sections(self.policy, work), Section("Failed checks", failures)]
            reply = await ask(turn, self.policy, JOB, sections, SecondLook)
        if reply:
            checks = tuple(
                _waived(c, reply) if c in arguable and c.name in reply.false_alarms else c for c in checks
            )
        report = CheckReport(checks=checks, concerns=tuple(objection.concern() for objection in objections))
        risks = [check.detail for check in checks if not check.passed]
        opinion = opinion_of(self.policy, reply, *risks, wants="retry" if report.barriers else "proceed")
        return p.Verification(
            report=report,
            opinions=(*(review.opinion for review in reviews), opinion),
            caveats=tuple(caveat for review in reviews for caveat in review.caveats),
            scrutiny=max(
                (review.scrutiny for review in reviews), key=get_args(Scrutiny).index, default="code"
            ),
        )


def _waived(check: Check, reply: SecondLook) -> Check:
    """It stays on record as a doubt."""
    return check.model_copy(update={"blocking": False, "detail": f"{check.detail} Waived: {reply.reason}"})
