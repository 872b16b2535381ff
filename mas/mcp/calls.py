"""One call of a tool: its turn, its progress, its cancellation and its errors."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from contextvars import ContextVar
from itertools import count
from typing import Any, TypeVar

from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError

from mas.errors import MasError
from mas.journal.records import Input, Record, Turn
from mas.mcp.results import TEXT_CHARS
from mas.runs.team import Watcher
from mas.words import clip

T = TypeVar("T")
AT_ONCE = 4
_HEARTBEAT = 5
"""Seconds. Some clients give up on a call that stays silent."""
_NEWS: ContextVar[asyncio.Queue[str | None] | None] = ContextVar("news", default=None)


class Relay(Watcher):
    """Tells each call of its own tasks, and of their children, which inherit its context."""

    def __init__(self, notify: Callable[[str], None]) -> None:
        self._notify = notify

    def notice(self, text: str) -> None:
        self._notify(text)

    def record(self, task: str, record: Record) -> None:
        if isinstance(record, Turn | Input) and (news := _NEWS.get()):
            working = dict.fromkeys(s.message.receiver for s in record.sent if s.message.receiver != "user")
            if working:
                news.put_nowait(f"{task}: {', '.join(working)}")


class Calls:
    def __init__(self) -> None:
        self._running: set[asyncio.Task[Any]] = set()

    async def make(self, context: Context, room: asyncio.Semaphore, work: Callable[[], Awaitable[T]]) -> T:
        """The work has its own task, since the SDK's cancellation would also cut short its cleaning up."""
        news: asyncio.Queue[str | None] = asyncio.Queue()

        async def run() -> T:
            _NEWS.set(news)
            async with room:
                return await work()

        def ended(task: asyncio.Task[T]) -> None:
            self._running.discard(task)
            news.put_nowait(None)
            if not task.cancelled():
                task.exception()  # its caller may have left

        self._running.add(task := asyncio.create_task(run()))
        task.add_done_callback(ended)
        try:
            said: str | None = "Started"
            for step in count():
                await context.report_progress(step, message=said)
                with suppress(TimeoutError):
                    said = await asyncio.wait_for(news.get(), _HEARTBEAT)
                if said is None:
                    break
            return task.result()
        except MasError as error:
            raise ToolError(clip(str(error), TEXT_CHARS)) from None
        finally:
            task.cancel()

    async def close(self) -> None:
        for task in self._running:
            if not task.cancelling():
                task.cancel()
        await asyncio.gather(*self._running, return_exceptions=True)
