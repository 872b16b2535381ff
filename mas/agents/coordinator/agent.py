"""Decides at three checkpoints, and alone ends a task. Never sees a row of data."""

from functools import cache
from typing import Annotated, Any, Literal

from pydantic import WithJsonSchema, create_model

from mas.agents.base import Agent, Policy, Turn
from mas.agents.coordinator.checkpoints import (
    MAX_REPLANS,
    Options,
    allowance,
    final_options,
    planning_options,
    retriable,
)
from mas.agents.coordinator.investigation import Reviewing, release
from mas.agents.coordinator.progress import Entry, Progress
from mas.agents.coordinator.reruns import rerun_verdict
from mas.agents.coordinator.verdict import explanation, verdict
from mas.agents.prompting.sections import Section, bullets, one_line
from mas.agents.prompting.structured_reply import Reply, ask
from mas.memory.working import Slot
from mas.messages import payloads as p
from mas.messages.base import Role
from mas.messages.charts import asks_for_chart
from mas.messages.envelope import MAIN
from mas.messages.verdicts import Decision, Escalation
from mas.tools.effects import AskModel, ReadBudget
from mas.words import clip

PROGRESS = Slot("standing", Progress)
REVIEWING = Slot("reviewing", Reviewing)
_MEANINGS = {
    "proceed": "start solving on this plan",
    "replan": "have a new plan made, for the reason that you give",
    "retry": "send the result back to its solver, with the reason that you give",
    "attempt": "start one more independent attempt",
    "approve": "release the candidate as right",
    "release": "release the candidate with its doubts attached",
    "reject": "release nothing, because the candidates are surely wrong or the data cannot answer",
}
DECIDING = """Decide what happens next. You see the work and the verdicts on it, but no data. Weigh evidence \
and agreement between independent attempts above anyone's confidence."""


class Choice(Reply):
    reason: str
    """one or two sentences that a colleague can act on"""
    action: Any
    candidate: int = 1
    """for approve or release, the candidate's number"""


@cache
def _choice_among(actions: tuple[str, ...]) -> type[Choice]:
    """The open actions, the best first, are the only ones that a reply can hold."""
    # `Literal` caches its members without their order, so the schema is given the order itself.
    action: Any = Annotated[Literal[actions], WithJsonSchema({"type": "string", "enum": list(actions)})]
    return create_model("Choice", __base__=Choice, action=action)


class Coordinator(Agent):
    role = "coordinator"
    tools = (AskModel, ReadBudget)

    async def handle(self, turn: Turn) -> None:
        progress = turn.memory.get(PROGRESS) or Progress(question="")
        progress.causes.append(turn.message.id)
        match turn.message.payload:
            case p.Question() as question:
                progress.question, progress.earlier = question.text, question.earlier
                progress.interactive = question.interactive
                if question.interactive and asks_for_chart(question.text):
                    progress.chart_request = question.text
                first = (
                    p.RerunRequest(saved=question.saved) if question.saved else p.Explore(question=question)
                )
                self._tell(turn, progress, (MAIN, first))
            case p.RerunResult() as rerun:
                self._tell(turn, progress, (MAIN, rerun_verdict(self.policy, rerun)))
            case p.Inventory() as inventory:
                self._activate(turn, progress, inventory)
            case p.ExplanationRequest():
                self._tell(turn, progress, (MAIN, explanation(progress)))
            case p.Understanding() as understanding:
                self._understand(turn, progress, understanding)
            case p.PlanReport() as plan:
                progress.plan = plan
                if "plan_critic" not in self.policy.team:
                    await self._judge_plan(turn, progress)
            case p.PlanVerdict() as judged:
                progress.plan_verdict = judged
                await self._judge_plan(turn, progress)
            case p.AttemptReport() | p.Verification() as news:
                await self._hear(turn, progress, news)
            case p.FindingsReport() | p.FindingsReview() as news:
                self._hear_findings(turn, progress, news)
            case p.Fault(cause=cause) if (reviewing := turn.memory.get(REVIEWING)) and reviewing.proposed:
                self._tell(turn, progress, (MAIN, release(self.policy, progress.question, reviewing, cause)))
            case p.Fault(cause=cause):
                sound = [entry for entry in progress.ranked() if entry.report and not entry.typed_in]
                decision = Decision(checkpoint="final", action="release" if sound else "fail", reason=cause)
                self._end(turn, progress, decision, sound[0] if sound else None)
            case _:
                self.unexpected(turn)
        turn.memory[PROGRESS] = progress

    def _policy(self, progress: Progress) -> Policy:
        """What a person picked is reviewed like any answer, but is not planned, sent back or outvoted."""
        return self.policy.model_copy(update={"solo": True}) if progress.picked else self.policy

    def _tell(self, turn: Turn, progress: Progress, *messages: tuple[str, p.Payload]) -> None:
        for thread, payload in messages:
            turn.send(payload, thread=thread, causes=progress.causes if len(progress.causes) > 1 else ())
        progress.causes = []

    def _activate(self, turn: Turn, progress: Progress, inventory: p.Inventory) -> None:
        wanted: dict[Role, bool] = {
            "resolver": not progress.picked
            and (
                self.policy.thorough
                or bool(progress.earlier)
                or (progress.interactive and self.policy.deliberates)
            ),
            "schema": True,
            "domain": True,
            "document": inventory.documents > 0,
            "vision": inventory.documents > 0 or inventory.pictures,
        }
        specialists = tuple(role for role, needed in wanted.items() if needed and role in self.policy.team)
        reason = "These have work in this context."
        decision = Decision(checkpoint="understanding", action="activate", reason=reason)
        self._tell(turn, progress, (MAIN, p.Activation(specialists=specialists, decision=decision)))

    def _understand(self, turn: Turn, progress: Progress, understanding: p.Understanding) -> None:
        progress.understanding, progress.question = understanding, understanding.question
        if stop := understanding.stop:
            self._end(
                turn, progress, Decision(checkpoint="understanding", action="reject", reason=stop.text), None
            )
        elif understanding.open:
            decision = Decision(checkpoint="planning", action="proceed", reason="The question is open.")
            self._tell(turn, progress, (MAIN, p.Investigate(decision=decision)))
        elif not self._policy(progress).plans_first:
            reason = (
                "Nothing calls for a plan." if "planner" in self.policy.team else "The team has no planner."
            )
            self._start(turn, progress, Decision(checkpoint="planning", action="proceed", reason=reason))

    def _hear_findings(
        self, turn: Turn, progress: Progress, news: p.FindingsReport | p.FindingsReview
    ) -> None:
        reviewing = turn.memory.get(REVIEWING) or Reviewing()
        if isinstance(news, p.FindingsReport):
            reviewing.proposed = news
        else:
            reviewing.reviews[turn.message.sender] = news
        turn.memory[REVIEWING] = reviewing
        if reviewing.is_complete(self.policy):
            self._tell(turn, progress, (MAIN, release(self.policy, progress.question, reviewing)))

    async def _judge_plan(self, turn: Turn, progress: Progress) -> None:
        options = planning_options(progress, (await turn.use(ReadBudget())).exhausted)
        doubts = progress.plan_verdict.report.doubts if progress.plan_verdict else []
        risks = progress.plan.opinion.risks if progress.plan else ()
        evidence = [
            Section("The plan critic's objections", bullets(doubts) or "None.", 1),
            Section("Risks that the planner sees", bullets(risks), 2),
        ]
        decision, _ = await self._decide(turn, progress, options, evidence)
        match decision.action:
            case "replan":
                self._replan(turn, progress, decision)
            case "proceed":
                progress.first_attempt = progress.attempts + 1
                self._start(turn, progress, decision)
            case _:
                self._end(turn, progress, decision, None)

    def _replan(self, turn: Turn, progress: Progress, decision: Decision) -> None:
        request: p.Payload = p.PlanRequest(decision=decision)
        if progress.plan:
            progress.replans += 1
            request = p.Replan(decision=decision, by_code=progress.replans > MAX_REPLANS)
        progress.plan = progress.plan_verdict = None
        self._tell(turn, progress, (MAIN, request))

    def _start(self, turn: Turn, progress: Progress, decision: Decision) -> None:
        count = allowance(self._policy(progress)).agreement if decision.action == "proceed" else 1
        progress.running = [progress.attempts + n + 1 for n in range(count)]
        progress.attempts += count
        start = p.Proceed if progress.plan else p.Shortcut
        orders = [
            (_thread(n), start(attempt=n, unaided=(n - progress.first_attempt) % 2 == 1, decision=decision))
            for n in progress.running
        ]
        self._tell(turn, progress, *orders)

    async def _hear(self, turn: Turn, progress: Progress, news: p.AttemptReport | p.Verification) -> None:
        attempt = next(n for n in progress.running if _thread(n) == turn.message.thread)
        before = [entry.candidate for entry in progress.ranked()[:1]]
        earlier = [entry for entry in progress.entries if entry.attempt == attempt]
        if isinstance(news, p.Verification):
            earlier[-1].report = news.report
            earlier[-1].opinions += news.opinions
            earlier[-1].caveats += news.caveats
            earlier[-1].scrutiny = news.scrutiny
            finished = True
        else:
            same = [
                e
                for e in earlier
                if e.candidate and news.candidate and e.candidate.code == news.candidate.code
            ]
            # What the solver said of this code holds, though it may not trouble to say it again.
            said = [c for e in same for c in e.caveats if c.by == turn.message.sender and c.result is None]
            progress.entries.append(
                Entry(
                    attempt=attempt,
                    candidate=news.candidate,
                    cause=news.cause,
                    gaps=news.gaps,
                    caveats=news.caveats or tuple(said),
                    opinions=(news.opinion,),
                    repeated=bool(same),
                    reply=news.reply,
                )
            )
            finished = news.candidate is None or "verifier" not in self.policy.team
        if finished:
            progress.running.remove(attempt)
        for best in progress.ranked()[:1]:
            if best.candidate and [best.candidate] != before and not self.policy.strict:
                turn.send(p.Provisional(candidate=best.candidate), thread=MAIN)
        if not progress.running:
            await self._judge_results(turn, progress)

    async def _judge_results(self, turn: Turn, progress: Progress) -> None:
        options = final_options(progress, self._policy(progress), (await turn.use(ReadBudget())).exhausted)
        shown: list[Entry] = []
        for entry in progress.ranked():
            known = any(
                e.candidate and entry.candidate and e.candidate.agrees_with(entry.candidate) for e in shown
            )
            if len(shown) < 4 and not known and not (shown and entry.typed_in):
                shown.append(entry)
        evidence = [
            Section(f"Candidate {n}", _describe(progress, entry), n) for n, entry in enumerate(shown, 1)
        ]
        decision, number = await self._decide(turn, progress, options, evidence)
        match decision.action:
            case "replan":
                self._replan(turn, progress, decision)
            case "attempt":
                self._start(turn, progress, decision)
            case "retry":
                entries = retriable(progress, self._policy(progress))
                entries = [entry for entry in entries if entry.barriers or entry.defects] or entries
                progress.running = [entry.attempt for entry in entries]
                extra = [decision.reason] if decision.by == "model" else []
                retries = (
                    (
                        _thread(e.attempt),
                        p.Retry(barriers=(*e.barriers, *e.defects, *extra), decision=decision),
                    )
                    for e in entries
                )
                self._tell(turn, progress, *retries)
            case _:
                chosen = shown[number - 1] if 0 < number <= len(shown) else next(iter(shown), None)
                if decision.action == "approve" and chosen and chosen.missing:
                    decision = Decision(checkpoint="final", action="release", reason=" ".join(chosen.missing))
                self._end(turn, progress, decision, chosen)

    async def _decide(
        self, turn: Turn, progress: Progress, options: Options, evidence: list[Section]
    ) -> tuple[Decision, int]:
        proposal = options.proposal
        if len(options.allowed) == 1 or not self._policy(progress).consults(conflict=options.conflict):
            return proposal, 1
        sections = [
            Section("Question", progress.question),
            *evidence,
            Section("Open actions", bullets(f"{action}: {_MEANINGS[action]}" for action in options.allowed)),
            Section("What the standing rules suggest", f"{proposal.action}. {proposal.reason}"),
        ]
        reply = await ask(turn, self.policy, DECIDING, sections, _choice_among(tuple(options.allowed)))
        if reply is None:
            return proposal, 1
        called_by: Escalation = proposal.evidence or "effort"
        ruling = Decision(
            checkpoint=proposal.checkpoint,
            action=reply.action,
            reason=reply.reason,
            by="model",
            evidence=called_by,
        )
        return ruling, reply.candidate

    def _end(self, turn: Turn, progress: Progress, decision: Decision, chosen: Entry | None) -> None:
        self._tell(turn, progress, (MAIN, verdict(self._policy(progress), progress, decision, chosen)))


def _thread(attempt: int) -> str:
    return f"attempt-{attempt}"


def _describe(progress: Progress, entry: Entry) -> str:
    assert entry.candidate
    shape = f"{entry.candidate.rows:,} rows of {one_line(', '.join(entry.candidate.columns))}"
    lines = [
        f"{shape}; reached by {progress.votes(entry)} of {progress.attempts} attempts.",
        clip(entry.candidate.code, 3000),
    ]
    lines += [f"Objection: {barrier}" for barrier in entry.barriers]
    lines += [f"Doubt: {d}" for d in (entry.report.doubts if entry.report else ()) if d not in entry.barriers]
    lines += ["The solver heard this and stands by its result."] if entry.repeated else []
    lines += [f"The solver's answer to the objections: {one_line(entry.reply)}"] if entry.reply else []
    return "\n".join(lines)
