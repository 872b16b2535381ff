"""What a question states and a query leaves out.

Only a small model's queries are held to this. It drops parts of a question, where a strong model has reasons.
"""

import re

from mas.agents.prompting.sections import identifier
from mas.messages.data import Result
from mas.messages.findings import Brief
from mas.words import terms

_PER = re.compile(r"(?i)\b(each|per|every)\b|每个|各")
_SHARE = re.compile(r"(?i)\b(ratio|proportion|percentage|fraction)\b|比例|占比")


def omissions(brief: Brief, result: Result) -> list[str]:
    sql = result.code
    question, asked, used = brief.question, set(terms(brief.question)), set(terms(sql))
    exact = {
        match.phrase for match in brief.grounds.values if match.exact and match.phrase != match.phrase.lower()
    }
    found = [f'the value "{phrase}"' for phrase in sorted(exact) if not set(terms(phrase)) <= used]
    found += [
        f"the number {n}"
        for n in re.findall(r"(?<![\w.,-])\d+(?![\w,%]|[-/:.]\d)", question)
        if n not in used
    ]
    named = {column.name for table in brief.grounds.tables[:2] for column in table.columns}
    found += [
        f"the column {identifier(name)}"
        for name in sorted(named)
        if (words := set(terms(name))) and words <= asked and not words <= used
    ]
    if _PER.search(question) and len(result.columns) == 1:
        found.append("a column for what each row is about")
    if (
        _SHARE.search(question)
        and "/" not in sql
        and not asked & used & set(terms("ratio proportion percentage fraction"))
    ):
        found.append("a division")
    return found
