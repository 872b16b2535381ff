"""Tables with and without each kind of defect, in SQL that DuckDB and Postgres both take."""

ROWS = "generate_series(1, 240) AS g(i)"
AMOUNT = "(40 + (i * 37) % 53 + ((i * 11) % 100) / 100.0)"
SKEWED = "round(CAST(exp(1 + ((i * 37) % 61) / 24.0 + ((i * 13) % 47) / 22.0) AS DECIMAL(12, 4)), 2)"
TOWN = "CASE i % 3 WHEN 0 THEN 'Northfield' WHEN 1 THEN 'Easton' ELSE 'New York' END"
DAY = "(DATE '2023-01-01' + CAST(i AS INTEGER))"
KEY = "'K-00' || (i % 3)"


def sales(where="TRUE", **changes):
    columns = {"id": "i", "town": TOWN, "amount": AMOUNT, "sold": DAY, "shop": KEY} | changes
    return f"SELECT {', '.join(f'{v} AS {name}' for name, v in columns.items())} FROM {ROWS} WHERE {where}"


def some(odd, usual=AMOUNT, every=20):
    return f"CASE WHEN i % {every} = 0 THEN {odd} ELSE {usual} END"


TEXT = f"CAST(CAST({AMOUNT} AS DECIMAL(9, 2)) AS VARCHAR)"
RISING = "(round(CAST(exp(i / 25.0) AS DECIMAL(12, 4)), 3))"
WIDE = f"round({SKEWED} * {SKEWED} + i)"
TABLES = {
    "clean": sales(),
    "skewed": sales(amount=SKEWED),
    "rising": sales(amount=RISING),
    "coded": sales(amount=some(-999)),
    "nines": sales(amount=some(99999)),
    "zeros": sales(weight=some(0)),
    "blank": sales(amount=some("NULL", every=10)),
    "cents": sales(amount=some(f"{AMOUNT} * 100")),
    "thousands": sales(amount=some(f"{AMOUNT} / 1000", every=7)),
    "skewed_cents": sales(amount=some(f"{SKEWED} * 100", SKEWED)),
    "wide": sales(amount=WIDE),
    "wide_slip": sales(amount=f"{WIDE} * " + some(1000, 1, 9)),
    "estimates": sales(amount=f"CASE WHEN {WIDE} > 9999 THEN round({WIDE}, -2) ELSE round({WIDE}, -1) END"),
    "rising_slip": sales(amount=some(f"{RISING} * 10", RISING)),
    "degrees": sales(temp=some(f"{AMOUNT} / 4 * 1.8 + 32", f"{AMOUNT} / 4", 7)),
    "currencies": sales(price=AMOUNT, currency=some("'EUR'", "'USD'", 7)),
    "negative": sales(quantity=some("-3 - i % 7", "1 + i % 9")),
    "refunds": sales(amount=some(f"-{AMOUNT}"), kind=some("'refund'", "'sale'")),
    "aged": sales(age=some("150 + i / 60", "20 + i % 50", 60)),
    "twice": f"{sales()} UNION ALL {sales('i > 200')}",
    "renumbered": f"{sales()} UNION ALL {sales('i > 200', id='i + 1000')}",
    "alike": f"SELECT {TOWN} AS town, i % 4 AS stars FROM {ROWS}",
    "cased": sales(town=some(f"upper({TOWN})", TOWN, 7)),
    "mistyped": sales(town=some("'Northfeild'", TOWN)),
    "initials": sales(town=some("'NY'", TOWN)),
    "pets": sales(pet=some("'Mouse'", "'Moose'", 8), mass=some("1 + i % 3", "300 + i % 50", 8)),
    "grades": sales(grade="CASE i % 7 WHEN 0 THEN 'A-' WHEN 1 THEN 'A+' WHEN 2 THEN 'Type A' ELSE 'A' END"),
    "worded": sales(amount=some(f"'about ' || {TEXT}", TEXT, 10)),
    "shops": "SELECT 'K-00' || i AS shop, 'Owner ' || i AS owner FROM generate_series(0, 4) AS g(i)",
    "rekeyed": sales(shop=some("'k-' || (i % 3)", KEY, 7)),
    "orphans": sales(shop=some("'K-999'", KEY, 10)),
    "no_march": sales(f"EXTRACT(MONTH FROM {DAY}) <> 3"),
    "weekdays": sales(f"EXTRACT(DOW FROM {DAY}) BETWEEN 1 AND 5"),
    "undated": sales(sold=some("DATE '1900-01-01'", DAY)),
    "misdated": sales(sold=some("DATE '2203-05-01'", DAY, 120)),
    "unpaid": sales(amount=some(0, SKEWED, 10)),
    "closed": sales(amount=some(0, SKEWED, 10), buyers=some(0, "5 + i % 9", 10)),
    "totals": sales(units="2 + i % 5", total=some("17", f"{AMOUNT} * (2 + i % 5)")),
    "shipments": sales(ordered=DAY, shipped=some(f"{DAY} - 30", f"{DAY} + CAST(i % 5 AS INTEGER)")),
}
SCRIPT = "".join(f"CREATE TABLE {name} AS {rows};" for name, rows in TABLES.items())

MEAN, TOTAL = "SELECT avg(amount) FROM {}", "SELECT sum(amount) FROM {}"
IN_TOWN = "SELECT count(*) FROM {} WHERE town = 'Northfield'"
OF_OWNER = "SELECT count(*) FROM {} JOIN shops USING (shop) WHERE owner = 'Owner 1'"
BY_OWNER = "SELECT owner, sum(s.amount) FROM {} AS s JOIN shops ON shops.shop = s.shop GROUP BY owner"
SPRING = TOTAL + " WHERE sold BETWEEN '2023-02-01' AND '2023-05-31'"

MENDED = [
    ("cents", "unit", 12, TOTAL, "clean"),
    ("thousands", "unit", 34, TOTAL, "clean"),
    ("rising_slip", "unit", 12, TOTAL, "rising"),
    ("twice", "repeat", 40, TOTAL, "clean"),
    ("renumbered", "repeat", 40, TOTAL, "clean"),
    ("cased", "label", 11, IN_TOWN, "clean"),
    ("rekeyed", "join", 34, OF_OWNER, "clean"),
]
"""A table, its defect and the rows with it, a query, and the table whose answer mending must give."""
FOUND = [
    ("code", 12, MEAN.format("coded")),
    ("code", 12, "SELECT max(amount) FROM nines"),
    ("code", 12, "SELECT avg(weight) FROM zeros"),
    ("code", 12, "SELECT min(sold) FROM undated"),
    ("code", 12, "WITH t AS (SELECT amount AS a FROM coded) SELECT round(avg(a)) FROM t"),
    ("code", 24, MEAN.format("unpaid")),
    ("impossible", 2, "SELECT max(sold) FROM misdated"),
    ("missing", 24, TOTAL.format("blank")),
    ("unit", 34, "SELECT avg(temp) FROM degrees"),
    ("unit", 34, "SELECT sum(price) FROM currencies"),
    ("impossible", 12, "SELECT sum(quantity) FROM negative"),
    ("impossible", 4, "SELECT avg(age) FROM aged"),
    ("label", 12, IN_TOWN.format("mistyped")),
    ("label", 12, "SELECT town, count(*) FROM initials GROUP BY town"),
    ("cast", 24, "SELECT sum(CAST(amount AS DECIMAL(9, 2))) FROM worded WHERE amount NOT LIKE 'a%'"),
    ("join", 24, BY_OWNER.format("orphans")),
    ("join", 24, OF_OWNER.format("orphans")),
    ("gap", 31, SPRING.format("no_march")),
    ("gap", 240, TOTAL.format("clean") + " WHERE EXTRACT(YEAR FROM sold) = 2023"),
    ("contradiction", 12, "SELECT sum(total) FROM totals"),
    ("contradiction", 12, "SELECT avg(shipped - ordered) FROM shipments"),
]
QUIET = [
    *(sql.format("clean") for sql in (MEAN, TOTAL, IN_TOWN, OF_OWNER, BY_OWNER, SPRING)),
    *(TOTAL.format(table) for table in ("skewed", "wide", "estimates", "rising", "refunds", "weekdays")),
    MEAN.format("closed"),
    "SELECT count(*) FROM shipments WHERE shipped < ordered",
    "SELECT count(*) FROM shipments WHERE ordered >= DATE '2023-03-01'",
    "SELECT count(*) FROM alike WHERE stars = 3",
    "SELECT count(*) FROM pets WHERE pet = 'Moose'",
    "SELECT grade, count(*) FROM grades GROUP BY grade",
    # The defect is there, but does not bear on the answer.
    "SELECT max(amount) FROM coded",
    IN_TOWN.format("coded"),
    MEAN.format("blank"),
    "SELECT count(DISTINCT id) FROM twice",
    TOTAL.format("no_march") + " WHERE sold BETWEEN '2023-05-01' AND '2023-06-30'",
    # The query allows for it.
    MEAN.format("coded") + " WHERE amount > 0",
    "SELECT avg(nullif(amount, -999)) FROM coded",
    MEAN.format("cents") + " WHERE amount < 1000",
    "SELECT sum(CASE WHEN amount > 1000 THEN amount / 100 ELSE amount END) FROM cents",
    "SELECT count(*) FROM cased WHERE lower(town) = 'northfield'",
    "SELECT sum(price) FROM currencies WHERE currency = 'USD'",
    "SELECT sum(s.amount) FROM orphans AS s LEFT JOIN shops USING (shop)",
    "SELECT sum(coalesce(amount, 0)) FROM blank",
]
