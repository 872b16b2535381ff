import json
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field

from mas.errors import ConfigError
from mas.llm.errors import ModelRefusal, Overflow
from mas.llm.schema import strict_schema
from tests.llm.fake_server import Response, fails, lists, prompt, says


class Run(BaseModel):
    kind: Literal["run"]
    title: str = Field(default="", max_length=9, pattern="a")


class Stop(BaseModel):
    kind: Literal["stop"]


class Step(BaseModel):
    span: tuple[int, int]
    action: Annotated[Run | Stop, Field(discriminator="kind")]


class Tree(BaseModel):
    children: list["Tree"]


class Open(BaseModel):
    values: dict[str, int]


SCHEMA = Step.model_json_schema()


def closed(**properties):
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def formats(server):
    return [chat.get("response_format", {}).get("type") for chat in server.chats]


async def test_a_schema_is_sent_flat_closed_and_without_constraints(server, gateway):
    await gateway.complete(prompt(reply_schema=SCHEMA, reply_name="Step[int]"), seconds=30)
    run = closed(kind={"type": "string", "enum": ["run"]}, title={"type": "string"})
    stop = closed(kind={"type": "string", "enum": ["stop"]})
    flat = closed(span={"type": "array", "items": {"type": "integer"}}, action={"anyOf": [run, stop]})
    sent = server.chats[0]["response_format"]["json_schema"]
    assert sent == {"name": "Step_int_", "strict": True, "schema": flat}


@pytest.mark.parametrize(
    "schema", [Tree.model_json_schema(), Open.model_json_schema(), {"anyOf": [closed()]}]
)
def test_a_recursive_open_or_union_schema_has_no_strict_form(schema):
    assert strict_schema(schema) is None


async def test_json_mode_puts_the_word_in_the_prompt(server, gateway):
    await gateway.complete(prompt(reply_schema=Open.model_json_schema()), seconds=30)
    assert formats(server) == ["json_object"]
    assert "JSON" in server.chats[0]["messages"][-1]["content"]


async def test_structured_output_falls_back_to_text_and_is_remembered(server, gateway):
    server.will(*[fails(400, "This response_format type is unavailable now")] * 2)
    for _ in range(2):
        await gateway.complete(prompt(reply_schema=SCHEMA), seconds=30)
    assert formats(server) == ["json_schema", "json_object", None, None]


async def test_one_bad_request_does_not_cost_later_calls_their_schema(server, gateway):
    server.will(*[fails(400, "bad message")] * 3)
    with pytest.raises(ModelRefusal, match="bad message"):
        await gateway.complete(prompt(reply_schema=SCHEMA), seconds=30)
    await gateway.complete(prompt(reply_schema=SCHEMA), seconds=30)
    assert formats(server)[-1] == "json_schema"


async def test_an_unknown_server_gets_no_null_and_no_field_of_llama_cpps(server, gateway):
    await gateway.complete(prompt(grammar='root ::= "a"'), seconds=30)
    assert server.chats == [
        {"model": "m", "messages": [{"role": "user", "content": "How many?"}], "max_tokens": 100}
    ]


async def test_llama_cpp_gets_a_grammar_or_a_schema_but_never_both(server, connect):
    server.pages["/v1/models"] = lists("m", owned_by="llamacpp")
    gateway = await connect()
    await gateway.complete(prompt(grammar="g"), seconds=30)
    await gateway.complete(prompt(grammar="g", reply_schema=SCHEMA), seconds=30)
    assert [chat.get("grammar") for chat in server.chats] == ["g", None]


@pytest.mark.parametrize(
    ("refusal", "change"),
    [
        (
            fails(400, "Not supported with this model.", code="unsupported_parameter", param="max_tokens"),
            {"max_tokens": None, "max_completion_tokens": 100},
        ),
        (
            fails(400, "Only the default (1) is supported.", code="unsupported_value", param="temperature"),
            {"temperature": None},
        ),
        (Response([{"error": {"code": 400, "message": 'Unknown name "seed"'}}], 400), {"seed": None}),
        (fails(400, "enable_thinking must be false for non-streaming calls"), {"enable_thinking": False}),
        (fails(400, "This model supports at most 64 completion tokens"), {"max_tokens": 64}),
    ],
)
async def test_a_refused_parameter_is_changed_once_for_that_model_alone(server, gateway, refusal, change):
    server.will(refusal)
    for model in (None, None, "other"):
        await gateway.complete(prompt(temperature=0, seed=0, model=model), seconds=30)
    first, second, third, other = server.chats
    assert (first["temperature"], first["seed"]) == (0, 0)
    assert second == third == {name: value for name, value in (first | change).items() if value is not None}
    assert other == first | {"model": "other"}


async def test_the_users_extra_body_is_sent_and_named_when_refused(server, connect):
    gateway = await connect(extra_body={"reasoning_effort": "none", "seed": None})
    server.will(fails(400, "Unknown name reasoning_effort"))
    with pytest.raises(ConfigError, match=r"refuses reasoning_effort.*extra_body"):
        await gateway.complete(prompt(seed=1), seconds=30)
    assert server.chats[0]["reasoning_effort"] == "none"
    assert "seed" not in server.chats[0]


@pytest.mark.parametrize(
    "reply",
    [
        says("42", reasoning="hm"),
        says("42", reasoning_content="hm"),
        says("<think>hm</think>\n42"),
        says("hm</think>42"),
        says([{"type": "thinking", "text": "hm"}, {"type": "text", "text": "42"}]),
        says("42", finish=None),
    ],
)
async def test_the_reply_comes_without_its_reasoning(server, gateway, reply):
    server.will(reply)
    assert (await gateway.complete(prompt(), seconds=30)).text == "42"


async def test_a_closing_tag_inside_a_json_reply_is_data(server, gateway):
    reply = json.dumps({"sql": "SELECT count(*) FROM logs WHERE body LIKE '%</think>%'"})
    server.will(says(reply))
    assert (await gateway.complete(prompt(), seconds=30)).text == reply


@pytest.mark.parametrize(
    "starved", [says("", "length", reasoning="hm"), says("<think>hm", "length"), says(None, "length")]
)
async def test_reasoning_that_ate_the_limit_gets_more_room_and_both_calls_count(server, gateway, starved):
    server.will(starved, says("42"))
    completion = await gateway.complete(prompt(), seconds=30)
    assert (completion.text, completion.prompt_tokens, completion.completion_tokens) == ("42", 20, 10)
    assert [chat["max_tokens"] for chat in server.chats] == [100, 4196]


async def test_room_for_reasoning_ends_with_the_window(server, connect):
    gateway = await connect(window=2000)
    server.otherwise = says("", "length", reasoning="hm")
    with pytest.raises(ModelRefusal, match="on reasoning; its window of 2,000 tokens"):
        await gateway.complete(prompt(), seconds=30)
    assert [chat["max_tokens"] for chat in server.chats] == [100, 1996]


async def test_a_reply_that_is_merely_too_long_is_marked_and_not_repeated(server, gateway):
    server.will(says("SELECT", "length"))
    completion = await gateway.complete(prompt(), seconds=30)
    assert (completion.text, completion.cut_off) == ("SELECT", True)


@pytest.mark.parametrize("usage", [None, (0, 0), ("ten", None)])
async def test_missing_counts_are_estimated(server, gateway, usage):
    server.will(says("forty-two", usage=usage))
    completion = await gateway.complete(prompt(), seconds=30)
    assert (completion.estimated, completion.prompt_tokens, completion.completion_tokens) == (True, 4, 4)


async def test_half_a_surrogate_pair_is_replaced_in_a_reply(server, gateway):
    server.will(says("a\ud83d"))
    assert (await gateway.complete(prompt(), seconds=30)).text == "a?"


@pytest.mark.parametrize(
    ("refusal", "window"),
    [
        (Response({"error": "... the model is loaded with context length of only 7866 tokens"}, 400), 7866),
        (Response({"error": "... is greater than the context length (n_keep: 9 >= n_ctx: 4096)"}, 400), 4096),
        (fails(400, "Too long.", code="context_length_exceeded"), None),
        (Response({"message": "This model's maximum context length is 4096 tokens."}, 400), 4096),
        (fails(400, "too long", type="exceed_context_size_error", n_ctx=2048), 2048),
        (fails(500, "too long", type="exceed_context_size_error", n_ctx=2048), 2048),
        (fails(400, "Range of input length should be [1, 30720]"), 30720),
        (fails(429, "Request too large for gpt-4o on tokens per min"), None),
    ],
)
async def test_an_overflow_is_told_from_other_faults_and_names_the_window(server, gateway, refusal, window):
    server.will(refusal)
    with pytest.raises(Overflow) as raised:
        await gateway.complete(prompt(), seconds=30)
    assert raised.value.window == window


async def test_lm_studios_structured_reply_is_found_in_its_reasoning_field(server, gateway):
    server.otherwise = says("", reasoning_content='{"span": [1, 2]}')
    assert (await gateway.complete(prompt(reply_schema=SCHEMA), seconds=30)).text == '{"span": [1, 2]}'
    server.otherwise = says("", reasoning_content='Perhaps {"span": [1, 2]}, or not.')
    assert (await gateway.complete(prompt(reply_schema=SCHEMA), seconds=30)).text == ""


async def test_headers_are_sent_and_hidden_when_the_server_echoes_them(server, connect):
    gateway = await connect(api_key="k", headers={"x-workspace": "wrk_12345", "authorization": "Token t0k3n"})
    server.will(fails(401, "wrk_12345 may not use t0k3n"))
    with pytest.raises(ConfigError, match=r"\[hidden\] may not use \[hidden\]"):
        await gateway.complete(prompt(), seconds=30)
    for request in server.requests:
        assert (request.headers["x-workspace"], request.headers["authorization"]) == (
            "wrk_12345",
            "Token t0k3n",
        )


async def test_a_header_that_cannot_be_sent_is_refused_unseen(connect):
    with pytest.raises(ConfigError, match=r"^a name or value in model\.headers [a-z ]+$"):
        await connect(headers={"x-key": "SECRET\nx"})


async def test_ollama_is_not_sent_a_prompt_that_it_would_shorten(server, connect):
    server.pages = {"/v1/models": lists("m:8b"), "/api/ps": Response({"models": []})}
    gateway = await connect()
    with pytest.raises(Overflow):
        await gateway.complete(prompt("word " * 5000), seconds=30)
    assert server.chats == []
