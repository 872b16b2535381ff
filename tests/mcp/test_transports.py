"""The official client, over both transports."""

import asyncio
import base64
import json
import os
import signal
import subprocess
from contextlib import asynccontextmanager
from pathlib import Path

import httpx2
import pytest
from click.testing import CliRunner
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

import mas
from mas.cli import main
from mas.config.settings import load_settings
from mas.mcp.server import open_server
from mas.mcp.transports import listen, serve_http, url_of
from mas.runs.tasks import locate
from tests.scripted import QUESTION, RIGHT, TEAM, Scripted
from tests.serving import MAS, serving

TOKEN = "a-token-of-some-length"


def arguments(model_url):
    return ["mcp", "shop", "--base-url", model_url, "--effort", "low", "--runs", "runs"]


@asynccontextmanager
async def over_stdio(model_url):
    printed = CliRunner().invoke(main, [*arguments(model_url), "--print-config"]).stdout
    entry = json.loads(printed)["mcpServers"]["mas"]
    async with Client(StdioServerParameters(**entry, cwd="/", env=dict(os.environ)), mode="legacy") as client:
        yield client


@asynccontextmanager
async def http_client(url):
    assert url.startswith("http://127.0.0.1:")
    async with httpx2.AsyncClient(trust_env=False, timeout=120) as http:
        right = {"Authorization": f"Bearer {TOKEN}"}
        tries = [{}, {"Authorization": "Bearer wrong"}, right | {"Origin": "https://example.invalid"}]
        assert [(await http.post(url, json={}, headers=h)).status_code for h in tries] == [401, 401, 403]
        http.headers.update(right)
        async with Client(streamable_http_client(url, http_client=http)) as client:
            yield client


@asynccontextmanager
async def over_http(model_url):
    """With the server in this process, which saves its imports."""
    settings = load_settings(effort="low", model={"base_url": model_url})
    opened = open_server(locate("shop"), settings, Path.cwd() / "runs", print, has_model=True, token=TOKEN)
    async with opened as server:
        with listen(0) as listener:
            running = asyncio.create_task(serve_http(server, listener))
            try:
                async with http_client(url_of(listener)) as client:
                    yield client
            finally:
                running.cancel()
                await asyncio.wait([running])


@asynccontextmanager
async def over_http_to_the_command(model_url):
    command = [*MAS, *arguments(model_url), "--http", "--port", "0"]
    env = os.environ | {"MAS_MCP_TOKEN": TOKEN}
    server = await asyncio.create_subprocess_exec(*command, env=env, stdout=asyncio.subprocess.PIPE)
    try:
        async with http_client((await server.stdout.readline()).decode().strip()) as client:
            yield client
    finally:
        server.terminate()
        await server.communicate()
    assert server.returncode == 128 + signal.SIGTERM


@pytest.mark.slow
def test_a_signal_stops_a_server_whose_input_is_still_open(shop):
    with subprocess.Popen([*MAS, "mcp", "shop"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        server.stdin.write(b'{"jsonrpc": "2.0", "id": 1, "method": "ping"}\n')
        server.stdin.flush()
        assert json.loads(server.stdout.readline())["id"] == 1
        server.terminate()
        assert server.wait(60) == 128 + signal.SIGTERM


@pytest.mark.parametrize(
    "transport", [over_stdio, over_http, pytest.param(over_http_to_the_command, marks=pytest.mark.slow)]
)
async def test_the_official_client_uses_each_tool(shop, transport):
    heard = []

    async def progress(step, total, message):
        heard.append(message)

    with serving(Scripted(TEAM)) as url:
        async with transport(url) as client:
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
