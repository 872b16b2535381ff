"""Values as people write them."""

import csv
from datetime import date, timedelta

import duckdb
import pytest

from mas.data.backends.duckdb.workspace import Workspace
from mas.data.load import load
from mas.data.sql.quoting import literal
from tests.load.reading import read, write_workbook

COLUMNS = {
    "dollars": (["$1,250.00", "($12.50)", "$0.75"], [1250, -12.5, 0.75], "$"),
    "euros": (["1.250,00 €", "-12,50 €", "3,00 €"], [1250, -12.5, 3], "€"),
    "francs": (["CHF 1'200", "CHF -5", "-"], [1200, -5, None], "CHF"),
    "share": (["15%", "-2.5%", "100%"], [15, -2.5, 100], "%"),
    "loss": (["$1.2M", "$950K", "$12"], [1_200_000, 950_000, 12], "$"),
    "ledger": (["$ 1,200.00", "$ (200.00)", "$ -"], [1200, -200, 0], "$"),
    "konto": (["3,50 €", "- €", "-1,25 €"], [3.5, 0, -1.25], "€"),
    "duration": (["9:10:00", "10:00:05", ""], [timedelta(minutes=550), timedelta(seconds=36005), None], None),
    "waited": (
        ["1 days 02:00:00", "0 days 00:00:05", ""],
        [timedelta(hours=26), timedelta(seconds=5), None],
        None,
    ),
    "Datum": (["31.12.23", "5.1.24", ""], [date(2023, 12, 31), date(2024, 1, 5), None], None),
    "mixed": (["$5", "€6", "$7"], ["$5", "€6", "$7"], None),
    "withheld": ([":", "900", "(D)"], [None, 900, None], None),
    "took": (
        ["230:10:00", "8:00:00", ""],
        [timedelta(hours=230, minutes=10), timedelta(hours=8), None],
        None,
    ),
    "clock": (["23:10:00", "08:00:00", ""], ["23:10:00", "08:00:00", None], None),
    "day": (["02.05.24", "28.04.24", ""], [date(2024, 5, 2), date(2024, 4, 28), None], None),
    "python": (["3.1", "3.10", "3.9"], ["3.1", "3.10", "3.9"], None),
    "version": (["2.10", "2.20", "1.5"], ["2.10", "2.20", "1.5"], None),
    "price": (["3.1", "3.10", "3.9"], [3.1, 3.1, 3.9], None),
}


def write(path):
    with path.open("w", newline="", encoding="utf-8") as text:
        csv.writer(text).writerows([COLUMNS, *zip(*(cells for cells, *_ in COLUMNS.values()), strict=True)])
    return path


def test_amounts_become_numbers_with_their_unit_on_the_column(tmp_path, either_reader):
    table = read(write(tmp_path / "t.csv"))
    (stored,) = load(tmp_path).tables
    assert {column.name: (table.column(column.name), column.unit) for column in stored.table.columns} == {
        name: (values, unit) for name, (_, values, unit) in COLUMNS.items()
    }
    assert "mixes the units $, €" in table.notices


CLEANING = [
    "sum(replace(replace(replace(replace(dollars, '$', ''), ',', ''), '(', '-'), ')', '')::DOUBLE) FROM t",
    "sum(regexp_replace(t.dollars, '[^0-9.]', '', 'g')::DOUBLE) FROM t WHERE dollars NOT LIKE '(%'",
    "sum(replace(replace(rtrim(euros, ' €'), '.', ''), ',', '.')::DOUBLE) FROM t",
    "sum(trim(BOTH '%' FROM share)::DOUBLE) FROM t",
    "sum(left(s, length(s) - 1)::DOUBLE) FROM (SELECT share AS s FROM t)",
    "sum(share.replace('%', '')::DOUBLE) FROM t",
    "sum(rtrim(substr(loss::VARCHAR, 2), 'M')::DOUBLE) FROM t WHERE ends_with(loss, 'M')",
    "count(*) FROM t WHERE dollars = '$0.75' OR share IN ('15%', '3%')",
    "sum(nullif(withheld, ':')::INTEGER) FROM t WHERE withheld <> '(D)'",
    "max(split_part(took, ':', 1)::INTEGER) FROM t",
    "count(*) FROM t WHERE waited LIKE '1 days 02:00:00' OR Datum LIKE '5.1.%'",
    "max(day(strptime(day, '%d.%m.%y'))) FROM t",
]


def test_a_query_that_cleans_such_a_column_gives_what_it_gives_on_the_text(tmp_path):
    file = write(tmp_path / "t.csv")
    with duckdb.connect() as text, Workspace(load(file)) as workspace:
        text.execute(f"CREATE TABLE t AS FROM read_csv({literal(str(file))}, all_varchar = true)")
        for query in CLEANING:
            result, _ = workspace.query(f"SELECT {query}")
            assert float(result.preview[0][0]) == text.execute(f"SELECT {query}").fetchone()[0], query
        assert workspace.query("SELECT sum(dollars) FROM t WHERE share > '0'")[0].preview == (("1250.75",),)


def test_short_durations_in_a_workbook_are_not_times_of_day(tmp_path):
    rows = [["hours"], [timedelta(hours=7.5)], [timedelta(hours=8)]]
    assert read(write_workbook(tmp_path / "t.xlsx", Sheet=rows)).column("hours") == [
        row[0] for row in rows[1:]
    ]


@pytest.mark.parametrize(
    ("text", "titles"),
    [
        ('id\ttitle\tn\n1\t"Big sale\t2\n2\tPipe 12"\t4\n', ['"Big sale', 'Pipe 12"']),
        ('id\ttitle\n1\t"Hi," she said\n2\tNo\n', ['"Hi," she said', "No"]),
        ('id\ttitle\n1\t"two\nlines"\n2\t"a ""b"""\n', ["two\nlines", 'a "b"']),
    ],
)
def test_quotes_in_a_tsv_are_text_unless_they_pair_up(tmp_path, either_reader, text, titles):
    assert read(tmp_path / "t.tsv", text).column("title") == titles


def test_one_column_of_grouped_numbers_is_not_split(tmp_path):
    assert read(tmp_path / "t.csv", "amount\n1,200\n3,400\n950\n").rows == [(1200,), (3400,), (950,)]


def test_a_shift_to_utc_is_reported(tmp_path):
    assert "offset -08:00" in read(tmp_path / "t.csv", "at\n2024-01-31T19:30:00-08:00\n").notices
    assert not read(tmp_path / "u.csv", "at\n2024-01-31T19:30:00+00:00\n").notices


@pytest.mark.parametrize(
    ("name", "cells", "values", "notice"),
    [
        ("v", ["1,234", "664"], [1234, 664], ""),
        ("# of cases", ["1,234", "5,678"], [1234, 5678], ""),
        ("v", ["1,234", "5,678"], [1234, 5678], "is ambiguous"),
        ("v", ["1,5", "664"], [1.5, 664], "decimal comma"),
        ("v", ["$5.50", "-7", "$1"], [5.5, -7, 1], "taken to be in $ too"),
        ("v", ["50%", "0.5", "7%"], ["50%", "0.5", "7%"], "mixes the units none, %"),
        ("v", ["PT1H5M", "PT45S"], ["PT1H5M", "PT45S"], "durations as text"),
        ("v", ["9:30", "59:05"], ["9:30", "59:05"], "minutes and seconds"),
        ("v", ["2.5 p", "3", ": c"], ["2.5 p", "3", ": c"], 'marks, as in "2.5 p"'),
    ],
)
def test_a_column_gets_a_notice_only_if_it_is_in_doubt(tmp_path, name, cells, values, notice):
    table = read(tmp_path / "t.tsv", f"k\t{name}\n" + "".join(f"a\t{cell}\n" for cell in cells))
    assert table.column(name) == values
    assert notice in table.notices if notice else not table.notices
