"""What a task, an analyst or a run used of the model, and what that cost."""

from collections.abc import Iterable

from pydantic import BaseModel

from mas.journal.records import Cancelled, Performed, Record
from mas.tools.model import Spend


class Usage(BaseModel):
    """A `Spend` as users get it: with the number of calls, and with every field in its JSON."""

    model_calls: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0
    cached_tokens: int = 0
    reasoning_tokens: int = 0
    estimated: bool = False
    cost: float | None = 0
    cost_estimated: bool = False

    @classmethod
    def of(cls, calls: int, spends: Iterable[Spend]) -> "Usage":
        total = sum(spends, Spend(cost=0))
        return cls(model_calls=calls, **dict(total))

    @property
    def tokens(self) -> int:
        return self.prompt_tokens + self.completion_tokens

    def __add__(self, other: "Usage") -> "Usage":
        spends = (Spend(**part.model_dump(exclude={"model_calls"})) for part in (self, other))
        return Usage.of(self.model_calls + other.model_calls, spends)

    def describe(self) -> str:
        tokens = f"about {self.tokens:,}" if self.estimated else f"{self.tokens:,}"
        return f"{self.model_calls} calls, {tokens} tokens, {self._dollars()}"

    def _dollars(self) -> str:
        if self.cost is None:
            return "cost unknown"
        if 0 < self.cost < 0.0001:
            return "under $0.0001"
        amount = f"${self.cost:.4f}" if 0 < self.cost < 1 else f"${self.cost:,.2f}"
        return f"about {amount}" if self.cost_estimated else amount


def usage_of(records: Iterable[Record]) -> Usage:
    calls = [record for record in records if isinstance(record, Performed | Cancelled)]
    answered = sum(isinstance(call, Performed) and call.tokens is not None for call in calls)
    return Usage.of(answered, (call.spend for call in calls if call.tool == "AskModel"))
