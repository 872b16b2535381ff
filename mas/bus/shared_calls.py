"""Lets the tasks of a run that need the same model call at the same time pay for it once."""

import asyncio
from collections.abc import Awaitable, Callable

from mas.tools.model import Completion


class SharedCalls:
    def __init__(self) -> None:
        self._flying: dict[str, asyncio.Future[Completion | None]] = {}

    async def complete(self, key: str, call: Callable[[], Awaitable[Completion]]) -> Completion:
        """The first task pays. If its call fails, the next one tries, under its own budget."""
        while flying := self._flying.get(key):
            if said := await asyncio.shield(flying):
                return Completion(text=said.text, cut_off=said.cut_off, shared=True)
        said = None
        self._flying[key] = asyncio.get_running_loop().create_future()
        try:
            said = await call()
            return said
        finally:
            self._flying.pop(key).set_result(said)
