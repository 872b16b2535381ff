"""Turns the brief into output columns, a grain and steps. At high effort, candidate plans vote."""

from collections import Counter

from mas.agents.base import Agent, Turn
from mas.agents.prompting.sections import Section, brief_sections, conventions, show_objections, show_plan
from mas.agents.prompting.structured_reply import Reply, ask, opinion_of
from mas.memory.working import Slot
from mas.messages import payloads as p
from mas.messages.findings import Brief, Plan
from mas.messages.verdicts import Objection
from mas.tools.effects import AskModel

BRIEF = Slot("brief", Brief)
PLANS = Slot("plans", tuple[Plan, ...])
OBJECTIONS = Slot("objections", tuple[Objection, ...])

JOB = """Plan how to compute the answer from the findings below. A solver with SQL follows your plan, and \
can look at the data itself."""
_CANDIDATES = 3


class Draft(Reply):
    steps: tuple[str, ...]
    """a few short steps that name the tables, joins, filters, aggregates and order, with any warning for
    the solver"""
    columns: tuple[str, ...] = ()
    """a name for each column of the answer"""
    grain: str = ""
    """what one row of the answer stands for"""
    cites: tuple[str, ...] = ()
    """ids of the findings that the plan rests on, such as T1 or R2: each table that it reads and each rule
    that it applies"""
    thresholds: tuple[float, ...] = ()
    """the limits from those rules that the query must hold; usually none"""
    risks: tuple[str, ...] = ()
    """usually none"""
    confidence: float = 0.7
    """0 to 1"""


class Planner(Agent):
    role = "planner"
    tools = (AskModel,)

    async def handle(self, turn: Turn) -> None:
        match turn.message.payload:
            case p.Briefing(brief=brief, refusal=refusal):
                turn.memory[BRIEF] = brief
                feedback = [Section("Why an attempt without a plan was refused", refusal)]
                await self._plan(turn, brief, feedback, by_code=False)
            case p.PlanReview(objections=objections):
                turn.memory[OBJECTIONS] = objections
            case p.Replan(decision=decision, by_code=by_code):
                feedback = [
                    Section("Your last plan", show_plan(turn.memory[PLANS][0]), 1),
                    Section(
                        "Why it was refused",
                        f"{decision.reason}\n{show_objections(turn.memory[OBJECTIONS])}".strip(),
                    ),
                ]
                await self._plan(turn, turn.memory[BRIEF], feedback, by_code=by_code)
            case p.Proceed(attempt=attempt, unaided=unaided):
                plans = turn.memory[PLANS]
                plan = plans[(attempt - 1) % len(plans)]
                cautions = turn.memory[OBJECTIONS] if plan == plans[0] else ()
                # Plans that were drawn up apart make their attempts independent already.
                brief, unaided = turn.memory[BRIEF], unaided and len(plans) == 1
                turn.send(
                    p.Assignment(brief=brief, plan=plan, attempt=attempt, unaided=unaided, cautions=cautions)
                )
            case _:
                self.unexpected(turn)

    async def _plan(self, turn: Turn, brief: Brief, feedback: list[Section], *, by_code: bool) -> None:
        drafts: list[Draft] = []
        if not by_code:
            job, sections = f"{JOB}\n{conventions(brief)}", [*brief_sections(brief), *feedback]
            count = _CANDIDATES if self.policy.thorough else 1
            asked = (
                ask(turn, self.policy, job, sections, Draft, temperature=0.7 if n else 0, seed=n or None)
                for n in range(count)
            )
            drafts = [draft for draft in await turn.together(asked) if draft]
        plans = [
            Plan(
                columns=d.columns,
                grain=d.grain,
                steps=d.steps,
                thresholds=d.thresholds,
                cites=tuple(c.strip("[] ").upper() for c in d.cites),
            )
            for d in drafts
        ] or [_plan_by_code(brief)]
        votes = Counter(map(_ballot, plans))
        winner = votes.most_common(1)[0]
        voted = tuple(plan for plan in plans if _ballot(plan) == winner[0] or winner[1] == 1)
        turn.memory[PLANS] = voted
        turn.memory[OBJECTIONS] = ()
        draft = drafts[plans.index(voted[0])] if drafts else None
        opinion = opinion_of(self.policy, draft, *(draft.risks if draft else ()))
        cites = (
            tuple(dict.fromkeys(cite for plan in voted for cite in plan.cites))
            if all(v.cites for v in voted)
            else ()
        )
        turn.send(p.PlanReport(cites=cites, support=winner[1] / len(plans), opinion=opinion))
        turn.send(p.PlanProposal(brief=brief, plan=voted[0]))


def _ballot(plan: Plan) -> tuple[int, frozenset[str]]:
    """Plans agree when they read the same tables, under the same rules, into as many columns."""
    return len(plan.columns), frozenset(cite for cite in plan.cites if cite[:1] in "TR")


def _plan_by_code(brief: Brief) -> Plan:
    """Commits to the evidence alone, and leaves the steps and the columns to the solver."""
    cites = tuple(finding.id for finding in brief.findings if finding.kind in ("table", "join", "value"))
    return Plan(cites=cites)
