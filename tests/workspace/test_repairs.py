import pytest

from mas.errors import QueryError

JOINED = "FROM orders o JOIN customers c ON c.id = o.customer_id"


def failure(workspace, sql, **options):
    with pytest.raises(QueryError) as caught:
        workspace.query(sql, **options)
    return str(caught.value)


@pytest.mark.parametrize(
    ("wrong", "advice", "right"),
    [
        (f"SELECT o.name {JOINED}", "write c.name", f"SELECT c.name {JOINED}"),
        (f"SELECT orders.total {JOINED}", "write o.total", f"SELECT o.total {JOINED}"),
        ("SELECT customer_name FROM customers", "customers.name", "SELECT name FROM customers"),
        ("SELECT unit_price FROM readings", '"Unit Price"', 'SELECT "Unit Price" FROM readings'),
        ("SELECT customer.id FROM customer", "The table is customers", "SELECT id FROM customers"),
        ("SELECT id FROM 'csv/orders.csv'", "The table is orders", "SELECT id FROM orders"),
        (
            "SELECT id, city FROM orders",
            "JOIN customers ON orders.customer_id",
            f"SELECT o.id, city {JOINED}",
        ),
        (
            "SELECT title FROM orders o WHERE id = 12",
            "JOIN order_items ON o.id = order_items.order_id JOIN products",
            "SELECT 'Paper Filters'",
        ),
        (
            "SELECT name FROM customers c JOIN orders o ON c.customer_id = o.customer_id",
            "ON c.id = o.customer_id",
            f"SELECT name {JOINED}",
        ),
        ("SELECT name FROM customers JOIN orders", "ON customers.id", f"SELECT name {JOINED}"),
        ("SELECT name FROM customer JOIN orders", "The table is", f"SELECT name {JOINED}"),
        ("SELECT id FROM orders a JOIN orders b ON a.id = b.id", "a.id", "SELECT id FROM orders"),
        (
            "SELECT city, count(*) FROM customers",
            "Add city",
            "SELECT city, count(*) FROM customers GROUP BY 1",
        ),
        ("SELECT id, max(total) FROM orders", "ARG_MAX(id, total)", "SELECT 13, 100"),
        ('SELECT id FROM customers WHERE city = "Lyon"', "'Lyon'", "SELECT 3"),
        ("SELECT sum(level) FROM readings", "TRY_CAST(level AS DOUBLE)", "SELECT 15"),
        ("SELECT season FROM readings WHERE level > 5", "is text", "SELECT 2020"),
        ("SELECT year(taken) FROM readings WHERE level = '12'", "TIMESTAMP", "SELECT 2024"),
        ("SELECT level FROM readings WHERE year(season) = 2020", "not a date", "SELECT 12"),
        ("SELECT id FROM orders WHERE placed LIKE '2024-01%'", "is DATE", "SELECT 10"),
        ("SELECT id FROM customers WHERE joined = 2021", "YEAR(joined)", "SELECT 1"),
        ("SELECT id FROM orders WHERE placed = '2024-03'", "'%Y-%m'", "SELECT 13"),
        ("SELECT id FROM customers WHERE strftime('%Y', joined) > 2022", "is text", "SELECT 4"),
        ("SELECT avg(total > 30) FROM orders", "AS INT", "SELECT 0.5"),
        ("SELECT julianday('2024-03-01') - julianday('2024-02-01')", "epoch", "SELECT 29"),
        ("SELECT iif(1 > 2, 'a', iif(true, 'b', 'c'))", "if(", "SELECT 'b'"),
        ("SELECT date('2024-01-31', 'start of month', '+1 day')", "INTERVAL", "SELECT DATE '2024-01-02'"),
        ("SELECT strftime('%Y', '2020-05-06')", "TIMESTAMP", "SELECT '2020'"),
        ("SELECT datediff('2024-01-03', '2024-01-01')", "date_diff", "SELECT 2"),
        ("SELECT count(DISTINCT status, total) FROM orders", "(status, total)", "SELECT 3"),
        ("SELECT TOP 1 `id` FROM orders ORDER BY id DESC", "double quotes", "SELECT 13"),
        ("SELECT [Unit Price] FROM readings LIMIT 1, 1", "double quotes", "SELECT '5'"),
    ],
)
def test_a_failure_says_its_fix_and_mending_applies_it(shop, wrong, advice, right):
    assert advice in failure(shop, wrong).splitlines()[1]
    result, _ = shop.query(wrong, mend=True)
    assert result.signature == shop.query(right)[0].signature == shop.query(result.code)[0].signature
    assert advice in result.guards[0]


@pytest.mark.parametrize(
    ("wrong", "advice"),
    [
        ("SELECT nmae FROM customers", "customers has name,"),
        ("SELECT quantty FROM orders", "order_items.quantity needs JOIN order_items"),
        (f"SELECT x.id {JOINED}", "o.id or c.id"),
        (f"SELECT id {JOINED}", "'o.id' or 'c.id'"),
        ("SELECT level FROM orders", "readings.level: not among"),
        ("SELECT 1 FROM products p JOIN orders o ON p.order_id = o.id", "JOIN order_items ON o.id"),
        ("FROM city", "It is a column: customers.city"),
        ('SELECT sum("Unit Price") FROM readings', "text such as '1,200'"),
        ("FROM orders WHERE customer_id = 'ana souza'", "customers.name has 'Ana Souza'"),
        ("FROM orders WHERE total = max(total)", "HAVING"),
    ],
)
def test_a_fix_that_needs_a_choice_is_reported_and_never_guessed(shop, wrong, advice):
    assert advice in failure(shop, wrong, mend=True)


def test_of_two_ways_to_join_neither_is_taken(open_workspace):
    flights = open_workspace(
        "CREATE TABLE airports AS FROM (VALUES (1, 'Oslo'), (2, 'Rome')) t(id, town);"
        "CREATE TABLE flights AS FROM (VALUES (1, 2), (1, 1)) t(from_airport_id, to_airport_id)"
    )
    said = failure(flights, "SELECT town FROM flights", mend=True)
    assert "from_airport_id" in said
    assert "to_airport_id" in said


@pytest.mark.parametrize(
    ("condition", "rows"),
    [
        ("city = 'sao paulo'", 1),
        ("lower(city) IN ('LAGOS', 'lyon')", 3),
        ("city <> 'lagos'", 2),
        ("name = 'Ana Sousa'", 0),
        ("city = 'Lyons'", 0),
    ],
)
def test_only_a_literal_that_can_mean_one_value_is_respelt(shop, condition, rows):
    result, _ = shop.query(f"FROM customers WHERE {condition}", mend=True)
    assert (result.rows, bool(result.guards)) == (rows, bool(rows))


@pytest.mark.parametrize(
    ("sql", "said"),
    [
        (
            "FROM customers WHERE city = 'sao paolo'",
            "customers.city matches 'sao paolo'. Nearest: 'São Paulo'",
        ),
        ("SELECT count(*) FROM customers WHERE name = 'Lagos'", "But customers.city has 'Lagos'"),
        ("FROM orders WHERE id > 0 AND total > 999", "`total > 999`. orders.total runs from 20.0 to 100.0"),
        ("FROM customers WHERE city = 'Lyon' AND credit > 200", "with `city = 'Lyon'` passes `credit > 200`"),
        ("WITH a AS (FROM orders WHERE id < 0), b AS (FROM a) SELECT sum(id) FROM b", "passes `id < 0`"),
        ("FROM orders o JOIN customers c ON o.id = c.id", "Known: orders.customer_id = customers.id"),
        ("SELECT city FROM customers GROUP BY 1 HAVING count(*) > 5", "HAVING COUNT(*) > 5"),
        ("FROM orders WHERE total NOT IN (SELECT credit FROM customers)", "holds a NULL"),
        ("SELECT id FROM orders INTERSECT SELECT id FROM customers", "INTERSECT leaves no row"),
    ],
)
def test_an_empty_result_says_what_emptied_it(shop, sql, said):
    assert said in shop.query(sql)[0].remarks


@pytest.mark.parametrize(
    ("sql", "said", "meant"),
    [
        ("SELECT count(*) FROM customers WHERE name LIKE '%a%s%' OR id = 2", "ILIKE", "2"),
        ("SELECT CAST(100 AS REAL) / 3", "DOUBLE", "33.333333333333336"),
        ("SELECT CAST(20 / 3 AS INTEGER)", "trunc", "6"),
        ("SELECT max(total, 50) FROM orders WHERE id = 10", "greatest", "50.0"),
        ("SELECT total / (id - 10) FROM orders WHERE id = 10", "NULLIF", None),
        ("SELECT id FROM customers WHERE credit = NULL", "IS NULL", "4"),
        ("SELECT level FROM readings WHERE logged = '2024-01-31'", "midnight", "12"),
        ("SELECT count(*) FROM readings WHERE logged IN (DATE '2024-01-10', '2024-02-01')", "midnight", "2"),
    ],
)
def test_a_habit_that_runs_silently_wrong_is_remarked_on_or_mended(shop, sql, said, meant):
    assert said in shop.query(sql)[0].remarks
    assert shop.query(sql, mend=True)[0].preview == ((meant,),)


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT id FROM orders WHERE status LIKE 'ship%' OR status = 'lost'",
        "SELECT CAST(total AS REAL) / 2, CAST(id / 1 AS INT) FROM orders",
        "SELECT min(id) - 10 FROM orders WHERE total > 1",
        "SELECT level FROM readings WHERE logged = '2024-01-31 09:00' OR taken = '2023-01-02'",
    ],
)
def test_a_query_that_is_none_the_worse_gets_no_remark_and_no_repair(shop, sql):
    result, _ = shop.query(sql, mend=True)
    assert (result.code, result.guards, result.remarks) == (sql, (), "")
