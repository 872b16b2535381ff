"""The real command, and the official client."""

import asyncio
import base64
import json
import os
import signal
from contextlib import asynccontextmanager
from pathlib import Path

import httpx2
import pytest
from click.testing import CliRunner
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

import mas
from mas.cli import main
from tests.scripted import QUESTION, RIGHT, TEAM, Scripted
from tests.serving import MAS, serving

TOKEN = "a-token-of-some-length"


@asynccontextmanager
async def over_stdio(arguments):
    printed = CliRunner().invoke(main, ["mcp", *arguments, "--print-config"]).stdout
    entry = json.loads(printed)["mcpServers"]["mas"]
    async with Client(StdioServerParameters(**entry, cwd="/", env=dict(os.environ)), mode="legacy") as client:
        yield client


@asynccontextmanager
async def over_http(arguments):
    command, env = [*MAS, "mcp", *arguments, "--http", "--port", "0"], os.environ | {"MAS_MCP_TOKEN": TOKEN}
    server = await asyncio.create_subprocess_exec(*command, env=env, stdout=asyncio.subprocess.PIPE)
    try:
        url = (await server.stdout.readline()).decode().strip()
        assert url.startswith("http://127.0.0.1:")
        async with httpx2.AsyncClient(trust_env=False, timeout=120) as http:
            right = {"Authorization": f"Bearer {TOKEN}"}
            tries = [{}, {"Authorization": "Bearer wrong"}, right | {"Origin": "https://example.invalid"}]
            assert [(await http.post(url, json={}, headers=h)).status_code for h in tries] == [401, 401, 403]
            http.headers.update(right)
            async with Client(streamable_http_client(url, http_client=http)) as client:
                yield client
    finally:
        server.terminate()
        await server.communicate()
    assert server.returncode == 128 + signal.SIGTERM


@pytest.mark.parametrize("transport", [over_stdio, over_http])
async def test_the_official_client_uses_each_tool(shop, transport):
    heard = []

    async def progress(step, total, message):
        heard.append(message)

    with serving(Scripted(TEAM)) as url:
        async with transport(["shop", "--base-url", url, "--effort", "low", "--runs", "runs"]) as client:
            tools = {tool.name: tool for tool in (await client.list_tools()).tools}
            periods = {"before": "month(day) <= 3", "after": "month(day) > 3"}
            described, queried, explained, answered, reported = [
                await client.call_tool("inspect"),
                await client.call_tool("sql", {"query": RIGHT}),
                await client.call_tool("drivers", {"table": "sales", "metric": "sum(amount)", **periods}),
                await client.call_tool("ask", {"question": QUESTION}, progress_callback=progress),
                await client.call_tool("report", {"no_model": True}),
            ]
    assert tools.keys() == {"ask", "report", "drivers", "inspect", "sql"}
    assert all("caveats" in tool.output_schema["properties"] for tool in tools.values())
    assert [table["name"] for table in described.structured_content["tables"]] == ["orders", "sales"]
    assert queried.structured_content["rows"] == [["460"]]
    assert explained.structured_content["drivers"][0]["segment"] == {"region": "north"}
    answer = answered.structured_content
    assert (answer["status"], answer["query"], answer["rows"]) == ("approved", RIGHT, [["460"]])
    assert json.loads(answered.content[0].text) == answer
    assert "task_1: executor" in heard
    assert mas.open_run(answer["run"]).answers[answer["task"]].sql == RIGHT
    assert Path(answer["run"], "summary.json") in shop.parent.glob("runs/*/summary.json")
    assert any("north" in finding["text"] for finding in reported.structured_content["findings"])
    assert base64.b64decode(reported.content[1].data).startswith(b"\x89PNG")
