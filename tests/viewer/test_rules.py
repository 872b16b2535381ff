"""Which rules stand beside a query, when no plan has cited any."""

import pytest

from mas.traces.viewer.rules import Overlap, overlap

COLUMNS = ["status", "age_days", "amount", "cost"]
OVERDUE = "Overdue: its status is 'open' and age_days is greater than 45."


@pytest.mark.parametrize(
    ("rule", "code", "expected"),
    [
        (OVERDUE, "status = 'open' AND age_days > 45.0", (["status", "age_days", "'open'", "45"], [], True)),
        (
            OVERDUE,
            "status = 'open' AND age_days > 30 -- not 45",
            (["status", "age_days", "'open'"], ["45"], False),
        ),
        ("Revenue counts paid orders only.", "state = 'paid'", (["'paid'"], [], True)),
        ("Margin is amount less cost.", 'sum("amount" - "cost")', (["amount", "cost"], [], True)),
        ("A large amount is over 10,000.", "amount IN (10000,20000)", (["amount", "10,000"], [], True)),
        ("A write-off is under 100 euros.", "100 * count(*)", (["100"], [], False)),
        ("The year's end isn't fixed.", "SELECT 1", ([], [], False)),
    ],
)
def test_a_rule_is_tied_to_code_by_its_columns_and_values_and_not_by_a_lone_number(rule, code, expected):
    assert overlap(rule, code, COLUMNS) == Overlap(*expected)
