import pytest

from tests.scripted import RIGHT, Scripted, solve, submit, text_of


def choices(prompt, rule):
    return next(line for line in prompt.grammar.splitlines() if line.startswith(f"{rule} ::="))


async def test_it_is_shown_the_fewest_tables_and_held_to_their_columns_and_to_known_values(tmp_path):
    model = Scripted(small=True, executor="```sql\nSELECT name FROM customers WHERE city = 'Oslo';\n```")
    ran = await solve(tmp_path, model, "What are the names of the two customers in oslo?")
    (prompt,) = model.prompts["executor"]
    assert (ran.trace["effort"], ran.prediction) == ("low", ["name", "Ada", "Cy"])
    assert "Hint: customers.city = 'Oslo'" in prompt.messages[-1].content
    assert "orders" not in prompt.messages[-1].content + prompt.grammar
    assert '"customers.city"' in choices(prompt, "column")
    assert choices(prompt, "text") == 'text ::= "Oslo"'
    assert choices(prompt, "whole") == 'whole ::= "1" | "2"'


async def test_a_query_that_fails_is_sampled_again_with_one_more_table(tmp_path):
    model = Scripted(small=True, executor=["SELECT nonsense FROM nowhere", RIGHT])
    ran = await solve(tmp_path, model, "What is the total amount?")
    first, second = model.prompts["executor"]
    assert ran.prediction == ["revenue", "460"]
    assert (first.temperature, second.temperature) == (0, 0.7)
    assert text_of(second).count("CREATE TABLE") == text_of(first).count("CREATE TABLE") + 1


async def test_a_missing_join_is_added_and_a_shared_column_qualified(tmp_path):
    lines = [
        "SELECT name FROM orders WHERE amount > 200;",
        "SELECT customer_id FROM orders JOIN customers ON orders.customer_id = "
        "customers.customer_id LIMIT 1;",
    ]
    question = "Which customer name has an order amount above 200?"
    joined, qualified = [
        await solve(tmp_path / str(n), Scripted(small=True, executor=lines[n]), question) for n in (0, 1)
    ]
    assert joined.prediction == ["name", "Bo"]
    assert qualified.trace["answer"]["code"].startswith("SELECT orders.customer_id FROM orders JOIN")


@pytest.mark.parametrize(("small", "answer"), [(True, "2"), (False, "3")])
async def test_only_a_small_model_is_sent_back_for_leaving_out_part_of_the_question(tmp_path, small, answer):
    queries = [
        "SELECT count(*) AS n FROM customers",
        "SELECT count(*) AS n FROM customers WHERE city = 'Oslo'",
    ]
    model = Scripted(small=small, executor=queries if small else submit(queries[0]))
    ran = await solve(tmp_path, model, "How many customers live in Oslo?", effort="low")
    assert (ran.status, ran.prediction) == ("approved", ["n", answer])
