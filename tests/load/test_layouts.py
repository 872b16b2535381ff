"""Pages that were laid out for people."""

import zipfile

import openpyxl
import pytest
from click.testing import CliRunner

from mas.cli.data import inspect
from mas.config.settings import load_settings
from mas.data.load import load
from mas.data.load.directions import Directions
from mas.data.load.layout.detect import detect
from mas.data.load.layout.page import Page
from mas.errors import ConfigError, DataError
from mas.messages.layouts import Recipe, Region
from tests.load.reading import read, read_all, write_workbook


def regions(text):
    """`text` has a slash between rows."""
    rows = [line.split(",") for line in text.split("/")]
    found = detect(Page(lambda: enumerate(rows, 1)))
    return [each.region.model_dump(exclude_defaults=True) for each in found], [
        d for f in found for d in f.doubts
    ]


@pytest.mark.parametrize(
    ("text", "totals"),
    [
        ("k,n/a,10/b,20/c,40/Total,70/Printed by the ledger on 3 March,", "5"),
        ("k,n/Total,35/a,10/b,20/c,5", "2"),
        ("g,k,n/x,a,10/x,b,20/Subtotal,,30/y,c,5/y,d,15/Subtotal,,20/z,e,40", "4, 7"),
        ("g,k,n/x,a,10/x,b,20/x Total,,30/y,c,5/y Total,,5/Grand Total,,35", "4, 6-7"),
        ("g,k,n/x,a,10/x,b,20/,,30/y,c,5/y,d,15/,,20/,,50", "4, 7-8"),
        ("g,k,n/x,,30/x,a,10/x,b,20/y,,20/y,c,5/y,d,15", "2, 5"),
        ("g,sex,n/x,Total,30/x,f,10/x,m,20/y,Total,9/y,f,4/y,m,5", "2, 5"),
        ("g,sex,n/x,f,10/x,m,20/x,Total,30/y,f,4/y,m,5/y,Total,9", "4, 7"),
        ("k,n/a,112/b,203/c,48/Samtals,363", "5"),
        ("k,n/World,363/a,112/b,203/c,48", "2"),
        ("k,n/a,10/b,20/c,40//Yhteensä,70", "6"),
        ("day,n/2024-01-01,10/2024-01-02,20/2024-01-03,40/Samtals,70", "5"),
        ("k,n,share/a,$1.50,33.3%/b,$1.50,33.3%/c,$1.50,33.3%/Total,$4.50,100%", "5"),
        ("k,n/a,1/b,2/c,7/Mean,3.3/Max,7/Min,1/SD,3.21", "5-8"),
        ("k,n/a,1/b,2/c,6/Total,9/Average,3", "5-6"),
        ("k,hours/a,7:30/b,8:45/Total,16:15", "4"),
        ("n,m/1,5/2,6/4,9/Total,20", "5"),
        ("k,n/a,10/b,20/c,5/Total,", "5"),
        ("r,c,k,n/A,x,a,1/A,x,b,2/A,x Alls,,3/A Alls,,,3/B,y,a,4/B,y Alls,,4/B Alls,,,4", "4-5, 7-8"),
        ("k,n/In,/a,100/b,23/Total in,123/Out,/c,40/d,31/Total out,71/Net income,52", "5, 9-10"),
        ("k,n/East,613/a,110/b,503/West,75/a,30/b,45", "2, 5"),
        ("k,n/EU,70/DE,30/a,10/b,20/FR,40/c,40/AS,9/JP,9/d,4/e,5/Grand Total,79", "2-3, 6, 8-9, 12"),
    ],
)
def test_totals_leave_the_data_wherever_they_stand(text, totals):
    (region,), doubts = regions(text)
    assert (region.get("totals"), [doubt for doubt in doubts if "innermost" not in doubt]) == (totals, [])


@pytest.mark.parametrize(
    "text",
    [
        "k,n/a,10/b,20/c,30",
        "kind,serial,site,n/Server,x,A,104/Web Server,,B,80/Web Server,,C,80/Desk,y,A,7/Desk,z,B,9",
        "k,n/a,3/b,1/c,2/d,9/e,4/f,5",
        "k,n/a,125/b,125/c,731/d,731",
        "k,n/a,1/---,---/b,5/c,2",
        "id,k,n/1,a,10/2,b,20/3,c,30",
        "k,n/a,1/b,2/c,3/d,6/e,12",
        "name,age/Ann,30/Bob,25/Max,30",
        "state,n/ND,1/SD,1/TX,3",
        "film,n/Heat,5/Alien,7/Total Recall,9",
        "firm,n/BP,5/Total,5/Eni,6/Shell,9",
        "day,n/2024-01-01,112/2024-01-02,203/2024-01-03,48/2024-01-04,363",
        "k,n,m/a,0,0/b,0,0/c,0,0",
        "name,score/Ann,/Bob,3/Cy,/Dee,4/Eve,",
        "name,age/Ann,3//Bob,unknown/Cy,4/Dee,5",
        "name,a,b/Ann,3,4/Bob,absent,sick/Cy,4,1/Dee,5,2/Eve,1,1",
        "name,city,n//Ann,Oslo,1//Bob,,//Cy,Rome,3//Dee,Bern,",
        "name,city/Ann,Oslo/Bob,Rome//Cy,Bern/Dee,Nice",
        "k,,n,m/a,,1,2/b,,3,4",
        "k,q1,q2,,q1,q2/a,1,2,,3,4/b,5,6,,7,9",
        "k,n,m/a,1,2/b,3,5/c,2,2//d,7,",
    ],
)
def test_rows_that_only_look_special_stay_data(text):
    assert regions(text)[0] == [{"header": "1", "rows": "2-"}]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("k,n/a,1/b,2//town,size/c,3/d,5", [("1", "2-3"), ("5", "6-")]),
        ("k,n/a,1/b,2/town,mayor,size/c,x,3/d,y,5", [("1", "2-3"), ("4", "5-")]),
        ("k,n/a,1/b,2//Codes/code,meaning/x,ex/y,why", [("1", "2-3"), ("6", "7-")]),
        ("name,city/Ann,Oslo/Bob,Rome//k,n/a,1/b,2", [("1", "2-3"), ("5", "6-")]),
        ("k,n,,k,m/a,1,,c,3/b,2,,d,4/,,,e,5", [("1", "2-3"), ("1", "2-")]),
        ("Account,Main/Period,2024-01-01/Balance,5/day,payee,n/2024-01-02,x,1/2024-01-03,y,2", [("4", "5-")]),
        ("Report,Sales/Year,2024//k,n/a,1/b,2", [("4", "5-")]),
        ("Staff list,,/Who,Where,What/Ann,Oslo,red/Bob,Rome,blue", [("2", "3-")]),
        ("Sales/k,2022,2023/a,1,2/b,3,5/* provisional", [("2", "3-4")]),
        (",2023,,2024,/k,n,m,n,m/a,1,2,3,4/b,5,6,7,9", [("1-2", "3-")]),
        ("id,k,n,m/1,a,5,1/2,b,7,2/3,c,1,3/TRL,3", [("1", "2-4")]),
        ("Place,,Figures/region,town,n/N,Lille,1/S,Nice,5", [("1-2", "3-")]),
        (",Sales,,Costs,/k,2023,2024,2023,2024/a,1,2,3,4/b,5,6,7,9", [("1-2", "3-")]),
        ("name,city/Ann,Oslo/Bob,Rome/Source: the town hall, 2024", [("1", "2-3")]),
    ],
)
def test_each_table_is_found_among_titles_and_footnotes(text, expected):
    assert [(region["header"], region["rows"]) for region in regions(text)[0]] == expected


@pytest.mark.parametrize(
    ("text", "doubt"),
    [
        ("k,n/a,10/b,20/c,40/d,30/e,100", "equals the sum of the others"),
        ("k,n,m/Fruit,,/a,1,2/b,3,5/Nuts,,/c,5,6/d,7,9", "may label the rows below them"),
        ("g,k,n/x,a,1/,b,5/,c,2/y,d,4/,e,7", "taken to repeat the label above"),
        ("g,k,n/x,a,10/x,b,20/Grand total,,31", "set aside as a total all the same"),
    ],
)
def test_code_says_where_it_is_unsure(text, doubt):
    assert doubt in " ".join(regions(text)[1])


def test_sections_become_a_column_and_totals_a_table_beside_the_data(tmp_path):
    (tmp_path / "costs.csv").write_text(
        "Costs in 2024\n\nOps\nitem,n\nFuel,10\nTyres,20\nTotal,30\n\nLab\nitem,n\nGas,5\nGlass,7\nTotal,12\n"
        "\nSource: the ledger\n"
    )
    (tmp_path / "costs_totals.csv").write_text("own\n1\n")
    tables = read_all(tmp_path)
    assert tables["costs"].rows == [
        ("Ops", "Fuel", 10),
        ("Ops", "Tyres", 20),
        ("Lab", "Gas", 5),
        ("Lab", "Glass", 7),
    ]
    assert tables["costs_totals"].names == ["own"]
    costs, totals, _ = (stored.table for stored in load(tmp_path).tables)
    assert costs.notes == ("Costs in 2024", "Source: the ledger")
    assert totals.totals_of == "costs"
    assert tables[totals.name].rows == [("Ops", "Total", 30), ("Lab", "Total", 12)]


def test_a_header_of_several_rows_gives_names_and_units(tmp_path):
    (tmp_path / "t.csv").write_text(
        "k,Sales,,Costs,\n,net,tax,net,fee\n,(kg),(%),(kg),(h)\na,1,2,3,4\nb,5,6,7,9\n"
    )
    (stored,) = load(tmp_path).tables
    assert [(column.name, column.unit) for column in stored.table.columns] == [
        *(("k", None), ("Sales net", "kg"), ("tax", "%"), ("Costs net", "kg"), ("fee", "h"))
    ]
    assert stored.table.notes == ("Sales (heading above tax)", "Costs (heading above fee)")


@pytest.mark.parametrize(
    ("middle", "end", "sizes"),
    [
        ("", "Total,{sum}\nSource: the ledger\n", [3000, 1]),
        ("", "Samtals,{sum}\n", [3000, 1]),
        ("", "\ntown,size\nx,1\ny,2\n", [3000, 2]),
        ("Subtotal,{half}\n", "", [3000, 1]),
        ("k,n\n", "", [3000]),
        ("\ntown,mayor\nx,y\nz,w\n\nk,size\n", "", [2000, 2, 1000]),
    ],
)
def test_what_lies_deep_in_a_large_file_is_found(tmp_path, streamed, middle, end, sizes):
    numbers = [n * 7 % 101 for n in range(3000)]
    lines = [f"item {place:012} of the stock,{n}\n" for place, n in enumerate(numbers)]
    text = "".join(["k,n\n", *lines[:2000], middle, *lines[2000:], end])
    (tmp_path / "t.csv").write_text(text.format(sum=sum(numbers), half=sum(numbers[:2000])))
    assert [stored.table.rows for stored in load(tmp_path).tables] == sizes


def edited(path, rows, change):
    book = openpyxl.load_workbook(write_workbook(path, Sheet=rows))
    change(book.active)
    book.save(path)
    return path


def test_merged_labels_are_filled_but_a_merged_figure_counts_once(tmp_path):
    def merge(sheet):
        sheet.merge_cells("B3:B4")
        sheet.merge_cells("D3:D4")

    rows = [
        [],
        [None, "order", "item", "postage"],
        [None, 7, "pen", 5],
        [None, None, "ink"],
        [None, 8, "pad", 4],
    ]
    table = read(edited(tmp_path / "t.xlsx", rows, merge))
    assert table.rows == [(7, "pen", 5), (7, "ink", None), (8, "pad", 4)]
    assert "counts only in the first: D3" in table.notices


def test_what_a_sheet_hides_or_pads_is_not_lost_on_the_reader(tmp_path):
    def change(sheet):
        sheet.row_dimensions[3].hidden = sheet.column_dimensions["B"].hidden = True
        sheet["A2"].number_format = "00000"
        sheet["B3"] = "#DIV/0!"

    table = read(edited(tmp_path / "t.xlsx", [["zip", "n"], [1234, 1], [54321, 2]], change))
    assert table.rows == [("01234", 1), ("54321", None)]
    for said in ("like the others: row 3", "like the others: B", "read as NULL: B3"):
        assert said in table.notices


def test_a_stray_cell_far_away_is_named_before_any_memory_is_taken(tmp_path):
    path = edited(tmp_path / "t.xlsx", [["n"], [1]], lambda sheet: sheet.cell(1048576, 90, "x"))
    with pytest.raises(DataError, match="as far as column CL and row 1048576"):
        load(path)


def test_a_workbook_whose_archive_gives_two_times_for_a_member_is_read(tmp_path):
    path = write_workbook(tmp_path / "t.xlsx", Sheet=[["n"], [1]])
    content = bytearray(path.read_bytes())
    with zipfile.ZipFile(path) as archive:
        for member in archive.infolist():
            content[member.header_offset + 10] ^= 1
    assert read(path, bytes(content)).rows == [(1,)]


def loaded_by(path, **region):
    return load(path, directions=Directions((Recipe(file="*.csv", tables=(Region(**region),)),)))


def test_a_recipe_overrules_code_and_is_part_of_the_cache_key(tmp_path):
    (tmp_path / "t.csv").write_text("k,n\na,10\nb,20\nc,30\n")
    assert [stored.table.rows for stored in load(tmp_path).tables] == [3]
    assert [stored.table.rows for stored in loaded_by(tmp_path, header=1, rows="2-", totals=[4]).tables] == [
        2,
        1,
    ]
    assert loaded_by(tmp_path, header=1, rows="2-3").tables[0].table.notes == ("c | 30",)
    with pytest.raises(DataError, match="names rows that are empty"):
        loaded_by(tmp_path, header=1, rows="9-")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('rows = "9-2"', "not a row or a range"),
        ('rows = "2-"\nheader = 1\ntotals = 1', "row 1 has two roles"),
    ],
)
def test_a_faulty_recipe_is_refused_with_its_cause(tmp_path, line, cause):
    (tmp_path / "mas.toml").write_text(f'[[layouts]]\nfile = "t.csv"\n[[layouts.tables]]\n{line}\n')
    with pytest.raises(ConfigError, match=cause):
        load_settings(tmp_path / "mas.toml")


def test_inspect_prints_the_recipe_that_reads_a_file_in_the_same_way(tmp_path):
    file, config = tmp_path / "a [1].csv", tmp_path / "mas.toml"
    file.write_text("Stock\n\nk,n\na,1\nb,2\nTotal,3\n\ntown,mayor,size\nx,p,1\ny,q,2\n")
    found = CliRunner().invoke(inspect, [str(file)]).stdout
    assert "layout: header 3; rows 4-6; totals 6\n  note: Stock" in found
    config.write_text(CliRunner().invoke(inspect, [str(file), "--layouts"]).stdout)
    told = CliRunner().invoke(inspect, [str(file), "--config", str(config)]).stdout
    assert told == found.replace("layout:", "layout by recipe:")


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("Ann Lee,Oslo\nBob Ray,Rome\n", ["column_1", "column_2"]),
        ("Ann Lee,unknown\nBob Ray,4\nCy Po,5\n", ["column_1", "column_2"]),
        ("Ann Lee,1984\nBob Ray,12\nCy Po,5\n", ["column_1", "column_2"]),
        ("name,city\nBob Ray,Rome\n", ["name", "city"]),
        ("who,owed\nBob Ray,4\n", ["who", "owed"]),
    ],
)
def test_under_schema_only_a_row_that_may_be_data_names_no_column(tmp_path, text, names):
    (tmp_path / "t.csv").write_text(text)
    (stored,) = load(tmp_path, directions=Directions(private=True)).tables
    assert [column.name for column in stored.table.columns] == names
    assert ("Ann Lee" in "".join(stored.table.notes)) == text.startswith("Ann Lee")


def test_a_pivot_tables_groups_label_their_items(tmp_path):
    text = "Row Labels,Sales\nEast,60\nApples,10\nPears,50\nWest,30\nApples,30\nGrand Total,90\n"
    table = read(tmp_path / "t.csv", text)
    assert table.rows == [("East", "Apples", 10), ("East", "Pears", 50), ("West", "Apples", 30)]
    assert read_all(tmp_path)["t_totals"].column("Sales") == [60, 30, 90]


def test_labels_of_groups_within_groups_are_filled_down(tmp_path):
    text = "year,country,city,n\n2023,DE,Berlin,1\n,,Bonn,2\n,FR,Paris,3\n2024,JP,Osaka,4\n,,Kobe,5\n"
    table = read(tmp_path / "t.csv", text)
    assert table.column("year") == [2023, 2023, 2023, 2024, 2024]
    assert table.column("country") == ["DE", "DE", "FR", "JP", "JP"]


@pytest.mark.parametrize(
    "text",
    [
        " id | n\n----+----\n  1 | 12\n  2 | 30\n(2 rows)\n",
        "| id | n |\n|---|--:|\n| 1 | 12 |\n| 2 | 30 |\n",
        "id,n\n====,====\n1,12\n2,30\n,-----\nTotal,42\n",
    ],
)
def test_a_line_drawn_across_a_table_is_no_row(tmp_path, text):
    table = read(tmp_path / "t.csv", text)
    assert (table.names, table.rows) == (["id", "n"], [(1, 12), (2, 30)])


def test_a_formula_without_a_saved_value_is_reported(tmp_path):
    book = openpyxl.Workbook()
    for row in (["k", "n"], ["a", 1], ["b", "=B2*2"], ["c", 5]):
        book.active.append(row)
    book.save(tmp_path / "t.xlsx")
    assert "formulas without a saved value were read as NULL: B3" in read(tmp_path / "t.xlsx").notices


def test_a_later_tables_own_title_is_its_first_note(tmp_path):
    (tmp_path / "t.csv").write_text("Report\n\nk,n\na,1\nb,2\n\nLargest towns\ntown,size\nc,3\nd,5\n")
    assert [stored.table.notes for stored in load(tmp_path).tables] == [
        ("Report",),
        ("Largest towns", "Report"),
    ]


@pytest.mark.parametrize(
    "text", ["A001,Ann/A002,Bob/A003,Cy", "ann@a.org,Ann/bo@b.org,Bo/cy@c.org,Cy", "3,4/9,1/5,7"]
)
def test_a_first_row_of_the_same_form_as_the_others_is_data(text):
    assert regions(text)[0] == [{"rows": "1-"}]


def test_tables_side_by_side_keep_their_own_titles(tmp_path):
    (tmp_path / "t.csv").write_text("North,,,South,\nk,n,,k,n\na,1,,a,5\nb,2,,b,7\n")
    assert [stored.table.notes for stored in load(tmp_path).tables] == [("North",), ("South",)]
    assert "beside the one before, in columns D-" in " ".join(load(tmp_path).notices)
