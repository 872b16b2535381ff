"""Knows the data's condition."""

from mas.agents.base import Agent, Turn
from mas.agents.steward import layouts
from mas.messages import payloads as p
from mas.tools import effects as e


class Steward(Agent):
    role = "steward"
    tools = (e.AskModel, e.ReadCells, e.TryLayout, e.SetLayout, e.Recall, e.Remember)

    async def handle(self, turn: Turn) -> None:
        match turn.message.payload:
            case p.LayoutRequest(pages=pages):
                settled = await turn.together(layouts.settle(turn, self.policy, page) for page in pages)
                turn.send(p.LayoutsSettled(recipes=tuple(filter(None, settled))))
            case _:
                self.unexpected(turn)
