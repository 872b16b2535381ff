import pytest

from mas.errors import ConfigError
from mas.llm.errors import ModelRefusal, ModelTimeout
from tests.llm.fake_server import SILENCE, Response, fails, prompt, says


def sent(server, field):
    return [chat.get(field) for chat in server.chats]


def gemini(request):
    """Thinks for 3,000 tokens, which show only in the total, and leaves half a reply if they do not fit."""
    limit = request.body["max_tokens"]
    body = (says("42") if limit >= 3012 else says('{"co', "length")).body
    usage = {"prompt_tokens": 35, "completion_tokens": 12, "total_tokens": 35 + min(limit, 3012)}
    return Response(body | {"usage": usage})


async def test_geminis_unseen_thinking_is_counted_and_given_room(server, gateway):
    server.otherwise = gemini
    said = await gateway.complete(prompt(), seconds=30)
    assert (said.text, said.completion_tokens, said.reasoning_tokens) == ("42", 100 + 3012, 88 + 3000)
    await gateway.complete(prompt(), seconds=30)
    assert sent(server, "max_tokens") == [100, 4196, 4196]


async def test_a_used_up_limit_that_comes_as_a_400_gets_room_and_keeps_its_schema(server, gateway):
    server.will(
        fails(400, "Could not finish the message because max_tokens or model output limit was reached.")
    )
    said = await gateway.complete(prompt(reply_schema={"type": "object", "properties": {}}), seconds=30)
    assert (said.text, said.completion_tokens, said.estimated) == ("ok", 100 + 5, True)
    assert sent(server, "max_tokens") == [100, 4196]
    assert [asked["type"] for asked in sent(server, "response_format")] == ["json_schema"] * 2


async def test_a_model_seen_to_reason_is_never_asked_for_greedy_decoding_again(server, gateway):
    server.otherwise = says("42", reasoning="hm")
    for temperature in (0, 0, 0.7):
        await gateway.complete(prompt(temperature=temperature), seconds=30)
    assert sent(server, "temperature") == [0, None, 0.7]


async def test_reasoning_that_never_ends_is_sampled_anew_and_then_fails_that_call(server, gateway):
    server.otherwise = says("", "length", reasoning="Wait. Wait.")
    with pytest.raises(ModelRefusal, match="16,484 tokens on reasoning"):
        await gateway.complete(prompt(temperature=0.6, seed=1), seconds=30)
    assert (sent(server, "temperature"), sent(server, "seed")) == ([0.6, None, None], [1, 1001, 1001])


@pytest.mark.parametrize("concurrency", [1, 2])
async def test_a_loop_that_outlasts_the_timeout_is_cured_by_other_sampling(server, connect, concurrency):
    gateway = await connect(timeout=0.6, concurrency=concurrency)
    server.otherwise = lambda request: SILENCE if request.body.get("temperature") == 0 else says("42")
    assert (await gateway.complete(prompt(temperature=0), seconds=30)).text == "42"


async def test_silence_on_one_prompt_from_a_healthy_server_is_no_outage(server, connect):
    gateway = await connect(timeout=0.5)
    server.otherwise = lambda request: SILENCE if "loop" in str(request.body) else says("ok")
    with pytest.raises(ModelTimeout, match="though it answers others"):
        await gateway.complete(prompt("loop"), seconds=30)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, ["low", "medium", "high"]),
        ({"reasoning_effort": "minimal"}, ["minimal"] * 3),
        ({"reasoning_effort": "default"}, [None] * 3),
        ({"extra_body": {"enable_thinking": False}}, [None] * 3),
    ],
)
async def test_effort_becomes_reasoning_effort_unless_a_setting_says_otherwise(
    server, connect, settings, expected
):
    gateway = await connect(**settings)
    for effort in ("low", "standard", "high"):
        await gateway.complete(prompt(effort=effort), seconds=30)
    assert sent(server, "reasoning_effort") == expected


@pytest.mark.parametrize(
    "words",
    ["Unrecognized request argument: reasoning_effort", '"m" does not support thinking', "Bad request"],
)
async def test_a_model_that_takes_no_effort_is_asked_without_and_keeps_its_schema(server, gateway, words):
    server.otherwise = lambda request: fails(400, words) if "reasoning_effort" in request.body else says("ok")
    asked = prompt(effort="high", reply_schema={"type": "object", "properties": {}})
    await gateway.complete(asked, seconds=30)
    server.requests.clear()
    await gateway.complete(asked, seconds=30)
    assert [asked["type"] for asked in sent(server, "response_format")] == ["json_schema"]


async def test_a_reasoning_effort_that_the_user_set_is_named_when_refused(server, connect):
    gateway = await connect(reasoning_effort="huge")
    server.otherwise = fails(400, "Unsupported value", param="reasoning_effort")
    with pytest.raises(ConfigError, match=r"change model\.reasoning_effort"):
        await gateway.complete(prompt(), seconds=30)
