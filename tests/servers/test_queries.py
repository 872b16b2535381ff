import pytest

from mas.config.data import DatabaseSettings
from mas.data.backends.duckdb import results
from mas.data.backends.duckdb.workspace import Workspace
from mas.data.backends.registry import open_database
from mas.data.errors import DescribedError
from mas.data.load import load
from mas.data.sources import Sources
from mas.errors import ConfigError
from mas.messages.data import SavedTable
from tests.servers.conftest import CANARY, SHOP, new_name, numbers

SAME_EVERYWHERE = """SELECT 1 AS i, 3e0 AS f, CAST(2.5 AS DECIMAL(5, 2)) AS d, 'a,"b"\\é' AS s,
    DATE '2024-01-31' AS day, TIMESTAMP '2024-01-31 09:00:00' AS moment
UNION ALL SELECT NULL, 1e-7, NULL, '', NULL, NULL ORDER BY 2"""


def test_a_result_is_spelt_and_signed_as_the_same_rows_from_files_are(live_shop):
    with Workspace(Sources(())) as files:
        expected, expected_csv = files.query(SAME_EVERYWHERE, keep=True)
    result, csv = live_shop.query(SAME_EVERYWHERE, keep=True)
    assert (csv, result.signature) == (expected_csv, expected.signature)


def test_the_catalogue_has_profiles_joins_and_comments(live_shop, shop):
    catalog = live_shop.catalog()
    tables = {table.name: table for table in catalog.tables}
    assert list(tables) == ["customers", "digits", 'odd "name" %s', "orders", f"{shop.archive}_orders"]
    _, _, status, total, placed = tables["orders"].columns
    assert (status.frequent, total.low, total.high) == (("shipped", "cancelled"), "20.00", "100.00")
    assert (placed.type, placed.nulls, placed.distinct) == ("DATE", 1, 3)
    assert [(j.table, j.column, j.to_table) for j in catalog.joins] == [
        ("orders", "customer_id", "customers")
    ]
    assert "**status**: As the carrier has it." in catalog.knowledge
    assert not catalog.notices


@pytest.mark.parametrize(
    ("sql", "cells"),
    [
        ("-- why\nSELECT max(o.Total) /* ; */ FROM {shop.name}.orders o; -- done", ("100.00",)),
        (
            'SELECT "unit price", "select", \'50%; \' || \'@a\' FROM "odd ""name"" %s"',
            ("3", "a'b\\", "50%; @a"),
        ),
        ("SELECT old_id FROM {shop.archive}_orders", ("1",)),
        ("WITH o AS (SELECT * FROM {shop.archive}_orders) SELECT old_id FROM o", ("1",)),
        (
            "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i+1 FROM n WHERE i < 3) SELECT sum(i) FROM n",
            ("6",),
        ),
        ("SELECT count(*) FROM orders WHERE placed BETWEEN '2024-01-31' AND '2024-02-11'", ("2",)),
        ("SELECT year(max(placed)), avg(id), 1 - -1 FROM orders", ("2024", "11.5", "2")),
        (
            "SELECT count(*) FILTER (WHERE id > 11), (sum(id)::numeric / 4)::double FROM orders",
            ("2", "11.5"),
        ),
        ("SELECT CAST(date_trunc('quarter', max(placed)) AS VARCHAR) FROM orders", ("2024-01-01",)),
        ("SELECT extract(isodow FROM max(placed)) FROM orders", ("7",)),
        ("SELECT percentile_cont(0.25) WITHIN GROUP (ORDER BY credit) FROM customers", ("310.25",)),
        (
            "SELECT name FROM customers WHERE city ILIKE 'LY%'",
            ("Chloé Martin",),
        ),
        ("SELECT make_date(2024, 1 + 1, 3) WHERE (NULL > 1) IS NOT TRUE", ("2024-02-03",)),
        ("SELECT 'no. ' || id::varchar FROM customers WHERE city || '' IN ('Lyon')", ("no. 3",)),
        ("SELECT count(*) AS rows FROM orders ORDER BY rows", ("4",)),
        ("SELECT b FROM (SELECT 1 AS x, 2 AS x) AS t(a, b)", ("2",)),
    ],
)
def test_ordinary_queries_pass_every_layer(live_shop, shop, sql, cells):
    assert live_shop.query(sql.format(shop=shop))[0].preview == (cells,)


def test_a_long_result_is_counted_by_the_server_and_kept_whole_in_order(live_shop):
    sql = f"SELECT nullif(n, 1) AS n, n FROM {numbers(5)} WHERE n BETWEEN 1 AND 12000 ORDER BY 2 DESC"
    result, _ = live_shop.query(sql)
    assert (result.rows, result.nulls, result.preview[0]) == (12000, (1, 0), ("12000", "12000"))
    _, csv = live_shop.query(sql, keep=True)
    assert csv.decode().splitlines() == ["n,n", *(f"{n},{n}" for n in range(12000, 1, -1)), ",1"]


def test_dropping_a_column_keeps_the_order(live_shop):
    sql = f"SELECT n, -n AS other FROM {numbers(5)} ORDER BY other"
    _, csv = live_shop.query(sql, keep=True, columns=("n",))
    assert csv.decode().split() == ["n", *map(str, reversed(range(100_000)))]


@pytest.mark.parametrize(("limit", "said"), [("MAX_ROWS", "more than 2 rows"), ("MAX_BYTES", "larger than")])
def test_a_result_past_a_limit_is_refused_not_cut(live_shop, monkeypatch, limit, said):
    monkeypatch.setattr(results, limit, 2)
    with pytest.raises(DescribedError, match=said):
        live_shop.query("SELECT id FROM orders", keep=True)


@pytest.mark.parametrize(
    ("sql", "cell"),
    [
        ("SELECT name FROM customer WHERE id = 2", "Ben Okafor"),
        ("SELECT o.city FROM orders o JOIN customers c ON c.id = o.customer_id WHERE total > 50", "Lyon"),
        ('SELECT name FROM customers WHERE city = "Lyon"', "Chloé Martin"),
        ("SELECT name FROM customers WHERE city = 'sao paulo'", "Ana Souza"),
        ("SELECT c.city, count(*) FROM customers c WHERE id = 2", "Lagos"),
        ("SELECT TOP 1 `name` FROM customers ORDER BY id", "Ana Souza"),
    ],
)
def test_fixes_that_leave_no_choice_are_applied(live_shop, sql, cell):
    assert live_shop.query(sql, mend=True)[0].preview[0][0] == cell


@pytest.mark.parametrize(
    ("sql", "said"),
    [
        ("SELECT id FROM orders WHERE total > 900", "orders.total runs from 20.00 to 100.00"),
        ("WITH c AS (SELECT * FROM customers WHERE city = 'Lagoz') SELECT id FROM c", "Nearest: 'Lagos'"),
    ],
)
def test_a_doubtful_result_gets_a_remark(live_shop, sql, said):
    assert said in live_shop.query(sql)[0].remarks


@pytest.mark.parametrize(
    ("sql", "kind"),
    [
        ("SELECT name FROM customers ORDER BY credit DESC NULLS LAST LIMIT 1", "cut_tie"),
        ("SELECT sum(DISTINCT total) FROM orders", "distinct"),
        ("SELECT sum(credit), sum(total) FROM customers c JOIN orders ON c.id = customer_id", "fan_out"),
    ],
)
def test_the_audit_finds_certain_flaws(live_shop, sql, kind):
    assert (kind, True) in [(flaw.kind, flaw.certain) for flaw in live_shop.audit(sql)]


@pytest.mark.parametrize(("function", "expected"), [("sum", 1120.5), ("avg", 373.5), ("count", 3)])
def test_an_aggregate_can_take_each_row_once(live_shop, function, expected):
    once = live_shop.dialect.each_once(function, "c.id", "credit")
    result, _ = live_shop.query(f"SELECT {once} FROM customers c JOIN orders ON c.id = customer_id")
    assert float(result.preview[0][0]) == expected


def test_rival_readings_run(live_shop):
    variants = live_shop.variants(
        "SELECT credit FROM customers WHERE id > 1 - 1 ORDER BY credit DESC LIMIT 1"
    )
    assert [variant.changes_result for variant in variants] == [True, False, False]
    assert live_shop.query(variants[0].sql)[0].rows == 2


def test_an_error_can_be_told_without_values(live_shop, shop):
    if live_shop.dialect.name == "mysql":
        body = "BEGIN SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = word; RETURN 1; END"
        shop.server.execute(f"CREATE FUNCTION shout(word text) RETURNS int DETERMINISTIC {body}", shop.name)
    quoting = {"mysql": "shout(card)", "trino": "CAST(card AS INTEGER)"}
    with live_shop._cursor(60) as cursor, pytest.raises(DescribedError, match=CANARY) as caught:
        cursor.rows(f"SELECT {quoting[live_shop.dialect.name]} FROM customers")
    assert CANARY not in caught.value.without_values
    with pytest.raises(DescribedError) as caught:
        live_shop.query("SELECT nmae FROM customers")
    assert "customers has name" in caught.value.without_values


@pytest.mark.parametrize("read_whole", [0, 1000])
def test_a_questions_words_are_found_in_the_cells(live_shop, monkeypatch, read_whole):
    monkeypatch.setattr("mas.data.discovery.value_search.READ_WHOLE", read_whole)
    assert [match.value for match in live_shop.match_values("orders from sao paulo")] == ["São Paulo"]


def test_a_saved_table_is_folded_in(live_shop):
    sql, _ = live_shop.standalone(
        "SELECT count(*) FROM every", [SavedTable(name="every", sql="SELECT * FROM orders")]
    )
    assert live_shop.query(sql)[0].preview == (("4",),)


def test_a_small_local_table_can_be_joined(shop, tmp_path):
    (tmp_path / "visits.csv").write_text(
        "city,day,n,note\nLyon,2024-03-01,2,it's \\ ok\nSão Paulo,2024-03-02,,\n"
    )
    with shop.open() as workspace:
        workspace.attach(load(tmp_path))
        sql = "SELECT id, v.day, n + 1, note FROM customers c JOIN visits v ON v.city = c.city ORDER BY id"
        assert workspace.query(sql)[0].preview == (
            ("1", "2024-03-02", None, None),
            ("3", "2024-03-01", "3", "it's \\ ok"),
        )


def test_a_long_table_is_profiled_from_rows_all_through_it(shop):
    era = "CASE WHEN n < 50000 THEN 'early' ELSE 'late' END"
    late = f"CREATE TABLE late AS SELECT n, {era} AS era FROM {numbers(5)}"
    url = shop.server.create(new_name(), [*SHOP[-2:], f"{late} ORDER BY n"])
    with open_database(url, settings=DatabaseSettings(tables=("late",))) as workspace:
        catalog = workspace.catalog()
    n, era = catalog.tables[0].columns
    assert (n.low, n.high, n.distinct, set(era.frequent)) == ("0", "99999", 100_000, {"early", "late"})
    assert catalog.notices == ("late has 100,000 rows. Its profile is from a sample of 20,000.",)


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"schemas": ("nowhere",)}, "no (database|schema) nowhere"),
        ({"tables": ("nothing",)}, "can read no nothing"),
    ],
)
def test_a_setting_that_names_nothing_is_refused(shop, settings, said):
    with pytest.raises(ConfigError, match=said):
        shop.open(settings=DatabaseSettings(**settings))
