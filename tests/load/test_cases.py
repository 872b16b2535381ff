"""Awkward files from the data sets, each with a query and the first row that it must give."""

import json
import re

import pytest

from mas.data.backends.duckdb.workspace import Workspace
from mas.data.load import load


def same(got, wanted):
    try:
        return got == wanted or (not re.match(r"0\d", wanted) and float(got) == pytest.approx(float(wanted)))
    except (TypeError, ValueError):
        return False


def is_right(folder):
    case = json.loads((folder / "case.json").read_text("utf-8"))
    sources = load(folder / "data" / case.get("path", ""))
    with Workspace(sources) as workspace:
        row = [cell or "" for cell in workspace.query(case["query"])[0].preview[0]]
    allowed = (case["expect"], case.get("or_expect", case["expect"]))
    if any(len(row) == len(wanted) and all(map(same, row, wanted)) for wanted in allowed):
        return True
    return "or_notice" in case and any(re.search(case["or_notice"], n.text) for n in sources.typed_notices)


def test_every_awkward_file_gives_its_row_or_a_notice_that_says_why_not(datasets):
    cases = sorted(path.parent for path in datasets.glob("files/*/case.json"))
    assert len(cases) >= 30
    assert [case.name for case in cases if not is_right(case)] == []
