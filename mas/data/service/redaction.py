"""Schema-only mode. Cell values are taken out of outcomes, so that no analyst has one to put in a prompt."""

import re
from typing import Any, get_args

from pydantic import BaseModel

from mas.errors import QueryError
from mas.messages.analysis import Leads
from mas.messages.base import Cells
from mas.tools import effects as e

_MARK = get_args(Cells[str])[1]


def restrained(effect: e.Effect[Any]) -> e.Effect[Any]:
    """Raises QueryError for what cannot be done without showing a value."""
    if isinstance(effect, e.RunSql):
        if re.search(r"(?i)\bpivot", effect.sql):
            raise Withheld("PIVOT makes names out of values, which are withheld. Use GROUP BY.")
        return effect.model_copy(update={"mend": False})  # a repair can copy a value into the query
    if not isinstance(effect, e.LoadCatalog | e.FindLeads | e.Refit | e.Audit | e.TryVariants | e.CheckData):
        raise Withheld("Values are withheld.")
    return effect


class Withheld(QueryError):
    @property
    def without_values(self) -> str:
        return str(self)


def without_cells(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(map(without_cells, value))
    # In this mode an investigation calls no model, and its leads go to the user alone.
    if not isinstance(value, BaseModel) or isinstance(value, Leads):
        return value
    fields = type(value).model_fields
    blank = {name: "" if f.is_required() else f.default for name, f in fields.items() if _MARK in f.metadata}
    return value.model_copy(update={name: without_cells(getattr(value, name)) for name in fields} | blank)


def described(error: Exception) -> str:
    return str(
        getattr(error, "without_values", "It failed. The message is withheld, as it may quote a value.")
    )
