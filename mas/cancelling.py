"""Ending asyncio tasks in good order."""

import asyncio
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import Any, TypeVar

T = TypeVar("T")


async def call_off(tasks: Collection[asyncio.Task[Any]]) -> None:
    """Cancel those that still run, and wait until they have cleaned up. What they raise is dropped."""
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)


async def finish_in_thread(function: Callable[..., T], *arguments: Any) -> T:
    """As `asyncio.to_thread`, but a cancellation waits for the thread, so its files can then be closed."""
    work = asyncio.ensure_future(asyncio.to_thread(function, *arguments))
    try:
        return await asyncio.shield(work)
    except asyncio.CancelledError:
        while not work.done():
            with suppress(asyncio.CancelledError):
                await asyncio.wait([work])
        work.result()
        raise
