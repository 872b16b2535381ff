"""Follows code's leads with questions of its own, each a child task. Sees results, and never a raw row."""

from collections.abc import Coroutine, Iterable, Iterator
from typing import Any

from mas.agents.base import Agent, Policy, Turn
from mas.agents.investigator import merging, prompt
from mas.agents.investigator.evidence import Evidence, Failure, Origin, from_child, from_drivers, from_lead
from mas.agents.prompting.prose import ask_for_prose, typed_figure, uses_model
from mas.agents.prompting.sections import Section
from mas.agents.prompting.structured_reply import ask
from mas.messages import payloads as p
from mas.messages.analysis import Lead, Leads
from mas.messages.caveats import Caveat
from mas.messages.findings import Brief
from mas.messages.reports import OVERVIEW, Report, TableSize
from mas.tools import effects as e
from mas.words import clip

_ROUNDS = {"low": 1, "standard": 2, "high": 3}
_MOST_COMPARISONS = 3


class Investigator(Agent):
    role = "investigator"
    tools = (e.AskModel, e.FindLeads, e.FindDrivers, e.AskChild, e.RunSql, e.ReadRows)

    async def handle(self, turn: Turn) -> None:
        inquiry = turn.message.payload
        if not isinstance(inquiry, p.Inquiry):
            self.unexpected(turn)
        try:
            report, shortfall = await _Investigation(turn, self.policy, inquiry.brief).run()
        except e.ToolFailure as failure:
            turn.send(p.Fault(cause=failure.message))
            return
        turn.send(p.FindingsReport(report=report, shortfall=shortfall))
        turn.send(p.FindingsProposal(brief=inquiry.brief, findings=report.findings))


class _Investigation:
    def __init__(self, turn: Turn, policy: Policy, brief: Brief) -> None:
        self._turn = turn
        self._policy = policy
        self._brief = brief
        self._goal = "" if brief.question == OVERVIEW else brief.question
        self._evidence: dict[str, Evidence] = {}
        self._failures: list[Failure] = []
        self._asked: list[object] = []

    async def run(self) -> tuple[Report, str]:
        """The report, and why it is less than was intended, if it is."""
        leads = await self._turn.use(e.FindLeads(goal=self._goal))
        groups: dict[Origin, tuple[Lead, ...]] = {
            "found": leads.found,
            "background": leads.background,
            "absent": leads.absent,
        }
        listed = [(origin, lead) for origin, group in groups.items() for lead in group]
        await self._gather(from_lead(self._turn, f"L{n}", *each) for n, each in enumerate(listed, 1))
        written, shortfall = None, ""
        if uses_model(self._policy):
            shortfall = await self._follow_up()
            if not (written := await self._write()):
                shortfall = "The model did not write up the findings, so they stand as code worded them."
        findings, checked = merging.merged(written, self._evidence, self._goal)
        sizes = {card.name: card.rows for card in self._brief.grounds.tables} | leads.tables
        read = {name for each in (*findings, *checked) for name in each.result.sources}
        report = Report(
            goal=self._goal,
            title=clip(self._goal, 200) or "An overview of the data",
            findings=findings,
            checked=checked,
            caveats=tuple(Caveat(kind="method", text=t, by="investigator") for t in self._limits(leads)),
            tables=tuple(TableSize(name=name, rows=rows) for name, rows in sizes.items() if name in read),
            tests=leads.tests,
            by_model=written is not None,
        )
        return report, shortfall

    async def _gather(self, jobs: Iterable[Coroutine[Any, Any, Evidence | Failure]]) -> None:
        for outcome in await self._turn.together(jobs):
            if isinstance(outcome, Failure):
                self._failures.append(outcome)
            else:
                self._evidence[outcome.draft.id] = outcome

    def _sections(self) -> list[Section]:
        return prompt.sections(self._brief, self._evidence, self._failures, self._policy.model)

    async def _follow_up(self) -> str:
        for left in reversed(range(_ROUNDS[self._policy.effort])):
            job = f"{prompt.ASKING} {'You can follow up later.' if left else 'This is the last round.'}"
            reply = await ask(self._turn, self._policy, job, self._sections(), prompt.Questions)
            if reply is None:
                return "The model gave no usable questions, so some leads were not followed up."
            if not (jobs := list(self._jobs(reply))):
                break
            await self._gather(jobs)
        return ""

    def _jobs(self, reply: prompt.Questions) -> Iterator[Coroutine[Any, Any, Evidence | Failure]]:
        for question in map(str.strip, reply.questions[: prompt.MOST_QUESTIONS]):
            if question and question not in self._asked:
                self._asked.append(question)
                yield from_child(self._turn, f"Q{len(self._asked)}", question)
        for comparison in reply.comparisons[:_MOST_COMPARISONS]:
            terms = (comparison.metric, comparison.before, comparison.after)
            names = terms if typed_figure(" ".join(comparison.names), limits=terms) else comparison.names
            if (wanted := e.FindDrivers(**comparison.model_dump() | {"names": names})) not in self._asked:
                self._asked.append(wanted)
                yield from_drivers(self._turn, f"Q{len(self._asked)}", wanted)

    async def _write(self) -> prompt.WriteUp | None:
        if not self._evidence:
            return None
        return await ask_for_prose(
            self._turn,
            self._policy,
            prompt.WRITING,
            self._sections(),
            prompt.WriteUp,
            lambda written: merging.faults(written, self._evidence, self._goal),
        )

    def _limits(self, leads: Leads) -> Iterator[str]:
        if not leads.tests:
            yield "Code searched no table: none has enough rows to tell a pattern from chance."
        elif not leads.found:
            yield "None of the patterns that code tried stands out from chance."
        yield from (f"Not searched. {text}" for text in leads.skipped)
        for failure in self._failures:
            yield f"Left unanswered: {clip(failure.asked, 200)} ({clip(failure.cause, 200).rstrip('.')}.)"
        if not uses_model(self._policy) and any(finding.kind == "rule" for finding in self._brief.findings):
            yield "Code counts every row as it stands. It does not apply the data's definitions and rules."
        for rule in () if uses_model(self._policy) else self._brief.corrections:
            if rule.kind == "rule":
                yield rule.warning or f"Code alone cannot apply your {rule.cited}."
        if self._policy.private and not self._policy.model.absent:
            yield "The model may see no value, so code alone made this report."
