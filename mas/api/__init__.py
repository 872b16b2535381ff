"""The Python API. What `mas` exports is stable; every other module is internal."""

from mas.api.functions import (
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
from mas.api.inputs import Options
from mas.api.results import Answer, Investigation, Rule, Run
from mas.reports.table import Table

__all__ = [
    "Answer",
    "Investigation",
    "Options",
    "Rule",
    "Run",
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
