import asyncio

import genai_prices
import pytest

from mas.config.settings import Settings
from mas.errors import ConfigError
from mas.llm.account import RunMeter
from mas.llm.budget import Budget
from mas.llm.prices import PriceList
from mas.tools.effects import ToolFailure
from mas.tools.model import Spend
from tests.llm.fake_server import Response, lists, prompt, says

A_CENT_A_TOKEN = {"m": {"input": 0, "output": 10_000}}


def used(**usage):
    return Response(says("ok").body | {"usage": {"prompt_tokens": 1000, "completion_tokens": 300, **usage}})


@pytest.mark.parametrize(
    "cached", [{"prompt_tokens_details": {"cached_tokens": 400}}, {"prompt_cache_hit_tokens": 400}]
)
async def test_cached_tokens_cost_less_and_reasoning_is_paid_for_once(server, connect, cached):
    gateway = await connect(prices={"m": {"input": 2, "output": 10, "cached_input": 0.5}})
    server.will(used(total_tokens=1300, completion_tokens_details={"reasoning_tokens": 200}, **cached))
    said = await gateway.complete(prompt(), seconds=30)
    assert (said.cached_tokens, said.reasoning_tokens, said.cost_estimated) == (400, 200, False)
    assert said.cost == pytest.approx((600 * 2 + 400 * 0.5 + 300 * 10) / 1e6)


async def test_a_cost_from_estimated_counts_is_an_estimate(server, connect):
    server.will(says("forty-two", usage=None))
    said = await (await connect(prices=A_CENT_A_TOKEN)).complete(prompt(), seconds=30)
    assert (said.cost, said.cost_estimated) == (0.04, True)


def test_a_providers_own_endpoint_has_its_listed_price_and_window():
    prices = PriceList({}, "https://api.openai.com/v1")
    spend = prices.priced("gpt-4o", Spend(prompt_tokens=1000, cached_tokens=400, completion_tokens=100))
    counts = genai_prices.Usage(input_tokens=1000, cache_read_tokens=400, output_tokens=100)
    assert spend.cost == float(genai_prices.calc_price(counts, "gpt-4o").total_price) > 0
    assert (spend.cost_estimated, prices.window("gpt-4o")) == (False, 128_000)


@pytest.mark.parametrize("name", ["gpt-4o", "openai/gpt-4o"])
async def test_behind_a_proxy_the_makers_price_is_an_estimate(server, connect, name):
    server.pages["/v1/models"] = lists(name)
    gateway = await connect()
    said = await gateway.complete(prompt(), seconds=30)
    assert (said.cost > 0, said.cost_estimated, gateway.traits.window) == (True, True, 128_000)


@pytest.mark.parametrize("listing", [lists("m"), lists("gpt-oss-120b", max_model_len=9000)])
async def test_an_unlisted_or_self_hosted_model_has_no_cost_rather_than_a_cost_of_zero(
    server, connect, listing
):
    server.pages["/v1/models"] = listing
    assert (await (await connect()).complete(prompt(), seconds=30)).cost is None


def test_a_sum_with_an_unknown_part_is_unknown():
    known, unknown = Spend(prompt_tokens=1, cost=0.5), Spend(prompt_tokens=1)
    assert [(known + other).cost for other in (known, Spend(), unknown)] == [1, 0.5, None]


async def ask(gateway, meter, **limits):
    budget = Budget(Settings(limits=limits), meter, seconds=30)
    with budget.call("executor", 4):
        return await gateway.complete(prompt(max_tokens=1000), seconds=30)


async def test_calls_in_flight_cannot_pass_the_cap_even_if_each_writes_all_that_it_may(server, connect):
    gateway, meter = await connect(prices=A_CENT_A_TOKEN), RunMeter()
    server.otherwise = lambda request: says("ok", usage=(10, request.body["max_tokens"]))
    calls = (ask(gateway, meter, run_cost=25) for _ in range(8))
    results = await asyncio.gather(*calls, return_exceptions=True)
    assert [chat["max_tokens"] for chat in server.chats] == [1000, 1000, 421]
    assert meter.cost == pytest.approx(24.21)
    assert {str(r) for r in results if isinstance(r, ToolFailure)} == {
        "another call could pass the run's limit of $25"
    }


async def test_calls_that_cost_less_than_they_reserved_all_get_their_turn(server, connect):
    gateway, meter = await connect(prices=A_CENT_A_TOKEN), RunMeter()
    await asyncio.gather(*(ask(gateway, meter, run_cost=15) for _ in range(8)))
    assert (meter.cost, meter.reserved) == (pytest.approx(8 * 0.05), {})


async def test_a_request_for_more_room_to_reason_is_within_the_token_limit_too(server, gateway):
    server.otherwise = says("", "length", usage=(10, 1000), reasoning="hm")
    meter = RunMeter()
    with pytest.raises(ToolFailure, match="limit of 500 tokens"):
        await ask(gateway, meter, run_tokens=500)
    assert (len(server.chats), meter.tokens) == (1, 1010)


async def test_a_cap_sends_nothing_to_a_model_without_a_price(server, gateway):
    with pytest.raises(ConfigError, match=r'\[model\.prices\."m"\]'):
        await ask(gateway, RunMeter(), run_cost=1)
    assert server.chats == []
