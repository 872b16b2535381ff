import pytest

from mas.messages.figures import BadReference, Figure, escaped, filled, resolve

TABLE = (
    ("shop", "year", "sum(total)", "change"),
    ("VARCHAR", "BIGINT", "DOUBLE", "DOUBLE"),
    (("007 {shop}", "2024", "1234567.891", "-0.12345"), (None, "2025", "153.33333333333334", "0.5")),
)


def test_references_are_filled_in_from_their_cells():
    prose = (
        "{shop} sold {sum(total)} in {year}, {change:abs%} less; {shop@2} sold {sum(total)@2} ({change@2:%})"
    )
    assert filled(prose, *TABLE) == "007 {shop} sold 1,234,568 in 2024, 12.3% less; none sold 153.3 (50%)"


def test_a_figure_knows_its_cell_and_escaped_text_stays_text():
    assert resolve(escaped("{year}") + "{year@2}", *TABLE) == ["{", "year", "}", Figure("2025", 1, 1)]


@pytest.mark.parametrize("prose", ["{profit}", "{year@3}", "{year@0}"])
def test_a_reference_to_no_cell_is_refused(prose):
    with pytest.raises(BadReference):
        resolve(prose, *TABLE)


@pytest.mark.parametrize(
    ("cell", "text"),
    [("285.7", "$286"), ("12.5", "$12.50"), ("-1500", "-$1,500"), ("0.0123", "$0.0123"), (None, "$none")],
)
def test_a_figure_after_a_currency_sign_is_written_as_money(cell, text):
    assert filled("It is ${x}.", ["x"], ["DOUBLE"], [(cell,)]) == f"It is {text}."


@pytest.mark.parametrize(
    ("column", "cell", "text"),
    [
        ("rows", "2024", "2,024"),
        ("orders", "1168", "1,168"),
        ("order_id", "10001", "10001"),
        ("opened", "2024", "2024"),
        ("paid", "10001", "10,001"),
    ],
)
def test_a_count_has_separators_and_an_identifier_has_none(column, cell, text):
    assert filled(f"{{{column}}}", [column], ["BIGINT"], [(cell,)]) == text
