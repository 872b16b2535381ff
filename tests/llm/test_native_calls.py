import asyncio
import json

import pytest
from click.testing import CliRunner

from mas.cli import main
from mas.llm.errors import ModelRefusal
from mas.tools.model import Chat, ToolCall, ToolSpec
from tests.llm.fake_server import fails, prompt, says
from tests.scripted import RIGHT, solve

PARAMETERS = {
    "type": "object",
    "properties": {"code": {"type": "string"}, "rows": {"type": "integer", "description": "At most."}},
    "required": ["code"],
}
ASKED = prompt(tools=(ToolSpec(name="sql", description="Run it.", parameters=PARAMETERS),), effort="high")
AS_JSON = '{"calls": [{"action": "sql", "code": "SELECT 1"}]}'


def call(arguments='{"code": "SELECT 1"}', **fields):
    return {"type": "function", "function": {"name": "sql", "arguments": arguments}, **fields}


def native(server):
    return ["tools" in chat for chat in server.chats]


async def test_typed_tools_go_out_and_several_calls_come_back(server, gateway):
    server.will(says(None, "tool_calls", tool_calls=[call(id="a"), call({"code": "SELECT 2", "rows": 3})]))
    said = await gateway.complete(ASKED, seconds=30)
    (request,) = server.chats
    function = {"name": "sql", "description": "Run it.", "parameters": PARAMETERS}
    assert request["tools"] == [{"type": "function", "function": function}]
    assert (request["tool_choice"], "response_format" in request) == ("required", False)
    assert said.calls == (
        ToolCall(id="a", name="sql", arguments='{"code": "SELECT 1"}'),
        ToolCall(name="sql", arguments='{"code": "SELECT 2", "rows": 3}'),
    )


async def test_thought_signatures_and_reasoning_go_back_with_their_calls(server, gateway):
    signed = call(id="a", extra_content={"google": {"thought_signature": "c2ln"}})
    server.otherwise = says(None, "tool_calls", tool_calls=[signed], reasoning_content="hm")
    said = await gateway.complete(ASKED, seconds=30)
    history = (
        Chat(role="assistant", content=said.text, calls=said.calls, echo=said.echo),
        Chat(role="tool", content="1 row", call_id="a"),
    )
    await gateway.complete(ASKED.model_copy(update={"messages": ASKED.messages + history}), seconds=30)
    assert server.chats[1]["messages"][1:] == [
        {"role": "assistant", "content": None, "tool_calls": [signed], "reasoning_content": "hm"},
        {"role": "tool", "content": "1 row", "tool_call_id": "a"},
    ]


async def test_a_server_that_refuses_only_a_forced_choice_keeps_its_tools(server, gateway):
    server.will(
        fails(400, "tool_choice cannot be required in thinking mode"), says(None, tool_calls=[call()])
    )
    assert (await gateway.complete(ASKED, seconds=30)).calls
    assert (native(server), "tool_choice" in server.chats[1]) == ([True, True], False)


@pytest.mark.parametrize(
    "reply",
    [
        fails(400, "registry.ollama.ai/library/m does not support tools"),
        fails(500, "tools param requires --jinja flag"),
        fails(404, "No endpoints found that support tool use."),
        fails(400, "Function tools with reasoning_effort are not supported in /v1/chat/completions."),
        says("I would count the rows."),
    ],
)
async def test_a_server_that_refuses_or_ignores_tools_gets_the_json_form_from_then_on(server, gateway, reply):
    server.otherwise = lambda request: reply if "tools" in request.body else says(AS_JSON)
    for _ in range(2):
        assert (await gateway.complete(ASKED, seconds=30)).text == AS_JSON
    assert native(server) == [True, False, False]
    assert "- sql: Run it." in server.chats[2]["messages"][0]["content"]
    assert server.chats[2]["reasoning_effort"] == "high"
    assert '"enum": ["sql"]' in json.dumps(server.chats[2]["response_format"])


async def test_a_call_left_in_the_text_is_not_paid_for_twice(server, gateway):
    server.otherwise = says(AS_JSON)
    for _ in range(2):
        await gateway.complete(ASKED, seconds=30)
    assert native(server) == [True, False]


async def test_one_call_that_the_server_cannot_parse_does_not_end_native_calls(server, gateway):
    server.otherwise = says(None, tool_calls=[call()])
    server.will(
        server.otherwise, fails(400, "Failed to call a function.", code="tool_use_failed"), says(AS_JSON)
    )
    for _ in range(3):
        await gateway.complete(ASKED, seconds=30)
    assert native(server) == [True, True, False, True]


async def test_either_form_can_be_forced(server, connect):
    server.otherwise = lambda request: fails(400, "no tools") if "tools" in request.body else says(AS_JSON)
    plain, forced = await connect(tool_calls="json"), await connect(tool_calls="native")
    assert (plain.traits.tools, forced.traits.tools) == (False, True)
    await plain.complete(ASKED, seconds=30)
    assert native(server) == [False]
    with pytest.raises(ModelRefusal, match="no tools"):
        await forced.complete(ASKED, seconds=30)
    assert all(native(server)[1:])


async def test_a_task_solved_by_native_calls_without_ids_is_journaled_and_replays(server, gateway, tmp_path):
    signature = {"google": {"thought_signature": "c2ln"}}
    probes = [call('{"code": "FROM orders"}', extra_content=signature), call('{"code": "FROM customers"}')]
    answer = {"function": {"name": "submit", "arguments": json.dumps({"code": RIGHT})}}
    server.will(says(None, tool_calls=probes), says(None, tool_calls=[answer]))
    ran = await solve(tmp_path, gateway, effort="low")
    *_, asked, orders, customers = server.chats[1]["messages"]
    assert ran.prediction == ["revenue", "460"]
    assert [c["id"] for c in asked["tool_calls"]] == [orders["tool_call_id"], customers["tool_call_id"]]
    assert (asked["tool_calls"][0]["extra_content"], "Oslo" in customers["content"]) == (signature, True)
    replayed = await asyncio.to_thread(CliRunner().invoke, main, ["replay", str(ran.run), "--strict"])
    assert replayed.exit_code == 0
