import pytest

from mas.config.data import DatabaseSettings
from mas.data.backends.duckdb import results
from mas.data.backends.duckdb.workspace import Workspace
from mas.data.backends.postgres import PostgresWorkspace
from mas.data.backends.server import dialect, profile
from mas.data.errors import DescribedError
from mas.data.sandbox import run_program, unavailable
from mas.data.sandbox.fetching import fetch
from mas.data.sources import Sources
from mas.errors import QueryError
from mas.messages.data import SavedTable
from tests.postgres.conftest import CANARY

SAME_IN_BOTH = """SELECT * FROM (VALUES
    (1, 3::float8, 2.50::numeric(5, 2), 'a,"b"', DATE '2024-01-31', TIMESTAMPTZ '2024-01-31 09:00+02', true,
        INTERVAL '14 months 3 days 4 hours'),
    (NULL, 'NaN'::float8, NULL, '', NULL, NULL, false, NULL)) AS t(i, f, d, s, day, moment, b, span)"""


def test_a_result_is_spelt_and_signed_as_the_same_rows_from_files_are(live_shop):
    with Workspace(Sources(())) as files:
        expected, expected_csv = files.query(SAME_IN_BOTH, keep=True)
    result, csv = live_shop.query(SAME_IN_BOTH, keep=True)
    assert csv == expected_csv
    assert result.model_dump(exclude={"types"}) == expected.model_dump(exclude={"types"})
    assert result.types[:2] + result.types[3:] == expected.types[:2] + expected.types[3:]


@pytest.mark.parametrize(
    ("value", "kind", "text"),
    [
        ("avg(id)", "DOUBLE", "11.5"),
        ("sum(id::int8)", "BIGINT", "46"),
        ("sum(total)", "DECIMAL(38,2)", "175.10"),
        ("('1' || repeat('0', 39) || '1')::numeric", "VARCHAR", "1" + "0" * 39 + "1"),
        ("'NaN'::numeric", "DOUBLE", "nan"),
        ("'infinity'::date", "DATE", "infinity"),
        ("'0044-03-15 BC'::date", "VARCHAR", "0044-03-15 BC"),
        ("INTERVAL '1 day -02:00'", "INTERVAL", "1 day -02:00:00"),
        ("array_agg(DISTINCT version)", "INTEGER[]", "[1, 2]"),
        ("min(status)", "VARCHAR", "shipped"),
    ],
)
def test_no_value_is_lost_on_the_way(live_shop, value, kind, text):
    result, _ = live_shop.query(f"SELECT {value} FROM orders LIMIT 1")
    assert (result.types, result.preview) == ((kind,), ((text,),))


def test_a_long_result_is_counted_by_the_server_and_kept_whole_in_order(live_shop):
    sql = "SELECT nullif(n, 1) AS n, n FROM generate_series(1, 12000) n ORDER BY 2 DESC"
    result, _ = live_shop.query(sql)
    assert (result.rows, result.nulls, result.preview[0]) == (12000, (1, 0), ("12000", "12000"))
    _, csv = live_shop.query(sql, keep=True)
    assert csv.decode().splitlines() == ["n,n", *(f"{n},{n}" for n in range(12000, 1, -1)), ",1"]


@pytest.mark.parametrize(("limit", "said"), [("MAX_ROWS", "more than 2 rows"), ("MAX_BYTES", "larger than")])
def test_a_result_past_a_limit_is_refused_not_cut(live_shop, monkeypatch, limit, said):
    monkeypatch.setattr(results, limit, 2)
    with pytest.raises(DescribedError, match=said):
        live_shop.query("SELECT id FROM orders", keep=True)


@pytest.mark.parametrize(
    ("sql", "cell"),
    [
        ("SELECT name FROM customer WHERE id = 2", "Ben Okafor"),
        ("SELECT city FROM orders WHERE total > 50", "Lyon"),
        ("SELECT o.city FROM orders o JOIN customers c ON c.id = o.customer_id WHERE total > 50", "Lyon"),
        ("SELECT c.city, count(*) FROM customers c WHERE id = 2", "Lagos"),
        ("SELECT name FROM customers WHERE city = 'sao paulo'", "Ana Souza"),
        ("SELECT name FROM customers WHERE city LIKE 'lyon'", "Chloé Martin"),
        ('SELECT unit_price FROM "Odd ""Name"" %s"', "3"),
    ],
)
def test_fixes_that_leave_no_choice_are_applied(live_shop, sql, cell):
    result, _ = live_shop.query(sql, mend=True)
    assert result.preview[0][0] == cell
    assert result.guards[0].startswith("Mended: ")


@pytest.mark.parametrize(
    ("sql", "said"),
    [
        ("SELECT id FROM orders WHERE total > 900", "orders.total runs from 20.00 to 100.00"),
        ("WITH c AS (SELECT * FROM customers WHERE city = 'Lagoz') SELECT id FROM c", "Nearest: 'Lagos'"),
        ("SELECT sum(id) / 4 FROM orders", "drops the fraction"),
    ],
)
def test_a_doubtful_result_gets_a_remark(live_shop, sql, said):
    assert said in live_shop.query(sql)[0].remarks


@pytest.mark.parametrize(
    ("sql", "kind", "said"),
    [
        ("SELECT name FROM customers ORDER BY credit DESC NULLS LAST LIMIT 1", "cut_tie", "WITH TIES"),
        ("SELECT id FROM customers WHERE city = 'lagos'", "absent_value", "'Lagos'"),
        ("SELECT sum(DISTINCT total) FROM orders", "distinct", "without DISTINCT"),
        (
            "SELECT sum(credit), sum(total) FROM customers c JOIN orders ON c.id = customer_id",
            "fan_out",
            "once",
        ),
    ],
)
def test_the_audit_finds_certain_flaws(live_shop, sql, kind, said):
    [flaw] = live_shop.audit(sql)
    assert (flaw.kind, flaw.certain) == (kind, True)
    assert said in flaw.evidence


def test_rival_readings_run_in_postgres(live_shop):
    variants = live_shop.variants(
        "SELECT credit FROM customers WHERE id > 1 - 1 ORDER BY credit DESC LIMIT 1"
    )
    assert [variant.changes_result for variant in variants] == [True, False, False]
    assert live_shop.query(variants[0].sql)[0].rows == 2


def test_the_output_guards_work_in_postgres(live_shop):
    sql = "SELECT 1 AS a, 2 AS a, round(sum(total)::numeric / 8, 1) AS mean FROM orders"
    result, _ = live_shop.query(sql, columns=("mean",), widen=True)
    assert (result.columns, result.preview) == (("mean",), (("21.9",),))


def test_an_error_can_be_told_without_values(live_shop):
    with pytest.raises(DescribedError, match=CANARY) as caught:
        live_shop.query("SELECT card::int FROM customers")
    assert CANARY not in caught.value.without_values
    assert "invalid text representation" in caught.value.without_values
    with pytest.raises(DescribedError) as caught:
        live_shop.query("SELECT nmae FROM customers")
    assert caught.value.without_values.startswith('column "nmae" does not exist.\ncustomers has name')


def test_columns_that_are_not_granted_are_neither_shown_nor_read(shop_url):
    with PostgresWorkspace(shop_url, settings=DatabaseSettings(role="clerk")) as clerk:
        [table] = clerk.catalog().tables
        assert (table.rows, [column.name for column in table.columns]) == (3, ["id", "name"])
        with pytest.raises(DescribedError, match=r"^Restricted: customers\.card"):
            clerk.query("SELECT card FROM customers")


def test_profiling_reads_a_bounded_part_and_says_so(postgres, monkeypatch):
    for module in (dialect, profile):
        monkeypatch.setattr(module, "SCANNED_ROWS", 1000)
        monkeypatch.setattr(module, "PROFILED_ROWS", 100)
    monkeypatch.setattr(dialect.ServerDialect, "profiled_rows", 100)
    database = postgres.create(
        "CREATE VIEW endless AS WITH RECURSIVE t(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM t) "
        "SELECT n, CASE n WHEN 900 THEN 'Zanzibar' ELSE 'Oslo' END AS port FROM t;"
        "CREATE VIEW faulty AS SELECT ('x' || n)::int AS n FROM endless"
    )
    with PostgresWorkspace(postgres.url(database), settings=DatabaseSettings()) as opened:
        catalog = opened.catalog()
        assert (
            "endless has at least 1,000 rows. Its profile is from a sample of 100 of those."
            in catalog.notices
        )
        assert catalog.notices[-1].startswith("faulty was not profiled")
        assert "x1" not in catalog.notices[-1]
        assert catalog.tables[0].columns[0].high is None
        assert [match.value for match in opened.match_values("ships in zanzibar")] == ["Zanzibar"]


def test_a_column_with_many_values_is_sifted_in_the_server(live_shop, monkeypatch):
    monkeypatch.setattr("mas.data.discovery.value_search.READ_WHOLE", 0)
    assert [match.value for match in live_shop.match_values("orders from sao paulo")] == ["São Paulo"]


def test_a_program_works_on_what_its_queries_fetch(live_shop):
    def run(code):
        fetched = fetch(code, live_shop)
        return run_program(code, {}, fetched=fetched, seconds=60, keep=True, confined=not unavailable())[0]

    result = run("""
query = "SELECT total, '007' AS code, '' AS blank, NULL::int AS gap, ARRAY[1] AS list FROM orders"
rows = sql(query)
result = (rows.total.sum(), rows.code[0], rows.blank[0], rows.gap.count(), len(table("customers")))
""")
    assert result.preview == (
        ("175.1", "007", "", "0", str(live_shop.query("SELECT 1 FROM customers")[0].rows)),
    )
    assert set(result.sources) == {"orders", "customers"}
    with pytest.raises(QueryError, match="plain text"):
        run("result = sql('SELECT ' + str(1))")
    with pytest.raises(QueryError, match="read-only"):
        run("result = sql('DELETE FROM orders')")


def test_a_saved_table_is_folded_into_a_postgres_query(live_shop):
    saved = [SavedTable(name="everything", sql="SELECT * FROM orders")]
    sql, _ = live_shop.standalone("SELECT count(*) FROM everything", saved)
    assert live_shop.query(sql)[0].sources == ("orders",)
