"""What one model call may spend and has spent, over all the requests that it takes."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from mas.tools.effects import ToolFailure
from mas.tools.model import Spend

_SHORTEST_REPLY = 256


@dataclass
class RunMeter:
    tokens: int = 0
    cost: float = 0
    reserved: dict[asyncio.Future[None], float] = field(default_factory=dict)
    """The most that each request in flight can cost. Its future is done when it ends."""


@dataclass
class Account:
    run: RunMeter = field(default_factory=RunMeter)
    cap: float | None = None
    """The most that the run may cost."""
    charge: Callable[[int], str] = lambda _: ""
    """Counts tokens against the task, and names the limit that forbids another request, if one does."""
    spent: Spend = field(default_factory=Spend)
    _reached: str = ""

    def pay(self, spend: Spend) -> None:
        self.spent += spend
        self.run.cost += spend.cost or 0
        self._reached = self.charge(spend.tokens)

    @asynccontextmanager
    async def request(self, limit: int, cost_at: Callable[[int], float]) -> AsyncIterator[int]:
        """Admit a request for up to `limit` tokens, and yield the limit that can be afforded.

        Its worst case is reserved until it ends. One that might not fit waits for those in flight,
        which mostly cost far less than they reserved. Raises ToolFailure.
        """
        if self._reached:
            raise ToolFailure("budget", self._reached)
        if self.cap is None:
            yield limit
            return
        run = self.run
        while run.reserved and run.cost + sum(run.reserved.values()) + cost_at(limit) > self.cap:
            await asyncio.wait(run.reserved, return_when=asyncio.FIRST_COMPLETED)
        while run.cost + cost_at(limit) > self.cap:
            if limit <= _SHORTEST_REPLY:
                raise ToolFailure("budget", f"another call could pass the run's limit of ${self.cap:g}")
            limit = max(_SHORTEST_REPLY, limit * 3 // 4)
        ended: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        run.reserved[ended] = cost_at(limit)
        try:
            yield limit
        finally:
            del run.reserved[ended]
            ended.set_result(None)


ACCOUNT: ContextVar[Account | None] = ContextVar("account", default=None)
"""That of the call being made. It reaches the gateway through any model that wraps one."""
