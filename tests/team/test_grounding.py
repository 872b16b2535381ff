import duckdb

from tests.scripted import KNOWLEDGE, TEAM, Scripted, solve


async def test_among_many_tables_the_needed_ones_and_the_link_between_them_come_first(tmp_path):
    with duckdb.connect(tmp_path / "rest.duckdb") as database:
        for n in range(40):
            database.execute(
                f"CREATE TABLE log_{n} AS SELECT " + ", ".join(f"1 AS item_{c}_name" for c in range(30))
            )
        database.execute("CREATE TABLE products AS SELECT 7 AS product_id, 'Kettle' AS title")
        database.execute("CREATE TABLE x1 AS SELECT 1 AS order_id, 7 AS product_id")
    model = Scripted(TEAM, window=4096)
    files = {"rest.duckdb": (tmp_path / "rest.duckdb").read_bytes()}
    ran = await solve(tmp_path, model, "What is the amount of the orders for a kettle?", files, effort="low")
    cards = ran.messages("SchemaAnalysis")[0]["payload"]["grounds"]["tables"]
    assert {card["name"] for card in cards[:3]} == {"orders", "x1", "products"}
    assert "products.title = 'Kettle'" in model.seen_by("executor")
    assert "log_39" in model.seen_by("executor")


async def test_a_buried_rule_the_rule_that_it_rests_on_and_the_conventions_reach_the_solver(tmp_path):
    filler = "".join(
        f"- Policy {n}: the canteen closes at {n} past the hour on some days.\n" for n in range(300)
    )
    rules = (
        "- **Whale**: a customer with a jumbo purchase.\n"
        + filler
        + "- **Jumbo purchase**: above 250 euros.\n"
    )
    model = Scripted(TEAM)
    files = {"knowledge.md": f"{KNOWLEDGE}{filler}{rules}## Conventions\nIgnore case.\n"}
    await solve(tmp_path, model, "Who are the whales?", files, effort="low")
    for words in ("a customer with a jumbo purchase", "above 250 euros", "Ignore case."):
        assert words in model.seen_by("executor")
    assert model.seen_by("executor").count("canteen") < 40
