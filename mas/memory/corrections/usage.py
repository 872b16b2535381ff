"""Which corrections apply to a question, and whether an answer's code shows that it kept them."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from mas.memory.corrections.columns import mentions, name_of
from mas.memory.corrections.wording import bears_on, content, leaves_out, subject, widens
from mas.messages.corrections import Correction

_CONDITION = re.compile(
    r"(?is)\b(?:where|having|qualify|join|case|except|i?if|\w+_if)\b.*?(?=\b(?:group|order)\s+by\b|\Z)"
)


class Use(NamedTuple):
    correction: Correction
    lacking: tuple[str, ...]
    """The rule's columns that the code never names."""

    @property
    def shows(self) -> bool:
        """Whether the code can show that the rule was kept."""
        return bool(self.correction.columns) and not widens(self.correction.text)


def never_tested(rule: Correction, sql: str) -> tuple[str, ...]:
    """The columns of a rule that leaves rows out, if the query has none of them in a condition."""
    names, conditions = tuple(dict.fromkeys(map(name_of, rule.columns))), " ".join(_CONDITION.findall(sql))
    return names if leaves_out(rule.text) and not any(mentions(conditions, name) for name in names) else ()


def ranked(corrections: Sequence[Correction], question: str) -> list[Correction]:
    """The likeliest to apply first, then the newest. An example that can no longer run is left out."""
    asked = content(question)
    fit = [c for c in reversed(corrections) if c.kind == "rule" or (not c.gone and asked & content(c.text))]
    return sorted(fit, key=lambda c: (not bears_on(c, question), -len(asked & content(c.text))))


def uses(corrections: Sequence[Correction], question: str, code: str, sources: Sequence[str]) -> list[Use]:
    """Those that apply to an answer. Of two rules that contradict each other, only the newer does."""
    overruled = {old for each in corrections for old in each.contradicts}
    rules = [each for each in corrections if each.kind == "rule" and each.id not in overruled]
    # A definition may rest on another: margin on revenue, and revenue on paid orders.
    wanted = " ".join([question, *(r.text for r in rules if subject(r.text) and bears_on(r, question))])
    found = []
    for rule in rules:
        names = dict.fromkeys(name_of(column) for column in rule.columns)
        lacking = tuple(name for name in names if not mentions(code, name))
        if defined := subject(rule.text):
            written = bool(names) and not lacking and defined <= content(code)
            applies = written or defined <= content(wanted) or bears_on(rule, question)
        else:
            applies = bears_on(rule, question, sources)
        if applies:
            found.append(Use(rule, () if widens(rule.text) else lacking))
    for each in corrections:
        if each.kind == "example" and (bears_on(each, question) or each.code.split() == code.split()):
            names = dict.fromkeys(name_of(column) for column in each.columns)
            found.append(Use(each, tuple(name for name in names if not mentions(code, name))))
    return found
