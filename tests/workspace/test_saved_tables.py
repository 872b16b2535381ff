import pytest

from mas.errors import QueryError
from mas.messages.data import SavedTable

SHIPPED = ("shipped", "FROM orders WHERE status = 'shipped' -- not cancelled")
LARGE = ("large", "FROM shipped WHERE total > 50")


def run(shop, steps, sql):
    saved = {}
    for name, code in steps:
        whole, _ = shop.standalone(code, tuple(saved.values()), name)
        saved[name] = SavedTable(name=name, sql=shop.query(whole)[0].code)
    return shop.query(shop.standalone(sql, tuple(saved.values()))[0], mend=True)[0]


@pytest.mark.parametrize(
    ("steps", "sql", "answer"),
    [
        ([SHIPPED], "select count(*) from SHIPPED;", "3"),
        ([SHIPPED], "WITH a(n) AS (SELECT count(*) FROM shipped) FROM a", "3"),
        ([SHIPPED], "WITH RECURSIVE a AS (SELECT count(*) FROM shipped) FROM a", "3"),
        ([SHIPPED], "WITH shipped AS (SELECT 7) FROM shipped", "7"),
        ([SHIPPED], "(SELECT max(id) FROM shipped) UNION (SELECT 13)", "13"),
        ([SHIPPED], "SELECT TOP 1 id FROM shipped ORDER BY id", "10"),
        ([SHIPPED], "DESCRIBE shipped", "id"),
        ([SHIPPED, LARGE], "SELECT count(*) FROM large, shipped", "3"),
        ([SHIPPED, LARGE], "WITH shipped AS (SELECT 7) SELECT count(*) FROM large, shipped", "1"),
        ([SHIPPED, ("shipped", LARGE[1])], "SELECT count(*) FROM shipped", "1"),
        ([SHIPPED, LARGE, ("shipped", "SELECT 1")], "SELECT count(*) FROM large, shipped", "1"),
        (
            [SHIPPED, ("one", "WITH orders AS (FROM shipped LIMIT 1) FROM orders")],
            "SELECT count(*) FROM one, orders",
            "4",
        ),
    ],
)
def test_a_saved_table_reads_as_the_rows_that_it_had_when_it_was_saved(shop, steps, sql, answer):
    assert run(shop, steps, sql).preview[0][0] == answer


def test_the_code_holds_each_step_once_and_none_that_it_does_not_need(shop):
    result = run(shop, [SHIPPED, ("people", "FROM customers"), LARGE], "FROM large, shipped")
    assert (result.code.count("WITH"), result.code.count("shipped AS")) == (1, 1)
    assert result.sources == ("orders",)


@pytest.mark.parametrize(
    "name", ["orders", "two words", "select", "result", "class", "x AS (SELECT 1), y", ""]
)
def test_a_name_that_is_taken_or_not_plain_is_refused(shop, name):
    with pytest.raises(QueryError, match="name"):
        shop.standalone("SELECT 1", (), name)
