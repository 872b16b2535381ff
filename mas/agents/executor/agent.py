"""The solver: probes, runs SQL or Python, reads errors, repairs and submits. Sees no other attempt."""

from collections.abc import Callable
from typing import Any

from mas.agents.base import Agent, Turn
from mas.agents.executor import actions
from mas.agents.executor.actions import Move, Work
from mas.agents.executor.output_guards import guarded
from mas.agents.prompting.sections import bullets, show_objections, show_result
from mas.agents.prompting.structured_reply import insist, opinion_of
from mas.agents.small_model import solver
from mas.memory.working import Slot
from mas.messages import payloads as p
from mas.messages.data import Result
from mas.messages.documents import Gap
from mas.messages.findings import Finding
from mas.messages.verdicts import Candidate, Objection
from mas.tools.effects import AskModel, RunPython, RunSql, ToolFailure

_REQUESTS: dict[str, Callable[[Move], p.Payload]] = {
    "tables": lambda move: p.TableLookup(words=move.code),
    "rules": lambda move: p.RuleLookup(words=move.code),
    "passages": lambda move: p.PassageLookup(words=move.code),
    "extract": lambda move: p.ExtractRequest(file=move.code),
    "images": lambda move: p.ImageRequest(sql=move.code, look_for=move.thought),
}

ASSIGNMENT = Slot("assignment", p.Assignment)
WORK = Slot("work", Work)
OBJECTIONS = Slot("objections", tuple[Objection, ...])


class Executor(Agent):
    role = "executor"
    tools = (AskModel, RunSql, RunPython)
    per_thread = True

    async def handle(self, turn: Turn) -> None:
        sampling = self.policy.strategy.solver == "sampling"
        steps = actions.STEPS[self.policy.effort]
        steps, more = solver.TRIES if sampling else (steps, steps // 2 + 1)
        match turn.message.payload:
            case p.Assignment() as assignment:
                turn.memory[ASSIGNMENT], turn.memory[OBJECTIONS] = assignment, ()
                work = Work(left=steps)
            case p.LookupReply(text=text, gaps=gaps, tables=tables):
                work = turn.memory[WORK].saw("\n".join([text, *(gap.detail for gap in gaps)]))
                if gaps or tables:
                    turn.memory[ASSIGNMENT] = _informed(turn.memory[ASSIGNMENT], text if tables else "", gaps)
            case p.Review(objections=objections):
                turn.memory[OBJECTIONS] = (*turn.memory[OBJECTIONS], *(o for o in objections if o.blocking))
                return
            case p.Retry(barriers=barriers):
                objections = tuple(sorted(turn.memory[OBJECTIONS], key=lambda objection: objection.by))
                others = [barrier for barrier in barriers if barrier not in {o.summary for o in objections}]
                turn.memory[OBJECTIONS] = ()
                feedback = f"{show_objections(objections)}\n{bullets(others)}".strip()
                work = turn.memory[WORK].model_copy(update={"left": more})
                work = work.saw(
                    f"It was sent back:\n{feedback}\nMend it, or submit it unchanged if "
                    "the objection is wrong."
                )
            case _:
                self.unexpected(turn)
        solve = self._guess if sampling else self._solve
        turn.memory[WORK] = await solve(turn, turn.memory[ASSIGNMENT], work)

    async def _solve(self, turn: Turn, assignment: p.Assignment, work: Work) -> Work:
        job, kind = actions.instructions(self.policy, assignment.brief)
        sections = actions.sections(assignment)
        sampling: dict[str, Any] = {
            "temperature": 0.6 if assignment.attempt > 1 else 0,
            "seed": assignment.attempt,
        }
        cause = "the solver used all its steps"
        while work.left:
            history = actions.history(work, self.policy.model.window // 3)
            try:
                move = await insist(turn, self.policy, job, sections, kind, history=history, **sampling)
            except ToolFailure as failure:
                cause = failure.message
                break
            work = work.moved(move.model_dump_json())
            if [step.move for step in work.steps[-3:]] == [work.steps[-1].move] * 3:
                cause = "the solver kept repeating one step"
                break
            if move.action in _REQUESTS:
                turn.send(_REQUESTS[move.action](move))
                return work
            if move.action == "give_up":
                self._report_nothing(turn, move.thought or "the data cannot answer the question", "reject")
                return work
            work, answer = await self._run(turn, assignment, work, move)
            if answer:
                self._submit(turn, assignment, answer, move)
                return work
        # Out of steps or budget, the answer has often been computed already.
        if work.last:
            move = Move(action="submit", code=work.last[1], confidence=0.3)
            work, answer = await self._run(turn, assignment, work, move)
            if answer:
                risk = (
                    f"The solver never submitted this result. It is the last that it tried, and then: {cause}"
                )
                self._submit(turn, assignment, answer, move, risk)
                return work
        self._report_nothing(turn, cause, "retry")
        return work

    async def _run(
        self, turn: Turn, assignment: p.Assignment, work: Work, move: Move
    ) -> tuple[Work, Result | None]:
        """Run the move's code. The result is returned only if it is to be submitted."""
        final = move.action == "submit"
        language, code = ("python" if move.action == "python" else "sql"), move.code.strip()
        if final and not code and work.failed:
            return work.saw("What you ran last failed, so there is nothing to submit. Give the code."), None
        if final and work.last and code in ("", work.last[1]):
            language, code = work.last
        try:
            if language == "python":
                result = await turn.use(RunPython(code=code, keep=final))
            else:
                result = await turn.use(self._answer(code, assignment) if final else RunSql(sql=code))
        except ToolFailure as failure:
            return work.saw(f"Error: {failure.message}").model_copy(update={"failed": True}), None
        surprising = language == "sql" and code not in work.warned and bool(result.remarks or not result.rows)
        work = work.saw(show_result(result, 5 if final else 20))
        if result.columns:
            work = work.model_copy(
                update={"last": (language, code), "failed": False, "warned": (*work.warned, code)}
            )
        if final and surprising and work.left:
            return work.saw("Not submitted yet. If this is right all the same, submit it again."), None
        return work, result if final else None

    async def _guess(self, turn: Turn, assignment: p.Assignment, work: Work) -> Work:
        """For a small model, which cannot hold a conversation: sample queries until one runs."""
        best, cause = None, "the solver used all its steps"
        # A person is told that nothing matches. Sampling on could find rows by dropping their filter.
        while work.left and not (best and (best.rows or assignment.brief.interactive)):
            try:
                sql = await solver.write_sql(turn, self.policy, assignment, len(work.steps))
            except ToolFailure as failure:
                cause = failure.message
                break
            work = work.moved(sql)
            try:
                best = await turn.use(self._answer(sql, assignment).model_copy(update={"mend": True}))
            except ToolFailure as failure:
                cause = f"no query ran; the last failed with: {failure.message.splitlines()[0]}"
        if best:
            self._submit(turn, assignment, best, None)
        else:
            self._report_nothing(turn, cause, "retry")
        return work

    def _answer(self, sql: str, assignment: p.Assignment) -> RunSql:
        return guarded(sql, assignment.brief, assignment.plan)

    def _submit(
        self, turn: Turn, assignment: p.Assignment, result: Result, move: Move | None, risk: str = ""
    ) -> None:
        opinion = opinion_of(self.policy, move, risk)
        brief, plan = assignment.brief, assignment.plan
        gaps = tuple(brief.gaps_under(result.sources))
        turn.send(p.AttemptReport(candidate=Candidate.of(result), cause=risk, gaps=gaps, opinion=opinion))
        turn.send(
            p.Submission(
                brief=brief,
                plan=plan,
                result=result,
                claimed_confidence=opinion.confidence,
            )
        )

    def _report_nothing(self, turn: Turn, cause: str, wants: str) -> None:
        turn.send(
            p.AttemptReport(
                candidate=None, cause=cause, opinion=opinion_of(self.policy, None, cause, wants=wants)
            )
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
