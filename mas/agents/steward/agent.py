"""Knows the data's condition."""

from mas.agents.base import Agent, Turn
from mas.agents.steward import defects, layouts
from mas.messages import payloads as p
from mas.tools import effects as e


class Steward(Agent):
    role = "steward"
    tools = (
        e.AskModel,
        e.ReadCells,
        e.TryLayout,
        e.SetLayout,
        e.Recall,
        e.Remember,
        e.CheckData,
        e.RunSql,
        e.RunPython,
        e.ReadRows,
    )

    async def handle(self, turn: Turn) -> None:
        match turn.message.payload:
            case p.LayoutRequest(pages=pages):
                settled = await turn.together(layouts.settle(turn, self.policy, page) for page in pages)
                turn.send(p.LayoutsSettled(recipes=tuple(filter(None, settled))))
            case p.Submission(result=result):
                # Its review reaches the coordinator only through the verifier.
                if "verifier" in self.policy.team:
                    turn.send(await defects.review(turn, self.policy, result))
            case p.FindingsProposal(findings=findings):
                turn.send(await defects.review_findings(turn, findings))
            case p.DataReviewRequest(results=results):
                checks = await turn.together(defects.checked(turn, result) for result in results)
                turn.send(p.DataReview(caveats=tuple(check.caveats for check in checks)))
            case _:
                self.unexpected(turn)
