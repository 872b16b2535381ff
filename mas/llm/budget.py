"""One budget of calls, tokens and time for each task, and one of tokens and money for the run."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from mas.config.settings import Settings
from mas.llm.account import ACCOUNT, Account, RunMeter
from mas.llm.errors import Overflow
from mas.messages.base import Role
from mas.tools.effects import Headroom, ToolFailure

_READERS = ("document", "vision")
_SOLVER_RESERVE = 0.25
"""The share of calls and tokens that only the executor may spend, so that helpers cannot starve it."""


class Budget:
    def __init__(self, settings: Settings, run: RunMeter, *, seconds: float) -> None:
        self._settings = settings
        self._limits = settings.limits
        self._run = run
        self._deadline = time.monotonic() + seconds
        self._reserve = max(0.0, seconds) * _SOLVER_RESERVE
        self._calls: Counter[str] = Counter()
        self._tokens: Counter[str] = Counter()
        self._refusal = ""

    def seconds(self, role: str = "executor") -> float:
        return max(0.0, self._deadline - time.monotonic() - (self._reserve if role in _READERS else 0))

    def restore(self, role: str, tokens: int) -> None:
        """Count a call from before an interruption. The run's meter has it already."""
        self._calls[role] += 1
        self._tokens[role] += tokens

    def _charge(self, role: str, tokens: int) -> None:
        self._tokens[role] += tokens
        self._run.tokens += tokens

    @contextmanager
    def call(self, role: Role, prompt_tokens: int) -> Iterator[Account]:
        """Admit a call or refuse it. Its estimate is held meanwhile, so parallel calls cannot overspend."""
        own = self._settings.analysts.get(role)
        if own and own.max_calls is not None and self._calls[role] >= own.max_calls:
            raise ToolFailure("budget", f"the {role}'s limit of {own.max_calls} calls is reached")
        if limit := self._reached(role, prompt_tokens):
            if role == "executor":
                self._refusal = limit
            raise ToolFailure("budget", limit)
        self._calls[role] += 1
        self._charge(role, prompt_tokens)

        def charge(tokens: int) -> str:
            self._charge(role, tokens)
            return self._tokens_reached(role, 0)

        account = Account(self._run, self._limits.run_cost, charge)
        outer = ACCOUNT.set(account)
        try:
            yield account
        except ToolFailure as refusal:
            if role == "executor":
                self._refusal = refusal.message
            raise
        except Overflow:
            self._calls[role] -= 1  # the same call is about to be made with a shorter prompt
            raise
        finally:
            ACCOUNT.reset(outer)
            self._charge(role, -prompt_tokens)

    def headroom(self) -> Headroom:
        return Headroom(
            calls=self._limits.calls - _spent(self._calls),
            tokens=self._limits.tokens - _spent(self._tokens),
            seconds=round(self.seconds(), 1),
            exhausted=self._refusal or self._reached("executor", 1),
        )

    def _reached(self, role: str, tokens: int) -> str:
        if not self.seconds(role):
            return "the task's time is up"
        if role not in _READERS and _spent(self._calls) + 1 > self._limits.calls * _share(role):
            return f"the task's limit of {self._limits.calls} calls is reached"
        return self._tokens_reached(role, tokens)

    def _tokens_reached(self, role: str, tokens: int) -> str:
        limits = self._limits
        if limits.run_tokens and self._run.tokens + tokens > limits.run_tokens:
            return f"the run's limit of {limits.run_tokens:,} tokens is reached"
        if role in _READERS:
            if self._tokens.total() - _spent(self._tokens) + tokens > limits.reading_tokens:
                return f"the task's limit of {limits.reading_tokens:,} tokens for reading is reached"
        elif _spent(self._tokens) + tokens > limits.tokens * _share(role):
            return f"the task's limit of {limits.tokens:,} tokens is reached"
        return ""


def _share(role: str) -> float:
    return 1 if role == "executor" else 1 - _SOLVER_RESERVE


def _spent(counts: Counter[str]) -> int:
    return sum(count for role, count in counts.items() if role not in _READERS)
