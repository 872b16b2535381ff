import pytest

from mas.memory.corrections.requests import request_in
from mas.memory.corrections.usage import never_tested, uses
from mas.memory.corrections.wording import contradict
from mas.messages.corrections import Correction

PAID = "revenue only counts paid orders"


@pytest.mark.parametrize(
    ("message", "rule", "question"),
    [
        (f"{PAID}. Remember that from now on", f"{PAID}.", ""),
        (f"{PAID}, please remember that.", PAID, ""),
        (f"{PAID} - remember this!", PAID, ""),
        (f"Remember that {PAID}", PAID, ""),
        (f"Please remember: {PAID}", PAID, ""),
        (f"remember {PAID}", PAID, ""),
        (f"Remember this from now on: {PAID}", PAID, ""),
        (f"Can you remember that {PAID}?", PAID, ""),
        (f"From now on, {PAID}. What is the revenue?", f"{PAID}.", "What is the revenue?"),
        (f"What is it? {PAID}. Keep that in mind.", f"{PAID}.", "What is it?"),
        (f"{PAID} from now on", PAID, ""),
        (f"Total {PAID}. Remember that.", f"Total {PAID}.", ""),
        ("From now on count only paid orders", "count only paid orders", ""),
        ("Count only paid orders. Remember that.", "Count only paid orders.", ""),
        ("When I say sales, I mean net sales. Remember that.", "When I say sales, I mean net sales.", ""),
        (f"Remember that {PAID}. Open ones are out.", f"{PAID}. Open ones are out.", ""),
        ("记住：收入只算已付款的订单。", "收入只算已付款的订单。", ""),
        ("Remember that.", "", ""),
        (f"Remember that {PAID}\nWhat is the revenue?", PAID, "What is the revenue?"),
        ("From now on use EUR; what is the revenue?", "use EUR", "what is the revenue?"),
        (f"Remember that {PAID}. Top 5 customers.", f"{PAID}.", "Top 5 customers."),
        (f"Revenue by month. Remember that {PAID}.", f"{PAID}.", "Revenue by month."),
        (
            f"Remember that {PAID}. Shipping is billed per order.",
            f"{PAID}. Shipping is billed per order.",
            "",
        ),
        ("Remember the year starts in April", "the year starts in April", ""),
    ],
)
def test_a_rule_is_cut_from_the_message_word_for_word(message, rule, question):
    assert request_in(message) == (rule, question)


@pytest.mark.parametrize(
    "message",
    [
        "Do you remember that query?",
        "What is the revenue? Remember to leave out March.",
        "Which deliveries are due from now on?",
        "Deliveries due from now on",
        "List the notes that say remember this",
        'Which notes say "Thanks. Remember that we pay late."',
        "From now on, how many orders are due?",
        "What is the revenue? Don't forget the refunds.",
        "Going forward, in the North, which shop is due first?",
        "Remember when sales peaked?",
        "In future quarters, list the planned orders",
        "Going forward, forecast the revenue",
        "Next time slot for each room",
    ],
)
def test_a_question_is_not_taken_for_a_rule(message):
    assert request_in(message) is None


@pytest.mark.parametrize(
    ("old", "new", "clash"),
    [
        (PAID, "Revenue counts all orders", True),
        (PAID, "Revenue counts paid and open orders", True),
        (PAID, "Revenue only counts shipped orders", True),
        (PAID, "Revenue includes refunded orders", True),
        ("Revenue includes tax", "Revenue excludes tax", True),
        ("The fiscal year starts in April", "Fiscal year begins in July", True),
        ("A large order is over 100", "Large orders are over 500", True),
        ("Always exclude test accounts", "Include test accounts", True),
        ("Round to 2 decimals", "Round to 1 decimal", True),
        ("Amounts are in euros", "Amounts are in cents", True),
        (PAID, "Revenue is in euros", False),
        (PAID, "Revenue excludes tax", False),
        ("Revenue excludes tax", "Revenue excludes shipping", False),
        ("Amount is the total in euros, tax included", "Amounts include tax", False),
        (PAID, "Backlog only counts open orders", False),
        ("Exclude test accounts", "Exclude staff accounts", False),
    ],
)
def test_rules_contradict_when_they_say_different_things_of_one_matter(old, new, clash):
    assert (
        contradict(Correction(kind="rule", text=old), Correction(kind="rule", text=new), ["orders"]) == clash
    )


@pytest.mark.parametrize(
    ("text", "column", "question", "lacking"),
    [
        (PAID, "state", "Total revenue by month?", [("state",)]),
        (PAID, "state", "How many orders?", []),
        ("Revenue includes open orders", "state", "The revenue?", [()]),
        ("When I say sales, I mean the amount", "amount", "Sales by month?", [()]),
        ("The north is our home market", "region", "Sales in the home market?", [("region",)]),
        ("Always leave out test accounts", "account", "The mean basket?", [("account",)]),
        ("Report orders by region", "region", "How many orders?", []),
    ],
)
def test_a_rule_applies_where_its_words_say_and_its_columns_are_looked_for(text, column, question, lacking):
    rule = Correction(kind="rule", text=text, columns=(f"orders.{column}",))
    assert [
        use.lacking for use in uses([rule], question, "SELECT sum(amount) FROM orders", ["orders"])
    ] == lacking


@pytest.mark.parametrize(
    ("sql", "untested"),
    [
        ("SELECT region, sum(amount) FROM orders GROUP BY 1", ("region",)),
        ("SELECT region, sum(amount) FROM orders WHERE amount > 0 GROUP BY region", ("region",)),
        ("SELECT region, sum(amount) FROM orders WHERE region <> 'Test' GROUP BY 1", ()),
        ("SELECT region, sum(amount) FROM orders GROUP BY 1 HAVING region <> 'Test'", ()),
        ("SELECT sum(CASE region WHEN 'Test' THEN 0 ELSE amount END) FROM orders", ()),
        ("SELECT count_if(region <> 'Test') FROM orders", ()),
    ],
)
def test_a_rule_that_leaves_rows_out_is_not_kept_by_merely_showing_its_column(sql, untested):
    rule = Correction(kind="rule", text="Leave out the region Test.", columns=("orders.region",))
    assert never_tested(rule, sql) == untested


def test_a_definition_brings_in_those_that_it_rests_on():
    rules = [
        Correction(kind="rule", text=text) for text in (PAID, "Margin is revenue less cost", "Churn is bad")
    ]
    assert [use.correction for use in uses(rules, "The margin?", "SELECT 1", [])] == rules[:2]
