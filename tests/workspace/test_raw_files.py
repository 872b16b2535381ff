import gzip

import openpyxl
import pytest

from mas.config.data import HouseRules
from mas.data.service.access import Access
from mas.data.service.worker import DataJob, DataWorker


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("around") / "context"
    folder.mkdir()
    (folder.parent / "outside.csv").write_text("a\n1\n")
    (folder / "keys.env").write_text("KEY=1\n")
    (folder / "prices.csv").write_text("item;price\r\n" + "".join(f"p{n};{n},50\r\n" for n in range(99)))
    (folder / "notes.csv.gz").write_bytes(gzip.compress(f"id,note\n1,{'a' * 5000}\n2,short\n".encode()))
    (folder / "towns.csv").write_text("town,people\nZürich,4\n", "utf-16")
    book = openpyxl.Workbook()
    for row in (["item", "count"], ["nail", "n/a"]):
        book.active.append(row)
    stray = book.create_sheet("stray")
    stray["A1"] = stray["CL1048576"] = 1
    book.save(folder / "stock.xlsx")
    return folder


def look(context, name, start=1, **terms):
    worker = DataWorker()
    try:
        job = DataJob(Access("task", str(context), **terms), "ReadRaw", {"name": name, "start": start})
        outcome, _ = worker.perform(job)
    finally:
        worker.close()
    return outcome.get("value") or outcome["failure"]["message"]


@pytest.mark.parametrize(
    ("name", "start", "lines"),
    [
        ("prices", 1, ["1: item;price", "2: p0;0,50"]),
        ("prices.csv", -1, ["100: p98;98,50"]),
        ("prices", 500, ["There is no such line."]),
        ("notes", 3, ["3: 2,short"]),
        ("towns", 1, ["1: town,people", "2: Zürich,4"]),
        ("stock", 2, ["Sheet Sheet", "2: nail | n/a"]),
    ],
)
def test_lines_and_cells_are_shown_as_they_were_saved(folder, name, start, lines):
    assert look(folder, name, start)[:2] == lines


def test_a_sheet_that_is_too_sparse_to_load_is_not_opened_either(folder):
    assert look(folder, "stock") == ["Sheet Sheet", "1: item | count", "2: nail | n/a"]


def test_only_the_file_of_a_table_can_be_named(folder):
    for name in ("../outside.csv", str(folder.parent / "outside.csv"), "keys.env"):
        assert look(folder, name).startswith("No table")
    assert look(folder / "prices.csv", "stock.xlsx").startswith("No table")


def test_schema_only_and_house_rules_close_raw_files(folder):
    rules = HouseRules.model_validate({"tables": {"prices": {"forbidden": ["price"]}}})
    assert look(folder, "prices", private=True) == "Values are withheld."
    assert look(folder, "prices", rules=rules).startswith("House rules")
