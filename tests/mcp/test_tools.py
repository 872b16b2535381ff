import asyncio
import json
import threading
from pathlib import Path

import duckdb
import psutil
import pytest

import mas
from tests.scripted import AGREE, QUESTION, RIGHT, TEAM, Scripted, submit
from tests.serving import serving
from tests.team.test_investigation import team as investigating_team

PERIODS = {"table": "sales", "before": "month(day) <= 3", "after": "month(day) > 3"}


async def call(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert not result.is_error, result.content[0].text
    return result.structured_content


async def refusal(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert result.is_error
    return result.content[0].text


async def test_without_a_model_ask_says_how_to_get_one_and_a_report_is_made_by_code(connect):
    async with connect() as client:
        assert "--base-url" in await refusal(client, "ask", question=QUESTION)
        report = await call(client, "report", goal="Why did sales fall?", charts=False)
    assert (report["usage"]["model_calls"], report["findings"][0]["evidence"]["rows"] != []) == (0, True)


async def test_a_client_reaches_nothing_outside_the_path(connect, shop, tmp_path):
    (outside := tmp_path / "elsewhere").mkdir()
    (outside / "hidden.csv").write_text("word\ncanary\n")
    (shop / "linked.csv").symlink_to(outside / "hidden.csv")
    duckdb.sql("SELECT 'canary' AS word").write_parquet(str(outside / "hidden.parquet"))
    (shop / "columns.parquet").symlink_to(outside / "hidden.parquet")
    (shop / "folder").symlink_to(outside)
    (shop / "inner.csv").symlink_to(shop / "orders.csv")
    async with connect() as client:
        described = json.dumps(await call(client, "inspect"))
        said = [
            await refusal(client, "sql", query=query)
            for query in (
                f"FROM '{outside}/hidden.csv'",
                "FROM linked",
                "FROM columns",
                f"COPY orders TO '{outside}/out.csv'",
            )
        ]
        metric = f"sum((SELECT count(*) FROM read_csv('{outside}/hidden.csv')))"
        said.append(await refusal(client, "drivers", metric=metric, **PERIODS))
    assert "canary" not in described + "".join(said)
    assert ("hidden" in described, "leads out" in described, "inner" in described) == (False, True, True)
    assert sorted(file.name for file in outside.iterdir()) == ["hidden.csv", "hidden.parquet"]


async def test_house_rules_hold(connect):
    async with connect(house={"tables": {"sales": {"forbidden": ["region"]}}}) as client:
        assert "region" in await refusal(client, "sql", query="SELECT region FROM sales")
        shown = [
            await call(client, "inspect"),
            await call(client, "drivers", metric="sum(amount)", **PERIODS),
        ]
    assert "north" not in json.dumps(shown)


async def test_in_schema_only_mode_the_client_sees_no_cell(connect):
    query = "SELECT max(region) AS last FROM sales"
    other = {"reading": "the first is meant", "sql": query.replace("max", "min")}
    with serving(Scripted(executor=submit(query, readings=[other]))) as url:
        async with connect(url, privacy="schema-only") as client:
            shown = [
                await call(client, "ask", question="Which region is last?"),
                await call(client, "sql", query=query),
                await call(client, "inspect"),
                await call(client, "report"),
                await refusal(client, "sql", query="SELECT region::INT FROM sales"),
                await refusal(client, "sql", query="PIVOT sales ON region USING sum(amount)"),
                await refusal(client, "drivers", metric="sum(amount)", **PERIODS),
            ]
    assert not [region for region in ("north", "south", "west") if region in json.dumps(shown)]
    assert (shown[0]["row_count"], mas.open_run(shown[0]["run"]).answers["task_1"].frame["last"][0]) == (
        1,
        "west",
    )


async def test_results_are_bounded(connect):
    async with connect() as client:
        many = await call(client, "sql", query="FROM sales", limit=3)
        wide = await call(client, "sql", query="SELECT repeat(region, 5000) FROM sales", limit=1000)
        assert "1000" in await refusal(client, "sql", query="FROM sales", limit=1001)
    assert (len(many["rows"]), many["row_count"], many["truncated"]) == (3, 252, True)
    assert wide["truncated"]
    assert 10_000 < len(json.dumps(wide, ensure_ascii=False)) < 45_000


async def test_a_client_follows_up_and_gets_the_users_rules_but_cannot_write_one(connect, shop):
    rule = mas.remember(shop, "Revenue only counts paid orders.")
    by_state = submit("SELECT state, sum(amount) AS amount FROM orders GROUP BY 1")
    model = Scripted(TEAM, executor=[AGREE, AGREE, by_state])
    with serving(model) as url:
        async with connect(url) as client:
            first = await call(client, "ask", question=QUESTION)
            told = await call(client, "ask", question="Remember that amounts are in cents.")
            split = await client.call_tool("ask", {"question": "By state?", "follows": first["task"]})
            assert (await call(client, "inspect"))["rules"] == [rule.text]
    assert [caveat["rule"] for caveat in first["caveats"]] == [rule.id]
    assert "cannot write a rule" in told["caveats"][0]["text"]
    assert mas.remember(shop) == [rule]
    assert (QUESTION in model.seen_by("resolver"), "cents" in model.seen_by("resolver")) == (True, False)
    assert [part.type for part in split.content] == ["text", "image"]


async def test_calls_share_one_budget(connect):
    answers, limit = [], 8000
    with serving(Scripted(TEAM)) as url:
        async with connect(url, limits={"run_tokens": limit}) as client:
            while len(answers) < 12 and all(answer["rows"] for answer in answers):
                result = await client.call_tool("ask", {"question": f"The revenue, take {len(answers)}?"})
                answers.append(result.structured_content)
    assert (answers[0]["query"], result.is_error) == (RIGHT, True)
    assert "the run's limit" in answers[-1]["summary"]
    assert sum(answer["usage"]["prompt_tokens"] for answer in answers) <= limit


async def test_a_cancelled_question_is_suspended_and_the_next_is_answered(connect):
    asked, released = threading.Event(), threading.Event()

    def stall(prompt):
        asked.set()
        released.wait(60)

    with serving(Scripted(TEAM, executor=[stall, AGREE])) as url:
        async with connect(url) as client:
            first = asyncio.create_task(client.call_tool("ask", {"question": "Slowly?"}))
            await asyncio.to_thread(asked.wait, 60)
            first.cancel()
            second = await call(client, "ask", question=QUESTION)
            statuses = [answer.status for answer in mas.open_run(Path(second["run"])).answers.values()]
        released.set()
    assert statuses == ["suspended", "approved"]


async def test_a_cancelled_query_stops_running(connect):
    async def busy(wanted):
        async with asyncio.timeout(30):
            while True:
                before = {child: child.cpu_times().user for child in psutil.Process().children()}
                await asyncio.sleep(0.3)
                if any(c.is_running() and c.cpu_times().user > t for c, t in before.items()) == wanted:
                    return True

    product = " * ".join(f"{name}.amount" for name in "abcde")
    endless = f"SELECT sum(sin({product})) FROM {', '.join(f'sales {name}' for name in 'abcde')}"
    async with connect() as client:
        await call(client, "sql", query=RIGHT)
        await busy(False)
        running = asyncio.create_task(client.call_tool("sql", {"query": endless}))
        await busy(True)
        running.cancel()
        with pytest.raises(asyncio.CancelledError):
            await running
        assert await busy(False)


async def test_the_team_makes_a_report_in_the_shared_run_under_the_users_rules(connect, shop):
    (shop / "sales.csv").write_text("region,product,amount\nnorth,lamp,5\nsouth,rug,3\nnorth,rug,1\n")
    rule = mas.remember(shop, "Amount is in euros.")
    with serving(model := investigating_team()) as url:
        async with connect(url, effort="standard") as client:
            report = await call(client, "report", goal="What sells?", charts=False)
            answer = await call(client, "ask", question="Total amount by product?", charts=False)
    first = report["findings"][0]
    assert (first["text"], first["evidence"]["rows"][0]) == ("north sold 6.", ["north", "6"])
    assert rule.id in [caveat["rule"] for caveat in (*first["caveats"], *report["caveats"])]
    assert rule.text in model.seen_by("investigator")
    assert (report["run"], Path(report["file"]).name) == (answer["run"], "report.html")
