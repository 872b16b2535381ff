"""The solver: probes, runs SQL or Python, reads errors, repairs and submits. Sees no other attempt."""

from contextlib import suppress

from mas.agents.base import Agent, Turn
from mas.agents.executor import prompt
from mas.agents.executor.attempt import Attempt, Refused
from mas.agents.executor.tools import TOOLS, GaveUp, Outcome, Reading, Submit, Submitted
from mas.agents.executor.work import Code, Work
from mas.agents.prompting.sections import bullets, condition_of, show_objections, show_result
from mas.agents.prompting.structured_reply import opinion_of
from mas.agents.prompting.tool_calls import choose
from mas.agents.small_model import solver
from mas.memory.working import Slot
from mas.messages import payloads as p
from mas.messages.caveats import Caveat, CaveatKind, RivalReading
from mas.messages.data import Result
from mas.messages.documents import Gap
from mas.messages.findings import Finding, Pick
from mas.messages.verdicts import Candidate, Objection
from mas.tools.effects import AskModel, ReadRaw, RunPython, RunSql, ToolFailure

ASSIGNMENT = Slot("assignment", p.Assignment)
WORK = Slot("work", Work)
OBJECTIONS = Slot("objections", tuple[Objection, ...])

MAX_CALLS = 8
"""In one reply."""
MAX_READINGS = 4
SHARED_PROBES = 12
_OUT_OF_STEPS = "the solver used all its steps"
_BY_ACTION = {tool.action: tool for tool in TOOLS}


class Executor(Agent):
    role = "executor"
    tools = (AskModel, RunSql, RunPython, ReadRaw)
    per_thread = True

    async def handle(self, turn: Turn) -> None:
        sampling = self.policy.strategy.solver == "sampling"
        steps = prompt.STEPS[self.policy.effort]
        steps, more = solver.TRIES if sampling else (steps, steps // 2 + 1)
        match turn.message.payload:
            case p.Assignment() as assignment:
                turn.memory[ASSIGNMENT], turn.memory[OBJECTIONS] = assignment, ()
                work = Work(left=steps)
            case p.LookupReply(text=text, gaps=gaps, tables=tables):
                work = turn.memory[WORK]
                work.answer("\n".join([text, *(gap.detail for gap in gaps)]))
                if gaps or tables:
                    turn.memory[ASSIGNMENT] = _informed(turn.memory[ASSIGNMENT], text if tables else "", gaps)
            case p.Review(objections=objections):
                turn.memory[OBJECTIONS] = (*turn.memory[OBJECTIONS], *(o for o in objections if o.blocking))
                return
            case p.Retry(barriers=barriers):
                work = turn.memory[WORK].model_copy(update={"left": more, "repeats": 0})
                work.defects += [o.summary for o in turn.memory[OBJECTIONS] if o.topic == "data"]
                work.tell(_sent_back(turn.memory[OBJECTIONS], barriers))
                turn.memory[OBJECTIONS] = ()
            case _:
                self.unexpected(turn)
        attempt = Attempt(turn, self.policy, turn.memory[ASSIGNMENT], work)
        if pick := attempt.assignment.brief.pick:
            await self._submit_pick(attempt, pick)
        else:
            await (self._sample(attempt) if sampling else self._solve(attempt))
        turn.memory[WORK] = work

    async def _submit_pick(self, attempt: Attempt, pick: Pick) -> None:
        """The person chose this code by its result, so no model may change it."""
        try:
            result = await attempt.final(Code(language=pick.language, text=pick.code))
        except Refused:
            cause = f"the chosen code no longer runs: {attempt.work.error.splitlines()[0]}"
            self._report_nothing(attempt.turn, cause, "retry")
            return
        before = (Reading(reading="it is read as before", sql=pick.replaces),) if pick.replaces else ()
        said = Submit(assumptions=pick.assumptions, readings=before)
        await self._submit(attempt, result, said)

    async def _solve(self, attempt: Attempt) -> None:
        work = attempt.work
        while work.pending or (work.left and not work.is_looping):
            if not work.pending:
                try:
                    await self._choose(attempt)
                except ToolFailure as failure:
                    await self._stop_short(attempt, failure.message)
                    return
            match await _run_next(attempt):
                case str(text):
                    work.answer(text)
                case p.Payload() as request:
                    attempt.turn.send(request)
                    return
                case Submitted(result, call):
                    work.answer(f"Submitted.\n{show_result(result, 5)}")
                    work.pending = []
                    await self._submit(attempt, result, call)
                    return
                case GaveUp(reason):
                    work.pending = []
                    self._report_nothing(attempt.turn, reason, "reject")
                    return
        cause = "the solver kept repeating one step" if work.is_looping else _OUT_OF_STEPS
        await self._stop_short(attempt, cause)

    async def _choose(self, attempt: Attempt) -> None:
        """Ask the model for its next calls. Raises ToolFailure."""
        work, assignment = attempt.work, attempt.assignment
        stuck = bool(work.repeats) or work.same_error
        if work.same_error:
            # A mid-sized model copies its own failing query for as long as it can see it.
            work.drop_failed_steps()
            work.tell(f"Your queries kept failing with this error. Write a new one.\n{work.error}")
        if hint := prompt.next_step(work, assignment.brief.question):
            work.hint(hint)
        choice = await choose(
            attempt.turn,
            self.policy,
            prompt.job(self.policy.effort, assignment.brief),
            prompt.sections(assignment, alone=not self.policy.deliberates),
            [tool for tool in TOOLS if tool.is_open(self.policy, assignment.brief)],
            history=prompt.history(work.chat, self.policy.model.window // 3),
            # A model that is stuck gives the same reply for as long as it is asked for its likeliest one.
            temperature=0.8 if stuck else 0.6 if assignment.attempt > 1 else 0,
            seed=assignment.attempt + 100 * len(work.sent) if stuck else assignment.attempt,
        )
        keys = [call.key for call in choice.calls.values()]
        work.repeats = work.repeats + 1 if set(keys) <= set(work.sent) else 0
        work.sent += keys
        work.left -= 1
        work.chat.append(choice.message)
        work.pending = list(choice.message.calls[:MAX_CALLS])

    async def _stop_short(self, attempt: Attempt, cause: str) -> None:
        """Out of steps or budget, the answer has often been computed already."""
        work = attempt.work
        if work.error:
            cause += f"; its last error was: {work.error.splitlines()[0]}"
        if work.last:
            with suppress(Refused):
                result = await attempt.final(work.last)
                risk = f"The solver never submitted this result, which is only the last that ran: {cause}"
                await self._submit(attempt, result, Submit(confidence=0.3), risk)
                return
        self._report_nothing(attempt.turn, cause, "retry")

    async def _sample(self, attempt: Attempt) -> None:
        """For a model that cannot hold a conversation: sample queries until one runs."""
        work, assignment = attempt.work, attempt.assignment
        best, cause = None, _OUT_OF_STEPS
        # A person is told that nothing matches. Sampling on could find rows by dropping their filter.
        while work.left and not (best and (best.rows or assignment.brief.interactive)):
            try:
                sql = await solver.write_sql(attempt.turn, self.policy, assignment, work.taken)
            except ToolFailure as failure:
                cause = failure.message
                break
            work.left, work.taken = work.left - 1, work.taken + 1
            try:
                best = await attempt.final(Code(language="sql", text=sql))
            except Refused:
                cause = f"no query ran; the last failed with: {work.error.splitlines()[0]}"
        if best:
            await self._submit(attempt, best, None)
        else:
            self._report_nothing(attempt.turn, cause, "retry")

    async def _submit(self, attempt: Attempt, result: Result, call: Submit | None, risk: str = "") -> None:
        opinion = opinion_of(self.policy, call, risk)
        brief, said = attempt.assignment.brief, call or Submit()
        named = [condition_of(rival.reading) for rival in said.readings if rival.reading.strip()]
        unrun = (
            () if "hypothesis" in self.policy.team else tuple(f"The answer may differ {c}." for c in named)
        )
        attempt.turn.send(
            p.AttemptReport(
                candidate=Candidate.of(result),
                cause=risk,
                gaps=tuple(brief.gaps_under(result.sources)),
                opinion=opinion,
                caveats=(
                    *self._caveats("assumption", said.assumptions),
                    *self._caveats("data", said.dropped),
                    *self._caveats("reading", unrun),
                ),
                reply=said.reply,
            )
        )
        readings = [
            RivalReading(reading=rival.reading, sql=await attempt.standalone(rival.sql))
            for rival in said.readings[:MAX_READINGS]
            if rival.reading.strip()
        ]
        attempt.turn.send(
            p.Submission(
                brief=brief,
                plan=attempt.assignment.plan,
                result=result,
                claimed_confidence=opinion.confidence,
                probes=tuple(attempt.work.probes[-SHARED_PROBES:]),
                readings=tuple(readings),
                assumptions=(*said.assumptions, *said.dropped),
                defects=tuple(attempt.work.defects),
            )
        )

    def _caveats(self, kind: CaveatKind, texts: tuple[str, ...]) -> list[Caveat]:
        return [Caveat(kind=kind, text=text.strip(), by=self.role) for text in texts if text.strip()]

    def _report_nothing(self, turn: Turn, cause: str, wants: str) -> None:
        opinion = opinion_of(self.policy, None, cause, wants=wants)
        turn.send(p.AttemptReport(candidate=None, cause=cause, opinion=opinion))


async def _run_next(attempt: Attempt) -> Outcome:
    call = attempt.work.pending[0]
    try:
        return await _BY_ACTION[call.name].model_validate_json(call.arguments).run(attempt)
    except Refused as refusal:
        attempt.work.failed.append(call.id)
        return str(refusal)


def _sent_back(objections: tuple[Objection, ...], barriers: tuple[str, ...]) -> str:
    others = [barrier for barrier in barriers if barrier not in {o.summary for o in objections}]
    feedback = f"{show_objections(sorted(objections, key=lambda o: o.by))}\n{bullets(others)}".strip()
    return (
        f"It was sent back:\n{feedback}\n"
        "Mend it, or submit it unchanged if the objection is wrong. Say which, and why, in `reply`."
    )


def _informed(assignment: p.Assignment, tables: str, gaps: tuple[Gap, ...]) -> p.Assignment:
    """The brief goes to the reviewers with the result, so it must hold the tables that were added since."""
    brief = assignment.brief
    added = Finding(id=f"X{len(brief.findings)}", kind="notice", by="schema", text=f"Added later. {tables}")
    changes = {
        "findings": (*brief.findings, added) if tables else brief.findings,
        "gaps": (*(gap for gap in brief.gaps if not gap.until_retried), *gaps),
    }
    return assignment.model_copy(update={"brief": brief.model_copy(update=changes)})
