"""A way of writing values of one type as text."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

BLANKS = " \t\r\n\xa0\u3000"

STATISTICAL_CODES = frozenset(
    spelt
    for word in (
        *(":", "...", "…", "*", "**", "***", "---", "n.a", "n.d.", "n/d", "k.A.", "#SPILL!", "#CALC!", "#NV"),
        *("(X)", "(D)", "(S)", "(NA)", "(N/A)", "[c]", "[x]", "[z]", "[u]"),
        *(": c", ": z", ": u", ": n", ":c", ":z"),
    )
    for spelt in (word, word.lower(), word.upper())
)
"""How published tables mark a figure that is unknown, withheld or does not apply."""

MISSING = STATISTICAL_CODES | frozenset(
    spelt
    for word in (
        *("", "NA", "N/A", "N.A.", "NaN", "NaT", "<NA>", "Null", "(Null)", "None", "Nil", "Missing", r"\N"),
        *("-", "--", "–", "—", "?", ".", "..", "0000-00-00", "0000-00-00 00:00:00"),
        *("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"),
    )
    for spelt in (word, word.lower(), word.upper())
)
"""What stands for NULL among numbers, dates and booleans. Among text, these are text."""


class Unit(NamedTuple):
    """The fields of a `Column` that its stored values do not show."""

    unit: str | None = None
    written: str | None = None


@dataclass(frozen=True)
class Spelling:
    type: str
    pattern: str
    """Every value matches it whole. Python and the engine must read it alike: no `\\d`, no look-around."""
    sql: str = "{v}"
    """Makes the value `{v}` castable to the type."""
    witness: str = ""
    """At least one value must contain this, or the column is more likely something else."""
    notice: str = ""
    shortcut: str = ""
    """SQL that is cheaper than the pattern, and true only of values that match it."""
    unit: str | None = None
    written: str | None = None
    """SQL that turns a converted value `{v}` back into text in this spelling."""

    def fits(self, values: Collection[str]) -> bool:
        return all(map(re.compile(self.pattern).fullmatch, values)) and (
            not self.witness or any(map(re.compile(self.witness).search, values))
        )


TEXT = Spelling("VARCHAR", "(?s).*")
EMPTY = Spelling("VARCHAR", "")
"""For a column in which nothing has been seen yet but missing values."""
BOOLEAN = Spelling("BOOLEAN", "[Tt]rue|TRUE|[Ff]alse|FALSE")
