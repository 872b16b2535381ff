"""One table that is split over many files, sheets or partitions."""

import datetime
import subprocess
import sys

import duckdb
import pytest

from mas.config.data import HouseRules, TableRules
from mas.data.backends.duckdb.workspace import Workspace
from mas.data.load import entries, load
from mas.data.sandbox import run_program
from mas.errors import QueryError
from tests.load.reading import read_all, write_sqlite, write_workbook


def fill(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content)
    return folder


def families(folder):
    return {each.table.name: list(each.table.members) for each in load(folder).tables if each.table.members}


def sales(*names, header="shop,amount"):
    return {name: f"{header}\nshop{n},{n + 10}\n" for n, name in enumerate(names)}


@pytest.fixture(params=["alone", "batched"])
def either_way(request, monkeypatch, tmp_path_factory):
    monkeypatch.setenv("MAS_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
    if request.param == "batched":
        monkeypatch.setattr(entries, "MANY_FILES", 1)


def test_order_case_and_an_added_column_do_not_split_a_family(tmp_path, either_way):
    files = {
        "sales_2024-01.csv": "Shop Name,amount\na,1\nb,2\n",
        "sales_2024-02.csv": "AMOUNT,shop_name\n2.5,c\n",
        "sales_2024-03.csv": "Shop Name,amount,tax\nd,4,1\n",
        "sales_2024-04.csv": "Shop Name,amount\n",
    }
    tables = read_all(fill(tmp_path, files))
    family = tables["sales"]
    assert (family.names, family.types[1]) == (["Shop Name", "amount", "tax", "file"], "DOUBLE")
    assert family.rows == [
        ("a", 1, None, "sales_2024-01.csv"),
        ("b", 2, None, "sales_2024-01.csv"),
        ("c", 2.5, None, "sales_2024-02.csv"),
        ("d", 4, 1, "sales_2024-03.csv"),
    ]
    assert 'column "tax" is not in 3 of the 4 tables' in family.notices
    assert tables["sales_2024-02"].rows == [(2.5, "c")]


def test_members_are_typed_together_from_their_text(tmp_path, either_way):
    files = {
        "t_1.csv": "day,code,size\n01/02/2024,1.50,1\n",
        "t_2.csv": "day,code,size\n13/02/2024,B7,2\n",
    }
    rows = read_all(fill(tmp_path, files))["t"].rows
    assert [row[:2] for row in rows] == [
        (datetime.date(2024, 2, 1), "1.50"),
        (datetime.date(2024, 2, 13), "B7"),
    ]


def test_one_member_settles_the_decimal_mark_of_another(tmp_path):
    files = {"t_1.tsv": "shop\tweight\na\t1,250\n", "t_2.tsv": "shop\tweight\nb\t12,5\n"}
    assert read_all(fill(tmp_path, files))["t"].column("weight") == [1.25, 12.5]


@pytest.mark.parametrize(
    ("files", "wanted"),
    [
        (sales("sales_jan.csv", "sales_feb.csv"), {"sales": 2}),
        (sales("2024-01 export.csv", "2024-02 export.csv"), {"export": 2}),
        (sales("sales_north.csv", "sales_south.csv", "sales.csv"), {"sales_all": 2}),
        (
            sales("states/Ohio.csv", "states/New York.csv", "states/New Mexico.csv", "states/Utah.csv"),
            {"states": 4},
        ),
        (sales("2023/sales.csv", "2024/sales.csv"), {"sales": 2}),
        (sales("logs/2024/01.csv", "logs/2024/02.csv", "logs/2025/01.csv"), {"logs": 3}),
        (sales("north/sales.csv", "south/sales.csv", "west/sales.csv"), {"sales": 3}),
        (sales("a/Ohio.csv", "a/Utah.csv", "b/Ohio.csv", "b/Utah.csv"), {"a": 2, "b": 2}),
        (sales("sales_1.csv", "sales_2.csv", "refunds_1.csv", "refunds_2.csv"), {"sales": 2, "refunds": 2}),
        (sales("sales_1.csv", "sales_2.csv", "sales_2 (1).csv", "sales_2_old.csv"), {"sales": 2}),
        (sales("budget.csv", "actual.csv"), {}),
        (sales("prices_v1.csv", "prices_v2.csv", "prices_final.csv"), {}),
        (sales("colours.csv", "sizes.csv", "brands.csv", header="name,id"), {}),
        (sales("dim_colours.csv", "dim_sizes.csv", header="name,id"), {}),
        ({"t_1.csv": "a,b\nx,1\n", "t_2.csv": "c,d\nx,1\n"}, {}),
    ],
)
def test_names_and_places_decide_what_belongs_together(tmp_path, files, wanted):
    assert {name: len(members) for name, members in families(fill(tmp_path, files)).items()} == wanted


def test_a_family_never_takes_a_files_name(tmp_path):
    tables = read_all(fill(tmp_path, sales("sales.csv", "sales_2023.csv", "sales_2024.csv")))
    assert (len(tables["sales"].rows), len(tables["sales_all"].rows)) == (1, 2)


def test_next_months_file_joins_by_itself(tmp_path):
    before = load(fill(tmp_path, sales("s_01.csv", "s_02.csv"))).tables[-1].table
    after = load(fill(tmp_path, {"s_03.csv": "shop,amount\nz,1\n"})).tables[-1].table
    assert (before.name, before.rows, after.name, after.rows) == ("s", 2, "s", 3)
    assert before.digest != after.digest


def test_sheets_with_the_same_columns_are_also_one_table(tmp_path):
    sheets = {name: [["shop", "amount"], ["a", n]] for n, name in enumerate(("North", "South", "West"))}
    tables = read_all(write_workbook(tmp_path / "book.xlsx", **sheets, About=[["note"], ["draft"]]))
    assert tables["book"].column("sheet") == ["North", "South", "West"]
    assert tables["book_South"].rows == [("a", 1)]


def test_partition_keys_become_typed_columns(tmp_path):
    duckdb.execute(
        "COPY (FROM (VALUES (2023, 'EU', 1), (2024, 'São/Paulo', 2), (2024, NULL, 3)) t(year, region, n)) "
        f"TO '{tmp_path / 'sales'}' (FORMAT parquet, PARTITION_BY (year, region))"
    )
    for path in (tmp_path, tmp_path / "sales"):
        family = read_all(path)["sales"]
        assert family.names == ["n", "year", "region", "file"]
        assert sorted(row[:3] for row in family.rows) == [
            (1, 2023, "EU"),
            (2, 2024, "São/Paulo"),
            (3, 2024, None),
        ]


@pytest.mark.parametrize(("ruled", "column"), [("pay", "Net Pay"), ("pay_2", "net_pay")])
def test_a_forbidden_column_is_closed_in_the_family_and_its_members(tmp_path, ruled, column):
    files = {"pay_1.csv": "who,Net Pay\na,1\n", "pay_2.csv": "who,net_pay\nb,2\n"}
    rules = HouseRules(tables={ruled: TableRules(forbidden=(column,))})
    with Workspace(load(fill(tmp_path, files)), rules=rules) as workspace:
        for sql in ('SELECT "Net Pay" FROM pay', "SELECT net_pay FROM pay_2", "FROM pay"):
            with pytest.raises(QueryError, match=r"cannot be read|restricted"):
                workspace.query(sql)
        assert workspace.query("SELECT who FROM pay")[0].rows == 2


def test_a_program_reads_a_family_and_its_members(tmp_path, either_way):
    with Workspace(load(fill(tmp_path, sales("s_1.csv", "s_2.csv")))) as workspace:
        code = "result = int(table('s').amount.sum() + table('s_2').amount.sum())"
        result, _ = run_program(code, workspace.files(), seconds=60, keep=False, confined=False)
    assert result.preview == (("32",),)


def test_a_batch_gives_what_each_file_gives_alone(tmp_path, monkeypatch):
    files = {
        "a.csv": 'n,x,day,at,ok,text,\n1,"1,234.5",1 Feb 2024,2024-01-01T10:00:00+02:00,true, é ,\n'
        "10,NA,,,false,,\n9,-2,,,,b,\n",
        "b.csv": "day,n\n2024-02-30,1\n2024-02-01,2\n",
        "c.json": '[{"a": "12", "b": {"c": 0.1}}, {"a": "7", "b": null}]',
        "d.csv": "only,header\n",
        "e.csv": 'a,b\n1,"open\n2,3\n',
        "f.csv": "n\n9223372036854775808\n1\n",
    }
    fill(tmp_path, files)
    alone, rows = load(tmp_path), read_all(tmp_path)
    monkeypatch.setattr(entries, "MANY_FILES", 1)
    batched = load(tmp_path)
    assert len({stored.database for stored in batched.tables}) == 1
    assert [s.table.model_dump() for s in batched.tables] == [s.table.model_dump() for s in alone.tables]
    assert (batched.notices, read_all(tmp_path)) == (alone.notices, rows)


def test_notices_are_grouped_and_the_grave_ones_come_first(tmp_path):
    files = {f"t_{n}.csv": f"shop,amount\na,NA\nb,{n}\n" for n in range(9)} | {"z.json": "{"}
    broken, missing, family = load(fill(tmp_path, files)).notices
    assert broken.startswith("z.json was not loaded")
    assert missing.startswith('t_0.csv, t_1.csv, t_2.csv and 6 more: column "amount" has "NA"')
    assert family == 't_*.csv: 9 tables with the same columns are also one, "t".'


@pytest.mark.slow
def test_more_tables_than_the_limit_of_open_files_can_be_queried(tmp_path):
    for n in range(70):
        write_sqlite(tmp_path / f"t{n}.db", f"CREATE TABLE t{n} AS SELECT {n} AS n{n}")
    command = 'ulimit -Sn 64 && exec "$0" -m mas sql "$1" "FROM t69"'
    assert subprocess.check_output(["bash", "-c", command, sys.executable, tmp_path]).split() == [
        b"n69",
        b"69",
    ]
