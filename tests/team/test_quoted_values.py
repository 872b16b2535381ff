import pytest

from mas.agents.document.passages import best, paragraphs
from mas.agents.document.quoted_values import value_of


@pytest.mark.parametrize(
    ("quote", "given", "unit", "value"),
    [
        ("1,234.50", "", "", "1234.50"),
        ("$5 million", "", "USD (millions)", "5"),
        ("$2.5B", "", "$M", "2500"),
        ("£5m", "", "GBP", "5000000"),
        ("$500,000", "", "thousand USD", "500"),
        ("5 MW", "", "kW", "5000"),
        ("5 g/L", "", "mg/L", "5000"),
        ("300 km2", "", "square kilometers", "300"),
        ("12 beds", "", "", "12"),
        ("5个百分点", "", "%", "5"),
        ("5千瓦时", "", "kWh", "5"),
        ("两千米", "2000", "m", "2000"),
        ("–3 million", "", "", "-3000000"),
        ("零下5度", "", "", "-5"),
        ("(1,200)", "-1200", "", "-1200"),
        ("1.234", "1234", "", "1234"),
        ("007", "", "", "007"),
        ("-$3.5 million", "", "USD", "-3500000"),
        ("$2.5M", "", "USD", "2500000"),
        ("2.5 m", "", "cm", "250"),
        ("90 minutes", "", "hours", "1.5"),
        ("2 lbs", "", "g", "907.18474"),
        ("12%", "", "fraction", "0.12"),
        ("12%", "", "", "12"),
        ("1.2亿元", "", "万元", "12000"),
        ("35", "", "万元", "35"),
        ("5000元", "", "万元", "0.5"),
        ("3万5千", "", "", "35000"),
        ("１２０公里", "", "m", "120000"),
        ("forty-two", "42", "", "42"),
        ("two tonnes", "2", "kg", "2000"),
        ("1.234,5", "1234.5", "", "1234.5"),
    ],
)
def test_code_reads_the_number_and_converts_its_unit(quote, given, unit, value):
    assert value_of(quote, given, "number", unit) == value


@pytest.mark.parametrize(
    ("quote", "given", "kind", "unit"),
    [
        ("3 of 40", "7", "number", ""),
        ("12", "13", "number", ""),
        ("3万5", "", "number", ""),
        ("3 tons", "", "number", "kg"),
        ("500美元", "", "number", "元"),
        ("many", "", "number", ""),
        ("3 km", "", "number", "kg"),
        ("5 May 2021", "2021-05-06", "date", ""),
    ],
)
def test_a_value_that_the_quote_does_not_bear_out_is_refused(quote, given, kind, unit):
    with pytest.raises(ValueError, match=r"quote|cannot|does not say"):
        value_of(quote, given, kind, unit)


def test_dates_become_iso_and_text_stays_as_written():
    assert value_of("2021年5月6日", "2021-05-06", "date", "") == "2021-05-06"
    assert value_of("2021-05-06 10:30:00", "2021-05-06", "date", "") == "2021-05-06 10:30:00"
    assert value_of('"Dune"', "Arrakis", "text", "") == "Dune"
    assert value_of("she", "F", "category", "") == "F"


def test_paragraphs_are_bounded_and_keep_their_offsets():
    text = "# Title\nFirst line\nsecond line\n\n" + "A sentence. " * 1000
    found = paragraphs(text)
    assert all(text[p.start :].startswith(p.text) and len(p.text) <= 1800 for p in found)
    assert "".join(p.text for p in found[2:]) == "A sentence. " * 1000


@pytest.mark.parametrize(
    ("words", "source"), [("policies on late deliveries", "en"), ("逾期交货怎么处理", "zh")]
)
def test_search_ranks_the_passage_that_matters_first(words, source):
    texts = {
        "en": "Lunch is late.\n\nOur policy: a late delivery is refunded.",
        "zh": "午餐在十二点。\n\n逾期交货一律退款。",
    }
    assert [(s, p.number) for s, p in best(texts, words, 5, matching=True)] == [(source, 2)]
