import pytest

from mas.evaluation.column_score import match_columns, normalise
from mas.evaluation.tables import AnswerTable


def table(*columns):
    return AnswerTable(("",) * len(columns), tuple(tuple(column.split("|")) for column in columns))


def score(gold, prediction, penalty=0.1):
    return match_columns(gold, prediction).score(penalty)


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        *((null, "") for null in (" ", "NULL", "None", "nan", "NaT", "<NA>")),
        ("2.675", "2.68"),
        ("-2.675", "-2.68"),
        ("9.999", "10.00"),
        ("-0.001", "0.00"),
        ("4.2e3", "4200.00"),
        ("1" * 40, "1" * 40 + ".00"),
        ("1e999999999", "1e999999999"),
        ("2024-3-1", "2024-03-01"),
        ("2024-13-1", "2024-13-1"),
        ("2024-03-01 08:00:00+08:00", "2024-03-01T00:00:00Z"),
        ("2024-03-01 08:00", "2024-03-01T08:00:00"),
        (" East Asia\r\n", "East Asia"),
    ],
)
def test_cells_are_normalised_by_the_contest_rules(cell, expected):
    assert normalise(cell) == expected


def test_row_and_column_order_are_ignored():
    assert score(table("a|b", "1|2"), table("1.0|2.001", "b|a")) == 1


def test_case_and_duplicates_count():
    assert score(table("a|b"), table("A|b")) == 0
    assert score(table("a|a|b"), table("a|b|b")) == 0
    assert score(table("a|a|b"), table("a|b")) == 0


def test_extra_columns_cost_their_share_of_the_penalty():
    gold, prediction = table("1", "2"), table("1", "7", "8", "9")
    assert score(gold, prediction) == pytest.approx(0.5 - 0.1 * 3 / 4)
    assert score(gold, prediction, penalty=1) == 0


def test_a_column_matches_only_once():
    assert score(table("1", "1"), table("1")) == 0.5
    assert score(table("1"), table("1", "1")) == pytest.approx(0.95)


def test_a_name_may_be_one_column_or_two():
    parts, whole = table("Lee|van Dam|", "Ann|Bo|Cher"), table("Cher|Bo van Dam|Ann Lee")
    assert score(parts, whole) == score(whole, parts) == 1


def test_name_parts_must_belong_to_the_same_row():
    assert score(table("Ann Lee|Bo Dam"), table("Ann|Bo", "Dam|Lee")) == 0


def test_columns_with_digits_are_not_names():
    assert score(table("Flat 4b"), table("Flat", "4b")) == 0
