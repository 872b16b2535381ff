"""Which output guards apply to an answer."""

from mas.messages.findings import Brief, Plan
from mas.tools.effects import RunSql


def guarded(sql: str, brief: Brief, plan: Plan | None) -> RunSql:
    """Columns are dropped only on the word of both the resolver and the planner, and never for a person."""
    agreed = plan and plan.steps and brief.reading and len(plan.columns) == len(brief.reading.columns) > 0
    return RunSql(
        sql=sql,
        keep=True,
        columns=plan.columns if plan and agreed and not brief.interactive else None,
        widen=True,
    )
