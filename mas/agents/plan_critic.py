"""Objects to a plan, without seeing the planner's reasoning."""

from mas.agents.base import Agent, Turn
from mas.agents.critique import STANDARD, Critique, objections_of, review
from mas.agents.prompting.sections import Section, brief_sections, conventions, show_plan
from mas.agents.prompting.structured_reply import ask
from mas.messages import payloads as p
from mas.messages.verdicts import CheckReport, Objection
from mas.tools.effects import AskModel

JOB = f"Judge whether the plan answers the question. {STANDARD}"


class PlanCritic(Agent):
    role = "plan_critic"
    tools = (AskModel,)

    async def handle(self, turn: Turn) -> None:
        proposal = turn.message.payload
        if not isinstance(proposal, p.PlanProposal):
            self.unexpected(turn)
        brief, plan = proposal.brief, proposal.plan
        reply = None
        if plan.steps:
            sections = [*brief_sections(brief, reading=False), Section("The plan", show_plan(plan))]
            reply = await ask(turn, self.policy, f"{JOB}\n{conventions(brief)}", sections, Critique)
        objections = objections_of(self.policy, reply)
        tables = [finding.id for finding in brief.findings if finding.kind == "table"]
        if not set(tables) & set(plan.cites):
            evidence = f"It cites none of {', '.join(tables)}."
            objections.append(
                Objection(
                    by=self.role,
                    topic="plan",
                    summary="The plan reads no table.",
                    evidence=evidence,
                    blocking=True,
                )
            )
        judged = review(self.policy, objections, reply)
        turn.send(p.PlanReview(objections=tuple(o for o in judged.objections if o.blocking)))
        report = CheckReport(checks=(), concerns=tuple(o.concern() for o in judged.objections))
        turn.send(p.PlanVerdict(report=report, opinion=judged.opinion))
