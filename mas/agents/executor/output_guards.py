"""Which output guards apply to an answer."""

import re

from mas.messages.findings import Brief, Plan
from mas.tools.effects import RunSql

_ROUNDING = re.compile(
    r"(?i)round|decimal|digit|nearest|precis|places|significant|tenth|hundredth|thousandth|whole number"
    r"|integer|\bcents?\b|(\b|\d)(d\.?p|s\.?f|sig)\b|小数|保留|四舍五入|精确|取整|有效数字"
)


def guarded(sql: str, brief: Brief, plan: Plan | None, instructions: str) -> RunSql:
    """Columns are dropped only on the word of both the resolver and the planner."""
    agreed = plan and plan.steps and brief.reading and len(plan.columns) == len(brief.reading.columns) > 0
    words = [
        brief.question,
        instructions,
        *(finding.text for finding in brief.findings if finding.kind in ("rule", "table", "passage")),
    ]
    # The words for rounding are known in English and Chinese only.
    legible = not re.search(r"[^\W\da-zA-Z_\u3400-\u9fff]", brief.question) and re.search(
        r"(?i)\b(the|what|which|how|of)\b|[\u3400-\u9fff]", brief.question
    )
    unround = bool(legible) and not any(_ROUNDING.search(text) for text in words)
    return RunSql(sql=sql, keep=True, columns=plan.columns if plan and agreed else None, unround=unround)
