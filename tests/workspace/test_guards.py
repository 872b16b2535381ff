import pytest


@pytest.mark.parametrize(
    ("sql", "ran"),
    [
        ("SELECT ROUND(avg(total), 2) AS a FROM orders", None),
        (
            "SELECT CAST(id AS REAL), id::NUMERIC FROM orders",
            "SELECT CAST(id AS DOUBLE), id::DOUBLE FROM orders",
        ),
        ("SELECT total::DECIMAL(9, 1) AS real FROM orders", None),
    ],
)
def test_a_lossy_cast_is_widened_and_rounding_is_left_as_written(shop, sql, ran):
    result, _ = shop.query(sql, widen=True)
    assert (result.code, bool(result.guards)) == (ran or sql, bool(ran))


def test_columns_that_nobody_asked_for_are_dropped_and_the_order_is_kept(shop):
    result, _ = shop.query(
        'SELECT id AS "Order Id", total FROM orders ORDER BY 2 DESC, 1', columns=("order_id",)
    )
    assert result.preview == (("13",), ("12",), ("10",), ("11",))
    assert result.guards == ("Dropped columns not asked for: total.",)


@pytest.mark.parametrize("expected", [("amount",), ("id",), ("total", "status")])
def test_no_column_is_dropped_unless_each_expected_one_is_found_once(shop, expected):
    result, _ = shop.query("SELECT id, customer_id AS id, total FROM orders", columns=expected)
    assert (len(result.columns), result.guards) == (3, ())
