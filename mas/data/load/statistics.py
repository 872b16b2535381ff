"""Stata, SPSS and SAS files, with the labels of their variables and values."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path

from mas.data.load import limits
from mas.data.load.raw import Label, stage
from mas.data.load.store import Store
from mas.errors import DataError

_READERS = {
    ".dta": "read_dta",
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".por": "read_por",
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
}


def read(store: Store, path: Path, suffix: str) -> None:
    import pyreadstat

    limits.check_size(path.stat().st_size, limits.PARSED_BYTES, "a Stata, SPSS or SAS file")
    if suffix not in _READERS:
        raise DataError("a Stata, SPSS or SAS file cannot be read from gzip; unpack it")
    try:
        data, about = getattr(pyreadstat, _READERS[suffix])(str(path), output_format="dict")
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError, OverflowError) as error:
        raise DataError(f"not a readable {suffix} file; it may be damaged ({error})") from error
    label = Label()
    columns: list[tuple[str, list[str | None]]] = []
    strings = set()
    for name, values in data.items():
        if meaning := about.column_names_to_labels.get(name):
            label.descriptions[name] = meaning
        if about.readstat_variable_types[name] == "string":
            strings.add(len(columns))
        own = _columns(name, list(values), about.variable_value_labels.get(name, {}))
        columns += own
    rows = zip(*(cells for _, cells in columns), strict=True)
    raw = stage(store.engine, [name for name, _ in columns], rows)
    raw.strings = strings
    store.add(raw, label)


def _columns(
    name: str, values: Sequence[object], labels: Mapping[object, str]
) -> list[tuple[str, list[str | None]]]:
    """A variable whose values all have labels is a category. Otherwise it is a number with a few codes."""
    codes = list(map(_as_text, values))
    named = [labels.get(value) for value in values]
    if not any(named):
        return [(name, codes)]
    if all(word or code is None for word, code in zip(named, codes, strict=True)):
        return [(name, named), (f"{name}_code", codes)]
    return [(name, codes), (f"{name}_label", named)]


def _as_text(value: object) -> str | None:
    if value is None or value == "" or (isinstance(value, float) and math.isnan(value)):
        return None
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return str(int(value))  # SPSS and SAS keep every number as a double
    if isinstance(value, float) and "e" not in (text := repr(value)) and len(text) - text.find(".") == 4:
        return text + "0"  # 1.234 could be read as 1234
    return str(value)
