"""Checks a query's filters, joins and aggregates against the data. Uses no model."""

from mas.agents.base import Agent, Turn
from mas.agents.critique import review
from mas.messages import payloads as p
from mas.messages.verdicts import Objection, Topic
from mas.tools.effects import Audit, ToolFailure

_TOPICS: dict[str, Topic] = {
    "absent_value": "filter",
    "fan_out": "join",
    "cut_tie": "rows",
    "distinct": "rows",
    "no_source": "source",
}


class Auditor(Agent):
    role = "auditor"
    tools = (Audit,)
    per_thread = True

    async def handle(self, turn: Turn) -> None:
        work = turn.message.payload
        if not isinstance(work, p.Submission):
            self.unexpected(turn)
        try:
            flaws = await turn.use(Audit(sql=work.result.code)) if work.result.language == "sql" else ()
        except ToolFailure as failure:
            summary = "The query could not be audited."
            objections = [
                Objection(
                    by=self.role, topic="source", summary=summary, evidence=failure.message, blocking=False
                )
            ]
        else:
            objections = [
                Objection(
                    by=self.role,
                    topic=_TOPICS[f.kind],
                    summary=f.summary,
                    evidence=f.evidence,
                    blocking=f.certain,
                )
                for f in flaws
            ]
        turn.send(review(self.policy, objections))
