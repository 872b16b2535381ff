"""What a user has taught: rules in their own words, and questions whose query they vouch for."""

from typing import Literal

from mas.messages.base import Cells, Value, digest
from mas.words import clip


class Correction(Value):
    kind: Literal["rule", "example"]
    text: str
    """The rule, or the example's question, as the user typed it."""
    code: Cells[str] = ""
    """What answered the example's question."""
    language: Literal["sql", "python"] = "sql"
    columns: tuple[str, ...] = ()
    """Those that it is about, as `table.column`."""
    gone: tuple[str, ...] = ()
    """Those of the columns that the data no longer has."""
    contradicts: tuple[str, ...] = ()
    """The ids of older rules that may say otherwise."""
    identity: str | None = None
    """The one identity of a database for which it holds."""
    inherited: bool = False
    """It was saved for a folder of which the data is only a part."""

    @property
    def id(self) -> str:
        """Taken from the words, so that two people's additions to one file never collide."""
        return digest([self.kind, " ".join(self.text.casefold().split()).rstrip(".")])[:6]

    @property
    def cited(self) -> str:
        return f'{self.kind} {self.id} ("{clip(" ".join(self.text.split()), 300)}")'

    @property
    def warning(self) -> str:
        """Empty unless a column has gone."""
        lost = ", ".join(self.gone)
        has = "no longer has" if "." in lost else "does not have"
        return lost and f"Your {self.cited} is about {lost}, which the data {has}."
