"""DataSpace's task configs: how each gold column is compared. Read from a file, or inferred."""

import re
import unicodedata
from collections.abc import Hashable
from datetime import time
from decimal import Decimal
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from mas.encoding import read_text
from mas.errors import DataError
from mas.evaluation import cell_parsing
from mas.evaluation.tables import AnswerTable, Column

THOUSANDS = re.compile(r"[+-]?\d{1,3}(?:,\d{3})+(?:\.\d+)?(?:[eE][+-]?\d+)?")
BOOLEANS = dict.fromkeys(("1", "true", "yes", "y", "是"), True) | dict.fromkeys(
    ("0", "false", "no", "n", "否"), False
)


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True)


class Comparison(_Frozen):
    mode: Literal["integer", "decimal_places", "significant_digits"]
    digits: int = Field(default=0, ge=0, le=30)

    @model_validator(mode="after")
    def _has_digits(self) -> Self:
        if self.mode != "integer" and "digits" not in self.model_fields_set:
            raise ValueError(f"{self.mode} needs digits")
        return self

    def apply(self, value: Decimal) -> Decimal | None:
        match self.mode:
            case "integer":
                return value if value == value.to_integral_value() else None
            case "decimal_places":
                return cell_parsing.rounded(value, self.digits)
            case "significant_digits":
                return cell_parsing.rounded(value, self.digits - value.adjusted() - 1)


class Rule(_Frozen):
    """How the cells of one column are compared."""

    type: Literal["text", "number", "date", "datetime", "boolean"]
    comparison: Comparison | None = None
    allow_percent_sign: bool = False
    unit: Literal["plain", "percentage_points", "fraction"] = "plain"

    @model_validator(mode="after")
    def _has_comparison(self) -> Self:
        if self.type == "number" and self.comparison is None:
            raise ValueError("a number needs a comparison")
        return self

    def read(self, cell: str) -> Hashable:
        """The form in which a cell is compared, None for a null. `ValueError` if it is of another type."""
        text = cell.strip()
        if self.type == "text":
            return unicodedata.normalize("NFC", text.replace("\r\n", "\n").replace("\r", "\n")) or None
        if cell_parsing.is_null(text):
            return None
        if (value := self._parse(text)) is None:
            whole = self.comparison and self.comparison.mode == "integer"
            raise ValueError(f"{text[:40]!r} is not a {'whole ' if whole else ''}{self.type}")
        return value

    def _parse(self, text: str) -> Hashable:
        if self.type == "boolean":
            return BOOLEANS.get(text.casefold())
        if self.type == "number" and self.comparison:
            number = self._number(text)
            return None if number is None else self.comparison.apply(number)
        moment = cell_parsing.moment(text)
        if moment and self.type == "date":
            return moment.date() if moment.time() == time.min else None
        return moment

    def _number(self, text: str) -> Decimal | None:
        percent = self.allow_percent_sign and text.endswith("%")
        if percent:
            text = text[:-1].rstrip()
        number = cell_parsing.number(text.replace(",", "") if THOUSANDS.fullmatch(text) else text)
        return number / 100 if number is not None and percent and self.unit == "fraction" else number


class TaskConfig(_Frozen):
    order_sensitive: bool = False
    columns: tuple[Rule, ...]
    """In the order of the gold file's columns."""


class _Position(_Frozen):
    gold_index: int


class _Positions(_Frozen):
    columns: tuple[_Position, ...]


def read_config(path: Path) -> TaskConfig:
    text = read_text(path)
    try:
        config = TaskConfig.model_validate_json(text)
        positions = [column.gold_index for column in _Positions.model_validate_json(text).columns]
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        problem = f"{where}: {first['msg']}" if where else first["msg"]
        raise DataError(f"{path} is not a task config: {problem}.") from None
    if sorted(positions) != list(range(len(positions))):
        raise DataError(f"{path}: gold_index must number the columns from 0, each once.")
    rules = dict(zip(positions, config.columns, strict=True))
    return config.model_copy(update={"columns": tuple(rules[index] for index in sorted(rules))})


def infer_config(gold: AnswerTable) -> TaskConfig:
    """Rows in any order, and each column compared as the type that all its values have."""
    return TaskConfig(columns=tuple(map(_infer_rule, gold.columns)))


def _infer_rule(column: Column) -> Rule:
    cells = [cell.strip() for cell in column if not cell_parsing.is_null(cell)]
    if not cells:
        return Rule(type="text")
    numbers = [abs(number) for cell in cells if (number := cell_parsing.number(cell)) is not None]
    # A leading zero marks a code, such as a postcode.
    if len(numbers) == len(cells) and not any(re.match(r"0\d", cell) for cell in cells):
        # At two places, a column of tiny values would equal a column of zeros.
        places = min(30, max(2, -max(numbers).adjusted())) if any(numbers) else 2
        return Rule(type="number", comparison=Comparison(mode="decimal_places", digits=places))
    if all(cell.casefold() in ("true", "false") for cell in cells):
        return Rule(type="boolean")
    if all(cell_parsing.DATE.match(cell) and cell_parsing.moment(cell) for cell in cells):
        return Rule(type="date" if all(cell_parsing.DATE.fullmatch(cell) for cell in cells) else "datetime")
    return Rule(type="text")
