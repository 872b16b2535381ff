import pytest

from mas.words import terms


@pytest.mark.parametrize(
    ("asked", "stored"),
    [
        ("shipped", "ship"),
        ("cancelled", "Cancel"),
        ("cities", "city"),
        ("statuses", "status"),
        ("skus", "SKU"),
    ],
)
def test_forms_of_one_word_have_one_term(asked, stored):
    assert terms(asked) == terms(stored) != []


def test_different_words_keep_different_terms():
    assert len(set(terms("ship shop cancel channel"))) == 4
