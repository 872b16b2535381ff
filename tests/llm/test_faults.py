import asyncio
import time
from email.utils import formatdate

import pytest
from structlog.testing import capture_logs

from mas.errors import ConfigError, MasError
from mas.llm.errors import ModelRefusal, ModelTimeout, Outage, OutOfCredit
from mas.llm.faults import read_fault
from mas.llm.wire import HttpReply
from tests.llm.fake_server import HANG_UP, SILENCE, Response, fails, prompt, says

KEY = "sk-very-secret-0123456789"

PASSING = {
    "500": fails(500, "internal error"),
    "408": fails(408, "request timeout"),
    "a proxy's page": Response("<html>Bad Gateway</html>", 502),
    "a page with 200": Response("<!DOCTYPE html><p>Sign in"),
    "an error with 200": Response({"error": {"message": "upstream failed"}}),
    "an error in the choice": says("half", finish="error"),
    "a reply that DeepSeek broke off": says("half", finish="insufficient_system_resource"),
    "a reply that vLLM broke off": says("half", finish="abort"),
    "no choices": Response({"choices": []}),
    "a null message": Response({"choices": [{"message": None}]}),
    "a list": Response([1, 2]),
    "no body": Response(""),
    "broken JSON": Response('{"choices": [{"mess'),
    "a cut-off body": Response(says("lost").body, missing_bytes=50),
    "a wrong encoding": Response("plain", headers={"Content-Encoding": "gzip"}),
    "a hang-up": HANG_UP,
}


@pytest.mark.parametrize("fault", PASSING)
async def test_a_fault_is_retried_and_is_an_outage_if_it_lasts(server, gateway, fault):
    server.will(PASSING[fault], says("42"))
    assert (await gateway.complete(prompt(), seconds=30)).text == "42"
    server.otherwise = PASSING[fault]
    with pytest.raises(Outage, match="keeps failing"):
        await gateway.complete(prompt(), seconds=30)
    probed = fault not in ("a proxy's page", "a cut-off body", "a wrong encoding", "a hang-up")
    assert len(server.chats) == 2 + 4 + probed  # and one to see whether any prompt works


@pytest.mark.parametrize(
    "fault",
    [
        Response("<html>Gateway Time-out</html>", 504),
        Response("<html>A timeout occurred</html>", 524),
        fails(408, "request timeout"),
        says("half", finish="error"),
        Response({"choices": [{"finish_reason": "function_call_filter: MALFORMED_FUNCTION_CALL"}]}),
    ],
)
async def test_a_fault_that_only_one_prompt_meets_is_no_outage(server, gateway, fault):
    server.otherwise = lambda request: fault if "hard" in str(request.body) else says("ok")
    with pytest.raises(ModelRefusal, match="fails on this prompt"):
        await gateway.complete(prompt("hard"), seconds=30)


async def test_tokens_that_a_failed_reply_reports_are_counted(server, gateway):
    server.will(says("half", finish="error", usage=(10, 90)), says("42"))
    said = await gateway.complete(prompt(), seconds=30)
    assert (said.prompt_tokens, said.completion_tokens) == (20, 95)


async def test_a_rate_limit_is_waited_out_for_longer_than_a_failure(server, gateway):
    server.will(*[fails(429, "slow down")] * 8)
    assert (await gateway.complete(prompt(), seconds=30)).text == "ok"


@pytest.mark.parametrize(
    "throttle",
    [
        fails(
            429, "You exceeded your quota: https://x.test/error-code#token-limit", code="insufficient_quota"
        ),
        fails(402, "Too much in flight", metadata={"reason": "in_flight_budget_exhausted"}),
        fails(402, "Too much in flight", {"Retry-After": "0.01"}),
    ],
)
async def test_a_passing_throttle_in_the_words_of_an_empty_account_is_waited_out(server, gateway, throttle):
    server.will(*[throttle] * 5)
    assert (await gateway.complete(prompt(), seconds=30)).text == "ok"


async def test_no_retry_comes_before_the_time_that_the_server_named(server, gateway):
    server.will(fails(429, "slow down", {"Retry-After": "0.2"}))
    started = time.monotonic()
    await gateway.complete(prompt(), seconds=30)
    assert time.monotonic() - started >= 0.2


@pytest.mark.parametrize(
    ("headers", "text", "wait"),
    [
        ({"retry-after": "7"}, "", 7),
        ({"retry-after": "7", "retry-after-ms": "1500"}, "", 1.5),
        ({}, '[{"error": {"details": [{"retryDelay": "12s"}]}}]', 12),
        ({"retry-after": "soon"}, "", 0),
    ],
)
def test_the_wait_is_read_in_each_servers_form(headers, text, wait):
    assert read_fault(HttpReply(429, text, headers=headers)).wait == wait


async def test_a_wait_past_the_timeout_is_an_outage_at_once(server, gateway):
    server.will(fails(429, "daily limit", {"Retry-After": formatdate(time.time() + 3600, usegmt=True)}))
    with pytest.raises(Outage, match="daily limit"):
        await gateway.complete(prompt(), seconds=30)


@pytest.mark.parametrize(
    ("fault", "error", "words"),
    [
        (fails(429, "You exceeded your quota", code="insufficient_quota"), OutOfCredit, "used up"),
        (fails(400, "Your credit balance is too low to access the Anthropic API."), OutOfCredit, "used up"),
        (fails(422, "Budget has been exceeded!", type="budget_exceeded"), OutOfCredit, "used up"),
        (fails(402, "This request requires more credits"), OutOfCredit, "used up"),
        (fails(401, "expired"), ConfigError, "API key"),
        (fails(404, "gone", code="model_not_found"), ConfigError, "no model 'm'"),
        (fails(400, "filtered", code="content_filter"), ModelRefusal, "filtered"),
        (Response("<html>Blocked</html>", 403), ModelRefusal, "web page"),
        (says(None, refusal="I cannot help."), ModelRefusal, "I cannot help"),
        (Response({"choices": [{"finish_reason": "content_filter"}]}), ModelRefusal, "content filter"),
        (says("half", finish="content_filter: RECITATION"), ModelRefusal, "content filter"),
        (Response({"choices": [{"finish_reason": "content_filter: OTHER"}]}), ModelRefusal, "content filter"),
    ],
)
async def test_what_no_wait_mends_is_not_retried(server, gateway, fault, error, words):
    server.will(fault)
    with pytest.raises(error, match=words):
        await gateway.complete(prompt(), seconds=30)


@pytest.mark.parametrize("content", ["", None, " \n"])
async def test_empty_content_reaches_the_caller_with_its_cost(server, gateway, content):
    server.will(says(content))
    completion = await gateway.complete(prompt(), seconds=30)
    assert (completion.text, completion.prompt_tokens, len(server.chats)) == ("", 10, 1)


async def test_a_lost_request_is_sent_again_and_then_closed(server, connect):
    gateway = await connect(timeout=1.5)
    server.will(SILENCE, says("second"))
    said = await gateway.complete(prompt(), seconds=30)
    assert said.text == "second"
    await asyncio.wait_for(server.abandoned.wait(), 10)
    assert (said.prompt_tokens, said.completion_tokens, said.estimated) == (10 + prompt().size, 5 + 5, True)


async def test_no_second_request_is_sent_without_a_free_place(server, connect):
    async def slow(request):
        await asyncio.sleep(0.7)
        return says("first")

    gateway = await connect(timeout=1.2, concurrency=1)
    server.will(slow)
    assert (await gateway.complete(prompt(), seconds=30)).text == "first"
    assert len(server.chats) == 1


async def test_lasting_silence_is_an_outage(server, connect):
    gateway = await connect(timeout=0.1)
    server.otherwise = SILENCE
    with pytest.raises(Outage, match=r"no answer in 0\.1 s"):
        await gateway.complete(prompt(), seconds=30)


@pytest.mark.parametrize("seconds", [0, 0.05])
async def test_the_callers_deadline_ends_a_call_and_frees_its_place(server, connect, seconds):
    gateway = await connect(concurrency=1)
    server.otherwise = lambda request: SILENCE if "hang" in str(request.body) else says("ok")
    with pytest.raises(ModelTimeout):
        await gateway.complete(prompt("hang"), seconds=seconds)
    assert (await gateway.complete(prompt(), seconds=10)).text == "ok"


async def in_flight(server, gateway, calls):
    """How many of `calls` made together reach the server before it answers any."""
    release = asyncio.Event()
    held = []

    async def hold(request):
        held.append(request)
        await release.wait()
        return says("ok")

    server.otherwise = hold
    tasks = asyncio.gather(*(gateway.complete(prompt(), seconds=30) for _ in range(calls)))
    seen = 0
    while not seen or seen < len(held):
        seen = len(held)
        await asyncio.sleep(0.1)
    release.set()
    await tasks
    return seen


@pytest.mark.parametrize("status", [429, 503])
async def test_concurrency_halves_when_the_server_is_overloaded_and_then_recovers(server, connect, status):
    gateway = await connect(concurrency=4)
    server.will(fails(status, "overloaded"))
    await gateway.complete(prompt(), seconds=30)
    assert await in_flight(server, gateway, 10) == 2
    assert await in_flight(server, gateway, 10) == 4


@pytest.mark.parametrize("status", [200, 302, 400, 401, 402, 403, 404, 413, 429, 500])
async def test_a_key_that_the_server_echoes_is_in_no_error_or_log(server, connect, status):
    gateway = await connect(api_key=KEY)
    echo = fails(status, f"\x1b[2J{'x' * 220} {KEY}", {"Location": f"/login?key={KEY}"})
    server.will(echo)
    server.otherwise = Response(echo.body, status, {**echo.headers, "Retry-After": "9999"})
    with capture_logs() as logs, pytest.raises(MasError) as raised:
        await gateway.complete(prompt(), seconds=30)
    shown = f"{raised.value} {raised.value.__context__!r} {logs}"
    assert "[hidden]" in shown
    assert "sk-very" not in shown
    assert "\x1b" not in shown
