"""A team of analysts that answers questions over your data, and can prove how."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from mas.errors import ConfigError, DataError, MasError

if TYPE_CHECKING:
    from mas.agents.plugin import Reviewer, Submitted
    from mas.api import (
        Answer,
        Investigation,
        Rule,
        Run,
        ask,
        ask_async,
        forget,
        open_run,
        query,
        remember,
        report,
        report_async,
        rerun,
        run,
        run_async,
    )
    from mas.reports.table import Table

__all__ = [
    "Answer",
    "ConfigError",
    "DataError",
    "Investigation",
    "MasError",
    "Reviewer",
    "Rule",
    "Run",
    "Submitted",
    "Table",
    "ask",
    "ask_async",
    "forget",
    "open_run",
    "query",
    "remember",
    "report",
    "report_async",
    "rerun",
    "run",
    "run_async",
]


def __getattr__(name: str) -> Any:
    """Imported on first use, so that the command line and the analysts' processes start quickly."""
    if name not in __all__:
        raise AttributeError(f"module 'mas' has no attribute {name!r}")
    return getattr(
        import_module("mas.agents.plugin" if name in ("Reviewer", "Submitted") else "mas.api"), name
    )
