import pytest

from mas.data.discovery import value_search

PLACES = """
CREATE TABLE places AS FROM (VALUES
    ('São Paulo', 'Thai', 'US'), ('New York', 'Thai, Vegan', 'IN'), ('York', 'Average', 'A'),
    ('Łódź', 'Bakery', 'NO'), ('Москва', 'C++', 'IT'), ('北京', 'C', 'Ina'), ('臺灣銀行', '女', '2024'),
    ('山西', '是', '7'), ('Philadelphia', 'Lake Ontario', 'Room 101'),
    ('中国石油天然气集团', 'Model 3.5', 'x'),
    ('United Kingdom', 'O''Brien & Sons', 'Courts'), ('Salt Lake City', 'places', '')) t(name, kind, code)
"""


@pytest.fixture(scope="module")
def places(lasting_workspace):
    return lasting_workspace(PLACES)


def named(workspace, question):
    return [(match.value, match.exact) for match in workspace.match_values(question)]


@pytest.mark.parametrize(
    ("question", "value", "exact"),
    [
        ("Sales in sao paulo?", "São Paulo", True),
        ("Sales in ＬＯＤＺ?", "Łódź", True),
        ("Sales in Moskva?", "Москва", True),
        ("Sales in Beijing?", "北京", True),
        ("北京的销售额是多少？", "北京", True),
        ("台湾银行有几个？", "臺灣銀行", True),
        ("有多少女员工", "女", True),
        ("Who teaches C++?", "C++", True),
        ("What did o'brien & sons sell?", "O'Brien & Sons", True),
        ("Sales in the US?", "US", True),
        ("Who got an A in 7 subjects?", "A", True),
        ("Sales in New York?", "New York", True),
        ("Sales in philedelphia?", "Philadelphia", False),
        ("How deep is Ontario?", "Lake Ontario", False),
        ("中国石油的利润", "中国石油天然气集团", False),
        ("Sales in the UK?", "United Kingdom", False),
        ("Sales in the United States?", "US", False),
        ("How many bakeries?", "Bakery", False),
    ],
)
def test_words_name_their_value_and_no_other(places, question, value, exact):
    assert named(places, question) == [(value, exact)]


@pytest.mark.parametrize(
    "question",
    [
        "What is the average, if it is in a list with no gaps? Tell us.",
        "A count of the top 7",
        "陕西是多少",
        "",
        "'; DROP TABLE t; -- \0 \\ ( [ \ud800",
    ],
)
def test_ordinary_words_and_homophones_name_nothing(places, question):
    assert named(places, question) == []


def test_a_different_number_is_no_slip_of_spelling(places):
    assert ("Room 101", True) in named(places, "Who is in room 101?")
    assert named(places, "Who is in room 102?") == []


def test_exact_matches_come_before_the_same_columns_longer_values(places):
    assert named(places, "Which serve Thai food?") == [("Thai", True), ("Thai, Vegan", False)]


def test_a_match_says_where_it_is_and_which_words_name_it(shop):
    [match] = shop.match_values("What did chloe martin buy?")
    assert (match.phrase, match.table, match.column) == ("chloe martin", "customers", "name")


def test_rare_values_are_found_in_a_column_too_large_to_read_whole(open_workspace, monkeypatch):
    monkeypatch.setattr(value_search, "READ_WHOLE", 100)
    people = open_workspace(
        "CREATE TABLE people AS SELECT 'Zoe Number ' || range AS name FROM range(25000) "
        "UNION ALL VALUES ('Zoë Quist'), ('Bartholomew'), ('張偉')"
    )
    found = named(people, "Compare Zoe Quist, Bartholemew and 张伟")
    assert sorted(found) == [("Bartholomew", False), ("Zoë Quist", True), ("張偉", True)]


def test_a_value_in_many_columns_crowds_out_no_other(open_workspace):
    columns = ", ".join(f"'Copenhagen' AS c{i}" for i in range(40))
    found = named(
        open_workspace(f"CREATE TABLE t AS SELECT {columns}, 'Oslo' AS z"), "In Copenhagen or Oslo?"
    )
    assert found == [("Copenhagen", True)] * 8 + [("Oslo", True)]
