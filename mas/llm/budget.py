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

CHILD = "child"
"""Stands for the analysts of all its child tasks in an investigation's counts."""
_READERS = ("document", "vision")
_SOLVER_RESERVE = 0.25
"""The share of calls and tokens that only the executor may spend, so that helpers cannot starve it."""
_CHILDREN_SHARE = 0.7
"""Of an investigation's budget. The rest is kept for writing up and reviewing what its children found."""


class Budget:
    def __init__(
        self, settings: Settings, run: RunMeter, *, seconds: float, parent: "Budget | None" = None
    ) -> None:
        """What a child task spends counts against its `parent` too."""
        self._parent = parent
        self._widened = False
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

    def seconds_for_child(self) -> float:
        return self.seconds() * _CHILDREN_SHARE

    def widen(self) -> None:
        """The task has turned out to be an investigation."""
        if not self._widened:
            limits, times, self._widened = self._limits, self._limits.investigation, True
            self._deadline += (times - 1) * limits.seconds
            self._limits = limits.model_copy(
                update={"calls": limits.calls * times, "tokens": limits.tokens * times}
            )

    def restore(self, role: str, tokens: int, calls: int = 1) -> None:
        """Count what was spent before an interruption. The run's meter has it already."""
        self._count(role, calls, tokens)

    def _count(self, role: str, calls: int, tokens: int) -> None:
        self._calls[role] += calls
        self._tokens[role] += tokens
        if self._parent:
            self._parent._count(role if role in _READERS else CHILD, calls, tokens)

    def _charge(self, role: str, tokens: int) -> None:
        self._count(role, 0, tokens)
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
        self._count(role, 1, 0)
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
            self._count(role, -1, 0)  # the same call is about to be made with a shorter prompt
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
        if self._parent and role not in _READERS and (limit := self._parent._reached(CHILD, tokens)):
            return limit
        if role not in _READERS and _spent(self._calls) + 1 > self._limits.calls * self._share(role):
            return f"{self._owner} limit of {self._limits.calls} calls is reached"
        return self._tokens_reached(role, tokens)

    def _tokens_reached(self, role: str, tokens: int) -> str:
        limits = self._limits
        if limits.run_tokens and self._run.tokens + tokens > limits.run_tokens:
            return f"the run's limit of {limits.run_tokens:,} tokens is reached"
        if role in _READERS:
            if self._tokens.total() - _spent(self._tokens) + tokens > limits.reading_tokens:
                return f"the task's limit of {limits.reading_tokens:,} tokens for reading is reached"
        elif _spent(self._tokens) + tokens > limits.tokens * self._share(role):
            return f"{self._owner} limit of {limits.tokens:,} tokens is reached"
        return ""

    @property
    def _owner(self) -> str:
        return "the investigation's" if self._widened else "the task's"

    def _share(self, role: str) -> float:
        if role == CHILD:
            return _CHILDREN_SHARE
        return 1 if role == "executor" or self._widened else 1 - _SOLVER_RESERVE


def _spent(counts: Counter[str]) -> int:
    return sum(count for role, count in counts.items() if role not in _READERS)
