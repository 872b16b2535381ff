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
    tokens_estimated: bool = False
    cost: float | None = 0
    cost_estimated: bool = False

    @classmethod
    def of(cls, calls: int, spends: Iterable[Spend]) -> "Usage":
        total = sum(spends, Spend(cost=0))
        counts = {name: value for name, value in total if name != "estimated"}
        return cls(model_calls=calls, tokens_estimated=total.estimated, **counts)

    @property
    def tokens(self) -> int:
        return self.prompt_tokens + self.completion_tokens

    def __add__(self, other: "Usage") -> "Usage":
        return Usage.of(self.model_calls + other.model_calls, (self._spend(), other._spend()))

    def _spend(self) -> Spend:
        counts = self.model_dump(exclude={"model_calls", "tokens_estimated"})
        return Spend(estimated=self.tokens_estimated, **counts)

    def describe(self) -> str:
        tokens = f"about {self.tokens:,}" if self.tokens_estimated else f"{self.tokens:,}"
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
