"""The one review by a model: objects to a result and runs other readings, blind to the solver's reasoning."""

from mas.agents import critique, findings_critique
from mas.agents.base import Agent, Turn
from mas.agents.critique import STANDARD, Critique, objections_of, review, unreviewed
from mas.agents.prompting.sections import Section, bullets, condition_of, conventions, show_result
from mas.agents.prompting.structured_reply import Reply, ask
from mas.agents.prompting.submission import submission_sections
from mas.agents.small_model.omissions import omissions
from mas.memory.working import Slot
from mas.messages import payloads as p
from mas.messages.verdicts import Candidate, Objection
from mas.tools.effects import AskModel, ReadRows, RunSql, ToolFailure
from mas.tools.model import Chat

JUDGED = Slot("judged", dict[str, p.Review])
JOB = f"""Judge whether the result answers the question, and name the question's other fair readings. \
{STANDARD} A choice that the question leaves open is no fault, but a reading, \
and so is the other side of an assumption."""
_MOST = 3
"""Of readings, and of queries in one look at the data."""
_NO_MORE_LOOKS = "Now judge. No more queries can be run first."


class OtherReading(Reply):
    reading: str
    """a few words that follow "if", such as "cancelled orders count"; no result"""
    sql: str
    """the whole answer under it, with the same columns"""


class ResultCritique(Critique):
    readings: tuple[OtherReading, ...] = ()
    """up to 3 that a careful person could have meant and that no rule excludes: which rows count, which
    table, column, unit or denominator, what a repeated or missing value means. Code runs them for the user;
    often none"""
    check_sql: str = ""
    """if you object or are unsure, your own best query for the whole answer; else empty.
    Code runs it. If it gives the solver's result, your objections are dropped"""
    look_first: tuple[str, ...] = ()
    """only if you cannot judge without them: up to 3 queries, whose results you are then shown"""


class ResultCritic(Agent):
    role = "result_critic"
    tools = (AskModel, RunSql, ReadRows)

    async def handle(self, turn: Turn) -> None:
        work = turn.message.payload
        if isinstance(work, p.FindingsProposal):
            turn.send(await findings_critique.review(turn, self.policy, work))
            return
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
        reply = await self._consult(turn, work)
        if reply is None:
            return review(self.policy, [*self._by_code(work), unreviewed(self.policy, "result")])
        queries = {condition_of(r.reading): r.sql for r in reply.readings[:_MOST] if r.reading.strip()}
        caveats = await critique.reading_caveats(turn, self.role, queries, work)
        readings = list(map(critique.rival_objection, caveats))
        own = await critique.run_rival(turn, reply.check_sql, work)
        if own and Candidate.of(own).confirms(Candidate.of(work.result)):
            # The critic's own way gives the same answer, so nothing that it objected to matters.
            return review(self.policy, readings, reply, caveats=caveats, scrutiny="query")
        objections = objections_of(self.policy, reply)
        blocking = any(objection.blocking for objection in objections)
        caveat = critique.reading_caveat(self.role, "by the critic's own query", own, work)
        if own and (caveat or blocking):
            objections.append(
                Objection(
                    by=self.role,
                    topic="cross_check",
                    summary="The critic's own query gives another result.",
                    evidence=f"{own.code}\n{show_result(own, 5)}",
                    blocking=blocking,
                )
            )
        caveats += [caveat] if caveat else []
        return review(self.policy, [*objections, *readings], reply, caveats=caveats, scrutiny="model")

    async def _consult(self, turn: Turn, work: p.Submission) -> ResultCritique | None:
        job = f"{JOB}\n{conventions(work.brief)}"
        suggested = [*(work.brief.reading.rival_readings if work.brief.reading else ())]
        suggested += [rival.reading for rival in work.readings if not rival.sql.strip()]
        running = [rival.reading for rival in work.readings if rival.sql.strip()]
        sections = [
            *submission_sections(self.policy, work),
            Section("Readings that are being run already", bullets(running), 3),
            Section("Readings to consider", bullets(suggested), 3),
        ]
        history: list[Chat] = []
        reply = await ask(turn, self.policy, job, sections, ResultCritique)
        for left in reversed(range(3 if self.policy.thorough else 1)):
            if reply is None or not reply.look_first:
                break
            seen = await turn.together(_look(turn, sql) for sql in reply.look_first[:_MOST])
            history += [
                Chat(role="assistant", content=reply.model_dump_json(include={"objections", "look_first"})),
                Chat(role="user", content="\n\n".join(seen if left else [*seen, _NO_MORE_LOOKS])),
            ]
            reply = await ask(turn, self.policy, job, sections, ResultCritique, history=history)
        # One that still wants to look, and has nothing to say, has given no verdict.
        return None if reply and reply.look_first and not (reply.objections or reply.readings) else reply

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


async def _look(turn: Turn, sql: str) -> str:
    try:
        return show_result(await turn.use(RunSql(sql=sql)), 20)
    except ToolFailure as failure:
        return f"Error: {failure.message}"
