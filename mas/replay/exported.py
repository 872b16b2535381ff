"""Checks a report that was written to a file against the run that it came from."""

import re
import tempfile
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path

from mas.encoding import read_text
from mas.errors import ConfigError
from mas.reports.filled import FilledReport
from mas.reports.writing import write_report
from mas.runs.folder import RunFolder
from mas.traces.trace import overview

_ANY_NAME = "AnyFolderName"
"""Stands for the names of the run and the data, which are not in the journal."""


def difference_in(file: Path, run: Path) -> str:
    """Where the file is not what today's code writes from the run. Empty if nowhere."""
    if file.suffix.lower() not in (".html", ".md"):
        raise ConfigError("only a report in .html or .md can be checked")
    folder, written = RunFolder(run), read_text(file)
    histories = (history for history in map(folder.history, folder.tasks()) if history)
    seen = next((overview(history) for history in histories if history.head[:16] in written), None)
    if not (seen and (filled := FilledReport.of(seen, run))):
        return "it names no report of this run"
    differences = []
    for data in (_ANY_NAME, ""):
        with tempfile.TemporaryDirectory() as scratch:
            again = Path(scratch, file.name)
            write_report(replace(filled, run=Path(_ANY_NAME), data=data), again)
            differences.append(_first_difference(written, read_text(again)))
        if not differences[-1]:
            return ""
    return max(filter(None, differences))[1]


def _first_difference(written: str, expected: str) -> tuple[int, str] | None:
    for number, (line, own) in enumerate(
        zip_longest(*map(str.splitlines, (written, expected)), fillvalue=""), 1
    ):
        if line != own and not re.fullmatch("[^<]{1,255}".join(map(re.escape, own.split(_ANY_NAME))), line):
            start = max(0, next(n for n, (a, b) in enumerate(zip_longest(line, own)) if a != b) - 20)
            found, wanted = (text[start : start + 50] for text in (line, own))
            return number, f"line {number} has {found!r}, where the run gives {wanted!r}"
    return None
