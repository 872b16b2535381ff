"""Executes the program, and describes how it ended."""

import os
import traceback
import warnings
from pathlib import Path
from typing import Any

from .frames import write_result
from .job import READY, RESULT, Job
from .tables import DatabaseTables, Tables

FILENAME = "<program>"
SANDBOXED = "A program has no network, subprocesses or outside files: read data with table() or sql()."


def run(job: Job, scratch: Path) -> dict[str, object]:
    import numpy as np
    import pandas as pd
    import scipy  # loads each of its parts when it is first used

    warnings.showwarning = lambda message, category, *_: print(f"{category.__name__}: {message}")
    pd.set_option("display.width", 200, "display.max_columns", 50)
    np.set_printoptions(legacy="1.25")  # prints 0.5 rather than np.float64(0.5)
    names: dict[str, Any] = {"__name__": "__main__", "pd": pd, "np": np}
    database, memory = job["database"], job["memory"] // 2
    tables = DatabaseTables(database, names, memory) if database else Tables(job["tables"], names, memory)
    names |= {"scipy": scipy, "tables": tables.names, "table": tables.table, "sql": tables.sql}
    names["read_as"] = tables.read_as

    os.write(1, READY)
    try:
        _execute(job["code"], names)
    except BaseException as error:
        return {"error": _explain(error, job["code"])}
    answered = names.get("result") is not None
    if answered:
        try:
            write_result(names["result"], scratch / RESULT)
        except Exception as error:
            return {"error": f"`result` cannot be made into a table. {_explain(error, job['code'])}"}
    return {"answered": answered, "sources": sorted(tables.read)}


def _execute(code: str, names: dict[str, Any]) -> None:
    try:
        exec(compile(code, FILENAME, "exec"), names)
    except SystemExit as stop:
        if stop.code:
            raise


def _explain(error: BaseException, code: str) -> str:
    numbers = [
        n for frame, n in traceback.walk_tb(error.__traceback__) if frame.f_code.co_filename == FILENAME
    ]
    message = str(error).strip()
    if isinstance(error, SyntaxError) and error.filename == FILENAME:
        numbers, message = [error.lineno or 1], error.msg
    parts = [f"{type(error).__name__}: {message[:600]}".removesuffix(": ")]
    lines = code.split("\n")
    if numbers and 0 < numbers[-1] <= len(lines):
        parts.append(f"Line {numbers[-1]}: {lines[numbers[-1] - 1].strip()[:200]}")
    if isinstance(error, MemoryError):
        parts.append("The program passed its memory limit. Filter or aggregate with sql() first.")
    elif isinstance(error, ModuleNotFoundError):
        parts.append("Use pandas, numpy, scipy, statsmodels, sklearn and the standard library.")
    elif isinstance(error, OSError):
        parts.append(SANDBOXED)
    return "\n".join(parts)
