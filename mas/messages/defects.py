"""What is wrong with the rows that an answer rests on."""

from typing import Literal

from mas.messages.base import Cells, Value
from mas.messages.data import Result

DefectKind = Literal[
    "code", "missing", "unit", "repeat", "label", "cast", "join", "gap", "impossible", "contradiction"
]


class Defect(Value):
    kind: DefectKind
    table: str
    column: str
    """Empty for a defect of whole rows."""
    rows: int
    summary: str
    """A sentence without its full stop. It names tables and columns and counts rows, but holds no cell."""
    examples: Cells[str] = ""
    mendable: bool = True
    """Whether another query could do better. None can bring back rows that are missing."""
    advice: Cells[str] = ""
    code: Cells[str] = ""
    """The query or program without the defect, where the data can say what that would be."""
    condition: Cells[str] = ""
    """How that code differs, as it reads after a figure: "with -999 taken as missing"."""
    change: float | None = None
    """The largest relative change in a figure. None if the rows change, or nothing was measured."""
    result: Result | None = None
    """What that code gives. Only where the code is withheld, so that the steward cannot run it."""


class DataCheck(Value):
    defects: tuple[Defect, ...]
    """Those that matter, the gravest first."""
    finished: bool
    """False if the time or the allowance of queries ran out."""
