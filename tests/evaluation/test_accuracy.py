import itertools
import json
import random
from collections import Counter

import pytest

from mas.errors import DataError
from mas.evaluation import accuracy
from mas.evaluation.accuracy import mismatch
from mas.evaluation.configs import Rule, TaskConfig, infer_config, read_config
from mas.evaluation.tables import AnswerTable

TEXT, DATE, DATETIME, BOOLEAN = (Rule(type=name) for name in ("text", "date", "datetime", "boolean"))


def number(mode="decimal_places", digits=2, **options):
    return Rule(type="number", comparison={"mode": mode, "digits": digits}, **options)


def table(rows):
    return AnswerTable(("",) * len(rows[0]), tuple(zip(*(map(str, row) for row in rows), strict=True)))


def why(gold, prediction, rules=None, ordered=False):
    config = TaskConfig(columns=rules or [TEXT] * len(gold[0]), order_sensitive=ordered)
    return mismatch(table(gold), table(prediction), config)


def rings(*sizes):
    """A row for each edge of a ring: every row and every column holds two ones."""
    edges, start = [], 0
    for size in sizes:
        edges += [(start + step, start + (step + 1) % size) for step in range(size)]
        start += size
    return [[int(column in edge) for column in range(start)] for edge in edges]


def shuffled(rows, chance):
    order = chance.sample(range(len(rows[0])), len(rows[0]))
    return [[row[index] for index in order] for row in chance.sample(rows, len(rows))]


@pytest.mark.parametrize(
    ("rule", "gold", "cell", "passes"),
    [
        (TEXT, "é\nx", " e\u0301\r\nx ", True),
        (TEXT, "", "null", False),
        (TEXT, "1", "1.0", False),
        (number(), "", "NaN", True),
        (number(), "2.68", "2.675", True),
        (number(), "1234.5", "1,234.50", True),
        (number(), "1234.5", "12,34.5", False),
        (number(), "12", "12%", False),
        (number(allow_percent_sign=True, unit="percentage_points"), "12", "12 %", True),
        (number(allow_percent_sign=True, unit="fraction"), "0.12", "12%", True),
        (number(allow_percent_sign=True, unit="fraction"), "0.12", "12", False),
        (number("integer"), "3", "3.0", True),
        (number("integer"), "3", "3.1", False),
        (number("significant_digits", 3), "12350", "12449", True),
        (number("significant_digits", 3), "0.001234", "0.001235", False),
        (DATE, "2024-03-01", "2024-03-01 00:00:00", True),
        (DATE, "2024-03-01", "2024-03-01 00:00:01", False),
        (DATETIME, "2024-03-01T00:00:00Z", "2024-03-01 08:00:00+08:00", True),
        (DATETIME, "2024-03-01T00:00:00Z", "2024-03-01 00:00:00", False),
        (BOOLEAN, "TRUE", "是", True),
        (BOOLEAN, "0", "y", False),
    ],
)
def test_cells_are_compared_by_their_column_rule(rule, gold, cell, passes):
    assert (why([[gold]], [[cell]], [rule]) is None) == passes


def test_rows_must_stay_together():
    assert why(["a1", "b2"], ["2b", "1a"]) is None
    assert why(["a1", "b2"], ["a2", "b1"]) == "values differ"


def test_an_extra_column_or_row_fails():
    assert why(["a"], ["ab"]) == "2 column(s), expected 1"
    assert why(["a"], ["a", "a"]) == "2 row(s), expected 1"


def test_row_order_counts_only_when_the_config_says_so():
    assert why(["a1", "b2"], ["1a", "2b"], ordered=True) is None
    assert why(["a1", "b2"], ["b2", "a1"], ordered=True) == "rows are in another order"


def test_one_predicted_column_cannot_serve_two_rules():
    assert why([["1", "1"]], [["1", "1.0"]], [number(), TEXT]) is None
    assert why([["1", "1"]], [["1", "x"]], [number(), TEXT]) == "values differ"


def test_the_search_agrees_with_trying_every_mapping():
    chance, outcomes = random.Random(1), Counter()
    for _ in range(400):
        rules = chance.choices([TEXT, number(), BOOLEAN], k=4)
        gold = [chance.choices("01", k=4) for _ in range(4)]
        prediction = shuffled(gold, chance)
        above, below = chance.sample(prediction, 2)
        above[0], below[0] = below[0], above[0]
        expected = any(
            Counter(tuple(row[index] for index in order) for row in prediction) == Counter(map(tuple, gold))
            for order in itertools.permutations(range(4))
        )
        assert (why(gold, prediction, rules) is None) == expected
        outcomes[expected] += 1
    assert min(outcomes[True], outcomes[False]) > 50


def test_wide_tables_of_lookalike_columns_are_decided():
    assert why(rings(40), shuffled(rings(40), random.Random(1))) is None
    assert why(rings(40), rings(20, 20)) == "values differ"
    assert why([[0] * 2000], [[0] * 2000]) is None


def test_a_hopeless_search_ends_and_says_so(monkeypatch):
    monkeypatch.setattr(accuracy, "SEARCH_CELLS", 0)
    assert "too alike" in why(rings(3, 3, 3, 3, 3, 3), rings(3, 3, 3, 3, 6))


@pytest.mark.parametrize(
    ("gold", "cell", "passes"),
    [
        ("3", "3.001", True),
        ("0.0004", "0", False),
        ("0.0004", "0.00041", True),
        ("02134", "2134", False),
        ("True", "1", True),
        ("2024-03-01", "2024-03-01 00:00:00", True),
        ("2024-03-01 10:00:00", "2024-03-01T10:00:00", True),
        ("None", "", False),
    ],
)
def test_without_a_config_the_gold_values_decide_the_rule(gold, cell, passes):
    assert (why([[gold]], [[cell]], infer_config(table([[gold]])).columns) is None) == passes


def test_config_columns_are_placed_by_their_gold_index(tmp_path):
    path = tmp_path / "task_1.json"
    columns = [{"gold_index": 1, "type": "date"}, {"gold_index": 0, "type": "text"}]
    path.write_text(json.dumps({"columns": columns}), encoding="utf-8-sig")
    assert read_config(path).columns == (TEXT, DATE)


@pytest.mark.parametrize(
    ("column", "cause"),
    [
        ({"gold_index": 0, "type": "number"}, "needs a comparison"),
        ({"gold_index": 0, "type": "number", "comparison": {"mode": "decimal_places"}}, "needs digits"),
        ({"gold_index": 0, "type": "money"}, "columns.0.type"),
        ({"gold_index": 1, "type": "text"}, "gold_index"),
    ],
)
def test_a_bad_config_names_its_fault(tmp_path, column, cause):
    path = tmp_path / "task_1.json"
    path.write_text(json.dumps({"columns": [column]}))
    with pytest.raises(DataError, match=cause):
        read_config(path)
